"""The ways in which several lists share the items: on one page, and in one mailing."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mixer.draft import Chosen
from mixer.filters import ShopAndItem, Taken
from mixer.request import Request
from tinyrec.ranking.lists import DEEPEST_LIST

if TYPE_CHECKING:
    from tinyrec.catalog.catalog import Catalog
    from tinyrec.catalog.selection import Family


class OnePage:
    """No item is in two lists, nor are two variants. A pinned item waits for its own list."""

    def __init__(self, requests: Sequence[Request], catalog: "Catalog | None") -> None:
        self._limits = [request.limit for request in requests]
        self._items, self._families = set[ShopAndItem](), set["Family"]()
        pins = [_pinned(request, catalog) for request in requests]
        self._kept_from = [
            {name: family for later in pins[place + 1 :] for name, family in later.items()}
            for place in range(len(pins))
        ]
        for kept, own in zip(self._kept_from, pins, strict=True):
            for name in own:
                kept.pop(name, None)

    def most_taken(self, place: int) -> int:
        return sum(self._limits[:place]) + len(self._kept_from[place])

    def taken(self, place: int) -> Taken:
        if not (kept := self._kept_from[place]):
            return Taken(self._items, self._families)
        return Taken(self._items | kept.keys(), self._families.union(filter(None, kept.values())))

    def add(self, chosen: Chosen) -> None:
        names = [(item.shopid, item.itemid) for item in chosen.items]
        self._items.update(names)
        if catalog := chosen.filters.catalog:
            self._families.update(catalog.families_of(names))


class ListsPerItem:
    """An item is in at most so many lists, and the earlier lists get it. 0 is no limit."""

    def __init__(self, most: int) -> None:
        self._most, self._lists = most, Counter[ShopAndItem]()
        self._full = set[ShopAndItem]()

    def most_taken(self, place: int) -> int:
        return DEEPEST_LIST if self._most else 0

    def taken(self, place: int) -> Taken:
        return Taken(self._full)

    def add(self, chosen: Chosen) -> None:
        for item in chosen.items if self._most else ():
            self._lists[name := (item.shopid, item.itemid)] += 1
            if self._lists[name] == self._most:
                self._full.add(name)


def _pinned(request: Request, catalog: "Catalog | None") -> "dict[ShopAndItem, Family | None]":
    """The products that a list is likely to pin, each with its family if there is a catalog."""
    if request.rules.only_hides or request.assignment.shows_nothing:
        return {}
    pins = [pin for pin in request.rules.pins(request.item) if pin.position <= request.limit]
    shopids, itemids = [pin.shopid for pin in pins], [pin.itemid for pin in pins]
    if not (catalog and pins):
        return dict.fromkeys(zip(shopids, itemids, strict=True))
    rows = catalog.rows_of(shopids, itemids)
    names = zip(shopids, catalog.product_ids_at(rows, itemids), strict=True)
    families = zip(shopids, catalog.columns["family"][rows].tolist(), strict=True)
    return dict(zip(names, families, strict=True))
