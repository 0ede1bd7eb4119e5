"""Simulated shoppers. Their ids say so, and their chances are made up: they prove nothing."""

import heapq
import http.client
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import lru_cache, partial
from random import Random
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

import msgspec
import numpy as np
from msgspec.structs import replace

from tinyrec.events.simulated import SIMULATED
from tinyrec.ids import Item
from tinyrec.readers.events import Event, EventItem, EventType
from tinyrec.rules.experiments import Experiment
from tinyrec.rules.variants import VariantSplit
from tinyrec_app.demo.products import ITEMS_PER_AISLE, Catalogue, price_of
from tinyrec_app.demo.slots import SLOTS, SLOTS_OF_PAGES


class Page(NamedTuple):
    """One of the shop's four pages, as one visitor opens it."""

    kind: Literal["home", "product", "cart", "category"]
    visitorid: str
    items: tuple[EventItem, ...] = ()
    """The product, the cart's items, or the category's in the shop's own order."""


class Shown(NamedTuple):
    items: Sequence[EventItem]
    tracking: dict[str, str]
    """What the events about this list must say of it."""


Recommend = Callable[[str, Page], Shown]
"""Gives the list of one of a page's slots."""
Post = Callable[[str, object], dict[str, Any]]
"""Posts a body to one of the server's routes, and gives the reply."""

STRATEGIES = {name: slot.strategy for name, slot in SLOTS.items()}

_PLATFORMS = {"web": 5, "ios": 3, "android": 2}
_SEEN_BY_POSITION = (0.8, 0.5, 0.4)
_CLICKED = {"for_you": 0.45, "bought_together": 0.25, "degree": 0.3, "session": 0.38}
_CLICKED_OTHERWISE = 0.15
_ADDED_TO_CART = 0.2
_ADDED_TO_FILLED_CART = 0.45
_OPENS_CART = 0.7
_ORDERS = 0.75
_PAYS = 0.85
_LEAVES = 0.7
_CATEGORY_ITEMS = 12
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
    """The events of a new visitor, who goes from page to page until they order or leave."""
    return _Visit(random, start, items, recommend).walk()


class _Visit:
    def __init__(
        self, random: Random, start: float, items: Sequence[EventItem], recommend: Recommend
    ) -> None:
        [platform] = random.choices(list(_PLATFORMS), list(_PLATFORMS.values()))
        self._visitorid = f"{SIMULATED}{random.getrandbits(64):016x}"
        self._shopper = Event("", start, "view", visitorid=self._visitorid, platform=platform)
        self._random, self._recommend = random, recommend
        self._aisle = _aisle_of(random.randrange(len(items)), items)
        self._cart: list[EventItem] = []
        self._experiments: set[str] = set()
        self._events: list[Event] = []

    def walk(self) -> list[Event]:
        page = self._landing_page()
        while True:
            if clicked := self._look_at(page):
                page = Page("product", self._visitorid, (clicked,))
            elif page.kind == "cart" and self._happens(_ORDERS):
                self._order()
                return self._events
            elif self._cart and page.kind != "cart" and self._happens(_OPENS_CART):
                page = Page("cart", self._visitorid, tuple(self._cart))
            elif self._happens(_LEAVES):
                return self._events
            else:
                page = self._landing_page()

    def _landing_page(self) -> Page:
        if (luck := self._random.random()) < 0.25:
            return Page("home", self._visitorid)
        if luck < 0.5:
            return Page("category", self._visitorid, tuple(self._aisle[:_CATEGORY_ITEMS]))
        return Page("product", self._visitorid, (self._random.choice(self._aisle),))

    def _look_at(self, page: Page) -> EventItem | None:
        """Return the listed item that they click, if any."""
        self._act("view", page.items if page.kind == "product" else ())
        lists = [self._recommend(slot, page) for slot in SLOTS_OF_PAGES[page.kind]]
        for _, tracking in lists:
            if "variant" in tracking and tracking["experiment"] not in self._experiments:
                self._experiments.add(tracking["experiment"])
                self._act("assignment", (), **tracking)
        is_new_product = page.kind == "product" and page.items[0] not in self._cart
        if is_new_product and self._happens(
            _ADDED_TO_FILLED_CART if self._cart else _ADDED_TO_CART
        ):
            self._cart += page.items
            self._act("cart", page.items)
        for (shown, tracking), chance in zip(lists, _SEEN_BY_POSITION, strict=False):
            if shown and self._happens(chance):
                self._act("impression", shown, **tracking)
                if self._happens(_CLICKED.get(tracking.get("strategy", ""), _CLICKED_OTHERWISE)):
                    self._act("click", [clicked := self._random.choice(shown)], **tracking)
                    return clicked
        return None

    def _order(self) -> None:
        self._shopper = replace(self._shopper, userid=self._visitorid[:-8])
        lines = [replace(item, amount=price_of(item.itemid)) for item in self._cart]
        self._act("order", lines, order_id=(order_id := f"{self._random.getrandbits(48):012x}"))
        if self._happens(_PAYS):
            self._act("payment", lines, order_id=order_id)

    def _act(self, kind: EventType, items: Sequence[EventItem], **more: str) -> None:
        last = self._events[-1] if self._events else self._shopper
        then = round(last.time + self._random.uniform(1, 4), 3)
        event_id = f"{self._random.getrandbits(128):032x}"
        self._events.append(
            replace(self._shopper, id=event_id, time=then, type=kind, items=tuple(items), **more)
        )

    def _happens(self, chance: float) -> bool:
        return self._random.random() < chance


