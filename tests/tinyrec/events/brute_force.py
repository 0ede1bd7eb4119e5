"""Every figure of live evaluation, the slow way, from all the events at once."""

from collections import Counter, defaultdict
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

DAY = 86_400
DIMENSIONS = ("platform", "slot", "strategy", "experiment", "variant")
COUNTS = ("views", "impressions", "delivered", "clicks", "orders", "payments", "revenue", "carts")
RATES = {
    "item_ctr": ("clicks", "delivered"),
    "impression_ctr": ("clicks", "impressions"),
    "display_rate": ("impressions", "views"),
    "order_rate": ("orders", "clicks"),
    "payment_rate": ("payments", "clicks"),
    "cart_rate": ("carts", "clicks"),
}


class BruteForce:
    def __init__(self, events, products=None):
        """`products` gives the product of each id that names a variant."""
        self._products = products or {}
        self.events = list({event["id"]: event for event in reversed(events)}.values())
        self._users = defaultdict(set)
        for event in self.events:
            if "userid" in event and "visitorid" in event:
                self._users[event["visitorid"]].add(event["userid"])
        self.facts = [*self._traffic(), *self._credited()]

    def report(self, by=(), first=0, end=2**40, timezone="UTC"):
        rows = defaultdict(Counter, {} if by else {(): Counter()})
        for event, figure, amount in self.facts:
            if first <= event["time"] < end:
                key = tuple(_group(event, name, ZoneInfo(timezone)) for name in by)
                rows[key][figure] += amount
        return {key: _figures(counts) for key, counts in rows.items()}

    def _traffic(self):
        for event in self.events:
            if event["type"] == "view":
                yield event, "views", 1
            elif event["type"] == "impression":
                yield event, "impressions", 1
                yield event, "delivered", len(event["items"])
            elif event["type"] == "click":
                yield event, "clicks", len(event["items"])

    def _credited(self):
        for _, click, is_paid, revenue in self.lines():
            if click:
                yield click, "orders", 1
                yield click, "payments", is_paid
                yield click, "revenue", revenue
        clicks = [event for event in self.events if event["type"] == "click"]
        for cart in (event for event in self.events if event["type"] == "cart" and actor_of(event)):
            for item in set(map(_item_of, cart["items"])):
                on_product = [
                    one
                    for one in clicks
                    if self._product_of(item) in map(self._product_of, map(_item_of, one["items"]))
                ]
                if click := self._last_before(cart, on_product):
                    yield click, "carts", 1

    def _product_of(self, item):
        return item[0], self._products.get(item[1], item[1])

    def _last_before(self, deed, clicks):
        clicks = [
            click
            for click in clicks
            if 0 <= deed["time"] - click["time"] < DAY and self._is_one_person(click, deed)
        ]
        return max(
            clicks, key=lambda c: (c["time"], *(c.get(d, "") for d in DIMENSIONS)), default=None
        )

    def lines(self):
        """Each ordered line: its order, any click that has the credit, and what was paid."""
        of_product, of_line = defaultdict(list), defaultdict(list)
        for event in self.events:
            for line in event.get("items", ()):
                item = _item_of(line)
                if event["type"] == "click":
                    of_product[self._product_of(item)].append(event)
                elif event["type"] in ("order", "payment"):
                    of_line[event["order_id"], item].append((event, line))
        for (_, item), told in of_line.items():
            orders = [
                e for e, line in told if e["type"] == "order" and _is_sale(line) and actor_of(e)
            ]
            if not orders:
                continue
            order = min(orders, key=lambda event: (event["time"], actor_of(event)))
            last = self._last_before(order, of_product[self._product_of(item)])
            payments = [line for event, line in told if event["type"] == "payment"]
            revenue = sum(Decimal(str(line["amount"])) for line in payments)
            yield order, last, int(any(map(_is_sale, payments))), revenue

    def _is_one_person(self, one, other):
        users = [
            {e["userid"]} if "userid" in e else self._users[e.get("visitorid")]
            for e in (one, other)
        ]
        return bool(users[0] & users[1]) or actor_of(one) == actor_of(other)


def as_report(rows, by):
    """A server's rows, in the shape that `BruteForce.report` gives."""
    found = {tuple(row.pop(name) for name in by): row for row in map(dict, rows)}
    assert len(found) == len(rows)
    return {key: row | {"revenue": Decimal(str(row["revenue"]))} for key, row in found.items()}


def actor_of(event):
    return next((name[0] + event[name] for name in ("userid", "visitorid") if name in event), "")


def _item_of(line):
    return line.get("shopid", "0"), line["itemid"]


def _is_sale(line):
    return line.get("quantity", 1) >= 0 and Decimal(str(line.get("amount", 0))) >= 0


def _group(event, name, zone):
    if name == "channel":
        channels = {"web": "web", "ios": "app", "android": "app", None: None}
        return channels.get(event.get("platform"), "other")
    if name in DIMENSIONS:
        return event.get(name)
    moment = datetime.fromtimestamp(event["time"], zone).replace(second=0, microsecond=0)
    cut = {"minute": {}, "hour": {"minute": 0}, "day": {"minute": 0, "hour": 0, "fold": 0}}
    return moment.replace(**cut[name]).isoformat()


def _figures(counts):
    rates = {name: counts[a] / counts[b] if counts[b] else None for name, (a, b) in RATES.items()}
    return {name: counts[name] for name in COUNTS} | rates
