"""The row model: a key and a ranked list of items, packed as bytes.

An entry is `score NUL shop NUL item NUL`, with the score in decimal. No id holds a NUL, and NUL
sorts before every other byte, so item keys compare by shop and then by item.
"""

from typing import NamedTuple

CLICKS = "clicks"
"""The data set that the click job builds."""

FORMAT = 1
"""Recorded with each generation. Any change to keys or packing needs a new number."""

ITEMS = "items"
"""A row per item; the score is a neighbour's degree."""

USERS = "users"
"""A row per user; the score is how often they clicked an item."""

HEAD_ENTRIES = 50
SEPARATOR = "\0"
NO_SHOP = "0"

Row = tuple[bytes, bytes, bytes]
"""A key, the first `HEAD_ENTRIES` entries, and the rest. Servers read only the head."""


class RowBatch(NamedTuple):
    table: str
    rows: list[Row]


class Entry(NamedTuple):
    shop: str
    item: str
    score: int


def item_key(shop: str, item: str) -> bytes:
    return f"{shop}{SEPARATOR}{item}".encode()


def user_key(user: str) -> bytes:
    return user.encode()


def ids_in(key: bytes) -> list[str]:
    return key.decode().split(SEPARATOR)


def unpack(packed: bytes) -> list[Entry]:
    fields = packed.decode().split(SEPARATOR)
    return list(map(Entry, fields[1::3], fields[2::3], map(int, fields[0:-1:3])))
