"""Pages of the live generation: from the cache, and else from the store."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial

from hbase_schema.contacts import PAGES, page_key
from recall.reads import Reads, in_time, snapshot_of
from serving.batcher import Batcher
from serving.cache import Cache
from stores.live import Live, Snapshot

_KEYS_AT_ONCE = 128
_PATIENCE_SECONDS = 0.05


class Pages:
    def __init__(self, live: Live, cache: Cache, reads: Reads, deadline_seconds: float) -> None:
        self._live = live
        self._cache = cache
        self._reads = reads
        self._seconds = deadline_seconds
        self._batcher = Batcher(self._load_firsts, _KEYS_AT_ONCE, _PATIENCE_SECONDS)

    def snapshot(self) -> Snapshot:
        return snapshot_of(self._live)

    async def first(self, snapshot: Snapshot, user: int) -> bytes:
        """Nothing, for a user with no contacts. Requests that miss the cache share one read."""
        key = page_key(user, 0)
        if held := self._cache.held(snapshot.generation.id, [key]):
            return held[key]
        return await self._batcher.ask((snapshot, key), time.monotonic() + self._seconds)

    async def later(
        self, snapshot: Snapshot, user: int, numbers: range, cached: bool
    ) -> list[bytes]:
        """Each call has a whole deadline, so a list of any length can be read."""
        keys, deadline = [page_key(user, n) for n in numbers], time.monotonic() + self._seconds
        if not cached:
            found = await in_time(self._start(snapshot, deadline, keys), self._seconds)
        elif len(found := self._cache.held(snapshot.generation.id, keys)) < len(keys):
            found = await self._load(snapshot, keys, deadline)
        return [found[key] for key in keys]

    async def _load_firsts(
        self, asked: list[tuple[Snapshot, bytes]], deadline: float
    ) -> Sequence[bytes]:
        found = {}
        for name, snapshot in {snapshot.generation.id: snapshot for snapshot, _ in asked}.items():
            keys = [key for own, key in asked if own.generation.id == name]
            found[name] = await self._load(snapshot, keys, deadline)
        return [found[snapshot.generation.id][key] for snapshot, key in asked]

    async def _load(
        self, snapshot: Snapshot, keys: list[bytes], deadline: float
    ) -> dict[bytes, bytes]:
        start = partial(self._start, snapshot, deadline)
        loading = self._cache.load(snapshot.generation.id, keys, start)
        return await in_time(loading, deadline - time.monotonic())

    def _start(
        self, snapshot: Snapshot, deadline: float, keys: list[bytes]
    ) -> asyncio.Future[dict[bytes, bytes]]:
        def read(some: list[bytes]) -> dict[bytes, bytes]:
            return dict(zip(some, snapshot.reader.heads(PAGES, some), strict=True))

        return self._reads.start(read, deadline, keys)
