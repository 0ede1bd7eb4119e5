"""The gRPC front of a recall service: single and batch calls, through the cache."""

import logging
import time
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import grpc

from protos.limits import MAX_BATCH, MAX_ID_BYTES
from protos.recall_pb2 import ItemQuery, Recalled, RecalledBatch, UserQuery
from serving.cache import Cache
from serving.errors import Code, ServiceError
from serving.grpc_host import STATUS_OF
from stores.catalog import Generation
from stores.deadline import within
from stores.errors import NotBuiltError, StoreError
from stores.live import Live, Snapshot
from stores.store import Reader

Query = TypeVar("Query", ItemQuery, UserQuery)
Neighbours = Sequence[tuple[str, str, int]]
"""Shop, item and degree, in list order."""

_SECONDS_BETWEEN_WARNINGS = 10  # an outage fails every call
_Context = grpc.aio.ServicerContext[Any, Any]
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecallService(Generic[Query]):
    grpc_name: str
    register: Callable[[Any, Any], None]
    key_of: Callable[[Query, Generation], bytes]
    """Raises ServiceError for an invalid query."""
    neighbours: Callable[[Reader, Sequence[bytes]], Sequence[Neighbours]]


def checked_id(name: str, value: str) -> str:
    if not 0 < len(value.encode()) <= MAX_ID_BYTES:
        raise ServiceError(Code.INVALID_ARGUMENT, f"{name} must be 1 to {MAX_ID_BYTES} bytes long")
    return value


class Front(Generic[Query]):
    def __init__(self, service: RecallService[Query], live: Live, cache: Cache) -> None:
        self._service: RecallService[Query] = service
        self._live = live
        self._cache = cache
        self._quiet_until = 0.0

    async def Recall(self, query: Query, context: _Context) -> Recalled:  # noqa: N802
        [result] = (await self._answer_or_abort([query], context)).results
        if result.refusal:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, result.refusal)
        return result

    async def BatchRecall(self, batch: Any, context: _Context) -> RecalledBatch:  # noqa: N802
        if len(batch.queries) > MAX_BATCH:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"at most {MAX_BATCH} queries")
        return await self._answer_or_abort(batch.queries, context)

    async def _answer_or_abort(self, queries: Sequence[Query], context: _Context) -> RecalledBatch:
        try:
            with within(context.time_remaining()):
                return await self._answer(queries, self._live.snapshot)
        except NotBuiltError as error:
            await context.abort(STATUS_OF[Code.NOT_BUILT], str(error))
        except StoreError as error:
            if time.monotonic() > self._quiet_until:
                self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
                _log.warning("cannot read the store: %s", error)
            await context.abort(STATUS_OF[Code.UNAVAILABLE], "the store cannot be read")

    async def _answer(self, queries: Sequence[Query], snapshot: Snapshot) -> RecalledBatch:
        batch = RecalledBatch(generation=snapshot.generation.id)
        keys, pending = [], []
        for query in queries:
            result = batch.results.add()
            try:
                keys.append(self._service.key_of(query, snapshot.generation))
            except ServiceError as error:
                result.refusal = str(error)
            else:
                pending.append((result, query.min_degree))

        def load(missing: list[bytes]) -> list[bytes]:
            return list(map(_serialised, self._service.neighbours(snapshot.reader, missing)))

        # Lists are cached whole and cut afterwards, so one entry serves every `min_degree`.
        lists = await self._cache.get(snapshot.generation.id, keys, load)
        for (result, min_degree), serialised in zip(pending, lists, strict=True):
            result.MergeFromString(serialised)
            if min_degree > 1:
                del result.items[bisect_right(result.items, -min_degree, key=lambda n: -n.degree) :]
        return batch


def _serialised(neighbours: Neighbours) -> bytes:
    recalled = Recalled()
    for shop, item, degree in neighbours:
        recalled.items.add(itemid=item, shopid=shop, degree=degree)
    return recalled.SerializeToString()
