"""Host JSON routes with Tornado: one error shape, cross-origin reads, health and metrics."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

import msgspec
import prometheus_client
from prometheus_client.multiprocess import MultiProcessCollector
from tornado.httpserver import HTTPServer
from tornado.web import Application, HTTPError, RequestHandler

from serving.errors import Code, ServiceError

MAX_HEADER_BYTES = 64 << 10
MAX_BODY_BYTES = 64 << 10
_IDLE_SECONDS = 75
_DRAIN_SECONDS = 2

_SECONDS = prometheus_client.Histogram(
    "tinyrec_http_request_seconds",
    "Time to answer a request",
    ["route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1),
)

Route = tuple[str, type["JsonHandler"], dict[str, Any]]


class JsonHandler(RequestHandler):
    def set_default_headers(self) -> None:
        self.set_header("Content-Type", "application/json")
        self.set_header("X-Content-Type-Options", "nosniff")
        self.clear_header("Server")
        if allowed := self.settings["allowed_origins"]:
            self.set_header("Vary", "Origin")
            origin = self.request.headers.get("Origin", "")
            if "*" in allowed:
                self.set_header("Access-Control-Allow-Origin", "*")
            elif origin in allowed:
                self.set_header("Access-Control-Allow-Origin", origin)

    def prepare(self) -> None:
        self.settings["in_flight"].add(self)

    def head(self) -> Awaitable[None] | None:
        return self.get()

    def options(self) -> None:
        self.set_header("Access-Control-Allow-Methods", "GET, HEAD")
        self.set_header("Access-Control-Allow-Headers", "*")
        self.set_status(HTTPStatus.NO_CONTENT)

    def compute_etag(self) -> None:
        return None

    def reply(self, body: object) -> None:
        self.finish(msgspec.json.encode(body))

    def refuse(self, error: ServiceError) -> None:
        invalid = error.code is Code.INVALID_ARGUMENT
        self.set_status(HTTPStatus.BAD_REQUEST if invalid else HTTPStatus.SERVICE_UNAVAILABLE)
        self.reply({"error": {"code": error.code, "message": str(error)}})

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        status = HTTPStatus(status_code)
        code = Code.INVALID_ARGUMENT if status is HTTPStatus.BAD_REQUEST else status.name.lower()
        if status is HTTPStatus.METHOD_NOT_ALLOWED:
            self.set_header("Allow", "GET, HEAD, OPTIONS")
        message = f"{status.phrase}. /openapi.json lists the routes."
        self.reply({"error": {"code": code, "message": message}})


class _NotFound(JsonHandler):
    def prepare(self) -> None:
        raise HTTPError(HTTPStatus.NOT_FOUND)


class _Constant(JsonHandler):
    def initialize(self, body: object) -> None:
        self._body = body

    def get(self) -> None:
        self.reply(self._body)


class _Ready(JsonHandler):
    def initialize(self, unready: Callable[[], Awaitable[list[str]]]) -> None:
        self._unready = unready

    async def get(self) -> None:
        if names := await self._unready():
            self.refuse(ServiceError(Code.UNAVAILABLE, f"not ready: {', '.join(names)}"))
        else:
            self.reply({"status": "ready"})


class _Metrics(JsonHandler):
    def get(self) -> None:
        registry = prometheus_client.REGISTRY
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            registry = prometheus_client.CollectorRegistry()
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        self.set_header("Content-Type", prometheus_client.CONTENT_TYPE_PLAIN_0_0_4)
        self.finish(prometheus_client.generate_latest(registry))


@asynccontextmanager
async def host_http(
    listener: socket.socket,
    routes: Sequence[Route],
    openapi: object,
    unready: Callable[[], Awaitable[list[str]]],
    allowed_origins: Sequence[str],
) -> AsyncIterator[None]:
    """Serve until the block ends, and then finish the requests under way."""
    in_flight: set[RequestHandler] = set()

    def record(handler: RequestHandler) -> None:
        in_flight.discard(handler)
        route = "other" if isinstance(handler, _NotFound) else handler.request.path
        _SECONDS.labels(route, handler.get_status()).observe(handler.request.request_time())

    application = Application(
        [
            *routes,
            ("/healthz", _Constant, {"body": {"status": "alive"}}),
            ("/readyz", _Ready, {"unready": unready}),
            ("/metrics", _Metrics),
            (r"/openapi\.json", _Constant, {"body": openapi}),
        ],
        default_handler_class=_NotFound,
        log_function=record,
        allowed_origins=frozenset(allowed_origins),
        in_flight=in_flight,
    )
    server = HTTPServer(
        application,
        max_header_size=MAX_HEADER_BYTES,
        max_body_size=MAX_BODY_BYTES,
        idle_connection_timeout=_IDLE_SECONDS,
        body_timeout=_IDLE_SECONDS,
    )
    listener.setblocking(False)
    server.add_socket(listener)
    try:
        yield
    finally:
        server.stop()
        deadline = asyncio.get_running_loop().time() + _DRAIN_SECONDS
        while in_flight and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(0.01)
        await server.close_all_connections()
