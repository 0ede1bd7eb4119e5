"""Put a site on a socket, with Tornado's HTTP server.

Tornado reads requests. Replies are written here, and `tornado.web` is left out, because its
routing, handler and header objects are slow beside the rest of a request.
"""

import asyncio
import resource
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any

from tornado.http1connection import HTTP1Connection, HTTP1ServerConnection
from tornado.httpserver import HTTPServer
from tornado.httputil import (
    HTTPConnection,
    HTTPHeaders,
    HTTPMessageDelegate,
    HTTPServerConnectionDelegate,
    RequestStartLine,
    ResponseStartLine,
)
from tornado.iostream import IOStream, StreamClosedError

from serving.errors import Code, ServiceError
from serving.http_site import MAX_BODY_BYTES, MAX_URL_BYTES, Site

_MAX_HEAD_BYTES = 2 * MAX_URL_BYTES
_MAX_CONNECTIONS = 10_000
_SPARE_FILES = 200
_IDLE_SECONDS = 75
_SWEEP_SECONDS = 1
_DRAIN_SECONDS = 2
_LULL_SECONDS = 0.05
_STATUS_LINES = {status: f"HTTP/1.1 {status.value} {status.phrase}" for status in HTTPStatus}
_FULL = {"Retry-After": "1", "Connection": "close", "Content-Length": "0"}


@asynccontextmanager
async def host_http(listener: socket.socket, site: Site) -> AsyncIterator[None]:
    """Serve until the block ends, and then finish the requests under way."""
    exchanges = _Exchanges(site)
    server = _Server(
        exchanges,
        max_header_size=_MAX_HEAD_BYTES,
        max_body_size=MAX_BODY_BYTES,
        max_buffer_size=2 * (_MAX_HEAD_BYTES + MAX_BODY_BYTES),
        body_timeout=_IDLE_SECONDS,
    )
    # Tornado would set a timer for each request, which is slow beside one sweep for all.
    server.conn_params.header_timeout = None
    sweeping = asyncio.create_task(exchanges.keep_closing_idle())
    server.max_connections = _room_for_connections()
    listener.setblocking(False)
    server.add_socket(listener)
    try:
        yield
    finally:
        sweeping.cancel()
        server.stop()
        await exchanges.drain()
        await server.close_all_connections()


def _room_for_connections() -> int:
    """A process out of files would spin on the connections it cannot accept."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return min(_MAX_CONNECTIONS, most - _SPARE_FILES)


class _Server(HTTPServer):
    max_connections: int

    def handle_stream(self, stream: IOStream, address: tuple[Any, ...]) -> None:
        if len(self._connections) < self.max_connections:
            # A reply is one write. Tornado would turn this on and off again for each.
            stream.set_nodelay(True)
            stream.set_nodelay = lambda value: None  # type: ignore[method-assign]
            super().handle_stream(stream, address)
        else:
            stream.write(_head(HTTPStatus.SERVICE_UNAVAILABLE, _FULL))
            stream.close()

    def on_close(self, server_conn: object) -> None:
        """Tornado's server passes on the start of a request, but not the end of a connection."""
        super().on_close(server_conn)
        assert isinstance(self.request_callback, _Exchanges)
        self.request_callback.on_close(server_conn)


class _Exchanges(HTTPServerConnectionDelegate):
    def __init__(self, site: Site) -> None:
        self.site = site
        self.under_way: set[asyncio.Task[None]] = set()
        self.is_draining = False
        self.idle_since: dict[IOStream, float] = {}
        """The connections that are waiting for the head of a request."""

    def start_request(self, server_conn: object, request_conn: HTTPConnection) -> "_Exchange":
        assert isinstance(request_conn, HTTP1Connection)
        self.idle_since[request_conn.stream] = time.monotonic()
        return _Exchange(self, request_conn)

    def on_close(self, server_conn: object) -> None:
        assert isinstance(server_conn, HTTP1ServerConnection)
        self.idle_since.pop(server_conn.stream, None)

    async def keep_closing_idle(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            limit = time.monotonic() - _IDLE_SECONDS
            for stream in [stream for stream, since in self.idle_since.items() if since < limit]:
                stream.close()

    async def drain(self) -> None:
        """A busy client is told with its next reply to connect again, so it loses no request."""
        self.is_draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                await asyncio.sleep(_LULL_SECONDS)
                while self.under_way:
                    await asyncio.sleep(_LULL_SECONDS)


class _Exchange(HTTPMessageDelegate):
    def __init__(self, exchanges: _Exchanges, connection: HTTP1Connection) -> None:
        self._exchanges = exchanges
        self._connection = connection
        self._chunks: list[bytes] = []

    def headers_received(
        self, start_line: RequestStartLine | ResponseStartLine, headers: HTTPHeaders
    ) -> asyncio.Task[None] | None:
        assert isinstance(start_line, RequestStartLine)
        self._line, self._headers = start_line, headers
        del self._exchanges.idle_since[self._connection.stream]
        if "Content-Length" in headers or "Transfer-Encoding" in headers:
            try:
                self._allow_body()
            except ServiceError as error:
                return self._start(error)
        return None

    def data_received(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def _allow_body(self) -> None:
        length = self._headers.get("Content-Length")
        if length is not None and not _is_over(length, MAX_BODY_BYTES):
            return
        limit = self._exchanges.site.body_limit(self._line.method, self._line.path, self._headers)
        if length is not None and _is_over(length, limit):
            raise ServiceError(Code.BODY_TOO_LARGE, f"a body may have {limit} bytes")
        self._connection.set_max_body_size(limit)

    def finish(self) -> None:
        self._start(None)

    def _start(self, refused: ServiceError | None) -> asyncio.Task[None]:
        self._task = asyncio.create_task(self._answer(refused))
        self._exchanges.under_way.add(self._task)
        return self._task

    async def _answer(self, refused: ServiceError | None) -> None:
        (method, url, version), exchanges = self._line, self._exchanges
        peer = getattr(self._connection.context, "remote_ip", "")
        response, headers = await exchanges.site.respond(
            method, url, self._headers, refused, b"".join(self._chunks), peer
        )
        asked = self._headers["Connection"].lower() if "Connection" in self._headers else ""
        keeps_alive = asked != "close" if version == "HTTP/1.1" else asked == "keep-alive"
        if refused or exchanges.is_draining or not keeps_alive:
            headers["Connection"] = "close"
        elif version != "HTTP/1.1":
            headers["Connection"] = "keep-alive"
        stream = self._connection.stream
        try:
            body = b"" if method == "HEAD" else response.body
            sent = stream.write(_head(response.status, headers) + body)
            if not sent.done():  # so a client that reads nothing is sent no more
                async with asyncio.timeout(_IDLE_SECONDS):
                    await sent
        except (StreamClosedError, TimeoutError):
            self._connection.close()
        else:
            self._connection.finish()
        exchanges.under_way.discard(self._task)
        del self._task  # a cycle, which would wait for the collector


def _head(status: HTTPStatus, headers: dict[str, str]) -> bytes:
    lines = "\r\n".join(map(": ".join, headers.items()))
    if lines.count("\n") >= len(headers):
        raise ValueError("a header holds a line break")
    return f"{_STATUS_LINES[status]}\r\n{lines}\r\n\r\n".encode("latin-1")


def _is_over(length: str, limit: int) -> bool:
    """Tornado refuses a length that is no number."""
    return length.isdecimal() and (len(length) > 20 or int(length) > limit)
