"""Every rule, slot and experiment, the ways to change them, and the listing that shows them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from hbase_schema.rows import NO_SHOP
from tinyrec.ids import Item
from tinyrec.rules.experiments import Design, Experiment
from tinyrec.rules.kinds import (
    MAX_PINS,
    Beside,
    Cap,
    Category,
    DropClicked,
    Hide,
    HideShop,
    Pin,
    Rule,
    Slot,
    SlotOptions,
    SlotSettings,
    check_name,
)
from tinyrec.serving.arguments import invalid
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.storage.database.records import Document

Record = Rule | Slot | Experiment
RULES = Document[Record]("rules", Record)

MAX_RULES = 500_000
MAX_SLOTS = 1_000
MAX_EXPERIMENTS = 10_000


class HiddenList(Struct, frozen=True):
    name: str
    slot: str
    items: int


class Change(Struct, frozen=True):
    """A rule that was replaced is among the removed."""

    added: list[Rule]
    removed: list[Rule]

    @property
    def counts(self) -> dict[str, int]:
        return {"added": len(self.added), "removed": len(self.removed)}


class Rulebook:
    def __init__(self, records: Sequence[Record]) -> None:
        self.slots = {one.name: one for one in records if isinstance(one, Slot)}
        self.experiments = {one.name: one for one in records if isinstance(one, Experiment)}
        self.rules = [one for one in records if not isinstance(one, (Slot, Experiment))]

    @property
    def records(self) -> list[Record]:
        return [*self.slots.values(), *self.experiments.values(), *self.rules]

    @property
    def running(self) -> dict[str, Experiment]:
        """By slot."""
        return {one.slot: one for one in self.experiments.values() if not one.stopped_at}

    @property
    def served(self) -> list[tuple[str, SlotOptions]]:
        """Each slot's options, and those of the variants that are running on it."""
        tested = ((slot, v.options) for slot, one in self.running.items() for v in one.variants)
        return [*self.slots.items(), *tested]

    @property
    def lists(self) -> list[HiddenList]:
        sizes = Counter((r.list, r.slot) for r in self.rules if isinstance(r, Hide) and r.list)
        return [HiddenList(*names, items) for names, items in sorted(sizes.items())]

    def in_list(self, name: str, slot: str) -> list[Rule]:
        return [r for r in self.rules if isinstance(r, Hide) and (r.list, r.slot) == (name, slot)]

    def page_of(self, rules: list[Rule], offset: int, limit: int | None) -> "Listing":
        return Listing(rules[offset:][:limit], len(rules), self.lists)

    def slot(self, name: str) -> Slot:
        if name not in self.slots:
            raise no_such_slot(name)
        return self.slots[name]

    def set_slot(self, slot: Slot) -> Change:
        check_name(slot.name, "slot")
        if slot != self.slots.get(slot.name):
            self._check_untested(slot.name)
        self.slots[slot.name] = slot
        _check_count(len(self.slots), MAX_SLOTS, "slots")
        return Change([], [])

    def settings_of(self, name: str) -> SlotSettings:
        options = SlotOptions(**self.slot(name).by_name)  # type: ignore[arg-type]
        pins = (rule for rule in self.rules if isinstance(rule, Pin) and rule.slot == name)
        return SlotSettings(options, tuple(pins))

    def edit_slot(self, name: str, was: SlotSettings | None, new: SlotSettings) -> None:
        """Replace a slot's options and pins, unless someone has changed them from `was`.

        `was` is None for a slot that must not exist yet.
        """
        pins = tuple({pin.key: pin for pin in (replace(p, slot=name) for p in new.pins)}.values())
        stored = self.settings_of(name) if name in self.slots else None
        if stored == SlotSettings(new.options, pins):
            return
        if stored != was:
            fate = "changed" if stored else "removed"
            since = f"someone has {fate} the slot {name} since it was opened"
            raise invalid(f"nothing was saved: {since if was else f'the name {name} is taken'}")
        self.set_slot(Slot.named(name, new.options))
        if pins != (was.pins if was else ()):
            self._drop(lambda rule: isinstance(rule, Pin) and rule.slot == name)
            self.change(add=pins)

    def remove_slot(self, name: str) -> Change:
        """Its rules go with it."""
        self._check_untested(name)
        del self.slots[self.slot(name).name]
        return Change([], self._drop(lambda rule: rule.slot == name))

    def experiment(self, name: str) -> Experiment:
        if name not in self.experiments:
            message = f"there is no experiment {name!r}; see `tinyrec experiments list`"
            raise ServiceError(Code.NOT_FOUND, message)
        return self.experiments[name]

    def start(self, design: Design, now: datetime) -> Experiment:
        if design.name in self.experiments:  # its events would pass for the new one's
            raise invalid(f"the name {design.name} has been used; give each experiment a new one")
        self._check_untested(design.slot)
        self.experiments[design.name] = Experiment.designed(design, self.slot(design.slot), now)
        _check_count(len(self.experiments), MAX_EXPERIMENTS, "experiments")
        return self.experiments[design.name]

    def stop(self, name: str, promote: str | None, now: datetime) -> Experiment:
        """One that is stopped already can still have a variant promoted."""
        experiment = self.experiment(name)
        self.experiments[name] = replace(
            experiment,
            stopped_at=experiment.stopped_at or now,
            promoted=promote or experiment.promoted,
        )
        if promote:
            options = experiment.promoted_options(promote)
            self.set_slot(replace(self.slot(experiment.slot), **options))
        return self.experiments[name]

    def change(
        self, add: Sequence[Rule] = (), remove: Sequence[Rule] = (), exact: bool = False
    ) -> Change:
        """With `exact`, a rule in `remove` takes only its equal, and not all it stands for."""
        self._check_slots(rule.slot for rule in [*add, *remove])
        return self._replace(frozenset(remove).__contains__ if exact else _any_of(remove), add)

    def set_list(self, name: str, slot: str, items: Iterable[tuple[str, str]]) -> Change:
        """`items` are by shop and item, and take the place of those that the list had."""
        check_name(name, "list")
        self._check_slots([slot])
        return self._replace(
            lambda rule: isinstance(rule, Hide) and (rule.list, rule.slot) == (name, slot),
            [Hide(itemid, shopid, name, slot=slot) for shopid, itemid in items],
        )

    def remove_list(self, name: str, slot: str) -> Change:
        if not (change := self.set_list(name, slot, [])).removed:
            where = f" in the slot {slot}" if slot else ""
            raise ServiceError(Code.NOT_FOUND, f"there is no list {name!r}{where}")
        return change

    def _replace(self, is_unwanted: Callable[[Rule], bool], add: Sequence[Rule]) -> Change:
        """A rule that is there already keeps its place, and is no change."""
        new = {rule.key: rule for rule in add}

        def goes(rule: Rule) -> bool:
            if new.get(key := rule.key) == rule:
                del new[key]
                return False
            return key in new or is_unwanted(rule)

        change = Change(removed=self._drop(goes), added=list(new.values()))
        self.rules += change.added
        _check_count(len(self.rules), MAX_RULES, "rules, counting each hidden item")
        _check_count(sum(isinstance(rule, Pin) for rule in self.rules), MAX_PINS, "pins")
        return change

    def _drop(self, goes: Callable[[Rule], bool]) -> list[Rule]:
        kept: list[Rule] = []
        dropped: list[Rule] = []
        for rule in self.rules:
            (dropped if goes(rule) else kept).append(rule)
        self.rules = kept
        return dropped

    def _check_untested(self, slot: str) -> None:
        if running := self.running.get(slot):
            raise invalid(f"the experiment {running.name} is running on {slot}; stop it first")

    def _check_slots(self, names: Iterable[str]) -> None:
        for name in set(names) - {""}:
            self.slot(name)


