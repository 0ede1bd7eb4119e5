"""The blocks of the ledger, each of which holds some sales of one stretch of time."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tinyrec.sales.windows import HOUR, LENGTHS

SALES = pa.schema(
    {
        "minute": pa.int64(),
        "batch": pa.int64(),
        "shop": pa.string(),
        "item": pa.string(),
        "quantity": pa.int64(),
    }
)
SPANS = (1, 7 * 24)
"""The hours that a block of sales may cover."""


class MinuteBlock(NamedTuple):
    span: int
    hour: int
    """The first, which is a multiple of the span."""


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
