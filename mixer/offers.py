"""An item of a reply, and the lists that it may come from."""

from collections.abc import Iterator
from itertools import repeat

from msgspec import UNSET, Struct, UnsetType

from protos.columns_pb2 import Columns

SHOP_POPULAR = "shop_popular"
PINNED = "pinned"


class Because(Struct, frozen=True, gc=False):
    itemid: str
    shopid: str


class Offer(Struct, frozen=True, gc=False, omit_defaults=True):
    itemid: str
    shopid: str
    degree: int | None
    source: str
    score: float | None = None
    reason: str | None = None
    because: Because | None = None
    title: str | UnsetType | None = UNSET
    picture: str | UnsetType | None = UNSET
    link: str | UnsetType | None = UNSET


def offers_of(source: str, columns: Columns) -> Iterator[Offer]:
    degrees, scores = columns.degrees[:] or repeat(None), columns.scores[:] or repeat(None)
    return map(Offer, columns.itemids[:], columns.shopids[:], degrees, repeat(source), scores)