def _aisle_of(number: int, items: Sequence[EventItem]) -> Sequence[EventItem]:
    first = number - number % ITEMS_PER_AISLE
    return items[first : first + ITEMS_PER_AISLE]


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
    numbers = {item: number for number, item in enumerate(items)}

    def recommend(start: float, slot: str, page: Page) -> Shown:
        tracking = {"slot": slot, "strategy": STRATEGIES[slot]}
        if slot == experiment.slot and start >= experiment.started_at.timestamp():
            variant = experiment.variants[split.variant_of(page.visitorid)]
            tracking["strategy"] = variant.options.strategy
            tracking |= {"experiment": experiment.name, "variant": variant.name}
        if page.kind == "category":
            return Shown(random.sample(page.items, len(page.items)), tracking)
        # Builds learn from these events, so a list keeps to the aisle of the page's items.
        near = _aisle_of(numbers[page.items[-1]], items) if page.items else items
        return Shown(random.sample(near, SLOTS[slot].limit), tracking)

    starts = (now - 60 - days * _DAY * (1 - random.random() ** 0.85) for _ in range(visits))
    lately = (now - 3600 * random.random() for _ in range(visits // days // 2))
    for start in sorted([*starts, *lately]):
        if start // _DAY % 7 not in (2, 3) or random.random() < 0.7:
            events = visit(random, start, items, partial(recommend, start))
            yield from (event for event in events if event.time < now)


class LiveShoppers:
    """Shoppers who come at random times from now on, and ask a server for their lists."""

    def __init__(
        self, post: Post, items: Sequence[EventItem], per_minute: float, random: Random
    ) -> None:
        self._post, self._items, self._random = post, items, random
        self._per_second, self._next_visit = per_minute / 60, time.time()
        self._to_come: list[tuple[float, str, Event]] = []
        self._replies = lru_cache(maxsize=1)(self._ask)

    def due_events(self) -> list[Event]:
        """Those since the last call. Visits over a second late are skipped, so it always ends."""
        now = time.time()
        while self._next_visit < now:
            pause = self._random.expovariate(self._per_second)
            self._next_visit = max(self._next_visit, now - 1) + pause
            for event in visit(self._random, now, self._items, self._recommend):
                heapq.heappush(self._to_come, (event.time, event.id, event))
        due = []
        while self._to_come and self._to_come[0][0] < time.time():
            due.append(heapq.heappop(self._to_come)[2])
        return due

    def _ask(self, page: Page) -> dict[str, Any]:
        """By slot. One request serves the whole page, and a slot that fails has no reply."""
        named = [str(Item(item.shopid, item.itemid)) for item in page.items]
        slots, request = SLOTS_OF_PAGES[page.kind], dict[str, object](visitorid=page.visitorid)
        if page.kind == "category":
            request |= {"slot": slots[0], "items": named}
            return {slots[0]: self._post("/api/v1/rank", request)}
        if page.kind == "product":
            request |= {"shopid": page.items[0].shopid, "itemid": page.items[0].itemid}
        elif page.kind == "cart":
            request["cart"] = named
        return dict(self._post("/api/v1/page", request | {"slots": slots}).get("slots", {}))

    def _recommend(self, slot: str, page: Page) -> Shown:
        reply = self._replies(page).get(slot, {})
        tracking = reply.get("tracking", {})
        return Shown(
            msgspec.convert(reply.get("items", []), list[EventItem]),
            {name: tracking[name] for name in _TRACKED if tracking.get(name)},
        )


def keep_shopping(
    url: str, items: Sequence[EventItem], per_minute: int, keys: Sequence[str]
) -> None:
    """From now on, in a thread: each asks the server for its lists, and sends it events.

    The stock of a few items changes too.
    """
    if per_minute:
        headers = {"X-API-Key": keys[0]} if keys else {}
        arguments = urlsplit(url).netloc, headers, items, per_minute
        threading.Thread(target=_shop, args=arguments, daemon=True).start()


def _shop(
    address: str, headers: dict[str, str], items: Sequence[EventItem], per_minute: int
) -> None:
    def call(method: str, target: str, body: object) -> dict[str, Any]:
        with closing(http.client.HTTPConnection(address, timeout=10)) as connection:
            connection.request(method, target, msgspec.json.encode(body), headers)
            return msgspec.json.decode(connection.getresponse().read(), type=dict)

    random, next_count = Random(), time.time()
    shoppers = LiveShoppers(partial(call, "POST"), items, per_minute, random)
    while True:
        with suppress(OSError, http.client.HTTPException):  # the server is restarting, or stopping
            if due := shoppers.due_events():
                call("POST", "/api/v1/events", due)
            if next_count < (now := time.time()):
                next_count = now + _SECONDS_BETWEEN_COUNTS
                stock = [
                    {"shop": one.shopid, "item": one.itemid, "stock": random.randrange(12)}
                    for one in random.sample(items, 20)
                ]
                call("PUT", "/api/v1/items", stock)
        time.sleep(0.5)
