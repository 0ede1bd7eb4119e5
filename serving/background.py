"""Blocking work that a server does again and again, in a thread of its own."""

import logging
import threading
from collections.abc import Callable
from types import TracebackType

_STOP_SECONDS = 2
_log = logging.getLogger(__name__)


class Repeating:
    def __init__(self, work: Callable[[], None], pause_seconds: float) -> None:
        self.has_run = threading.Event()
        self._work = work
        self._pause_seconds = pause_seconds
        self._woken = threading.Event()
        self._stopping = False
        # A daemon, so that a call to a silent server cannot keep the process from ending.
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
