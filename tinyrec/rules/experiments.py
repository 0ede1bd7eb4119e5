"""An experiment on a slot: as it is asked for, and as it is stored."""

import re
import secrets
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from tinyrec.rules.kinds import Slot, SlotOptions, check_name
from tinyrec.serving.arguments import invalid

MAX_VARIANTS = 10

MainMetric = Literal[
    "all_orders", "all_revenue", "conversion", "clicks", "item_ctr", "impression_ctr"
]
"""None is of credited orders, on which a variant could win by diverting purchases."""

_OF_THE_LIST = ("clicks", "item_ctr", "impression_ctr")


class VariantDesign(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    weight: Annotated[int, Meta(ge=1, le=10_000)] = 1
    options: dict[str, Any] = {}
    """Those that differ from the slot's."""


class Design(Struct, frozen=True, forbid_unknown_fields=True):
    """The first variant is the control."""

    name: str
    slot: str
    variants: tuple[VariantDesign, ...]
    metric: MainMetric = "all_orders"
    min_lift: Annotated[float, Meta(ge=0.001, le=1)] = 0.05


class Variant(Struct, frozen=True):
    name: str
    weight: int
    options: SlotOptions


class Experiment(Struct, frozen=True, tag_field="kind", tag="experiment"):
    name: str
    slot: str
    variants: tuple[Variant, ...]
    metric: MainMetric
    min_lift: float
    salt: str
    started_at: datetime
    stopped_at: datetime | None = None
    promoted: str | None = None

    @classmethod
    def designed(cls, design: Design, slot: Slot, now: datetime) -> "Experiment":
        _check_name(design.name, "experiment")
        variants = tuple(_variant(variant, slot) for variant in design.variants)
        if not 2 <= len(variants) <= MAX_VARIANTS:
            raise invalid(f"an experiment has 2 to {MAX_VARIANTS} variants, the control first")
        if len({variant.name for variant in variants}) < len(variants):
            raise invalid("two variants have one name")
        if any(variant.name.casefold() == "control" for variant in variants[1:]):
            raise invalid("the first variant is the control, so put the one of that name first")
        if design.metric in _OF_THE_LIST and any(variant.options.off for variant in variants):
            raise invalid(f"a variant that is off has no {design.metric}; choose another metric")
        salt = secrets.token_hex(8)
        return cls(design.name, slot.name, variants, design.metric, design.min_lift, salt, now)

    def promoted_options(self, name: str) -> dict[str, object]:
        """What promoting that variant gives the slot.

        After the stop the slot may have changed, so it gets only what the variants differ in.
        """
        options = self.variant(name).options
        if not self.stopped_at:
            return options.by_name
        tested = options.differences(variant.options for variant in self.variants)
        return {option: options.by_name[option] for option in tested}

    def variant(self, name: str) -> Variant:
        for variant in self.variants:
            if variant.name == name:
                return variant
        names = ", ".join(variant.name for variant in self.variants)
        raise invalid(f"{self.name} has no variant {name!r}; it has {names}")


def _variant(design: VariantDesign, slot: Slot) -> Variant:
    _check_name(design.name, "variant")
    names = SlotOptions.__struct_fields__
    if unknown := sorted(design.options.keys() - names):
        raise invalid(f"{unknown[0][:80]!r} is not an option of a slot: {', '.join(names)}")
    try:
        options = msgspec.convert(slot.by_name | design.options, SlotOptions, strict=False)
    except msgspec.ValidationError as error:
        fault = f"{error}. The options are as in `tinyrec slots set --help`"
        raise invalid(f"the variant {design.name} has a wrong option: {fault}") from None
    return Variant(design.name, design.weight, options)


def _check_name(name: str, of: str) -> None:
    check_name(name, of)
    if re.fullmatch(r"\d+\.0+", name):
        raise invalid(f"{name!r} cannot name the {of}, since events would drop its '.0'")
