"""What `session` is built from: every event of a user, in an order that no shuffle can change."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from mapreduce.arrays import Mask, changes, encode_in_order, order_by, run_bounds
from mapreduce.clicks.rules import Rules
from mapreduce.clicks.timeline import Thinned, Timeline, thin
from ranking.sorting import ties

LONGEST_DAY = 5000
"""A user's day with more events than this is left out, so that no trail can fill memory."""


def thin_long_days(timeline: Timeline, rules: Rules) -> pa.Table:
    """Thin only the days that `session` leaves out. A weight of 0 marks them from then on."""
    too_long = _too_long(timeline)
    long = timeline.take(too_long)
    long = replace(long, weight=np.zeros_like(long.weight))
    parts = [
        timeline.take(~too_long),
        thin(long.clicks(), rules.window_microseconds, rules.max_items_per_user).timeline,
        long.take(changes(long.user, long.day) & (long.count == 0)),  # for a day with no click
    ]
    return pa.concat_tables(part.as_table() for part in parts if part)


def trails_of(timeline: Timeline, thinned: Thinned) -> Timeline:
    """The timeline without robots' days and overlong ones. `thinned` is that of its clicks."""
    left_out = _too_long(timeline)
    if thinned.robot.any():
        robots = thinned.timeline.take(thinned.robot)
        days = [np.left_shift(t.user, 32, dtype=np.int64) + t.day for t in (timeline, robots)]
        left_out |= np.isin(days[0], days[1])
    return with_ties_in_order(timeline.take(~left_out) if left_out.any() else timeline)


def with_ties_in_order(timeline: Timeline) -> Timeline:
    """A user's events of one moment go by id, and a click before another event of its item."""
    tied, run = ties(changes(timeline.user, timeline.time))
    if not len(tied):
        return timeline
    by_id, _ = encode_in_order(timeline.items.take(timeline.item[tied]))
    order = np.arange(len(timeline.user))
    order[tied] = tied[order_by(run, by_id, 1 - timeline.count[tied], timeline.weight[tied])]
    return timeline.take(order)


def _too_long(timeline: Timeline) -> Mask:
    days = run_bounds(timeline.user, timeline.day)
    events = np.diff(days)
    marked = np.minimum.reduceat(timeline.weight, days[:-1]) == 0
    return np.repeat(marked | (events > LONGEST_DAY), events)
