"""The best sellers of one moment, within what a request may list."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from tinyrec.catalog.selection import Selection
from tinyrec.ranking.lists import DEEPEST_LIST
from tinyrec.sales.ranks import Ranks
from tinyrec.sales.totals import LOW_HALF, PAST_EVERY_KEY, SHIFT
from tinyrec.sales.windows import LENGTHS, Ints

Seller = tuple[str, str, int]
"""Shop, item and units."""

_LISTS_KEPT = 1024
_LEADERS = 4 * DEEPEST_LIST
"""Most filters find enough among so many."""


class _Sold(NamedTuple):
    listings: Ints
    units: Ints

    def take(self, which: Ints | slice) -> "_Sold":
        return _Sold(self.listings[which], self.units[which])


class BestSellers:
    """A list is made when it is first asked for."""

    def __init__(self, ranks: Ranks) -> None:
        self._totals, self._members = ranks.totals, ranks.members
        self._leaders = LRUCache[tuple[str, str], _Sold](_LISTS_KEPT // 8)
        self._lists = LRUCache[Hashable, _Sold](_LISTS_KEPT)

    def listed(
        self, shopid: str, period: str, length: int, selection: Selection | None = None
    ) -> list[Seller]:
        """Most units first; ties go by shop and then by item, as bytes."""
        if (best := self._leaders.get((shopid, period))) is None:
            best = self._leaders[shopid, period] = self._first(self._sold(shopid, period), _LEADERS)
        if selection:
            key = shopid, period, selection.key, selection.catalog.version
            if (within := self._lists.get(key)) is None:
                within = self._passing(best, selection).take(slice(DEEPEST_LIST))
                is_short = len(within.units) < DEEPEST_LIST and len(best.units) == _LEADERS
                if is_short and selection.catalog is self._members.catalog:
                    every = self._passing(self._sold(shopid, period), selection)
                    within = self._first(every, DEEPEST_LIST)
                self._lists[key] = within
            best = within
        listings, units = best.take(slice(min(length, DEEPEST_LIST)))
        return list(zip(*self._totals.names_of(listings), units.tolist(), strict=True))

    def page(
        self, shopid: str, category: str, period: str, offset: int, limit: int
    ) -> tuple[list[Seller], int]:
        """Some of all that sold, on sale or not, and how many those are. Any thread may ask."""
        sold = self._sold(shopid, period)
        if category:
            sold = sold.take(np.flatnonzero(self._members.are_in(category, sold.listings)))
        listings, units = self._first(sold, offset + limit).take(slice(offset, None))
        shopids, itemids = self._totals.names_of(listings)
        if catalog := self._members.catalog:
            itemids = catalog.product_ids(shopids, itemids)
        return list(zip(shopids, itemids, units.tolist(), strict=True)), len(sold.units)

    def _sold(self, shopid: str, period: str) -> _Sold:
        first, end = 0, PAST_EVERY_KEY
        if shopid:
            shop = self._totals.shops.numbers.get(shopid, -1)
            first, end = shop << SHIFT, (shop + 1) << SHIFT
        sold = _Sold(*self._totals.by_shop.above_zero(first, end, list(LENGTHS).index(period)))
        catalog = self._members.catalog
        return self._by_product(sold) if catalog and catalog.has_aliases else sold

    def _by_product(self, sold: _Sold) -> _Sold:
        """Add up the SKUs of each product. One of its listings stands for all."""
        rows = self._members.rows_of(sold.listings)
        products = np.where(rows, sold.listings & ~LOW_HALF | rows, ~sold.listings)
        _, firsts, which = np.unique(products, return_index=True, return_inverse=True)
        units = np.zeros(len(firsts), np.int64)
        np.add.at(units, which, sold.units)
        return _Sold(sold.listings[firsts], units)

    def _passing(self, sold: _Sold, selection: Selection) -> _Sold:
        catalog, members = selection.catalog, self._members
        is_behind = (members.catalog, members.text_version) != (catalog, catalog.text_version)
        if is_behind and len(sold.listings) <= _LEADERS:  # for a moment after a change
            rows: Any = catalog.rows_of(*self._totals.names_of(sold.listings))
        else:
            rows = members.rows_of(sold.listings)
        named = selection.rows(rows, lambda: self._totals.names_of(sold.listings))
        return sold.take(np.flatnonzero(selection.passing(named)))

    def _first(self, sold: _Sold, count: int) -> _Sold:
        if len(sold.units) > count:
            sold = sold.take(np.flatnonzero(sold.units >= np.partition(sold.units, -count)[-count]))
        shops, shop_of = np.unique(sold.listings >> SHIFT, return_inverse=True)
        shopids = [self._totals.shops.ids[shop] for shop in shops.tolist()]
        shop_places = np.argsort(sorted(range(len(shopids)), key=shopids.__getitem__))
        item_places = self._totals.order.places[sold.listings & LOW_HALF]
        return sold.take(np.lexsort([item_places, shop_places[shop_of], -sold.units])[:count])
