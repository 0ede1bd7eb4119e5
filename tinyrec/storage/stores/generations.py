"""A data set's generations and the pointer to the live one. Every change makes a new catalog."""

import time
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hbase_schema.rows import CLICKS
from tinyrec.storage.stores.errors import StoreError, command

GENERATIONS_KEPT = 3
LAYOUT = 2
"""That of the generations that this release writes."""
_VERSION = 2
_FIRST_BUILD_SECONDS = 60
_LONGEST_SILENCE_SECONDS = 30


class Generation(Struct, frozen=True, kw_only=True):
    id: str
    dataset: str
    format: int
    """The version of its rows' layout, which the data set defines."""
    layout: int = 1
    """The version of how the store holds those rows. From 2, SQLite and HBase add checksums."""
    built_at: datetime
    rows: dict[str, int]
    """By table."""
    summary: dict[str, Any]
    settings: dict[str, Any]
    replaced: str | None = None
    """The generation that was live when this one was built."""
    largest_earlier: int = 0
    """The size of the largest build that led up to this one. It outlives that build's rows."""


Outcome = Literal["running", "built", "nothing new", "too little data", "refused", "failed"]


class Refresh(Struct, frozen=True, kw_only=True):
    """The last time that a server, or `build --every`, looked for new data to build."""

    started_at: datetime
    outcome: Outcome
    message: str = ""
    every: int
    """Seconds. 0 if nothing builds by itself."""
    ended_at: datetime | None = None
    alive_at: datetime | None = None
    """When the mixer that started it last saw it running."""
    is_asked_for: bool = False
    """Whether an admin started it, and not a schedule."""
    has_own_schedule: bool = False
    """Whether `every` is that of a `build --every` that keeps running beside the servers."""

    @property
    def is_running(self) -> bool:
        """One that was cut off, as by a power cut, says "running" for ever."""
        if self.outcome != "running":
            return False
        if self.alive_at:
            return _age(self.alive_at) < _LONGEST_SILENCE_SECONDS
        return _age(self.started_at) < max(self.every, _LONGEST_SILENCE_SECONDS)

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("refused", "failed")

    def __str__(self) -> str:
        when = f"the rebuild of {self.started_at:%F %R} UTC"
        return f"{when}: {self.outcome}{self.message and ': '}{self.message}"


class Generations(Struct, frozen=True):
    live_id: str | None = None
    generations: tuple[Generation, ...] = ()
    """Newest first."""
    version: int = _VERSION
    refresh: Refresh | None = None
    forgotten: dict[str, int] = {}
    """When each person was forgotten, by `erasure_digest`. It holds for every generation."""

    @property
    def live(self) -> Generation | None:
        return self.find(self.live_id)

    @property
    def listed(self) -> dict[str, Any]:
        """As users get it in JSON."""
        every = [{**msgspec.to_builtins(g), "live": g is self.live} for g in self.generations]
        return {"live": self.live_id, "generations": every, "refresh": self.refresh}

    @property
    def has_failed_refresh(self) -> bool:
        return bool(self.refresh and self.refresh.has_failed)

    def refresh_pause(self, every: int) -> int:
        """A shop's first lists do not wait as long as later ones."""
        return every if self.live else min(every, _FIRST_BUILD_SECONDS)

    def seconds_until_refresh(self, every: int) -> float:
        """Counted from the last build or try. With neither, it is long overdue."""
        times = [generation.built_at for generation in self.generations[:1]]
        times += [self.refresh.started_at] if self.refresh else []
        return self.refresh_pause(every) - min(map(_age, times), default=time.time())

    def seconds_until_next_look(self, every: int) -> float:
        """A look that finds nothing new leaves no record, so looks keep to a beat that all know."""
        return self.seconds_until_refresh(every) % self.refresh_pause(every)

    def find(self, generation_id: str | None) -> Generation | None:
        return next((found for found in self.generations if found.id == generation_id), None)

    def with_live(self, built: Generation) -> "Generations":
        """Add a generation, and drop the least useful: those rolled back from, then the oldest."""
        built = replace(built, replaced=self.live_id)
        line = [built]
        while earlier := self.find(line[-1].replaced):
            line.append(earlier)
        abandoned = [generation for generation in self.generations if generation not in line]
        kept = [*line, *abandoned][:GENERATIONS_KEPT]
        listed = tuple(g for g in (built, *self.generations) if g in kept)
        refresh = None if self.has_failed_refresh else self.refresh
        return replace(self, live_id=built.id, generations=listed, refresh=refresh)

    def having_forgotten(self, times: dict[str, int]) -> "Generations":
        later = {digest: t for digest, t in times.items() if t > self.forgotten.get(digest, 0)}
        return replace(self, forgotten=self.forgotten | later)

    def forgotten_in(self, generation: Generation) -> frozenset[str]:
        """The digests of those whose rows it may still have."""
        known_until = generation.settings.get("forgotten_until", 0)
        return frozenset(digest for digest, when in self.forgotten.items() if when > known_until)

    def rolled_back(self, to: str | None = None) -> "Generations":
        return replace(self, live_id=self.rollback_target(to).id)

    def rollback_target(self, to: str | None = None) -> Generation:
        """The generation that the live one replaced, or the one named."""
        if target := self.find(to or (self.live.replaced if self.live else None)):
            return target
        problem = f"there is no generation {to!r}" if to else "there is no earlier generation"
        listing = command(self.live.dataset if self.live else CLICKS, "generations")
        raise StoreError(f"{problem} to roll back to; see `{listing}`")

    def encode(self) -> str:
        return msgspec.json.encode(replace(self, version=_VERSION)).decode()

    @classmethod
    def decode(cls, document: str) -> "Generations":
        try:
            check_version(document, _VERSION)
            return msgspec.json.decode(document, type=cls)
        except msgspec.DecodeError as error:
            raise StoreError(f"the store's list of generations is damaged: {error}") from None


def _age(moment: datetime) -> float:
    """In seconds. A moment that is dated far ahead had a wrong clock."""
    return abs((datetime.now(UTC) - moment).total_seconds())


class _Versioned(Struct):
    version: int


def check_version(document: str | bytes, newest: int) -> None:
    if msgspec.json.decode(document, type=_Versioned).version > newest:
        raise StoreError("the store was written by a later tinyrec; upgrade to read it")
