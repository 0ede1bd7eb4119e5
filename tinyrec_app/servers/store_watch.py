"""A server's regular check on its store: the breaker's trial, and the age of the generation."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from prometheus_client import Gauge

from tinyrec.serving.store_reads import PROBE_EVERY_SECONDS, StoreReads
from tinyrec.storage.stores.live_generation import LiveGeneration

_AGE = Gauge(
    "tinyrec_generation_age_seconds",
    "Since the generation being served was built",
    ["service"],
    multiprocess_mode="max",
)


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
