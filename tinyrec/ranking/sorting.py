"""Sorting and grouping on integer arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]


def order_by(*keys: Ints) -> Ints:
    """The stable order by non-negative keys, most significant first.

    Sorting values is several times faster than `argsort` or `lexsort`, so the keys are packed above
    each row's position in one integer. Keys too wide for that take more than one pass.
    """
    size = len(keys[0])
    position_bits = size.bit_length()
    order: Ints | None = None
    for digits in _digits(keys, 63 - position_bits):
        packed = np.arange(size)
        for digit, shift in digits:
            in_order = digit if order is None else digit.take(order)
            packed |= np.left_shift(in_order, shift + position_bits, dtype=np.int64)
        packed.sort()
        packed &= (1 << position_bits) - 1
        order = packed if order is None else order.take(packed)
    return np.arange(size) if order is None else order


def changes(*keys: Ints) -> Mask:
    """Mark the first row of each run of equal keys."""
    changed = np.ones(len(keys[0]), dtype=bool)
    np.not_equal(keys[0][1:], keys[0][:-1], out=changed[1:])
    for key in keys[1:]:
        changed[1:] |= key[1:] != key[:-1]
    return changed


def run_bounds(*keys: Ints) -> Ints:
    """Where each run of equal keys starts, and then where the last one ends."""
    return np.flatnonzero(np.append(changes(*keys), True))


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """`range(start, start + length)` for each pair, end to end."""
    ends = np.cumsum(lengths)
    positions: Ints = np.repeat(starts - (ends - lengths), lengths)
    positions += np.arange(len(positions))
    return positions


def places_in_runs(sorted_keys: Ints) -> Ints:
    """Each row's place, from 0, among those with its key."""
    places = np.arange(len(sorted_keys))
    places -= np.maximum.accumulate(places * changes(sorted_keys))
    return places


def left_in_runs(sorted_keys: Ints) -> Ints:
    """How many rows with its key come after each row."""
    return places_in_runs(sorted_keys[::-1])[::-1]


def ties(opens: Mask) -> tuple[Ints, Ints]:
    """The rows in runs of more than one, and a number for the run of each. `opens` is `changes`."""
    tied = np.flatnonzero(~(opens & np.append(opens[1:], True)))
    return tied, np.cumsum(opens[tied], dtype=np.int64)


def number_pairs(group: Ints, value: Ints) -> tuple[Ints, Ints]:
    """Number the distinct (group, value)s as they first appear. Also return where each does."""
    order = order_by(group, value)
    opens = changes(group.take(order), value.take(order))
    firsts = order.compress(opens)
    is_first = np.zeros(len(order), bool)
    is_first[firsts] = True
    numbers = np.empty(len(order), np.int64)
    numbers[order] = (is_first.cumsum() - 1).take(firsts).take(opens.cumsum() - 1)
    return numbers, is_first.nonzero()[0]


def best_in_groups(group: Ints, score: Floats, most: int | Ints) -> Ints:
    """The rows with each group's highest scores, group by group. Of equal ones, the first wins.

    `most` may have a number for each group. Scores count to a millionth, so that how a sum was
    rounded decides nothing.
    """
    steps = np.rint(score * 1e6).astype(np.int64)
    order = order_by(group, steps.max(initial=0) - steps)
    in_order = group.take(order)
    limit = most if isinstance(most, int) else most.take(in_order)
    return order.compress(places_in_runs(in_order) < limit)


def _digits(keys: tuple[Ints, ...], room: int) -> Iterator[list[tuple[Ints, int]]]:
    """Split keys into passes of at most `room` bits, least significant first."""
    digits: list[tuple[Ints, int]] = []
    used = 0
    for key in reversed(keys):
        bits = int(key.max(initial=0)).bit_length()
        while used + bits > room:
            free = room - used
            key = key.astype(np.int64, copy=False)
            yield [*digits, (key & ((1 << free) - 1), used)]
            key, bits, digits, used = key >> free, bits - free, [], 0
        if bits:
            digits.append((key, used))
            used += bits
    if digits:
        yield digits
