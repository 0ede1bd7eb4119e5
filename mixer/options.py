"""The options of a request, all of which are off unless asked for."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from hbase_schema.rows import NO_SHOP
from protos.limits import MAX_ID_BYTES
from ranking.lists import DEGREE, STRATEGIES, VISIT_CLICKS
from serving.arguments import Arguments, checked_text, flag_argument, invalid, text_argument

_NAMES = frozenset(["strategy", "recent", "recent_event", "exclude", "fill", "explain"])
_SHOP_AND_ITEM = re.compile(rb"((?:[^:\\]|\\.)*):(.*)", re.DOTALL)
_ESCAPED = re.compile(rb"\\([:\\])")


class Item(NamedTuple):
    shopid: str
    """Empty if the request left it out."""
    itemid: str

    @classmethod
    def parse(cls, value: bytes, name: str) -> "Item":
        r"""`SHOP:ITEM`, with a `\` before a shop's own `:` or `\`."""
        match = _SHOP_AND_ITEM.fullmatch(value)
        shop, item = match.groups() if match else (b"", value)
        if not item:
            raise invalid(f"{name} must be SHOP:ITEM, and has no item")
        shop = _ESCAPED.sub(rb"\1", shop) if b"\\" in shop else shop
        what = f"an id in {name}"
        return cls(checked_text(shop, what, MAX_ID_BYTES), checked_text(item, what, MAX_ID_BYTES))

    @property
    def with_shop(self) -> "Item":
        return self if self.shopid else Item(NO_SHOP, self.itemid)

    def __str__(self) -> str:
        shop = re.sub(r"[:\\]", r"\\\g<0>", self.shopid or NO_SHOP)
        return f"{shop}:{self.itemid}"


@dataclass(frozen=True, slots=True)
class Options:
    strategy: str = DEGREE
    recent: tuple[tuple[Item, str], ...] = ()
    """Oldest first, each with its event, which is empty for a click."""
    exclude: frozenset[Item] = frozenset()
    fill: bool = False
    explain: bool = False

    @classmethod
    def parse(cls, arguments: Arguments) -> "Options":
        if _NAMES.isdisjoint(arguments):
            return NO_OPTIONS
        strategy = text_argument(arguments, "strategy", MAX_ID_BYTES) or DEGREE
        if strategy not in STRATEGIES:
            raise invalid(f"strategy must be one of {', '.join(STRATEGIES)}")
        return cls(
            strategy,
            _recent(arguments),
            frozenset(Item.parse(item, "exclude") for item in arguments.get("exclude", ()) if item),
            flag_argument(arguments, "fill"),
            flag_argument(arguments, "explain"),
        )


NO_OPTIONS = Options()


def _recent(arguments: Arguments) -> tuple[tuple[Item, str], ...]:
    items, events = arguments.get("recent", ()), arguments.get("recent_event", ())
    if not any(events):
        events = [b""] * len(items)
    if len(events) != len(items):
        raise invalid("give one recent_event for each recent, or none at all")
    given = [(item, event) for item, event in zip(items, events, strict=True) if item]
    return tuple(
        (Item.parse(item, "recent"), checked_text(event, "recent_event", MAX_ID_BYTES))
        for item, event in given[-VISIT_CLICKS:]
    )
