"""Apply the credit rule to a batch of new events, against the stored links, clicks and lines."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from copy import copy

import sqlalchemy as sa

from analytics.credit import (
    USER,
    VISITOR,
    WINDOW,
    Click,
    Line,
    Links,
    actor_of,
    clicks_in,
    is_return,
    line_key,
)
from analytics.figures import Tally, time_of
from database import bulk
from database.tables import event_clicks, event_lines, event_links
from readers.events import OF_MONEY, Event


def credit(connection: sa.Connection, events: Sequence[Event], day: int, tally: Tally) -> None:
    """Add to the tally what changes in orders, payments and revenue. It needs the state's lock."""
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
    _offer(offers, lines.by_key.values(), links)
    lines.store(day, tally)


def _offer(clicks: Iterable[Click], lines: Iterable[Line], links: Links) -> None:
    waiting = defaultdict(list)
    for line in lines:
        for name in links.names_of(line.actor):
            waiting[name, line.item].append(line)
    for click in clicks:
        for name in links.names_of(click.actor):
            for line in waiting.get((name, click.item), ()):
                line.offer(click)


def _stored_clicks(connection: sa.Connection, actors: set[bytes], when: str = "1") -> list[Click]:
    rows = bulk.rows_with(connection, event_clicks.c.actor, actors, when)
    return [Click(actor, time, item, place) for actor, time, item, place, _ in rows]


class _StoredLinks(Links):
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

    def read(self, column: sa.Column[bytes], values: set[bytes], when: str = "1") -> list[Line]:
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
        self.read(event_lines.c.line, {key for key, _, _ in told})
        ordered = []
        for key, event, item in told:
            line = self.by_key.setdefault(key, Line(key))
            if event.type == "payment":
                line.pay(item)
            elif line.order(actor_of(event), time_of(event)):
                ordered.append(line)
        return ordered

    def store(self, day: int, tally: Tally) -> None:
        rows = []
        for key, line in sorted(self.by_key.items()):
            if line != (old := self._as_stored.get(key)):
                if old:
                    old.book(tally, -1)
                line.book(tally, 1)
                state = line.actor, line.time, line.paid, b"%d" % line.revenue
                rows.append((key, *state, line.click_time, line.place, day))
        bulk.put(self._connection, event_lines, rows)
