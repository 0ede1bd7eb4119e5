"""The latest events of a log: its last days, and a part of one more.

That part is chosen by the users' buckets, so visits stay whole. The latest of some such choices
are the latest of all their events, so every way of cutting up the job ends with the same ones.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hbase_schema.histories import Kind
from mapreduce.arrays import BUCKETS, buckets_of, put_in_order
from mapreduce.clicks.timeline import IS_STORED, Timeline
from mapreduce.clicks.transitions import with_ties_in_order
from tinyrec.ranking.sorting import Ints, Mask, order_by

Choice = Callable[[Ints, Ints], Mask]
"""Takes each event's turn, which is lowest for the latest, and its kind."""


def at_most(most: int) -> Choice:
    return lambda turn, _: _first(turn, most)


def with_room_for_purchases(most: int) -> Choice:
    """Purchases are few beside clicks, so they may have half of the room, however old they are."""

    def choose(turn: Ints, kind: Ints) -> Mask:
        kept, is_purchase = np.zeros(len(turn), bool), kind % IS_STORED == Kind.PURCHASE
        for some in is_purchase, ~is_purchase:
            kept[some] = _first(turn[some], max(most // 2, most - int((~some).sum())))
        return kept

    return choose


def latest_of(trails: Timeline, choose: Choice) -> pa.Table:
    bucket = buckets_of(trails.users)[trails.user]
    kept = choose(_turns(trails.day, bucket), trails.kind)
    return trails.take(kept).as_table().append_column("bucket", pa.array(bucket[kept]))


def join_latest(blocks: Iterable[pa.Table], choose: Choice) -> pa.Table:
    held: list[pa.Table] = []
    for block in blocks:
        joined = pa.concat_tables([*held, block])
        day, bucket, kind = (joined[name].to_numpy() for name in ("day", "bucket", "kind"))
        kept = choose(_turns(day, bucket), kind)
        held = [joined if kept.all() else joined.filter(kept)]
    return held[0]


def in_byte_order(latest: pa.Table) -> Timeline:
    """With ids numbered in a way that does not depend on the order in which they came."""
    trails = Timeline.of(latest)
    (user, users), (item, items) = put_in_order(trails.users), put_in_order(trails.items)
    trails = replace(
        trails, users=users, items=items, user=user[trails.user], item=item[trails.item]
    )
    return with_ties_in_order(trails.take(order_by(trails.user)))


def _turns(day: Ints, bucket: Ints) -> Ints:
    return (int(day.max()) - day.astype(np.int64)) * BUCKETS + bucket


def _first(turn: Ints, most: int) -> Mask:
    if len(turn) <= most:
        return np.ones(len(turn), bool)
    kept: Mask = turn <= np.partition(turn, most - 1)[most - 1]
    return kept