def no_such_slot(name: str) -> ServiceError:
    return ServiceError(Code.NOT_FOUND, f"there is no slot {name!r}; see `tinyrec slots list`")


def _any_of(removals: Sequence[Rule]) -> Callable[[Rule], bool]:
    """To unhide an item takes it out of every list, and out of every shop if none is named."""
    keys = {rule.key for rule in removals}
    itemids = {rule.itemid for rule in removals if isinstance(rule, Hide)}

    def is_named(rule: Rule) -> bool:
        if not isinstance(rule, Hide):
            return rule.key in keys
        # In data without shops, `7` and `0:7` are one item.
        return rule.itemid in itemids and any(
            Hide(rule.itemid, shopid, name, slot=rule.slot).key in keys
            for shopid in (rule.shopid or NO_SHOP, "")
            for name in (rule.list, "")
        )

    return is_named


def _check_count(count: int, most: int, what: str) -> None:
    if count > most:
        raise invalid(f"there may be {most:,} {what}, and this would make {count:,}")


class Listing(Struct, frozen=True):
    rules: list[Rule]
    total: int
    lists: list[HiddenList]


def listing(
    rulebook: Rulebook, about: str = "", offset: int = 0, limit: int | None = None
) -> Listing:
    """With `about`, only the rules that name this id, and those of the lists too."""
    if about:
        rules = [rule for rule in rulebook.rules if about in _ids(rule)]
    else:
        rules = [rule for rule in rulebook.rules if not (isinstance(rule, Hide) and rule.list)]
    return rulebook.page_of(rules[::-1], offset, limit)


