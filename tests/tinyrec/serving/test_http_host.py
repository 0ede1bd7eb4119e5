import asyncio
import gc
import socket
import weakref

import pytest

from tinyrec.serving import http_host
from tinyrec.serving.access import Access, Role
from tinyrec.serving.http_messages import Response
from tinyrec.serving.http_site import Site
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
