"""What each item has sold in each window: in all, and in each shop."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from sales_rank.members import LOW_HALF, SHIFT
from sales_rank.numbering import IdOrder, Numbering
from sales_rank.tally import NO_COUNTS, Counts, Tally
from sales_rank.windows import LENGTHS, Ints, Moment, holds


@dataclass(frozen=True)
class Totals:
    """Never changed, so requests read one while a thread makes the next."""

    shops: Numbering = field(default_factory=Numbering)
    items: Numbering = field(default_factory=Numbering)
    order: IdOrder = field(default_factory=IdOrder)
    by_item: Ints = field(default_factory=NO_COUNTS.rows.transpose)
    """A row for each window, and a column for each item in `order`."""
    by_shop: Tally = field(default_factory=Tally)
    """Keyed by shop and item, packed."""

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
            by_item = _widened(by_item, len(self.items.ids))
            for window, added in zip(by_item, change.rows.T, strict=True):
                np.add.at(window, change.keys & LOW_HALF, added)
        if by_shop is self.by_shop and len(self.items.ids) == len(self.order.numbers):
            return self
        if by_item.shape[1] < len(self.items.ids):  # a catalog has numbered more
            by_item = _widened(by_item, len(self.items.ids))
        order = self.order.extended(self.items.ids)
        return replace(self, order=order, by_item=by_item, by_shop=by_shop)


def _widened(by_item: Ints, items: int) -> Ints:
    """Always a copy."""
    wider = np.zeros((len(LENGTHS), items), np.int64)
    wider[:, : by_item.shape[1]] = by_item
    return wider
