"""A recall service, put together."""

import logging
import socket
from contextlib import AsyncExitStack
from typing import Any

from hbase_schema.rows import CLICKS, FORMAT
from protos.constants import STORE_HEALTH, STRATEGY_SERVICE
from recall_item.service import RECALL_ITEM
from recall_user.service import RECALL_USER
from tinyrec.serving.access import Access
from tinyrec.serving.cache import Cache
from tinyrec.serving.grpc_host import host_grpc
from tinyrec.serving.http_host import host_http
from tinyrec.serving.http_site import Site
from tinyrec.serving.logs import RequestLog
from tinyrec.serving.processes import until_told_to_stop
from tinyrec.serving.recall_front import RecallFront
from tinyrec.serving.recall_service import RecallLists, RecallService
from tinyrec.serving.status_routes import StatusRoutes
from tinyrec.serving.store_reads import StoreReads, watching_store
from tinyrec.storage.stores.live_generation import LiveGeneration
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.servers.options import GRPC_NAMES, ChildSettings

_NOTICE_SECONDS = 1.0
"""How long a stopping replica says so before it refuses calls. Mixers check twice as often."""


async def serve(settings: ChildSettings) -> None:
    name, options = settings.name, settings.options
    store = open_store(options.store_url)
    services, reads = _services(name, options.cache_bytes), StoreReads(name)
    live = LiveGeneration(
        store, CLICKS, FORMAT, lambda new: [one.prepare(new) for one, _ in services.values()]
    )

    def register(server: object) -> None:
        for label, (service, cache_bytes) in services.items():
            lists = RecallLists(service, live, Cache(label, cache_bytes), reads.start)
            service.register(RecallFront(label, lists, RequestLog(options.log_requests)), server)

    async def unready() -> list[str]:
        return [] if live.can_answer and not reads.breaker.is_open else ["the store"]

    async def report_health() -> None:
        # Without its store it stays in service, since it still has what is cached.
        await set_health(["", GRPC_NAMES[name]], live.can_answer)
        await set_health([STORE_HEALTH], not await unready())

    async with AsyncExitStack() as stack:
        stack.callback(reads.close)
        await stack.enter_async_context(live.poller.followed())
        if live.is_empty:
            message = "nothing is built in %s from clicks; waiting for the first build"
            logging.warning(message, store)
        # Run together, the mixer stops first and there is nobody to tell.
        notice_seconds = _NOTICE_SECONDS if options.service else 0
        others = [STRATEGY_SERVICE] if len(services) > 1 else []
        set_health = await stack.enter_async_context(
            host_grpc(settings.grpc_address, GRPC_NAMES[name], register, notice_seconds, others)
        )
        await report_health()
        if settings.listener is not None:
            site = Site([StatusRoutes(unready)], RequestLog(False), Access(), max_requests=0)
            await stack.enter_async_context(
                host_http(socket.socket(fileno=settings.listener), site)
            )
        async with watching_store(name, live, reads, report_health):
            await until_told_to_stop()


def _services(name: str, cache_bytes: int) -> dict[str, tuple[RecallService[Any], int]]:
    """By their names in metrics, each with the room for its lists."""
    if name == "recall_item":
        return {name: (RECALL_ITEM, cache_bytes)}
    from recall_user.strategies import recall_strategy  # only this process needs NumPy

    # Few visits come twice, so their lists get little room, and none of the default answer's.
    for_lists = cache_bytes // 4
    strategies = recall_strategy(row_cache_bytes=cache_bytes - for_lists)
    return {name: (RECALL_USER, cache_bytes), "recall_strategy": (strategies, for_lists)}
