"""Ids that name a group of the catalog, and so stand for its variants.

A shop's pages name a product, and its orders name a size or a colour.
"""

from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from mixer.filters import ShopAndItem
from mixer.request import Request
from protos.columns_pb2 import ColumnResult, Columns
from protos.constants import MAX_CANDIDATES
from tinyrec.ids import Item
from tinyrec.ranking.lists import BOUGHT_TOGETHER, CART_ITEMS

if TYPE_CHECKING:
    from tinyrec.catalog.catalog import Catalog


class Groups(NamedTuple):
    given: list[ShopAndItem]
    heads: dict[ShopAndItem, ShopAndItem]
    """By variant, the given item that stands for it."""

    def in_place_of_variants(self, result: ColumnResult, adds_up: bool) -> ColumnResult:
        """A group takes its best variant's place and reason. If it `adds_up`, so do the scores."""
        if not self.heads:
            return result
        old, new, given = result.items, Columns(), set(self.given)
        places: dict[ShopAndItem, int] = {}
        for at, listed in enumerate(zip(old.shopids, old.itemids, strict=True)):
            named = dict.fromkeys([listed, self.heads.get(listed, listed)])
            for name in filter(given.__contains__, named):
                if name not in places:
                    places[name] = len(places)
                    new.shopids.append(name[0])
                    new.itemids.append(name[1])
                    new.degrees.extend(old.degrees[at : at + 1])
                    new.scores.extend(old.scores[at : at + 1])
                    new.reasons.extend(old.reasons[at : at + 1])
                elif adds_up:
                    new.scores[places[name]] += old.scores[at]
        return ColumnResult(items=new)


def with_variants_in_cart(request: Request, catalog: "Catalog | None") -> Request:
    """What is ordered with a group is what is ordered with its variants."""
    if not (catalog and request.itemid and request.strategy.name == BOUGHT_TOGETHER):
        return request
    if not (variants := catalog.variants_of([request.item], CART_ITEMS)):
        return request
    own = (Item(request.shopid, itemid) for itemid in variants[0])
    return replace(request, cart=(*own, *request.cart))


def with_variants_to_rank(request: Request, catalog: "Catalog | None") -> tuple[Request, Groups]:
    """The request that the sources get: its items, and after them its groups' variants."""
    given = [item.with_shop for item in request.items]
    if not (catalog and (variants := catalog.variants_of(given, MAX_CANDIDATES - len(given)))):
        return request, Groups(list(given), {})
    items, heads, others = list(request.items), dict[ShopAndItem, ShopAndItem](), []
    for place, itemids in variants.items():
        if not catalog.row_of(*given[place]):  # the group is no item, so a variant shows for it
            items[place] = items[place]._replace(itemid=itemids[0])
        own = [items[place]._replace(itemid=itemid) for itemid in itemids]
        heads |= dict.fromkeys((item.with_shop for item in own), items[place].with_shop)
        others += own
    groups = Groups([item.with_shop for item in items], heads)
    return replace(request, items=list(dict.fromkeys(items + others))), groups
