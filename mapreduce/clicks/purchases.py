"""Which purchases a build counts, and when they stand in for clicks."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from hbase_schema.histories import Kind
from mapreduce.clicks.last_day import DailyClicks
from mapreduce.clicks.timeline import Timeline
from mapreduce.clicks.transitions import too_long
from tinyrec.readers.clicks import REFUND


def with_purchases_settled(timeline: Timeline, whole_log: DailyClicks, last_day: int) -> Timeline:
    """Without refunds and what they undo. On a day that clicks do not cover, a purchase is one.

    So the degrees of a click log stay exact, and past orders give lists before the first click.
    """
    if timeline.count.all():
        return timeline
    if (is_long := too_long(timeline)).any():  # as if such days had been thinned on the way
        marked = replace(timeline, weight=timeline.weight * ~is_long)
        timeline = marked.take(~is_long | (timeline.count > 0))
    timeline = _without_refunds(timeline)
    stands_in = (timeline.kinds == Kind.PURCHASE) & whole_log.are_uncovered(timeline.day, last_day)
    return replace(timeline, count=timeline.count + stands_in)


def _without_refunds(timeline: Timeline) -> Timeline:
    """A refund undoes the user's latest purchase of its item until then."""
    kinds = timeline.kinds
    if not (is_gone := kinds == REFUND).any():
        return timeline
    names = np.left_shift(timeline.user, 32, dtype=np.int64) + timeline.item
    rows = np.flatnonzero(is_gone | (kinds == Kind.PURCHASE) & np.isin(names, names[is_gone]))
    rows = rows[
        np.lexsort((timeline.weight[rows], timeline.kind[rows], kinds[rows], timeline.time[rows]))
    ]
    bought = defaultdict[int, list[int]](list)
    for row, name in zip(rows.tolist(), names[rows].tolist(), strict=True):
        if kinds[row] != REFUND:
            bought[name].append(row)
        elif bought[name]:
            is_gone[bought[name].pop()] = True
    return timeline.take(~is_gone)
