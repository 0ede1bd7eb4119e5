"""Simulated shoppers. Their ids say so, and their chances are made up: they prove nothing."""

import heapq
import http.client
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from random import Random
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import msgspec
import numpy as np
from msgspec.structs import replace

from tinyrec.events.status import SIMULATED
from tinyrec.readers.events import Event, EventItem, EventType
from tinyrec.rules.experiments import Experiment
from tinyrec.rules.variants import VariantSplit
from tinyrec_app.demo.products import Catalogue, price_of


class Shown(NamedTuple):
    items: Sequence[EventItem]
    tracking: dict[str, str]
    """What the events about this list must say of it."""


Recommend = Callable[[str, EventItem, str], Shown]
"""A slot, on an item's page, for a visitor."""

_PLATFORMS = {"web": 5, "ios": 3, "android": 2}
STRATEGIES = {"also-viewed": "degree", "best-sellers": "bestsellers"}
_SEEN = {"also-viewed": 0.6, "best-sellers": 0.3}
_CLICKED = {"degree": 0.3, "session": 0.38, "popular": 0.12, "bestsellers": 0.16}
_TRACKED = ("slot", "strategy", "experiment", "variant")
_DAY = 86_400
_SECONDS_BETWEEN_COUNTS = 5


def on_sale(items: int, seed: int) -> list[EventItem]:
    """Those of the click log with the same seed."""
    catalogue = Catalogue.make(items, True, np.random.default_rng(seed))
    ids = zip(catalogue.itemids, catalogue.shopids, strict=True)
    return [EventItem(msgspec.json.decode(itemid), shopid) for itemid, shopid in ids]


def visit(
    random: Random, start: float, items: Sequence[EventItem], recommend: Recommend
) -> list[Event]:
    [platform] = random.choices(list(_PLATFORMS), list(_PLATFORMS.values()))
    visitorid = f"{SIMULATED}{random.getrandbits(64):016x}"
    shopper = Event("", start, "view", visitorid=visitorid, platform=platform)
    events: list[Event] = []

    def act(kind: EventType, shown: Sequence[EventItem], **more: str) -> None:
        then = round((events[-1].time if events else start) + random.uniform(1, 4), 3)
        event_id = f"{random.getrandbits(128):032x}"
        events.append(
            replace(shopper, id=event_id, time=then, type=kind, items=tuple(shown), **more)
        )

    item = random.choice(items)
    while True:
        act("view", [item])
        lists = {slot: recommend(slot, item, visitorid) for slot in _SEEN}
        for _, tracking in lists.values():
            if "variant" in tracking and len(events) <= len(lists):
                act("assignment", [], **tracking)
        if (interest := random.random()) < 0.16:
            act("cart", [item])
        if interest < 0.09:
            shopper = replace(shopper, userid=visitorid[:-8])
            price = price_of(item.itemid)
            line, order_id = replace(item, amount=price), f"{random.getrandbits(48):012x}"
            act("order", [line], order_id=order_id)
            if random.random() < 0.85:
                act("payment", [line], order_id=order_id)
        for slot, (shown, tracking) in lists.items():
            if shown and random.random() < _SEEN[slot]:
                act("impression", shown, **tracking)
                if random.random() < _CLICKED[tracking["strategy"]]:
                    act("click", [item := random.choice(shown)], **tracking)
                    break
        else:
            if random.random() < 0.6:
                return events
            item = random.choice(items)


def history(
    items: Sequence[EventItem],
    now: float,
    days: int,
    visits: int,
    seed: int,
    experiment: Experiment,
) -> Iterator[Event]:
    """Visits grow in number, are fewer at weekends, and are many in the last hour."""
    random = Random(seed)
    split = VariantSplit(experiment.salt, [variant.weight for variant in experiment.variants])

    def recommend(start: float, slot: str, _: EventItem, visitorid: str) -> Shown:
        tracking = {"slot": slot, "strategy": STRATEGIES[slot]}
        if slot == experiment.slot and start >= experiment.started_at.timestamp():
            variant = experiment.variants[split.variant_of(visitorid)]
            tracking["strategy"] = variant.options.strategy
            tracking |= {"experiment": experiment.name, "variant": variant.name}
        return Shown(random.sample(items, 6), tracking)

    starts = (now - 60 - days * _DAY * (1 - random.random() ** 0.85) for _ in range(visits))
    lately = (now - 3600 * random.random() for _ in range(visits // days // 2))
    for start in sorted([*starts, *lately]):
        if start // _DAY % 7 not in (2, 3) or random.random() < 0.7:
            events = visit(random, start, items, partial(recommend, start))
            yield from (event for event in events if event.time < now)


def keep_shopping(
    url: str, items: Sequence[EventItem], per_minute: int, keys: Sequence[str]
) -> None:
    """From now on, in a thread: each asks the server for its lists, and sends it events.

    The stock of a few items changes too.
    """
    if per_minute:
        headers = {"X-API-Key": keys[0]} if keys else {}
        arguments = urlsplit(url).netloc, headers, items, per_minute / 60
        threading.Thread(target=_shop, args=arguments, daemon=True).start()


def _shop(
    address: str, headers: dict[str, str], items: Sequence[EventItem], per_second: float
) -> None:
    def call(method: str, target: str, body: bytes | None = None) -> bytes:
        with closing(http.client.HTTPConnection(address, timeout=10)) as connection:
            connection.request(method, target, body, headers)
            return connection.getresponse().read()

    def recommend(slot: str, item: EventItem, visitorid: str) -> Shown:
        about = {"shopid": item.shopid, "itemid": item.itemid} if slot == "also-viewed" else {}
        query = urlencode({"slot": slot, "visitorid": visitorid, **about})
        reply = msgspec.json.decode(call("GET", f"/api/v1/recommend?{query}"))
        tracking = reply.get("tracking", {})
        return Shown(
            msgspec.convert(reply.get("items", []), list[EventItem]),
            {name: tracking[name] for name in _TRACKED if tracking.get(name)},
        )

    random, next_visit, next_count = Random(), time.time(), time.time()
    to_come: list[tuple[float, bytes]] = []
    while True:
        with suppress(OSError, http.client.HTTPException):  # the server is restarting, or stopping
            while next_visit < (now := time.time()):
                next_visit = max(next_visit, now - 1) + random.expovariate(per_second)
                for event in visit(random, now, items, recommend):
                    heapq.heappush(to_come, (event.time, msgspec.json.encode(event)))
            due = []
            while to_come and to_come[0][0] < time.time():
                due.append(heapq.heappop(to_come)[1])
            if due:
                call("POST", "/api/v1/events", b"\n".join(due))
            if next_count < now:
                next_count, counted = now + _SECONDS_BETWEEN_COUNTS, random.sample(items, 20)
                stock = [
                    {"shop": one.shopid, "item": one.itemid, "stock": random.randrange(12)}
                    for one in counted
                ]
                call("PUT", "/api/v1/items", msgspec.json.encode(stock))
        time.sleep(0.5)
