"""A batch of rows, made one row at a time."""

import struct
from itertools import accumulate

from hbase_schema.rows import RowBatch


def batch_of(table, rows):
    in_order = sorted(rows)
    parts = [part for row in in_order for part in (row.head, row.tail)]
    offsets = struct.pack(f"<{len(parts) + 1}I", *accumulate(map(len, parts), initial=0))
    return RowBatch(table, [row.key for row in in_order], offsets, b"".join(parts))
