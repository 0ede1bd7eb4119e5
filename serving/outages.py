"""Tell of an outage once, and of its end, however often the work is tried meanwhile."""

from collections.abc import Callable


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
