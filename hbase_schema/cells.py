"""A row as HBase cells: printable ASCII names whose byte order is the ranking."""

import zlib
from urllib.parse import quote

from hbase_schema.rows import Entry, Row, ids_in, unpack

RANKED_FAMILY = "r"
PACKED_COLUMN = "p:head"
_HIGHEST_SCORE = 9_999_999_999


def row_key(key: bytes) -> str:
    """The hash in front spreads neighbouring ids over the regions."""
    return f"{zlib.crc32(key) & 0xFFFF:04x}:{_escaped(*ids_in(key))}"


def qualifier(entry: Entry, rank: int) -> str:
    """The rank settles ties: by the ids alone, `10:7` would sort before `1:7`."""
    return f"{_HIGHEST_SCORE - entry.score:010d}:{rank:08d}:{_escaped(entry.shop, entry.item)}"


def cells(row: Row) -> dict[str, bytes]:
    """A column per entry, and the head once more in one cell, which is cheaper to fetch."""
    _, head, tail = row
    ranked = {
        f"{RANKED_FAMILY}:{qualifier(entry, rank)}": str(entry.score).encode()
        for rank, entry in enumerate(unpack(head + tail), 1)
    }
    return {PACKED_COLUMN: head, **ranked}


def _escaped(*ids: str) -> str:
    return ":".join(quote(text, safe="") for text in ids)
