"""A pool of processes whose tasks can send word while they run.

Workers are forked, which costs no second round of imports. They must not use a lock that another
thread could have held at that moment.
"""

import multiprocessing
import os
import secrets
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec
import numpy as np

from hbase_schema.rows import RowBatch
from mapreduce.errors import JobError
from mapreduce.packed_rows import Sink
from tinyrec.readers.progress import Progress

Result = TypeVar("Result")
Notify = Callable[[Any], None]
"""Messages must be small: a pipe keeps short writes whole, so the workers need no lock."""

_to_parent: Connection


class Workers(Protocol):
    def run(self, tasks: Iterable[Callable[[Notify], Result]], listen: Notify) -> list[Result]:
        """Run every task, and pass what they send to `listen`, in this process."""

    def stream(self, tasks: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """Each task's result, in order. Only a few tasks are taken ahead."""


def keep_freed_memory() -> None:
    """glibc reuses blocks up to the largest it has freed, and faults larger ones in afresh."""
    np.empty(16 << 20, np.uint8)


@contextmanager
def start_workers(count: int) -> Iterator[Workers]:
    if count == 1:
        yield _ThisProcess()
        return
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    receiver, sender = context.Pipe(duplex=False)
    others = set(multiprocessing.active_children())
    with receiver, sender, ProcessPoolExecutor(count, context, _start_worker, (sender,)) as pool:
        try:
            pool.submit(os.getpid).result()
            yield _Pool(pool, receiver, count)
        except BaseException as error:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            if isinstance(error, BrokenProcessPool):
                raise JobError("a worker was killed; if memory ran out, lower --memory") from None
            raise


class _ThisProcess:
    def run(self, tasks: Iterable[Callable[[Notify], Result]], listen: Notify) -> list[Result]:
        return [task(listen) for task in tasks]

    def stream(self, tasks: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        return (task() for task in tasks)


class _TaskEnded:
    pass


class _Pool:
    def __init__(self, pool: ProcessPoolExecutor, receiver: Connection, size: int) -> None:
        self._pool, self._size = pool, size
        self._receiver = receiver

    def run(self, tasks: Iterable[Callable[[Notify], Result]], listen: Notify) -> list[Result]:
        futures = [self._pool.submit(_run_task, task) for task in tasks]
        running = len(futures)
        while running:
            if self._receiver.poll(0.2):
                message = self._receiver.recv()
                if isinstance(message, _TaskEnded):
                    running -= 1
                else:
                    listen(message)
            for future in futures:
                if future.done():
                    future.result()  # a failure ends the job now, not after the other tasks
        return [future.result() for future in futures]

    def stream(self, tasks: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        ahead = deque[Future[Result]]()
        for task in tasks:
            ahead.append(self._pool.submit(task))
            if len(ahead) > 4 * self._size:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def _start_worker(to_parent: Connection) -> None:
    global _to_parent
    _to_parent = to_parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_task(task: Callable[[Notify], Result]) -> Result:
    result = task(_to_parent.send)
    _to_parent.send(_TaskEnded())
    return result


class CoarseProgress:
    """Passes progress on in steps large enough not to keep waking the parent."""

    def __init__(self, notify: Notify) -> None:
        self._notify = notify
        self._amount = 0

    def __call__(self, amount: int) -> None:
        self._amount += amount
        if self._amount >= 8 << 20:
            self._notify(self._amount)
            self._amount = 0


def send_rows(folder: Path, notify: Notify, batch: RowBatch) -> None:
    path = folder / f"{secrets.token_hex(8)}.rows"
    path.write_bytes(msgspec.msgpack.encode(batch))
    notify(path.name)


def receive(folder: Path, sink: Sink, progress: Progress, message: int | str) -> None:
    if isinstance(message, int):
        progress.advance(message)
        return
    path = folder / message
    sink(msgspec.msgpack.decode(path.read_bytes(), type=RowBatch))
    path.unlink()
