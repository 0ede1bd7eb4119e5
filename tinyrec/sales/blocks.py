"""Tables as they are stored: compressed Arrow streams, which any language can read."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tinyrec.sales.windows import HOUR, LENGTHS
from tinyrec.storage.database.errors import DatabaseError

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
SPANS = (1, 7 * 24)
"""The hours that a block of sales may cover."""


class MinuteBlock(NamedTuple):
    span: int
    hour: int
    """The first, which is a multiple of the span."""


def pack(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return bytes(pa.compress(sink.getvalue(), "zstd"))


def unpack(data: bytes) -> pa.Table:
    try:
        stream = pa.CompressedInputStream(pa.BufferReader(data), "zstd").read()
        return pa.ipc.open_stream(stream).read_all()
    except (pa.ArrowException, OSError, TypeError) as error:
        raise DatabaseError(f"a stored block is damaged ({error}). Restore a backup") from None


def cut(table: pa.Table) -> Iterator[pa.Table]:
    return (table.slice(start, BLOCK_ROWS) for start in range(0, len(table), BLOCK_ROWS))


def by_slot(sales: pa.Table, now: float) -> dict[MinuteBlock, pa.Table]:
    """By hour where a window's edge will pass. By week before that, so that years load quickly."""
    sales = sales.take(np.argsort(sales["minute"].to_numpy()))
    hours, (short, long) = sales["minute"].to_numpy() // HOUR, SPANS
    history_end = (int(now // 60) - LENGTHS["month"]) // HOUR // long * long
    hours = np.where(hours < history_end, hours // long * long, hours)
    firsts, starts = np.unique(hours, return_index=True)
    return {
        MinuteBlock(long if hour < history_end else short, hour): sales.slice(start, end - start)
        for hour, (start, end) in zip(firsts.tolist(), pairwise([*starts, len(sales)]), strict=True)
    }
