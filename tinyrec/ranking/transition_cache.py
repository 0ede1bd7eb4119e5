"""Rows of transitions in memory, from which many are fetched at once. Items are numbers here."""

from typing import NamedTuple, TypeVar

import numpy as np

from tinyrec.ranking.candidates import Transitions
from tinyrec.ranking.sorting import Floats, Ints, Mask, ranges

WHOLE_SHARE = 0xFFFF

_Array = TypeVar("_Array", Ints, Floats, Mask)


class TransitionRows(NamedTuple):
    """As `Transitions`, in the form in which they are stored."""

    item: Ints
    evidence: Floats
    length: Ints
    """For each item, how many of `other` and `shares` are its own."""
    other: Ints
    shares: Ints
    """Three for each entry, out of `WHOLE_SHARE`."""

    @property
    def nbytes(self) -> int:
        return self.other.nbytes + self.shares.nbytes


class TransitionCache:
    def __init__(self, items: int = 0) -> None:
        self._held: Mask = np.zeros(items, bool)
        self._evidence: Floats = np.zeros(items)
        self._start: Ints = np.zeros(items, np.int64)
        self._length: Ints = np.zeros(items, np.int64)
        self._other: Ints = np.zeros(0, np.int32)
        self._shares: Ints = np.zeros((0, 3), np.uint16)
        self._entries = 0

    @property
    def nbytes(self) -> int:
        return 10 * self._entries + 25 * len(self._held)

    def make_room(self, items: int) -> None:
        self._held, self._evidence = grown(self._held, items), grown(self._evidence, items)
        self._start, self._length = grown(self._start, items), grown(self._length, items)

    def lacking(self, items: Ints) -> Ints:
        lacking = items[~self._held.take(items)]
        return np.unique(lacking) if len(lacking) else lacking

    def add(self, rows: TransitionRows) -> None:
        first, stop = self._entries, self._entries + len(rows.other)
        self._other, self._shares = grown(self._other, stop), grown(self._shares, stop)
        self._other[first:stop], self._shares[first:stop] = rows.other, rows.shares
        self._start[rows.item] = first + np.cumsum(rows.length) - rows.length
        self._length[rows.item], self._evidence[rows.item] = rows.length, rows.evidence
        self._held[rows.item], self._entries = True, stop

    def fetch(self, items: Ints, most: int) -> Transitions:
        lengths = np.minimum(self._length.take(items), most)
        entries = ranges(self._start.take(items), lengths)
        shares = np.divide(self._shares.take(entries, 0).T, WHOLE_SHARE, order="C")
        return Transitions(self._evidence.take(items), lengths, self._other.take(entries), shares)


def grown(array: _Array, size: int) -> _Array:
    """With at least that many rows, of which the new ones are 0. Doubling keeps growth linear."""
    if size <= len(array):
        return array
    larger = np.zeros_like(array, shape=(max(size, 2 * len(array)), *array.shape[1:]))
    larger[: len(array)] = array
    return larger
