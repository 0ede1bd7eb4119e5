"""The tail of the log, which `session` learns from: its last days, and a part of one more.

That part is chosen by the users' buckets, so visits stay whole. The tail of some tails is the tail
of all their events, so every way of cutting up the job ends with the same one.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from mapreduce.arrays import BUCKETS, Ints, Mask, buckets_of
from mapreduce.clicks.timeline import Timeline

TAIL_EVENTS = 200_000


def tail_of(trails: Timeline) -> pa.Table:
    bucket = buckets_of(trails.users)[trails.user]
    kept = _in_tail(trails.day, bucket)
    return trails.take(kept).as_table().append_column("bucket", pa.array(bucket[kept]))


def join_tails(tails: Iterable[pa.Table]) -> pa.Table:
    held: list[pa.Table] = []
    for tail in tails:
        joined = pa.concat_tables([*held, tail])
        held = [joined.filter(_in_tail(joined["day"].to_numpy(), joined["bucket"].to_numpy()))]
    return held[0].combine_chunks()


def _in_tail(day: Ints, bucket: Ints) -> Mask:
    turn = (int(day.max()) - day.astype(np.int64)) * BUCKETS + bucket
    last = min(TAIL_EVENTS, len(turn)) - 1
    kept: Mask = turn <= np.partition(turn, last)[last]
    return kept
