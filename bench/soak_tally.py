"""What a server has accepted in a soak, and what it must therefore answer.

The figures are worked out here from the manual's definitions, with none of the server's code.
"""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from tinyrec.readers.events import Event, EventItem

DAY = 86_400
PERIODS = {"day": DAY, "week": 7 * DAY, "month": 30 * DAY}
DIMENSIONS = ("platform", "slot", "strategy", "experiment", "variant")
FIGURES = ("views", "impressions", "delivered", "clicks", "carts", "orders", "payments", "revenue")
VARIANT_FIGURES = ("impressions", "delivered", "clicks", "all_orders", "all_revenue")

Key = tuple[str, str]
"""A shop and an item."""
Figures = dict[tuple[Any, ...], Any]
"""Values by what they are of. A figure that is zero is left out."""


class Sale(NamedTuple):
    time: float
    item: Key
    quantity: int


@dataclass
class Product:
    row: dict[str, str]
    """As the feed last had it. The feed has no stock."""
    stock: int
    is_in_feed: bool = True


class Tally:
    def __init__(self, folder: Path) -> None:
        """It begins with the files that the shop is loaded from."""
        self.events: list[Event] = []
        self.products: dict[Key, Product] = {}
        for row in _rows(folder / "items.csv"):
            stock = int(row.pop("stock"))
            self.products[row["shopid"], row["itemid"]] = Product(row, stock)
        self._loaded_sales = [
            Sale(int(row["time"]), (row["shopid"], row["itemid"]), int(row["quantity"]))
            for row in _rows(folder / "sales.csv")
        ]
        self._links = [(row["category"], row["parent"]) for row in _rows(folder / "tree.csv")]

    def catalog(self) -> Figures:
        """Of an item that has left the feed, only that it cannot be bought."""
        figures: Figures = {}
        for key, product in self.products.items():
            figures[*key, "available"] = product.is_in_feed and product.stock > 0
            if product.is_in_feed:
                figures[*key, "title"] = product.row["title"]
                figures[*key, "price"] = Decimal(product.row["price"])
        return figures

    def report(self) -> Figures:
        """By minute, the dimensions and the figure's name."""
        figures: Figures = defaultdict(int)
        for event, name, amount in self._report_entries():
            minute = datetime.fromtimestamp(event.time // 60 * 60, UTC).isoformat()
            figures[minute, *(getattr(event, one) or None for one in DIMENSIONS), name] += amount
        return without_zeros(figures)

    def _report_entries(self) -> Iterator[tuple[Event, str, int | Decimal]]:
        """Each amount, with the event under whose time and names it is booked."""
        people, clicks = self._people(), dict[tuple[str, Key], Event]()
        credited: dict[tuple[str, Key], Event] = {}
        for event in sorted(self.events, key=lambda event: event.time):
            if event.type == "view":
                yield event, "views", 1
            elif event.type == "impression":
                yield event, "impressions", 1
                yield event, "delivered", len(event.items)
            for item in event.items:
                interest = people[event.visitorid], self._product_of(item)
                line = event.order_id, (item.shopid, item.itemid)
                click = clicks.get(interest)
                click = click if click and event.time - click.time < DAY else None
                if event.type == "click":
                    clicks[interest] = event
                    yield event, "clicks", 1
                elif event.type == "cart" and click:
                    yield click, "carts", 1
                elif event.type == "order" and click:
                    credited[line] = click
                    yield click, "orders", 1
                elif event.type == "payment" and line in credited:
                    yield credited[line], "payments", 1
                    yield credited[line], "revenue", item.amount or 0

    def experiment(self) -> Figures:
        """By variant and the figure's name. A person is in the first variant that they met."""
        people, variants = self._people(), dict[str, str]()
        figures: Figures = defaultdict(int)
        for event in sorted(self.events, key=lambda event: event.time):
            person = people[event.visitorid]
            if event.variant and person not in variants:
                variants[person] = event.variant
                figures[event.variant, "users"] += 1
            if not (variant := variants.get(person)):
                continue
            if event.type == "impression" and event.variant:
                figures[variant, "impressions"] += 1
                figures[variant, "delivered"] += len(event.items)
            elif event.type == "click" and event.variant:
                figures[variant, "clicks"] += len(event.items)
            elif event.type == "order":
                figures[variant, "all_orders"] += len(event.items)
            elif event.type == "payment":
                figures[variant, "all_revenue"] += sum(item.amount or 0 for item in event.items)
        return without_zeros(figures)

    def sold(self, period: str, now: float) -> Counter[Key]:
        """Units less returns, in the day, week or month up to `now`."""
        ordered = [
            Sale(event.time, (item.shopid, item.itemid), item.quantity)
            for event in self.events
            if event.type == "order"
            for item in event.items
        ]
        sold = Counter[Key]()
        for sale in self._loaded_sales + ordered:
            if now - PERIODS[period] < sale.time // 60 * 60 <= now:
                sold[sale.item] += sale.quantity
        return sold

    def categories(self) -> list[str]:
        return sorted({name for link in self._links for name in link if name})

    def category_rank(self, category: str, now: float) -> list[tuple[str, int]]:
        """Its items and their units of the last week, in order."""
        within, sold = self._with_descendants(category), Counter[str]()
        for key, units in self.sold("week", now).items():
            if self.products[key].row["category"] in within:
                sold[key[1]] += units
        return sorted((+sold).items(), key=lambda entry: (-entry[1], entry[0].encode()))

    def _with_descendants(self, category: str) -> set[str]:
        children = (child for child, parent in self._links if parent == category)
        return {category}.union(*map(self._with_descendants, children))

    def _people(self) -> dict[str, str]:
        """By visitor. The demo's shoppers sign in as one user at most."""
        visitors = {event.visitorid: event.visitorid for event in self.events}
        return visitors | {event.visitorid: event.userid for event in self.events if event.userid}

    def _product_of(self, item: EventItem) -> Key:
        return item.shopid, self.products[item.shopid, item.itemid].row["group"] or item.itemid


def without_zeros(figures: Mapping[Any, Any]) -> Figures:
    return {key: value for key, value in figures.items() if value}


def differences(subject: str, expected: Mapping[Any, Any], found: Mapping[Any, Any]) -> list[str]:
    return sorted(
        f"{subject}, {key}: expected {expected.get(key)}, found {found.get(key)}"
        for key in expected.keys() | found.keys()
        if expected.get(key) != found.get(key)
    )


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
