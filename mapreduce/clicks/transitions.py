"""Each item's strongest transitions: its links to the events of the four steps before and after.

A step is a moment. A link's strength is the other event's weight, over how many steps away it is.
Events of one moment, such as an order's lines, have no order, so they are linked both ways alike.
Each (user, day) adds only its strongest link to an item each way, so nobody can vote twice.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.histories import SHUFFLE_PRIME
from hbase_schema.strategies import END, HEADER, PLAIN_WEIGHT, SHARES_BYTES, TRANSITIONS
from mapreduce.arrays import buckets_of, encode_in_order, in_groups, offsets_of
from mapreduce.clicks.job import RowSettings
from mapreduce.clicks.pairs import ItemPairs
from mapreduce.clicks.timeline import Thinned, Timeline, thin
from mapreduce.clicks.windows import Windows
from mapreduce.packed_rows import BYTES_PACKED_AT_ONCE, Sink, cut_into, opaque_rows, row_keys
from tinyrec.ranking.candidates import NEIGHBOURS
from tinyrec.ranking.sorting import Ints, Mask, changes, order_by, ranges, run_bounds, ties
from tinyrec.ranking.transition_cache import WHOLE_SHARE, TransitionRows
from tinyrec.readers.times import SECOND

_REACH = 4
_STEPS_IN_A_PAUSE = 2
_WHOLE = 12
_STRENGTHS = np.array([3, 4, 6, 12, 0, 12, 6, 4, 3], np.int32)
"""In twelfths, by how many steps later the other event is."""
_CROWD = 2 * _REACH
"""A moment with more events than this is linked to no other, which keeps the windows short."""
_LARGEST_MOMENT = _WHOLE * PLAIN_WEIGHT
"""With more events, each link's share would be nothing."""
_WEIGHT_BITS, _SIZE_BITS = 10, 7
ONE_LINK = _WHOLE * PLAIN_WEIGHT
"""The count for one click right after another."""

_HEADER = np.dtype([("evidence", "<f4"), ("count", "u1")])

LONGEST_DAY = 5000
"""A user's day with more events than this is left out, so that no trail can fill memory."""


def windows_of(trails: Timeline, pause: int) -> Windows:
    """A click's mark is its step, the size of its moment, and its weight, from the top down.

    Steps are only compared within a window, so their highest bits may be lost.
    """
    bounds = run_bounds(trails.user, trails.time)
    firsts, sizes = bounds[:-1], np.diff(bounds)
    gaps = 1 + _STEPS_IN_A_PAUSE * (np.diff(trails.time[firsts], prepend=0) >= pause)
    is_crowd = sizes > _CROWD
    gaps[changes(trails.user[firsts]) | is_crowd | np.roll(is_crowd, 1)] = _REACH + 1
    steps = np.cumsum(gaps)
    before = np.zeros(steps[-1] + 2 * _REACH + 2, np.int32)
    before[steps + _REACH + 1] = sizes
    before = before.cumsum(dtype=np.int32)  # the events before each step, from step -_REACH on
    start, end = before[steps], before[steps + 2 * _REACH + 1]
    is_too_large = sizes > _LARGEST_MOMENT
    length = np.where(is_too_large, 1, end - start)
    marks = (steps << _SIZE_BITS | np.where(is_too_large, 0, sizes)) << _WEIGHT_BITS
    marks = marks.astype(np.uint32).repeat(sizes) | trails.weight
    bucket = buckets_of(trails.items)[trails.item]
    order = order_by(bucket, trails.item)
    item = trails.item[order]
    return Windows(
        trails.items,
        trails.item,
        bucket[order],
        item,
        start.repeat(sizes)[order],
        length.astype(np.int32).repeat(sizes)[order],
        changes(item, trails.user_days()[order]).astype(np.int8),
        marks,
        marks[order],
    )


def _links(windows: Windows, rows: slice) -> tuple[Ints, Ints, Ints, Ints]:
    """Each link's window, its other item, how many steps later that is, and its strength.

    A link within a moment comes twice, as 0 steps and as -1, and shares a step's strength with the
    moment's other events.
    """
    length, own_marks = windows.length[rows], windows.own_marks[rows]
    places, window = ranges(windows.start[rows], length), np.arange(len(length)).repeat(length)
    other = windows.clicks.take(places)
    linked = np.flatnonzero(other != windows.item[rows].repeat(length))
    window, other, marks = (
        window.take(linked),
        other.take(linked),
        windows.marks.take(places.take(linked)),
    )
    shift = _WEIGHT_BITS + _SIZE_BITS
    steps = ((marks >> shift) - (own_marks >> shift).take(window)).astype(np.int8)
    weights = (marks & (1 << _WEIGHT_BITS) - 1).astype(np.int32)
    strengths = weights * _STRENGTHS.take(steps + _REACH)
    if len(tied := np.flatnonzero(steps == 0)):
        sizes = (marks[tied] >> _WEIGHT_BITS & (1 << _SIZE_BITS) - 1).astype(np.int32)
        strengths[tied] = _WHOLE * weights[tied] // sizes.clip(min=1) * (sizes > 0)
        links = np.append(np.arange(len(steps)), tied)
        steps = np.append(steps, np.full(len(tied), -1, np.int8))[kept := strengths[links] > 0]
        return window[links := links[kept]], other[links], steps, strengths[links]
    return window, other, steps, strengths


