"""Which click an order line or a cart is credited to: the rule, and its use on new events.

Clicks and links are only ever added, so a line's credit only ever moves to a later click. That is
why the order in which events arrive cannot change where it ends up.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from copy import copy
from hashlib import blake2b
from typing import NamedTuple

import sqlalchemy as sa
from msgspec import Struct

from tinyrec.catalog.stored_catalog import read_families
from tinyrec.events import figures
from tinyrec.readers.events import OF_MONEY, Event, EventItem, is_return, time_of
from tinyrec.storage.database import bulk
from tinyrec.storage.database.tables import event_clicks, event_lines, event_links

WINDOW = figures.DAY
NEVER = -1
USER, VISITOR = b"u", b"v"
CART = b"\xff"
"""Begins the key of an item that was put in a cart. No order's id has this byte."""


def actor_of(event: Event) -> bytes:
    """Its user, or else its visitor, after a letter that says which."""
    if event.userid:
        return USER + event.userid.encode()
    return VISITOR + event.visitorid.encode() if event.visitorid else b""


def item_key(item: EventItem) -> bytes:
    return f"{item.shopid}\0{item.itemid}".encode()


def line_key(event: Event, item: EventItem) -> bytes:
    return f"{event.order_id}\0{item.shopid}\0{item.itemid}".encode()


def _cart_key(event: Event, item: EventItem) -> bytes:
    name = f"{event.id}\0{event.userid}\0{event.visitorid}".encode()
    return b"%b%b\0%b" % (CART, blake2b(name, digest_size=8).hexdigest().encode(), item_key(item))


class IdentityLinks:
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
    actor, time, place = actor_of(event), time_of(event), figures.place_of(event)
    return [Click(actor, time, item_key(item), place) for item in event.items] if actor else []


