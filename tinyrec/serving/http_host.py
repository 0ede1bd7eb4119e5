"""A site on a socket, with Tornado's HTTP connections.

Tornado reads requests. Replies are written here, and `tornado.web` is left out, because its
routing, handler and header objects are slow beside the rest of a request.
"""

import asyncio
import re
import resource
import socket
import sys
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any

from tornado.http1connection import (
    HTTP1Connection,
    HTTP1ConnectionParameters,
    HTTP1ServerConnection,
)
from tornado.httputil import (
    HTTPConnection,
    HTTPHeaders,
    HTTPMessageDelegate,
    HTTPServerConnectionDelegate,
    RequestStartLine,
    ResponseStartLine,
)
from tornado.iostream import IOStream, StreamClosedError
from tornado.netutil import add_accept_handler

from tinyrec.serving.errors import ServiceError
from tinyrec.serving.http_bodies import Body
from tinyrec.serving.http_site import MAX_BODY_BYTES, MAX_URL_BYTES, Site

_MAX_HEAD_BYTES = 2 * MAX_URL_BYTES
_MAX_UNFINISHED_HEAD_BYTES = 16 << 20
_MAX_CONNECTIONS = 10_000
_SPARE_FILES = 200
_IDLE_SECONDS = 75
_SWEEP_SECONDS = 1
_DRAIN_SECONDS = 2
_LINGER_SECONDS = 2
_LULL_SECONDS = 0.05
_STATUS_LINES = {status: f"HTTP/1.1 {status.value} {status.phrase}" for status in HTTPStatus}
_ABSOLUTE = re.compile(r"https?://(?P<host>[^/?]*)/?(?P<rest>.*)", re.IGNORECASE)
_FULL = {"Retry-After": "1", "Connection": "close", "Content-Length": "0"}
_PARAMETERS = HTTP1ConnectionParameters(
    max_header_size=_MAX_HEAD_BYTES,
    header_timeout=None,  # a timer for each request is slow beside one sweep for all
    max_body_size=sys.maxsize,  # an exchange holds to its own limit, and says what it is
    body_timeout=_IDLE_SECONDS,
)


@asynccontextmanager
async def host_http(listener: socket.socket, site: Site) -> AsyncIterator[None]:
    """Serve until the block ends, and then finish the requests under way."""
    server = _Server(site)
    sweeping = asyncio.create_task(server.keep_closing_idle())
    listener.setblocking(False)
    stop_accepting = add_accept_handler(listener, server.accept)
    try:
        yield
    finally:
        sweeping.cancel()
        stop_accepting()
        listener.close()
        await server.drain()


def _room_for_connections() -> int:
    """A process out of files would spin on the connections it cannot accept."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return min(_MAX_CONNECTIONS, most - _SPARE_FILES)


class _Stream(IOStream):
    """A connection that knows how many bytes it has received and not yet handed on."""

    def __init__(self, connection: socket.socket, peer: str) -> None:
        super().__init__(connection, max_buffer_size=2 * (_MAX_HEAD_BYTES + MAX_BODY_BYTES))
        super().set_nodelay(True)
        self.peer = peer
        self.unread_bytes = 0
        """It is exact while a read is waiting for more."""
        self._last_read: Awaitable[bytes] | None = None

    def set_nodelay(self, value: bool) -> None:
        """It stays on, since a reply is one write. Tornado would switch it for each."""

    def read_from_fd(self, buf: bytearray | memoryview) -> int | None:
        self.unread_bytes += (received := super().read_from_fd(buf)) or 0
        return received

    def read_until_regex(self, regex: bytes, max_bytes: int | None = None) -> Awaitable[bytes]:
        return self._counted(super().read_until_regex(regex, max_bytes))

    def read_until(self, delimiter: bytes, max_bytes: int | None = None) -> Awaitable[bytes]:
        return self._counted(super().read_until(delimiter, max_bytes))

    def read_bytes(self, num_bytes: int, partial: bool = False) -> Awaitable[bytes]:
        return self._counted(super().read_bytes(num_bytes, partial))

    def _counted(self, read: Awaitable[bytes]) -> Awaitable[bytes]:
        """Reads take turns, so the last one has ended by now."""
        if isinstance(self._last_read, asyncio.Future):
            self.unread_bytes -= len(self._last_read.result())
        self._last_read = read
        return read


class _Server(HTTPServerConnectionDelegate):
    """The open connections, and the requests that are under way on them."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.under_way: set[asyncio.Task[None]] = set()
        self.is_draining = False
        self.idle_since: dict[_Stream, float] = {}
        """The connections that are waiting for the head of a request."""
        self._connections: set[HTTP1ServerConnection] = set()
        self._max_connections = _room_for_connections()

    def accept(self, accepted: socket.socket, address: tuple[Any, ...]) -> None:
        stream = _Stream(accepted, address[0])
        if len(self._connections) < self._max_connections:
            self._connections.add(connection := HTTP1ServerConnection(stream, _PARAMETERS))
            connection.start_serving(self)
        else:
            stream.write(_head(HTTPStatus.SERVICE_UNAVAILABLE, _FULL))
            stream.close()

    def start_request(self, server_conn: object, request_conn: HTTPConnection) -> "_Exchange":
        assert isinstance(request_conn, HTTP1Connection)
        stream = request_conn.stream
        assert isinstance(stream, _Stream)
        self.idle_since[stream] = time.monotonic()
        return _Exchange(self, request_conn, stream)

    def on_close(self, server_conn: object) -> None:
        assert isinstance(server_conn, HTTP1ServerConnection)
        assert isinstance(server_conn.stream, _Stream)
        self._connections.discard(server_conn)
        self.idle_since.pop(server_conn.stream, None)

    async def keep_closing_idle(self) -> None:
        """Close the silent connections, and the oldest of those whose heads fill the memory."""
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            limit, held = time.monotonic() - _IDLE_SECONDS, 0
            for stream, since in reversed([*self.idle_since.items()]):
                held += stream.unread_bytes
                if since < limit or (stream.unread_bytes and held > _MAX_UNFINISHED_HEAD_BYTES):
                    stream.close()

    async def drain(self) -> None:
        """A busy client is told with its next reply to connect again, so it loses no request."""
        self.is_draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                await asyncio.sleep(_LULL_SECONDS)
                while self.under_way:
                    await asyncio.sleep(_LULL_SECONDS)
        for connection in [*self._connections]:
            await connection.close()


