"""The mixing rule: the item's list, then what the user's list adds to it."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from protos.recall_pb2 import Neighbour


class Recommendation(Struct, frozen=True, gc=False):
    itemid: str
    shopid: str
    degree: int
    source: Literal["item", "user"]


def mix(
    by_item: Sequence[Neighbour], by_user: Sequence[Neighbour], limit: int
) -> list[Recommendation]:
    mixed = [Recommendation(n.itemid, n.shopid, n.degree, "item") for n in by_item[:limit]]
    if len(mixed) < limit:
        listed = {(first.itemid, first.shopid) for first in mixed}
        mixed += [
            Recommendation(n.itemid, n.shopid, n.degree, "user")
            for n in by_user
            if (n.itemid, n.shopid) not in listed
        ]
    return mixed[:limit]
