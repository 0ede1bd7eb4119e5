"""The bodies of requests, each within its own limit, and all within a limit on their total."""

import gzip
import io
import zlib
from collections.abc import Callable

from tinyrec.serving.errors import Code, ServiceError

_PLAIN, _GZIP = ("", "identity"), ("gzip", "x-gzip")


class BodyBudget:
    """The bytes that the bodies of one kind of caller may hold: each of them, and all together.

    When it is full, the body that has been arriving longest gives way. So senders who never finish
    cannot keep out those who do.
    """

    def __init__(self, each: int, total: int) -> None:
        self.each = each
        self.arriving: dict[Body, None] = {}
        """Oldest first."""
        self._free = total

    def take(self, size: int, body: "Body") -> None:
        while size > self._free:
            full = ServiceError(Code.OVERLOADED, "too many bodies are under way; try again soon")
            if (oldest := next(iter(self.arriving), body)) is body:
                raise full
            oldest.release()
            oldest.on_refusal(full)
        self._free -= size

    def give_back(self, size: int) -> None:
        self._free += size

    def check_size(self, size: int) -> None:
        if size > self.each:
            raise ServiceError(Code.BODY_TOO_LARGE, f"a body may have {self.each} bytes")


class Body:
    """One request's body. Its bytes count against the budget until it is released."""

    def __init__(
        self, budget: BodyBudget, encoding: str, on_refusal: Callable[[ServiceError], object]
    ) -> None:
        if encoding.lower() not in (*_PLAIN, *_GZIP):
            raise ServiceError(Code.UNSUPPORTED_ENCODING, "a body must be plain, or gzip")
        self.on_refusal = on_refusal
        """Called when it must give way to another."""
        self._budget = budget
        self._is_gzip = encoding.lower() in _GZIP
        self._received = bytearray()
        self._held = 0

    def add(self, chunk: bytes) -> None:
        self._budget.arriving[self] = None
        self._hold(self._held + len(chunk))
        self._received += chunk

    def whole(self) -> bytes:
        """Once all of it has arrived."""
        self._budget.arriving.pop(self, None)
        data, self._received = bytes(self._received), bytearray()
        if self._is_gzip:
            try:
                data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(self._budget.each + 1)
            except (OSError, EOFError, zlib.error) as error:
                message = f"the body is not whole gzip, as its Content-Encoding says: {error}"
                raise ServiceError(Code.INVALID_ARGUMENT, message) from None
            self._hold(len(data))
        return data

    def release(self) -> None:
        self._budget.arriving.pop(self, None)
        self._budget.give_back(self._held)
        self._received, self._held = bytearray(), 0

    def _hold(self, size: int) -> None:
        self._budget.check_size(size)
        self._budget.take(size - self._held, self)
        self._held = size
