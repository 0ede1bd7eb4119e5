"""The tasks, and the questions that each asks of one person's events."""

import random
from collections.abc import Callable, Iterator, Set
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple

import pyarrow as pa

from tinyrec.ids import Item
from tinyrec.ranking.lists import VISIT_CLICKS

_LARGEST_CART = 5


class Event(NamedTuple):
    item: Item
    name: str
    day: int
    is_click: bool
    is_purchase: bool
    is_built: bool
    is_asked: bool
    """Whether it may be an answer. One that is neither this nor built is only told."""


class Question(NamedTuple):
    """Nothing but `answers` and `to_come` comes from the answer or later."""

    user: str
    answers: Set[Item]
    to_come: Set[Item]
    """What they go on to choose, with the answers."""
    before: int
    """How many clicks or purchases led up to it."""
    events: list[Event]
    """The last of theirs so far, oldest first."""
    item: Item | None
    """That of the page, if it has one."""
    favourites: list[Item]
    """Their own items, most frequent first."""
    had: tuple[Item, ...] = ()
    """What is not to be listed, latest first."""
    cart: tuple[Item, ...] = ()


class Task(NamedTuple):
    name: str
    title: str
    page: str
    ask: Callable[[str, list[Event]], Iterator[Question]]
    is_of_orders: bool
    is_of_new_items: bool = False
    has_item: bool = True
    """Whether its page has an item or a cart to ask with."""


def people_in(events: pa.Table) -> Iterator[tuple[str, list[Event]]]:
    """`events` go by user and then by time."""
    columns = ["user", "shop", "item", "event", *Event._fields[2:]]
    rows = (
        row
        for batch in events.select(columns).to_batches(1 << 14)
        for row in zip(*batch.to_pydict().values(), strict=True)
    )
    for user, own in groupby(rows, itemgetter(0)):
        yield user, [Event(Item(shop, item), *rest) for _, shop, item, *rest in own]


class _Counts(dict[Item, int]):
    """How often each item came. The latest is last."""

    def add(self, item: Item) -> None:
        self[item] = self.pop(item, 0) + 1

    @property
    def favourites(self) -> list[Item]:
        return sorted(self, key=self.__getitem__)[::-1]


def _next_clicks(user: str, events: list[Event]) -> Iterator[Question]:
    """Where nothing is only told, a visit begins with the test, as a returning visitor's does."""
    is_told = any(not (event.is_built or event.is_asked) for event in events)
    first = 0 if is_told else sum(event.is_built for event in events)
    counts, clicks, last = _Counts(), 0, None
    for place, event in enumerate(events):
        if event.is_click and event.is_asked and last:
            so_far = events[max(first, place - VISIT_CLICKS) : place]
            to_come = {later.item for later in events[place:] if later.is_click}
            yield Question(user, {event.item}, to_come, clicks, so_far, last, counts.favourites)
        if event.is_click:
            counts.add(event.item)
            if place >= first:
                clicks, last = clicks + 1, event.item


def _new_items(user: str, events: list[Event]) -> Iterator[Question]:
    had = _Counts()
    for place, event in enumerate(events):
        if event.is_click and event.is_asked and had and event.item not in had:
            so_far = events[max(0, place - VISIT_CLICKS) : place]
            to_come = {later.item for later in events[place:] if later.is_click} - had.keys()
            last, own = so_far[-1].item, tuple(reversed(had))
            yield Question(user, {event.item}, to_come, place, so_far, last, [], own)
        had.add(event.item)


def _orders(events: list[Event]) -> Iterator[tuple[list[Event], list[Item], _Counts]]:
    """Each tested order, with what came before it and what had been bought. An order is a day's."""
    bought, start = _Counts(), 0
    for _, of_day in groupby(events, attrgetter("day")):
        day = list(of_day)
        lines = [(n, event) for n, event in enumerate(day) if event.is_purchase]
        items = list(dict.fromkeys(line.item for _, line in lines))
        if lines and lines[0][1].is_asked:
            yield events[: start + lines[0][0]], items, bought
        for item in items:
            bought.add(item)
        start += len(day)


def _carts(user: str, events: list[Event]) -> Iterator[Question]:
    """One question for each order, so that a large one counts no more than a small one."""
    rng = random.Random(user)
    for _, items, bought in _orders(events):
        if len(items) > 1:
            size = rng.randint(1, min(_LARGEST_CART, len(items) - 1))
            missing, *cart = rng.sample(sorted(items), size + 1)
            rest, favourites = set(items) - set(cart), bought.favourites
            yield Question(user, {missing}, rest, size, [], cart[-1], favourites, (), tuple(cart))


def _next_orders(user: str, events: list[Event]) -> Iterator[Question]:
    """Only their first tested order, as a request cannot tell of orders since the build."""
    for earlier, items, bought in _orders(events):
        if bought:
            so_far, answers = earlier[-VISIT_CLICKS:], set(items)
            yield Question(user, answers, answers, len(bought), so_far, None, bought.favourites)
        return


def _first_purchases(user: str, events: list[Event]) -> Iterator[Question]:
    """After a click, they are on that item's page, and a slot there never lists it."""
    for earlier, items, bought in _orders(events):
        page = earlier[-1].item if earlier and not earlier[-1].is_purchase else None
        had = tuple(dict.fromkeys([*filter(None, [page]), *reversed(bought)]))
        if earlier and (answers := set(items).difference(had)):
            so_far = earlier[-VISIT_CLICKS:]
            yield Question(user, answers, answers, len(earlier), so_far, page, [], had)
        return


NEXT_CLICK = Task("next-click", "the next click", "During a visit", _next_clicks, False)
TASKS = {
    task.name: task
    for task in (
        NEXT_CLICK,
        Task(
            "new-item",
            "the next item that is new to the person",
            "On a product page",
            _new_items,
            is_of_orders=False,
            is_of_new_items=True,
        ),
        Task("cart", "an item that is missing from a cart", "In the cart", _carts, True),
        Task(
            "next-order",
            "the whole next order",
            "On a page for reordering",
            _next_orders,
            True,
            has_item=False,
        ),
        Task(
            "new-purchase",
            "first purchases in the next order",
            "On the home page",
            _first_purchases,
            is_of_orders=True,
            is_of_new_items=True,
            has_item=False,
        ),
    )
}
