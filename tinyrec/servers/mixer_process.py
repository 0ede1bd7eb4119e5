"""A mixer, put together."""

import socket
import time

from database.urls import parse_url
from mixer.recall_client import RecallClient
from mixer.replicas import Replicas
from mixer.routes import routes as mixer_routes
from mixer.service import Mixer
from protos.recall_pb2 import ItemQueries, UserQueries
from sales_rank.live import Live
from sales_rank.routes import routes as sales_routes
from sales_rank.service import SalesRanks
from serving.access import Access
from serving.http_host import host_http
from serving.http_site import Site
from serving.logs import RequestLog
from serving.openapi import openapi_document
from serving.processes import until_told_to_stop
from serving.status_routes import constant, status_routes
from tinyrec.servers.options import GRPC_NAMES, ServeOptions
from tinyrec.servers.settings import ChildSettings


async def serve(settings: ChildSettings) -> None:
    options, seconds = settings.options, settings.options.deadline_seconds
    items = Replicas("recall_item", GRPC_NAMES["recall_item"], options.recall_item, seconds)
    users = Replicas("recall_user", GRPC_NAMES["recall_user"], options.recall_user, seconds)
    mixer = Mixer(
        RecallClient(items, ItemQueries, seconds),
        RecallClient(users, UserQueries, seconds),
        seconds,
    )
    sales = _sales_ranks(options)

    async def unready() -> list[str]:
        return await mixer.unready() + sales.unready()

    routes = {
        **mixer_routes(mixer),
        **sales_routes(sales),
        **status_routes(unready),
        "/openapi.json": constant(openapi_document("mixer", "sales_rank")),
    }
    access = Access(options.api_keys, options.allowed_origins)
    site = Site(routes, RequestLog(options.log_requests), access, options.max_requests)
    listener = socket.socket(fileno=settings.listener)
    async with items.followed(), users.followed(), host_http(listener, site), sales.followed():
        await until_told_to_stop()


def _sales_ranks(options: ServeOptions) -> SalesRanks:
    url, pinned = parse_url(options.database_url), options.now
    if pinned is None:
        live = Live(url, time.time, options.retain_days)
    else:
        live = Live(url, lambda: pinned, retain_days=None)
    if not options.redis_url:
        return SalesRanks(live, None)
    from sales_rank.sorted_sets.mirror import Mirror

    return SalesRanks(live, Mirror(options.redis_url, pinned))
