"""A mixer's part in live evaluation, put together."""

import asyncio
from contextlib import suppress
from functools import partial

from analytics.log.addresses import open_log
from analytics.routes import routes
from database.connections import Database
from database.errors import UnreachableError
from database.urls import parse_url
from serving.access import Access
from tinyrec.servers.options import ServeOptions

_PATIENCE_SECONDS = 30
_READY_SECONDS = 1


class EventRoutes:
    def __init__(self, options: ServeOptions, access: Access) -> None:
        database = Database(parse_url(options.database_url), _PATIENCE_SECONDS)
        self._log = open_log(database, options.kafka)
        self._awaits_kafka = bool(options.kafka)
        self._asking: asyncio.Task[None] | None = None
        from_redis = None
        if options.redis_url:
            from analytics.live import REDIS_SECONDS, live_key, published
            from sales_rank.sorted_sets.clients import connect_async

            from_redis = partial(
                published, live_key(database), connect_async(options.redis_url, REDIS_SECONDS)
            )
        self.routes = routes(database, self._log, from_redis, access, options.event_rate)

    async def unready(self) -> list[str]:
        """Kafka must have answered once. A later outage must not take recommendations with it."""
        if self._awaits_kafka:
            if not self._asking or self._asking.done():
                self._asking = asyncio.create_task(asyncio.to_thread(self._ask_kafka))
            await asyncio.wait([self._asking], timeout=_READY_SECONDS)
        return ["kafka"] if self._awaits_kafka else []

    def _ask_kafka(self) -> None:
        with suppress(UnreachableError):
            self._log.ends()
            self._awaits_kafka = False
