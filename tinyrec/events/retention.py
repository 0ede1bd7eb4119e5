"""Erase old raw events and histories. The counts and the ids' digests stay."""

import math
from collections.abc import Callable
from typing import Any

import msgspec
import sqlalchemy as sa

from tinyrec.events.state import read_state
from tinyrec.experiments.metrics import Plans
from tinyrec.experiments.summaries import first_day, unfinished
from tinyrec.people import stored_history
from tinyrec.storage.database import bulk, tables
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.dialects import Dialect, dialect_of
from tinyrec.storage.database.trusted_clock import TrustedClock, advance_clock

_CHECK_SECONDS = 600
_KEYS_AT_ONCE = 5_000
_BLOCKS_AT_ONCE = 100
_KEYS: tuple[sa.Column[Any], ...] = (
    tables.event_links.c.visitor,
    tables.event_clicks.c.actor,
    tables.event_exposures.c.actor,
    tables.event_lines.c.line,
    tables.people_history.c.person,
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

    def has_expired(self, day: int) -> bool:
        return day < self.horizon and day not in self.spared_days

    def expired(self, table: sa.Table, dialect: Dialect) -> str:
        """As an SQL condition."""
        horizon, conditions = self.horizon, [f"day <> {day}" for day in self.spared_days]
        if table is tables.event_links or table is tables.event_lines:
            horizon = min([horizon, *self.experiments.values()])
        if table is tables.event_exposures and self.experiments:
            names = ",".join(dialect.literal(name.encode()) for name in self.experiments)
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
        with self._database.reading() as connection:
            expired = sweep.expired(table, dialect_of(connection))
            query = sa.select(key, table.c.day).where(
                sa.text(f"({expired} OR day > {sweep.stamp_day})")
            )
            if table.name in self._reached:
                query = query.where(key >= self._reached[table.name])
            most = _BLOCKS_AT_ONCE if by_number else _KEYS_AT_ONCE
            rows = connection.execute(query.order_by(key).limit(most)).all()
        if not rows:
            self._swept.add(table.name)
            return False
        old = {value for value, day in rows if day <= sweep.stamp_day}
        with self._database.writing() as connection:
            read_state(connection, lock=True)
            ahead = {value for value, day in rows if day > sweep.stamp_day}
            if table is tables.people_history:  # whose rows hold things of many days
                today = advance_clock(connection, tables.event_checkpoints, self._clock()).stamp_day
                stored_history.expire(connection, old | ahead, sweep.has_expired, today)
            elif by_number:
                connection.execute(table.delete().where(key.in_(old), sa.text(expired)))
            else:
                bulk.delete_with(connection, key, old, expired)
            if ahead:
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
