"""Each user's most clicked items, and their latest clicks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hbase_schema.rows import SEPARATOR, USERS, RowBatch
from hbase_schema.strategies import LATEST_CLICKS, PLAIN_WEIGHT
from mapreduce.arrays import encode_in_order
from mapreduce.clicks.timeline import Timeline, ticks
from mapreduce.packed_rows import RowPacker
from tinyrec.ranking import sorting
from tinyrec.ranking.lists import TOP_CLICKS


class _Entries(NamedTuple):
    user: sorting.Ints
    item: sorting.Ints
    score: sorting.Ints


def user_rows(clicks: Timeline, trails: Timeline | None) -> Iterator[RowBatch]:
    """The two timelines number their ids alike. A user with no click gets no row."""
    items, top = clicks.items, _top_clicks(clicks)
    user, item, score = top
    if trails:
        items, latest = _latest_clicks(trails, np.bincount(user, minlength=len(clicks.users)) > 0)
        order = sorting.order_by(np.append(user, latest.user))
        user, item, score = (np.concatenate(both)[order] for both in zip(top, latest, strict=True))
    bounds = sorting.run_bounds(user)
    users = clicks.users.take(user[bounds[:-1]])
    return RowPacker(USERS, items).pack(users, np.diff(bounds), item, score)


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


def _latest_clicks(trails: Timeline, wanted_users: sorting.Mask) -> tuple[pa.Array, _Entries]:
    """Newest first. Also return the items, followed by the ids that stand for weights."""
    are_late = sorting.left_in_runs(trails.user) < LATEST_CLICKS
    rows = np.flatnonzero(are_late & wanted_users[trails.user])[::-1]
    rows = rows[sorting.order_by(trails.user[rows])]
    user, item, weight = trails.user[rows], trails.item[rows], trails.weight[rows]
    weighted = np.flatnonzero(weight != PLAIN_WEIGHT)
    weights, number = np.unique(weight[weighted], return_inverse=True)
    marks = pa.array([f"{SEPARATOR}{tenths}" for tenths in weights], pa.string())
    user = np.insert(user, weighted, user[weighted])
    item = np.insert(item, weighted, len(trails.items) + number)
    return pa.concat_arrays([trails.items, marks]), _Entries(user, item, np.zeros(len(user), int))
