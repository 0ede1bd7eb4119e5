"""The rulebook, arranged for answering requests."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from math import ceil

from protos.columns_pb2 import Columns
from tinyrec.ids import Item
from tinyrec.rules.kinds import (
    Cap,
    Category,
    DropClicked,
    Hide,
    HideShop,
    Pin,
    Rule,
    Slot,
    SlotSettings,
)
from tinyrec.rules.rulebook import Record, Rulebook, no_such_slot
from tinyrec.rules.variants import Person, ServedSlot, VariantSplit, is_receipt

_EVERY_SHOP = ""
_LISTS_REMEMBERED = 80_000

_STEP = 5
"""Lists are cached by their length, so there must be few lengths."""
_LEAST_SHARE = 0.05
_GROWTH, _DECAY = 1.1, 0.9993
"""It settles where fewer than one list in a hundred runs out."""


class Hidden:
    """The items that some rules hide, with those that the `wider` rules hide."""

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
        self._remembered: dict[int, tuple[int, ...]] = {}

    def places_in(self, columns: Columns, may_come_again: bool) -> Sequence[int]:
        """Where a list's hidden items are, from the last to the first.

        To look up each item in a large set misses the processor's cache each time, which adds a
        tenth to a request. So a list that may come again is remembered by a keyed hash of it.
        """
        if not may_come_again:
            return self._places(columns.shopids[:], columns.itemids[:])
        key = hash(columns.SerializeToString())
        if (found := self._remembered.get(key)) is None:
            if len(self._remembered) >= _LISTS_REMEMBERED:
                self._remembered.clear()
            found = self._remembered[key] = self._places(columns.shopids[:], columns.itemids[:])
        return found

    def _places(self, shopids: Sequence[str], itemids: Sequence[str]) -> tuple[int, ...]:
        if self._shops or self._wider:
            suspects = set(itemids)
        elif not (suspects := self._itemids.intersection(itemids)):
            return ()
        places = [
            place
            for place, itemid in enumerate(itemids)
            if itemid in suspects and self.holds(shopids[place], itemid)
        ]
        return tuple(reversed(places))

    def holds(self, shopid: str, itemid: str) -> bool:
        if itemid in self._itemids and (
            itemid in self._by_shop.get(shopid, ()) or itemid in self._everywhere
        ):
            return True
        return shopid in self._shops or bool(self._wider and self._wider.holds(shopid, itemid))


class Spare:
    """Estimates how many extra items to fetch, since the rules will drop some.

    It affects only speed: a list that runs out is asked for again, whole.
    """

    def __init__(self) -> None:
        self._share = _LEAST_SHARE

    def items(self, limit: int) -> int:
        return _STEP * ceil(limit * self._share / _STEP)

    def was_enough(self) -> None:
        self._share = max(self._share * _DECAY, _LEAST_SHARE)

    def ran_out(self, limit: int, items: int) -> None:
        """A batch runs out all at once, and that says no more than that `items` were too few."""
        self._share = max(self._share, min(self._share * _GROWTH, (items + _STEP) / limit))


class Ruleset:
    """What holds in one slot, or outside any. A slot's rules add to the `wider` ones."""

    def __init__(self, rules: Sequence[Rule] = (), wider: "Ruleset | None" = None) -> None:
        others = [rule for rule in rules if not isinstance(rule, Hide | HideShop)]
        self.hidden: Hidden | None = wider.hidden if wider else None
        if len(others) < len(rules):
            self.hidden = Hidden(rules, self.hidden)
        self._wider = wider
        self._pins = _by_item_beside(rule for rule in others if isinstance(rule, Pin))
        self._limits: list[Rule] = [rule for rule in others if not isinstance(rule, Pin)]
        self._limits += wider._limits if wider else []
        self.categories = [rule.category for rule in self._limits if isinstance(rule, Category)]
        self.cap = min((rule.per_shop for rule in self._limits if isinstance(rule, Cap)), default=0)
        self.drops_clicked = any(isinstance(rule, DropClicked) for rule in self._limits)
        self.only_hides: bool = not others and (wider is None or wider.only_hides)
        """As it does when it has no rule at all."""
        self.is_empty = self.only_hides and not self.hidden
        self.spare = Spare()

    def pins(self, beside: Item) -> list[Pin]:
        """The narrower first, and then the older."""
        own = [*self._pins.get(beside, ()), *self._pins.get(None, ())]
        return own + self._wider.pins(beside) if self._wider else own

    def with_pins(self, pins: Iterable[Pin]) -> "Ruleset":
        """A copy that has these in place of its own."""
        other = copy(self)
        other._pins, other.only_hides, other.is_empty = _by_item_beside(pins), False, False
        return other


def _by_item_beside(pins: Iterable[Pin]) -> dict[tuple[str, str] | None, list[Pin]]:
    found: dict[tuple[str, str] | None, list[Pin]] = defaultdict(list)
    for pin in pins:
        found[(pin.beside.shopid, pin.beside.itemid) if pin.beside else None].append(pin)
    return found


class ActiveRules:
    """One version of the whole rulebook."""

    def __init__(self, records: Sequence[Record] = ()) -> None:
        rulebook = Rulebook(records)
        by_slot: dict[str, list[Rule]] = defaultdict(list)
        for rule in rulebook.rules:
            by_slot[rule.slot].append(rule)
        self.everywhere = Ruleset(by_slot[""])
        running = rulebook.running
        self._slots = {
            name: (ServedSlot(slot, running.get(name)), Ruleset(by_slot[name], self.everywhere))
            for name, slot in rulebook.slots.items()
        }
        self._experiments = rulebook.experiments

    def slot(self, name: str) -> tuple[ServedSlot, Ruleset]:
        if name not in self._slots:
            raise no_such_slot(name)
        return self._slots[name]

    def with_slot(self, name: str, settings: SlotSettings) -> "ActiveRules":
        """A copy for a preview, in which that slot has these settings and no experiment."""
        own = self._slots[name][1] if name in self._slots else Ruleset((), self.everywhere)
        served = ServedSlot(Slot.named(name, settings.options), None)
        other = copy(self)
        other._slots = {name: (served, own.with_pins(settings.pins))}
        return other

    def has_slot(self, name: str) -> bool:
        return name in self._slots

    def has_experiment(self, name: str) -> bool:
        return name in self._experiments

    def served_with(
        self, experiment: str, receipt: str, visitorid: str, userid: str
    ) -> dict[str, str] | None:
        """The slot, strategy and variant of that person's reply, if the receipt is of one."""
        found = self._experiments[experiment]
        for person in Person(visitorid, is_visitor=True), Person(userid, is_visitor=False):
            if person.id and is_receipt(receipt, found.salt, person):
                split = VariantSplit(found.salt, [variant.weight for variant in found.variants])
                variant = found.variants[split.variant_of(person.id)]
                strategy = variant.options.strategy
                return {"slot": found.slot, "strategy": strategy, "variant": variant.name}
        return None


NO_RULES = ActiveRules()
