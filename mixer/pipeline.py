"""The one way from a request to its reply. Pages, the trace and `evaluate` all take it."""

import time
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from mixer.filters import Filters
from mixer.gather import Gathered, Gatherer, Recall
from mixer.person import PersonReader, TrackedHistories
from mixer.present import present
from mixer.reply import Reply
from mixer.request import Request
from mixer.select import select
from mixer.source import Query, Strategy
from protos.recall_pb2 import StrategyQuery
from tinyrec.catalog.schema import NO_CATALOG
from tinyrec.ids import Item
from tinyrec.ranking.lists import DEEPEST_LIST
from tinyrec.sales.service import SalesRanks
from tinyrec.serving.errors import Code, ServiceError

if TYPE_CHECKING:
    from mixer.catalog_filters import CatalogFilters
    from tinyrec.catalog.catalog import Catalog
    from tinyrec.catalog.selection import Selection

_PROBE_SECONDS = 10


class Mixer:
    def __init__(
        self,
        recalls: Mapping[type[Query], Recall],
        deadline_seconds: float,
        sales: SalesRanks | None = None,
        histories: TrackedHistories | None = None,
    ) -> None:
        self._gatherer = Gatherer(recalls, sales)
        self._people = PersonReader(histories, recalls[StrategyQuery])
        self._deadline_seconds = deadline_seconds

    async def recommend(
        self, request: Request, arrived: float, catalog: "Catalog | None" = None
    ) -> Reply:
        """Read the history, gather, filter, select and present. `arrived` is on `time.monotonic`.

        The sources are first asked for little more than the page holds. If the filters use up a
        list that was cut short, they are asked again for all that they have.
        """
        if request.assignment.shows_nothing:
            nothing = Gathered([], [])
            return present(request, nothing, Filters(request, nothing, None), [], catalog)
        deadline, rules = arrived + self._deadline_seconds, request.rules
        selection, unread = _selection(request, catalog), list[str]()
        if request.needs_person:
            request, unread = await self._people.with_history(request, deadline)
        spare = 0 if rules.is_empty and not selection else rules.spare.items(request.limit)
        length = request.limit + len(request.exclude) + len(request.cart) + bool(request.slot)
        is_deep = request.trace or request.criteria.boosts
        length = DEEPEST_LIST if is_deep else min(length + spare, DEEPEST_LIST)
        as_asked, request = request, _by_products(request, catalog)
        while True:
            gathered = await self._gatherer.gather(request, length, deadline, selection)
            if request is not as_asked and gathered.is_empty:  # a build from before the catalog
                request = as_asked
                continue
            of_catalog = _catalog_classes()[1](request, selection) if selection else None
            filters = Filters(request, gathered, of_catalog)
            page = select(request, gathered.lists, filters)
            if catalog and request.fill and not selection and len(page.items) < request.limit:
                selection = _selection(request, catalog, is_needed=True)  # to fill from
                continue
            if not spare or length == DEEPEST_LIST or not page.used_up_one_cut_at(length):
                break
            rules.spare.ran_out(request.limit, spare)
            length = DEEPEST_LIST
        if spare and length < DEEPEST_LIST:
            rules.spare.was_enough()
        gathered.degraded += (name for name in unread if name not in gathered.degraded)
        return present(request, gathered, filters, page.items, catalog)

    async def why_not_built(self, strategy: Strategy) -> str:
        """It is empty for one that is built. The sources are asked, as a mixer has no store."""
        request = Request(strategy, itemid="nothing", shopid="none", userid="nobody", limit=1)
        try:
            await self._gatherer.gather(request, 1, time.monotonic() + _PROBE_SECONDS)
        except ServiceError as error:
            if error.code is Code.NOT_BUILT:
                return str(error)
            message = f"cannot tell whether {strategy.name} is built ({error}); try again"
            raise ServiceError(Code.UNAVAILABLE, message) from None
        return ""


def _selection(
    request: Request, catalog: "Catalog | None", is_needed: bool = False
) -> "Selection | None":
    """None where the catalog can drop no item, and none is drawn from it."""
    categories = request.rules.categories
    needs_catalog = request.strategy.needs_catalog or request.criteria or categories
    if catalog is None:
        if needs_catalog:
            raise ServiceError(Code.NOT_BUILT, NO_CATALOG)
        return None
    if not (needs_catalog or catalog.restricts or is_needed):
        return None
    select_from, _ = _catalog_classes()
    return select_from(catalog, request.criteria, categories, request.shopid, request.itemid)


def _by_products(request: Request, catalog: "Catalog | None") -> Request:
    """With each SKU that it names changed for its product, as a build has them."""
    names_items = request.itemid or request.recent or request.cart or request.history
    if not (catalog and catalog.has_aliases and names_items):
        return request
    named = [request.item, *(item.with_shop for item, _ in request.recent)]
    named += (item.with_shop for item in request.cart)
    named += (Item(action.shopid, action.itemid) for action in request.history)
    if (products := catalog.product_ids(*zip(*named, strict=True))) == [
        one.itemid for one in named
    ]:
        return request
    ids = iter(products)
    return replace(
        request,
        itemid=next(ids),
        recent=tuple((item._replace(itemid=next(ids)), event) for item, event in request.recent),
        cart=tuple(item._replace(itemid=next(ids)) for item in request.cart),
        history=[replace(action, itemid=next(ids)) for action in request.history],
    )


@cache
def _catalog_classes() -> "tuple[type[Selection], type[CatalogFilters]]":
    """They import numpy, which a mixer without a catalog never needs."""
    from mixer.catalog_filters import CatalogFilters
    from tinyrec.catalog.selection import Selection

    return Selection, CatalogFilters
