"""The sales ranks, worked out from their definition and nothing else."""

from collections import Counter
from typing import NamedTuple

DAY = 86_400
WINDOWS = {"day": DAY, "week": 7 * DAY, "month": 30 * DAY, "lifetime": float("inf")}


class Sale(NamedTuple):
    id: str
    time: int
    shop: str
    item: str
    quantity: int


def _are_kin(sale, line):
    return (sale.id, sale.shop, sale.item) == (line.id, line.shop, line.item)


def _is_same(sale, line):
    unit = 60 if line.id else 1
    says_same = (sale.time // unit, sale.quantity) == (line.time // unit, line.quantity)
    return _are_kin(sale, line) and says_same


def _lacks_only_seconds(sale, line):
    minutes = [one._replace(time=one.time // 60 * 60) for one in (sale, line)]
    return _is_same(*minutes) and (sale in minutes or line in minutes)


def _claim(sales, line, fits):
    found = [sale for sale in sales if fits(sale, line)]
    if found:
        sales.remove(found[0])
    return bool(found)


class BruteForce:
    def __init__(self):
        self.sales = []
        self.parents = {}
        self.placed = {}

    def load(self, *files):
        """A line is known if it is stored, and is not used if it contradicts a line that is."""
        for lines in files:
            unclaimed = list(self.sales)
            unknown = [line for line in lines if not _claim(unclaimed, line, _is_same)]
            unknown = [line for line in unknown if not _claim(unclaimed, line, _lacks_only_seconds)]
            for line in sorted(unknown, key=lambda line: line.quantity < 0 and line.time // 60):
                if not _claim(unclaimed, line, self._contradicts):
                    self.sales.append(line)

    def _contradicts(self, sale, line):
        if not (line.id and _are_kin(sale, line)) or (sale.quantity < 0) != (line.quantity < 0):
            return False
        has_order = any(_are_kin(other, line) and other.quantity >= 0 for other in self.sales)
        return line.quantity >= 0 or sale.time // 60 == line.time // 60 or not has_order

    def sold(self, now, window, shop=None):
        sold = Counter()
        for sale in self.sales:
            if now - WINDOWS[window] < sale.time // 60 * 60 <= now and shop in (None, sale.shop):
                sold[sale.item] += sale.quantity
        return sold

    def categories_of(self, item):
        def with_ancestors(category):
            return {category}.union(*map(with_ancestors, self.parents.get(category, ())))

        return set().union(*map(with_ancestors, self.placed.get(item, ())))

    def top(self, now, shop):
        return ranked(self.sold(now, "day", shop))

    def rank(self, now, category):
        sold = self.sold(now, "week")
        return ranked({i: units for i, units in sold.items() if category in self.categories_of(i)})

    def best_sellers(self, now, window, shop, category):
        """Shop, item and units. `shop` and `category` may be empty."""
        best = sorted(
            (-units, one.encode(), item.encode())
            for one in ([shop] if shop else {sale.shop for sale in self.sales})
            for item, units in self.sold(now, window, one).items()
            if units > 0 and (not category or category in self.categories_of(item))
        )
        return [(one.decode(), item.decode(), -units) for units, one, item in best]

    def item(self, now, item, shop=None):
        ranks = {
            category: entry["rank"]
            for category in self.categories_of(item)
            for entry in self.rank(now, category)
            if entry["itemid"] == item
        }
        return {window: self.sold(now, window, shop)[item] for window in WINDOWS} | {"ranks": ranks}


def ranked(sold):
    best = sorted((-units, item.encode()) for item, units in sold.items() if units > 0)
    return [
        {"rank": n, "itemid": i.decode(), "sold": -units} for n, (units, i) in enumerate(best, 1)
    ]


def with_ranks_by_name(reply):
    ranks = {place["category"]: place["rank"] for place in reply["ranks"]}
    assert len(ranks) == len(reply["ranks"])
    return reply | {"ranks": ranks}
