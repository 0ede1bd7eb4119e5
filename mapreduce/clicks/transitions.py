"""Each item's strongest transitions: its links to the four events before it and after it.

A link's strength is the other event's weight, over how many steps away it is. Each (user, day)
adds only its strongest link to an item in each direction, so nobody can vote twice.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.strategies import END, HEADER, PLAIN_WEIGHT, SHARES_BYTES, TRANSITIONS
from mapreduce.arrays import buckets_of, encode_in_order, in_groups, offsets_of
from mapreduce.clicks.job import RowSettings
from mapreduce.clicks.pairs import ItemPairs
from mapreduce.clicks.timeline import Thinned, Timeline, thin
from mapreduce.clicks.windows import Windows
from mapreduce.packed_rows import BYTES_PACKED_AT_ONCE, Sink, opaque_rows, row_keys
from tinyrec.ranking.candidates import NEIGHBOURS
from tinyrec.ranking.sorting import Ints, Mask, changes, order_by, ranges, run_bounds, ties
from tinyrec.ranking.transition_cache import WHOLE_SHARE, TransitionRows

_REACH = 4
_STEPS_IN_A_PAUSE = 2
_STRENGTHS = np.array([3, 4, 6, 12, 0, 12, 6, 4, 3], np.int32)
"""In twelfths, by place in a window."""

ONE_LINK = 12 * PLAIN_WEIGHT
"""The count for one click right after another."""

_HEADER = np.dtype([("evidence", "<f4"), ("count", "u1")])

LONGEST_DAY = 5000
"""A user's day with more events than this is left out, so that no trail can fill memory."""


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


def count_transitions(windows: Windows, rows: slice) -> ItemPairs:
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
        _cut(headers, HEADER.size * np.arange(len(bounds), dtype=np.int32)),
        _cut(rows.shares, SHARES_BYTES * bounds),
        pc.binary_join(ids, END),
        END,
        b"",
    )


def _cut(numbers: np.ndarray, offsets: Ints) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(numbers.tobytes())]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def thin_long_days(timeline: Timeline, rules: RowSettings) -> pa.Table:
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
