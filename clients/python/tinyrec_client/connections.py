"""A pool of HTTP connections, on which every step of a request ends by one deadline.

A socket's own timeout starts again with each byte, and does not cover looking up a name.
"""

import http.client
import io
import os
import socket
import ssl
import threading
import time
import weakref
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import SplitResult

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_MOST_IDLE = 32
_IDLE_SECONDS = 50  # under the minute after which load balancers drop a connection


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class ConnectionPool:
    """Any thread may use it. A forked process opens connections of its own."""

    def __init__(self, url: SplitResult, ssl_context: ssl.SSLContext | None) -> None:
        is_tls = url.scheme == "https"
        self._host = url.netloc
        self._address = (url.hostname or "", url.port or (443 if is_tls else 80))
        self._tls = (ssl_context or ssl.create_default_context()) if is_tls else None
        # A deque's appends and pops are atomic, so there is no lock for a fork to leave held.
        self._idle: deque[_Socket] = deque()
        weakref.finalize(self, _close_all, self._idle)

    def request(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: bytes | None,
        deadline: float,
    ) -> Response:
        """Raise TimeoutError at `deadline`, on `time.monotonic`, or OSError or HTTPException."""
        sock = self._take_idle() or self._connect(deadline)
        sock.deadline = deadline
        connection = http.client.HTTPConnection(self._host)
        connection.sock = sock
        try:
            connection.request(method, target, body, headers)
            with connection.getresponse() as response:
                content = response.read()
        except BaseException:
            sock.close()
            raise
        if response.will_close or len(self._idle) >= _MOST_IDLE:
            sock.close()
        else:
            sock.idle_since = time.monotonic()
            self._idle.append(sock)
        return Response(response.status, response.headers, content)

    def close(self) -> None:
        _close_all(self._idle)

    def _take_idle(self) -> "_Socket | None":
        while sock := _pop(self._idle):
            if sock.is_reusable():
                return sock
            sock.close()
        return None

    def _connect(self, deadline: float) -> "_Socket":
        """It connects in a thread, since nothing can interrupt the lookup of a name."""
        opened: Future[socket.socket] = Future()

        def connect() -> None:
            try:
                sock = socket.create_connection(self._address, _seconds_until(deadline))
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._tls:
                    sock = self._tls.wrap_socket(sock, server_hostname=self._address[0])
                opened.set_result(sock)
            except Exception as error:  # noqa: BLE001 - the caller raises it
                opened.set_exception(error)

        def close_unused(_: object) -> None:
            if not opened.exception():
                opened.result().close()

        try:
            threading.Thread(target=connect, name="tinyrec-connect", daemon=True).start()
        except RuntimeError:  # Python 3.12 starts no thread while it exits
            connect()
        if not wait([opened], deadline - time.monotonic()).done:
            opened.add_done_callback(close_unused)
            raise TimeoutError
        return _Socket(opened.result())


class _Socket:
    """What `http.client` uses of a socket. Each read and write has only the time that is left."""

    def __init__(self, sock: socket.socket) -> None:
        self.deadline = self.idle_since = 0.0
        self._sock = sock
        self._pid = os.getpid()

    def is_reusable(self) -> bool:
        if self._pid != os.getpid() or time.monotonic() - self.idle_since > _IDLE_SECONDS:
            return False
        self._sock.setblocking(False)
        try:
            self._sock.recv(1)  # between requests, there is something to read only once it ends
        except OSError as error:
            return isinstance(error, BlockingIOError | ssl.SSLWantReadError)
        return False

    def limit_next_step(self) -> None:
        self._sock.settimeout(_seconds_until(self.deadline))

    def sendall(self, data: bytes) -> None:
        unsent = memoryview(data)
        while unsent:
            self.limit_next_step()
            unsent = unsent[self._sock.send(unsent) :]

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(_Reader(self, self._sock.makefile("rb", buffering=0)))

    def close(self) -> None:
        self._sock.close()


class _Reader(io.RawIOBase):
    def __init__(self, sock: _Socket, file: socket.SocketIO) -> None:
        self._sock = sock
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int | None:
        self._sock.limit_next_step()
        return self._file.readinto(buffer)

    def close(self) -> None:
        self._file.close()
        super().close()


def _seconds_until(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


def _pop(idle: deque[_Socket]) -> _Socket | None:
    try:
        return idle.pop()
    except IndexError:
        return None


def _close_all(idle: deque[_Socket]) -> None:
    while sock := _pop(idle):
        sock.close()
