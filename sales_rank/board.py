"""The order of a rank: most sold first, ties by id as bytes, and nothing that has not sold."""

import numpy as np

from sales_rank.members import LOW_HALF, SHIFT
from sales_rank.numbering import IdOrder
from sales_rank.windows import Ints


def sort_keys(sold: Ints, places: Ints) -> Ints:
    """Below zero for an item that has sold. `places` are the items' in the order of ids."""
    keys: Ints = np.maximum(sold, 0)
    if keys.max(initial=0) >> (63 - SHIFT):
        keys = keys.astype(object)  # Python's integers are slow, and never overflow
    keys *= -1 << SHIFT
    keys |= places
    return keys


class Board:
    """One sorted array. A page is a slice of it, and an item's rank a binary search."""

    def __init__(self, keys: Ints, order: IdOrder) -> None:
        """It sorts `keys` where they are."""
        keys.sort()
        self._keys = keys[: keys.searchsorted(0)]
        self._order = order

    def __len__(self) -> int:
        return len(self._keys)

    def page(self, offset: int, limit: int) -> tuple[list[int], list[int]]:
        """The items, and how many of each were sold."""
        keys = self._keys[offset : offset + limit]
        places = (keys & LOW_HALF).astype(np.int64)
        return self._order.numbers[places].tolist(), (-(keys >> SHIFT)).tolist()

    def rank_of(self, key: int) -> int:
        return 1 + int(self._keys.searchsorted(key))
