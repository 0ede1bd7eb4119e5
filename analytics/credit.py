"""The rule by which an order line is credited to a click.

Clicks and links are only ever added, so a line's credit only ever moves to a later click. That is
why the order in which events arrive cannot change where it ends up.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from analytics.figures import (
    DAY,
    MILLION,
    MINUTE,
    ORDERS,
    PAYMENTS,
    REVENUE,
    Tally,
    place_of,
    time_of,
)
from readers.events import Event, Item

WINDOW = DAY
NEVER = -1
USER, VISITOR = b"u", b"v"


def actor_of(event: Event) -> bytes:
    """Its user, or else its visitor, after a letter that says which."""
    if event.userid:
        return USER + event.userid.encode()
    return VISITOR + event.visitorid.encode() if event.visitorid else b""


def item_key(item: Item) -> bytes:
    return f"{item.shopid}\0{item.itemid}".encode()


def line_key(event: Event, item: Item) -> bytes:
    return f"{event.order_id}\0{item.shopid}\0{item.itemid}".encode()


def is_return(item: Item) -> bool:
    return item.quantity < 0 or (item.amount or 0) < 0


class Links:
    """Which users have been seen with which visitors."""

    def __init__(self) -> None:
        self._others: defaultdict[bytes, set[bytes]] = defaultdict(set)

    def add(self, visitor: bytes, user: bytes) -> None:
        self._others[visitor].add(user)
        self._others[user].add(visitor)

    def users_of(self, actor: bytes) -> Iterable[bytes]:
        return (actor,) if actor.startswith(USER) else self._others.get(actor, ())

    def names_of(self, actor: bytes) -> set[bytes]:
        """Two actors are one person if they share a name. So two users never are."""
        return {actor, *self.users_of(actor)}

    def people(self, actors: Iterable[bytes]) -> set[bytes]:
        """Every actor that is the same person as one of these."""
        names = {name for actor in actors for name in self.names_of(actor)}
        return names.union(*(self._others.get(name, ()) for name in names))


class Click(NamedTuple):
    actor: bytes
    time: int
    item: bytes
    place: bytes


def clicks_in(event: Event) -> list[Click]:
    actor, time, place = actor_of(event), time_of(event), place_of(event)
    return [Click(actor, time, item_key(item), place) for item in event.items] if actor else []


class Line(Struct, gc=False):
    """All that is known of one item of one order. Its payment may be known before the order is."""

    key: bytes
    actor: bytes = b""
    time: int = NEVER
    paid: bool = False
    revenue: int = 0
    click_time: int = NEVER
    place: bytes = b""

    @property
    def item(self) -> bytes:
        return self.key.partition(b"\0")[2]

    def order(self, actor: bytes, time: int) -> bool:
        """If it is told twice, the earlier holds. Say whether this one does."""
        if is_earlier := self.time == NEVER or (time, actor) < (self.time, self.actor):
            self.actor, self.time, self.click_time, self.place = actor, time, NEVER, b""
        return is_earlier

    def pay(self, item: Item) -> None:
        assert item.amount is not None
        self.paid |= not is_return(item)
        self.revenue += round(item.amount * MILLION)

    def offer(self, click: Click) -> None:
        """A click of the same person on this item. The last one in the window wins."""
        if self.time - WINDOW < click.time <= self.time:
            best = max((self.click_time, self.place), (click.time, click.place))
            self.click_time, self.place = best

    def book(self, tally: Tally, sign: int) -> None:
        if self.click_time != NEVER:
            counts = tally[self.click_time // MINUTE, self.place]
            counts[ORDERS] += sign
            counts[PAYMENTS] += sign * self.paid
            counts[REVENUE] += sign * self.revenue
