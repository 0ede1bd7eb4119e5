"""The gRPC front of a recall service: deadlines, statuses, metrics and the log."""

import time
from collections.abc import Sequence
from functools import cache
from typing import Any, Generic

import grpc
from prometheus_client import Counter, Histogram

from protos.constants import MAX_BATCH, MAX_ID_BYTES
from protos.recall_pb2 import Recalled, RecalledBatch
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.grpc_host import STATUS_OF
from tinyrec.serving.logs import RequestLog
from tinyrec.serving.recall_service import Query, RecallLists
from tinyrec.serving.status_routes import SECONDS_BUCKETS

_SECONDS_WITHOUT_DEADLINE = 15
_SHARE_FOR_READING = 0.8
"""The rest of a call's time is for sending what was found."""

_SECONDS = Histogram(
    "tinyrec_grpc_call_seconds",
    "Time to answer a call",
    ["service", "status"],
    buckets=SECONDS_BUCKETS,
)
_QUERIES = Counter("tinyrec_grpc_queries", "Queries received, alone or in a batch", ["service"])
_seconds_of = cache(_SECONDS.labels)
_Context = grpc.aio.ServicerContext[Any, Any]


class RecallFront(Generic[Query]):
    def __init__(self, name: str, lists: RecallLists[Query], log: RequestLog) -> None:
        self._name = name
        self._lists: RecallLists[Query] = lists
        self._log = log
        self._queries = _QUERIES.labels(name)

    async def Recall(self, query: Query, context: _Context) -> Recalled:  # noqa: N802
        return (await self._call([query], context, is_single=True)).results[0]

    async def BatchRecall(self, batch: Any, context: _Context) -> RecalledBatch:  # noqa: N802
        return await self._call(batch.queries, context, allow_failures=batch.allow_failures)

    async def _call(
        self,
        queries: Sequence[Query],
        context: _Context,
        is_single: bool = False,
        allow_failures: bool = False,
    ) -> RecalledBatch:
        started, allowed = time.monotonic(), context.time_remaining()
        seconds = _SECONDS_WITHOUT_DEADLINE if allowed is None else _SHARE_FOR_READING * allowed
        try:
            if len(queries) > MAX_BATCH:
                raise ServiceError(Code.INVALID_ARGUMENT, f"at most {MAX_BATCH} queries")
            batch, failure = await self._lists.answer(queries, seconds)
            if failure and not allow_failures:
                raise failure
            if is_single and batch.results[0].refusal:
                raise ServiceError(Code.INVALID_ARGUMENT, batch.results[0].refusal)
            if is_single and batch.results[0].not_built:
                raise ServiceError(Code.NOT_BUILT, batch.results[0].not_built)
        except ServiceError as error:
            status = STATUS_OF[error.code]
            ours = None if error.code is Code.INVALID_ARGUMENT else error
            self._record(queries, status, ours, started)
            await context.abort(status, str(error))
        self._record(queries, grpc.StatusCode.OK, failure, started)
        return batch

    def _record(
        self,
        queries: Sequence[Query],
        status: grpc.StatusCode,
        failure: ServiceError | None,
        started: float,
    ) -> None:
        seconds = time.monotonic() - started
        self._queries.inc(len(queries))
        _seconds_of(self._name, status.name).observe(seconds)
        if self._log.wants(failed=bool(failure)):
            ids = [query.request_id[:MAX_ID_BYTES] for query in queries[:MAX_BATCH]]
            fields = {"request_ids": ids, "status": status.name, "ms": round(1000 * seconds, 1)}
            self._log.write(str(failure or "answered"), bool(failure), **fields)
