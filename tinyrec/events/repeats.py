"""Tell new events from repeats of those that were counted.

An id alone is not enough, since shops give an order and its payment one id, and number orders and
views alike. So an event is *named* by its id, type, order and items, and each item of an order or a
payment has a name of its own. Two events with one name are the same if they say the same. From a
file or a table they are also the same if they have the same time, since such a source can be read
again with other settings.

Stored keys are digests of these names, so a change here would count old events again.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from zlib import crc32

import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import replace

from tinyrec.events.credit import line_key
from tinyrec.events.figures import DAY, MILLION
from tinyrec.readers.event_fields import is_derived_id
from tinyrec.readers.events import OF_MONEY, Event, EventItem, is_return, time_of
from tinyrec.storage.database import bulk, tables
from tinyrec.storage.database.bulk import KEY_BYTES

FIRST_VERSION_WITH_KEYS = 5
UPLOADED_PAYMENT = "tinyrec-uploaded-payment"
"""The id of every payment that is made of an uploaded order. It pays its lines in full."""

_TIME_BITS = 31
_TIME_MASK = (1 << _TIME_BITS) - 1
_LAST_BY_ID = "last-event-known-by-id"


class _Part(Struct, frozen=True, gc=False):
    """What is counted once: an event, or the lines of one item in an order or a payment."""

    number: int
    """Of its event in the batch."""
    items: tuple[EventItem, ...]
    key: bytes
    fingerprint: int
    """A checksum of what it says, above one of its time."""


class KeyedEvents:
    """Events, with the keys by which each is known."""

    def __init__(self, events: Sequence[Event]) -> None:
        self.events = events
        self._parts = [part for n, event in enumerate(events) for part in _parts_of(n, event)]

    def new_events(
        self,
        connection: sa.Connection | None,
        claimed: dict[bytes, int],
        by_id_until: int = -1,
        has_keys: bool = True,
    ) -> list[Event]:
        """The events that are new, each with only its new lines. Their keys go into `claimed`.

        A key that is in `claimed` already counts as stored. `by_id_until` is from `last_by_id`.
        `has_keys` is false for a database of an earlier version, which a dry run leaves as it is.
        """
        parts = self._parts
        if connection and by_id_until >= 0:
            parts = self._without_those_known_by_id(connection, by_id_until)
        connection = connection if has_keys else None
        parts = self._without_payments_of_uploads(connection, parts)
        stored = _stored(connection, {part.key for part in parts})
        namesakes, lines = [], defaultdict[int, tuple[EventItem, ...]](tuple)
        for part in parts:
            if (known := stored.get(part.key, claimed.get(part.key))) is None:
                claimed[part.key] = part.fingerprint
                lines[part.number] += part.items
            elif not self._is_repeat(part, known):
                content = (part.fingerprint >> _TIME_BITS).to_bytes(4)
                namesakes.append(replace(part, key=_digest(part.key + content)))
        stored = _stored(connection, {part.key for part in namesakes})
        for part in namesakes:
            if part.key not in stored and part.key not in claimed:
                claimed[part.key] = part.fingerprint
                lines[part.number] += part.items
        return [_with_items(self.events[number], lines[number]) for number in sorted(lines)]

    def _is_repeat(self, part: _Part, known: int) -> bool:
        differences = part.fingerprint ^ known
        has_same_time = not differences & _TIME_MASK
        says_the_same = not differences >> _TIME_BITS
        return says_the_same or (has_same_time and not self.events[part.number].via_http)

    def _without_payments_of_uploads(
        self, connection: sa.Connection | None, parts: list[_Part]
    ) -> list[_Part]:
        """Payments add up, so one that an upload has brought must not come again by another id."""
        keys = {
            (part.number, item): _digest(
                f"{UPLOADED_PAYMENT}\0payment\0{_line_name(event, item)}".encode()
            )
            for part in parts
            if (event := self.events[part.number]).type == "payment"
            for item in part.items
        }
        if not keys or not (uploaded := _stored(connection, set(keys.values()))):
            return parts
        return [
            replace(part, items=rest)
            for part in parts
            if (rest := tuple(i for i in part.items if keys.get((part.number, i)) not in uploaded))
            or not part.items
        ]

    def _without_those_known_by_id(self, connection: sa.Connection, until: int) -> list[_Part]:
        """Leave out the events that schema 4 counted, of which it kept only the ids.

        An event that is dated after all of those is new, whatever its id. The exception is a
        payment whose line is paid, since it may have been sent again with a later time.
        """
        suspects = {
            number: _digest(event.id.encode())
            for number, event in enumerate(self.events)
            if event.type == "payment" or _may_be_from(event, until)
        }
        rows = bulk.rows_with(connection, tables.event_ids.c.digest, set(suspects.values()))
        ids = {digest for (digest,) in rows}
        known = {number: self.events[number] for number in suspects if suspects[number] in ids}
        later = {
            number: {line_key(event, item) for item in event.items if event.type == "payment"}
            for number, event in known.items()
            if not _may_be_from(event, until)
        }
        rows = bulk.rows_with(
            connection, tables.event_lines.c.line, set().union(*later.values()), "paid <> 0"
        )
        paid = {row[0] for row in rows}
        repeats = known.keys() - {number for number in later if paid.isdisjoint(later[number])}
        return [part for part in self._parts if part.number not in repeats]


def store_keys(connection: sa.Connection, claimed: dict[bytes, int]) -> None:
    bulk.put(connection, tables.event_keys, sorted(claimed.items()))  # so each page is visited once


def last_by_id(connection: sa.Connection, counted_at: int, remember: bool) -> int:
    """The latest time of an event that schema 4 counted, in microseconds, or -1 if there is none.

    It is worked out before the first later event is counted, which must `remember` it.
    """
    columns = tables.event_checkpoints.c
    if kept := connection.scalar(sa.select(columns.settled).where(columns.source == _LAST_BY_ID)):
        return int(json.loads(kept))
    if not connection.scalar(sa.select(1).select_from(tables.event_ids).limit(1)):
        return -1
    # Further ahead than a wrong time zone, a time is a stranger's invention.
    latest = connection.scalar(sa.select(sa.func.max(tables.event_blocks.c.latest))) or 0
    until = max((counted_at + 1) * MILLION, min(latest, counted_at * MILLION + DAY))
    if remember:
        connection.execute(
            tables.event_checkpoints.insert().values(source=_LAST_BY_ID, settled=str(until))
        )
    return until


def _may_be_from(event: Event, until: int) -> bool:
    """Whether it can have been counted by then. An order's lines count only once in any case."""
    is_undated = event.undated and event.type not in OF_MONEY
    return time_of(event) <= until or is_undated or is_derived_id(event.id)


def _parts_of(number: int, event: Event) -> list[_Part]:
    # An id that was derived from a record stands for that record, even if a row changes later.
    if is_derived_id(event.id):
        return [_part(number, event, event.items, "", "")]
    if event.type not in OF_MONEY:
        itemids = "\0".join([item.itemid for item in event.items])
        shopids = "\0".join([item.shopid for item in event.items])
        content = f"{event.userid}\0{event.visitorid}\0{shopids}"
        return [_part(number, event, event.items, itemids, content)]
    lines, parts = defaultdict[str, list[EventItem]](list), []
    for item in event.items:
        lines[_line_name(event, item)].append(item)
    for name, items in lines.items():
        amounts = (f"{i.shopid}\0{i.quantity}\0{float(i.amount or 0)}" for i in items)
        parts.append(_part(number, event, tuple(items), name, "\0".join(sorted(amounts))))
    return parts


def _line_name(event: Event, item: EventItem) -> str:
    return f"{event.order_id}\0{item.itemid}\0{is_return(item):d}"


def _part(
    number: int, event: Event, items: tuple[EventItem, ...], name: str, content: str
) -> _Part:
    key = _digest(f"{event.id}\0{event.type}\0{name}".encode())
    when = crc32(b"%d" % time_of(event)) & _TIME_MASK
    return _Part(number, items, key, crc32(content.encode()) << _TIME_BITS | when)


def _with_items(event: Event, items: tuple[EventItem, ...]) -> Event:
    return event if len(items) == len(event.items) else replace(event, items=items)


def _stored(connection: sa.Connection | None, keys: set[bytes]) -> dict[bytes, int]:
    return dict(bulk.rows_with(connection, tables.event_keys.c.digest, keys)) if connection else {}


def _digest(name: bytes) -> bytes:
    return blake2b(name, digest_size=KEY_BYTES).digest()
