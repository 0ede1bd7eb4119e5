"""The transition rule: an item is linked to those up to four events before and after it.

A link's strength is the other event's weight, over how many steps away it is. Each (user, day)
adds only its strongest link to an item in each direction, so nobody can vote twice.
"""

import numpy as np

from hbase_schema.strategies import PLAIN_WEIGHT
from mapreduce.arrays import buckets_of, changes, order_by
from mapreduce.clicks.pairs import Pairs
from mapreduce.clicks.timeline import Timeline
from mapreduce.clicks.windows import Windows

_REACH = 4
_STEPS_IN_A_PAUSE = 2
_STRENGTHS = np.array([3, 4, 6, 12, 0, 12, 6, 4, 3], np.int32)
"""In twelfths, by place in a window."""

ONE_LINK = 12 * PLAIN_WEIGHT
"""The count for one click right after another."""


def windows_of(trails: Timeline, pause: int) -> Windows:
    """Blanks of no weight stand between users and in pauses, so that every window is as long."""
    blanks = _STEPS_IN_A_PAUSE * (np.diff(trails.time, prepend=0) >= pause)
    blanks[changes(trails.user)] = _REACH
    place = np.cumsum(blanks + 1) - 1
    clicks = np.pad(np.repeat(trails.item, blanks + 1), (0, _REACH), "edge")
    weights = np.zeros(len(clicks), np.uint16)
    weights[place] = trails.weight

    bucket = buckets_of(trails.items)[trails.item]
    order = order_by(bucket, trails.item)
    item = trails.item[order]
    return Windows(
        trails.items,
        clicks,
        bucket[order],
        item,
        (place[order] - _REACH).astype(np.int32),
        np.full(len(item), len(_STRENGTHS), np.int32),
        changes(item, trails.user_days()[order]).astype(np.int8),
        weights,
    )


def count_transitions(windows: Windows, rows: slice) -> Pairs:
    """Each pair's counts are for the other item coming next, later and earlier."""
    places = windows.start[rows, None] + np.arange(len(_STRENGTHS))
    item, others = windows.item[rows], windows.clicks.take(places)
    strengths = windows.weights.take(places) * _STRENGTHS
    linked = np.flatnonzero((strengths > 0) & (others != item[:, None]))
    window, place = np.divmod(linked, len(_STRENGTHS))

    new_item = changes(item)
    own, other = (np.cumsum(new_item) - 1).take(window), others.take(linked)
    vote = 2 * np.cumsum(windows.opens_day[rows]).take(window) + (place < _REACH)
    order = order_by(own, other, vote)
    other, vote = other.take(order), vote.take(order)
    new_pair = changes(own, other)
    votes = np.flatnonzero(new_pair | changes(vote))
    # The lowest bit says that the other came next, and so wins a tie.
    strongest = (2 * strengths.take(linked) + (place == _REACH + 1)).take(order)
    strongest = np.maximum.reduceat(strongest, votes)
    column = 1 + (vote.take(votes) & 1) - (strongest & 1)

    pairs = np.flatnonzero(new_pair)
    cell = 3 * (np.cumsum(new_pair.take(votes)) - 1) + column
    count = np.bincount(cell, strongest >> 1, 3 * len(pairs)).astype(np.int64).reshape(-1, 3)
    return Pairs(windows.items, item[new_item].take(own.take(pairs)), other.take(pairs), count)
