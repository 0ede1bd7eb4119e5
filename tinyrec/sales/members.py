"""Which items each category holds, its descendants' included, and each of them once."""

from itertools import chain

import numpy as np

from tinyrec.sales.categories import CategoryTree
from tinyrec.sales.dense_ids import DenseIds
from tinyrec.sales.windows import Ints

SHIFT = 32
LOW_HALF = (1 << SHIFT) - 1
"""Two numbers are packed in one, which sorts by the first and then by the second."""


class Members:
    def __init__(self, catalog: CategoryTree, items: DenseIds) -> None:
        self.categories = categories = catalog.categories
        self._names = list(categories.lineages)
        self._numbers = {name: number for number, name in enumerate(self._names)}
        written = catalog.placements["category"].combine_chunks().dictionary_encode()
        lineages = [
            [self._numbers[above] for above in categories.lineages[categories.find(name) or name]]
            for name in written.dictionary.to_pylist()
        ]
        pairs = _expand(
            lineages, written.indices.to_numpy(), items.number(catalog.placements["item"])
        )
        self._by_item = _Groups(pairs, len(items.ids))
        self._by_category = _Groups((pairs & LOW_HALF) << SHIFT | pairs >> SHIFT, len(self._names))

    def items_in(self, category: str) -> Ints:
        return self._by_category[self._numbers[category]]

    def categories_of(self, item: int) -> list[str]:
        """Parents come before their children."""
        return [self._names[number] for number in self._by_item[item].tolist()]


class _Groups:
    """The distinct second halves of packed pairs, for each first half."""

    def __init__(self, pairs: Ints, count: int) -> None:
        pairs = np.sort(pairs)
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        self._starts = pairs.searchsorted(np.arange(count + 1) << SHIFT)
        self._values: Ints = pairs & LOW_HALF

    def __getitem__(self, group: int) -> Ints:
        start, end = self._starts[group : group + 2] if group + 1 < len(self._starts) else (0, 0)
        return self._values[start:end]


def _expand(lineages: list[list[int]], placed_in: Ints, items: Ints) -> Ints:
    """Pair each placement's item with every category of its lineage."""
    flat = np.fromiter(chain.from_iterable(lineages), np.int64)
    lengths = np.fromiter(map(len, lineages), np.int64)
    counts = lengths[placed_in]
    ends = np.repeat(np.cumsum(lengths)[placed_in] - np.cumsum(counts), counts)
    pairs: Ints = np.repeat(items << SHIFT, counts) | flat[ends + np.arange(len(ends))]
    return pairs
