"""The catalog's part in filtering: stock, variants, filters, boosts and caps."""

from collections import Counter
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any

import numpy as np

from mixer.filters import NOTHING_TAKEN, ShopAndItem, Taken
from mixer.gather import SourceList
from mixer.reply import Cause, Recommendation
from mixer.request import Request
from tinyrec.catalog.catalog import Catalog
from tinyrec.catalog.columns import UNAVAILABLE, UNKNOWN, id_hash
from tinyrec.catalog.matching import Rows
from tinyrec.catalog.selection import Family, Selection
from tinyrec.ranking.sorting import Ints, Mask

Judged = tuple[Recommendation, Cause | None]


class CatalogFilters:
    """For one page. It remembers the variants and the capped values that the page has."""

    def __init__(
        self, request: Request, selection: Selection, taken: Taken = NOTHING_TAKEN
    ) -> None:
        self.selection = selection
        self.rows: dict[ShopAndItem, int] = {}
        """Of the items that it has looked at."""
        self.factors: dict[tuple[str, ShopAndItem], float] = {}
        """By source and item, for those that are boosted."""
        self._request, self._taken = request, taken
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

    def skus_of(self, name: ShopAndItem) -> tuple[str, ...]:
        if not self._catalog.has_aliases:
            return ()
        return self._catalog.shown(self.rows.get(name) or self._catalog.row_of(*name)).skus

    def of_products(self, causes: dict[ShopAndItem, Cause]) -> dict[ShopAndItem, Cause]:
        return dict(zip(self._products_of(list(causes)), causes.values(), strict=True))

    def judged(self, found: SourceList) -> Iterator[Judged]:
        """Its items, by boosted score. A SKU becomes its product.

        Those that are kept out come too, with the cause, only if an explanation is wanted.
        """
        size, request = len(found.result.items.itemids), self._request
        # Most pages are full long before the list ends, and a shared list's rows are known.
        is_whole = request.criteria.boosts or found.source.is_shared
        first = size if is_whole else 2 * request.limit + 10
        if size:
            yield from self._judged(found, 0, first)
        if size > first:
            yield from self._judged(found, first, size)

    def judge_all(self, names: list[ShopAndItem]) -> list[tuple[Cause | None, float]]:
        """For each of some products, what keeps it out of a list, and its boost."""
        shopids, itemids = zip(*names, strict=True)
        rows = self._catalog.rows_of(shopids, itemids)
        self.rows.update(zip(names, rows.tolist(), strict=True))
        named = self.selection.rows(rows, lambda: (shopids, itemids))
        causes = self._causes(named, self.selection.passing(named))
        return list(zip(causes, self.selection.factors(named, len(rows)).tolist(), strict=True))

    def name_as_judged(self, found: SourceList) -> None:
        """Give a list the names that `judge_all` had: no SKUs, and a shop for a shared item."""
        size = len(found.result.items.itemids)
        if not (size and (self._catalog.has_aliases or found.source.draw)):
            return
        rows = self._rows_of(found, 0, size)
        if self._catalog.has_aliases:
            self._name_products(found, 0, rows)
        if found.source.draw:
            shop_of = {row: shopid for (shopid, _), row in self.rows.items()}
            found.result.items.shopids[:] = [shop_of.get(row, "") for row in rows.tolist()]

    def ban_on_pin(self, name: ShopAndItem) -> Cause | None:
        rows = self._catalog.rows_of([name[0]], [name[1]])
        self.rows[name] = row = int(rows[0])
        if not self._catalog.is_available(row):
            return Cause.UNAVAILABLE if row else Cause.NOT_IN_CATALOG
        named = self.selection.rows(rows, lambda: ([name[0]], [name[1]]))
        if not np.all(self.selection.pass_filters(named)):
            return Cause.FILTER
        return self._ban_on_family(name, row, self._family(name, row))

    def admit(self, name: ShopAndItem, beats_caps: bool = False) -> Cause | None:
        """Count an item as listed, or else say why it cannot be."""
        family = self._family(name, row := self.rows[name])
        if cause := self._ban_on_family(name, row, family):
            return cause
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

    def families_of(self, names: Iterable[ShopAndItem]) -> list[Family]:
        """Of items that it has admitted."""
        return [self._family(name, self.rows[name]) for name in names]

    def narrowed(self, selection: Selection, page: list[Recommendation]) -> Selection:
        """Less all that was looked at, and all that the page has no more room for."""
        families = [*self._listed, *self._taken.families, *filter(None, [self._requested])]
        rows = list(self.rows.values())
        if taken := self._taken.items:
            rows += self._catalog.rows_of(*zip(*taken, strict=True)).tolist()
        selection = selection.without_rows(rows).without_families(families)
        for most, field, counts in self._capped:
            selection = selection.without_values(field, (v for v in counts if counts[v] >= most))
        if cap := self._request.rules.cap:
            shops = Counter(item.shopid for item in page)
            full = (id_hash(shopid) for shopid, count in shops.items() if count >= cap)
            selection = selection.without_values("shop", full)
        return selection

    def _judged(self, found: SourceList, start: int, stop: int) -> Iterator[Judged]:
        selection, explains = self.selection, self._request.explain
        rows = self._rows_of(found, start, stop)
        if self._catalog.has_aliases:
            self._name_products(found, start, rows)
        columns, source = found.result.items, found.source.name
        shopids, itemids, degrees = columns.shopids, columns.itemids, columns.degrees[start:stop]
        scores = () if degrees else columns.scores
        named = selection.rows(rows, lambda: (shopids[start:stop], itemids[start:stop]))
        passing = selection.passing(named)
        places = np.arange(len(rows)) if explains else passing.nonzero()[0]
        factors = None
        if selection.criteria.boosts:
            factors = selection.factors(named, len(rows))
            boosted = factors * (degrees or scores[start:stop] or 1)
            places = places[np.argsort(-boosted[places], kind="stable")]
        causes = self._causes(named, passing) if explains else None
        for place, row in zip(places.tolist(), rows[places].tolist(), strict=True):
            name = shopid, itemid = shopids[start + place], itemids[start + place]
            self.rows[name] = row
            if factors is not None and factors[place] != 1:
                self.factors[source, name] = factors.item(place)
            if degrees:
                item = Recommendation(itemid, shopid, degrees[place], source)
            else:
                score = scores[start + place] if scores else None
                item = Recommendation(itemid, shopid, None, source, score)
            yield item, causes[place] if causes else None

    def _rows_of(self, found: SourceList, start: int, stop: int) -> Ints:
        columns, catalog = found.result.items, self._catalog

        def look_up() -> Ints:
            return catalog.rows_of(columns.shopids[start:stop], columns.itemids[start:stop])

        if not found.source.is_shared:
            return look_up()
        return catalog.until_text_change.get(hash(columns.SerializeToString()), look_up)

    def _causes(self, rows: Rows, passing: Mask) -> list[Cause | None]:
        flags = rows.column("flags")
        in_category = np.broadcast_to(self.selection.in_category(rows), len(passing))
        return list(map(_cause, passing.tolist(), flags.tolist(), in_category.tolist()))

    def _name_products(self, found: SourceList, start: int, rows: Ints) -> None:
        part = slice(start, start + len(rows))
        itemids = found.result.items.itemids[part]
        if (products := self._catalog.product_ids_at(rows, itemids)) != itemids:
            found.result = copy(found.result)  # other requests may share it
            found.result.items.itemids[part] = products

    def _products_of(self, names: list[ShopAndItem]) -> list[ShopAndItem]:
        shopids = [shopid for shopid, _ in names]
        products = self._catalog.product_ids(shopids, [itemid for _, itemid in names])
        return list(zip(shopids, products, strict=True))

    def _family(self, name: ShopAndItem, row: int) -> Family:
        return name[0], self._families[row] if row else id_hash(name[1])

    def _ban_on_family(self, name: ShopAndItem, row: int, family: Family) -> Cause | None:
        """A requested item that has no group is left to the strategy, as without a catalog."""
        if family in self._listed or (
            family == self._requested
            and (name[1] != self._request.itemid or self.selection.is_grouped(row))
        ):
            return Cause.VARIANT
        return Cause.TAKEN if family in self._taken.families else None


def _cause(passes: bool, flags: int, is_in_category: bool) -> Cause | None:
    if passes:
        return None
    if flags & UNAVAILABLE:
        return Cause.NOT_IN_CATALOG if flags & UNKNOWN else Cause.UNAVAILABLE
    return Cause.FILTER if is_in_category else Cause.CATEGORY
