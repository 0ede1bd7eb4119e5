"""Keep a server's standings in step with the database and the clock."""

import time
from collections.abc import Callable

import pyarrow as pa

from database.connections import Database
from database.urls import Url
from database.versions import migrate, stored_version
from sales_rank.purging import Retention
from sales_rank.standings import Standings, advance

_PATIENCE_SECONDS = 30


class Keeper:
    def __init__(
        self, url: Url, retain_days: int | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        self._database = Database(url, _PATIENCE_SECONDS)
        self._retention = Retention(self._database, retain_days, clock)
        self._clock = clock

    def refresh(self, old: Standings | None) -> Standings | None:
        """Nothing, while the database has no tables."""
        with self._database.visited():
            if not stored_version(self._database):
                return None
            migrate(self._database)
            self._retention.purge_if_due()
            now = self._clock()
            with self._database.reading() as connection:
                new = advance(connection, old, now)
        if old is None or old.moment.minute != new.moment.minute:
            # Arrays that were replaced leave holes in the heap, as much again as is in use.
            pa.default_memory_pool().release_unused()
        return new

    def close(self) -> None:
        self._database.close()
