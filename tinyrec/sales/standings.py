"""Bring the ranks from one moment to another, reading only what has changed between them."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
import sqlalchemy as sa

from tinyrec.catalog.catalog import Catalog
from tinyrec.sales import ledger
from tinyrec.sales.best_sellers import BestSellers
from tinyrec.sales.members import Members
from tinyrec.sales.ranks import Ranks
from tinyrec.sales.retention import Retention
from tinyrec.sales.totals import Totals
from tinyrec.sales.windows import BEFORE_ALL, LENGTHS, Moment
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.urls import Url
from tinyrec.storage.database.versions import migrate, stored_version

_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Standings:
    ranks: Ranks
    state: ledger.LedgerState
    moment: Moment
    as_of: datetime
    best_sellers: BestSellers

    @property
    def stamp(self) -> str:
        """Standings of one ledger that have the same stamp give the same answers."""
        return f"{self.moment.minute} {self.moment.batch} {self.ranks.members.placed_at}"


def advance(
    connection: sa.Connection,
    old: Standings | None,
    catalog: Catalog | None,
    now: float,
    batch: int | None = None,
) -> Standings:
    """`now` may lie either way. Sales of batches after `batch` are left out."""
    state = ledger.read_state(connection)
    moment = Moment(int(now // 60), state.batch if batch is None else batch)
    check_detail(state, now)
    if old and not _can_go_on(old, state):
        old = None
    totals, start = (old.ranks.totals, old.moment) if old else (Totals(), BEFORE_ALL)
    totals = totals.moved(start, moment, ledger.read_between(connection, start, moment))
    members = old.ranks.members.renewed(catalog, totals) if old else Members(catalog, totals)
    is_same = old and totals is old.ranks.totals and members is old.ranks.members
    ranks = old.ranks if old and is_same else Ranks(totals, members)
    best_sellers = old.best_sellers if old and is_same else BestSellers(ranks)
    return Standings(ranks, state, moment, datetime.fromtimestamp(int(now), UTC), best_sellers)


def earliest_minute(state: ledger.LedgerState) -> int:
    """Before it, a month would reach into detail that has been purged."""
    return state.purged_before + LENGTHS["month"] - 1 if state.purged_before else 0


def check_detail(state: ledger.LedgerState, now: float) -> None:
    if now < 60 * earliest_minute(state):
        first = datetime.fromtimestamp(60 * earliest_minute(state), UTC)
        raise DatabaseError(f"old sales were purged, so there are no ranks before {first:%FT%RZ}")


def _can_go_on(old: Standings, state: ledger.LedgerState) -> bool:
    """Not after a restore, nor after a purge of anything that was still to be added or retired."""
    return (
        old.state.ledger == state.ledger
        and old.state.batch <= state.batch
        and old.moment.batch >= state.purged_batch
        and old.moment.minute >= earliest_minute(state)
    )


class StandingsKeeper:
    def __init__(
        self, url: Url, retain_days: int | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        self._database = Database(url, _TIMEOUT_SECONDS)
        self._retention = Retention(self._database, retain_days, clock)
        self._clock = clock

    def refresh(self, old: Standings | None, catalog: Catalog | None) -> Standings | None:
        """Nothing, while the database has no tables."""
        with self._database.visited():
            if not stored_version(self._database):
                return None
            migrate(self._database)
            self._retention.purge_if_due()
            now = self._clock()
            with self._database.reading() as connection:
                new = advance(connection, old, catalog, now)
        if old is None or old.moment.minute != new.moment.minute:
            # Arrays that were replaced leave holes in the heap, as much again as is in use.
            pa.default_memory_pool().release_unused()
        return new

    def close(self) -> None:
        self._database.close()
