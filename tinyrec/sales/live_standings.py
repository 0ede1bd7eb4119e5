"""The newest standings, renewed in the background. It imports little until there is a database."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from prometheus_client import Gauge

from tinyrec.background import Outage, Poller
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.marks import raise_if_file_is_lost
from tinyrec.storage.database.urls import Url, is_absent

if TYPE_CHECKING:
    from tinyrec.catalog.catalog import Catalog
    from tinyrec.sales.standings import Standings, StandingsKeeper

SNAPSHOT_SECONDS = 60
"""The pause between two looks at whether the stored snapshot is due."""
SNAPSHOT_OUTAGE = (
    "cannot store a snapshot of the sales, so starts will get slower: {}",
    "the snapshot of the sales is up to date again",
)

_READ_AT = Gauge(
    "tinyrec_sales_read_timestamp_seconds",
    "When the sales were last read, by the process that is furthest behind",
    ["service"],
    multiprocess_mode="min",
)


class LiveStandings:
    """One thread refreshes it and any may read it. With the database away, the last ranks stay."""

    def __init__(
        self,
        url: Url,
        clock: Callable[[], float],
        retain_days: int | None,
        catalog: "Callable[[], Catalog | None]",
    ) -> None:
        self.standings: Standings | None = None
        self.was_read = False
        self.url = url
        self._retain_days = retain_days
        self._clock = clock
        self._catalog = catalog
        self._keeper: StandingsKeeper | None = None
        outage = Outage("cannot read sales: {}", "reading sales again")
        self.poller = Poller(self._refresh, (DatabaseError, OSError), outage)
        self.snapshot_poller = Poller(
            self._store_snapshot,
            (DatabaseError, OSError),
            Outage(*SNAPSHOT_OUTAGE),
            SNAPSHOT_SECONDS,
        )
        """It has a thread of its own, so that the ranks stay fresh while it writes."""
        self.on_refresh: Callable[[], None] = lambda: None

    @property
    def trouble(self) -> str:
        return self.poller.outage.cause or ("" if self.was_read else "it is still being read")

    def _refresh(self) -> None:
        raise_if_file_is_lost(self.url)
        old, self.standings = self.standings, None if is_absent(self.url) else self._read()
        if self.standings and not old:
            self.snapshot_poller.wake()
        self.was_read = True
        _READ_AT.labels("mixer").set_to_current_time()
        self.on_refresh()

    def _store_snapshot(self) -> None:
        if self._keeper and (standings := self.standings) and not self.poller.error:
            self._keeper.store_snapshot_if_due(standings)

    def close(self) -> None:
        if self._keeper:
            self._keeper.close()

    def _read(self) -> "Standings | None":
        if self._keeper is None:
            from tinyrec.sales.standings import StandingsKeeper

            self._keeper = StandingsKeeper(self.url, self._retain_days, self._clock)
        return self._keeper.refresh(self.standings, self._catalog())