def _ids(rule: Rule) -> tuple[str, ...]:
    shopid, itemid = getattr(rule, "shopid", ""), getattr(rule, "itemid", "")
    return shopid, itemid, f"{shopid}:{itemid}"


def touching(rulebook: Rulebook, items: Sequence[Item]) -> list[Rule]:
    """The rules, newest first, that name one of these items or its shop, or that hold for all."""

    def names_one(named: Hide | Pin | Beside) -> bool:
        return any(
            named.itemid == itemid and (not (shopid and named.shopid) or named.shopid == shopid)
            for shopid, itemid in items
        )

    def touches(rule: Rule) -> bool:
        match rule:
            case Hide():
                return rule.itemid in itemids and names_one(rule)
            case Pin():
                return names_one(rule) or (rule.beside is not None and names_one(rule.beside))
            case HideShop():
                return any(rule.shopid == item.shopid for item in items)
        return True

    itemids = {item.itemid for item in items}
    return list(filter(touches, reversed(rulebook.rules)))


def still_hiding(rulebook: Rulebook, items: Iterable[Item]) -> list[Rule]:
    """The rules, of any slot, that hide one of these items."""
    shops_of: dict[str, set[str]] = defaultdict(set)
    for item in items:
        shops_of[item.itemid].add(item.shopid)
    shops = set[str]().union(*shops_of.values())

    def hides_one(rule: Rule) -> bool:
        if isinstance(rule, Hide) and rule.itemid in shops_of:
            return not rule.shopid or not shops_of[rule.itemid].isdisjoint([rule.shopid, ""])
        return isinstance(rule, HideShop) and rule.shopid in shops

    return list(filter(hides_one, rulebook.rules))


def in_words(rule: Rule) -> str:
    return _what(rule) + _where(rule.slot)


def list_in_words(hidden: HiddenList) -> str:
    return f"hide the list {hidden.name}, of {hidden.items:,}{_where(hidden.slot)}"


def _where(slot: str) -> str:
    return f", in the slot {slot}" if slot else ""


def _what(rule: Rule) -> str:
    match rule:
        case Hide():
            bare = f":{rule.itemid}" if ":" in rule.itemid else rule.itemid  # as `unhide` takes it
            item = Item(rule.shopid, rule.itemid) if rule.shopid else f"{bare} in every shop"
            return f"hide {item}" + (f", by the list {rule.list}" if rule.list else "")
        case HideShop():
            return f"hide all of shop {rule.shopid}"
        case Pin():
            beside = (
                f" beside {Item(rule.beside.shopid, rule.beside.itemid)}" if rule.beside else ""
            )
            return f"pin {Item(rule.shopid, rule.itemid)} at position {rule.position}{beside}"
        case Category():
            return f"keep to the category {rule.category or 'of the requested item'}"
        case Cap():
            return f"list at most {rule.per_shop} of each shop"
        case DropClicked():
            return "drop what the user has clicked"
