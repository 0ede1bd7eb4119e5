"""The commands on raw events: `tinyrec events configure` and `export`."""

from pathlib import Path

import click

from tinyrec.events import raw_events, state
from tinyrec.events.reports import ReportQuery
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import database_option, kafka_option
from tinyrec_app.cli.events.reports import range_options
from tinyrec_app.cli.output import ProgressDisplay, create_file, note, print_json
from tinyrec_app.cli.values import json_option, timezone_option
from tinyrec_app.cli.waiting_events import count_what_waits


@click.command()
@database_option
@click.option(
    "--keep-days",
    type=click.IntRange(2, 36_500),
    metavar="DAYS",
    help="How long raw events and histories are kept after they are counted. At first, 90.",
)
@click.option(
    "--feed-sales/--no-feed-sales",
    default=None,
    help="Whether order events are sales, as at first. Turn it off only if the same orders also "
    "come from a file or table that has no order ids.",
)
@json_option
def configure(
    database_url: str, keep_days: int | None, feed_sales: bool | None, as_json: bool
) -> None:
    """Show or change the settings that every worker follows. They are kept in the database."""
    with open_database(database_url) as database:
        now = state.configure(database, keep_days, feed_sales)
    if as_json:
        print_json({"keep_days": now.keep_days, "feeds_sales": now.feeds_sales})
    else:
        feed = "feed" if now.feeds_sales else "do not feed"
        click.echo(f"Raw events are kept for {now.keep_days} days. Orders {feed} the sales ranks.")


@click.command()
@click.argument("path", default="-", type=click.Path(dir_okay=False, allow_dash=True))
@database_option
@kafka_option
@range_options
@timezone_option()
@click.option(
    "--all",
    "with_set_aside",
    is_flag=True,
    help="Also write the views that were set aside, since one address had sent too many.",
)
def export(
    path: str,
    database_url: str,
    kafka: str | None,
    first: str,
    end: str,
    timezone: str,
    with_set_aside: bool,
) -> None:
    """Write product views and orders as JSON Lines, which `tinyrec build` reads with no options.

    PATH is a new file, compressed if it ends in .gz or .bz2. The default is standard output.
    """
    question = ReportQuery.parse("", first, end, timezone)
    with open_database(database_url) as database:
        count_what_waits(database, kafka)
        file = create_file(path)
        try:
            with file, ProgressDisplay() as progress:
                written = raw_events.export(
                    database, file, question.first, question.end, progress, with_set_aside
                )
                file.flush()
        except BaseException:
            if path != "-":
                Path(path).unlink()  # or a build could take half of it for the whole
            raise
    note(
        f"Wrote JSON Lines. Product views: {written['view']:,}. Order lines: {written['order']:,}."
    )
    if written["set_aside"]:
        note(
            f"Views left out, since one address had sent too many: {written['set_aside']:,}. "
            "That is right for a stranger's. Only if your proxy hid the shoppers' addresses, by "
            "setting no X-Forwarded-For, take them in with --all."
        )
