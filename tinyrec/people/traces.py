"""Everything that is held about one person, in the database and in the store."""

from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

import sqlalchemy as sa
from msgspec import Struct

from hbase_schema.histories import PURCHASES, Action, Kind, unpack_history
from hbase_schema.rows import (
    CLICKS,
    USERS,
    VISITOR_PREFIX,
    erasure_digest,
    row_key,
    userid_of_visitor,
)
from hbase_schema.strategies import top_clicks
from tinyrec.events import raw_events
from tinyrec.events.credit import USER, VISITOR
from tinyrec.people.built_history import read_histories
from tinyrec.people.forgotten import forgotten_among
from tinyrec.people.history import NOBODY, Person, Record, untracked
from tinyrec.people.stored_history import read_records, read_tracked
from tinyrec.readers.events import Event, person_of, time_of
from tinyrec.readers.orders import NO_PRICE, PRICE_UNITS
from tinyrec.readers.progress import Progress
from tinyrec.readers.times import SECOND
from tinyrec.sales.order_lines import LineState, OrderLine, lines_with
from tinyrec.storage.database import bulk, tables
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.versions import migrate, stored_version
from tinyrec.storage.stores.store import Store

_FIRST_REAL_TIME = 1000
"""Older generations have only places, and no times."""


class Ids(NamedTuple):
    """A person's own id and those of their browsers, as a build names them."""

    person: str
    visitorids: set[str]
    """As events name them, where they are known."""
    devices: dict[str, Record]

    @property
    def all(self) -> set[str]:
        return {self.person, *self.devices}

    @property
    def actors(self) -> set[bytes]:
        """As the tables of credit and experiments name them."""
        return {USER + self.person.encode(), *(VISITOR + one.encode() for one in self.visitorids)}

    def did(self, under: str, time: int) -> bool:
        """Whether what was done then, under that id, is surely theirs."""
        return under == self.person or self._owner(under, time) == self.person

    def may_have_done(self, under: str, time: int) -> bool:
        """It includes all on their browsers that no other user's sign-in has claimed."""
        return self.did(under, time) or self._owner(under, time) in ("", NOBODY)

    def _owner(self, device: str, time: int) -> str | None:
        return self.devices[device].owner_at(time) if device in self.devices else None


def _as_built(person: str) -> str:
    """A build shortens a long `visitor:ID`."""
    visitorid = person.removeprefix(VISITOR_PREFIX)
    return person if visitorid == person else userid_of_visitor(visitorid)


def ids_of(connection: sa.Connection, given: str) -> Ids:
    person = _as_built(given)
    links = bulk.rows_with(connection, tables.event_links.c.user, [USER + person.encode()])
    record = read_records(connection, [person]).get(person)
    visitorids = {visitor[1:].decode() for visitor, _, _ in links}
    devices = {*map(userid_of_visitor, visitorids), *(record.devices if record else ())}
    named = (one for one in (given, *devices) if one.startswith(VISITOR_PREFIX))
    visitorids |= {one.removeprefix(VISITOR_PREFIX) for one in named}
    records = read_records(connection, devices)
    return Ids(person, visitorids, {device: records.get(device, Record()) for device in devices})


def blocks_naming(
    database: Database, ids: Ids, progress: Progress
) -> Iterator[tuple[int, list[Event]]]:
    """The blocks of raw events that may have theirs, by number."""
    spellings = [raw_events.encode(name) for name in (ids.person, *ids.visitorids)]
    progress.begin("Searching the raw events", len(numbers := raw_events.block_numbers(database)))
    for number, text in raw_events.texts(database, numbers):
        if any(name in text for name in spellings):
            yield number, raw_events.decode_lines(text)
        progress.advance(1)


class ShownAction(Struct):
    time: datetime | None
    kind: str
    shopid: str
    itemid: str


class ShownLine(Struct):
    time: datetime
    order: str
    shopid: str
    itemid: str
    quantity: int
    price: Decimal | None
    cancelled: bool


class MostClicked(Struct):
    shopid: str
    itemid: str
    clicks: int


