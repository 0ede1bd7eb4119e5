"""A mixer, put together."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hbase_schema.contacts import CONTACTS, FORMAT
from mixer.parameters import slot_criteria
from mixer.pipeline import Mixer
from mixer.recall_client import RecallClient
from mixer.replicas import Replicas
from mixer.routes import MixerRoutes
from mixer.slot_fills import SlotFills
from mixer.sources import STRATEGIES
from protos import recall_pb2
from tinyrec.background import Deferred, Outage
from tinyrec.catalog.disk_copy import CatalogCopy
from tinyrec.catalog.live_catalog import LiveCatalog
from tinyrec.catalog.routes import CatalogRoutes
from tinyrec.catalog.schema import NO_CATALOG, NO_CATEGORIES
from tinyrec.contacts.ranks import ContactRanks, Pages
from tinyrec.contacts.routes import ContactRoutes
from tinyrec.events.log.addresses import open_log
from tinyrec.events.routes import EventRoutes
from tinyrec.people.live_history import LiveHistory
from tinyrec.people.routes import PeopleRoutes
from tinyrec.rules.active_rules import ActiveRules
from tinyrec.rules.kinds import SlotOptions
from tinyrec.rules.needed_strategies import KnownStrategies
from tinyrec.rules.routes import RuleRoutes
from tinyrec.rules.rulebook import RULES
from tinyrec.sales.live_standings import LiveStandings
from tinyrec.sales.routes import SalesRoutes
from tinyrec.sales.service import SalesRanks
from tinyrec.serving.access import Access
from tinyrec.serving.admin import Admin
from tinyrec.serving.cache import Cache
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_host import host_http
from tinyrec.serving.http_site import Site
from tinyrec.serving.logs import RequestLog
from tinyrec.serving.processes import until_told_to_stop
from tinyrec.serving.status_routes import StatusRoutes
from tinyrec.serving.store_reads import StoreReads, watching_store
from tinyrec.storage.database.errors import UnreachableError
from tinyrec.storage.database.polled_document import DiskCopy, PolledDocument
from tinyrec.storage.database.readiness import Readiness
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.stores.live_generation import LiveGeneration
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.console.generations import GenerationRoutes
from tinyrec_app.console.lookups import LookupRoutes
from tinyrec_app.console.pages import ConsoleRoutes
from tinyrec_app.console.quality import QualityRoutes
from tinyrec_app.console.rebuilds import RebuildRoutes
from tinyrec_app.console.setup import SetupRoutes
from tinyrec_app.console.uploads import UploadRoutes
from tinyrec_app.servers.allowed_origins import AllowedOrigins
from tinyrec_app.servers.api import OpenApiRoutes
from tinyrec_app.servers.credentials import policy_of
from tinyrec_app.servers.options import GRPC_NAMES, ChildSettings, ServeOptions
from tinyrec_app.servers.rebuilds import Rebuilds
from tinyrec_app.servers.refused_origins import RefusedOrigins

if TYPE_CHECKING:
    from tinyrec.events.service import EventService
    from tinyrec.readers.items import NamedShops

_DATABASE_TIMEOUT_SECONDS = 30
_KAFKA_READY_SECONDS = 1


async def serve(settings: ChildSettings) -> None:
    options, seconds = settings.options, settings.options.deadline_seconds
    items = Replicas("recall_item", GRPC_NAMES["recall_item"], options.recall_item, seconds)
    users = Replicas("recall_user", GRPC_NAMES["recall_user"], options.recall_user, seconds)
    database = parse_url(options.database_url)
    catalog = LiveCatalog(CatalogCopy(database, options.rules_copy), _in_this_loop())
    sales = _sales_ranks(options, catalog)
    catalog.on_change = sales.wake
    mixer = Mixer(
        {
            recall_pb2.ItemQuery: RecallClient(items, recall_pb2.ItemQueries, seconds),
            recall_pb2.UserQuery: RecallClient(users, recall_pb2.UserQueries, seconds),
            recall_pb2.StrategyQuery: RecallClient(users, recall_pb2.StrategyQueries, seconds),
        },
        seconds,
        sales,
        LiveHistory(database),
    )
    copy = DiskCopy(database, options.rules_copy)
    rules = PolledDocument(database, RULES, ActiveRules, copy)
    readiness = Readiness(database)
    store = open_store(options.store_url)
    live, reads = LiveGeneration(store, CONTACTS, FORMAT), StoreReads(CONTACTS)
    contacts = ContactRanks(Pages(live, Cache(CONTACTS, options.cache_bytes), reads, seconds))
    refused = RefusedOrigins(database, Path(settings.shared_folder))
    access, origins = _access(options, refused)
    fills, rebuilds = SlotFills(database), Rebuilds(store, options, settings.keeps_schedule)
    events = Deferred(partial(_event_service, options, access, lambda: rules.value))
    kafka = _KafkaReadiness(events, is_used=bool(options.kafka))

    def check_shops(shops: "NamedShops") -> bool:
        from tinyrec_app.known_ids import stand_for_every_shop  # imports SQL and Arrow

        return stand_for_every_shop(store, database, shops)

    def has_shops() -> bool:
        if not (catalog.value or sales.standings):
            return False
        from tinyrec_app.console.item_finder import ItemFinder  # imports NumPy

        return ItemFinder(catalog.value, None, sales.standings).has_shops

    def take_up_load() -> None:
        catalog.poller.poll()
        sales.wake()

    async def unready() -> list[str]:
        # A mixer that has never served contacts needs no way to the store.
        lost = [CONTACTS] if reads.breaker.is_open else []
        lost += await readiness.faults()
        if rules.value is None or rules.needs_mending:
            lost.append(f"rules ({rules.trouble})")
        if not catalog.is_known or catalog.needs_mending:
            lost.append(f"catalog ({catalog.trouble})")
        are_up = await asyncio.gather(items.is_ready(), users.is_ready())
        down = [one.name for one, is_up in zip((items, users), are_up, strict=True) if not is_up]
        return down + sales.unready() + await kafka.unready() + lost

    routes = [
        MixerRoutes(mixer, rules, catalog, access, fills),
        CatalogRoutes(database, catalog, access, catalog.poller.poll),
        RuleRoutes(
            database,
            copy,
            partial(_is_category, catalog),
            _strategies_of(mixer, catalog),
            check_shops,
            rules.poller.poll,
        ),
        PeopleRoutes(database, store, access),
        SalesRoutes(sales),
        ContactRoutes(contacts, options.q2_header),
        EventRoutes(events),
        GenerationRoutes(store),
        RebuildRoutes(rebuilds),
        SetupRoutes(options, access, origins, refused, rebuilds, has_shops, rules.poller.poll),
        QualityRoutes(database, store, catalog, fills),
        LookupRoutes(database, store, catalog, sales),
        UploadRoutes(options, take_up_load),
        ConsoleRoutes(access, options.sign_in_code),
        StatusRoutes(unready),
        OpenApiRoutes(),
    ]
    if options.demo_shop:
        from tinyrec_app.demo.shop import DemoShopRoutes  # imports NumPy and Arrow

        routes.append(DemoShopRoutes(catalog))
    site = Site(routes, RequestLog(options.log_requests), access, options.max_requests)
    with closing(reads), rebuilds.watched(), fills.kept(), refused.kept(), origins.poller.running():
        async with (
            live.poller.followed(),
            items.followed(),
            users.followed(),
            rules.poller.followed(),  # before any request, which might else list what is hidden
            catalog.followed(),
            _hosted(settings, site, origins),
            sales.followed(),
            watching_store(CONTACTS, live, reads),
        ):
            await until_told_to_stop()


@asynccontextmanager
async def _hosted(
    settings: ChildSettings, site: Site, origins: AllowedOrigins
) -> AsyncIterator[None]:
    await origins.poller.first_poll()  # or the first pages would be refused
    async with host_http(socket.socket(fileno=settings.listener), site):
        yield


def _access(options: ServeOptions, refused: RefusedOrigins) -> tuple[Access, AllowedOrigins]:
    """The access rules, and what keeps them up with the sites that the console allows."""
    admin = Admin(options.admin_token, [options.host, *options.allowed_hosts])
    access, in_loop = Access(admin, policy_of(options, None), refused.count), _in_this_loop()
    return access, AllowedOrigins(
        options, lambda stored: in_loop(partial(access.follow, policy_of(options, stored)))
    )


def _in_this_loop() -> Callable[[Callable[[], None]], None]:
    loop = asyncio.get_running_loop()

    async def run(step: Callable[[], None]) -> None:
        step()

    return lambda step: asyncio.run_coroutine_threadsafe(run(step), loop).result()


def _is_category(catalog: LiveCatalog, name: str) -> bool:
    catalog.poller.poll()  # a load may have ended a moment ago
    if not (catalog.value and catalog.value.state.placed_at):
        raise ServiceError(Code.NOT_BUILT, NO_CATEGORIES)
    return not name or catalog.value.placements.categories.find(name) is not None


def _strategies_of(mixer: Mixer, catalog: LiveCatalog) -> KnownStrategies:
    loop = asyncio.get_running_loop()

    def why_not_built(name: str) -> str:
        """It blocks, so it is for the threads of the admin routes."""
        if STRATEGIES[name].needs_catalog:
            return "" if catalog.value else NO_CATALOG
        asking = mixer.why_not_built(STRATEGIES[name])
        return asyncio.run_coroutine_threadsafe(asking, loop).result()

    def check_criteria(options: SlotOptions) -> None:
        slot_criteria(options, catalog.schema)

    return KnownStrategies(STRATEGIES, why_not_built, check_criteria)


def _sales_ranks(options: ServeOptions, catalog: LiveCatalog) -> SalesRanks:
    url, pinned = parse_url(options.database_url), options.now
    if pinned is None:
        live = LiveStandings(url, time.time, options.retain_days, lambda: catalog.value)
    else:
        live = LiveStandings(url, lambda: pinned, None, lambda: catalog.value)
    if not options.redis_url:
        return SalesRanks(live, None, is_pinned=pinned is not None)
    from tinyrec.sales.redis_mirror import Mirror

    return SalesRanks(live, Mirror(options.redis_url, pinned), is_pinned=pinned is not None)


def _event_service(
    options: ServeOptions, access: Access, slots: Callable[[], ActiveRules | None]
) -> "EventService":
    """Its imports are slow and large, and many shops never send an event."""
    from tinyrec.events.collector import Collector
    from tinyrec.events.live_figures import REDIS_SECONDS, live_key, published
    from tinyrec.events.page_screen import Screen
    from tinyrec.events.service import EventService
    from tinyrec.experiments.stored_plans import StoredPlans
    from tinyrec.storage.database.connections import Database
    from tinyrec.storage.redis_clients import connect_async

    database = Database(parse_url(options.database_url), _DATABASE_TIMEOUT_SECONDS)
    log, from_redis = open_log(database, options.kafka), None
    if options.redis_url:
        client = connect_async(options.redis_url, REDIS_SECONDS)
        from_redis = partial(published, live_key(database), client)
    screen = Screen(slots, STRATEGIES, options.people_per_address)
    collector = Collector(log, database, access, screen, options.event_rate)
    return EventService(database, log, from_redis, StoredPlans(database), collector)


class _KafkaReadiness:
    """Kafka must have answered once. A later outage must not take recommendations with it."""

    def __init__(self, events: "Deferred[EventService]", is_used: bool) -> None:
        self._events = events
        self._is_awaited = is_used
        self._asking: asyncio.Task[None] | None = None
        self._outage = Outage("not ready: {}", "Kafka answers")

    async def unready(self) -> list[str]:
        if self._is_awaited:
            if not self._asking or self._asking.done():
                self._asking = asyncio.create_task(self._ask())
            await asyncio.wait([self._asking], timeout=_KAFKA_READY_SECONDS)
        return ["kafka"] if self._is_awaited else []

    async def _ask(self) -> None:
        log = (await self._events.get()).log
        try:
            await asyncio.to_thread(log.ends)
        except UnreachableError as error:
            self._outage.failed(error)
        else:
            self._outage.worked()
            self._is_awaited = False
