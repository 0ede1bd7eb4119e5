"""`tinyrec sales follow`."""

import click

from tinyrec.cli import reading
from tinyrec.cli.output import note, print_json
from tinyrec.cli.pulling import Pulls, pull_options
from tinyrec.cli.sales.load import id_prefix_option, sale_columns_option
from tinyrec.cli.settings import option
from tinyrec.cli.state import SQL_URL, database_option, open_database, retain_option
from tinyrec.cli.values import json_option

_HELP = """Pull sales from the shop's own SQL table or view, until Ctrl-C.

It only reads the table. It goes on from its checkpoint after any stop, and counts each row once.
A row with an id or a primary key stays as it was first counted, so write a return as a new row.

\b
Example:
  tinyrec sales follow --source sqlite:///shop.db --table order_lines
"""


@click.command(help=_HELP)
@option(
    "--source",
    type=SQL_URL,
    required=True,
    help="The shop's database, written as --database is. Put a password in TINYREC_SOURCE.",
)
@option("--table", required=True, metavar="NAME", help="Its table or view of sales.")
@database_option
@sale_columns_option
@id_prefix_option
@pull_options
@reading.timezone_option()
@reading.time_format_option
@reading.max_bad_option
@retain_option
@json_option
def follow(
    source: str,
    table: str,
    database_url: str,
    columns: dict[str, str] | None,
    id_prefix: str,
    cursor: str | None,
    lookback: int,
    since: str | None,
    interval: float,
    once: bool,
    timezone: str,
    time_format: str | None,
    max_bad: float,
    retain_days: int | None,
    as_json: bool,
) -> None:
    from readers.times import TimeReader
    from sales_rank.following import Follower
    from sales_rank.purging import Retention
    from sales_rank.source import Source

    with open_database(source) as shop, open_database(database_url) as database:
        rows = Source(shop, table, columns or {}, cursor, since)
        note("\n".join(rows.describe()))
        times = TimeReader(timezone, time_format)
        follower = Follower(rows, database, times, id_prefix, lookback, max_bad)
        pulls = Pulls(follower.pull, "Sales added", Retention(database, retain_days).purge_if_due)
        if known := pulls.catch_up(None if once else interval):
            note(f"Known already, by their id, shop and item: {known:,}.")
        if not once:
            pulls.repeat(rows.name, interval)
    if as_json:
        print_json({"added": pulls.added})
    else:
        click.echo(f"Sales added: {pulls.added:,}.")
