"""Orders, how often each item is in one, and which items are fees and no products.

An order is all that a user bought on one day.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.histories import Kind
from mapreduce.arrays import encode, index_in
from mapreduce.clicks.timeline import Timeline
from tinyrec.ranking.sorting import Ints, Mask, changes, left_in_runs, number_pairs, run_bounds

LARGEST_ORDER = 100
"""One with more items says little of any two of them, and is left out."""

_COLUMNS = ("orders", "alone", "chances", "repeats")
_ALL_ORDERS = ""
"""Stands for an item that every order has. No id is empty."""
_FEWEST_ORDERS, _FEWEST_ITEMS = 50, 10
_MOST_ALONE, _OF_ALL_ORDERS = 0.1, 0.5
_OF_LATER_ORDERS, _TIMES_THE_USUAL = 0.6, 3


def order_lines(trails: Timeline) -> Timeline:
    """Each item of each order, once."""
    bought = trails.take(trails.kinds == Kind.PURCHASE)
    if not bought:
        return bought
    lines = bought.take(number_pairs(order := bought.user_days(), bought.item)[1])
    order = lines.user_days()
    return lines.take(np.bincount(order)[order] <= LARGEST_ORDER)


def count_orders(lines: Timeline) -> pa.Table:
    """Counts that add up over users. A buyer's every later order is a chance to repeat an item."""
    order, size = lines.user_days(), len(lines.items)
    firsts = number_pairs(lines.user, lines.item)[1]
    later_orders = left_in_runs(lines.user[changes(order)])[order[firsts]]
    orders = np.bincount(lines.item, minlength=size)
    counts = np.column_stack(
        [
            orders,
            np.bincount(lines.item[np.bincount(order)[order] == 1], minlength=size),
            np.bincount(lines.item[firsts], later_orders, size).astype(np.int64),
            orders - np.bincount(lines.item[firsts], minlength=size),
        ]
    )
    items = pa.concat_arrays([lines.items.filter(orders > 0), pa.array([_ALL_ORDERS])])
    counts = np.vstack([counts[orders > 0], [len(run_bounds(order)) - 1, 0, 0, 0]])
    return pa.table([items, *counts.T], ["item", *_COLUMNS])


def add_up_orders(blocks: Iterable[pa.Table]) -> pa.Table:
    """Merging only when the backlog doubles keeps it linear."""
    held: list[pa.Table] = []
    for block in blocks:
        held.append(block)
        if sum(map(len, held)) > 3 * len(held[0]):
            held = [_merged(held)]
    return _merged(held)


def _merged(blocks: list[pa.Table]) -> pa.Table:
    joined = pa.concat_tables(blocks)
    item, items = encode(joined["item"])
    sums = [np.bincount(item, joined[name].to_numpy()).astype(np.int64) for name in _COLUMNS]
    return pa.table([items, *sums], joined.column_names)


class OrderCounts(NamedTuple):
    """Of the whole log."""

    total: int
    items: pa.Array
    orders: Ints
    is_fee: Mask

    @classmethod
    def of(cls, counted: pa.Table) -> "OrderCounts":
        """A fee, such as postage, is seldom ordered alone, and is in nearly every order.

        That is, it is in half of all orders, or else its buyers go on to have it in most of theirs,
        in a shop where that is far from usual.
        """
        is_total = pc.equal(counted["item"], _ALL_ORDERS)
        total = counted["orders"].filter(is_total)[0].as_py()
        counted = counted.filter(pc.invert(is_total))
        orders, alone, chances, repeats = (counted[name].to_numpy() for name in _COLUMNS)
        of_others = (repeats.sum() - repeats) / (chances.sum() - chances).clip(min=1)
        is_habit = repeats >= np.maximum(_OF_LATER_ORDERS, _TIMES_THE_USUAL * of_others) * chances
        is_fee = (orders >= _OF_ALL_ORDERS * total) | is_habit & (repeats >= 2 * _FEWEST_ORDERS)
        is_fee &= alone < _MOST_ALONE * orders
        is_fee &= total >= _FEWEST_ORDERS and len(orders) >= _FEWEST_ITEMS
        return cls(total, counted["item"].combine_chunks(), orders, is_fee)

    @property
    def fees(self) -> list[str]:
        return sorted(self.items.filter(self.is_fee).to_pylist())

    def for_items(self, items: pa.Array) -> tuple[Ints, Mask]:
        """Their orders, and which are fees."""
        places = index_in(items, self.items)
        return np.append(self.orders, 0)[places], np.append(self.is_fee, False)[places]


NO_ORDERS = OrderCounts(0, pa.array([], pa.string()), np.zeros(0, np.int64), np.zeros(0, bool))
