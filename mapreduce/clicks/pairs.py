"""Count the pairs in windows a step at a time, and add up counts from different users."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from mapreduce.arrays import encode_in_order, split_like
from mapreduce.clicks.windows import Windows
from tinyrec.ranking.sorting import Ints, changes, order_by, run_bounds

PAIRS_PER_STEP = 1 << 16
"""Few enough that a step's arrays stay in the processor's cache."""


@dataclass(frozen=True)
class ItemPairs:
    """Grouped by item, then ordered by other item."""

    items: pa.Array
    """In byte order. `item` and `other` are indexes into it."""
    item: Ints
    other: Ints
    count: Ints
    """A number for each pair, or a row of them."""


PairCounter = Callable[[Windows, slice], ItemPairs]
"""Counts some windows, among which are all those of any (item, user, day) that it has one of."""


def count_pairs(
    windows: Windows, count: PairCounter, advance: Callable[[int], None]
) -> Iterator[ItemPairs]:
    """Count joined windows, a few whole items at a time."""
    pairs_before = np.append(0, np.cumsum(windows.length))
    for first, stop in _steps(run_bounds(windows.item), pairs_before):
        pairs = int(pairs_before[stop] - pairs_before[first])
        if pairs <= 2 * PAIRS_PER_STEP:
            yield count(windows, slice(first, stop))
        else:  # a much-clicked item, counted a few users' days at a time
            days = np.append(first + np.flatnonzero(windows.opens_day[first:stop]), stop)
            yield add_up(count(windows, slice(*step)) for step in _steps(days, pairs_before))
        advance(pairs)


def add_up(parts: Iterable[ItemPairs]) -> ItemPairs:
    """Sum counts from different users. Merging only when the backlog doubles keeps it linear."""
    held: list[ItemPairs] = []
    backlog = 0
    for part in parts:
        held.append(part)
        backlog += len(part.item)
        if backlog > 2 * len(held[0].item) + PAIRS_PER_STEP:
            held = [_merge(held)]
            backlog = len(held[0].item)
    return held[0] if len(held) == 1 else _merge(held)


def _steps(allowed_cuts: Ints, pairs_before: Ints) -> Iterator[tuple[int, int]]:
    """Cut where allowed, about every `PAIRS_PER_STEP` pairs."""
    step = pairs_before[allowed_cuts] // PAIRS_PER_STEP
    return pairwise([*allowed_cuts[:-1][changes(step[:-1])].tolist(), int(allowed_cuts[-1])])


def _merge(parts: list[ItemPairs]) -> ItemPairs:
    dictionaries = {id(part.items): part.items for part in parts}
    items = parts[0].items
    item, other = [part.item for part in parts], [part.other for part in parts]
    if len(dictionaries) > 1:
        code, items = encode_in_order(pa.chunked_array(dictionaries.values()))
        codes = dict(zip(dictionaries, split_like(code, dictionaries.values()), strict=True))
        item = [codes[id(part.items)][part.item] for part in parts]
        other = [codes[id(part.items)][part.other] for part in parts]
    all_item, all_other = np.concatenate(item), np.concatenate(other)
    order = order_by(all_item, all_other)
    all_item, all_other = all_item[order], all_other[order]
    starts = np.flatnonzero(changes(all_item, all_other))
    count = np.add.reduceat(np.concatenate([part.count for part in parts])[order], starts)
    return ItemPairs(items, all_item[starts], all_other[starts], count)
