"""The mixer's line to one recall service: batched calls, tried on one replica after another."""

import asyncio
import time
from typing import Any

import grpc
from prometheus_client import Counter

from mixer.gather import Outcome
from mixer.replicas import Replica, Replicas
from mixer.source import Query
from protos.constants import (
    ITEM_SERVICE,
    MAX_BATCH,
    MAX_MESSAGE_BYTES,
    STRATEGY_SERVICE,
    USER_SERVICE,
)
from protos.recall_pb2 import ItemQueries, StrategyQueries, UserQueries
from tinyrec.serving.batcher import Batcher
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.grpc_host import STATUS_OF

_CALLS = {
    ItemQueries: (ITEM_SERVICE, MAX_BATCH),
    UserQueries: (USER_SERVICE, MAX_BATCH),
    # Each takes long, so a larger batch would keep its first query waiting.
    StrategyQueries: (STRATEGY_SERVICE, 32),
}
_PROMPT_SECONDS = 0.05
_MOST_ANSWERS = 2
"""Replicas share a store, so asking every one that says no would only multiply the load."""

_SILENT = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)
_RETRIES = Counter("tinyrec_recall_retries", "Calls made again on another replica", ["service"])


class RecallClient:
    """Make it inside the running loop."""

    def __init__(
        self,
        replicas: Replicas,
        batch: type[ItemQueries | UserQueries | StrategyQueries],
        deadline_seconds: float,
    ) -> None:
        self.name = replicas.name
        self.replicas = replicas
        self._batch: Any = batch
        self._service, max_batch = _CALLS[batch]
        self._retries = _RETRIES.labels(self.name)
        prompt_seconds = min(_PROMPT_SECONDS, deadline_seconds / 10)
        self._batcher = Batcher[Query, Outcome](self._call, max_batch, prompt_seconds)

    def ask(self, query: Query, deadline: float) -> asyncio.Future[Outcome]:
        return self._batcher.ask(query, deadline)

    async def _call(self, queries: list[Query], deadline: float) -> list[Outcome]:
        outcomes: list[Outcome] = [_unavailable("no replica is healthy")] * len(queries)
        unanswered = list(range(len(queries)))
        tried: list[Replica] = []
        answers = 0
        while unanswered and answers < _MOST_ANSWERS and (left := self.replicas.healthy(tried)):
            seconds = deadline - time.monotonic()
            if tried:
                if seconds <= 0:
                    break
                self._retries.inc()
            tried.append(left[0])
            # Half the time is kept for the next replica, in case this one is frozen.
            is_last = len(left) == 1 or answers == _MOST_ANSWERS - 1
            results, answered = await self._try(
                left[0], [queries[n] for n in unanswered], seconds if is_last else seconds / 2
            )
            answers += answered
            for n, result in zip(unanswered, results, strict=True):
                outcomes[n] = result
            unanswered = [n for n in unanswered if isinstance(outcomes[n], ServiceError)]
        return outcomes

    async def _try(
        self, replica: Replica, queries: list[Query], seconds: float
    ) -> tuple[list[Outcome], bool]:
        """Also return whether the replica answered at all."""
        request = self._batch(queries=queries, allow_failures=True).SerializeToString()
        if len(request) > MAX_MESSAGE_BYTES and (half := len(queries) // 2):
            (first, answered), (second, _) = await asyncio.gather(
                *(self._try(replica, some, seconds) for some in (queries[:half], queries[half:]))
            )
            return first + second, answered
        try:
            reply = await replica.recall(self._service, request, seconds)
        except grpc.aio.AioRpcError as error:
            failure = _unavailable(error.code().name)
            if error.code() is STATUS_OF[Code.NOT_BUILT]:
                failure = ServiceError(Code.NOT_BUILT, error.details() or "")
            return [failure] * len(queries), error.code() not in _SILENT
        return [_unavailable(one.failure) if one.failure else one for one in reply.results], True


def _unavailable(cause: str) -> ServiceError:
    return ServiceError(Code.UNAVAILABLE, cause)
