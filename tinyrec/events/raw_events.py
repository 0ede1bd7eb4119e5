"""The raw events, each once, as blocks of JSON Lines, and their export as a tracking log."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

import msgspec
import sqlalchemy as sa

from hbase_schema.rows import userid_of_visitor
from tinyrec.events.figures import MINUTE
from tinyrec.readers.events import Event, is_return, time_of
from tinyrec.readers.progress import Progress
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import event_blocks, event_links, event_rejects

_BLOCK_EVENTS = 4096
_BLOCK_BYTES = 4 << 20  # within MySQL's packet, even if it does not compress
_SMALL_BLOCK = 256
_BLOCKS_AT_ONCE = 16
_REJECT_BYTES = 64 << 10
_ENCODER = msgspec.json.Encoder()
_DECODER = msgspec.json.Decoder(Event)

encode = _ENCODER.encode
encode_lines = _ENCODER.encode_lines
decode_lines = _DECODER.decode_lines

Block = dict[str, object]


class Reject(NamedTuple):
    origin: str
    reason: str
    data: bytes


def pack(events: Sequence[Event]) -> list[Block]:
    starts = range(0, len(events), _BLOCK_EVENTS)
    return [block for at in starts for block in _blocks(events[at : at + _BLOCK_EVENTS])]


def store(
    connection: sa.Connection, events: Sequence[Event], blocks: list[Block], day: int
) -> None:
    """Take in the last block if it is small, so that a trickle makes few. It needs the lock."""
    columns = event_blocks.c
    newest = sa.select(columns.id, columns.day, columns.size).order_by(columns.id.desc()).limit(1)
    number, last_day, size = connection.execute(newest).first() or (0, None, 0)
    if last_day == day and size + len(events) < _SMALL_BLOCK:
        blocks = pack([*read_block(connection, number), *events])
        connection.execute(event_blocks.delete().where(columns.id == number))
        number -= 1
    for own, block in enumerate(blocks, number + 1):
        connection.execute(event_blocks.insert(), {"id": own, "day": day, **block})


def rewrite(connection: sa.Connection, number: int, events: Sequence[Event]) -> None:
    """With some of the events that it had."""
    which = event_blocks.c.id == number
    if events:
        [block] = _blocks(events)
        connection.execute(event_blocks.update().where(which).values(block))
    else:
        connection.execute(event_blocks.delete().where(which))


def read_block(connection: sa.Connection, number: int) -> list[Event]:
    data = connection.scalar(sa.select(event_blocks.c.data).where(event_blocks.c.id == number))
    return decode_lines(zlib.decompress(data)) if data else []


def block_numbers(database: Database, first: int = 0, end: int = 1 << 62) -> list[int]:
    """Of those that may hold an event of that time, oldest first."""
    columns = event_blocks.c
    query = sa.select(columns.id).where(columns.latest >= first, columns.earliest < end)
    with database.reading() as connection:
        return list(connection.scalars(query.order_by(columns.id)))


def texts(database: Database, numbers: Sequence[int]) -> Iterator[tuple[int, bytes]]:
    """Each block's number and lines. No transaction stays open meanwhile."""
    columns = event_blocks.c
    for first in range(0, len(numbers), _BLOCKS_AT_ONCE):
        some = columns.id.in_(numbers[first : first + _BLOCKS_AT_ONCE])
        with database.reading() as connection:
            query = sa.select(columns.id, columns.data).where(some).order_by(columns.id)
            rows = connection.execute(query).all()
        for number, data in rows:
            yield number, zlib.decompress(data)


def newest_events(connection: sa.Connection) -> list[Event]:
    """Those of the last two blocks, in the order in which they were counted."""
    query = sa.select(event_blocks.c.id).order_by(event_blocks.c.id.desc()).limit(2)
    numbers = connection.scalars(query).all()
    return [event for number in reversed(numbers) for event in read_block(connection, number)]


def set_aside(connection: sa.Connection, rejects: Sequence[Reject], last: int, day: int) -> None:
    """They are numbered on from `last`."""
    rows = [
        {"id": number, "day": day, "origin": origin.encode(), "reason": reason.encode()}
        | {"data": data[:_REJECT_BYTES]}
        for number, (origin, reason, data) in enumerate(rejects, last + 1)
    ]
    connection.execute(event_rejects.insert(), rows)


def newest_rejects(connection: sa.Connection, most: int) -> list[Reject]:
    rows = connection.execute(
        event_rejects.select().order_by(event_rejects.c.id.desc()).limit(most)
    )
    return [Reject(row.origin.decode(), row.reason.decode(), row.data) for row in rows]


def _blocks(events: Sequence[Event]) -> Iterator[Block]:
    if len(text := encode_lines(events)) > _BLOCK_BYTES and (half := len(events) // 2):
        yield from _blocks(events[:half])
        yield from _blocks(events[half:])
        return
    first, last = (time_of(end(events, key=lambda event: event.time)) for end in (min, max))
    yield {"size": len(events), "earliest": first, "latest": last, "data": zlib.compress(text, 1)}


def export(
    database: Database,
    file: IO[bytes],
    since: int | None,
    until: int | None,
    progress: Progress,
    with_set_aside: bool = False,
) -> Counter[str]:
    """Return how many lines of each type were written, and how many were `set_aside`.

    The bounds are minutes.
    """
    first, end = (since or 0) * MINUTE, 1 << 62 if until is None else until * MINUTE
    user_of, written = _sole_users(database), Counter[str]()
    numbers = block_numbers(database, first, end)
    progress.begin("Exporting", len(numbers))
    for _, text in texts(database, numbers):
        events = [
            event
            for event in decode_lines(text)
            if event.type in ("view", "order") and first <= time_of(event) < end
            if event.userid or event.visitorid
        ]
        if not with_set_aside:
            written["set_aside"] += sum(len(e.items) for e in events if _is_set_aside(e))
            events = [event for event in events if not _is_set_aside(event)]
        lines = [
            {
                "userid": event.userid
                or user_of.get(event.visitorid)
                or userid_of_visitor(event.visitorid),
                "timestamp": event.time,
                "event": event.type,
                "shopid": item.shopid,
                "itemid": item.itemid,
            }
            for event in events
            for item in event.items
            if not is_return(item)
        ]
        file.write(encode_lines(lines))
        written.update(str(line["event"]) for line in lines)
        progress.advance(1)
    return written


def _is_set_aside(event: Event) -> bool:
    return "build_limit" in event.set_aside


def _sole_users(database: Database) -> dict[str, str]:
    """What a device did for nobody stays the device's, if several users share it."""
    columns = event_links.c
    others = event_links.alias()
    is_shared = sa.exists().where(
        others.c.visitor == columns.visitor, others.c.user != columns.user
    )
    with database.reading() as connection:
        links = connection.execute(sa.select(columns.visitor, columns.user).where(~is_shared))
        return {visitor[1:].decode(): user[1:].decode() for visitor, user in links}
