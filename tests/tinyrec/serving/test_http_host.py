import asyncio
import gc
import re
import socket
import weakref

import pytest
import uvloop
from hypothesis import given, settings
from hypothesis import strategies as st
from tornado.escape import parse_qs_bytes

from tinyrec.serving import http_host
from tinyrec.serving.access import Access, Role
from tinyrec.serving.http_messages import Response
from tinyrec.serving.http_site import Site, _arguments
from tinyrec.serving.logs import RequestLog
from tinyrec.serving.routes import route


def _site(seconds):
    class Routes:
        @route("GET /a", Role.STRANGER)
        async def late(self, _) -> Response:
            await asyncio.sleep(seconds)
            return Response(b"late")

    return Site([Routes()], RequestLog(False), Access(), max_requests=1)


def test_only_unfinished_heads_count_against_the_room_for_them(monkeypatch):
    monkeypatch.setattr(http_host, "_MAX_UNFINISHED_HEAD_BYTES", 100)
    monkeypatch.setattr(http_host, "_SWEEP_SECONDS", 0.02)
    head, padding = b"GET /a HTTP/1.1\r\nHost: a\r\n", b"x" * 200
    whole = [
        head + b"Padding: %b\r\n\r\n" % padding,
        head + b"Content-Length: 200\r\n\r\n" + padding,
        head + b"Transfer-Encoding: chunked\r\n\r\nc8\r\n%b\r\n0\r\n\r\n" % padding,
    ]

    async def is_closed_after(address, sent):
        reader, writer = await asyncio.open_connection(*address)
        writer.write(sent)
        await reader.readuntil(b"late")
        await asyncio.sleep(0.3)
        writer.close()
        return reader.at_eof()

    async def scenario():
        listener = socket.create_server(("127.0.0.1", 0))
        sent = [*whole, whole[0] + head + b"Padding: " + padding]
        async with http_host.host_http(listener, _site(seconds=0)), asyncio.timeout(30):
            return await asyncio.gather(*(is_closed_after(listener.getsockname(), s) for s in sent))

    assert asyncio.run(scenario()) == [False, False, False, True]


def test_a_silent_connection_is_closed_and_one_with_a_slow_reply_is_not(monkeypatch):
    monkeypatch.setattr(http_host, "_IDLE_SECONDS", 0.5)
    monkeypatch.setattr(http_host, "_SWEEP_SECONDS", 0.05)

    async def until_closed(address, sent):
        reader, writer = await asyncio.open_connection(*address)
        writer.write(sent)
        received = await reader.read()
        writer.close()
        await writer.wait_closed()
        return received

    async def scenario():
        listener = socket.create_server(("127.0.0.1", 0))
        site = _site(seconds=1)
        sent = [b"", b"GET /a HTTP/1.1\r\nHost", b"GET /a HTTP/1.1\r\nHost: a\r\n\r\n"]
        async with http_host.host_http(listener, site), asyncio.timeout(30):
            return await asyncio.gather(*(until_closed(listener.getsockname(), s) for s in sent))

    silent, unfinished, answered = asyncio.run(scenario())
    assert (silent, unfinished, answered[-4:]) == (b"", b"", b"late")


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET /a HTTP/1.1\r\nHost",
        b"GET /a HTTP/1.1\r\nHost: a\r\n\r\n",
        b"GET /a HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n",
        b"GET /a HTTP/1.0\r\n\r\n",
        b"POST /a HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf",
        b"POST /a HTTP/1.1\r\nHost: a\r\nContent-Length: 999999999\r\n\r\n",
        b"no request\r\n\r\n",
    ],
)
def test_nothing_is_kept_of_a_connection_however_it_ends(sent, monkeypatch):
    streams = []

    class Watched(http_host.Stream):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            streams.append(weakref.ref(self))

    monkeypatch.setattr(http_host, "Stream", Watched)

    async def scenario():
        listener = socket.create_server(("127.0.0.1", 0))
        site = _site(seconds=0)
        async with http_host.host_http(listener, site):
            _, writer = await asyncio.open_connection(*listener.getsockname())
            writer.write(sent)
            await asyncio.sleep(0.05)
            writer.close()
            for _ in range(100):
                await asyncio.sleep(0.05)
                gc.collect()
                if streams and streams[0]() is None:
                    break
            return [stream() for stream in streams]

    assert asyncio.run(scenario()) == [None]


