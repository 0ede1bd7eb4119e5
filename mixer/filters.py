"""The second step: which items of a source's list a request may have, and why not the others."""

from collections.abc import Container, Iterator, Set
from itertools import repeat
from operator import attrgetter
from typing import TYPE_CHECKING

from msgspec import Struct

from hbase_schema.rows import NO_SHOP
from mixer.gather import Gathered, SourceList
from mixer.reply import Cause, Recommendation
from mixer.request import Request
from tinyrec.rules.kinds import Pin
from tinyrec.serving.arguments import invalid

if TYPE_CHECKING:
    from mixer.catalog_filters import CatalogFilters
    from tinyrec.catalog.selection import Family

ShopAndItem = tuple[str, str]
LeftOut = dict[tuple[str, ShopAndItem], Cause]
"""By source and item."""

_name_of = attrgetter("shopid", "itemid")


class Taken(Struct, frozen=True, gc=False):
    """What other lists have used up."""

    items: Set[ShopAndItem] = frozenset()
    families: "Set[Family]" = frozenset()
    """No variant in these may be listed either."""


NOTHING_TAKEN = Taken()


class Filters:
    """One request's filters. They look at an item only when the page has room for it."""

    __slots__ = ("_request", "_taken", "_unwanted", "catalog", "left_out")

    def __init__(
        self,
        request: Request,
        gathered: Gathered,
        catalog: "CatalogFilters | None",
        taken: Taken = NOTHING_TAKEN,
    ) -> None:
        self.left_out: LeftOut = {}
        """It is whole only for a request that asks for an explanation."""
        self._request, self._taken = request, taken.items
        self.catalog = catalog
        self._unwanted: dict[ShopAndItem, Cause] = {}
        if request.slot or request.exclude or request.cart or request.drops_clicked:
            _check_shops(request, gathered.lists)
            self._unwanted = _unwanted(request)
            if catalog and catalog.selection.catalog.has_aliases:
                self._unwanted |= catalog.of_products(self._unwanted)

    def ban_on(self, name: ShopAndItem) -> Cause | None:
        """What keeps an item out of every list, and out of the pins too."""
        if hidden := self._request.rules.hidden:
            skus = self.catalog.skus_of(name) if self.catalog else ()
            if hidden.holds(*name) or (skus and all(hidden.holds(name[0], sku) for sku in skus)):
                return Cause.HIDDEN
        return self._unwanted.get(name) or (Cause.TAKEN if name in self._taken else None)

    def pinned_by(self, pin: Pin) -> ShopAndItem:
        """A pin of a SKU is one of its product."""
        name = pin.shopid, pin.itemid
        return self.catalog.product_of(name) if self.catalog else name

    def passing(
        self, found: SourceList, listed: Container[ShopAndItem]
    ) -> Iterator[Recommendation]:
        """The items that pass, in order, less those that are listed by the time they come up."""
        min_degree, catalog = self._request.min_degree, self.catalog
        has_bans = self._unwanted or self._taken or self._request.rules.hidden
        judged = catalog.judged(found) if catalog else zip(found.items(), repeat(None))
        for item, objection in judged:
            name = item.shopid, item.itemid
            if has_bans and (cause := self.ban_on(name)):
                self.left_out[item.source, name] = cause
            elif item.degree and item.degree < min_degree:
                self.left_out[item.source, name] = Cause.MIN_DEGREE
            elif name in listed:
                continue
            elif objection:
                self.left_out[item.source, name] = objection
            else:
                yield item

    def first_passing(self, found: SourceList, count: int) -> list[Recommendation] | None:
        """The pipeline's one shortcut: the first `count` of `passing`, with no step for each item.

        It gives None, for the long way to be taken, if anything but hiding may drop one of them.
        """
        request = self._request
        if request.explain or self.catalog or found.source.skips_looked_at:
            return None
        if (least := request.min_degree) > 1 and any(n < least for n in found.result.items.degrees):
            return None
        if hidden := request.rules.hidden:
            gone = hidden.places_in(found.result.items, found.source.lists_repeat)
            items = list(found.items(count + len(gone)))
            for place in gone:
                del items[place : place + 1]
            del items[count:]
        else:
            items = list(found.items(count))
        for banned in self._unwanted.keys(), self._taken:
            if banned and not banned.isdisjoint(map(_name_of, items)):
                return None
        return items


def _unwanted(request: Request) -> dict[ShopAndItem, Cause]:
    unwanted: dict[ShopAndItem, Cause] = {}
    if request.drops_clicked:
        seen = map(_name_of, request.history)
        unwanted |= dict.fromkeys([*seen, *request.looked_at], Cause.CLICKED)
    if request.slot:
        unwanted[request.shopid or NO_SHOP, request.itemid] = Cause.REQUESTED
    for item in request.cart:
        unwanted[item.with_shop] = Cause.CART
    for item in request.exclude:
        unwanted[item.with_shop] = Cause.EXCLUDE
    return unwanted


def _check_shops(request: Request, lists: list[SourceList]) -> None:
    """Refuse an unwanted item that lacks its shop, since it would be listed all the same."""
    drops_clicked = request.drops_clicked
    if request.exclude and not all(item.shopid for item in request.exclude):
        fault = "exclude must be SHOP:ITEM"
    elif not all(item.shopid for item in request.cart):
        fault = "cart must be SHOP:ITEM"
    elif request.itemid and not request.shopid and (request.slot or drops_clicked):
        fault = "itemid needs a shopid"
    elif drops_clicked and not all(item.shopid for item, _ in request.recent):
        fault = "recent must be SHOP:ITEM"
    else:
        return
    if any(shopid != NO_SHOP for found in lists for shopid in set(found.result.items.shopids[:])):
        raise invalid(f"this data has shops, so {fault}")
