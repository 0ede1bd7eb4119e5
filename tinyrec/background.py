"""Work that repeats in a thread, and the log of its outages."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from types import TracebackType

_STOP_SECONDS = 2
_LONG_STOP_SECONDS = 3
_log = logging.getLogger(__name__)


@contextmanager
def stopped_on_leaving(work: Callable[[threading.Event], None]) -> Iterator[Future[None]]:
    """`work` goes on until its event is set. The future tells how it ended."""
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
        wait([ended], _LONG_STOP_SECONDS)


class Repeating:
    def __init__(self, work: Callable[[], None], pause_seconds: float) -> None:
        self.has_run = threading.Event()
        self._work = work
        self._pause_seconds = pause_seconds
        self._woken = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> "Repeating":
        self._thread.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        self._stopping = True
        self.wake()
        self._thread.join(_STOP_SECONDS)

    def wake(self) -> None:
        """Cut the pause short."""
        self._woken.set()

    def _run(self) -> None:
        last_fault = ""
        while not self._stopping:
            try:
                self._work()
            except Exception as error:  # noqa: BLE001 - the next round may succeed
                if repr(error) != last_fault:
                    _log.exception("background work failed")
                last_fault = repr(error)
            self.has_run.set()
            self._woken.wait(self._pause_seconds)
            self._woken.clear()


class Outage:
    def __init__(self, warn: Callable[[str], None], on_end: Callable[[], None]) -> None:
        self.cause = ""
        self._warn = warn
        self._on_end = on_end

    def failed(self, error: Exception) -> None:
        if str(error) != self.cause:
            self._warn(str(error))
        self.cause = str(error)

    def worked(self) -> None:
        if self.cause:
            self._on_end()
        self.cause = ""
