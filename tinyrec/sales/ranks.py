"""Every answer at one moment. A shop's or a category's items are sorted when first asked for."""

from functools import cached_property
from itertools import count

import numpy as np

from tinyrec.sales.dense_ids import IdOrder
from tinyrec.sales.members import Members
from tinyrec.sales.replies import CategoryList, Place, RankedItem, Subcategory
from tinyrec.sales.totals import LOW_HALF, SHIFT, Counts, Totals
from tinyrec.sales.windows import IN_DAY, IN_WEEK, LENGTHS, Ints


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


class Ranks:
    """An unknown id has sold nothing and holds nothing."""

    def __init__(self, totals: Totals, members: Members) -> None:
        self.totals = totals
        self.members = members
        self._of_shops: dict[int, Board] = {}
        self._of_categories: dict[str, Board] = {}

    def top(self, shopid: str, limit: int) -> list[RankedItem]:
        shop = self.totals.shops.numbers.get(shopid)
        if shop is None:
            return []
        if (board := self._of_shops.get(shop)) is None:
            (items, sold), order = self.sold_in_shop(shop), self.totals.order
            board = self._of_shops[shop] = Board(sort_keys(sold, order.places[items]), order)
        return self._entries(board, 0, limit)

    def page(self, category: str, offset: int, limit: int) -> tuple[list[RankedItem], int]:
        """Some of the category's rank, and how long all of it is."""
        board = self._board_of(category)
        return self._entries(board, offset, limit), len(board)

    def sales(self, itemid: str, shopid: str) -> list[int]:
        """For each window. With no shop, in all of them."""
        item, shop = self._number_of(itemid), self.totals.shops.numbers.get(shopid)
        if item is None or (shopid and shop is None):
            return [0] * len(LENGTHS)
        if shop is None:
            return list(self.totals.by_item[:, item].tolist())
        return list(self.totals.by_shop.at(np.array([shop << SHIFT | item]))[0].tolist())

    def categories_of(self, itemid: str) -> list[str]:
        item = self._number_of(itemid)
        return [] if item is None else list(self.members.categories_of(item))

    def places(self, itemid: str) -> list[Place]:
        item = self._number_of(itemid)
        if item is None:
            return []
        place, labels = int(self.totals.order.places[item]), self.members.categories.labels
        return [
            Place(name, self._board_of(name).rank_of(-sold << SHIFT | place), labels[name])
            for name, sold in self.sold_by_category(item).items()
            if sold > 0
        ]

    def sold_by_category(self, item: int) -> dict[str, int]:
        """What it sold in the week, in each of its categories."""
        in_all, by_shop = int(self.totals.by_item[IN_WEEK, item]), self.totals.by_shop
        return {
            name: int(by_shop.at(np.array(listings))[:, IN_WEEK].sum()) if listings else in_all
            for name, listings in self.members.categories_of(item).items()
        }

    def children(self, parent: str, offset: int, limit: int) -> CategoryList:
        labels, children = self.members.categories.labels, self.members.categories.children
        every = children.get(parent, [])
        some = every[offset : offset + limit]
        return CategoryList(
            [Subcategory(c, labels[c], len(children.get(c, ()))) for c in some], len(every)
        )

    def sold_in_shop(self, shop: int) -> tuple[Ints, Ints]:
        """Its items, and what each sold there in the day."""
        keys, rows = self.totals.by_shop.between(shop << SHIFT, (shop + 1) << SHIFT)
        return keys & LOW_HALF, rows[:, IN_DAY]

    def sold_in_category(self, category: str) -> tuple[Ints, Ints]:
        """Its items, and what each sold in the week."""
        items, listings = self.members.in_category(category)
        sold = self.totals.by_item[IN_WEEK][items]
        if not len(listings):
            return items.astype(np.int64), sold
        split = Counts.of(listings & LOW_HALF, self.totals.by_shop.at(listings))
        return np.append(items, split.keys), np.append(sold, split.rows[:, IN_WEEK])

    @cached_property
    def _week_keys(self) -> Ints:
        return sort_keys(self.totals.by_item[IN_WEEK], self.totals.order.places)

    def _number_of(self, itemid: str) -> int | None:
        """The numbering is shared with later moments, and may know more than this one."""
        item = self.totals.items.numbers.get(itemid)
        return item if item is not None and item < len(self.totals.order.numbers) else None

    def _board_of(self, category: str) -> Board:
        if (board := self._of_categories.get(category)) is None:
            (items, split), order = self.members.in_category(category), self.totals.order
            if len(split):
                items, sold = self.sold_in_category(category)
                keys = sort_keys(sold, order.places[items])
            else:
                keys = self._week_keys.take(items)
            board = self._of_categories[category] = Board(keys, order)
        return board

    def _entries(self, board: Board, offset: int, limit: int) -> list[RankedItem]:
        items, sold = board.page(offset, limit)
        itemids = map(self.totals.items.ids.__getitem__, items)
        return list(map(RankedItem, count(offset + 1), itemids, sold))
