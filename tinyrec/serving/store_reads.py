"""Reads of the store: in threads, in a bounded queue, and behind a circuit breaker."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

from prometheus_client import Gauge, Histogram

from hbase_schema.rows import row_key
from tinyrec.background import Outage
from tinyrec.serving.cache import Loading
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.status_routes import SECONDS_BUCKETS
from tinyrec.storage.stores.errors import NotBuiltError, StoreError
from tinyrec.storage.stores.live_generation import LiveGeneration, Snapshot
from tinyrec.storage.stores.store import within

PROBE_EVERY_SECONDS = 0.5
_GRACE_SECONDS = 1.0
_PROBE_SECONDS = 2.0
_THREADS = 4
_MAX_WAITING_KEYS = 1024
_SECONDS_BETWEEN_WARNINGS = 10  # an outage fails every read

_SECONDS = Histogram(
    "tinyrec_store_read_seconds",
    "Time to read a batch of lists, with the wait for a thread",
    ["service", "result"],
    buckets=SECONDS_BUCKETS,
)
_OPEN = Gauge(
    "tinyrec_breaker_open", "1 while reads are refused", ["service"], multiprocess_mode="max"
)
_log = logging.getLogger(__name__)

Read = Callable[[list[bytes]], dict[bytes, bytes]]
StartRead = Callable[[Read, float, list[bytes]], Loading]
"""Takes a deadline and the keys too, as `StoreReads.start` does."""
_Result = TypeVar("_Result")

_AGE = Gauge(
    "tinyrec_generation_age_seconds",
    "Since the generation being served was built",
    ["service"],
    multiprocess_mode="max",
)


class Breaker:
    """Open once calls fail and none has succeeded for a while; closed by the next that does.

    Its owner must make a call of its own more often than `grace_seconds`. Then clients that
    allow too little time cannot open it for everyone.
    """

    def __init__(self, grace_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._grace_seconds = grace_seconds
        self._clock = clock
        self._last_success = clock()
        self._last_failed = False

    @property
    def is_open(self) -> bool:
        return self._last_failed and self._clock() - self._last_success > self._grace_seconds

    def record(self, succeeded: bool) -> None:
        self._last_failed = not succeeded
        if succeeded:
            self._last_success = self._clock()


def unreadable() -> ServiceError:
    """The cause stays in the log, since it names hosts and paths."""
    return ServiceError(Code.UNAVAILABLE, "the store cannot be read")


def snapshot_of(live: LiveGeneration) -> Snapshot:
    try:
        return live.snapshot
    except NotBuiltError as error:
        raise ServiceError(Code.NOT_BUILT, str(error)) from None
    except StoreError:
        raise unreadable() from None


async def in_time(loading: Awaitable[_Result], seconds: float) -> _Result:
    try:
        async with asyncio.timeout(seconds):
            return await loading
    except TimeoutError:
        raise ServiceError(Code.UNAVAILABLE, "the store did not answer in time") from None


class StoreReads:
    def __init__(self, service: str) -> None:
        self.breaker = Breaker(_GRACE_SECONDS)
        self._service = service
        self._threads = ThreadPoolExecutor(_THREADS, "read")
        self._waiting_keys = 0
        self._outage = Outage("the store is away: {}", "the store is back")
        self._quiet_until = 0.0

    def start(self, read: Read, deadline: float, keys: list[bytes]) -> Loading:
        """Raise ServiceError at once for a read that would only wait. It may fail with one too."""
        if self.breaker.is_open:
            raise unreadable()
        if self._waiting_keys + len(keys) > _MAX_WAITING_KEYS:
            raise ServiceError(Code.OVERLOADED, "too many reads are waiting")
        self._waiting_keys += len(keys)
        loop, queued = asyncio.get_running_loop(), time.monotonic()
        loading = loop.run_in_executor(self._threads, self._read, read, keys, queued, deadline)
        loading.add_done_callback(partial(self._finish, len(keys), queued))
        return loading

    async def probe(self, snapshot: Snapshot | None) -> None:
        """The breaker's trial: a random key, so that no one region decides for all."""
        if snapshot:
            table, key = min(snapshot.generation.rows), row_key(str(random.random()))
            try:
                with within(_PROBE_SECONDS):
                    await asyncio.to_thread(snapshot.reader.heads, table, [key])
            except StoreError as error:
                self._note_failure(error)
            else:
                self.breaker.record(succeeded=True)
        is_open = self.breaker.is_open
        _OPEN.labels(self._service).set(is_open)
        if is_open:
            self._outage.failed("serving only what is cached")
        else:
            self._outage.worked()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _read(
        self, read: Read, keys: list[bytes], queued: float, deadline: float
    ) -> dict[bytes, bytes]:
        # Or under overload every read would start just too late to finish, and none would count.
        if (seconds := deadline - time.monotonic()) <= max(0, deadline - queued) / 2:
            raise ServiceError(Code.OVERLOADED, "a read waited half of its time for a turn")
        try:
            with within(seconds):
                found = read(keys)
        except StoreError as error:
            self._note_failure(error)
            raise unreadable() from None
        self.breaker.record(succeeded=True)
        return found

    def _finish(self, keys: int, started: float, loading: Loading) -> None:
        self._waiting_keys -= keys
        result = "failed" if loading.cancelled() or loading.exception() else "ok"
        _SECONDS.labels(self._service, result).observe(time.monotonic() - started)

    def _note_failure(self, error: StoreError) -> None:
        self.breaker.record(succeeded=False)
        if time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
            _log.warning("cannot read the store: %s", error)


@asynccontextmanager
async def watching_store(
    service: str,
    live: LiveGeneration,
    reads: StoreReads,
    after_check: Callable[[], Awaitable[None]] | None = None,
) -> AsyncIterator[None]:
    async def keep_checking() -> None:
        while True:
            if snapshot := live.opened:
                _AGE.labels(service).set(time.time() - snapshot.generation.built_at.timestamp())
            await reads.probe(snapshot)
            if after_check:
                await after_check()
            await asyncio.sleep(PROBE_EVERY_SECONDS)

    async with asyncio.TaskGroup() as group:
        checking = group.create_task(keep_checking())
        yield
        checking.cancel()
