"""Whether a strategy is built, as a command sees it in the store and the database."""

from contextlib import closing
from functools import partial

from hbase_schema.rows import CLICKS
from mixer.parameters import slot_criteria
from mixer.sources import STRATEGIES
from tinyrec.catalog.schema import NO_CATALOG
from tinyrec.catalog.state import CatalogState
from tinyrec.catalog.stored_catalog import read_state as read_catalog_state
from tinyrec.ranking.lists import DEGREE
from tinyrec.rules.kinds import SlotOptions
from tinyrec.rules.needed_strategies import KnownStrategies
from tinyrec.sales.ledger import read_state
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.stores.urls import open_store


def stored_strategies(store_url: str, database_url: str) -> KnownStrategies:
    def check_criteria(options: SlotOptions) -> None:
        if options.filter or options.boost or options.cap:
            slot_criteria(options, _catalog(database_url).schema)

    reason = partial(why_not_built, store_url, database_url)
    return KnownStrategies(STRATEGIES, reason, check_criteria)


def why_not_built(store_url: str, database_url: str, name: str) -> str:
    """What is missing, and how to build it. It is empty for a strategy that is built."""
    if not (strategy := STRATEGIES.get(name)):
        return f"this release has no strategy {name}"
    if strategy.needs_sales:
        with closing(Database(parse_url(database_url))) as database, database.reading() as reading:
            if not read_state(reading).batch:
                return "no sales are loaded. Run `tinyrec sales load`"
    if strategy.needs_catalog and not _catalog(database_url).revision:
        return NO_CATALOG
    if not strategy.built_with:
        return ""
    store = open_store(store_url)
    if not (live := store.catalog(CLICKS).live):
        return f"{store} holds no clicks. Run `tinyrec build`, or give the servers' --store"
    if missing := sorted(set(strategy.built_with) - {DEGREE, *live.summary.get("strategies", ())}):
        return f"run `tinyrec build` again, with {' and '.join(missing)} among its --strategies"
    return ""


def _catalog(database_url: str) -> CatalogState:
    with closing(Database(parse_url(database_url))) as database:
        return read_catalog_state(database)
