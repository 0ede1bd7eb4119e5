"""Each user's most clicked items."""

from collections.abc import Iterator

import numpy as np

from hbase_schema.packing import RowPacker
from hbase_schema.rows import USERS, RowBatch
from mapreduce.arrays import changes, encode_in_order, first_of_each_run, order_by, run_bounds
from mapreduce.clicks.timeline import Timeline
from ranking.lists import TOP_CLICKS

_ROWS_PER_BATCH = 8192


def user_rows(timeline: Timeline) -> Iterator[RowBatch]:
    """Most clicks first; ties go to the latest click, then by shop and item."""
    order = order_by(timeline.user, timeline.item)
    starts = np.flatnonzero(changes(timeline.user, timeline.item[order]))
    user, item = timeline.user[starts], timeline.item[order[starts]]
    count = np.add.reduceat(timeline.count[order], starts)
    latest = np.maximum.reduceat(timeline.time[order], starts)

    order = order_by(user, count.max() - count, latest.max() - latest)
    item, count = item[order], count[order]
    # Comparing ids is slow, so it is left for the few rows that still tie.
    untied = changes(user, count, latest[order])
    if (tied := np.flatnonzero(~untied | np.append(~untied[1:], False))).size:
        by_id, _ = encode_in_order(timeline.items.take(item[tied]))
        item[tied] = item[tied][order_by(np.cumsum(untied[tied]), by_id)]

    users = run_bounds(user)
    packer = RowPacker(timeline.items)
    for first in range(0, len(users) - 1, _ROWS_PER_BATCH):
        some = users[first : first + _ROWS_PER_BATCH + 1]
        top, bounds = first_of_each_run(some, TOP_CLICKS)
        keys = timeline.users.take(user[some[:-1]])
        yield RowBatch(USERS, packer.pack(keys, bounds, item[top], count[top]))