def count_transitions(windows: Windows, rows: slice) -> ItemPairs:
    """Each pair's counts are for the other item coming next, later and earlier."""
    item = windows.item[rows]
    window, other, steps, strengths = _links(windows, rows)
    new_item = changes(item)
    own = (np.cumsum(new_item) - 1).take(window)
    vote = 2 * np.cumsum(windows.opens_day[rows]).take(window) + (steps < 0)
    order = order_by(own, other, vote)
    own, other, vote = own.take(order), other.take(order), vote.take(order)
    new_pair = changes(own, other)
    votes = np.flatnonzero(new_pair | changes(vote))
    # The lowest bit says that the other came next, and so wins a tie.
    strongest = (2 * strengths + (steps == 1)).take(order)
    strongest = np.maximum.reduceat(strongest, votes)
    column = 1 + (vote.take(votes) & 1) - (strongest & 1)

    pairs = np.flatnonzero(new_pair)
    cell = 3 * (np.cumsum(new_pair.take(votes)) - 1) + column
    count = np.bincount(cell, strongest >> 1, 3 * len(pairs)).astype(np.int64).reshape(-1, 3)
    return ItemPairs(windows.items, item[new_item].take(own.take(pairs)), other.take(pairs), count)


def strongest(pairs: ItemPairs) -> TransitionRows:
    strength = pairs.count[:, 0] + pairs.count[:, 1] + pairs.count[:, 2]
    bounds = run_bounds(pairs.item)
    starts, sizes = bounds[:-1], np.diff(bounds)
    row = np.repeat(np.arange(len(starts)), sizes)
    length = sizes.clip(max=NEIGHBOURS)
    kept = order_by(row, strength.max(initial=0) - strength).take(ranges(starts, length))
    whole = np.add.reduceat(strength, starts)
    # Rounded up, so that no link is lost.
    shares = np.ceil(pairs.count.take(kept, 0) * WHOLE_SHARE / whole.repeat(length)[:, None])
    evidence = (whole / ONE_LINK).astype(np.float32)
    return TransitionRows(
        pairs.item[starts], evidence, length, pairs.other[kept], shares.astype("<u2")
    )


def write_transition_rows(finished: Iterable[ItemPairs], sink: Sink) -> None:
    """All of `finished` share one array of items. An item with no transition gets no row."""
    rest = iter(finished)
    if (first := next(rest, None)) is None:
        return
    for group in in_groups(map(strongest, chain([first], rest)), BYTES_PACKED_AT_ONCE):
        rows = TransitionRows(*map(np.concatenate, zip(*group, strict=True)))
        ids = first.items.take(rows.item)
        keys = row_keys(buckets_of(ids), ids)
        order = pc.sort_indices(keys)
        packed = _packed(rows, first.items).take(order)
        for batch in opaque_rows(
            TRANSITIONS, keys.take(order), packed.buffers()[2], offsets_of(packed)
        ):
            sink(batch)


def _packed(rows: TransitionRows, items: pa.Array) -> pa.Array:
    headers = np.empty(len(rows.item), _HEADER)
    headers["evidence"], headers["count"] = rows.evidence, rows.length
    bounds = np.append(0, np.cumsum(rows.length)).astype(np.int32)
    ids = pa.ListArray.from_arrays(bounds, items.take(rows.other).cast(pa.binary()))
    return pc.binary_join_element_wise(
        cut_into(headers, HEADER.size * np.arange(len(bounds), dtype=np.int32)),
        cut_into(rows.shares, SHARES_BYTES * bounds),
        pc.binary_join(ids, END),
        END,
        b"",
    )


def thin_long_days(timeline: Timeline, rules: RowSettings) -> pa.Table:
    """Thin only the days that `session` leaves out. A weight of 0 marks them from then on."""
    is_long = too_long(timeline)
    long = timeline.take(is_long)
    long = replace(long, weight=np.zeros_like(long.weight))
    parts = [
        timeline.take(~is_long),
        thin(long.clicks(), rules.window_microseconds, rules.max_items_per_user).timeline,
        long.take(changes(long.user, long.day) & (long.count == 0)),  # for a day with no click
    ]
    return pa.concat_tables(part.as_table() for part in parts if part)


def trails_of(timeline: Timeline, thinned: Thinned) -> Timeline:
    """The timeline without robots' days and overlong ones. `thinned` is that of its clicks."""
    left_out = too_long(timeline)
    if thinned.robot.any():
        robots = thinned.timeline.take(thinned.robot)
        days = [np.left_shift(t.user, 32, dtype=np.int64) + t.day for t in (timeline, robots)]
        left_out |= np.isin(days[0], days[1])
    return with_ties_in_order(timeline.take(~left_out) if left_out.any() else timeline)


def with_ties_in_order(timeline: Timeline) -> Timeline:
    """A user's events of one moment are shuffled, alike in every run, so that no id ranks them."""
    tied, run = ties(changes(timeline.user, timeline.time))
    if not len(tied):
        return timeline
    by_id, ids = encode_in_order(timeline.items.take(timeline.item[tied]))
    shuffled = buckets_of(ids)[by_id] * (timeline.time[tied] // SECOND | 1) % SHUFFLE_PRIME
    order = np.arange(len(timeline.user))
    order[tied] = tied[order_by(run, shuffled, by_id, timeline.kind[tied], timeline.weight[tied])]
    return timeline.take(order)


def too_long(timeline: Timeline) -> Mask:
    days = run_bounds(timeline.user, timeline.day)
    events = np.diff(days)
    marked = np.minimum.reduceat(timeline.weight, days[:-1]) == 0
    return np.repeat(marked | (events > LONGEST_DAY), events)
