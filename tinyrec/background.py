"""Work that goes on in a thread, and the log of its outages."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager, contextmanager
from typing import Generic, TypeVar

Part = TypeVar("Part")

_POLLER_STOP_SECONDS = 2
_WORKER_STOP_SECONDS = 3
_log = logging.getLogger(__name__)


class Outage:
    """Tells of a failure once, and of its end, however often the work is tried meanwhile."""

    def __init__(
        self, warning: str, recovery: str, say: Callable[[str], None] | None = None
    ) -> None:
        """`warning` has `{}` where the cause goes. Both go to the log, or else to `say`."""
        self.cause = ""
        """Why the last try failed. It is empty if it worked."""
        self._warning, self._recovery = warning, recovery
        self._warn: Callable[[str], None] = say or _log.warning
        self._tell: Callable[[str], None] = say or _log.info

    def failed(self, cause: object) -> None:
        if str(cause) != self.cause:
            self._warn(self._warning.replace("{}", str(cause)))
        self.cause = str(cause)

    def worked(self) -> None:
        if self.cause:
            self._tell(self._recovery)
        self.cause = ""


class Poller:
    """Keeps a snapshot fresh, by calling `refresh` in a thread again and again.

    While `refresh` fails, whatever it last made stays in use.
    """

    def __init__(
        self,
        refresh: Callable[[], object],
        failures: tuple[type[Exception], ...],
        outage: Outage,
        pause_seconds: float = 0.5,
    ) -> None:
        """`failures` are the errors that mean an outage. Any other is logged as a fault."""
        self.outage = outage
        self.error: Exception | None = None
        """That of the last poll, if it was one of the `failures`."""
        self._refresh = refresh
        self._failures = failures
        self._pause_seconds = pause_seconds
        self._turn = threading.Lock()
        self._woken = threading.Event()
        self._has_polled = threading.Event()

    def poll(self) -> None:
        """Refresh now, in the caller's thread."""
        with self._turn:
            try:
                self._refresh()
            except self._failures as error:
                self.error = error.with_traceback(None)
                self.outage.failed(error)
            else:
                self.error = None
                self.outage.worked()

    def wake(self) -> None:
        """Cut the pause short."""
        self._woken.set()

    @contextmanager
    def running(self) -> Iterator[None]:
        with stopped_on_leaving(self._keep_polling, self.wake, _POLLER_STOP_SECONDS):
            yield

    @asynccontextmanager
    async def followed(self) -> AsyncIterator[None]:
        """As `running`, but it is entered only once the first poll has worked or failed."""
        with self.running():
            await self.first_poll()
            yield

    async def first_poll(self) -> None:
        """Wait until it has worked or failed."""
        await asyncio.to_thread(self._has_polled.wait)

    def _keep_polling(self, stop: threading.Event) -> None:
        last_fault = ""
        while not stop.is_set():
            try:
                self.poll()
            except Exception as error:  # noqa: BLE001 - the next round may succeed
                if repr(error) != last_fault:
                    _log.exception("background work failed")
                last_fault = repr(error)
            self._has_polled.set()
            self._woken.wait(self._pause_seconds)
            self._woken.clear()


@contextmanager
def stopped_on_leaving(
    work: Callable[[threading.Event], None],
    wake: Callable[[], None] = lambda: None,
    stop_seconds: float = _WORKER_STOP_SECONDS,
) -> Iterator[Future[None]]:
    """`work` goes on until its event is set. The future tells how it ended.

    The thread is a daemon, so that a silent server cannot hold up the end of the process.
    """
    stop, ended = threading.Event(), Future[None]()

    def run() -> None:
        try:
            work(stop)
        except Exception as error:  # noqa: BLE001 - the future raises it
            ended.set_exception(error)
        else:
            ended.set_result(None)

    try:
        threading.Thread(target=run, daemon=True).start()
        yield ended
    finally:
        stop.set()
        wake()
        wait([ended], stop_seconds)


class Deferred(Generic[Part]):
    """A part of a server that is slow to make. It is made in a thread, at its first use."""

    def __init__(self, make: Callable[[], Part]) -> None:
        self._make = make
        self._turn = asyncio.Lock()
        self._part: Part | None = None

    async def get(self) -> Part:
        async with self._turn:
            if self._part is None:
                self._part = await asyncio.to_thread(self._make)
            return self._part
