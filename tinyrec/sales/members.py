"""Which sold items each category holds, its descendants' included.

A *listing* is an item in one shop. Nearly always, all of an item's listings have the same
categories, and its total counts in them. Those of a *split* item differ, and count one by one.
"""

from collections import defaultdict
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tinyrec.catalog.catalog import Catalog
from tinyrec.catalog.categories import Categories
from tinyrec.catalog.columns import ALIAS, SHADOWED, UNKNOWN
from tinyrec.ranking.sorting import Ints, Mask, ranges
from tinyrec.sales.totals import LOW_HALF, SHIFT, Totals

Longs = NDArray[np.int64]

_NOTHING = np.empty(0, np.int64)
_NO_CATEGORIES = Categories([], [])
_NAMED_AT_ONCE = 20_000


class Members:
    """Never changed, though its catalog is."""

    def __init__(
        self, catalog: Catalog | None, totals: Totals, old: "Members | None" = None
    ) -> None:
        self.catalog = catalog
        self.categories = _NO_CATEGORIES
        self.placed_at = self.text_version = 0
        self.listings: Longs = _NOTHING
        """Ascending."""
        self._by_shop = totals.by_shop
        self._rows = self._set_of_item = np.empty(0, np.int32)
        self._split, self._sets_of_split = _NOTHING, _NOTHING
        self._in_category: dict[str, tuple[Ints, Longs]] = {}
        if catalog:
            self.placed_at, self.text_version = catalog.state.placed_at, catalog.text_version
            self._placements = catalog.placements
            self.categories = self._placements.categories
            self._find_rows(catalog, totals, old if old and old.catalog is catalog else None)
            self._place(catalog.columns["category"][self._rows], len(totals.items.ids))
            if old and old.catalog is catalog and old.placed_at == self.placed_at:
                self._take_over(old)

    def renewed(self, catalog: Catalog | None, totals: Totals) -> "Members":
        """Itself, if it still holds."""
        if catalog is self.catalog and (
            catalog is None
            or (
                (catalog.state.placed_at, catalog.text_version)
                == (self.placed_at, self.text_version)
                and not len(self._new_listings(totals))
            )
        ):
            self._by_shop = totals.by_shop
            return self
        return Members(catalog, totals, self)

    @property
    def has_split_items(self) -> bool:
        return bool(len(self._split))

    def rows_of(self, listings: Ints) -> Ints:
        """In the catalog."""
        rows: Ints = self._rows[self.listings.searchsorted(listings)]
        return rows

    def are_in(self, category: str, listings: Ints) -> Mask:
        """For each listing, whether it is in the category or one below it."""
        if self.catalog is None:
            return np.zeros(len(listings), bool)
        sets = self.catalog.columns["category"][self.rows_of(listings)]
        return self._placements.sets_in([category]).take(sets)

    def in_category(self, category: str) -> tuple[Ints, Longs]:
        """Its items that are not split, and its listings of those that are."""
        if (found := self._in_category.get(category)) is None:
            found = self._in_category[category] = self._find_members(category)
        return found

    def _find_members(self, category: str) -> tuple[Ints, Longs]:
        is_in, (starts, items) = self._placements.sets_in([category]), self._by_set
        sets = np.flatnonzero(is_in[: len(starts) - 1])
        whole = items[ranges(starts[sets], starts[sets + 1] - starts[sets])]
        return whole, self._split[is_in[self._sets_of_split]]

    def categories_of(self, item: int) -> dict[str, list[int]]:
        """Parents come before their children. For a split item, each has its listings there."""
        found: dict[str, list[int]] = {}
        if item < len(self._set_of_item):
            found = {name: [] for name in self._placements.lineage_of(int(self._set_of_item[item]))}
        if not found and self.has_split_items:
            start, end = self._items_of_split.searchsorted([item, item + 1])
            own = self._split[start:end].tolist(), self._sets_of_split[start:end].tolist()
            for listing, number in zip(*own, strict=True):
                for name in self._placements.lineage_of(number):
                    found.setdefault(name, []).append(listing)
        return dict(sorted(found.items(), key=lambda entry: self.categories.order[entry[0]]))

    @cached_property
    def _items_of_split(self) -> Ints:
        return self._split & LOW_HALF

    @cached_property
    def _by_set(self) -> tuple[Ints, Ints]:
        """Where each set's items start, and those."""
        items = np.flatnonzero(self._set_of_item)
        packed = np.sort(self._set_of_item[items].astype(np.int64) << SHIFT | items)
        sets = np.arange(int(self._set_of_item.max(initial=0)) + 2)
        return packed.searchsorted(sets << SHIFT), packed.astype(np.int32)

    def _new_listings(self, totals: Totals) -> Longs:
        counts, seen = totals.by_shop, self._by_shop
        keys = _NOTHING if counts is seen else counts.recent.keys
        if counts.settled is not seen.settled:
            keys = np.union1d(counts.settled.keys, keys)
        if not len(self.listings):
            return keys
        new: Longs = keys[self.listings.take(self.listings.searchsorted(keys), mode="clip") != keys]
        return new

    def _find_rows(self, catalog: Catalog, totals: Totals, old: "Members | None") -> None:
        if old is None:
            self.listings = np.union1d(totals.by_shop.settled.keys, totals.by_shop.recent.keys)
            self._rows = np.zeros(len(self.listings), np.int32)
            places = np.arange(len(self.listings))
        else:
            at = old.listings.searchsorted(new := old._new_listings(totals))
            self.listings, self._rows = (
                np.insert(old.listings, at, new),
                np.insert(old._rows, at, 0),
            )
            places = at + np.arange(len(at))
            if old.text_version != self.text_version:
                places = np.flatnonzero(catalog.flags[self._rows] & (UNKNOWN | SHADOWED | ALIAS))
        for start in range(0, len(places), _NAMED_AT_ONCE):
            some = places[start : start + _NAMED_AT_ONCE]
            self._rows[some] = catalog.rows_of(*totals.names_of(self.listings[some]))

    def _take_over(self, old: "Members") -> None:
        """Its categories' members, with the items that have sold for the first time since."""
        known = len(old._set_of_item)
        is_same = np.array_equal(self._set_of_item[:known], old._set_of_item)
        if not is_same or not np.array_equal(self._split, old._split):
            return
        self._in_category, added = dict(old._in_category), defaultdict(list)
        for item, number in enumerate(self._set_of_item[known:].tolist(), known):
            for category in self._placements.lineage_of(number):
                added[category].append(item)
        for category in added.keys() & self._in_category.keys():
            whole, split = self._in_category[category]
            self._in_category[category] = (
                np.append(whole, np.array(added[category], np.int32)),
                split,
            )

    def _place(self, sets: Ints, items: int) -> None:
        item = self.listings & LOW_HALF
        self._set_of_item = np.zeros(items, np.int32)
        self._set_of_item[item] = sets
        is_split = np.zeros(items, bool)
        is_split[item[self._set_of_item[item] != sets]] = True
        self._set_of_item[is_split] = 0
        split = np.flatnonzero(is_split[item])
        split = split[np.argsort(item[split], kind="stable")]
        self._split, self._sets_of_split = self.listings[split], sets[split].astype(np.int64)
