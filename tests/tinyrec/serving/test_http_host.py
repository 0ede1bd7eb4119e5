import asyncio
import gc
import socket
import weakref

import pytest
from tornado.iostream import IOStream

from tinyrec.serving import http_host
from tinyrec.serving.access import Access
from tinyrec.serving.http_messages import Response
from tinyrec.serving.http_site import Site
from tinyrec.serving.logs import RequestLog


def test_a_silent_connection_is_closed_and_one_with_a_slow_reply_is_not(monkeypatch):
    monkeypatch.setattr(http_host, "_IDLE_SECONDS", 0.5)
    monkeypatch.setattr(http_host, "_SWEEP_SECONDS", 0.05)

    async def slow(_):
        await asyncio.sleep(1)
        return Response(b"late")

    async def until_closed(address, sent):
        reader, writer = await asyncio.open_connection(*address)
        writer.write(sent)
        received = await reader.read()
        writer.close()
        await writer.wait_closed()
        return received

    async def scenario():
        listener = socket.create_server(("127.0.0.1", 0))
        site = Site({"/a": slow}, RequestLog(False), Access(), max_requests=1)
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

    def watched(*arguments, **options):
        streams.append(weakref.ref(stream := IOStream(*arguments, **options)))
        return stream

    monkeypatch.setattr("tornado.tcpserver.IOStream", watched)

    async def quick(_):
        return Response(b"soon")

    async def scenario():
        listener = socket.create_server(("127.0.0.1", 0))
        site = Site({"/a": quick}, RequestLog(False), Access(), max_requests=1)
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
