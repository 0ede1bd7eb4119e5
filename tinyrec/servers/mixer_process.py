"""A mixer, put together."""

import socket

from mixer.recall_client import RecallClient
from mixer.replicas import Replicas
from mixer.routes import routes
from mixer.service import Mixer
from protos.recall_pb2 import ItemQueries, UserQueries
from serving.access import Access
from serving.http_host import host_http
from serving.http_site import Site
from serving.logs import RequestLog
from serving.processes import until_told_to_stop
from tinyrec.servers.options import GRPC_NAMES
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
    access = Access(options.api_keys, options.allowed_origins)
    site = Site(routes(mixer), RequestLog(options.log_requests), access, options.max_requests)
    listener = socket.socket(fileno=settings.listener)
    async with items.followed(), users.followed(), host_http(listener, site):
        await until_told_to_stop()
