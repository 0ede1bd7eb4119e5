"""Rows as lines of text, which is how a job hands them to a loader.

    items TAB f3dd:3:A TAB 2:3:D 1:3:B        a table, a printable key, and `score:shop:item`s
    pages TAB 91c0:7:0 TAB =+DE1/w==          an opaque row has `=` and its bytes in Base64
    end TAB items                             the end of a batch

Ids are percent-encoded, as in cells, so a loader makes qualifiers without decoding them.
"""

import struct
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from string import ascii_letters, digits
from urllib.parse import quote_from_bytes, unquote_to_bytes

import numpy as np

from hbase_schema.layout import key_from, printable_key
from hbase_schema.rows import HEAD_ENTRIES, RowBatch

_END = b"end"
_END_OF_BATCH = _END + b"\t"
_OPAQUE = b"="
_NEED_NO_ESCAPE = f"{ascii_letters}{digits}_.-~\0".encode()
_TO_SEPARATORS = bytes.maketrans(b": ", b"\0\0")


def as_lines(batch: RowBatch) -> bytes:
    table = batch.table.encode()
    values = _in_base64(batch) if batch.is_opaque else _spelled_out(batch)
    lines = [
        b"%s\t%s\t%s\n" % (table, printable_key(key).encode(), value)
        for key, value in zip(batch.keys, values, strict=True)
    ]
    return b"".join([*lines, b"%s\t%s\n" % (_END, table)])


def _in_base64(batch: RowBatch) -> list[bytes]:
    return [_OPAQUE + b64encode(batch.row(index).head) for index in range(len(batch.keys))]


def _spelled_out(batch: RowBatch) -> list[bytes]:
    data, bounds = batch.data, np.frombuffer(batch.offsets, "<u4")[0::2].tolist()
    if data.translate(None, _NEED_NO_ESCAPE):
        rows = [quote_from_bytes(data[a:b], "\0").encode() for a, b in pairwise(bounds)]
        data, bounds = b"".join(rows), list(accumulate(map(len, rows), initial=0))
    characters = np.frombuffer(data, np.uint8).copy()
    separators = np.flatnonzero(characters == 0)
    characters[separators] = ord(":")
    characters[separators[2::3]] = ord(" ")
    text = characters.tobytes()
    return [text[start : end - 1] for start, end in pairwise(bounds)]


def batches_in(lines: Iterable[bytes]) -> Iterator[RowBatch]:
    """Raise ValueError for a line that `as_lines` would not write."""
    keys: list[bytes] = []
    parts: list[bytes] = []
    tables: set[bytes] = set()
    is_opaque = False
    for line in lines:
        table, _, rest = line.rstrip(b"\n").partition(b"\t")
        if table == _END:
            if tables != {rest}:
                raise ValueError("a batch mixes tables")
            offsets = struct.pack(f"<{len(parts) + 1}I", *accumulate(map(len, parts), initial=0))
            yield RowBatch(rest.decode(), keys, offsets, b"".join(parts), is_opaque)
            keys, parts, tables = [], [], set()
            continue
        key, value = rest.split(b"\t")
        is_opaque = value.startswith(_OPAQUE)
        tables.add(table)
        keys.append(key_from(key))
        parts += (b64decode(value[1:], validate=True), b"") if is_opaque else _head_and_tail(value)


class LinesChecksum:
    """The sum of each batch's CRC-32, which no order of the batches changes."""

    def __init__(self) -> None:
        self.value = 0

    def passing(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        """Yield the lines, and add them to `value`."""
        checksum = 0
        for line in lines:
            checksum = zlib.crc32(line, checksum)
            if line.startswith(_END_OF_BATCH):
                self.value, checksum = self.value + checksum, 0
            yield line


def _head_and_tail(entries: bytes) -> tuple[bytes, bytes]:
    entries += b" "
    long = entries.count(b" ") > HEAD_ENTRIES
    tail = entries.split(b" ", HEAD_ENTRIES)[-1] if long else b""
    return _packed(entries.removesuffix(tail)), _packed(tail)


def _packed(entries: bytes) -> bytes:
    packed = entries.translate(_TO_SEPARATORS)
    return unquote_to_bytes(packed) if b"%" in packed else packed
