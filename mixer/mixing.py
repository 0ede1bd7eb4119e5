"""The mixing rule: the item's list, then what the user's list adds to it, less what is hidden."""

from collections.abc import Container
from itertools import repeat
from typing import Literal

from msgspec import Struct

from protos.columns_pb2 import Columns
from tinyrec.rules.active_rules import Hidden

Source = Literal["item", "user"]
_ITEM: Source = "item"


class Recommendation(Struct, frozen=True, gc=False):
    itemid: str
    shopid: str
    degree: int
    source: Source


def mix(
    by_item: Columns, by_user: Columns, limit: int, hidden: Hidden | None = None
) -> list[Recommendation]:
    gone = hidden.places_in(by_item) if hidden else b""
    stop = limit + len(gone)
    itemids, shopids = by_item.itemids[:stop], by_item.shopids[:stop]
    mixed = list(map(Recommendation, itemids, shopids, by_item.degrees[:stop], repeat(_ITEM)))
    for place in gone:
        del mixed[place : place + 1]
    if len(mixed) >= limit:
        return mixed[:limit]
    listed = _as_pairs(itemids, shopids)
    # Often only a few are missing, so the rest of the user's list never becomes Python's objects.
    more = zip(by_user.itemids, by_user.shopids, by_user.degrees, strict=True)
    for itemid, shopid, degree in more:
        if (itemid, shopid) not in listed and not (hidden and hidden.holds(shopid, itemid)):
            mixed.append(Recommendation(itemid, shopid, degree, "user"))
            if len(mixed) == limit:
                break
    return mixed


def _as_pairs(itemids: list[str], shopids: list[str]) -> Container[tuple[str, str]]:
    """A dictionary is the quicker to make, and will do unless two shops have the same id."""
    shop_of = dict(zip(itemids, shopids, strict=True))
    if len(shop_of) == len(itemids):
        return shop_of.items()
    return set(zip(itemids, shopids, strict=True))
