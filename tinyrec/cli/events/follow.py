"""`tinyrec events follow`."""

from contextlib import ExitStack, closing
from typing import Any

import click

from tinyrec.cli.events.options import event_options, event_reader
from tinyrec.cli.output import note, print_json
from tinyrec.cli.pulling import Pulls, pull_options
from tinyrec.cli.settings import option
from tinyrec.cli.state import SQL_URL, database_option, kafka_option, open_database
from tinyrec.cli.values import json_option

_HELP = """Put new events in the log, from files of JSON Lines or a SQL table, until Ctrl-C.

A PATH is a file, a folder or a quoted glob. Its rotated copies are read too. A table is only read.
Either goes on from its checkpoint after any stop, and a worker counts each event once.

\b
Examples:
  tinyrec events follow /var/log/shop/events.jsonl
  tinyrec events follow --source sqlite:///shop.db --table order_lines --set type=order
"""


@click.command(help=_HELP)
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@option(
    "--source",
    type=SQL_URL,
    help="The table's database, written as --database is. Put a password in TINYREC_SOURCE.",
)
@option("--table", metavar="NAME", help="Its table or view of events.")
@database_option
@kafka_option
@event_options
@pull_options
@json_option
def follow(
    paths: tuple[str, ...],
    source: str | None,
    table: str | None,
    database_url: str,
    kafka: str | None,
    cursor: str | None,
    lookback: int,
    since: str | None,
    interval: float,
    once: bool,
    max_bad: float,
    as_json: bool,
    **how: Any,
) -> None:
    from analytics.followed_logs import LogFollower
    from analytics.following_files import logs_at
    from analytics.following_table import EventTable, TableFollower
    from analytics.log.addresses import open_log

    reader = event_reader(**how)
    follower: LogFollower | TableFollower
    with ExitStack() as stack:
        log = open_log(database := stack.enter_context(open_database(database_url)), kafka)
        if paths:
            if (missing := [path for path in paths if not logs_at([path])]) and once:
                raise click.ClickException(f"{missing[0]}: no such file")
            for path in missing:
                note(f"Waiting for {path}, where there is no file yet.")
            follower = stack.enter_context(closing(LogFollower(paths, database, log, reader)))
            name = ", ".join(paths)
        elif source and table:
            shop = stack.enter_context(open_database(source))
            rows = EventTable(shop, table, reader, cursor, since)
            note("\n".join(rows.describe()))
            follower = TableFollower(rows, database, log, reader, lookback, max_bad)
            name = rows.name
        else:
            raise click.UsageError("Name the files to follow, or give --source and --table.")
        pulls = Pulls(follower.pull, "Events put in the log", then=lambda: None)
        pulls.catch_up(None if once else interval)
        if not once:
            pulls.repeat(name, interval)
    if as_json:
        print_json({"appended": pulls.added})
    else:
        click.echo(f"Events put in the log, for a worker to count: {pulls.added:,}.")
