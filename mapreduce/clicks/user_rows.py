"""Each user's most clicked items."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hbase_schema.rows import USERS, RowBatch
from mapreduce.arrays import encode_in_order
from mapreduce.clicks.timeline import Timeline, ticks
from mapreduce.packed_rows import RowPacker
from tinyrec.ranking import sorting
from tinyrec.ranking.lists import TOP_CLICKS


class _Entries(NamedTuple):
    user: sorting.Ints
    item: sorting.Ints
    score: sorting.Ints


def user_rows(clicks: Timeline) -> Iterator[RowBatch]:
    user, item, score = _top_clicks(clicks)
    bounds = sorting.run_bounds(user)
    users = clicks.users.take(user[bounds[:-1]])
    return RowPacker(USERS, clicks.items).pack(users, np.diff(bounds), item, score)


def _top_clicks(timeline: Timeline) -> _Entries:
    """Most clicks first; ties go to the latest click, then by shop and item."""
    order = sorting.order_by(timeline.user, timeline.item)
    starts = np.flatnonzero(sorting.changes(timeline.user, timeline.item[order]))
    user, item = timeline.user[starts], timeline.item[order[starts]]
    count = np.add.reduceat(timeline.count[order], starts)
    latest = np.maximum.reduceat(ticks(timeline.time)[order], starts)

    order = sorting.order_by(user, count.max() - count, latest.max() - latest)
    item, count = item[order], count[order]
    # Comparing ids is slow, so it is left for the few rows that still tie.
    tied, run = sorting.ties(sorting.changes(user, count, latest[order]))
    if len(tied):
        by_id, _ = encode_in_order(timeline.items.take(item[tied]))
        item[tied] = item[tied][sorting.order_by(run, by_id)]

    bounds = sorting.run_bounds(user)
    top = sorting.ranges(bounds[:-1], np.diff(bounds).clip(max=TOP_CLICKS))
    return _Entries(user[top], item[top], count[top])
