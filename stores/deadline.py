"""How long the caller will wait. A store on the network ends its retries by then."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_deadline = ContextVar("deadline", default=float("inf"))


@contextmanager
def within(seconds: float | None) -> Iterator[None]:
    """The deadline holds for the block, and for threads that are given a copy of its context."""
    token = _deadline.set(_deadline.get() if seconds is None else deadline(seconds))
    try:
        yield
    finally:
        _deadline.reset(token)


def deadline(seconds: float) -> float:
    """The `time.monotonic` when `seconds` are up, or the caller's deadline if that is sooner."""
    return min(_deadline.get(), time.monotonic() + seconds)
