"""The time by which old data is erased: the machine's clock, believed only once it has held.

A clock that is a year ahead looks just like a server that was off for a year. Only what follows
tells them apart. So a reading is stored, and is trusted once another, 12 hours later, agrees.
"""

import time
from functools import cache
from pathlib import Path

import msgspec
import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import replace

from tinyrec.storage.database.errors import DatabaseError

_DAY_SECONDS = 86_400
_HOLD_SECONDS = _DAY_SECONDS // 2
_HOLD_BACKWARD_SECONDS = 7 * _DAY_SECONDS
"""For a clock that is behind a time already trusted, which is far less likely to be right."""
_SKEW_SECONDS = 600
_MOST_CORRECTIONS = 100
_VERSION = 1
_KEY = "clock"


class ClockReading(Struct, frozen=True):
    """One look at the clock. Nobody can set `uptime`, but it compares only within one `boot`."""

    time: float
    boot: str = ""
    uptime: float = 0

    @classmethod
    def at(cls, now: float) -> "ClockReading":
        return cls(now, _boot_id(), time.clock_gettime(time.CLOCK_BOOTTIME))

    @property
    def day(self) -> int:
        return int(self.time // _DAY_SECONDS)

    def seconds_set_since(self, earlier: "ClockReading") -> float:
        """How far the clock is known to have been set forward, or if negative, back."""
        passed = self.time - earlier.time
        if self.boot and self.boot == earlier.boot:
            return passed - (self.uptime - earlier.uptime)
        return min(passed, 0)


class TrustedClock(Struct, frozen=True):
    """What the readings so far have shown. It is stored as it is here."""

    pending: ClockReading
    """The reading that waits to be confirmed."""
    stamp_day: int
    """The day to write on new rows. In doubt it is the later one, so that no row expires early.

    Rows with a later day still were written during a jump, and are given this one.
    """
    earlier_stamp_day: int
    """What it was before the pending reading."""
    trusted_time: float = 0
    """A time that has surely come."""
    corrections: dict[int, int] = {}
    """For each stamp that was in use when the clock was set forward, the day it was set to."""
    version: int = _VERSION

    @property
    def trusted_day(self) -> int:
        return int(self.trusted_time // _DAY_SECONDS)

    def after(self, reading: ClockReading) -> "TrustedClock":
        seconds_set = reading.seconds_set_since(self.pending)
        if abs(seconds_set) > _SKEW_SECONDS:
            return self._set_forward(reading) if seconds_set > 0 else self._set_back(reading)
        is_behind = self.pending.time < self.trusted_time
        hold_seconds = _HOLD_BACKWARD_SECONDS if is_behind else _HOLD_SECONDS
        if reading.time - self.pending.time < hold_seconds:
            return replace(self, stamp_day=max(self.stamp_day, reading.day))
        # What is trusted is not this reading, which nothing has confirmed, but the one before it.
        real_days = {day: min(real, self.pending.day) for day, real in self.corrections.items()}
        corrections = {day: real for day, real in real_days.items() if real > day}
        return TrustedClock(reading, reading.day, self.pending.day, self.pending.time, corrections)

    def _set_forward(self, reading: ClockReading) -> "TrustedClock":
        """Either a jump has begun, or the clock was behind and has been put right."""
        corrected = {self.stamp_day: reading.day} if reading.day > self.stamp_day else {}
        corrections = dict([*(self.corrections | corrected).items()][-_MOST_CORRECTIONS:])
        stamp_day = max(self.stamp_day, reading.day)
        return TrustedClock(reading, stamp_day, self.stamp_day, self.trusted_time, corrections)

    def _set_back(self, reading: ClockReading) -> "TrustedClock":
        """A jump has ended if the day fits those before it. Else one has begun."""
        has_ended = reading.day >= self.earlier_stamp_day
        return replace(
            self, pending=reading, stamp_day=reading.day if has_ended else self.stamp_day
        )


def read_clock(connection: sa.Connection, table: sa.Table) -> TrustedClock | None:
    """From a table of checkpoints. Nothing, before the first reading."""
    stored = connection.scalar(sa.select(table.c.settled).where(table.c.source == _KEY))
    if stored is None:
        return None
    try:
        clock = msgspec.json.decode(stored, type=TrustedClock)
        if clock.version == _VERSION:
            return clock
    except msgspec.DecodeError:
        pass
    raise DatabaseError(
        f"the row {_KEY!r} of {table.name} is damaged, or of a later tinyrec. Upgrade, or delete it"
    )


def advance_clock(
    connection: sa.Connection, table: sa.Table, now: float, last_used: float = 0
) -> TrustedClock:
    """Store what this reading shows. The caller holds the lock on which writers take turns.

    `last_used` is an earlier reading, if one is known, for a database that has none stored.
    """
    reading, stored = ClockReading.at(now), read_clock(connection, table)
    first = ClockReading(last_used) if last_used else reading
    clock = (stored or TrustedClock(first, first.day, first.day)).after(reading)
    if clock != stored:
        write = table.update().where(table.c.source == _KEY) if stored else table.insert()
        connection.execute(write.values(source=_KEY, settled=msgspec.json.encode(clock).decode()))
    return replace(clock, trusted_time=min(clock.trusted_time, now))


@cache
def _boot_id() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""
