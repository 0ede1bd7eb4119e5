"""The kinds of rule and the slot, as they are stored and sent, and what each must be like."""

import re
from collections.abc import Callable, Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from hbase_schema.rows import NO_SHOP
from protos.constants import MAX_DEGREE, MAX_ID_BYTES
from tinyrec.ranking.lists import DEGREE, LIST_LENGTH
from tinyrec.serving.arguments import invalid
from tinyrec.serving.routes import defined_as

_Place = Annotated[int, Meta(ge=1, le=LIST_LENGTH)]

IsCategory = Callable[[str], bool]
"""True of an empty name too. It raises ServiceError if there is no catalog."""

MAX_PINS = 10_000

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


class _Rule(
    Struct, frozen=True, gc=False, kw_only=True, tag_field="kind", forbid_unknown_fields=True
):
    slot: str = ""
    """Empty for a rule that holds everywhere."""

    @property
    def key(self) -> tuple[object, ...]:
        """A new rule replaces one with the same key."""
        return type(self), self.slot


class Hide(_Rule, frozen=True, tag="hide"):
    itemid: str
    shopid: str = ""
    """Empty for every shop."""
    list: str = ""
    """The list that it came in, if any."""

    @property
    def key(self) -> tuple[object, ...]:
        return Hide, self.slot, self.itemid, self.shopid, self.list


class HideShop(_Rule, frozen=True, tag="hide_shop"):
    shopid: str

    @property
    def key(self) -> tuple[object, ...]:
        return HideShop, self.slot, self.shopid


class Beside(Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    itemid: str
    shopid: str = NO_SHOP


class Pin(_Rule, frozen=True, tag="pin"):
    itemid: str
    shopid: str = NO_SHOP
    position: _Place = 1
    beside: Beside | None = None
    """Only in requests for this item."""

    @property
    def key(self) -> tuple[object, ...]:
        return Pin, self.slot, self.itemid, self.shopid, self.beside


class Category(_Rule, frozen=True, tag="category"):
    category: str = ""
    """Empty for that of the requested item."""


class Cap(_Rule, frozen=True, tag="cap"):
    per_shop: _Place = 1


class DropClicked(_Rule, frozen=True, tag="drop_clicked"):
    pass


class SlotOptions(Struct, frozen=True, gc=False, kw_only=True, forbid_unknown_fields=True):
    strategy: Annotated[str, defined_as("StrategyName")] = DEGREE
    limit: _Place = 10
    min_degree: Annotated[int, Meta(ge=1, le=MAX_DEGREE)] = 1
    period: Literal["day", "week", "month"] = "day"
    fill: bool = False
    details: bool = True
    off: bool = False
    filter: str = ""
    boost: tuple[str, ...] = ()
    cap: tuple[str, ...] = ()
    repeats: bool = False

    @property
    def by_name(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in SlotOptions.__struct_fields__}

    def differences(self, others: "Iterable[SlotOptions]") -> list[str]:
        """The names of the options in which any of them differs from these."""
        each = [other.by_name for other in others]
        return [name for name, own in self.by_name.items() if any(o[name] != own for o in each)]


class Slot(SlotOptions, frozen=True, tag_field="kind", tag="slot"):
    name: str

    @classmethod
    def named(cls, name: str, options: SlotOptions) -> "Slot":
        return cls(name, **structs.asdict(options))


class SlotSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """All that a slot's editor holds."""

    options: SlotOptions
    pins: Annotated[tuple[Pin, ...], Meta(max_length=MAX_PINS)] = ()
    """The slot's own, oldest first."""


Rule = Hide | HideShop | Pin | Category | Cap | DropClicked


def check_name(name: str, of: str) -> None:
    if not _NAME.fullmatch(name):
        article = "an" if of[0] in "aeiou" else "a"
        raise invalid(
            f"{name[:80]!r} cannot name {article} {of}: use up to 64 letters, digits, "
            "'.', '-' and '_', and start with a letter or a digit"
        )


def check_rule(rule: Rule, is_category: IsCategory) -> None:
    match rule:
        case Hide():
            _check_ids(itemid=rule.itemid, shopid=rule.shopid or None)
            if rule.list:
                check_name(rule.list, "list")
        case HideShop():
            _check_ids(shopid=rule.shopid)
        case Pin():
            for item in filter(None, [rule, rule.beside]):
                _check_ids(itemid=item.itemid, shopid=item.shopid)
        case Category() if not is_category(rule.category):
            raise invalid(f"the catalog has no category {rule.category[:200]!r}")


def _check_ids(**ids: str | None) -> None:
    for name, value in ids.items():
        if value is not None and (not 0 < len(value.encode()) <= MAX_ID_BYTES or "\0" in value):
            raise invalid(f"{name} must be 1 to {MAX_ID_BYTES} bytes long, with no NUL")
