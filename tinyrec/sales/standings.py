"""Bring the ranks from one moment to another, reading only what has changed between them."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
import sqlalchemy as sa

from tinyrec.catalog.catalog import Catalog
from tinyrec.readers.progress import Unwatched
from tinyrec.sales import ledger
from tinyrec.sales.best_sellers import BestSellers
from tinyrec.sales.members import Members
from tinyrec.sales.ranks import Ranks
from tinyrec.sales.retention import Retention
from tinyrec.sales.snapshot import Position, Snapshot
from tinyrec.sales.stored_snapshot import FEWEST_ROWS, StoredSnapshot
from tinyrec.sales.totals import Totals
from tinyrec.sales.windows import BEFORE_ALL, Moment
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.dialects import dialect_of
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.urls import Url
from tinyrec.storage.database.versions import migrate, stored_version

_TIMEOUT_SECONDS = 30
_log = logging.getLogger(__name__)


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

    @property
    def snapshot(self) -> Snapshot:
        position = Position(self.state.ledger, self.moment, self.state.rows, self.state.units)
        return Snapshot(self.ranks.totals, position)


def advance(
    connection: sa.Connection,
    old: Standings | None,
    catalog: Catalog | None,
    now: float,
    batch: int | None = None,
) -> Standings:
    """For a check of the ranks: it uses no snapshot, and leaves out the batches after `batch`."""
    state = ledger.read_state(connection)
    moment = Moment(int(now // 60), state.batch if batch is None else batch)
    check_detail(state, now)
    if old and not old.snapshot.position.can_go_on(state):
        old = None
    totals, start = (old.ranks.totals, old.moment) if old else (Totals(), BEFORE_ALL)
    totals = totals.moved(start, moment, ledger.read_between(connection, start, moment))
    return _standings(totals, state, moment, now, catalog, old)


def check_detail(state: ledger.LedgerState, now: float) -> None:
    if now < 60 * state.earliest_minute:
        first = datetime.fromtimestamp(60 * state.earliest_minute, UTC)
        raise DatabaseError(f"old sales were purged, so there are no ranks before {first:%FT%RZ}")


def _standings(
    totals: Totals,
    state: ledger.LedgerState,
    moment: Moment,
    now: float,
    catalog: Catalog | None,
    old: Standings | None,
) -> Standings:
    """`old` are those that the totals were moved on from, if any."""
    members = old.ranks.members.renewed(catalog, totals) if old else Members(catalog, totals)
    is_same = old and totals is old.ranks.totals and members is old.ranks.members
    ranks = old.ranks if old and is_same else Ranks(totals, members)
    best_sellers = old.best_sellers if old and is_same else BestSellers(ranks)
    return Standings(ranks, state, moment, datetime.fromtimestamp(int(now), UTC), best_sellers)


class StandingsKeeper:
    def __init__(
        self, url: Url, retain_days: int | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        self._database = Database(url, _TIMEOUT_SECONDS)
        self._retention = Retention(self._database, retain_days, clock)
        self._stored = StoredSnapshot(self._database)
        self._clock = clock
        self._server = ""

    def refresh(self, old: Standings | None, catalog: Catalog | None) -> Standings | None:
        """Nothing, while the database has no tables."""
        with self._database.visited():
            if not stored_version(self._database):
                return None
            migrate(self._database)
            self._retention.purge_if_due(old.snapshot if old else None)
            now = self._clock()
            with self._database.reading() as connection:
                # A promoted replica may have as many new sales as it lacks of the old ones.
                if (server := dialect_of(connection).server()) != self._server:
                    old = None
                new = self._newest(connection, old, catalog, now)
                self._server = server
        if old is None or old.moment.minute != new.moment.minute:
            # Arrays that were replaced leave holes in the heap, as much again as is in use.
            pa.default_memory_pool().release_unused()
        return new

    def store_snapshot_if_due(self, standings: Standings) -> None:
        """Another thread may be refreshing meanwhile."""
        with self._database.visited():
            self._stored.store_if_due(standings.snapshot)

    def close(self) -> None:
        self._database.close()

    def _newest(
        self, connection: sa.Connection, old: Standings | None, catalog: Catalog | None, now: float
    ) -> Standings:
        """From the old ones, or else from the stored snapshot, or else from every sale."""
        state = ledger.read_state(connection)
        check_detail(state, now)
        end, unwatched = Position.at_end(state, now), Unwatched()
        can_go_on = old and old.snapshot.position.can_go_on(state)
        if old and can_go_on and (moved := old.snapshot.moved(connection, end, unwatched)):
            return _standings(moved.totals, state, end.moment, now, catalog, old)
        if not (started := self._stored.read_at(connection, state, now, unwatched)):
            if state.rows >= FEWEST_ROWS:
                _log.info("reading all %s sales, for want of a snapshot", f"{state.sales:,}")
            started = Snapshot.of_every_sale(connection, end, unwatched)
        return _standings(started.totals, state, end.moment, now, catalog, None)
