"""The row model: a key and a ranked list of items, packed as bytes.

A key is two bytes of hash, which spread rows evenly over partitions and regions, and then the ids.
An entry is `score NUL shop NUL item NUL`, with the score in decimal. No id holds a NUL, and NUL
sorts before every other byte, so `shop NUL item` compares by shop and then by item.
"""

import struct
import zlib
from collections.abc import Iterator
from hashlib import blake2b
from itertools import starmap
from typing import NamedTuple

CLICKS = "clicks"
"""The data set that the click job builds."""

FORMAT = 4
"""Recorded with each generation. Any change to keys, packing or signals needs a new number.

Format 3 has only the tables of `degree`, `session` and `popular`, and the histories.
Format 2 has no histories, and a user's latest clicks follow their top ones. Format 1 also lacks
the tables and entries that only `session` and `popular` use.
"""

ITEMS = "items"
"""A row per item; the score is a neighbour's degree."""

USERS = "users"
"""A row per user; the score is how often they clicked an item."""

HEAD_ENTRIES = 50
HASH_BYTES = 2
SEPARATOR = "\0"
NO_SHOP = "0"
VISITOR_PREFIX, SESSION_PREFIX = "visitor:", "session:"
"""A page can ask for a visitor's row. Sessions may be numbered in turn, so it cannot for theirs."""
ORDER_PREFIX = "order:"
"""An order that names nobody is a user of its own."""
_FIRST_ENTRIES = 8
_MAX_ID_BYTES = 128


class Entry(NamedTuple):
    shop: str
    item: str
    score: int


class Row(NamedTuple):
    key: bytes
    head: bytes
    """The first `HEAD_ENTRIES` entries, which are all that servers read."""
    tail: bytes


class RowBatch(NamedTuple):
    """Rows in the order of their keys, end to end in one buffer."""

    table: str
    keys: list[bytes]
    offsets: bytes
    """Little-endian 32-bit: where each head and each tail starts, then where the last one ends."""
    data: bytes
    is_opaque: bool = False
    """Such rows hold no entries: each is any bytes in its head, and has no tail."""

    def row(self, index: int) -> Row:
        start, head_end, end = struct.unpack_from("<3I", self.offsets, 8 * index)
        return Row(self.keys[index], self.data[start:head_end], self.data[head_end:end])


def row_key(*ids: str) -> bytes:
    """The key of a user, or of a shop and an item."""
    joined = SEPARATOR.join(ids).encode()
    return zlib.crc32(joined).to_bytes(4)[-HASH_BYTES:] + joined


def userid_of_visitor(visitorid: str, prefix: str = VISITOR_PREFIX) -> str:
    """A page chooses its own visitorid, so that must never be the id of a user."""
    if len((userid := prefix + visitorid).encode()) <= _MAX_ID_BYTES:
        return userid
    return prefix + blake2b(visitorid.encode(), digest_size=16).hexdigest()


def erasure_digest(userid: str) -> str:
    """What is kept of a person who has been forgotten, so that they can be left out again."""
    return blake2b(userid.encode(), digest_size=16).hexdigest()


def ids_in(key: bytes) -> list[str]:
    return key[HASH_BYTES:].decode().split(SEPARATOR)


def entries(packed: bytes) -> Iterator[tuple[str, str, int]]:
    """Shop, item and score, cut out only when asked for: a merge stops early in most rows."""
    rest = packed.decode()
    for most_fields in (3 * _FIRST_ENTRIES, -1):
        fields = rest.split(SEPARATOR, most_fields)
        rest = fields.pop()
        yield from zip(fields[1::3], fields[2::3], map(int, fields[::3]), strict=True)


def unpack(packed: bytes) -> list[Entry]:
    return list(starmap(Entry, entries(packed)))
