"""A client's connection, with as much of Tornado's `IOStream` as its HTTP reader uses.

The event loop moves the bytes, which takes a fraction of the time that an `IOStream` does.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import cast

from tornado.ioloop import IOLoop
from tornado.iostream import StreamClosedError

_READ_AHEAD_BYTES = 64 << 10


class Stream(asyncio.Protocol):
    """One task reads it. Reads and writes raise `StreamClosedError` once they cannot go on."""

    def __init__(self, peer: str) -> None:
        self.peer = peer
        self.unread = bytearray()
        self._loop = asyncio.get_running_loop()
        self._has_ended = False
        self._arrival: asyncio.Future[None] | None = None
        self._all_sent = self._loop.create_future()
        self._all_sent.set_result(None)
        self._on_close: Callable[[], None] | None = None

    # What the event loop calls.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(0)

    def data_received(self, data: bytes) -> None:
        self.unread += data
        if len(self.unread) > _READ_AHEAD_BYTES:
            self._transport.pause_reading()
        _finish(self._arrival)

    def eof_received(self) -> bool:
        """A client that has finished sending may still be waiting for its reply."""
        self._has_ended = True
        _finish(self._arrival)
        return True

    def pause_writing(self) -> None:
        self._all_sent = self._loop.create_future()

    def resume_writing(self) -> None:
        _finish(self._all_sent)

    def connection_lost(self, exc: Exception | None) -> None:
        self.eof_received()
        _finish(self._all_sent)
        if self._on_close:
            self._on_close()

    # What the server and Tornado call.

    @property
    def io_loop(self) -> IOLoop:
        return IOLoop.current()

    def more(self) -> asyncio.Future[None]:
        """It is done when `unread` has grown, or the client has stopped sending."""
        if self._has_ended or self.closed():
            raise StreamClosedError
        self._transport.resume_reading()
        self._arrival = self._loop.create_future()
        return self._arrival

    async def read_until_regex(self, regex: bytes, max_bytes: int) -> bytes:
        """`regex` is a line ending or two, so a match is at most four bytes long."""
        search, searched = re.compile(regex).search, 0
        while not (found := search(self.unread, max(0, searched - 3), max_bytes)):
            if (searched := len(self.unread)) >= max_bytes:
                self.close()
            await self.more()
        return self.take(found.end())

    def read_until(self, delimiter: bytes, max_bytes: int) -> Awaitable[bytes]:
        return self.read_until_regex(re.escape(delimiter), max_bytes)

    async def read_bytes(self, num_bytes: int, partial: bool = False) -> bytes:
        while len(self.unread) < (1 if partial else num_bytes):
            await self.more()
        return self.take(num_bytes)

    def take(self, count: int) -> bytes:
        taken = bytes(self.unread[:count])
        del self.unread[:count]
        return taken

    def write(self, data: bytes) -> asyncio.Future[None]:
        """It is done when the system has taken all of the data, or the connection has closed."""
        if self.closed():
            raise StreamClosedError
        self._transport.write(data)
        return self._all_sent

    def set_close_callback(self, callback: Callable[[], None] | None) -> None:
        self._on_close = callback

    def set_nodelay(self, value: bool) -> None:
        """It stays on, since a reply is one write."""

    def closed(self) -> bool:
        return self._transport.is_closing()

    def close(self) -> None:
        if not self.closed():
            self._transport.abort()


def _finish(future: asyncio.Future[None] | None) -> None:
    if future and not future.done():
        future.set_result(None)
