"""What each item has sold in each window: in all, and in each shop."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tinyrec.sales.dense_ids import DenseIds, IdOrder
from tinyrec.sales.windows import LENGTHS, Ints, Moment, holds

SHIFT = 32
LOW_HALF = (1 << SHIFT) - 1
"""Two numbers are packed in one, which sorts by the first and then by the second."""
PAST_EVERY_KEY = (1 << 63) - 1

_EVER = list(LENGTHS).index("lifetime")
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
class UnitCounts:
    """Changes gather in `recent`, so that `settled` is copied seldom."""

    settled: Counts = NO_COUNTS
    recent: Counts = NO_COUNTS

    def plus(self, change: Counts) -> "UnitCounts":
        recent = self.recent.plus(change)
        if len(recent.keys) > max(_FEWEST_TO_MERGE, len(self.settled.keys) // 8):
            return UnitCounts(self.settled.plus(recent))
        return UnitCounts(self.settled, recent)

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

    def changed_since(self, earlier: "UnitCounts", column: int) -> Ints:
        """A tally never loses a key, so each of the earlier one's is here."""
        keys = self.recent.keys
        if self.settled is not earlier.settled:
            keys = np.concatenate([self.settled.keys, keys])
        return np.unique(keys[self.at(keys)[:, column] != earlier.at(keys)[:, column]])


@dataclass(frozen=True)
class Totals:
    """Never changed, so requests read one while a thread makes the next."""

    shops: DenseIds = field(default_factory=DenseIds)
    items: DenseIds = field(default_factory=DenseIds)
    order: IdOrder = field(default_factory=IdOrder)
    by_item: Ints = field(default_factory=NO_COUNTS.rows.transpose)
    """A row for each window, and a column for each item in `order`."""
    by_shop: UnitCounts = field(default_factory=UnitCounts)
    """Keyed by shop and item, packed."""

    @classmethod
    def of(cls, shops: DenseIds, items: DenseIds, order: IdOrder, by_shop: Counts) -> "Totals":
        by_item = _with_added(NO_COUNTS.rows.T, len(items.ids), by_shop)
        return cls(shops, items, order, by_item, UnitCounts(by_shop))

    def names_of(self, keys: Ints) -> tuple[list[str], list[str]]:
        """The shops and the items of keys of `by_shop`."""
        shops, items = (keys >> SHIFT).tolist(), (keys & LOW_HALF).tolist()
        return [self.shops.ids[n] for n in shops], [self.items.ids[n] for n in items]

    @cached_property
    def units_by_shop(self) -> dict[str, int]:
        """What each shop has ever sold. One whose sales were all taken back is left out."""
        keys, units = self.by_shop.above_zero(0, PAST_EVERY_KEY, _EVER)
        sums = np.bincount(keys >> SHIFT, units)
        return {self.shops.ids[shop]: int(sums[shop]) for shop in np.flatnonzero(sums).tolist()}

    def shops_that_sold(self, itemid: str) -> list[str]:
        """The shop that sold most of it comes first."""
        if (item := self.items.numbers.get(itemid)) is None:
            return []
        units = self.by_shop.at(np.arange(len(self.shops.ids)) << SHIFT | item)[:, _EVER]
        shops = np.flatnonzero(units)
        return [self.shops.ids[n] for n in shops[np.argsort(-units[shops], kind="stable")].tolist()]

    def moved(self, old: Moment, new: Moment, sales: Iterable[pa.Table]) -> "Totals":
        """Add the sales that have entered each window, and take out those that have left it."""
        by_item, by_shop = self.by_item, self.by_shop
        for chunk in sales:
            minutes, batches = chunk["minute"].to_numpy(), chunk["batch"].to_numpy()
            signs = holds(new, minutes, batches).view(np.int8) - holds(old, minutes, batches)
            if not (matters := signs.any(axis=1)).any():
                continue
            chunk = chunk.filter(matters)
            items, shops = self.items.number(chunk["item"]), self.shops.number(chunk["shop"])
            units = signs[matters] * chunk["quantity"].to_numpy()[:, None]
            by_shop = by_shop.plus(change := Counts.of(shops << SHIFT | items, units))
            by_item = _with_added(by_item, len(self.items.ids), change)
        if by_shop is self.by_shop:
            return self
        order = self.order.extended(self.items.ids)
        return replace(self, order=order, by_item=by_item, by_shop=by_shop)


def _with_added(by_item: Ints, items: int, by_shop: Counts) -> Ints:
    """Always a copy, with a column for each of so many items."""
    wider = np.zeros((len(LENGTHS), items), np.int64)
    wider[:, : by_item.shape[1]] = by_item
    for window, added in zip(wider, by_shop.rows.T, strict=True):
        np.add.at(window, by_shop.keys & LOW_HALF, added)
    return wider
