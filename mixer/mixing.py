"""The mixing rule: the item's list, then what the user's list adds to it, less what is hidden."""

from itertools import repeat
from typing import Literal

from msgspec import Struct

from mixer.rules.in_force import Hidden
from protos.columns_pb2 import Columns

Source = Literal["item", "user"]
_ITEM: Source = "item"
_Lists = tuple[list[str], list[str], list[int]]


class Recommendation(Struct, frozen=True, gc=False):
    itemid: str
    shopid: str
    degree: int
    source: Source


def mix(
    by_item: Columns, by_user: Columns, limit: int, hidden: Hidden | None = None
) -> list[Recommendation]:
    itemids, shopids, degrees = _first(by_item, limit, hidden)
    mixed = list(map(Recommendation, itemids, shopids, degrees, repeat(_ITEM)))
    if len(mixed) < limit:
        listed = set(zip(itemids, shopids, strict=True))
        # The first `limit` are enough, since no more of them are dropped than are listed.
        mixed += [
            Recommendation(itemid, shopid, degree, "user")
            for itemid, shopid, degree in zip(*_first(by_user, limit, hidden), strict=True)
            if (itemid, shopid) not in listed
        ]
    return mixed[:limit]


def _first(columns: Columns, count: int, hidden: Hidden | None) -> _Lists:
    if not hidden:
        return columns.itemids[:count], columns.shopids[:count], columns.degrees[:count]
    itemids, shopids, degrees = columns.itemids[:], columns.shopids[:], columns.degrees[:]
    for place in reversed(hidden.places(shopids, itemids)):
        del itemids[place], shopids[place], degrees[place]
    return itemids[:count], shopids[:count], degrees[:count]
