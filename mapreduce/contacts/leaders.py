"""The most used hashtags, for `--exclude-top`. Ties go by the hashtag's bytes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.arrays import encode
from mapreduce.contacts.channels import LEADERS, TEXT, TOTALS, Send
from mapreduce.contacts.inbox import Inbox

_NONE = pa.table({TEXT: pa.array([], pa.binary()), "count": pa.array([], pa.int64())})


def name_leaders(inbox: Inbox, count: int, send: Send) -> None:
    hashtags, counts = inbox.columns(TOTALS, TEXT, "count")
    hashtag, names = encode(hashtags)
    best = _best([(names, np.bincount(hashtag, counts).astype(np.int64))], count)
    send(LEADERS, LEADERS.block(text=best[TEXT].combine_chunks(), count=best["count"].to_numpy()))


def most_used(leaders: Iterable[Sequence[Any]], count: int) -> list[tuple[str, int]]:
    """`leaders` are pairs of columns: hashtags, each of which comes once, and their uses."""
    return [(row[TEXT].decode(), row["count"]) for row in _best(leaders, count).to_pylist()]


def _best(totals: Iterable[Sequence[Any]], count: int) -> pa.Table:
    best = _NONE
    for more in totals:
        joined = pa.concat_tables([best, pa.table(list(more), schema=best.schema)])
        best = joined.sort_by([("count", "descending"), (TEXT, "ascending")])[:count]
    return best
