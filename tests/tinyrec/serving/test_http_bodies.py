"""Bodies and request lines as other software sends them, over real sockets."""

import gzip
import http.client
import json
import select
import socket
from contextlib import ExitStack, closing

import pytest

from tests.processes import eventually, serving

EVENTS = "/api/v1/events"
GZIP = {"Content-Encoding": "gzip"}
VIEW = b'{"type": "view"}\n'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    options = ("mixer", "--event-workers=0", "--server-key=key")
    with serving(tmp_path_factory.mktemp("bodies"), *options) as running:
        yield running


def connect(server):
    host, port = server.address.split(":")
    return socket.create_connection((host, int(port)), timeout=30)


def reply_on(connection):
    with closing(http.client.HTTPResponse(connection)) as response:
        response.begin()
        return response.status, json.loads(response.read())


def readable(connections):
    poll = select.poll()
    for connection in connections:
        poll.register(connection, select.POLLIN)
    ready = {number for number, _ in poll.poll(0)}
    return [connection for connection in connections if connection.fileno() in ready]


def test_a_gzip_body_is_read(server):
    body = gzip.compress(VIEW) + gzip.compress(VIEW * 2)
    assert server.send("POST", EVENTS, body, GZIP) == (202, {"accepted": 3})


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        (gzip.compress(VIEW * 100)[:-9], GZIP, 400, "not whole gzip"),
        (VIEW, GZIP, 400, "not whole gzip"),
        (gzip.compress(b" " * 50_000_000), GZIP, 413, "65536 bytes"),
        (VIEW, {"Content-Encoding": "br"}, 415, "plain, or gzip"),
        (b" " * 5_000_000, {}, 413, "65536 bytes"),
        ([b" " * 1000] * 5_000, {}, 413, "65536 bytes"),
        ([b" " * 5_000_000], {"X-API-Key": "key"}, 413, "2097152 bytes"),
    ],
    ids=["cut", "plain", "bomb", "brotli", "long", "chunks", "one chunk"],
)
def test_a_body_that_cannot_be_taken_is_told_why(server, body, headers, status, words):
    answered, reply = server.send("POST", EVENTS, body, headers)
    assert (answered, words in reply["error"]["message"]) == (status, True)


def test_a_chunked_body_is_read(server):
    assert server.send("POST", EVENTS, [VIEW[:5], VIEW[5:]]) == (202, {"accepted": 1})


def test_an_absolute_uri_is_its_path_at_its_host(server):
    assert server.get(f"http://{server.address}/healthz") == (200, {"status": "alive"})
    assert server.get("HTTP://rec.example/api/v1/recommend?nothing=1")[0] == 400
    assert server.request("http://rec.example", headers={"Host": "localhost"})[0].status == 403


@pytest.mark.parametrize(
    ("key", "size", "count", "most_held"), [("key", 2_000_000, 60, 16), ("", 65_000, 400, 258)]
)
def test_unfinished_bodies_are_bounded_and_keep_nobody_out(server, key, size, count, most_held):
    head = f"POST {EVENTS} HTTP/1.1\r\nHost: a\r\nX-API-Key: {key}\r\nContent-Length: {size + 1}"
    with ExitStack() as stack:
        connections = [stack.enter_context(connect(server)) for _ in range(count)]
        for connection in connections:
            connection.sendall(f"{head}\r\n\r\n".encode() + b" " * size)
        eventually(lambda: len(readable(connections)) >= count - most_held)
        assert reply_on(readable(connections)[0])[1]["error"]["code"] == "overloaded"
        whole = VIEW + b" " * (size - 100)
        assert server.send("POST", EVENTS, whole, {"X-API-Key": key})[0] == 202


def test_unfinished_heads_are_bounded(server):
    with ExitStack() as stack:
        connections = [stack.enter_context(connect(server)) for _ in range(250)]
        for connection in connections:
            connection.sendall(b"GET /healthz?" + b"a" * 100_000)
        eventually(lambda: len(readable(connections)) >= 250 - (16 << 20) // 100_000)
        assert server.get("/healthz")[0] == 200


def test_a_body_gives_back_its_room_however_it_ends(server):
    """More than the whole budget goes through, and then a body of full size still fits."""
    head = f"POST {EVENTS} HTTP/1.1\r\nHost: a\r\nX-API-Key: key\r\nContent-Length: 2000001\r\n\r\n"
    for _ in range(20):
        with connect(server) as connection:
            connection.sendall(head.encode() + b" " * 2_000_000)
        for body, status in (b" " * 2_000_000, 400), (VIEW + b" " * 2_000_000, 202):
            assert server.send("POST", EVENTS, body, {"X-API-Key": "key"})[0] == status
