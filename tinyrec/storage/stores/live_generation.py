"""Open a data set's live generation, and keep following it."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from hbase_schema.rows import erasure_digest
from tinyrec.background import Outage, Poller
from tinyrec.storage.stores.errors import DamagedGenerationError, NotBuiltError, StoreError
from tinyrec.storage.stores.generations import Generation
from tinyrec.storage.stores.lifecycle import check_format, check_rows
from tinyrec.storage.stores.store import GenerationReader, Store, within

_REFRESH_SECONDS = 3
_RECHECK_FACTOR = 20  # a damaged generation is read again for a twentieth of the time

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Snapshot:
    generation: Generation
    reader: GenerationReader
    forgotten: frozenset[str] = frozenset()

    def unless_forgotten(self, userid: str) -> str:
        """The id by which to read a user's rows. For one who was forgotten, no row has it."""
        return "" if self.forgotten and erasure_digest(userid) in self.forgotten else userid


@dataclass(frozen=True)
class _Refusal:
    generation_id: str
    reason: str
    until: float


class LiveGeneration:
    """A caller takes `snapshot` once and reads only that, so no answer mixes two generations."""

    def __init__(
        self,
        store: Store,
        dataset: str,
        newest_format: int,
        prepare: Callable[[Snapshot], object] = lambda _: None,
    ) -> None:
        """`prepare` is given each generation before it is served, so that no request waits."""
        self._prepare = prepare
        self._store = store
        self._dataset = dataset
        self._newest_format = newest_format
        self._snapshot: Snapshot | None = None
        outage = Outage("cannot follow the store: {}", "following the store again")
        self.poller = Poller(self._refresh_in_time, (StoreError,), outage)
        self._refusal: _Refusal | None = None

    @property
    def snapshot(self) -> Snapshot:
        if self._snapshot:
            return self._snapshot
        cause = self.poller.outage.cause
        raise StoreError(cause) if cause else NotBuiltError(self._dataset)

    @property
    def opened(self) -> Snapshot | None:
        return self._snapshot

    @property
    def is_empty(self) -> bool:
        return self._snapshot is None and not self.poller.outage.cause

    @property
    def can_answer(self) -> bool:
        """Whether there is a generation to serve, or the store is known to be empty."""
        return self._snapshot is not None or self.is_empty

    def refresh(self) -> "LiveGeneration":
        """Move to the live generation. On failure, the one already open stays."""
        generation = (catalog := self._store.catalog(self._dataset)).live
        if (old := self._snapshot) and (
            more := catalog.forgotten_in(old.generation)
        ) != old.forgotten:
            self._snapshot = replace(old, forgotten=more)
        if generation and not (self._snapshot and self._snapshot.generation.id == generation.id):
            forgotten = catalog.forgotten_in(generation)
            self._prepare(snapshot := Snapshot(generation, self._open(generation), forgotten))
            self._snapshot = snapshot
            _log.info("serving generation %s", generation.id)
        return self

    def stay_at(self, other: Snapshot) -> "LiveGeneration":
        """Serve what another process has opened and checked, through a reader of its own."""
        self._snapshot = replace(other, reader=self._store.open(other.generation))
        return self

    def _refresh_in_time(self) -> None:
        with within(_REFRESH_SECONDS):
            self.refresh()

    def _open(self, generation: Generation) -> GenerationReader:
        """A local file is read whole first. Every server doing so would swamp a shared store."""
        started, refusal = time.monotonic(), self._refusal
        if refusal and refusal.generation_id == generation.id and started < refusal.until:
            raise DamagedGenerationError(refusal.reason)
        check_format(generation, self._newest_format)
        reader = self._store.open(generation)
        if self._store.local_folder:
            try:
                check_rows(generation, reader)
            except StoreError as error:
                until = started + _RECHECK_FACTOR * (time.monotonic() - started)
                self._refusal = _Refusal(generation.id, str(error), until)
                raise
        return reader