class Line(Struct, gc=False):
    """All that is known of one item of one order or cart. A payment may come before its order."""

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

    def pay(self, item: EventItem) -> None:
        assert item.amount is not None
        self.paid |= not is_return(item)
        self.revenue += round(item.amount * figures.MILLION)

    def offer(self, click: Click) -> None:
        """A click of the same person on this product. The last one in the window wins."""
        if self.time - WINDOW < click.time <= self.time:
            best = max((self.click_time, self.place), (click.time, click.place))
            self.click_time, self.place = best

    def book(self, tally: figures.CountsToAdd, sign: int) -> None:
        if self.click_time != NEVER:
            counts = tally[self.click_time // figures.MINUTE, self.place]
            counts[figures.CARTS if self.key.startswith(CART) else figures.ORDERS] += sign
            counts[figures.PAYMENTS] += sign * self.paid
            counts[figures.REVENUE] += sign * self.revenue


def credit(
    connection: sa.Connection, events: Sequence[Event], day: int, tally: figures.CountsToAdd
) -> None:
    """Add to the tally what changes in carts, orders and money. It needs the state's lock."""
    links, lines = _StoredLinks(connection), _StoredLines(connection)
    linked = links.store(events, day)
    clicks = {click for event in events if event.type == "click" for click in clicks_in(event)}
    # A visitor who has just signed in brings along what they did before.
    unseen = clicks.union(_stored_clicks(connection, linked))
    seekers = [*lines.take_in(events), *lines.read(event_lines.c.actor, linked)]
    bulk.put(connection, event_clicks, [(*click, day) for click in sorted(clicks)])

    clickers, buyers = {click.actor for click in unseen}, {line.actor for line in seekers}
    links.read(clickers | buyers)
    offers = set(unseen)
    if unseen:  # which may take over the credit for a line that came before them
        later = f"time >= {min(click.time for click in unseen)}"
        lines.read(event_lines.c.actor, links.people(clickers), later)
    if seekers:
        times = [line.time for line in seekers]
        before = f"time BETWEEN {min(times) - WINDOW} AND {max(times)}"
        offers.update(_stored_clicks(connection, links.people(buyers), before))
    _offer(connection, offers, lines.by_key.values(), links)
    lines.store(day, tally)


def _offer(
    connection: sa.Connection, clicks: Iterable[Click], lines: Iterable[Line], links: IdentityLinks
) -> None:
    """Offer each click to the same person's lines of the same product."""
    wanted = [(name, line) for line in lines for name in links.names_of(line.actor)]
    buyers = {name for name, _ in wanted}
    offered = [(name, click) for click in clicks for name in links.names_of(click.actor) & buyers]
    clickers = {name for name, _ in offered}
    wanted = [(name, line) for name, line in wanted if name in clickers]
    items = {line.item for _, line in wanted} | {click.item for _, click in offered}
    product_of = _products_of(connection, items)
    waiting = defaultdict(list)
    for name, line in wanted:
        waiting[name, product_of[line.item]].append(line)
    for name, click in offered:
        for line in waiting.get((name, product_of[click.item]), ()):
            line.offer(click)


def _products_of(connection: sa.Connection, items: set[bytes]) -> dict[bytes, tuple[str, str]]:
    """A list shows a product or one variant, and the order names the variant that was chosen."""
    parts = {item: item.decode().partition("\0") for item in items}
    keys = {item: (shopid, itemid) for item, (shopid, _, itemid) in parts.items()}
    families = read_families(connection, keys.values())
    return {item: (key[0], families[key]) for item, key in keys.items()}


def _stored_clicks(
    connection: sa.Connection, actors: set[bytes], when: str = "TRUE"
) -> list[Click]:
    rows = bulk.rows_with(connection, event_clicks.c.actor, actors, when)
    return [Click(actor, time, item, place) for actor, time, item, place, _ in rows]


class _StoredLinks(IdentityLinks):
    def __init__(self, connection: sa.Connection) -> None:
        super().__init__()
        self._connection = connection
        self._visitors_read: set[bytes] = set()

    def store(self, events: Sequence[Event], day: int) -> set[bytes]:
        """Return the visitors that have a new link. A link that is seen again is kept longer."""
        seen = {(e.visitorid, e.userid) for e in events if e.visitorid and e.userid}
        pairs = {(VISITOR + visitor.encode(), USER + user.encode()) for visitor, user in seen}
        days = self._read_visitors({visitor for visitor, _ in pairs})
        changed = sorted(pair for pair in pairs if days.get(pair) != day)
        bulk.put(self._connection, event_links, [(*pair, day) for pair in changed])
        for pair in changed:
            self.add(*pair)
        return {visitor for visitor, user in changed if (visitor, user) not in days}

    def read(self, actors: Collection[bytes]) -> None:
        """Enough to know the person of each."""
        self._read_visitors({actor for actor in actors if actor.startswith(VISITOR)})
        users = {user for actor in actors for user in self.users_of(actor)}
        for visitor, user, _ in bulk.rows_with(self._connection, event_links.c.user, users):
            self.add(visitor, user)

    def _read_visitors(self, visitors: set[bytes]) -> dict[tuple[bytes, bytes], int]:
        unread = visitors - self._visitors_read
        self._visitors_read |= unread
        rows = bulk.rows_with(self._connection, event_links.c.visitor, unread)
        days = {(visitor, user): day for visitor, user, day in rows}
        for pair in days:
            self.add(*pair)
        return days


class _StoredLines:
    def __init__(self, connection: sa.Connection) -> None:
        self.by_key: dict[bytes, Line] = {}
        self._connection = connection
        self._as_stored: dict[bytes, Line] = {}

    def read(self, column: sa.Column[bytes], values: set[bytes], when: str = "TRUE") -> list[Line]:
        rows = bulk.rows_with(self._connection, column, values, when)
        for key, actor, time, paid, revenue, click_time, place, _ in rows:
            if key not in self.by_key:
                line = Line(key, actor, time, bool(paid), int(revenue), click_time, place)
                self.by_key[key], self._as_stored[key] = line, copy(line)
        return [self.by_key[row[0]] for row in rows]

    def take_in(self, events: Sequence[Event]) -> list[Line]:
        """Return the lines whose order is new, and which must look for their click."""
        told = [
            (line_key(event, item), event, item)
            for event in events
            if event.type in OF_MONEY
            for item in event.items
            if event.type == "payment" or (actor_of(event) and not is_return(item))
        ]
        carts = (event for event in events if event.type == "cart" and actor_of(event))
        told += [(_cart_key(event, item), event, item) for event in carts for item in event.items]
        self.read(event_lines.c.line, {key for key, _, _ in told})
        ordered = []
        for key, event, item in told:
            line = self.by_key.setdefault(key, Line(key))
            if event.type == "payment":
                line.pay(item)
            elif line.order(actor_of(event), time_of(event)):
                ordered.append(line)
        return ordered

    def store(self, day: int, tally: figures.CountsToAdd) -> None:
        rows = []
        for key, line in sorted(self.by_key.items()):
            if line != (old := self._as_stored.get(key)):
                if old:
                    old.book(tally, -1)
                line.book(tally, 1)
                state = line.actor, line.time, line.paid, b"%d" % line.revenue
                rows.append((key, *state, line.click_time, line.place, day))
        bulk.put(self._connection, event_lines, rows)
