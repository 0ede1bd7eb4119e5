"""What a store must do. It knows data sets, generations, tables and rows, and nothing of clicks."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from hbase_schema.rows import Row, RowBatch
from tinyrec.storage.stores.generations import Generation, Generations

if TYPE_CHECKING:
    from hbase_schema.bulk_load import RowFiles, Watcher

_deadline = ContextVar("deadline", default=float("inf"))


class GenerationReader(Protocol):
    """One generation. It is safe to share among threads, and is released when dropped."""

    def heads(self, table: str, keys: Sequence[bytes]) -> list[bytes]:
        """Each key's head, in order, and nothing for a key with no row."""

    def row(self, table: str, key: bytes) -> Row | None: ...

    def rows(self, table: str, keys: Sequence[bytes]) -> list[Row | None]: ...

    def keys(self, table: str) -> Iterator[bytes]:
        """Every key, in the order of its first two bytes. No further order is promised."""

    def checked_count(self, table: str) -> int:
        """Read a table through, and count its rows. Raise StoreError for any that is damaged."""


class GenerationWriter(Protocol):
    def put(self, batch: RowBatch) -> None:
        """Batches may come in any order, but no two may overlap in their ranges of keys."""

    def finish(self) -> dict[str, int]:
        """Make the rows durable, and count those in each table."""


@runtime_checkable
class BulkWriter(GenerationWriter, Protocol):
    def bulk_load(self, rows: "RowFiles", watcher: "Watcher") -> None:
        """In place of every `put`: take the rows from files, where they lie."""


class Store(Protocol):
    """`str(store)` says where it is, with no password."""

    @property
    def local_folder(self) -> Path | None:
        """Where the store keeps its files, if that is on this machine."""

    def catalog(self, dataset: str) -> Generations:
        """Reading changes nothing, and a store never written to has an empty catalog."""

    def update_catalog(
        self, dataset: str, change: Callable[[Generations], Generations]
    ) -> Generations:
        """Apply `change` atomically and durably."""

    def build_lock(self, dataset: str, on_wait: Callable[[], None]) -> AbstractContextManager[None]:
        """Held by one process at a time, and let go if that process dies."""

    def create(
        self, dataset: str, generation_id: str, tables: Sequence[str]
    ) -> AbstractContextManager[GenerationWriter]: ...

    def open(self, generation: Generation) -> GenerationReader: ...

    def stored_ids(self, dataset: str) -> list[str]:
        """Every generation that takes up room, whether or not the catalog lists it."""

    def drop(self, dataset: str, generation_id: str) -> None: ...


@contextmanager
def within(seconds: float | None) -> Iterator[None]:
    """The deadline holds for the block, and for threads that are given a copy of its context."""
    token = _deadline.set(_deadline.get() if seconds is None else deadline(seconds))
    try:
        yield
    finally:
        _deadline.reset(token)


def deadline(seconds: float) -> float:
    """The `time.monotonic` when `seconds` are up, or the caller's deadline if that is sooner."""
    return min(_deadline.get(), time.monotonic() + seconds)