class _Echo:
    def __init__(self):
        self.answered = 0

    @route("GET /a", Role.STRANGER)
    async def echo(self, http) -> Response:
        self.answered += 1
        seen = http.arguments, list(http.headers.get_all()), http.body
        return Response(repr(seen).encode() + b" " * (1 << 20) * ("large" in http.arguments))


async def _replies(sent, echo=None, before_reading=None):
    """All that comes back to a client that sends these pieces, and then ends its sending."""
    listener = socket.create_server(("127.0.0.1", 0))
    site = Site([echo or _Echo()], RequestLog(False), Access(), max_requests=1)
    async with http_host.host_http(listener, site), asyncio.timeout(30):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        for piece in sent:
            writer.write(piece)
            await asyncio.sleep(0.001)
        writer.write_eof()
        if before_reading:
            await before_reading()
        received = await reader.read()
        writer.close()
    return re.sub(rb"(Date|X-Request-Id): .*", b"", received)


_LINES = [b"GET /a?x=1 HTTP/1.1"] * 6 + [
    *(b"GET /a?x=%C3%A9+y&x HTTP/1.1", b"GET /b HTTP/1.1", b"GET /a HTTP/1.0", b"HEAD /a HTTP/1.1"),
    *(b"GET /a?\xe9 HTTP/1.1", b"GET /a b HTTP/1.1", b"\r\nGET http://shop/a HTTP/1.1"),
]
_HEADERS = [b"Host: a", b"Host: b", b"x-key:  1 ", b"Cookie: \xe9", b"Empty:"] * 3 + [
    *(b" folded", b"no colon", b"Bad Name: 1", b"Connection: Close", b"Expect: 100-continue"),
    *(b"content-length: 4", b"Content-Length : 4", b"Bare: 1\nContent-Length: 4"),
    b"Transfer-Encoding: chunked",
]
_requests = st.tuples(st.sampled_from(_LINES), st.lists(st.sampled_from(_HEADERS), max_size=3)).map(
    lambda parts: b"\r\n".join([parts[0], *parts[1], b"", b""])
)


@settings(max_examples=120)
@given(st.lists(_requests, min_size=1, max_size=4).map(b"".join))
def test_plain_gets_are_answered_as_if_tornado_had_read_them(sent):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(http_host, "_LULL_SECONDS", 0)
        ours = uvloop.run(_replies([sent]))
        patch.setattr(http_host._PlainGets, "take", lambda _: None)
        assert ours == uvloop.run(_replies([sent]))


def test_a_connection_mixes_plain_gets_with_bodies_however_they_are_cut():
    plain = b"GET /a?x=1 HTTP/1.1\r\nHost: a\r\n\r\n"
    with_body = b"GET /a HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (len(plain), plain)
    sent = plain + with_body + plain
    whole = uvloop.run(_replies([sent]))
    assert whole.count(b"200 OK") == 3
    assert repr(plain).encode() in whole
    assert uvloop.run(_replies([bytes([byte]) for byte in sent])) == whole


def test_a_client_that_reads_nothing_is_sent_no_more_and_loses_nothing():
    echo, while_unread = _Echo(), []

    async def wait():
        await asyncio.sleep(0.3)
        while_unread.append(echo.answered)

    received = uvloop.run(_replies([b"GET /a?large HTTP/1.1\r\n\r\n" * 40], echo, wait))
    assert while_unread[0] < 20
    assert received.count(b"200 OK") == 40
    assert received.endswith(b" " * (1 << 20))


@given(st.text("ab=&+; é", max_size=12))
def test_a_query_with_no_escapes_is_read_as_tornado_reads_it(query):
    assert _arguments(query) == parse_qs_bytes(query, keep_blank_values=True)
