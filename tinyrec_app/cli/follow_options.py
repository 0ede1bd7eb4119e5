"""What `sales follow` and `events follow` share: their options, and pulling until Ctrl-C."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import click
from cachetools import FIFOCache

from tinyrec.background import Outage
from tinyrec.storage.database.errors import UnreachableError
from tinyrec.storage.shop_tables.puller import Pulled
from tinyrec_app.cli import values
from tinyrec_app.cli.output import note
from tinyrec_app.cli.settings import all_of, option
from tinyrec_app.cli.values import Parsed

_SECONDS_BETWEEN_LINES = 5
_COMPLAINTS_REMEMBERED = 10_000

pull_options = all_of(
    option(
        "--cursor",
        metavar="COLUMN",
        show_default="the time column",
        help="A column that rises as rows are written: a time or an id. It should begin an index.",
    ),
    option(
        "--lookback",
        type=Parsed("SECONDS", values.seconds),
        default="300",
        help="How long new rows are watched for late commits, such as 10m or 2h. "
        "Later ones are found by counting.",
    ),
    option(
        "--since",
        metavar="VALUE",
        help="Ignore rows with a cursor below this. Write it as the table does.",
    ),
    option(
        "--interval",
        type=click.FloatRange(0.01, 86400),
        default=1.0,
        metavar="SECONDS",
        help="From one pull to the next.",
    ),
    click.option("--once", is_flag=True, help="Pull what is there, and stop."),
)


class Pulls:
    def __init__(
        self, pull: Callable[[], Iterable[Pulled]], counted_as: str, then: Callable[[], None]
    ) -> None:
        """`then` follows each pull."""
        self.added = 0
        self._pull = pull
        self._counted_as = counted_as
        self._then = then
        self._started = self._last_line = time.monotonic()
        self._said = FIFOCache[str, None](_COMPLAINTS_REMEMBERED)

    def pull(self) -> int:
        """Returns how many of those read were known already."""
        known = 0
        for pulled in self._pull():
            known += pulled.known
            self.added += pulled.added
            for complaint in pulled.complaints:
                if complaint not in self._said:
                    self._said[complaint] = None
                    note(complaint)
            if pulled.added and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
                self._last_line = time.monotonic()
                note(f"{self._counted_as} so far: {self.added:,}")
        self._then()
        return known

    def catch_up(self, interval: float | None) -> int:
        """The first pull, which can take hours. With an `interval`, it outlasts an outage."""
        return self.pull() if interval is None else self._pull_until_it_works(interval)

    def repeat(self, source: str, interval: float) -> None:
        note(f"Following {source}. Ctrl-C stops.")
        with suppress(KeyboardInterrupt):
            while True:
                self._wait_for_turn(interval)
                self._pull_until_it_works(interval)

    def _wait_for_turn(self, interval: float) -> None:
        time.sleep(max(0, self._started + interval - time.monotonic()))

    def _pull_until_it_works(self, interval: float) -> int:
        """Any server may be away, or read-only, for any time."""
        outage = Outage("Warning: {}. Trying again.", "Following again.", say=note)
        while True:
            self._started = time.monotonic()
            try:
                known = self.pull()
            except UnreachableError as error:
                outage.failed(error)
                self._wait_for_turn(interval)
            else:
                outage.worked()
                return known
