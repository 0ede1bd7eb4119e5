"""Product views and orders, as a tracking log that a build reads with no options."""

from collections import Counter
from typing import IO

import sqlalchemy as sa

from analytics import raw
from analytics.credit import is_return
from analytics.figures import MINUTE, time_of
from database.connections import Database
from database.tables import event_links
from hbase_schema.visitors import userid_of_visitor
from readers.events import Event
from readers.progress import Progress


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
    numbers = raw.block_numbers(database, first, end)
    progress.begin("Exporting", len(numbers))
    for _, text in raw.texts(database, numbers):
        events = [
            event
            for event in raw.decode_lines(text)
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
        file.write(raw.encode_lines(lines))
        written.update(str(line["event"]) for line in lines)
        progress.advance(1)
    return written


def _is_set_aside(event: Event) -> bool:
    return "build_limit" in event.set_aside


def _sole_users(database: Database) -> dict[str, str]:
    """What a device did for nobody stays the device's, if several users share it."""
    columns = event_links.c
    query = sa.select(columns.visitor, sa.func.min(columns.user)).group_by(columns.visitor)
    with database.reading() as connection:
        links = connection.execute(query.having(sa.func.count() == 1))
        return {visitor[1:].decode(): user[1:].decode() for visitor, user in links}
