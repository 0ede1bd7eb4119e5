"""The rows of what a build's files say that each user did. The table is opaque.

    history = count (time kind weight){count} (shop NUL item NUL){count}

`count` has 16 bits. `time` has 64, in microseconds, `kind` has 8, and `weight` has 16, in tenths of
a click. All are little-endian, and the newest action comes first.
"""

import struct
from collections.abc import Sequence
from enum import IntEnum

from msgspec import Struct

from hbase_schema.rows import SEPARATOR
from hbase_schema.strategies import latest_clicks

HISTORIES = "histories"
PURCHASES = "purchases"
"""Rows of the same form, with every purchase of a buyer whose history cannot hold them all."""
MOST_PURCHASES = 2000
COUNT, NUMBERS = struct.Struct("<H"), struct.Struct("<qBH")
LATEST_ACTIONS = 50
"""A history has that many of the latest actions, repeats and all."""
ITEMS_OF_A_KIND = 200
"""It also has the last action on each of that many items, for each kind."""
SHUFFLE_PRIME = 65_521
"""Actions of one moment go by their row key's hash, times the second, modulo this."""


class Kind(IntEnum):
    VIEW = 0
    CART = 1
    PURCHASE = 2
    OTHER = 3
    """An event that `--event-weights` names."""


class Action(Struct, array_like=True, frozen=True, gc=False, order=True):
    """One thing that a person did with one item."""

    time: int
    kind: int
    shopid: str
    itemid: str
    weight: int = 0
    """As the build weighed it. A tracked action has none, and is weighed by its kind."""
    day: int = 0
    """When a tracked action was counted, by which it expires."""


def unpack_history(row: bytes) -> list[Action]:
    if not row:
        return []
    end = COUNT.size + NUMBERS.size * COUNT.unpack_from(row)[0]
    numbers, ids = NUMBERS.iter_unpack(row[COUNT.size : end]), row[end:].decode().split(SEPARATOR)
    return [
        Action(time, kind, shop, item, weight)
        for (time, kind, weight), shop, item in zip(numbers, ids[::2], ids[1::2], strict=False)
    ]


def is_history(row: bytes) -> bool:
    count = int.from_bytes(row[: COUNT.size], "little")
    ids = row[COUNT.size + NUMBERS.size * count :]
    return ids.count(0) == 2 * count and ids.decode(errors="ignore").encode() == ids


def pack_history(actions: Sequence[Action]) -> bytes:
    numbers = [NUMBERS.pack(action.time, action.kind, action.weight) for action in actions]
    ids = "".join([f"{a.shopid}{SEPARATOR}{a.itemid}{SEPARATOR}" for a in actions])
    return b"".join([COUNT.pack(len(numbers)), *numbers, ids.encode()]) if numbers else b""


def history_in_user_row(head: bytes, top: list[tuple[str, str, int]]) -> bytes:
    """For the formats before 3, which have no times. The `top` clicks come after the latest."""
    clicks = list(latest_clicks(head))
    latest = [
        Action(len(clicks) - n, Kind.VIEW, shop, item, weight)
        for n, (shop, item, weight) in enumerate(clicks)
    ]
    return pack_history(latest + [Action(0, Kind.OTHER, shop, item) for shop, item, _ in top])
