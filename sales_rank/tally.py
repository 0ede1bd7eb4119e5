"""A row of counts for each of many keys. Adding makes a new tally, and shares most of the old."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sales_rank.windows import LENGTHS, Ints

_FEWEST_TO_MERGE = 1 << 15


class Counts(NamedTuple):
    keys: Ints
    """Distinct and ascending."""
    rows: Ints

    @classmethod
    def of(cls, keys: Ints, rows: Ints) -> "Counts":
        """Add up the rows of equal keys."""
        order = np.argsort(keys)
        keys = keys[order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        return cls(keys[starts], np.add.reduceat(rows.take(order, axis=0), starts))

    def plus(self, other: "Counts") -> "Counts":
        if not (len(self.keys) and len(other.keys)):
            return self if len(self.keys) else other
        at = self.keys.searchsorted(other.keys)
        is_new = self.keys.take(at, mode="clip") != other.keys
        rows = np.insert(self.rows, at[is_new], 0, axis=0)
        rows[at + np.cumsum(is_new) - is_new] += other.rows
        return Counts(np.insert(self.keys, at[is_new], other.keys[is_new]), rows)

    def between(self, first: int, end: int) -> "Counts":
        start, stop = self.keys.searchsorted([first, end]).tolist()
        return Counts(self.keys[start:stop], self.rows[start:stop])

    def at(self, keys: Ints) -> Ints:
        if not len(self.keys):
            return np.zeros((len(keys), len(LENGTHS)), np.int64)
        places = self.keys.searchsorted(keys)
        found: Ints = self.rows.take(places, axis=0, mode="clip")
        found[self.keys.take(places, mode="clip") != keys] = 0
        return found


NO_COUNTS = Counts(np.empty(0, np.int64), np.empty((0, len(LENGTHS)), np.int64))


@dataclass(frozen=True)
class Tally:
    """Changes gather in `recent`, so that `settled` is copied seldom."""

    settled: Counts = NO_COUNTS
    recent: Counts = NO_COUNTS

    def plus(self, change: Counts) -> "Tally":
        recent = self.recent.plus(change)
        if len(recent.keys) > max(_FEWEST_TO_MERGE, len(self.settled.keys) // 8):
            return Tally(self.settled.plus(recent))
        return Tally(self.settled, recent)

    def between(self, first: int, end: int) -> Counts:
        return self.settled.between(first, end).plus(self.recent.between(first, end))

    def above_zero(self, first: int, end: int, column: int) -> tuple[Ints, Ints]:
        """Those keys and their counts in one column. It copies no other, as `between` would."""
        old, new = self.settled.between(first, end), self.recent.between(first, end)
        keys, counts = Counts(old.keys, old.rows[:, column]).plus(
            Counts(new.keys, new.rows[:, column])
        )
        kept = np.flatnonzero(counts > 0)
        return keys.take(kept), counts.take(kept)

    def at(self, keys: Ints) -> Ints:
        return self.settled.at(keys) + self.recent.at(keys)

    def changed_since(self, earlier: "Tally", column: int) -> Ints:
        """A tally never loses a key, so each of the earlier one's is here."""
        keys = self.recent.keys
        if self.settled is not earlier.settled:
            keys = np.concatenate([self.settled.keys, keys])
        return np.unique(keys[self.at(keys)[:, column] != earlier.at(keys)[:, column]])
