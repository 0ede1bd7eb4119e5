"""What the catalog lets one request list, and the lists that are drawn from the catalog itself."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hbase_schema.rows import NO_SHOP
from tinyrec.catalog.catalog import Catalog
from tinyrec.catalog.columns import (
    ALIAS,
    GROUPED,
    SHADOWED,
    SHARED,
    UNAVAILABLE,
    UNDATED,
    UNKNOWN,
    id_hash,
)
from tinyrec.catalog.expressions import Criteria
from tinyrec.catalog.matching import Names, Rows, matches
from tinyrec.ranking.sorting import Ints, Mask

Family = tuple[str, int]
"""A shop, and the hash of a group or of an item that has none."""

_NEVER_DRAWN = UNAVAILABLE | ALIAS | UNKNOWN | UNDATED
_OFTEN_CHANGED = frozenset({"price", "old_price", "stock", "available"})
_SPARE = 4
_ROWS_AT_ONCE = 1 << 17


class Selection:
    """One request's filters and category rules, bound to its item."""

    def __init__(
        self,
        catalog: Catalog,
        criteria: Criteria,
        categories: Sequence[str],
        shopid: str,
        itemid: str,
    ) -> None:
        """`categories` are those of the rules, where an empty one is the requested item's."""
        self.catalog, self.criteria = catalog, criteria
        self.shopid = shopid or NO_SHOP
        """Under which an item of every shop is listed."""
        self.row = catalog.row_of(self.shopid, itemid) if itemid else 0
        self._item = Rows(catalog, self.row, lambda: ([self.shopid * bool(itemid)], [itemid]))
        find = catalog.placements.categories.find
        self._categories = [frozenset(filter(None, [find(name)])) for name in categories if name]
        if "" in categories and (own := self._item.own_categories()):
            self._categories.append(own)
        self._narrowed: list[tuple[Hashable, Callable[[Rows], Any]]] = []

    @property
    def key(self) -> Hashable:
        """Selections with the same key pass the same rows, until the catalog changes."""
        filters = self.criteria.filters
        bound = [self._item.values_of(condition.of_item) for condition in filters]
        narrowed = [key for key, _ in self._narrowed]
        shopid = self.shopid if self.catalog.has_shared else ""
        return shopid, filters, *bound, *self._categories, *narrowed

    def rows(self, rows: Ints | slice, names: Callable[[], Names] | None = None) -> Rows:
        return Rows(self.catalog, rows, names, self.shopid)

    def names_of(self, rows: Ints) -> Names:
        each = list(map(self.catalog.shown, rows.tolist()))
        return [one.shopid or self.shopid for one in each], [one.itemid for one in each]

    def in_category(self, rows: Rows) -> Any:
        """Each of these tests gives an array, or one answer for all the rows."""
        found: Any = True
        for categories in self._categories:
            found = found & rows.in_categories(categories)
        return found

    def pass_filters(self, rows: Rows) -> Any:
        found: Any = True
        for condition in self.criteria.filters:
            own = matches(condition, rows, self._item)
            found = own if found is True else found & own
        return found

    def factors(self, rows: Rows, size: int) -> NDArray[np.float64]:
        factors = np.ones(size)
        for factor, condition in self.criteria.boosts:
            factors *= np.where(matches(condition, rows, self._item), factor, 1)
        return factors

    def passing(self, rows: Rows, refused: int = UNAVAILABLE) -> Mask:
        passing: Mask = rows.column("flags") & refused == 0
        if self.criteria.filters:
            passing &= self.pass_filters(rows)
        if self._categories:
            passing &= self.in_category(rows)
        for _, test in self._narrowed:
            passing &= test(rows)
        return passing

    def drawable(self, rows: Ints | slice, allowed: int = 0) -> Mask:
        """With no shop to list it under, an item of every shop gives way to the shops' own."""
        refused = _NEVER_DRAWN | SHADOWED * (self.shopid == NO_SHOP)
        return self.passing(self.rows(rows), refused & ~allowed)

    def values_of(self, row: int, name: tuple[str, str], field: str) -> list[Any]:
        """What a cap counts. An item has no value, or one, or for categories and tags several."""
        if field in ("shop", "item"):
            return [id_hash(name[field == "item"])]
        value = Rows(self.catalog, row).field(field).tolist()
        if field in self.catalog.sets:
            return self.catalog.sets[field].of(value)
        return [value] if value == value and (value or isinstance(value, float)) else []

    def is_grouped(self, row: int) -> bool:
        return bool(self.catalog.flags[row] & GROUPED)

    def of_shop(self, shopid: str) -> "Selection":
        wanted = np.uint64(id_hash(shopid))
        return self._with(("shop", shopid), lambda rows: rows.field("shop") == wanted)

    def as_in(self, shopid: str) -> "Selection":
        """With the items of every shop listed under this one."""
        other = copy(self)
        other.shopid = shopid
        return other

    def without_shared(self) -> "Selection":
        """Less the items of every shop."""
        return self._with("own", lambda rows: rows.column("flags") & SHARED == 0)

    def of_rows(self, wanted: Ints) -> "Selection":
        is_wanted = np.zeros(len(self.catalog.flags), bool)
        is_wanted[wanted] = True
        return self._with(("of", hash(wanted.tobytes())), lambda rows: is_wanted[rows.rows])

    def without_rows(self, unwanted: Iterable[int]) -> "Selection":
        is_wanted = np.ones(len(self.catalog.flags), bool)
        is_wanted[list(numbers := frozenset(unwanted))] = False
        return self._with(("rows", hash(numbers)), lambda rows: is_wanted[rows.rows])

    def without_values(self, field: str, unwanted: Iterable[Any]) -> "Selection":
        """They are as `values_of` gives them."""
        values = frozenset(unwanted)

        def test(rows: Rows) -> Any:
            if field in self.catalog.sets:
                return ~rows.have_any(field, values)
            own = rows.field(field)
            return ~np.isin(own, np.array(list(values), own.dtype))

        version = self.catalog.version if field in _OFTEN_CHANGED else None
        return self._with((field, values, version), test) if values else self

    def without_families(self, families: Iterable[Family]) -> "Selection":
        unwanted = frozenset(families)
        # Two hashes and their exclusive or are as good as one hash of both.
        mixed = np.array([_turned(id_hash(shop)) ^ family for shop, family in unwanted], np.uint64)
        return self._with(
            ("families", unwanted),
            lambda rows: ~np.isin(_turned(rows.field("shop")) ^ rows.column("family"), mixed),
        )

    def newest(self, count: int) -> Ints:
        """The rows that were added last, of those that may be drawn."""
        if not any(condition.fields & _OFTEN_CHANGED for condition in self.criteria.filters):
            # The search then holds through changes of stock, which come all the time.
            wanted, cache = _SPARE * count, self.catalog.until_text_change
            rows = cache.get(("newest", count, self.key), lambda: self._newest(wanted, UNAVAILABLE))
            found = rows[self.catalog.flags[rows] & UNAVAILABLE == 0]
            if len(found) >= count or len(rows) < wanted:
                return np.asarray(found[:count])
        return self._newest(count, allowed=0)

    def _newest(self, count: int, allowed: int) -> Ints:
        recency, rows = self.catalog.columns["recency"], self.catalog.newest()
        for some in rows[: 8 * count], rows:
            found = some[self.drawable(some, allowed)]
            if len(found) >= count or len(some) == self.catalog.size:
                return np.asarray(found[:count], np.int32)
        found = rows[:0]
        for start in range(0, self.catalog.size, _ROWS_AT_ONCE):
            part = slice(start, min(start + _ROWS_AT_ONCE, self.catalog.size))
            found = np.append(found, start + np.flatnonzero(self.drawable(part, allowed)))
            if len(found) > count:
                found = found[np.argpartition(recency[found], -count)[-count:]]
        return np.asarray(found[np.argsort(recency[found])[::-1]], np.int32)

    def _with(self, key: Hashable, test: Callable[[Rows], Any]) -> "Selection":
        narrower = copy(self)
        narrower._narrowed = [*self._narrowed, (key, test)]
        return narrower


def _turned(hashes: Any) -> Any:
    """So that a shop and an item with one id do not cancel out."""
    return hashes >> 1
