"""Which items of a list are hidden."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from mixer.rules.kinds import Hide, HideShop, Rule
from protos.columns_pb2 import Columns

_EVERY_SHOP = ""
_LISTS_REMEMBERED = 80_000


class Hidden:
    def __init__(self, rules: Iterable[Rule], wider: "Hidden | None" = None) -> None:
        self._wider = wider
        self._shops: set[str] = set()
        self._by_shop: dict[str, set[str]] = defaultdict(set)
        for rule in rules:
            if isinstance(rule, Hide):
                self._by_shop[rule.shopid].add(rule.itemid)
            elif isinstance(rule, HideShop):
                self._shops.add(rule.shopid)
        self._itemids = set[str]().union(*self._by_shop.values())
        self._everywhere = self._by_shop.pop(_EVERY_SHOP, set())
        self._remembered: dict[int, bytes] = {}

    def places_in(self, columns: Columns) -> Sequence[int]:
        """`places`, for a list that may well come again.

        To look up each item in a large set misses the processor's cache each time, which adds a
        tenth to a request. So a list is known by the 64-bit keyed hash of its bytes.
        """
        key = hash(columns.SerializeToString())
        if (found := self._remembered.get(key)) is None:
            if len(self._remembered) >= _LISTS_REMEMBERED:
                self._remembered.clear()
            found = bytes(self.places(columns.shopids[:], columns.itemids[:]))
            self._remembered[key] = found
        return found

    def places(self, shopids: Sequence[str], itemids: Sequence[str]) -> list[int]:
        """Where the hidden ones are, from the last to the first."""
        if self._shops or self._wider:
            suspects = set(itemids)
        elif not (suspects := self._itemids.intersection(itemids)):
            return []
        return [
            place
            for place, itemid in enumerate(itemids)
            if itemid in suspects and self.holds(shopids[place], itemid)
        ][::-1]

    def holds(self, shopid: str, itemid: str) -> bool:
        if itemid in self._itemids and (
            itemid in self._by_shop.get(shopid, ()) or itemid in self._everywhere
        ):
            return True
        return shopid in self._shops or bool(self._wider and self._wider.holds(shopid, itemid))
