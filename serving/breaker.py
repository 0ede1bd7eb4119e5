"""A circuit breaker whose trial calls are made in the background, so no client waits on one."""

import time
from collections.abc import Callable


class Breaker:
    """Open once calls fail and none has succeeded for a while; closed by the next that does.

    Its owner must make a call of its own more often than `patience_seconds`. Then clients that
    allow too little time cannot open it for everyone.
    """

    def __init__(
        self, patience_seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._patience_seconds = patience_seconds
        self._clock = clock
        self._last_success = clock()
        self._last_failed = False

    @property
    def is_open(self) -> bool:
        return self._last_failed and self._clock() - self._last_success > self._patience_seconds

    def record(self, succeeded: bool) -> None:
        self._last_failed = not succeeded
        if succeeded:
            self._last_success = self._clock()
