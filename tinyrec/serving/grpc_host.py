"""Host one gRPC service, with health checks and reflection."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from protos.constants import MAX_MESSAGE_BYTES
from tinyrec.serving.errors import Code

STATUS_OF = {
    Code.INVALID_ARGUMENT: grpc.StatusCode.INVALID_ARGUMENT,
    Code.NOT_BUILT: grpc.StatusCode.FAILED_PRECONDITION,
    Code.UNAVAILABLE: grpc.StatusCode.UNAVAILABLE,
    Code.OVERLOADED: grpc.StatusCode.RESOURCE_EXHAUSTED,
}
_DRAIN_SECONDS = 2
_MAX_CALLS = 1024

SetHealth = Callable[[Sequence[str], bool], Awaitable[None]]
"""Takes the names that clients check, of which the empty one is the server as a whole."""


@asynccontextmanager
async def host_grpc(
    address: str,
    service: str,
    register: Callable[[Any], None],
    notice_seconds: float = 0,
    other_services: Sequence[str] = (),
) -> AsyncIterator[SetHealth]:
    """Serve until the block ends. The service is unhealthy until the block says otherwise.

    At the end it is unhealthy for `notice_seconds`, but still answers while clients move away.
    """
    logging.getLogger("grpc._cython.cygrpc").addFilter(_is_not_a_late_reply)
    server = grpc.aio.server(
        options=[("grpc.max_receive_message_length", MAX_MESSAGE_BYTES)],
        maximum_concurrent_rpcs=_MAX_CALLS,
    )
    register(server)
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [service, *other_services, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )

    async def set_health(names: Sequence[str], healthy: bool) -> None:
        statuses = health_pb2.HealthCheckResponse
        for name in names:
            await checks.set(name, statuses.SERVING if healthy else statuses.NOT_SERVING)

    await set_health(["", service], False)
    server.add_insecure_port(address)
    await server.start()
    try:
        yield set_health
    finally:
        await checks.enter_graceful_shutdown()
        await asyncio.sleep(notice_seconds)
        await server.stop(_DRAIN_SECONDS)


def _is_not_a_late_reply(record: logging.LogRecord) -> bool:
    """gRPC logs a traceback for a reply that is sent just as its deadline passes."""
    return not (record.exc_info and type(record.exc_info[1]).__name__ == "ExecuteBatchError")
