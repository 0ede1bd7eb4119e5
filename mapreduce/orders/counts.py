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
from mapreduce.products import item_parts, rows_in_catalog
from tinyrec.ranking.sorting import Ints, Mask, number_pairs

LARGEST_ORDER = 100
"""One with more items says little of any two of them, and is left out."""

_COLUMNS = ("orders", "alone")
_ALL_ORDERS = ""
"""Stands for an item that every order has. No id is empty."""
_FEWEST_ORDERS, _FEWEST_ITEMS = 20, 5
_MOST_ALONE, _OF_ALL_ORDERS = 0.1, 0.8
_FEE_NAME = (
    r"(?i)^\W*(post|carriage|([^\s_-]+[\s_-]+){0,2}"
    r"(postage|shipping|delivery|freight|versand|porto|livraison|env[ií]o|spedizione|verzend)"
    r"[\s_-]*(fees?|charges?|costs?|kosten)?)\W*$"
)
"""Such as "POST", "Next day delivery" or "shipping_fee", but not "Shipping box"."""


def order_lines(trails: Timeline) -> Timeline:
    """Each item of each order, once."""
    bought = trails.take(trails.kinds == Kind.PURCHASE)
    if not bought:
        return bought
    lines = bought.take(number_pairs(bought.user_days(), bought.item)[1])
    order = lines.user_days()
    return lines.take(np.bincount(order)[order] <= LARGEST_ORDER)


def count_orders(lines: Timeline) -> pa.Table:
    """Each item's orders, and those in which it is alone. They add up over users."""
    order, size = lines.user_days(), len(lines.items)
    orders = np.bincount(lines.item, minlength=size)
    alone = np.bincount(lines.item[np.bincount(order)[order] == 1], minlength=size)
    counts = np.column_stack([orders, alone])
    items = pa.concat_arrays([lines.items.filter(orders > 0), pa.array([_ALL_ORDERS])])
    counts = np.vstack([counts[orders > 0], [order[-1] + 1, 0]])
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
    def of(cls, counted: pa.Table, catalog: pa.Table | None) -> "OrderCounts":
        """A fee is seldom ordered alone, and is named like postage or is in nearly every order.

        That its buyers have it every time is not enough, since the same is true of their coffee.
        """
        is_total = pc.equal(counted["item"], _ALL_ORDERS)
        total = counted["orders"].filter(is_total)[0].as_py()
        counted = counted.filter(pc.invert(is_total))
        ids, orders = counted["item"].combine_chunks(), counted["orders"].to_numpy()
        is_fee = orders >= _OF_ALL_ORDERS * total
        is_fee &= total >= _FEWEST_ORDERS and len(orders) >= _FEWEST_ITEMS
        is_fee |= _are_fee_names(item_parts(ids))
        if catalog:
            named = np.append(_are_fee_names(catalog["title"]), False)
            is_fee |= named[rows_in_catalog(ids, catalog)]
        return cls(
            total, ids, orders, is_fee & (counted["alone"].to_numpy() < _MOST_ALONE * orders)
        )

    @property
    def fees(self) -> list[str]:
        return sorted(self.items.filter(self.is_fee).to_pylist())

    def for_items(self, items: pa.Array) -> tuple[Ints, Mask]:
        """Their orders, and which are fees."""
        places = index_in(items, self.items)
        return np.append(self.orders, 0)[places], np.append(self.is_fee, False)[places]


def _are_fee_names(names: pa.Array) -> Mask:
    are: Mask = pc.match_substring_regex(names, _FEE_NAME).to_numpy(zero_copy_only=False)
    return are


NO_ORDERS = OrderCounts(0, pa.array([], pa.string()), np.zeros(0, np.int64), np.zeros(0, bool))
