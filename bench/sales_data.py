"""A made-up week of a large marketplace: its sales, its items and its categories."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

ITEMS, SHOPS = 1_000_000, 10_000
FIRST_ITEM = 10**9
_WEEK = 7 * 86400
_CATEGORIES_BY_DEPTH = (21, 192, 1349, 2203, 1385, 397, 48)  # as Google's product taxonomy has

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Market:
    folder: Path
    now: int
    parents: Ints
    """Of each category, or -1."""
    placed_in: Ints
    """Each item's category."""

    @classmethod
    def make(cls, folder: Path, sales: int, now: int, scattered: bool) -> "Market":
        """An item has one shop, unless `scattered`: then every sale is in a shop at random."""
        random = np.random.default_rng(0)
        parents = _tree(random)
        market = cls(folder, now, parents, random.integers(len(parents), size=ITEMS))
        tree = {"category": np.arange(len(parents)), "parent": pa.array(parents, mask=parents < 0)}
        catalog = {"itemid": FIRST_ITEM + np.arange(ITEMS), "category": market.placed_in}
        items = popular_items(sales, random)
        week = {
            "id": 10**10 + np.arange(sales),
            "time": now - np.sort(random.integers(_WEEK, size=sales))[::-1],
            "shopid": random.integers(SHOPS, size=sales) if scattered else items % SHOPS,
            "itemid": FIRST_ITEM + items,
            "quantity": random.choice([1, 2, 3, -1], sales, p=[0.8, 0.12, 0.05, 0.03]),
        }
        for name, columns in {"tree": tree, "catalog": catalog, "sales": week}.items():
            csv.write_csv(pa.table(columns), folder / f"{name}.csv")
        return market

    def lineage(self, category: int) -> list[int]:
        return [] if category < 0 else [*self.lineage(int(self.parents[category])), category]

    def largest_category(self) -> tuple[int, Ints]:
        """With the ids of its items."""
        tops = np.array([self.lineage(category)[0] for category in range(len(self.parents))])
        largest = int(np.bincount(tops[self.placed_in]).argmax())
        return largest, FIRST_ITEM + np.flatnonzero(tops[self.placed_in] == largest)


def popular_items(count: int, random: np.random.Generator) -> Ints:
    return (ITEMS * random.random(count) ** 2).astype(np.int64)


def _tree(random: np.random.Generator) -> Ints:
    levels, start = [np.full(_CATEGORIES_BY_DEPTH[0], -1)], 0
    for count in _CATEGORIES_BY_DEPTH[1:]:
        above = len(levels[-1])
        parents = start + (above * random.random(count) ** 2).astype(np.int64)
        levels.append(random.permutation(parents))
        start += above
    return np.concatenate(levels)
