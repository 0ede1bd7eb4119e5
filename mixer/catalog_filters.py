"""The catalog's part in filtering: stock, variants, filters, boosts and caps."""

from collections import Counter
from collections.abc import Callable, Iterator
from copy import copy
from itertools import repeat
from typing import Any

import numpy as np

from mixer.gather import SourceList
from mixer.reply import Cause, Recommendation
from mixer.request import Request
from tinyrec.catalog.catalog import Catalog
from tinyrec.catalog.columns import UNAVAILABLE, id_hash
from tinyrec.catalog.selection import Family, Selection

ShopAndItem = tuple[str, str]
Judged = tuple[Recommendation, Cause | None]


class CatalogFilters:
    """For one page. It remembers the variants and the capped values that the page has."""

    def __init__(self, request: Request, selection: Selection) -> None:
        self.selection = selection
        self.rows: dict[ShopAndItem, int] = {}
        """Of the items that it has looked at."""
        self.factors: dict[tuple[str, ShopAndItem], float] = {}
        """By source and item, for those that are boosted."""
        self._request = request
        self._catalog: Catalog = selection.catalog
        self._families = self._catalog.columns["family"].data
        self._listed: set[Family] = set()
        self._capped = [(most, field, Counter[Any]()) for most, field in request.criteria.caps]
        self._requested = self._family(request.item, selection.row) if request.itemid else None
        if cart := [item.with_shop for item in request.cart]:
            rows = self._catalog.rows_of(*zip(*cart, strict=True)).tolist()
            self._listed.update(map(self._family, cart, rows))

    def product_of(self, name: ShopAndItem) -> ShopAndItem:
        """For a SKU, the name of its product."""
        return self._products_of([name])[0] if self._catalog.has_aliases else name

    def of_products(self, causes: dict[ShopAndItem, Cause]) -> dict[ShopAndItem, Cause]:
        return dict(zip(self._products_of(list(causes)), causes.values(), strict=True))

    def judged(
        self, found: SourceList, is_banned: Callable[[ShopAndItem], Any]
    ) -> Iterator[Judged]:
        """Its items, by boosted score, each with what keeps it out. A SKU becomes its product."""
        size, request = len(found.result.items.itemids), self._request
        # Most pages are full long before the list ends.
        first = size if request.criteria.boosts else 2 * request.limit + 10
        yield from self._judged(found, 0, first, is_banned)
        if size > first:
            yield from self._judged(found, first, size, is_banned)

    def ban_on_pin(self, name: ShopAndItem) -> Cause | None:
        rows = self._catalog.rows_of([name[0]], [name[1]])
        self.rows[name] = row = int(rows[0])
        if self._catalog.flags[row] & UNAVAILABLE:
            return Cause.UNAVAILABLE
        named = self.selection.rows(rows, lambda: ([name[0]], [name[1]]))
        if not np.all(self.selection.pass_filters(named)):
            return Cause.FILTER
        return Cause.VARIANT if self._is_variant(name, row, self._family(name, row)) else None

    def admit(self, name: ShopAndItem, beats_caps: bool = False) -> Cause | None:
        """Count an item as listed, or else say why it cannot be."""
        family = self._family(name, row := self.rows[name])
        if self._is_variant(name, row, family):
            return Cause.VARIANT
        if self._capped:
            values = [self.selection.values_of(row, name, field) for _, field, _ in self._capped]
            caps = list(zip(self._capped, values, strict=True))
            is_over = any(counts[one] >= most for (most, _, counts), own in caps for one in own)
            if is_over and not beats_caps:
                return Cause.CAP
            for (_, _, counts), own in caps:
                counts.update(own)
        self._listed.add(family)
        return None

    def narrowed(self, selection: Selection, page: list[Recommendation]) -> Selection:
        """Less all that was looked at, and all that the page has no more room for."""
        families = [*self._listed, *filter(None, [self._requested])]
        selection = selection.without_rows(self.rows.values()).without_families(families)
        for most, field, counts in self._capped:
            selection = selection.without_values(field, (v for v in counts if counts[v] >= most))
        if cap := self._request.rules.cap:
            shops = Counter(item.shopid for item in page)
            full = (id_hash(shopid) for shopid, count in shops.items() if count >= cap)
            selection = selection.without_values("shop", full)
        return selection

    def _judged(
        self, found: SourceList, start: int, stop: int, is_banned: Callable[[ShopAndItem], Any]
    ) -> Iterator[Judged]:
        columns, selection = found.result.items, self.selection
        shopids, itemids = columns.shopids[start:stop], columns.itemids[start:stop]
        numbers = self._catalog.rows_of(shopids, itemids)
        rows = numbers.tolist()
        if self._catalog.has_aliases:
            self._name_products(found, start, rows, is_banned)
            itemids = found.result.items.itemids[start:stop]
        named = selection.rows(numbers, lambda: (shopids, itemids))
        judged: Any = zip(
            found.items(start, stop),
            rows,
            named.column("flags").tolist(),
            _each(selection.in_category(named)),
            _each(selection.pass_filters(named)),
            strict=False,
        )
        if selection.criteria.boosts:
            judged = self._by_boosted_score(list(judged), selection.factors(named, len(rows)))
        for item, row, flags, is_in_category, passes in judged:
            self.rows[item.shopid, item.itemid] = row
            if flags & UNAVAILABLE:
                yield item, Cause.UNAVAILABLE
            elif not is_in_category:
                yield item, Cause.CATEGORY
            else:
                yield item, None if passes else Cause.FILTER

    def _by_boosted_score(self, judged: list[Any], factors: Any) -> list[Any]:
        scores = []
        for (item, *_), factor in zip(judged, factors.tolist(), strict=True):
            if factor != 1:
                self.factors.setdefault((item.source, (item.shopid, item.itemid)), factor)
            scores.append(factor * (item.degree or item.score or 0))
        return [judged[n] for n in sorted(range(len(judged)), key=lambda n: -scores[n])]

    def _name_products(
        self, found: SourceList, start: int, rows: list[int], is_banned: Callable[..., Any]
    ) -> None:
        """A SKU that is itself hidden or excluded keeps its name, and is dropped under it."""
        hashes, columns = self._catalog.columns["item"].data, found.result.items
        names = zip(columns.shopids[start:], columns.itemids[start:], strict=True)
        skus = [
            (place, row)
            for place, (row, name) in enumerate(zip(rows, names, strict=False), start)
            if row and hashes[row] != id_hash(name[1]) and not is_banned(name)
        ]
        if skus:
            found.result = copy(found.result)  # other requests may share it
            for place, row in skus:
                found.result.items.itemids[place] = self._catalog.shown(row).itemid

    def _products_of(self, names: list[ShopAndItem]) -> list[ShopAndItem]:
        shopids = [shopid for shopid, _ in names]
        products = self._catalog.product_ids(shopids, [itemid for _, itemid in names])
        return list(zip(shopids, products, strict=True))

    def _family(self, name: ShopAndItem, row: int) -> Family:
        return name[0], self._families[row] if row else id_hash(name[1])

    def _is_variant(self, name: ShopAndItem, row: int, family: Family) -> bool:
        """A requested item that has no group is left to the strategy, as without a catalog."""
        if family in self._listed:
            return True
        return family == self._requested and (
            name[1] != self._request.itemid or self.selection.is_grouped(row)
        )


def _each(answers: Any) -> Any:
    """From an array, or from one answer for all."""
    return answers.tolist() if isinstance(answers, np.ndarray) and answers.ndim else repeat(answers)
