"""Each user's most clicked items."""

from collections.abc import Iterator

import numpy as np

from hbase_schema.rows import USERS, RowBatch
from mapreduce.arrays import changes, encode_in_order, order_by, ranges, run_bounds
from mapreduce.clicks.timeline import Timeline, ticks
from mapreduce.packing import RowPacker
from ranking.lists import TOP_CLICKS


def user_rows(timeline: Timeline) -> Iterator[RowBatch]:
    """Most clicks first; ties go to the latest click, then by shop and item."""
    order = order_by(timeline.user, timeline.item)
    starts = np.flatnonzero(changes(timeline.user, timeline.item[order]))
    user, item = timeline.user[starts], timeline.item[order[starts]]
    count = np.add.reduceat(timeline.count[order], starts)
    latest = np.maximum.reduceat(ticks(timeline.time)[order], starts)

    order = order_by(user, count.max() - count, latest.max() - latest)
    item, count = item[order], count[order]
    # Comparing ids is slow, so it is left for the few rows that still tie.
    untied = changes(user, count, latest[order])
    if (tied := np.flatnonzero(~untied | np.append(~untied[1:], False))).size:
        by_id, _ = encode_in_order(timeline.items.take(item[tied]))
        item[tied] = item[tied][order_by(np.cumsum(untied[tied]), by_id)]

    bounds = run_bounds(user)
    lengths = np.diff(bounds).clip(max=TOP_CLICKS)
    top = ranges(bounds[:-1], lengths)
    users = timeline.users.take(user[bounds[:-1]])
    return RowPacker(USERS, timeline.items).pack(users, lengths, item[top], count[top])
