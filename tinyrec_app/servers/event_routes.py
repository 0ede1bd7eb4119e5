"""A mixer's part in live evaluation, put together once something asks for it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from tinyrec.events.log.addresses import open_log
from tinyrec.events.paths import ROUTES
from tinyrec.rules.active_rules import ActiveRules
from tinyrec.serving.access import Access
from tinyrec.serving.deferred import Deferred
from tinyrec.serving.http_messages import Route
from tinyrec.storage.database.errors import UnreachableError
from tinyrec.storage.database.urls import parse_url
from tinyrec_app.servers.options import ServeOptions

if TYPE_CHECKING:
    from tinyrec.events.log.contract import EventLog

_PATIENCE_SECONDS = 30
_READY_SECONDS = 1

_SlotsIfKnown = Callable[[], ActiveRules | None]


class _Parts(NamedTuple):
    log: "EventLog"
    routes: dict[str, Route]


class EventRoutes:
    def __init__(self, options: ServeOptions, access: Access, slots: _SlotsIfKnown) -> None:
        self._parts = Deferred(partial(_put_together, options, access, slots))
        self._awaits_kafka = bool(options.kafka)
        self._asking: asyncio.Task[None] | None = None
        self.routes = {name: self._route(name) for name in ROUTES}

    async def unready(self) -> list[str]:
        """Kafka must have answered once. A later outage must not take recommendations with it."""
        if self._awaits_kafka:
            if not self._asking or self._asking.done():
                self._asking = asyncio.create_task(self._ask_kafka())
            await asyncio.wait([self._asking], timeout=_READY_SECONDS)
        return ["kafka"] if self._awaits_kafka else []

    def _route(self, name: str) -> Route:
        return self._parts.route(lambda parts: parts.routes[name])

    async def _ask_kafka(self) -> None:
        parts = await self._parts.get()
        with suppress(UnreachableError):
            await asyncio.to_thread(parts.log.ends)
            self._awaits_kafka = False


def _put_together(options: ServeOptions, access: Access, slots: _SlotsIfKnown) -> _Parts:
    from tinyrec.events.collector import Collector
    from tinyrec.events.page_screen import Screen
    from tinyrec.events.routes import routes
    from tinyrec.experiments.stored_plans import StoredPlans
    from tinyrec.storage.database.connections import Database

    database = Database(parse_url(options.database_url), _PATIENCE_SECONDS)
    log, from_redis = open_log(database, options.kafka), None
    if options.redis_url:
        from tinyrec.events.live_figures import REDIS_SECONDS, live_key, published
        from tinyrec.storage.redis_clients import connect_async

        client = connect_async(options.redis_url, REDIS_SECONDS)
        from_redis = partial(published, live_key(database), client)
    screen = Screen(slots, options.people_per_address)
    collector = Collector(log, database, access, screen, options.event_rate)
    return _Parts(log, routes(database, log, from_redis, StoredPlans(database), collector))
