"""What makes one recall service differ from another."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from protos.limits import MAX_ID_BYTES
from protos.recall_pb2 import ItemQuery, UserQuery
from serving.errors import Code, ServiceError
from stores.catalog import Generation
from stores.store import Reader

Query = TypeVar("Query", ItemQuery, UserQuery)
Neighbours = Iterable[tuple[str, str, int]]
"""Shop, item and degree, in list order."""


@dataclass(frozen=True)
class RecallService(Generic[Query]):
    register: Callable[[Any, Any], None]
    key_of: Callable[[Query, Generation], bytes]
    """Raises ServiceError for an invalid query."""
    neighbours: Callable[[Reader, Sequence[bytes]], Sequence[Neighbours]]


def checked_id(name: str, value: str) -> str:
    if not 0 < len(value.encode()) <= MAX_ID_BYTES:
        raise ServiceError(Code.INVALID_ARGUMENT, f"{name} must be 1 to {MAX_ID_BYTES} bytes long")
    return value
