"""The mixing rule: the item's list, then what the user's list adds to it."""

from itertools import repeat
from typing import Literal

from msgspec import Struct

from protos.columns_pb2 import Columns

Source = Literal["item", "user"]
_ITEM: Source = "item"


class Recommendation(Struct, frozen=True, gc=False):
    itemid: str
    shopid: str
    degree: int
    source: Source


def mix(by_item: Columns, by_user: Columns, limit: int) -> list[Recommendation]:
    itemids, shopids, degrees = _first(by_item, limit)
    mixed = list(map(Recommendation, itemids, shopids, degrees, repeat(_ITEM)))
    if len(mixed) < limit:
        listed = set(zip(itemids, shopids, strict=True))
        # The first `limit` are enough, since no more of them are dropped than are listed.
        mixed += [
            Recommendation(itemid, shopid, degree, "user")
            for itemid, shopid, degree in zip(*_first(by_user, limit), strict=True)
            if (itemid, shopid) not in listed
        ]
    return mixed[:limit]


def _first(columns: Columns, count: int) -> tuple[list[str], list[str], list[int]]:
    return columns.itemids[:count], columns.shopids[:count], columns.degrees[:count]
