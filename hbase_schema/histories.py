"""The rows of what a build's files say that each user did. The table is opaque.

    history = count (time kind weight){count} (shop NUL item NUL){count}

`count` has 16 bits. `time` has 64, in microseconds, `kind` has 8, and `weight` has 16, in tenths of
a click. All are little-endian, and the newest action comes first.
"""

import struct
from enum import IntEnum

from msgspec import Struct

from hbase_schema.rows import SEPARATOR
from hbase_schema.strategies import latest_clicks

HISTORIES = "histories"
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


def history_in_user_row(head: bytes, top: list[tuple[str, str, int]]) -> bytes:
    """For the formats before 3, which have no times. The `top` clicks come after the latest."""
    clicks = list(latest_clicks(head))
    numbers = [NUMBERS.pack(len(clicks) - n, Kind.VIEW, one[2]) for n, one in enumerate(clicks)]
    numbers += [NUMBERS.pack(0, Kind.OTHER, 0)] * len(top)
    ids = "".join(f"{shop}{SEPARATOR}{item}{SEPARATOR}" for shop, item, _ in (*clicks, *top))
    return b"".join([COUNT.pack(len(numbers)), *numbers, ids.encode()]) if numbers else b""
