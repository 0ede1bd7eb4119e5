"""The definitions, written the slow and obvious way. It shares no code with the product."""

from collections import Counter, defaultdict
from datetime import datetime
from itertools import combinations
from typing import NamedTuple
from zoneinfo import ZoneInfo


class Click(NamedTuple):
    user: str
    shop: str
    item: str
    time: float


def _as_bytes(item):
    return [part.encode() for part in item]


def _ranked(degrees):
    in_order = sorted(degrees, key=lambda item: (-degrees[item], _as_bytes(item)))
    return [(*item, degrees[item]) for item in in_order]


class BruteForce:
    def __init__(self, clicks, window=3600, timezone="UTC", max_items=2000, days=None):
        by_day = defaultdict(list)
        for click in clicks:
            by_day[
                click.user, datetime.fromtimestamp(click.time, ZoneInfo(timezone)).date()
            ].append(click)
        last = max(day for _, day in by_day)

        self.degrees = defaultdict(Counter)
        self.clicks = defaultdict(list)
        self.robot_days = 0
        for (user, day), own in by_day.items():
            if days and (last - day).days >= days:
                continue
            if max_items and len({(click.shop, click.item) for click in own}) > max_items:
                self.robot_days += 1
                continue
            self.clicks[user] += own
            close = {
                frozenset([(a.shop, a.item), (b.shop, b.item)])
                for a, b in combinations(own, 2)
                if abs(a.time - b.time) < window
            }
            for a, b in (pair for pair in close if len(pair) == 2):
                self.degrees[a][b] += 1
                self.degrees[b][a] += 1

    def neighbours(self, shop, item):
        return _ranked(self.degrees.get((shop, item), {}))

    def top_clicks(self, user):
        times = defaultdict(list)
        for click in self.clicks.get(user, []):
            times[click.shop, click.item].append(click.time)
        top = sorted(times, key=lambda i: (-len(times[i]), -max(times[i]), _as_bytes(i)))[:20]
        return [(*item, len(times[item])) for item in top]

    def recall_item(self, shop, item, min_degree=1):
        return [entry for entry in self.neighbours(shop, item) if entry[2] >= min_degree][:50]

    def recall_user(self, user, min_degree=1):
        highest = Counter()
        for shop, item, _ in self.top_clicks(user):
            highest |= self.degrees.get((shop, item), Counter())
        return [entry for entry in _ranked(highest) if entry[2] >= min_degree][:50]

    def recommend(self, itemid=None, shopid="0", userid=None, min_degree=1, limit=50):
        first = self.recall_item(shopid, itemid, min_degree) if itemid else []
        second = self.recall_user(userid, min_degree) if userid else []
        return {"items": self.mix(first, second, limit), "degraded": []}

    @staticmethod
    def mix(first, second, limit=50):
        listed = [entry[:2] for entry in first]
        mixed = [(*entry, "item") for entry in first]
        mixed += [(*entry, "user") for entry in second if entry[:2] not in listed]
        names = ("shopid", "itemid", "degree", "source")
        return [dict(zip(names, entry, strict=True)) for entry in mixed[: min(limit, 50)]]

    def rows(self, keep=50):
        return {
            "items": {item: self.neighbours(*item)[:keep] for item in self.degrees},
            "users": {(user,): self.top_clicks(user) for user in self.clicks},
        }
