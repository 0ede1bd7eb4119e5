"""The rulebook, arranged for answering requests."""

from collections import defaultdict
from collections.abc import Sequence

from mixer.items import Item
from mixer.rules.hidden import Hidden
from mixer.rules.kinds import Cap, Category, DropClicked, Hide, HideShop, Pin, Rule
from mixer.rules.receipts import Person, is_receipt
from mixer.rules.rulebook import Record, Rulebook, no_such_slot
from mixer.rules.served import ServedSlot
from mixer.spare import Spare
from mixer.splitting import Split


class Ruleset:
    """What holds in one slot, or outside any. A slot's rules add to the `wider` ones."""

    def __init__(self, rules: Sequence[Rule] = (), wider: "Ruleset | None" = None) -> None:
        others = [rule for rule in rules if not isinstance(rule, Hide | HideShop)]
        self.hidden: Hidden | None = wider.hidden if wider else None
        if len(others) < len(rules):
            self.hidden = Hidden(rules, self.hidden)
        self._wider = wider
        self._pins: dict[tuple[str, str] | None, list[Pin]] = defaultdict(list)
        for pin in (rule for rule in others if isinstance(rule, Pin)):
            self._pins[(pin.beside.shopid, pin.beside.itemid) if pin.beside else None].append(pin)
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


class InForce:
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
                split = Split(found.salt, [variant.weight for variant in found.variants])
                variant = found.variants[split.variant_of(person.id)]
                strategy = variant.options.strategy
                return {"slot": found.slot, "strategy": strategy, "variant": variant.name}
        return None


NO_RULES = InForce()
