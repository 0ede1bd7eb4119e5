"""How rows lie in HBase: the tables' names, and cells whose byte order is the ranking."""

import re
import zlib
from string import ascii_letters, digits
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from hbase_schema.rows import HASH_BYTES, HEAD_ENTRIES, Entry, Row, unpack

PACKED_FAMILY, RANKED_FAMILY = "p", "r"
PACKED_COLUMN = f"{PACKED_FAMILY}:head"
CHECKSUM_COLUMN = f"{PACKED_FAMILY}:sum"
_HIGHEST_SCORE = 9_999_999_999
_UNESCAPED = f"\0_.-{digits}{ascii_letters}".encode()

DEFAULT_PREFIX = "tinyrec"
PREFIX = re.compile(r"(\w{1,64}:)?\w[\w-]{0,63}", re.ASCII)
"""It may begin with a namespace."""

CATALOG_FAMILY = "c"
CATALOG_COLUMN = f"{CATALOG_FAMILY}:state"


def printable_key(key: bytes) -> str:
    ids = key[HASH_BYTES:]
    escaped = quote(ids, safe="\0") if ids.strip(_UNESCAPED) else ids.decode()
    return f"{key[:HASH_BYTES].hex()}:{escaped}".replace("\0", ":")


def key_from(printable: bytes) -> bytes:
    hashed, _, ids = printable.partition(b":")
    return bytes.fromhex(hashed.decode()) + _unescaped(ids)


def qualifier(entry: Entry, rank: int) -> str:
    """The rank settles ties: by the ids alone, `10:7` would sort before `1:7`."""
    return f"{_HIGHEST_SCORE - entry.score:010d}:{rank:08d}:{_escaped(entry.shop, entry.item)}"


def cells(row: Row) -> dict[str, bytes]:
    """A column per ranked entry, and the head in one cell, which is cheaper to fetch."""
    ranked = {
        f"{RANKED_FAMILY}:{qualifier(entry, rank)}": str(entry.score).encode()
        for rank, entry in enumerate(unpack(row.head + row.tail), 1)
        if entry.score
    }
    return {PACKED_COLUMN: row.head, **ranked}


def checksums(row: Row) -> bytes:
    """The value of `CHECKSUM_COLUMN`. Its first half serves readers that fetch only the head."""
    return head_checksum(printable_key(row.key).encode(), row.head) + b"%08x" % zlib.crc32(row.tail)


def head_checksum(printable: bytes, head: bytes) -> bytes:
    return b"%08x" % zlib.crc32(head, zlib.crc32(printable))


def row_from(key: bytes, stored: dict[bytes, bytes]) -> Row:
    """The inverse of `cells`."""
    head = stored[PACKED_COLUMN.encode()]
    ranked = sorted(stored.keys() - {PACKED_COLUMN.encode(), CHECKSUM_COLUMN.encode()})
    tail = [b"%s:%s:" % (stored[name], name.split(b":", 3)[3]) for name in ranked[HEAD_ENTRIES:]]
    return Row(key, head, _unescaped(b"".join(tail)))


def _unescaped(fields: bytes) -> bytes:
    return unquote_to_bytes(fields.replace(b":", b"\0"))


def _escaped(*ids: str) -> str:
    return ":".join(quote(text, safe="") for text in ids)


class Tables(NamedTuple):
    prefix: str
    dataset: str

    @property
    def catalog(self) -> str:
        """It has a row for each data set."""
        return f"{self.prefix}.catalog"

    def name(self, generation_id: str, table: str) -> str:
        return f"{self.prefix}.{self.dataset}.{generation_id}.{table}"

    def generation_of(self, name: str) -> str | None:
        own = re.escape(f"{self.prefix}.{self.dataset}.")
        match = re.fullmatch(own + r"(\d{8}-\d{6}-[0-9a-f]{6})\.\w+", name)
        return match[1] if match else None
