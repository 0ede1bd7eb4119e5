"""Server processes, kept running at the same addresses and never left behind.

A child gets its settings as one line on standard input, where no other user can see them, and
writes one line when it is ready. It stops when that input closes, so it goes even if the parent is
killed outright.
"""

import asyncio
import logging
import signal
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from tinyrec.serving.errors import StartError

_STOP_SECONDS = 5
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0

_log = logging.getLogger(__name__)

_BACKLOG = 1024


@dataclass(frozen=True)
class ChildProcess:
    name: str
    command: Sequence[str]
    settings: bytes
    environment: Mapping[str, str]
    listener: socket.socket | None = None
    """The parent holds it too, so that connections wait while the child is started again."""


async def supervise(waves: Sequence[Sequence[ChildProcess]], on_ready: Callable[[], None]) -> None:
    """Start each wave once the one before is ready. On a signal, stop them in reverse."""
    running: list[list[asyncio.Task[None]]] = []

    async def start_all() -> None:
        for wave in waves:
            ready = [asyncio.get_running_loop().create_future() for _ in wave]
            running.append([asyncio.create_task(t) for t in map(_keep_running, wave, ready)])
            await asyncio.gather(*ready)
        on_ready()
        await asyncio.gather(*(task for tasks in running for task in tasks))

    work = asyncio.create_task(start_all())
    signalled = asyncio.create_task(_on_signal().wait())
    await asyncio.wait([work, signalled], return_when=asyncio.FIRST_COMPLETED)
    for wave, tasks in reversed(list(zip(waves, running, strict=False))):
        for child, task in zip(wave, tasks, strict=True):
            task.cancel()
            if child.listener:  # or a late connection would be taken, and then reset
                child.listener.close()
        await asyncio.wait(tasks)
    if not signalled.done():
        work.result()


async def until_told_to_stop() -> None:
    """In a child: report ready, then wait for the parent to go or for a signal."""
    stop = _on_signal()
    loop = asyncio.get_running_loop()
    loop.add_reader(sys.stdin, stop.set)
    with suppress(BrokenPipeError):
        print("ready", flush=True)
    await stop.wait()
    loop.remove_reader(sys.stdin)


def _on_signal() -> asyncio.Event:
    signalled = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    return signalled


async def _keep_running(child: ChildProcess, ready: asyncio.Future[None]) -> None:
    clock = asyncio.get_running_loop().time
    pause = _SHORTEST_PAUSE
    while True:
        started = clock()
        status = await _run(child, ready)
        if not ready.done():
            ready.set_exception(StartError(f"{child.name} failed to start (exit status {status})"))
            return
        pause = _SHORTEST_PAUSE if clock() - started > _LONGEST_PAUSE else pause
        _log.warning("%s ended with status %d; starting it again", child.name, status)
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


async def _run(child: ChildProcess, ready: asyncio.Future[None]) -> int:
    process = await asyncio.create_subprocess_exec(
        *child.command,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=child.environment,
        pass_fds=[child.listener.fileno()] if child.listener else [],
        process_group=0,  # Ctrl-C reaches the parent alone, which stops children in order
    )
    assert process.stdin
    assert process.stdout
    try:
        process.stdin.write(child.settings + b"\n")
        if await process.stdout.readline() and not ready.done():
            ready.set_result(None)
        return await process.wait()
    finally:
        process.stdin.close()
        try:
            async with asyncio.timeout(_STOP_SECONDS):
                await process.wait()
        except TimeoutError:
            process.kill()
            await process.wait()


def listen(host: str, port: int) -> socket.socket:
    """A socket for workers to share. It queues connections while none of them is up."""
    return socket.create_server((host, port), family=_family(host), backlog=_BACKLOG)


def reserve(host: str, port: int) -> socket.socket:
    """Hold a port for servers that each have a socket of their own: gRPC's, or from `join`.

    Those set SO_REUSEPORT, and so would share a taken port without complaint. Binding without it
    first fails as it should; setting it afterwards lets the servers in.
    """
    held = socket.socket(_family(host))
    try:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind((host, port))
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    except OSError:
        held.close()
        raise
    return held


def join(held: socket.socket) -> socket.socket:
    """One worker's listener on a reserved port.

    The kernel deals connections out evenly among these. On a shared socket, the first worker to
    wake would take a client's whole pool.
    """
    return socket.create_server(
        held.getsockname(), family=held.family, backlog=_BACKLOG, reuse_port=True
    )


def address_of(bound: socket.socket) -> str:
    host, port = bound.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET
