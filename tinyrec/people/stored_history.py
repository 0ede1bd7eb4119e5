"""Histories in the database: a row for each user and each browser.

Writers hold the lock of the events' state. Purchases are not copied here, but read from the order
lines, so that a cancellation or a return shows at once.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from hbase_schema.histories import Action, Kind
from hbase_schema.rows import userid_of_visitor
from tinyrec.people.history import Person, Record, Tracked
from tinyrec.people.purchases import latest_lines, without_returns
from tinyrec.readers.events import Event, person_of, time_of
from tinyrec.storage.database import bulk
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.tables import people_history

FIRST_VERSION = 8
KINDS = {"view": Kind.VIEW.value, "cart": Kind.CART.value}
_PURCHASE = Kind.PURCHASE.value
_DECODER, _ENCODER = msgspec.msgpack.Decoder(Record), msgspec.msgpack.Encoder()


def decode(data: bytes) -> Record:
    try:
        return _DECODER.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DatabaseError(f"a stored history is damaged ({error}). Restore a backup") from None


def read_records(connection: sa.Connection, people: Iterable[str]) -> dict[str, Record]:
    rows = bulk.rows_with(connection, people_history.c.person, map(str.encode, people))
    return {person.decode(): decode(data) for person, data, _ in rows}


def read_tracked(connection: sa.Connection, people: Sequence[Person]) -> list[Tracked]:
    """Three queries, however many people."""
    names = {name for person in people for name in person if name}
    records = read_records(connection, names)
    devices = {device for record in records.values() for device in record.devices} - names
    records |= read_records(connection, devices)
    lines, nothing, found = latest_lines(connection, names | devices), Record(), []
    for person in people:
        own = *filter(None, person), *records.get(person.userid, nothing).devices
        tracked = Tracked(person, {name: records.get(name, nothing) for name in own}, [])
        theirs = (
            line
            for name in tracked.records
            for line in lines.get(name, ())
            if tracked.owns(name, line.time)
        )
        for line in without_returns(theirs) if lines else ():
            item = line.shop.decode(), line.item.decode()
            tracked.purchases.append(Action(line.time, _PURCHASE, *item))
        found.append(tracked)
    return found


def add_events(connection: sa.Connection, events: Iterable[Event], day: int) -> None:
    """To add an event again changes nothing."""
    added = defaultdict[str, Record](Record)
    signed = defaultdict[tuple[str, str], list[int]](list)
    for event in events:
        # A payment may come hours later, when someone else has the browser.
        if event.userid and event.visitorid and event.type != "payment":
            signed[event.userid, event.visitorid].append(time_of(event))
        if event.type in KINDS and event.items and (person := person_of(event)):
            time, kind, actions = time_of(event), KINDS[event.type], added[person].actions
            for item in event.items:
                actions.append(Action(time, kind, item.shopid, item.itemid, 0, day))
    for (userid, visitorid), times in signed.items():
        user, device = added[userid], added[visitor := userid_of_visitor(visitorid)]
        user.devices[visitor] = max(times)
        device.sign_ins += [(time, userid) for time in times]
        user.linked_day = device.linked_day = day
    records = read_records(connection, added)
    for person, more in added.items():
        records.setdefault(person, Record()).add(more)
    write_records(connection, records)


def expire(
    connection: sa.Connection,
    people: Collection[bytes],
    has_expired: Callable[[int], bool],
    today: int,
) -> None:
    """Drop what was counted too long ago. A day after `today` was a wrong clock's, and is mended.

    The sign-ins of a browser with orders stay, since they say whose those orders are.
    """
    records = read_records(connection, map(bytes.decode, people))
    old = {person: r for person, r in records.items() if has_expired(r.linked_day)}
    devices = {device for p, r in old.items() for device in ([p] if r.sign_ins else r.devices)}
    buyers = latest_lines(connection, devices)
    for person, record in records.items():
        kept = (action for action in record.actions if not has_expired(action.day))
        record.actions = [replace(action, day=min(action.day, today)) for action in kept]
        if person in old:
            record.sign_ins = record.sign_ins if person in buyers else []
            record.devices = {one: time for one, time in record.devices.items() if one in buyers}
        if person in old or record.linked_day > today:
            record.linked_day = today
    write_records(connection, records)


def write_records(connection: sa.Connection, records: dict[str, Record]) -> None:
    """An empty record has no row. A row's day is that of the oldest thing in it."""
    rows, empty = [], []
    for person in sorted(records):
        record = records[person]
        days = [action.day for action in record.actions]
        if record.sign_ins or record.devices:
            days.append(record.linked_day)
        if days:
            rows.append((person.encode(), _ENCODER.encode(record), min(days)))
        else:
            empty.append(person.encode())
    bulk.put(connection, people_history, rows)
    bulk.delete_with(connection, people_history.c.person, empty)
