import asyncio
import errno
import os
import signal
import socket
import sys
import time
from functools import partial

import pytest

from tinyrec.serving.processes import ChildProcess, supervise


@pytest.mark.parametrize("turns", range(10))
def test_a_signal_stops_it_at_any_moment_of_a_childs_death(tmp_path, turns):
    script = 'echo $$ >"$0"; echo ready; read settings; read end'
    child = ChildProcess("shell", ["/bin/sh", "-c", script, str(tmp_path / "pid")], b"", {})

    async def scenario():
        ready = asyncio.Event()
        supervising = asyncio.create_task(supervise([[child]], ready.set))
        await ready.wait()
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
        time.sleep(0.05)  # the loop stands still, so its next turn is the first to see the death
        for _ in range(turns):
            await asyncio.sleep(0)
        signal.raise_signal(signal.SIGTERM)
        assert (await asyncio.wait([supervising], timeout=10))[0]

    asyncio.run(scenario())


def test_a_connection_is_refused_once_a_stopping_child_has_closed_its_listener(tmp_path):
    listener, closed = socket.create_server(("127.0.0.1", 0)), tmp_path / "closed"
    script = f"""if True:
        import os, sys, time
        print("ready", flush=True)
        sys.stdin.read()
        os.close({listener.fileno()})
        os.mkdir(sys.argv[1])
        while os.path.exists(sys.argv[1]):
            time.sleep(0.01)"""
    child = ChildProcess("python", [sys.executable, "-c", script, closed], b"", {}, listener)

    async def scenario():
        address = listener.getsockname()
        stop = partial(signal.raise_signal, signal.SIGTERM)
        supervising = asyncio.create_task(supervise([[child]], stop))
        async with asyncio.timeout(30):
            while not closed.exists():
                await asyncio.sleep(0.01)
        with socket.socket() as client:
            assert client.connect_ex(address) == errno.ECONNREFUSED
        closed.rmdir()
        await supervising

    with listener:
        asyncio.run(scenario())
