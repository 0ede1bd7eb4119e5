"""Answer a batch of queries from one generation: from the cache, and else from the store."""

import time
from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from typing import Generic

from protos.recall_pb2 import RecalledBatch
from recall.reads import Reads, in_time, snapshot_of
from recall.service import Query, RecallService
from serving.cache import Cache
from serving.errors import Code, ServiceError
from stores.live import Live, Snapshot


class Lists(Generic[Query]):
    def __init__(
        self, service: RecallService[Query], live: Live, cache: Cache, reads: Reads
    ) -> None:
        self._service: RecallService[Query] = service
        self._live = live
        self._cache = cache
        self._reads = reads

    async def answer(
        self, queries: Sequence[Query], seconds: float
    ) -> tuple[RecalledBatch, ServiceError | None]:
        """Also return why some results have a `failure`, if any has."""
        snapshot = snapshot_of(self._live)
        batch = RecalledBatch(generation=snapshot.generation.id)
        keys, pending = [], []
        for query in queries:
            result = batch.results.add()
            try:
                keys.append(self._service.key_of(query, snapshot.generation))
            except ServiceError as error:
                setattr(
                    result, "not_built" if error.code is Code.NOT_BUILT else "refusal", str(error)
                )
            else:
                pending.append((result, self._service.min_degree(query)))

        # Lists are cached whole and cut afterwards, so one entry serves every `min_degree`.
        lists, failure = self._cache.held(snapshot.generation.id, keys), None
        if missing := [key for key in keys if key not in lists]:
            try:
                lists |= await self._load(snapshot, missing, seconds)
            except ServiceError as error:
                failure = error.with_traceback(None)
        for (result, min_degree), key in zip(pending, keys, strict=True):
            if key not in lists:
                result.failure = str(failure)
                continue
            result.MergeFromString(lists[key])
            if min_degree > 1:
                del result.items[bisect_right(result.items, -min_degree, key=lambda n: -n.degree) :]
        return batch, failure

    async def _load(
        self, snapshot: Snapshot, keys: list[bytes], seconds: float
    ) -> dict[bytes, bytes]:
        def read(some: list[bytes]) -> dict[bytes, bytes]:
            found = self._service.find(snapshot, some)
            return {key: one.SerializeToString() for key, one in zip(some, found, strict=True)}

        start = partial(self._reads.start, read, time.monotonic() + seconds)
        return await in_time(self._cache.load(snapshot.generation.id, keys, start), seconds)
