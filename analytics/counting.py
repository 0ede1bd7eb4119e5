"""Count a batch of events exactly once: all that it changes commits together, or none of it."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from hashlib import blake2b
from itertools import compress
from typing import Protocol

import sqlalchemy as sa

from analytics import counts, raw
from analytics.crediting import credit
from analytics.experiments import exposures
from analytics.figures import tally_traffic
from analytics.log import positions
from analytics.log.contract import Stretch
from analytics.state import has_tables, read_state
from database.connections import Database
from database.keys import KEY_BYTES, claim, count_new
from database.tables import event_checkpoints, event_ids, event_state
from database.trusted_clock import advance_clock
from readers.events import Event

BATCH_EVENTS = 20_000
DAY_SECONDS = 86_400


class Sales(Protocol):
    """Where orders go, once they are to feed the sales ranks."""

    def lock(self, connection: sa.Connection) -> None: ...

    def add(self, connection: sa.Connection, orders: Sequence[Event]) -> None: ...


class Batch:
    """It does beforehand what it can, since writers take turns."""

    def __init__(self, events: Sequence[Event], rejects: Sequence[raw.Reject] = ()) -> None:
        # Stored ids are these digests, so a change here would count old events again.
        first_of = {
            blake2b(event.id.encode(), digest_size=KEY_BYTES).digest(): event
            for event in reversed(events)
        }
        self._by_key = dict(reversed(first_of.items()))
        self.keys = sorted(first_of)  # so that each page of the index is visited once
        self.size, self.rejects = len(events), rejects

    def claim(self, connection: sa.Connection) -> list[Event]:
        """The events that were never seen before."""
        are_new = claim(connection, event_ids, b"".join(self.keys), expect_mixed=True)
        known = set(compress(self.keys, ~are_new))
        return [event for key, event in self._by_key.items() if key not in known]


class DryRun:
    """Says how many of each batch would be new, and stores nothing."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._seen: set[bytes] = set()

    def count(self, batch: Batch) -> int:
        keys = set(batch.keys) - self._seen
        self._seen |= keys
        if not has_tables(self._database):
            return len(keys)
        with self._database.reading() as connection:
            return count_new(connection, event_ids, b"".join(keys))


class Counter:
    def __init__(
        self, database: Database, sales: Sales, clock: Callable[[], float] = time.time
    ) -> None:
        self.database = database
        self.clock = clock
        self._sales = sales

    def count(self, batch: Batch, log: str = "", stretches: Sequence[Stretch] = ()) -> int:
        """Return how many were new. If it is of a log, this moves the log's positions too."""
        with self.database.writing() as connection:
            state = read_state(connection, lock=True)
            if state.feeds_sales:
                self._sales.lock(connection)
            if stretches:
                positions.move(connection, log, stretches)
            day = advance_clock(
                connection, event_checkpoints, self.clock(), state.counted_at
            ).stamp_day
            if new := batch.claim(connection):
                _store(connection, new, day)
            if state.feeds_sales and (orders := [e for e in new if e.type == "order"]):
                self._sales.add(connection, orders)
            if batch.rejects:
                raw.set_aside(connection, batch.rejects, state.set_aside, day)
            now = self.clock()
            totals = event_state.update().values(
                counted=state.counted + len(new),
                repeated=state.repeated + batch.size - len(new),
                set_aside=state.set_aside + len(batch.rejects),
                counted_at=int(now),
                delay_ms=int(1000 * (now - min([now, *(s.appended for s in stretches)]))),
            )
            connection.execute(totals)
        return len(new)


def _store(connection: sa.Connection, new: Sequence[Event], day: int) -> None:
    tally = tally_traffic(new)
    with ThreadPoolExecutor(1) as aside:  # it works while this thread waits for the database
        blocks, exposed = aside.submit(raw.pack, new), aside.submit(exposures.rows_of, new, day)
        credit(connection, new, day, tally)
        counts.add_tally(connection, tally)
        exposures.store(connection, exposed.result())
        raw.store(connection, new, blocks.result(), day)
