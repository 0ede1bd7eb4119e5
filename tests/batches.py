"""A batch of rows, made one row at a time."""

import struct
from itertools import accumulate

from hbase_schema.rows import Row, RowBatch


def _packed(entries):
    return "".join(f"{score}\0{shop}\0{item}\0" for shop, item, score in entries).encode()


def row_of(key, entries):
    return Row(key, _packed(entries[:50]), _packed(entries[50:]))


def batch_of(table, rows):
    in_order = sorted(rows)
    parts = [part for row in in_order for part in (row.head, row.tail)]
    offsets = struct.pack(f"<{len(parts) + 1}I", *accumulate(map(len, parts), initial=0))
    return RowBatch(table, [row.key for row in in_order], offsets, b"".join(parts))
