"""Count a batch of events exactly once: all that it changes commits together, or none of it."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa
from msgspec.structs import replace

from tinyrec.events import counts, exclusions, raw_events, simulated
from tinyrec.events.credit import actor_of, credit
from tinyrec.events.figures import DAY, tally_traffic
from tinyrec.events.log import positions
from tinyrec.events.log.contract import RecordRange
from tinyrec.events.repeats import FIRST_VERSION_WITH_KEYS, KeyedEvents, last_by_id, store_keys
from tinyrec.events.state import has_tables, read_state
from tinyrec.people import stored_history
from tinyrec.people.forgotten import forgotten_among
from tinyrec.readers.events import Event, person_of, time_of
from tinyrec.sales import ledger
from tinyrec.sales.order_events import record_orders
from tinyrec.storage.database import bulk
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import event_checkpoints, event_exposures, event_state
from tinyrec.storage.database.trusted_clock import advance_clock
from tinyrec.storage.database.versions import stored_version

_FIRST_TIME, _IMPRESSIONS, _DELIVERED, _CLICKS = range(4)

BATCH_EVENTS = 20_000
DAY_SECONDS = 86_400


def _exposure_rows(events: Sequence[Event], day: int) -> list[bulk.Row]:
    """Who has met which variant, and what they saw and clicked in it on each day.

    Any event that names an experiment and a variant puts its person in them.
    """
    rows: dict[tuple[bytes, bytes, int, bytes], list[int]] = {}
    for event in events:
        if event.experiment and event.variant and (actor := actor_of(event)):
            time = time_of(event)
            key = actor, event.experiment.encode(), time // DAY, event.variant.encode()
            row = rows.setdefault(key, [time, 0, 0, 0])
            row[_FIRST_TIME] = min(row[_FIRST_TIME], time)
            if event.type == "impression":
                row[_IMPRESSIONS] += 1
                row[_DELIVERED] += len(event.items)
            elif event.type == "click":
                row[_CLICKS] += len(event.items)
    return [(*key, *row, day) for key, row in sorted(rows.items())]


class EventBatch:
    """It does beforehand what it can, since writers take turns."""

    def __init__(
        self,
        events: Sequence[Event],
        rejects: Sequence[raw_events.Reject] = (),
        are_sales_already: bool = False,
    ) -> None:
        self.are_sales_already = are_sales_already
        self.keyed = KeyedEvents(events)
        self.size, self.rejects = len(events), rejects


class DryRun:
    """Says how many of each batch would be new, and stores nothing."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._claimed: dict[bytes, int] = {}

    def count(self, batch: EventBatch) -> int:
        if not has_tables(self._database):
            return len(batch.keyed.new_events(None, self._claimed))
        has_keys = stored_version(self._database) >= FIRST_VERSION_WITH_KEYS
        with self._database.reading() as connection:
            until = last_by_id(connection, read_state(connection).counted_at, remember=False)
            return len(batch.keyed.new_events(connection, self._claimed, until, has_keys))


class EventCounter:
    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self.database = database
        self.clock = clock

    def count(self, batch: EventBatch, log: str = "", stretches: Sequence[RecordRange] = ()) -> int:
        """Return how many were new. If it is of a log, this moves the log's positions too."""
        with self.database.writing() as connection:
            state = read_state(connection, lock=True)
            feeds_sales = state.feeds_sales and not batch.are_sales_already
            if feeds_sales and any(event.type == "order" for event in batch.keyed.events):
                ledger.read_state(connection, lock=True)
            if stretches:
                positions.move(connection, log, stretches)
            clock = advance_clock(connection, event_checkpoints, self.clock(), state.counted_at)
            day = clock.stamp_day
            claimed: dict[bytes, int] = {}
            until = last_by_id(connection, state.counted_at, remember=True)
            new = batch.keyed.new_events(connection, claimed, until)
            store_keys(connection, claimed)
            if counted := without_forgotten(connection, exclusions.apply(connection, new)):
                _store(connection, counted, day)
                add_to_people(connection, counted, day, feeds_sales)
            if batch.rejects:
                raw_events.set_aside(connection, batch.rejects, state.set_aside, day)
            now = self.clock()
            totals = event_state.update().values(
                counted=state.counted + sum("robot" not in event.set_aside for event in new),
                repeated=state.repeated + batch.size - len(new),
                set_aside=state.set_aside + len(batch.rejects),
                counted_at=int(now),
                delay_ms=int(1000 * (now - min([now, *(s.appended for s in stretches)]))),
            )
            connection.execute(totals)
        return len(new)


def add_to_people(
    connection: sa.Connection, events: Sequence[Event], day: int, feeds_sales: bool
) -> None:
    """To their histories and their orders. It needs the state's lock, and then the ledger's."""
    stored_history.add_events(connection, events, day)
    if feeds_sales:
        record_orders(connection, [event for event in events if event.type == "order"])


def without_forgotten(connection: sa.Connection, events: Sequence[Event]) -> Sequence[Event]:
    """An event from before its person was forgotten counts as nobody's."""
    if not (forgotten := forgotten_among(connection, map(person_of, events))):
        return events
    return [
        replace(event, userid="", visitorid="")
        if time_of(event) <= forgotten.get(person_of(event), -1)
        else event
        for event in events
    ]


def _store(connection: sa.Connection, new: Sequence[Event], day: int) -> None:
    tally = tally_traffic(new)
    with ThreadPoolExecutor(1) as aside:  # it works while this thread waits for the database
        blocks = aside.submit(raw_events.pack, new)
        exposures = aside.submit(_exposure_rows, new, day)
        credit(connection, new, day, tally)
        counts.add_tally(connection, tally)
        simulated.mark_minutes(connection, new)
        rows = exposures.result()
        bulk.add_up(connection, event_exposures, rows, least="first_time", latest="day")
        raw_events.store(connection, new, blocks.result(), day)
