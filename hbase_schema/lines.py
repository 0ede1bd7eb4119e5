"""Rows as lines of text, which is how a job hands them to a loader.

    items TAB f3dd:3:A TAB 2:3:D 1:3:B        a table, a printable key, and `score:shop:item`s
    end TAB items                             the end of a batch

Ids are percent-encoded, as in cells, so a loader makes qualifiers without decoding them.
"""

import struct
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from string import ascii_letters, digits
from urllib.parse import quote_from_bytes, unquote_to_bytes

import numpy as np

from hbase_schema.cells import key_from, printable_key
from hbase_schema.rows import HEAD_ENTRIES, RowBatch

_END = b"end"
_NEED_NO_ESCAPE = f"{ascii_letters}{digits}_.-~\0".encode()
_TO_SEPARATORS = bytes.maketrans(b": ", b"\0\0")


def as_lines(batch: RowBatch) -> bytes:
    data, bounds = batch.data, np.frombuffer(batch.offsets, "<u4")[0::2].tolist()
    if data.translate(None, _NEED_NO_ESCAPE):
        rows = [quote_from_bytes(data[a:b], "\0").encode() for a, b in pairwise(bounds)]
        data, bounds = b"".join(rows), list(accumulate(map(len, rows), initial=0))
    characters = np.frombuffer(data, np.uint8).copy()
    separators = np.flatnonzero(characters == 0)
    characters[separators] = ord(":")
    characters[separators[2::3]] = ord(" ")
    text, table = characters.tobytes(), batch.table.encode()
    lines = [
        b"%s\t%s\t%s\n" % (table, printable_key(key).encode(), text[start : end - 1])
        for key, (start, end) in zip(batch.keys, pairwise(bounds), strict=True)
    ]
    return b"".join([*lines, b"%s\t%s\n" % (_END, table)])


def batches_in(lines: Iterable[bytes]) -> Iterator[RowBatch]:
    """Raise ValueError for a line that `as_lines` would not write."""
    keys: list[bytes] = []
    parts: list[bytes] = []
    tables: set[bytes] = set()
    for line in lines:
        table, _, rest = line.rstrip(b"\n").partition(b"\t")
        if table == _END:
            if tables != {rest}:
                raise ValueError("a batch mixes tables")
            offsets = struct.pack(f"<{len(parts) + 1}I", *accumulate(map(len, parts), initial=0))
            yield RowBatch(rest.decode(), keys, offsets, b"".join(parts))
            keys, parts, tables = [], [], set()
            continue
        key, entries = rest.split(b"\t")
        entries += b" "
        long = entries.count(b" ") > HEAD_ENTRIES
        tail = entries.split(b" ", HEAD_ENTRIES)[-1] if long else b""
        tables.add(table)
        keys.append(key_from(key))
        parts += _packed(entries.removesuffix(tail)), _packed(tail)


def _packed(entries: bytes) -> bytes:
    packed = entries.translate(_TO_SEPARATORS)
    return unquote_to_bytes(packed) if b"%" in packed else packed
