"""One list in the making: how deep its sources are asked, and when they are asked again."""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from mixer.filters import NOTHING_TAKEN, Filters, Taken
from mixer.gather import Asked, Gathered, Gatherer
from mixer.groups import with_variants_in_cart
from mixer.reply import Recommendation
from mixer.request import Request
from mixer.select import select
from tinyrec.catalog.schema import NO_CATALOG
from tinyrec.ids import Item
from tinyrec.ranking.lists import DEEPEST_LIST
from tinyrec.serving.errors import Code, ServiceError

if TYPE_CHECKING:
    from mixer.catalog_filters import CatalogFilters
    from tinyrec.catalog.catalog import Catalog
    from tinyrec.catalog.selection import Selection


class Chosen(NamedTuple):
    """A list's items, with what they were chosen from."""

    request: Request
    gathered: Gathered
    filters: Filters
    items: list[Recommendation]


class Draft:
    """Its sources are asked as soon as it is made, so several drafts wait only once.

    They are first asked for little more than the list holds. If the filters use up a source's list
    that was cut short, they are asked again for all that they have.
    """

    def __init__(
        self,
        gatherer: Gatherer,
        request: Request,
        catalog: "Catalog | None",
        deadline: float,
        most_taken: int = 0,
    ) -> None:
        """`most_taken` is how many of its items other lists may take first."""
        self._gatherer, self._catalog, self._deadline = gatherer, catalog, deadline
        self._request = self._as_asked = request
        if request.assignment.shows_nothing:
            return
        self._selection = selection_for(request, catalog)
        rules = request.rules
        may_drop = self._selection or not rules.is_empty
        self._spare = rules.spare.items(request.limit) if may_drop else 0
        length = request.limit + len(request.exclude) + len(request.cart) + bool(request.slot)
        length += most_taken + self._spare
        is_deep = request.trace or request.criteria.boosts
        self._length = DEEPEST_LIST if is_deep else min(length, DEEPEST_LIST)
        self._request = with_variants_in_cart(by_products(request, catalog), catalog)
        self._asked = self._ask()

    async def choose(self, taken: Taken = NOTHING_TAKEN) -> Chosen:
        """Gather, filter and select. It is called once."""
        if (request := self._request).assignment.shows_nothing:
            nothing = Gathered([], [])
            return Chosen(request, nothing, Filters(request, nothing, None), [])
        asked, spare = self._asked, self._spare
        while True:
            gathered = await self._gatherer.gather(request, asked)
            if request is not self._as_asked and gathered.is_empty:  # a build with no catalog
                request = self._request = self._as_asked
            else:
                filters = filters_for(request, gathered, self._selection, taken)
                page = select(request, gathered.lists, filters)
                is_short = len(page.items) < request.limit
                if is_short and request.fill and self._catalog and not self._selection:
                    self._selection = selection_for(request, self._catalog, is_needed=True)
                elif (
                    spare and self._length < DEEPEST_LIST and page.used_up_one_cut_at(self._length)
                ):
                    request.rules.spare.ran_out(request.limit, spare)
                    self._length = DEEPEST_LIST
                else:
                    break
            asked = self._ask()
        if spare and self._length < DEEPEST_LIST:
            request.rules.spare.was_enough()
        return Chosen(request, gathered, filters, page.items)

    def _ask(self) -> list[Asked]:
        return self._gatherer.ask(self._request, self._length, self._deadline, self._selection)


def selection_for(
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


def filters_for(
    request: Request,
    gathered: Gathered,
    selection: "Selection | None",
    taken: Taken = NOTHING_TAKEN,
) -> Filters:
    of_catalog = _catalog_classes()[1](request, selection, taken) if selection else None
    return Filters(request, gathered, of_catalog, taken)


def by_products(request: Request, catalog: "Catalog | None") -> Request:
    """With each SKU that it names changed for its product, as a build has them."""
    names_items = request.itemid or request.recent or request.cart or request.history
    if not (catalog and catalog.has_aliases and (names_items or request.items)):
        return request
    named = [request.item, *(item.with_shop for item, _ in request.recent)]
    named += (item.with_shop for item in (*request.cart, *request.items))
    named += (Item(action.shopid, action.itemid) for action in request.history)
    products = catalog.product_ids(*zip(*named, strict=True))
    if products == [one.itemid for one in named]:
        return request
    ids = iter(products)
    return replace(
        request,
        itemid=next(ids),
        recent=tuple((item._replace(itemid=next(ids)), event) for item, event in request.recent),
        cart=tuple(item._replace(itemid=next(ids)) for item in request.cart),
        items=[item._replace(itemid=next(ids)) for item in request.items],
        history=[replace(action, itemid=next(ids)) for action in request.history],
    )


@cache
def _catalog_classes() -> "tuple[type[Selection], type[CatalogFilters]]":
    """They import numpy, which a mixer without a catalog never needs."""
    from mixer.catalog_filters import CatalogFilters
    from tinyrec.catalog.selection import Selection

    return Selection, CatalogFilters
