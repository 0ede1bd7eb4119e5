"""The order of a rank: most sold first, ties by id as bytes, and nothing that has not sold."""

import numpy as np

from sales_rank.members import LOW_HALF, SHIFT
from sales_rank.numbering import IdOrder
from sales_rank.windows import Ints


class Board:
    """One sorted array. A page is a slice of it, and an item's rank a binary search."""

    def __init__(self, items: Ints, sold: Ints, order: IdOrder) -> None:
        items, sold = items[sold > 0], sold[sold > 0]
        if len(sold) and sold.max() >> (63 - SHIFT):
            sold = sold.astype(object)  # Python's integers are slow, and never overflow
        self._order = order
        self._keys = np.sort(-sold << SHIFT | order.places[items])

    def __len__(self) -> int:
        return len(self._keys)

    def page(self, offset: int, limit: int) -> tuple[list[int], list[int]]:
        """The items, and how many of each were sold."""
        keys = self._keys[offset : offset + limit]
        places = (keys & LOW_HALF).astype(np.int64)
        return self._order.numbers[places].tolist(), (-(keys >> SHIFT)).tolist()

    def rank_of(self, item: int, sold: int) -> int:
        return 1 + int(self._keys.searchsorted(-sold << SHIFT | int(self._order.places[item])))
