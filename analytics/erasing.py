"""Erase raw events: the old ones, and one user's. The counts and the ids' digests stay."""

import math
from collections.abc import Callable

import msgspec
import sqlalchemy as sa

from analytics import raw
from analytics.counting import DAY_SECONDS
from analytics.credit import USER, VISITOR
from analytics.state import read_state
from database import bulk
from database.connections import Database
from database.tables import (
    event_blocks,
    event_clicks,
    event_exposures,
    event_lines,
    event_links,
    event_rejects,
)
from readers.events import Event
from readers.progress import Progress

_CHECK_SECONDS = 600
_KEYS_AT_ONCE = 5_000
_BY_PERSON = (
    event_links.c.visitor,
    event_clicks.c.actor,
    event_exposures.c.actor,
    event_lines.c.line,
)


class Expiry:
    """It erases a little on each call, so that counting goes on meanwhile."""

    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self._database = database
        self._clock = clock
        self._checked = -math.inf
        self._done_before = 0
        self._reached: dict[str, bytes] = {}

    def __call__(self) -> bool:
        """Say whether there may be more."""
        if self._clock() - self._checked < _CHECK_SECONDS:
            return False
        with self._database.reading() as connection:
            horizon = int(self._clock() // DAY_SECONDS) - read_state(connection).keep_days
        if horizon != self._done_before and self._erase_some(horizon):
            return True
        self._checked, self._done_before, self._reached = self._clock(), horizon, {}
        return False

    def _erase_some(self, horizon: int) -> bool:
        """Rows are found by a read, which holds nobody up, and so `day` needs no index."""
        for key in _BY_PERSON:
            after = key >= self._reached.get(key.table.name, b"")
            old = sa.select(key).where(after, key.table.c.day < horizon).order_by(key)
            with self._database.reading() as connection:
                keys = connection.scalars(old.limit(_KEYS_AT_ONCE)).all()
            self._reached[key.table.name] = keys[-1] if keys else b"\xff"
            if keys:
                with self._database.writing() as connection:
                    read_state(connection, lock=True)
                    bulk.delete_with(connection, key, set(keys), f"day < {horizon}")
                return True
        for table in (event_blocks, event_rejects):
            with self._database.reading() as connection:
                oldest = sa.select(table.c.id, table.c.day).order_by(table.c.id).limit(100)
                numbers = [number for number, day in connection.execute(oldest) if day < horizon]
            if numbers:
                with self._database.writing() as connection:
                    read_state(connection, lock=True)
                    connection.execute(table.delete().where(table.c.id.in_(numbers)))
                return True
        return False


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
        links = bulk.rows_with(connection, event_links.c.user, actors)
    visitors |= {visitor[1:].decode() for visitor, _, _ in links}
    actors |= {VISITOR + visitor.encode() for visitor in visitors}
    spellings = [raw.encode(name) for name in users | visitors]
    forgotten = Forgotten(visitors=len(visitors))

    def is_theirs(event: Event) -> bool:
        return event.userid in users if event.userid else event.visitorid in visitors

    progress.begin("Searching the raw events", len(numbers := raw.block_numbers(database)))
    for number, text in raw.texts(database, numbers):
        if any(name in text for name in spellings) and any(map(is_theirs, raw.decode_lines(text))):
            with database.writing() as connection:
                read_state(connection, lock=True)
                events = raw.read_block(connection, number)
                raw.rewrite(connection, number, kept := [e for e in events if not is_theirs(e)])
            forgotten.events += len(events) - len(kept)
        progress.advance(1)

    with database.writing() as connection:
        read_state(connection, lock=True)
        forgotten.set_aside = _erase_rejects(connection, users | visitors)
        for table in (event_clicks, event_exposures, event_lines):
            bulk.delete_with(connection, table.c.actor, actors)
        bulk.delete_with(connection, event_links.c.user, actors)
    return forgotten


def _erase_rejects(connection: sa.Connection, names: set[str]) -> int:
    """They cannot be read, so any that holds one of the ids goes."""
    spellings = {spelled for name in names for spelled in (name.encode(), raw.encode(name))}
    holds = sa.or_(*(sa.func.instr(event_rejects.c.data, spelled) > 0 for spelled in spellings))
    return connection.execute(event_rejects.delete().where(holds)).rowcount
