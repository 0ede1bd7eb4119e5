"""The degree rule: two items gain one degree for each (user, day) with a window that holds both."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from mapreduce.arrays import (
    Ints,
    changes,
    encode_in_order,
    order_by,
    ranges,
    run_bounds,
    split_like,
)
from mapreduce.clicks.windows import Windows

PAIRS_PER_STEP = 1 << 16
"""Few enough that a step's arrays stay in the processor's cache."""


@dataclass(frozen=True)
class Degrees:
    """Grouped by item, then ordered by other item. Each item is also paired with itself."""

    items: pa.Array
    """In byte order. `item` and `other` are indexes into it."""
    item: Ints
    other: Ints
    degree: Ints


def count_degrees(windows: Windows, advance: Callable[[int], None]) -> Iterator[Degrees]:
    """Count joined windows, a few whole items at a time."""
    pairs_before = np.append(0, np.cumsum(windows.length))
    for first, stop in _steps(run_bounds(windows.item), pairs_before):
        pairs = int(pairs_before[stop] - pairs_before[first])
        if pairs <= 2 * PAIRS_PER_STEP:
            yield _count(windows, slice(first, stop))
        else:  # a much-clicked item, counted a few users' days at a time
            days = np.append(first + np.flatnonzero(windows.opens_day[first:stop]), stop)
            yield add_up(_count(windows, slice(*step)) for step in _steps(days, pairs_before))
        advance(pairs)


def add_up(parts: Iterable[Degrees]) -> Degrees:
    """Sum counts from different users. Merging only when the backlog doubles keeps it linear."""
    held: list[Degrees] = []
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


def _count(windows: Windows, rows: slice) -> Degrees:
    """Pack (item, other, user's day) in one integer, so that one sort both dedupes and groups."""
    item, length = windows.item[rows], windows.length[rows]
    new_item = changes(item)
    user_day = np.cumsum(windows.opens_day[rows])
    day_bits = int(user_day[-1]).bit_length()
    other_bits = len(windows.items).bit_length()

    others = windows.clicks.take(ranges(windows.start[rows], length))
    keys = np.repeat((np.cumsum(new_item) - 1) << (other_bits + day_bits) | user_day, length)
    keys |= np.left_shift(others, day_bits, dtype=np.int64)
    keys.sort()
    pairs = keys.compress(changes(keys))
    pairs >>= day_bits
    bounds = run_bounds(pairs)
    pairs = pairs.take(bounds[:-1])
    other = pairs & ((1 << other_bits) - 1)
    return Degrees(windows.items, item[new_item].take(pairs >> other_bits), other, np.diff(bounds))


def _merge(parts: list[Degrees]) -> Degrees:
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
    degree = np.add.reduceat(np.concatenate([part.degree for part in parts])[order], starts)
    return Degrees(items, all_item[starts], all_other[starts], degree)
