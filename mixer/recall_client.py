"""The mixer's line to one recall service."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from mixer.batcher import Batcher
from protos.limits import MAX_BATCH
from protos.recall_pb2 import ItemQueries, ItemQuery, Recalled, UserQueries, UserQuery
from protos.recall_pb2_grpc import RecallItemStub, RecallUserStub
from serving.errors import Code, ServiceError
from serving.grpc_host import STATUS_OF

_HEALTH_SECONDS = 1
_CHANNEL_OPTIONS = (
    # A restarted service is found within a second; the default backs off to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # The services are on the shop's own network, whatever `http_proxy` says.
    ("grpc.enable_http_proxy", 0),
    # A full batch of the longest ids comes close to the default of 4 MiB.
    ("grpc.max_receive_message_length", 8 << 20),
)

_log = logging.getLogger(__name__)


class RecallClient:
    """Make it inside the running loop."""

    def __init__(
        self,
        name: str,
        grpc_name: str,
        address: str,
        stub: Callable[[Any], Any],
        batch: Callable[..., object],
    ) -> None:
        self.name = name
        self._health = health_pb2.HealthCheckRequest(service=grpc_name)
        self._channel = grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS)
        self._stub = stub(self._channel)
        self._batch = batch
        self._batcher = Batcher[ItemQuery | UserQuery, Recalled](self._call, MAX_BATCH)
        self._failing = False

    @classmethod
    def for_items(cls, address: str) -> "RecallClient":
        return cls("recall_item", "tinyrec.v1.RecallItem", address, RecallItemStub, ItemQueries)

    @classmethod
    def for_users(cls, address: str) -> "RecallClient":
        return cls("recall_user", "tinyrec.v1.RecallUser", address, RecallUserStub, UserQueries)

    def ask(self, query: ItemQuery | UserQuery, deadline: float) -> asyncio.Future[Recalled]:
        """The future fails with a ServiceError."""
        return self._batcher.ask(query, deadline)

    async def is_healthy(self) -> bool:
        stub: Any = health_pb2_grpc.HealthStub(self._channel)
        try:
            reply = await stub.Check(self._health, timeout=_HEALTH_SECONDS)
        except grpc.aio.AioRpcError:
            return False
        return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)

    async def close(self) -> None:
        await self._channel.close()

    async def _call(
        self, queries: list[ItemQuery | UserQuery], seconds: float
    ) -> Sequence[Recalled]:
        try:
            reply = await self._stub.BatchRecall(self._batch(queries=queries), timeout=seconds)
        except grpc.aio.AioRpcError as error:
            if error.code() is STATUS_OF[Code.NOT_BUILT]:
                raise ServiceError(Code.NOT_BUILT, error.details() or "") from None
            if not self._failing:
                _log.warning("%s is failing: %s", self.name, error.details())
            self._failing = True
            raise ServiceError(Code.UNAVAILABLE, error.code().name) from None
        if self._failing:
            _log.info("%s answers again", self.name)
        self._failing = False
        results: Sequence[Recalled] = reply.results
        return results
