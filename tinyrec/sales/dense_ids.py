"""Dense numbers for ids, and the ids' order as bytes."""

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import count, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.sales.windows import Ints


class DenseIds:
    """It only grows, so one thread may add to it while another reads."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.numbers: dict[str, int] = {}

    def number(self, column: pa.ChunkedArray) -> Ints:
        encoded = column.combine_chunks().dictionary_encode()
        distinct = encoded.dictionary.to_pylist()
        numbers = np.fromiter(map(self.numbers.get, distinct, repeat(-1)), np.int64, len(distinct))
        unknown = np.flatnonzero(numbers < 0)
        numbers[unknown] = len(self.ids) + np.arange(len(unknown))
        self.add([distinct[index] for index in unknown.tolist()])
        in_order: Ints = numbers[encoded.indices.to_numpy()]
        return in_order

    def add(self, new: list[str]) -> None:
        """Give the next numbers to distinct ids that have none."""
        first = len(self.ids)
        self.ids += new
        self.numbers.update(zip(new, count(first)))


@dataclass(frozen=True)
class IdOrder:
    """Text sorts by code point, which is how its UTF-8 bytes sort."""

    numbers: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """In the order of their ids."""
    places: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """Where each number is in that order."""

    @classmethod
    def of(cls, places: Ints) -> "IdOrder":
        return cls(_inverse(places), places)

    def extended(self, ids: list[str]) -> "IdOrder":
        known = len(self.numbers)
        if len(ids) == known:
            return self
        if len(ids) - known > known // 8:
            numbers = pc.sort_indices(pa.array(ids, pa.large_string())).to_numpy().astype(np.int64)
        else:
            new, old = sorted(range(known, len(ids)), key=ids.__getitem__), self.numbers.data
            at = [bisect_left(old, ids[number], key=ids.__getitem__) for number in new]
            numbers = np.insert(self.numbers, at, new)
        return IdOrder(numbers, _inverse(numbers))


def _inverse(permutation: Ints) -> Ints:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse
