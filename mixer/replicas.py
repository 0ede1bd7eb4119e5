"""The replicas of one recall service: found by name, checked for health, and picked by load.

gRPC's own balancer cannot take a list of names, finds a new replica only when a connection ends,
and may retry a call on the very replica that has frozen.
"""

import asyncio
import logging
import random
from collections.abc import AsyncIterator, Container, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client import Gauge

from mixer.addresses import resolve
from protos.columns_pb2 import ColumnBatch
from protos.constants import STORE_HEALTH
from tinyrec.background import Outage

_START_SECONDS = 3
_LOOK_UP_EVERY_SECONDS = 1
_CHECK_EVERY_SECONDS = 0.5
_CHANNEL_OPTIONS = (
    # A restarted service is found within a second; the default backs off to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # The limit on one attempt to connect, whatever its name says.
    ("grpc.min_reconnect_backoff_ms", 3000),
    # A connection to a host that vanished is given up, before TCP's own pauses grow long.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 5000),
    # The services are on the shop's own network, whatever `http_proxy` says.
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    # A full batch of the longest ids comes close to the default of 4 MiB.
    ("grpc.max_receive_message_length", 8 << 20),
)
_NEWS = {
    "SERVING": "is up",
    "NOT_SERVING": "is stopping, or cannot read its store",
    "UNAVAILABLE": "cannot be reached",
    "DEADLINE_EXCEEDED": "does not answer",
    "NOT_FOUND": "is some other service",
}

_HEALTHY = Gauge(
    "tinyrec_recall_replicas", "Healthy replicas", ["service"], multiprocess_mode="min"
)
_log = logging.getLogger(__name__)


class Replica:
    def __init__(self, address: str, grpc_name: str, check_seconds: float) -> None:
        self.address = address
        self.health = "UNKNOWN"
        """What the last check found: a health status, or the status that the call failed with."""
        self.calls = 0
        """How many are in flight."""
        self._grpc_name = grpc_name
        self._check_seconds = check_seconds
        self._channel = grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS)
        self._health: Any = health_pb2_grpc.HealthStub(self._channel)
        self._batch_calls: dict[str, Any] = {}

    @property
    def is_healthy(self) -> bool:
        return self.health == "SERVING"

    async def recall(self, service: str, queries: bytes, seconds: float) -> ColumnBatch:
        if service not in self._batch_calls:
            self._batch_calls[service] = self._channel.unary_unary(
                f"/{service}/BatchRecall", response_deserializer=ColumnBatch.FromString
            )
        self.calls += 1
        try:
            batch: ColumnBatch = await self._batch_calls[service](queries, timeout=seconds)
        finally:
            self.calls -= 1
        return batch

    async def check(self) -> bool:
        self.health = await self._status(self._grpc_name)
        return self.is_healthy

    async def is_ready(self) -> bool:
        """Whether it is healthy, and reaches its store."""
        return await self.check() and await self._status(STORE_HEALTH) == "SERVING"

    async def close(self) -> None:
        await self._channel.close()

    async def _status(self, name: str) -> str:
        request = health_pb2.HealthCheckRequest(service=name)
        try:
            reply = await self._health.Check(request, timeout=self._check_seconds)
        except grpc.aio.AioRpcError as error:
            return error.code().name
        return health_pb2.HealthCheckResponse.ServingStatus.Name(reply.status)


class Replicas:
    def __init__(
        self, name: str, grpc_name: str, addresses: Sequence[str], deadline_seconds: float
    ) -> None:
        self.name = name
        self._grpc_name = grpc_name
        # One that is slow to answer a check may still be quick enough for a call.
        self._check_seconds = max(1.0, deadline_seconds)
        self._found: dict[str, set[str]] = {address: set() for address in addresses}
        self._replicas: dict[str, Replica] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._look_ups = {
            address: Outage(f"cannot look up {address}, for {name}: {{}}", f"found {address} again")
            for address in addresses
        }

    @asynccontextmanager
    async def followed(self) -> AsyncIterator[None]:
        """Keep looking up and checking until the block ends."""
        _HEALTHY.labels(self.name).set(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):  # so that the first request finds a replica
                await asyncio.gather(*map(self._look_up, self._found))
                await self.is_ready()
        for address in self._found:
            self._spawn(self._keep_looking_up(address))
        try:
            yield
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)

    def healthy(self, but: Container[Replica] = ()) -> list[Replica]:
        """The least busy first, so that a slow one gets little. Ties are in random order."""
        others = [one for one in self._replicas.values() if one.is_healthy and one not in but]
        return sorted(others, key=lambda replica: replica.calls + random.random())

    async def is_ready(self) -> bool:
        """Ask now whether any replica is healthy and reaches its store."""
        checks = [self._spawn(replica.is_ready()) for replica in self._replicas.values()]
        for check in asyncio.as_completed(checks):
            if await check:
                return True
        return False

    async def _keep_looking_up(self, address: str) -> None:
        while True:
            await asyncio.sleep(_LOOK_UP_EVERY_SECONDS)
            await self._look_up(address)

    async def _look_up(self, address: str) -> None:
        try:
            self._found[address] = await asyncio.to_thread(resolve, address)
            self._look_ups[address].worked()
        except OSError as error:  # the replicas may well outlive the name server
            self._look_ups[address].failed(error)
        wanted = set[str]().union(*self._found.values())
        for gone in self._replicas.keys() - wanted:
            del self._replicas[gone]
        for new in wanted - self._replicas.keys():
            self._replicas[new] = Replica(new, self._grpc_name, self._check_seconds)
            self._spawn(self._keep_checking(self._replicas[new]))

    async def _keep_checking(self, replica: Replica) -> None:
        reported = None
        try:
            while self._replicas.get(replica.address) is replica:
                await replica.check()
                if replica.health != reported:
                    reported = replica.health
                    self._report(replica, _NEWS.get(reported, f"is down ({reported})"))
                await asyncio.sleep(_CHECK_EVERY_SECONDS)
            self._report(replica, "has left")
            await asyncio.sleep(2 * self._check_seconds)  # for the calls it still has
        finally:
            await replica.close()

    def _report(self, replica: Replica, news: str) -> None:
        healthy = len(self.healthy())
        _HEALTHY.labels(self.name).set(healthy)
        level = logging.INFO if healthy else logging.WARNING
        _log.log(level, "%s at %s %s; %d healthy", self.name, replica.address, news, healthy)

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task
