"""A site on a socket, with Tornado's HTTP connections.

Tornado reads every request but a plain GET, of which it parses only the headers. Replies are
written here, and `tornado.web` is left out, because its routing, handler and header objects are
slow beside the rest of a request.
"""

import asyncio
import re
import resource
import socket
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any, cast

from tornado.http1connection import HTTP1Connection, HTTP1ConnectionParameters
from tornado.httputil import (
    HTTPHeaders,
    HTTPInputError,
    HTTPMessageDelegate,
    RequestStartLine,
    ResponseStartLine,
)
from tornado.iostream import IOStream, StreamClosedError
from tornado.netutil import add_accept_handler

from tinyrec.serving.errors import ServiceError
from tinyrec.serving.http_bodies import Body
from tinyrec.serving.http_site import MAX_URL_BYTES, Site
from tinyrec.serving.http_streams import Stream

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
_PLAIN_GET = re.compile(rb"GET (/[!-~]{0,8192}+) HTTP/1\.1(\r\n(?:[ -~]{1,8192}+\r\n){0,64}+)\r\n")
_ABOUT_A_BODY = ("Content-Length", "Transfer-Encoding", "Expect")
_REMEMBERED_HEADER_BYTES = 1024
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


class _PlainGets:
    """Takes a GET that has arrived whole, in ASCII and with no body, from one connection.

    A client that stays connected mostly repeats its headers, so only new ones are parsed.
    """

    def __init__(self, stream: Stream) -> None:
        self._unread = stream.unread
        self._last = b"", HTTPHeaders()

    def take(self) -> tuple[str, HTTPHeaders] | None:
        """Its URL and headers. Anything else is left unread, for Tornado."""
        if not (head := _PLAIN_GET.match(self._unread, 0, _MAX_HEAD_BYTES)):
            return None
        (url, lines), (last_lines, headers) = head.groups(), self._last
        if lines != last_lines:
            try:
                headers = HTTPHeaders.parse(lines.decode())
            except HTTPInputError:
                return None
            if any(name in headers for name in _ABOUT_A_BODY):
                return None
            if len(lines) <= _REMEMBERED_HEADER_BYTES:
                self._last = lines, headers
        del self._unread[: head.end()]
        return url.decode(), headers


class _Server:
    """The open connections, and the requests that are under way on them."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.under_way: set[asyncio.Task[None] | Stream] = set()
        self.idle_since: dict[Stream, float] = {}
        """The connections that are waiting for the head of a request."""
        self._is_draining = False
        self._connections: set[asyncio.Task[None]] = set()
        self._max_connections = _room_for_connections()

    def accept(self, accepted: socket.socket, address: tuple[Any, ...]) -> None:
        if len(self._connections) < self._max_connections:
            self._connections.add(serving := asyncio.create_task(self._serve(accepted, address[0])))
            serving.add_done_callback(self._connections.discard)
            return
        with accepted, suppress(OSError):
            accepted.send(_head(HTTPStatus.SERVICE_UNAVAILABLE, _FULL), socket.MSG_DONTWAIT)

    async def _serve(self, accepted: socket.socket, peer: str) -> None:
        stream = Stream(peer)
        await asyncio.get_running_loop().connect_accepted_socket(lambda: stream, accepted)
        plain_gets = _PlainGets(stream)
        try:
            while not stream.closed():
                self.idle_since[stream] = time.monotonic()
                # Requests that were sent ahead take turns with those of other connections.
                await (asyncio.sleep(0) if stream.unread else stream.more())
                if not (plain := plain_gets.take()):
                    connection = HTTP1Connection(cast(IOStream, stream), False, _PARAMETERS)
                    await connection.read_response(_Exchange(self, connection, stream))
                    continue
                del self.idle_since[stream]
                self.under_way.add(stream)
                if not await self.answer(stream, "GET", plain[0], "HTTP/1.1", plain[1]):
                    break
                self.under_way.discard(stream)
        except (StreamClosedError, TimeoutError):
            pass
        finally:
            self.idle_since.pop(stream, None)
            self.under_way.discard(stream)
            stream.close()

    async def answer(
        self,
        stream: Stream,
        method: str,
        url: str,
        version: str,
        asked: HTTPHeaders,
        refused: ServiceError | None = None,
        body: bytes = b"",
    ) -> bool:
        """Send the reply, and say whether the connection is to stay open."""
        response, headers = await self.site.respond(method, url, asked, refused, body, stream.peer)
        wish = asked["Connection"].lower() if "Connection" in asked else ""
        keeps_alive = wish != "close" if version == "HTTP/1.1" else wish == "keep-alive"
        if not (keeps_alive := keeps_alive and not refused and not self._is_draining):
            headers["Connection"] = "close"
        elif version != "HTTP/1.1":
            headers["Connection"] = "keep-alive"
        head = _head(response.status, headers)
        sent = stream.write(head if method == "HEAD" else head + response.body)
        if not sent.done():  # so a client that reads nothing is sent no more
            async with asyncio.timeout(_IDLE_SECONDS):
                await sent
        return keeps_alive

    async def keep_closing_idle(self) -> None:
        """Close the silent connections, and the oldest of those whose heads fill the memory."""
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            limit, held = time.monotonic() - _IDLE_SECONDS, 0
            for stream, since in reversed([*self.idle_since.items()]):
                held += len(stream.unread)
                if since < limit or (stream.unread and held > _MAX_UNFINISHED_HEAD_BYTES):
                    stream.close()

    async def drain(self) -> None:
        """A busy client is told with its next reply to connect again, so it loses no request."""
        self._is_draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                await asyncio.sleep(_LULL_SECONDS)
                while self.under_way:
                    await asyncio.sleep(_LULL_SECONDS)
        for serving in self._connections:
            serving.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)


class _Exchange(HTTPMessageDelegate):
    """A request that Tornado reads, and its reply."""

    _body: Body | None = None
    _unread: asyncio.Event | None = None
    """Set at the end of a body that was refused, and is being thrown away as it comes."""

    def __init__(self, server: _Server, connection: HTTP1Connection, stream: Stream) -> None:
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
        try:
            await server.answer(
                self._stream, method, url, version, self._headers, refused, received
            )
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
