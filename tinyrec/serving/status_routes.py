"""The routes that tell an operator how a server is, and the metrics of all its processes.

Each process writes its metrics to its own files in one folder. Give every metric a label: an
unlabelled one opens its file on import, before `write_metrics_as` can name it.
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from msgspec import Struct
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest, values
from prometheus_client.multiprocess import MultiProcessCollector

from tinyrec.serving.access import Role
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest, Response
from tinyrec.serving.routes import route, text_of

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
SECONDS_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)

_SALES_FIGURES = re.compile(rb'^.*\{type="(?:order|payment)"\}.*\n', re.MULTILINE)


def write_metrics_as(slot: int) -> None:
    """A process that replaces a dead one takes over its files: no count drops, no gauge lingers."""
    values.ValueClass = values.MultiProcessValue(lambda: slot)  # type: ignore[no-untyped-call]


def metrics_text() -> bytes:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)


class ServerStatus(Struct, frozen=True):
    status: str


@dataclass(frozen=True)
class StatusRoutes:
    _unready: Callable[[], Awaitable[list[str]]]
    """It names what the server depends on and cannot use."""

    @route("GET /healthz", Role.STRANGER)
    async def health(self, _: HttpRequest) -> ServerStatus:
        """Whether the process is alive."""
        return ServerStatus("alive")

    @route("GET /readyz", Role.STRANGER)
    async def ready(self, _: HttpRequest) -> ServerStatus:
        """Whether the server can use all that it depends on, even if nothing is built yet."""
        if names := await self._unready():
            raise ServiceError(Code.UNAVAILABLE, "not ready", cause=", ".join(names))
        return ServerStatus("ready")

    @route("GET /metrics", Role.STRANGER, reply=text_of("text/plain"))
    async def metrics(self, http: HttpRequest) -> Response:
        """Prometheus metrics. The counts of orders and payments need a server key."""
        text = metrics_text() if http.role.is_server else _SALES_FIGURES.sub(b"", metrics_text())
        return Response(text, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
