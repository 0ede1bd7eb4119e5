"""The sales and the catalog as recommendations use them: best sellers, and who is in a category."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tinyrec.ranking.lists import DEEPEST_LIST
from tinyrec.sales.members import LOW_HALF, SHIFT
from tinyrec.sales.ranks import Ranks
from tinyrec.sales.windows import LENGTHS

Seller = tuple[str, str, int]
"""Shop, item and units."""
Wanted = tuple[frozenset[str], ...]
"""An item must be in some category of each set."""

_PAST_EVERY_KEY = (1 << 63) - 1
_LISTS_KEPT = 1024


class BestSellers:
    """Of one moment. A list is made when it is first asked for."""

    def __init__(self, ranks: Ranks) -> None:
        self.ranks = ranks
        self._lists: dict[tuple[str, str, Wanted], list[Seller]] = {}

    def listed(self, shopid: str, period: str, wanted: Wanted) -> list[Seller]:
        """Most units first; ties go by shop and then by item, as bytes."""
        if (key := (shopid, period, wanted)) not in self._lists:
            if len(self._lists) >= _LISTS_KEPT:
                self._lists.clear()
            self._lists[key] = self._rank(*key)
        return self._lists[key]

    def wanted(self, categories: Sequence[str], beside: str) -> Wanted:
        """An unknown category holds nothing. An item that has none restricts nothing."""
        find = self.ranks.members.categories.find
        named = [frozenset(filter(None, [find(name)])) for name in categories if name]
        own = self._narrowest_of(beside) if "" in categories else None
        return (*named, own) if own else tuple(named)

    def test_of(self, wanted: Wanted) -> Callable[[str], bool]:
        return partial(self._is_in, wanted)

    def _is_in(self, wanted: Wanted, itemid: str) -> bool:
        categories = self.ranks.categories_of(itemid)
        return not any(some.isdisjoint(categories) for some in wanted)

    def _narrowest_of(self, itemid: str) -> frozenset[str]:
        lineages, every = self.ranks.members.categories.lineages, self.ranks.categories_of(itemid)
        return frozenset(every).difference(*(lineages[name][:-1] for name in every))

    def _rank(self, shopid: str, period: str, wanted: Wanted) -> list[Seller]:
        totals, first, end = self.ranks.totals, 0, _PAST_EVERY_KEY
        if shopid:
            if (shop := totals.shops.numbers.get(shopid)) is None:
                return []
            first, end = shop << SHIFT, (shop + 1) << SHIFT
        keys, sold = totals.by_shop.above_zero(first, end, list(LENGTHS).index(period))
        for some in wanted:
            is_member = np.zeros(len(totals.items.ids), bool)
            for category in some:
                is_member[self.ranks.members.items_in(category)] = True
            kept = is_member.take(keys & LOW_HALF)
            keys, sold = keys[kept], sold[kept]
        if len(sold) > DEEPEST_LIST:
            kept = sold >= np.partition(sold, -DEEPEST_LIST)[-DEEPEST_LIST]
            keys, sold = keys[kept], sold[kept]
        shops, shop_of = np.unique(keys >> SHIFT, return_inverse=True)
        shopids = [totals.shops.ids[shop] for shop in shops.tolist()]
        shop_places = np.argsort(sorted(range(len(shopids)), key=shopids.__getitem__))
        items = keys & LOW_HALF
        best = np.lexsort([totals.order.places[items], shop_places[shop_of], -sold])[:DEEPEST_LIST]
        columns = (column[best].tolist() for column in (shop_of, items, sold))
        return [(shopids[s], totals.items.ids[i], n) for s, i, n in zip(*columns, strict=True)]
