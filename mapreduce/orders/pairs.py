"""The rows of `bought_together` and `viewed_then_bought`, which count pairs as the degree does."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from hbase_schema.histories import Kind
from hbase_schema.strategies import MILLION, OFTEN
from mapreduce.arrays import buckets_of, in_groups
from mapreduce.clicks.pairs import ItemPairs
from mapreduce.clicks.timeline import Timeline
from mapreduce.clicks.windows import Windows
from mapreduce.orders.counts import OrderCounts
from mapreduce.packed_rows import BYTES_PACKED_AT_ONCE, RowPacker, Sink
from tinyrec.ranking.sorting import Floats, Ints, changes, order_by, places_in_runs, run_bounds
from tinyrec.readers.times import SECOND

ROW_LENGTH = 100
_WEEK = 7 * 86_400 * SECOND
_PURCHASES_AFTER_A_VIEW = 20
_DOUBT = 10
"""Added to a number of orders, so that a few say less than many."""

Score = Callable[[Ints, Ints, Ints, int], Floats]
"""Takes each pair's count, the orders of its item and of its other item, and all orders."""


def order_windows(lines: Timeline) -> Windows:
    """A line's window is its order."""
    bounds = run_bounds(order := lines.user_days())
    return _windows(lines, lines.item, bounds[order], bounds[order + 1], order)


def view_windows(trails: Timeline) -> Windows | None:
    """A view's window is the user's next purchases, within a week."""
    is_purchase, is_view = trails.kinds == Kind.PURCHASE, trails.kinds == Kind.VIEW
    if not (is_purchase.any() and is_view.any()):
        return None
    # A clock that never skips more than a week, and skips exactly one between users.
    steps = np.minimum(np.diff(trails.time, prepend=0), _WEEK)
    steps[changes(trails.user)] = _WEEK
    clock = np.cumsum(steps)
    bought_at, viewed_at = clock[is_purchase], clock[is_view]
    start = bought_at.searchsorted(viewed_at, "right")
    end = np.minimum(bought_at.searchsorted(viewed_at + _WEEK), start + _PURCHASES_AFTER_A_VIEW)
    if not (leads_on := end > start).any():
        return None
    views = trails.take(is_view).take(leads_on)
    return _windows(views, trails.item[is_purchase], start[leads_on], end[leads_on], views.user)


def _windows(events: Timeline, others: Ints, start: Ints, end: Ints, voter: Ints) -> Windows:
    """Each voter counts once for a pair."""
    bucket = buckets_of(events.items)[events.item]
    order = order_by(bucket, events.item)
    item = events.item[order]
    return Windows(
        events.items,
        others,
        bucket[order],
        item,
        start[order].astype(np.int32),
        (end - start)[order].astype(np.int32),
        changes(item, voter[order]).astype(np.int8),
    )


def beyond_chance(together: Ints, own: Ints, other: Ints, total: int) -> Floats:
    """A cosine of the orders that chance does not explain. What is in every order gets little."""
    by_chance = own * other / (total + _DOUBT)
    score: Floats = (together - by_chance) / np.sqrt(own * (other + _DOUBT))
    return score


def damped_buyers(buyers: Ints, own: Ints, other: Ints, total: int) -> Floats:
    """So that what everybody buys does not follow every view."""
    score: Floats = buyers / np.sqrt(np.sqrt(other + _DOUBT))
    return score


class _Best(NamedTuple):
    item: Ints
    other: Ints
    score: Ints

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)


def write_rows(
    table: str, score: Score, finished: Iterable[ItemPairs], counts: OrderCounts, sink: Sink
) -> None:
    """All of `finished` share one array of items. No row lists a fee."""
    rest = iter(finished)
    if (first := next(rest, None)) is None:
        return
    orders, is_fee = counts.for_items(first.items)
    packer = RowPacker(table, first.items, is_opaque=True)

    def best(pairs: ItemPairs) -> _Best:
        scores = score(pairs.count, orders[pairs.item], orders[pairs.other], counts.total)
        stored = 2 * (scores * MILLION // 2).astype(np.int64)
        kept = np.flatnonzero((stored > 0) & (pairs.item != pairs.other) & ~is_fee[pairs.other])
        stored += pairs.count >= OFTEN
        row = np.cumsum(changes(pairs.item), dtype=np.int64)[kept]
        order = order_by(row, stored.max() - stored[kept])
        kept = kept[order][places_in_runs(row) < ROW_LENGTH]
        return _Best(pairs.item[kept], pairs.other[kept], stored[kept])

    for group in in_groups(map(best, chain([first], rest)), BYTES_PACKED_AT_ONCE):
        item, other, scores = map(np.concatenate, zip(*group, strict=True))
        if len(item):
            bounds = run_bounds(item)
            for batch in packer.pack(
                first.items.take(item[bounds[:-1]]), np.diff(bounds), other, scores
            ):
                sink(batch)
