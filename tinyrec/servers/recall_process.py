"""A recall service, put together."""

import asyncio
import logging
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from prometheus_client import Gauge

from hbase_schema.rows import CLICKS, FORMAT
from protos.limits import STORE_HEALTH
from recall.front import Front
from recall.lists import Lists
from recall.reads import PROBE_EVERY_SECONDS, Reads
from recall.service import RecallService
from recall_item.service import RECALL_ITEM
from recall_user.service import RECALL_USER
from serving.access import Access
from serving.cache import Cache
from serving.grpc_host import host_grpc
from serving.http_host import host_http
from serving.http_site import Site
from serving.logs import RequestLog
from serving.processes import until_told_to_stop
from serving.status_routes import status_routes
from stores.live import POLL_SECONDS, Live
from stores.urls import open_store
from tinyrec.servers.options import GRPC_NAMES
from tinyrec.servers.settings import ChildSettings

_SERVICES: dict[str, RecallService[Any]] = {"recall_item": RECALL_ITEM, "recall_user": RECALL_USER}
_NOTICE_SECONDS = 1.0
"""How long a stopping replica says so before it refuses calls. Mixers check twice as often."""

_AGE = Gauge(
    "tinyrec_generation_age_seconds",
    "Since the generation being served was built",
    ["service"],
    multiprocess_mode="max",
)


async def serve(settings: ChildSettings) -> None:
    name, options = settings.name, settings.options
    service, store = _SERVICES[name], open_store(options.store_url)
    live, reads = Live(store, CLICKS, FORMAT), Reads(name)
    lists = Lists(service, live, Cache(name, options.cache_bytes), reads)
    front = Front(name, lists, RequestLog(options.log_requests))
    await live.poll()
    if live.is_empty:
        logging.warning("nothing is built in %s yet; waiting for `tinyrec build`", store)

    async def unready() -> list[str]:
        return [] if live.can_answer and not reads.breaker.is_open else ["the store"]

    async def check_store() -> None:
        snapshot = live.opened
        if snapshot:
            _AGE.labels(name).set(time.time() - snapshot.generation.built_at.timestamp())
        await reads.probe(snapshot.reader if snapshot else None)
        await report_health()

    async def report_health() -> None:
        # Without its store it stays in service, since it still has what is cached.
        await set_health(["", GRPC_NAMES[name]], live.can_answer)
        await set_health([STORE_HEALTH], not await unready())

    async with AsyncExitStack() as stack:
        stack.callback(reads.close)
        # Run together, the mixer stops first and there is nobody to tell.
        notice_seconds = _NOTICE_SECONDS if options.service else 0
        register = partial(service.register, front)
        set_health = await stack.enter_async_context(
            host_grpc(settings.grpc_address, GRPC_NAMES[name], register, notice_seconds)
        )
        await report_health()
        if settings.listener is not None:
            site = Site(status_routes(unready), RequestLog(False), Access(), max_requests=0)
            await stack.enter_async_context(
                host_http(socket.socket(fileno=settings.listener), site)
            )
        async with asyncio.TaskGroup() as group:
            chores = [
                group.create_task(_repeat(live.poll, POLL_SECONDS)),
                group.create_task(_repeat(check_store, PROBE_EVERY_SECONDS)),
            ]
            await until_told_to_stop()
            for chore in chores:
                chore.cancel()


async def _repeat(chore: Callable[[], Awaitable[None]], pause_seconds: float) -> None:
    while True:
        await chore()
        await asyncio.sleep(pause_seconds)
