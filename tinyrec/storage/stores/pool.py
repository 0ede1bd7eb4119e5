"""Calls to a store's server: pooled, retried, and ended by the caller's deadline.

A connection is thrown away after any error, or a reply that came late could answer the next caller.
"""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, Protocol, TypeVar

from prometheus_client import Counter
from tenacity import Retrying, retry_if_exception, stop_before_delay, wait_random_exponential

from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.store import deadline

READ_SECONDS = 15
WRITE_SECONDS = 120

_CONNECTIONS = 4  # each holds one of a Thrift gateway's threads, of which it has 16 by default

_RETRIES = Counter("tinyrec_store_retries", "Calls to the store made again", ["gateway"])


class _Closes(Protocol):
    def close(self) -> None: ...


_Connection = TypeVar("_Connection", bound=_Closes)
_Result = TypeVar("_Result")


class Pool(ABC, Generic[_Connection]):
    """Safe to share among threads. It connects at the first call."""

    def __init__(self, address: str) -> None:
        self._idle: list[_Connection] = []
        self._slots = threading.Semaphore(_CONNECTIONS)
        self._has_answered = False
        self._retries = _RETRIES.labels(address)

    def call(
        self, work: Callable[[_Connection], _Result], seconds: float = READ_SECONDS
    ) -> _Result:
        """`work` may run again after it has reached the server, so must be safe to repeat."""
        try:
            return self._with_retries(work, deadline(seconds))
        except StoreError:
            raise
        except Exception as error:  # Thrift's compiled protocol has no narrower base for its errors
            raise StoreError(f"{self}: {self._explain(error)}") from error

    @abstractmethod
    def _new(self) -> _Connection:
        """A connection that is not open yet."""

    @abstractmethod
    def _open(self, connection: _Connection, seconds: float) -> None:
        """Set its timeout, and connect unless it is connected."""

    @abstractmethod
    def _may_pass(self, error: BaseException) -> bool: ...

    @abstractmethod
    def _explain(self, error: Exception) -> str: ...

    def _with_retries(self, work: Callable[[_Connection], _Result], end: float) -> _Result:
        """The first try is made without tenacity, which costs as much as a read."""
        try:
            return self._attempt(work, end)
        except Exception as error:
            # A server that never answered is more likely a wrong address than a restart.
            if not (self._has_answered and self._may_pass(error) and time.monotonic() < end):
                raise
        self._retries.inc()
        retrying = Retrying(
            retry=retry_if_exception(self._may_pass),
            wait=wait_random_exponential(multiplier=0.01, max=1),
            stop=stop_before_delay(end - time.monotonic()),
            before_sleep=lambda _: self._retries.inc(),
            reraise=True,
        )
        result: _Result = retrying(self._attempt, work, end)
        return result

    def _attempt(self, work: Callable[[_Connection], _Result], end: float) -> _Result:
        if (left := end - time.monotonic()) <= 0 or not self._slots.acquire(timeout=left):
            raise TimeoutError
        try:
            return self._use(self._take_idle() or self._new(), work, end)
        finally:
            self._slots.release()

    def _use(
        self, connection: _Connection, work: Callable[[_Connection], _Result], end: float
    ) -> _Result:
        try:
            self._open(connection, max(0.001, end - time.monotonic()))
            result = work(connection)
        except BaseException:
            connection.close()
            # What broke one has usually broken all, and each would cost a retry to find out.
            self._close_idle()
            raise
        self._has_answered = True
        self._idle.append(connection)
        return result

    def _close_idle(self) -> None:
        while idle := self._take_idle():
            idle.close()

    def _take_idle(self) -> _Connection | None:
        with suppress(IndexError):
            return self._idle.pop()
        return None
