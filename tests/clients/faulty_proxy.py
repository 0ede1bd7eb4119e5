"""A proxy on loopback that notes each request, and spoils the replies that it is told to."""

import http.client
import json
import threading
import time
from collections import deque
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP = "the server gets the request, and the connection ends with no reply"
STALL = "the server gets the request, and no reply comes"
TRICKLE = "the reply comes a byte at a time"
HANG_UP = "the reply comes, and then the connection ends with no warning"


@dataclass(frozen=True)
class Answer:
    """The proxy's own reply. The server does not get the request."""

    status: int
    headers: tuple = ()
    body: bytes = b"<h1>Sorry</h1>"


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: dict
    body: bytes
    time: float
    port: int
    """The client's, which tells its connections apart."""

    @property
    def json(self):
        return json.loads(self.body)


class FaultyProxy(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, upstream, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.upstream = upstream
        self.requests = []
        self.faults = deque()
        """One for each coming request."""
        self.lasting_fault = None
        """For each request after those."""
        self.hung_up = threading.Event()
        self.ended = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,)).start()
        return self

    def __exit__(self, *_):
        self.ended.set()
        self.shutdown()
        self.server_close()

    def shutdown_request(self, request):
        super().shutdown_request(request)
        self.hung_up.set()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # a client may give up at any time
            super().handle()

    def log_message(self, *_):
        pass

    def _relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.title(): value for name, value in self.headers.items()}
        fault = proxy.faults.popleft() if proxy.faults else proxy.lasting_fault
        request = Request(
            self.command, self.path, headers, body, time.monotonic(), self.client_address[1]
        )
        answer = fault if isinstance(fault, Answer) else self._forward(request)
        proxy.requests.append(request)
        self.close_connection = fault in (DROP, STALL, TRICKLE, HANG_UP)
        if fault == STALL:
            proxy.ended.wait()
        elif fault != DROP:
            self._write(answer, is_slow=fault == TRICKLE)

    do_GET = do_POST = do_PUT = do_DELETE = do_OPTIONS = _relay  # noqa: N815

    def _forward(self, request):
        with closing(http.client.HTTPConnection(self.server.upstream, timeout=30)) as connection:
            connection.request(request.method, request.target, request.body, request.headers)
            response = connection.getresponse()
            return Answer(response.status, tuple(response.getheaders()), response.read())

    def _write(self, answer, is_slow):
        self.send_response_only(answer.status)
        for name, value in (dict(answer.headers) | {"Content-Length": len(answer.body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if not is_slow:
            self.wfile.write(answer.body)
            return
        for byte in answer.body:
            self.wfile.write(bytes([byte]))
            self.server.ended.wait(0.05)
