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


class BruteForce:
    def __init__(self):
        self.sales = {}
        self.parents = {}
        self.placed = {}

    def load(self, *files):
        for lines in files:
            before = Counter()
            for sale in lines:
                name = (sale.id, sale.shop, sale.item) if sale.id else sale
                self.sales.setdefault((name, before[name]), sale)
                before[name] += 1

    def sold(self, now, window, shop=None):
        sold = Counter()
        for sale in self.sales.values():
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