class _Exchange(HTTPMessageDelegate):
    """One request and its reply."""

    _body: Body | None = None
    _unread: asyncio.Event | None = None
    """Set at the end of a body that was refused, and is being thrown away as it comes."""

    def __init__(self, server: _Server, connection: HTTP1Connection, stream: _Stream) -> None:
        self._server = server
        self._connection = connection
        self._stream = stream

    def headers_received(
        self, start_line: RequestStartLine | ResponseStartLine, headers: HTTPHeaders
    ) -> asyncio.Task[None] | None:
        assert isinstance(start_line, RequestStartLine)
        if start_line.path[0] != "/" and (absolute := _ABSOLUTE.fullmatch(start_line.path)):
            headers["Host"] = absolute["host"]  # RFC 9112, section 3.2.2
            start_line = start_line._replace(path=f"/{absolute['rest']}")
        self._line, self._headers = start_line, headers
        del self._server.idle_since[self._stream]
        if "Content-Length" in headers or "Transfer-Encoding" in headers:
            try:
                self._expect_body()
            except ServiceError as error:
                # Such a body is never sent, and Tornado has its own reply to so long a number.
                if "Expect" in headers or len(headers.get("Content-Length", "")) > 18:
                    return self._start(error)
                self._refuse(error)
        return None

    def data_received(self, chunk: bytes) -> None:
        if self._body:
            try:
                self._body.add(chunk)
            except ServiceError as error:
                self._refuse(error)

    def finish(self) -> None:
        if self._unread:
            self._unread.set()
        elif not (body := self._body):
            self._start(None)
        else:
            self._body = None
            try:
                answering = self._start(None, body.whole())
            except ServiceError as error:
                answering = self._start(error)
            answering.add_done_callback(lambda _: body.release())

    def on_connection_close(self) -> None:
        self._drop_body()
        if self._unread:
            self._unread.set()

    def _expect_body(self) -> None:
        (method, url, _), headers = self._line, self._headers
        budget = self._server.site.body_budget(method, url, headers, self._stream.peer)
        if (length := headers.get("Content-Length", "")).isdecimal():  # Tornado refuses any other
            budget.check_size(int(length.lstrip("0")[:20] or 0))
        self._body = Body(budget, headers.get("Content-Encoding", ""), self._refuse)

    def _refuse(self, error: ServiceError) -> None:
        self._drop_body()
        self._unread = asyncio.Event()
        self._start(error)

    def _drop_body(self) -> None:
        if self._body:
            self._body.release()
            self._body = None

    def _start(self, refused: ServiceError | None, body: bytes = b"") -> asyncio.Task[None]:
        self._task = asyncio.create_task(self._answer(refused, body))
        self._server.under_way.add(self._task)
        return self._task

    async def _answer(self, refused: ServiceError | None, received: bytes) -> None:
        (method, url, version), server = self._line, self._server
        response, headers = await server.site.respond(
            method, url, self._headers, refused, received, self._stream.peer
        )
        asked = self._headers["Connection"].lower() if "Connection" in self._headers else ""
        keeps_alive = asked != "close" if version == "HTTP/1.1" else asked == "keep-alive"
        if refused or server.is_draining or not keeps_alive:
            headers["Connection"] = "close"
        elif version != "HTTP/1.1":
            headers["Connection"] = "keep-alive"
        try:
            body = b"" if method == "HEAD" else response.body
            sent = self._stream.write(_head(response.status, headers) + body)
            if not sent.done():  # so a client that reads nothing is sent no more
                async with asyncio.timeout(_IDLE_SECONDS):
                    await sent
            if self._unread:  # to close on a client that is still sending would lose it the reply
                async with asyncio.timeout(_LINGER_SECONDS):
                    await self._unread.wait()
        except (StreamClosedError, TimeoutError):
            self._connection.close()
        else:
            self._connection.finish()
        server.under_way.discard(self._task)
        del self._task  # a cycle, which would wait for the collector


def _head(status: HTTPStatus, headers: dict[str, str]) -> bytes:
    lines = "\r\n".join(map(": ".join, headers.items()))
    if lines.count("\n") >= len(headers):
        raise ValueError("a header holds a line break")
    return f"{_STATUS_LINES[status]}\r\n{lines}\r\n\r\n".encode("latin-1")
