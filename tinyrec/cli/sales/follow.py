"""`tinyrec sales follow`."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from database.errors import UnreachableError
from tinyrec.cli import reading, values
from tinyrec.cli.output import note, print_json
from tinyrec.cli.sales.load import id_prefix_option, sale_columns_option
from tinyrec.cli.settings import option
from tinyrec.cli.state import SQL_URL, database_option, open_database, retain_option
from tinyrec.cli.values import Parsed, json_option

if TYPE_CHECKING:
    from sales_rank.following import Follower
    from sales_rank.purging import Retention

_HELP = """Pull sales from the shop's own SQL table or view, until Ctrl-C.

It only reads the table. It goes on from its checkpoint after any stop, and counts each row once.
A row with an id or a primary key stays as it was first counted, so write a return as a new row.

\b
Example:
  tinyrec sales follow --source sqlite:///shop.db --table order_lines
"""

_SECONDS_BETWEEN_LINES = 5
_COMPLAINTS_REMEMBERED = 10_000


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
@option(
    "--cursor",
    metavar="COLUMN",
    show_default="the time column",
    help="The column that says when each row was written. It should begin an index.",
)
@option(
    "--lookback",
    type=Parsed("SECONDS", values.seconds),
    default="300",
    help="How much later than its cursor's time a row may commit, and still be caught.",
)
@option(
    "--since",
    metavar="VALUE",
    help="Ignore rows with a cursor below this. Write it as the table does.",
)
@option(
    "--interval",
    type=click.FloatRange(0.01, 86400),
    default=1.0,
    metavar="SECONDS",
    help="From one pull to the next.",
)
@click.option("--once", is_flag=True, help="Pull what is there, and stop.")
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
        pulls = _Pulls(follower, Retention(database, retain_days))
        if known := pulls.pull():
            note(f"Known already, by their id, shop and item: {known:,}.")
        if not once:
            note(f"Following {rows.name}. Ctrl-C stops.")
            with suppress(KeyboardInterrupt):
                pulls.repeat(interval)
    if as_json:
        print_json({"added": pulls.added})
    else:
        click.echo(f"Sales added: {pulls.added:,}.")


class _Pulls:
    def __init__(self, follower: "Follower", retention: "Retention") -> None:
        from cachetools import FIFOCache

        self.added = 0
        self._follower = follower
        self._retention = retention
        self._last_line = time.monotonic()
        self._said = FIFOCache[str, None](_COMPLAINTS_REMEMBERED)

    def pull(self) -> int:
        """Returns how many of the sales read were known already."""
        known = 0
        for pulled in self._follower.pull():
            known += pulled.known
            self.added += pulled.added
            for complaint in pulled.complaints:
                if complaint not in self._said:
                    self._said[complaint] = None
                    note(complaint)
            if pulled.added and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
                self._last_line = time.monotonic()
                note(f"Sales added so far: {self.added:,}")
        self._retention.purge_if_due()
        return known

    def repeat(self, interval: float) -> None:
        """Either database may be away for any time."""
        started, trouble = time.monotonic(), ""
        while True:
            time.sleep(max(0, started + interval - time.monotonic()))
            started = time.monotonic()
            try:
                self.pull()
            except UnreachableError as error:
                if str(error) != trouble:
                    note(f"Warning: {error}. Trying again.")
                trouble = str(error)
            else:
                if trouble:
                    note("Following again.")
                trouble = ""
