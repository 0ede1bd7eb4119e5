"""What a mailing's lists are made from. All but the histories are read once, at its start."""

import time
from contextlib import closing
from dataclasses import dataclass

from hbase_schema.rows import CLICKS, FORMAT
from mixer.parameters import RequestContext, parse_request
from mixer.request import Request
from mixer.sources import STRATEGIES
from tinyrec.catalog.catalog import Catalog, read_catalog
from tinyrec.catalog.schema import NO_SCHEMA
from tinyrec.catalog.stored_catalog import read_state
from tinyrec.rules.active_rules import ActiveRules
from tinyrec.rules.kinds import SlotOptions
from tinyrec.rules.rulebook import Rulebook
from tinyrec.rules.stored_rules import read_rulebook
from tinyrec.sales.live_standings import LiveStandings
from tinyrec.sales.service import SalesRanks
from tinyrec.serving.arguments import Arguments, invalid
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.urls import Url
from tinyrec.storage.database.versions import migrate
from tinyrec.storage.stores.live_generation import LiveGeneration, Snapshot
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.mailing.rows import Layout, RowWriter


@dataclass(frozen=True, kw_only=True)
class Mailing:
    arguments: Arguments
    """Those of each request, less the userid."""
    context: RequestContext
    catalog: Catalog | None
    sales: SalesRanks | None
    snapshot: Snapshot | None
    store_url: str
    database_url: Url
    layout: Layout
    longest: int
    """The most items that a list may have."""
    has_variants: bool
    max_per_item: int
    """0 is no limit."""

    @classmethod
    def of(
        cls,
        slot: str,
        limit: int | None,
        layout: Layout,
        max_per_item: int,
        database: Database,
        store_url: str,
        now: float | None,
    ) -> "Mailing":
        """`limit` takes the place of the slot's. `now` pins the clock of the best sellers."""
        served = _options_served(rulebook := read_rulebook(database), slot)
        migrate(database)
        catalog = _catalog_of(database)
        needs_sales = any(STRATEGIES[one.strategy].needs_sales for one in served)
        limits = {one.limit for one in served}
        # The writer adds the details, since it can remember them as text.
        given = {
            "slot": slot,
            "details": False,
            "limit": limit or "",
            "explain": layout.has_reasons,
        }
        return cls(
            arguments={name: [str(value).encode()] for name, value in given.items()},
            context=RequestContext(
                rules=ActiveRules(rulebook.records),
                schema=catalog.state.schema if catalog else NO_SCHEMA,
            ),
            catalog=catalog,
            sales=_sales_of(database, catalog, now) if needs_sales else None,
            snapshot=LiveGeneration(open_store(store_url), CLICKS, FORMAT).refresh().opened,
            store_url=store_url,
            database_url=database.url,
            layout=layout,
            longest=limit if limit and len(limits) == 1 else max(*limits, limit or 0),
            has_variants=slot in rulebook.running,
            max_per_item=max_per_item,
        )

    def request_for(self, userid: str) -> Request:
        return parse_request({**self.arguments, "userid": [userid.encode()]}, self.context)

    def row_writer(self) -> RowWriter:
        return RowWriter(self.layout, self.catalog, self.longest, self.has_variants)


def _options_served(rulebook: Rulebook, name: str) -> list[SlotOptions]:
    """The slot's, or else those of its experiment's variants."""
    slot, experiment = rulebook.slot(name), rulebook.running.get(name)
    served: list[SlotOptions] = (
        [one.options for one in experiment.variants] if experiment else [slot]
    )
    if all(one.off for one in served):
        raise invalid(f"the slot {name} is off")
    for one in served:
        if not (strategy := STRATEGIES.get(one.strategy)):
            raise ServiceError(Code.NOT_BUILT, f"this release has no strategy {one.strategy}")
        if strategy.needs_id and "userid" not in strategy.parameters and not one.off:
            raise invalid(
                f"the slot {name} lists {one.strategy}, which needs an item. For a mailing, "
                "make one such as `tinyrec slots set weekly --strategy for_you --fill`"
            )
    return served


def _catalog_of(database: Database) -> Catalog | None:
    if not read_state(database).revision:
        return None
    with database.reading() as connection:
        return read_catalog(connection)


def _sales_of(database: Database, catalog: Catalog | None, now: float | None) -> SalesRanks:
    moment = time.time() if now is None else now
    with closing(LiveStandings(database.url, lambda: moment, None, lambda: catalog)) as standings:
        standings.poller.poll()
    return SalesRanks(standings, None)
