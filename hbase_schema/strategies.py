"""The tables of the strategies other than `degree`. All are opaque: a row is all in its head.

    transitions = evidence count shares{count} (id END){count}
    id          = shop NUL item

`evidence` is a 32-bit float and `count` a byte. An entry's shares are three 16-bit numbers, out of
65,535: for coming next, later and earlier. All are little-endian.
"""

import struct
from collections.abc import Iterator
from itertools import takewhile

from hbase_schema.rows import entries

TRANSITIONS = "transitions"
"""A row per item: those that people click just before and after it, strongest first."""

HEADER = struct.Struct("<fB")
SHARES_BYTES = 6
END = b"\xff"
"""No UTF-8 has this byte."""

POPULAR_ITEMS = "popular"
"""Entries whose score is how many users clicked an item, day by day. A row per shop, and these:"""

# No id is empty, so these sort before every shop's key, and can be written apart from them.
EVERYONE = b"\0\0\0everyone"
LATELY = (b"\0\0\0tail", b"\0\0\0tail-end")

ORDERED_WITH, BOUGHT_AFTER = "bought_together", "viewed_then_bought"
"""Each has a row of entries per item. A score is in millionths, and is odd for a pair that was
counted at least `OFTEN` times."""
MILLION = 1_000_000
OFTEN = 3

LEARNED = "learned"
"""The rows of `learned.py`, and a row of trending entries for each shop and for all."""


def trending_key(shop: str) -> bytes:
    """The shop is empty for all shops. The row's scores are in millionths."""
    return b"\0\0\0trending\0" + shop.encode()


PLAIN_WEIGHT = 10
"""Weights are stored in tenths of a click."""


def top_clicks(head: bytes) -> Iterator[tuple[str, str, int]]:
    return takewhile(lambda entry: entry[2], entries(head))


def latest_clicks(head: bytes) -> Iterator[tuple[str, str, int]]:
    """Shop, item and weight, newest first. In format 2, they follow a user's top clicks.

    An entry with no shop gives, as its item, the weight of the one after it.
    """
    weight = PLAIN_WEIGHT
    for shop, item, score in entries(head):
        if not shop:
            weight = int(item)
        elif not score:
            yield shop, item, weight
            weight = PLAIN_WEIGHT
