"""Keep a server on the live generation of a data set, and keep trying its store."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from prometheus_client import Gauge

from tinyrec.serving.store_reads import PROBE_EVERY_SECONDS, StoreReads
from tinyrec.storage.stores.live_generation import POLL_SECONDS, LiveGeneration

_AGE = Gauge(
    "tinyrec_generation_age_seconds",
    "Since the generation being served was built",
    ["service"],
    multiprocess_mode="max",
)

Chore = Callable[[], Awaitable[None]]


@asynccontextmanager
async def following(
    service: str, live: LiveGeneration, reads: StoreReads, after_check: Chore | None = None
) -> AsyncIterator[None]:
    async def check_store() -> None:
        snapshot = live.opened
        if snapshot:
            _AGE.labels(service).set(time.time() - snapshot.generation.built_at.timestamp())
        await reads.probe(snapshot)
        if after_check:
            await after_check()

    await live.poll()
    async with asyncio.TaskGroup() as group:
        chores = [
            group.create_task(_repeat(live.poll, POLL_SECONDS)),
            group.create_task(_repeat(check_store, PROBE_EVERY_SECONDS)),
        ]
        yield
        for chore in chores:
            chore.cancel()


async def _repeat(chore: Chore, pause_seconds: float) -> None:
    while True:
        await chore()
        await asyncio.sleep(pause_seconds)
