"""What makes one recall service differ from another."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Generic, TypeVar

from hbase_schema.rows import NO_SHOP
from protos.limits import MAX_ID_BYTES
from protos.recall_pb2 import ItemQuery, Recalled, StrategyQuery, UserQuery
from serving.errors import Code, ServiceError
from stores.catalog import Generation
from stores.live import Snapshot

Query = TypeVar("Query", ItemQuery, UserQuery, StrategyQuery)
Neighbours = Iterable[tuple[str, str, int]]
"""Shop, item and degree, in list order."""


@dataclass(frozen=True)
class RecallService(Generic[Query]):
    register: Callable[[Any, Any], None]
    key_of: Callable[[Query, Generation], bytes]
    """Raises ServiceError for an invalid query, or one that the generation was not built for."""
    find: Callable[[Snapshot, Sequence[bytes]], Sequence[Recalled]]
    min_degree: Callable[[Query], int] = attrgetter("min_degree")


def checked_id(name: str, value: str) -> str:
    if not 0 < len(value.encode()) <= MAX_ID_BYTES:
        raise ServiceError(Code.INVALID_ARGUMENT, f"{name} must be 1 to {MAX_ID_BYTES} bytes long")
    return value


def checked_item(shopid: str, itemid: str, generation: Generation) -> tuple[str, str]:
    if not shopid and generation.summary["has_shops"]:
        raise ServiceError(Code.INVALID_ARGUMENT, "this data has shops, so itemid needs a shopid")
    return checked_id("shopid", shopid or NO_SHOP), checked_id("itemid", itemid)


def by_degree(neighbours: Neighbours) -> Recalled:
    recalled = Recalled()
    add = recalled.items.add
    for found in neighbours:
        entry = add()  # keyword arguments would take half as long again
        entry.shopid, entry.itemid, entry.degree = found
    return recalled
