"""Tables as they are stored: compressed Arrow streams, which any language can read."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from database.errors import DatabaseError
from sales_rank.windows import HOUR

SALES = pa.schema(
    {
        "minute": pa.int64(),
        "batch": pa.int64(),
        "shop": pa.string(),
        "item": pa.string(),
        "quantity": pa.int64(),
    }
)
BLOCK_ROWS = 8192


def pack(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table.combine_chunks())
    return bytes(sink.getvalue())


def unpack(data: bytes) -> pa.Table:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    try:
        return pa.ipc.open_stream(data, options=options).read_all()
    except (pa.ArrowException, OSError, TypeError) as error:
        raise DatabaseError(f"a stored block is damaged ({error}). Restore a backup") from None


def cut(table: pa.Table) -> Iterator[pa.Table]:
    return (table.slice(start, BLOCK_ROWS) for start in range(0, len(table), BLOCK_ROWS))


def by_hour(sales: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    sales = sales.sort_by("minute")
    hours, starts = np.unique(sales["minute"].to_numpy() // HOUR, return_index=True)
    for hour, (start, end) in zip(hours.tolist(), pairwise([*starts, len(sales)]), strict=True):
        yield hour, sales.slice(start, end - start)
