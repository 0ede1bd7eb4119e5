"""One server process. Its argument is only a name for `ps`; its settings come on standard input."""

import asyncio
import logging
import socket
import sys
from typing import Any

import msgspec
import uvloop

from hbase_schema.rows import CLICKS, FORMAT
from mixer.recall_client import RecallClient
from mixer.routes import openapi, routes
from mixer.service import Mixer
from recall.front import Front, RecallService
from recall_item.service import RECALL_ITEM
from recall_user.service import RECALL_USER
from serving.cache import Cache
from serving.grpc_host import host_grpc
from serving.http_host import host_http
from serving.processes import log_as, until_told_to_stop
from stores.live import POLL_SECONDS, Live
from stores.urls import open_store
from tinyrec.servers.settings import MixerSettings, RecallSettings

_RECALL_SERVICES: dict[str, RecallService[Any]] = {
    "recall_item": RECALL_ITEM,
    "recall_user": RECALL_USER,
}


async def _serve_recall(settings: RecallSettings) -> None:
    service = _RECALL_SERVICES[settings.name]
    store = open_store(settings.store_url)
    live = Live(store, CLICKS, FORMAT)
    front = Front(service, live, Cache(settings.name, settings.cache_bytes))
    await live.poll()
    if live.is_empty:
        logging.warning("nothing is built in %s yet; waiting for `tinyrec build`", store)
    async with host_grpc(
        settings.address, service.grpc_name, lambda server: service.register(front, server)
    ) as set_health:
        stop = asyncio.create_task(until_told_to_stop())
        while not stop.done():
            await set_health(live.can_answer)
            await asyncio.wait([stop], timeout=POLL_SECONDS)
            await live.poll()


async def _serve_mixer(settings: MixerSettings) -> None:
    items = RecallClient.for_items(settings.recall_item)
    users = RecallClient.for_users(settings.recall_user)
    mixer = Mixer(items, users, settings.deadline_seconds)
    listener = socket.socket(fileno=settings.listener)
    async with host_http(
        listener, routes(mixer), openapi(), mixer.unready, settings.allowed_origins
    ):
        await until_told_to_stop()
    await items.close()
    await users.close()


def main() -> None:
    log_as(sys.argv[1])
    settings: Any = msgspec.json.Decoder(RecallSettings | MixerSettings).decode(input())
    is_mixer = isinstance(settings, MixerSettings)
    uvloop.run(_serve_mixer(settings) if is_mixer else _serve_recall(settings))


if __name__ == "__main__":
    main()
