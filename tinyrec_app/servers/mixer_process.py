"""A mixer, put together."""

import socket
import time
from contextlib import closing

from hbase_schema.contacts import CONTACTS, FORMAT
from mixer.built_strategies import BuiltStrategies
from mixer.recall_client import RecallClient
from mixer.replicas import Replicas
from mixer.routes import DETAILS_PATH, RECOMMEND_PATH, TRACE_PATH
from mixer.routes import routes as mixer_routes
from mixer.service import Mixer
from protos.recall_pb2 import ItemQueries, StrategyQueries, UserQueries
from tinyrec.catalog.details import DETAILS, DetailsIndex
from tinyrec.contacts.ranks import ContactRanks, Pages
from tinyrec.contacts.routes import Q2
from tinyrec.contacts.routes import routes as contact_routes
from tinyrec.events.paths import EVENTS
from tinyrec.rules.active_rules import ActiveRules
from tinyrec.rules.experiments import Design, Experiment
from tinyrec.rules.kinds import Slot, SlotOptions
from tinyrec.rules.routes import Changes, Stopping
from tinyrec.rules.routes import routes as rule_routes
from tinyrec.rules.rulebook import RULES, Change, Listing
from tinyrec.sales.live_standings import LiveStandings
from tinyrec.sales.routes import routes as sales_routes
from tinyrec.sales.service import SalesRanks
from tinyrec.serving.access import Access
from tinyrec.serving.admin import Admin
from tinyrec.serving.cache import Cache
from tinyrec.serving.deferred import Deferred
from tinyrec.serving.http_host import host_http
from tinyrec.serving.http_messages import Route
from tinyrec.serving.http_site import Api, Site
from tinyrec.serving.logs import RequestLog
from tinyrec.serving.openapi import openapi_document, query_parameters
from tinyrec.serving.processes import until_told_to_stop
from tinyrec.serving.status_routes import constant, status_routes
from tinyrec.serving.store_reads import StoreReads
from tinyrec.storage.database.polled_document import DiskCopy, PolledDocument
from tinyrec.storage.database.readiness import Readiness
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.stores.live_generation import LiveGeneration
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.console import generations, pages
from tinyrec_app.demo import shop
from tinyrec_app.servers.event_routes import EventRoutes
from tinyrec_app.servers.options import GRPC_NAMES, ChildSettings, ServeOptions
from tinyrec_app.servers.store_watch import following

_WITH_ROUTES = (
    "mixer",
    "tinyrec.rules",
    "tinyrec.sales",
    "tinyrec.contacts",
    "tinyrec_app.console",
    "tinyrec.events",
)
_SCHEMAS = (
    Change,
    Changes,
    Design,
    Experiment,
    Listing,
    Slot,
    SlotOptions,
    Stopping,
    generations.Rollback,
)


async def serve(settings: ChildSettings) -> None:
    options, seconds = settings.options, settings.options.deadline_seconds
    items = Replicas("recall_item", GRPC_NAMES["recall_item"], options.recall_item, seconds)
    users = Replicas("recall_user", GRPC_NAMES["recall_user"], options.recall_user, seconds)
    sales = _sales_ranks(options)
    mixer = Mixer(
        RecallClient(items, ItemQueries, seconds),
        RecallClient(users, UserQueries, seconds),
        strategies := RecallClient(users, StrategyQueries, seconds),
        seconds,
        sales,
    )
    built = BuiltStrategies(strategies, sales)
    database = parse_url(options.database_url)
    rules = PolledDocument(
        database, RULES, ActiveRules, copy := DiskCopy(database, options.rules_copy)
    )
    details = PolledDocument(database, DETAILS, DetailsIndex)
    readiness = Readiness(database)
    store = open_store(options.store_url)
    live, reads = LiveGeneration(store, CONTACTS, FORMAT), StoreReads(CONTACTS)
    contacts = ContactRanks(Pages(live, Cache(CONTACTS, options.cache_bytes), reads, seconds))
    await live.poll()

    async def unready() -> list[str]:
        # A mixer that has never served contacts needs no way to the store.
        lost = [CONTACTS] if reads.breaker.is_open else []
        lost += await readiness.faults()
        if rules.value is None or rules.needs_mending:
            lost.append(f"rules ({rules.trouble})")
        return await mixer.unready() + sales.unready() + await events.unready() + lost

    access = _access(options)
    events = EventRoutes(options, access, lambda: rules.value)
    lists = mixer_routes(mixer, rules, details, access)
    routes = {
        **lists,
        **rule_routes(database, copy, sales.is_category, built.why_not_built, rules.refresh),
        **sales_routes(sales),
        **contact_routes(contacts, options.q2_header),
        **events.routes,
        **(shop.routes(lists[DETAILS_PATH]) if options.demo_shop else {}),
        **generations.routes(store),
        **pages.routes(access, options.sign_in_code),
        **status_routes(unready),
        "/openapi.json": Deferred(_openapi).route(lambda route: route),
    }
    log = RequestLog(options.log_requests)
    site = Site(routes, log, access, options.max_requests, _api())
    listener = socket.socket(fileno=settings.listener)
    with closing(reads):
        async with (
            items.followed(),
            users.followed(),
            rules.followed(),  # before any request, which might else list what is hidden
            host_http(listener, site),
            sales.followed(),
            details.followed(),
            following(CONTACTS, live, reads),
        ):
            await until_told_to_stop()


def _access(options: ServeOptions) -> Access:
    return Access(
        Admin(options.admin_token, [options.host, *options.allowed_hosts]),
        options.api_keys,
        options.server_keys,
        options.allowed_origins,
        needs_key=bool(options.api_keys),
        trusts_network=options.trusts_network,
    )


def _api() -> Api:
    """/q2 has a reply of its own for a malformed request, and ignores unknown parameters."""
    listed = query_parameters(openapi_document(_WITH_ROUTES))
    strict = {path: listed[path] for path in listed if path.startswith(("/api/", "/admin/"))}
    strict[TRACE_PATH] = strict[RECOMMEND_PATH]
    return Api(("/api/", Q2), for_pages=(RECOMMEND_PATH,), collector=EVENTS, parameters=strict)


def _openapi() -> Route:
    from tinyrec.events.status import Pipeline
    from tinyrec.experiments.results import LiveResults
    from tinyrec.readers.events import Event

    return constant(openapi_document(_WITH_ROUTES, (*_SCHEMAS, Event, LiveResults, Pipeline)))


def _sales_ranks(options: ServeOptions) -> SalesRanks:
    url, pinned = parse_url(options.database_url), options.now
    if pinned is None:
        live = LiveStandings(url, time.time, options.retain_days)
    else:
        live = LiveStandings(url, lambda: pinned, retain_days=None)
    if not options.redis_url:
        return SalesRanks(live, None)
    from tinyrec.sales.redis_mirror import Mirror

    return SalesRanks(live, Mirror(options.redis_url, pinned))
