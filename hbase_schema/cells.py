"""A row as HBase cells: printable ASCII names whose byte order is the ranking."""

from urllib.parse import quote

from hbase_schema.rows import HASH_BYTES, Entry, Row, ids_in, unpack

RANKED_FAMILY = "r"
PACKED_COLUMN = "p:head"
_HIGHEST_SCORE = 9_999_999_999


def printable_key(key: bytes) -> str:
    return f"{key[:HASH_BYTES].hex()}:{_escaped(*ids_in(key))}"


def qualifier(entry: Entry, rank: int) -> str:
    """The rank settles ties: by the ids alone, `10:7` would sort before `1:7`."""
    return f"{_HIGHEST_SCORE - entry.score:010d}:{rank:08d}:{_escaped(entry.shop, entry.item)}"


def cells(row: Row) -> dict[str, bytes]:
    """A column per entry, and the head once more in one cell, which is cheaper to fetch."""
    ranked = {
        f"{RANKED_FAMILY}:{qualifier(entry, rank)}": str(entry.score).encode()
        for rank, entry in enumerate(unpack(row.head + row.tail), 1)
    }
    return {PACKED_COLUMN: row.head, **ranked}


def _escaped(*ids: str) -> str:
    return ":".join(quote(text, safe="") for text in ids)