class Enrolment(Struct, frozen=True, order=True):
    experiment: str
    variant: str


class Traces(Struct):
    """All that is held about a person."""

    id: str
    history: list[ShownAction] = []
    """What shapes their lists, newest first."""
    visitors: list[str] = []
    """The browsers that they have signed in on."""
    orders: list[ShownLine] = []
    events: list[Event] = []
    experiments: list[Enrolment] = []
    most_clicked: dict[str, list[MostClicked]] = {}
    """By stored generation."""
    purchases: dict[str, list[ShownAction]] = {}
    """By stored generation, for a regular buyer."""
    forgotten_at: datetime | None = None


def traces_of(database: Database, store: Store, given: str, progress: Progress) -> Traces:
    person = _as_built(given)
    found, who = (
        Traces(person),
        Person("", person) if person.startswith(VISITOR_PREFIX) else Person(person),
    )
    tracked = untracked(who)
    if stored_version(database):
        migrate(database)
        with database.reading() as connection:
            ids, [tracked] = ids_of(connection, given), read_tracked(connection, [who])
            lines = lines_with(connection, tables.sales_lines.c.buyer, map(str.encode, ids.all))
            exposures = bulk.rows_with(connection, tables.event_exposures.c.actor, ids.actors)
            forgotten = forgotten_among(connection, [person])
        found.visitors = sorted(ids.visitorids) if who.userid else []
        found.orders = [
            _line(one)
            for one in sorted(lines, key=lambda line: -line.time)
            if one.state != LineState.REMOVED and ids.did(one.buyer.decode(), one.time)
        ]
        found.experiments = sorted(
            {Enrolment(row[1].decode(), row[3].decode()) for row in exposures}
        )
        found.forgotten_at = _when(forgotten[person]) if forgotten else None
        blocks = blocks_naming(database, ids, progress)
        found.events = [
            e for _, events in blocks for e in events if ids.did(person_of(e), time_of(e))
        ]
    catalog, built = store.catalog(CLICKS), dict[str, list[Action]]()
    if live := catalog.live:
        hidden = catalog.forgotten_in(live)
        names = [name for name in tracked.records if erasure_digest(name) not in hidden]
        rows = read_histories(live, store.open(live), names)
        built = dict(zip(names, map(unpack_history, rows), strict=True))
    found.most_clicked = most_clicked(store, person)
    found.purchases = {
        generation: list(map(_shown, unpack_history(row)))
        for generation, row in _rows_of(store, PURCHASES, person)
    }
    found.history = list(map(_shown, tracked.history(built)))
    return found


def _shown(action: Action) -> ShownAction:
    time = _when(action.time) if action.time >= _FIRST_REAL_TIME else None
    return ShownAction(time, Kind(action.kind).name.lower(), action.shopid, action.itemid)


def most_clicked(store: Store, person: str) -> dict[str, list[MostClicked]]:
    """By each stored generation that knows them."""
    return {
        generation: [MostClicked(*entry) for entry in top_clicks(head)]
        for generation, head in _rows_of(store, USERS, person)
    }


def _rows_of(store: Store, table: str, person: str) -> Iterator[tuple[str, bytes]]:
    """Their row in each stored generation that has one, unless they are hidden there."""
    for generation in (catalog := store.catalog(CLICKS)).generations:
        is_hidden = erasure_digest(person) in catalog.forgotten_in(generation)
        if generation.rows.get(table) and not is_hidden:
            [head] = store.open(generation).heads(table, [row_key(person)])
            if head:
                yield generation.id, head


def _when(microseconds: int) -> datetime:
    return datetime.fromtimestamp(microseconds / SECOND, UTC)


def _line(line: OrderLine) -> ShownLine:
    price = None if line.price == NO_PRICE else Decimal(line.price) / PRICE_UNITS
    names = line.order.decode(), line.shop.decode(), line.item.decode()
    return ShownLine(
        _when(line.time), *names, line.quantity, price, line.state == LineState.CANCELLED
    )
