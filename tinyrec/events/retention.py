"""Erase raw events: the old ones, and one user's. The counts and the ids' digests stay."""

import math
from collections.abc import Callable
from typing import Any

import msgspec
import sqlalchemy as sa

from tinyrec.events import raw_events
from tinyrec.events.credit import USER, VISITOR
from tinyrec.events.state import read_state
from tinyrec.experiments.metrics import Plans
from tinyrec.experiments.summaries import first_day, unfinished
from tinyrec.readers.events import Event
from tinyrec.readers.progress import Progress
from tinyrec.storage.database import bulk, tables
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.trusted_clock import TrustedClock, advance_clock

_CHECK_SECONDS = 600
_KEYS_AT_ONCE = 5_000
_BLOCKS_AT_ONCE = 100
_KEYS: tuple[sa.Column[Any], ...] = (
    tables.event_links.c.visitor,
    tables.event_clicks.c.actor,
    tables.event_exposures.c.actor,
    tables.event_lines.c.line,
    tables.event_blocks.c.id,
    tables.event_rejects.c.id,
)


class _Sweep(msgspec.Struct, frozen=True):
    """What one pass over the tables erases."""

    horizon: int
    """The first day that is kept."""
    stamp_day: int
    spared_days: list[int]
    """Stamps from a clock that may have been behind, whose real day is still kept."""
    experiments: dict[str, int]
    """The first day of each one that still needs its rows."""

    def expired(self, table: sa.Table) -> str:
        """As an SQL condition."""
        horizon, conditions = self.horizon, [f"day <> {day}" for day in self.spared_days]
        if table is tables.event_links or table is tables.event_lines:
            horizon = min([horizon, *self.experiments.values()])
        if table is tables.event_exposures and self.experiments:
            names = ",".join(f"x'{name.encode().hex()}'" for name in self.experiments)
            conditions.append(f"experiment NOT IN ({names})")
        return " AND ".join([f"day < {horizon}", *conditions])


class Expiry:
    """Erases the rows that are too old, a little on each call so that counting goes on."""

    def __init__(self, database: Database, plans: Plans, clock: Callable[[], float]) -> None:
        self._database = database
        self._plans = plans
        self._clock = clock
        self._checked = -math.inf
        self._last_sweep: _Sweep | None = None
        self._reached: dict[str, Any] = {}
        self._swept: set[str] = set()

    def __call__(self) -> bool:
        """Say whether there may be more."""
        if abs(self._clock() - self._checked) < _CHECK_SECONDS:
            return False
        if (sweep := self._next_sweep()) != self._last_sweep:
            self._last_sweep, self._reached, self._swept = sweep, {}, set()
        if sweep and any(self._sweep_some(key, sweep) for key in _KEYS):
            return True
        self._checked = self._clock()
        return False

    def _next_sweep(self) -> _Sweep | None:
        if not (clock := check_clock(self._database, self._clock)):
            return None
        plans = self._plans().values()
        with self._database.reading() as connection:
            horizon = clock.trusted_day - read_state(connection).keep_days
            experiments = {plan.name: first_day(plan) for plan in unfinished(connection, plans)}
        spared = [day for day, real_day in clock.corrections.items() if real_day >= horizon]
        return _Sweep(horizon, clock.stamp_day, spared, experiments)

    def _sweep_some(self, key: sa.Column[Any], sweep: _Sweep) -> bool:
        """Rows are found by a read, which holds nobody up, and so `day` needs no index."""
        table, by_number = key.table, key.name == "id"
        if table.name in self._swept:
            return False
        expired = sweep.expired(table)
        query = sa.select(key, table.c.day).where(
            sa.text(f"({expired} OR day > {sweep.stamp_day})")
        )
        if table.name in self._reached:
            query = query.where(key >= self._reached[table.name])
        with self._database.reading() as connection:
            most = _BLOCKS_AT_ONCE if by_number else _KEYS_AT_ONCE
            rows = connection.execute(query.order_by(key).limit(most)).all()
        if not rows:
            self._swept.add(table.name)
            return False
        old = {value for value, day in rows if day <= sweep.stamp_day}
        with self._database.writing() as connection:
            read_state(connection, lock=True)
            if by_number:
                connection.execute(table.delete().where(key.in_(old), sa.text(expired)))
            else:
                bulk.delete_with(connection, key, old, expired)
            if ahead := {value for value, day in rows if day > sweep.stamp_day}:
                # Read again under the lock, since a new day may have begun.
                today = advance_clock(connection, tables.event_checkpoints, self._clock()).stamp_day
                wrong = table.update().where(key.in_(ahead), table.c.day > today)
                connection.execute(wrong.values(day=today))
        self._reached[table.name] = rows[-1][0]
        return True


def check_clock(database: Database, clock: Callable[[], float]) -> TrustedClock | None:
    """Take a reading. Before the first event it takes none, so a restore finds no data."""
    with database.writing() as connection:
        if not (counted_at := read_state(connection, lock=True).counted_at):
            return None
        return advance_clock(connection, tables.event_checkpoints, clock(), counted_at)


class Forgotten(msgspec.Struct):
    events: int = 0
    visitors: int = 0
    set_aside: int = 0


def forget(database: Database, who: str, is_visitor: bool, progress: Progress) -> Forgotten:
    """A user's events include what their visitors did while nobody was signed in.

    The links go last, so one that is cut short can be run again.
    """
    users, visitors = (set(), {who}) if is_visitor else ({who}, set())
    actors = {USER + user.encode() for user in users}
    with database.reading() as connection:
        links = bulk.rows_with(connection, tables.event_links.c.user, actors)
    visitors |= {visitor[1:].decode() for visitor, _, _ in links}
    actors |= {VISITOR + visitor.encode() for visitor in visitors}
    spellings = [raw_events.encode(name) for name in users | visitors]
    forgotten = Forgotten(visitors=len(visitors))

    def is_theirs(event: Event) -> bool:
        return event.userid in users if event.userid else event.visitorid in visitors

    progress.begin("Searching the raw events", len(numbers := raw_events.block_numbers(database)))
    for number, text in raw_events.texts(database, numbers):
        if any(name in text for name in spellings) and any(
            map(is_theirs, raw_events.decode_lines(text))
        ):
            with database.writing() as connection:
                read_state(connection, lock=True)
                events = raw_events.read_block(connection, number)
                raw_events.rewrite(
                    connection, number, kept := [e for e in events if not is_theirs(e)]
                )
            forgotten.events += len(events) - len(kept)
        progress.advance(1)

    with database.writing() as connection:
        read_state(connection, lock=True)
        forgotten.set_aside = _erase_rejects(connection, users | visitors)
        for table in (tables.event_clicks, tables.event_exposures, tables.event_lines):
            bulk.delete_with(connection, table.c.actor, actors)
        bulk.delete_with(connection, tables.event_links.c.user, actors)
    return forgotten


def _erase_rejects(connection: sa.Connection, names: set[str]) -> int:
    """They cannot be read, so any that holds one of the ids goes."""
    spellings = {spelled for name in names for spelled in (name.encode(), raw_events.encode(name))}
    holds = sa.or_(
        *(sa.func.instr(tables.event_rejects.c.data, spelled) > 0 for spelled in spellings)
    )
    return connection.execute(tables.event_rejects.delete().where(holds)).rowcount
