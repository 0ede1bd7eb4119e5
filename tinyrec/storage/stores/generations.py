"""A data set's generations and the pointer to the live one. Every change makes a new catalog."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hbase_schema.rows import CLICKS
from tinyrec.storage.stores.errors import StoreError, command

GENERATIONS_KEPT = 3
LAYOUT = 2
"""That of the generations that this release writes."""
_VERSION = 1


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


class Generations(Struct, frozen=True):
    live_id: str | None = None
    generations: tuple[Generation, ...] = ()
    """Newest first."""
    version: int = _VERSION

    @property
    def live(self) -> Generation | None:
        return self.find(self.live_id)

    @property
    def listed(self) -> dict[str, Any]:
        """As users get it in JSON."""
        every = [{**msgspec.to_builtins(g), "live": g is self.live} for g in self.generations]
        return {"live": self.live_id, "generations": every}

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
        return Generations(built.id, tuple(g for g in (built, *self.generations) if g in kept))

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
        return msgspec.json.encode(self).decode()

    @classmethod
    def decode(cls, document: str) -> "Generations":
        try:
            check_version(document, _VERSION)
            return msgspec.json.decode(document, type=cls)
        except msgspec.DecodeError as error:
            raise StoreError(f"the store's list of generations is damaged: {error}") from None


class _Versioned(Struct):
    version: int


def check_version(document: str | bytes, newest: int) -> None:
    if msgspec.json.decode(document, type=_Versioned).version > newest:
        raise StoreError("the store was written by a later tinyrec; upgrade to read it")
