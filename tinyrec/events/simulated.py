"""Which minutes' counts include made-up shoppers, so that no page passes them off as real.

A minute is marked by a row of the counts whose span is 0 and whose figures are 0. No report reads
that span, and the mark lasts as long as the counts do.
"""

from collections.abc import Sequence

import sqlalchemy as sa

from tinyrec.events.figures import DIMENSIONS, tally_traffic
from tinyrec.readers.events import Event
from tinyrec.storage.database import bulk
from tinyrec.storage.database.tables import event_counts

SIMULATED = "simulated-"
"""How the visitor ids of made-up shoppers begin."""

_MARK_SPAN = 0


def is_simulated(event: Event) -> bool:
    return event.visitorid.startswith(SIMULATED)


def mark_minutes(connection: sa.Connection, events: Sequence[Event]) -> None:
    """Carts and orders need no mark, since they are booked under the minute of a click."""
    minutes = {minute for minute, _ in tally_traffic(list(filter(is_simulated, events)))}
    blank = [b"" if column.name in DIMENSIONS else 0 for column in event_counts.c][2:]
    bulk.put(connection, event_counts, [(_MARK_SPAN, minute, *blank) for minute in sorted(minutes)])


def any_simulated(connection: sa.Connection | None, first: int | None, end: int | None) -> bool:
    """Whether a minute from `first` to before `end` is marked. It reads one row at most."""
    if connection is None:
        return False
    minute = event_counts.c.minute
    query = sa.select(minute).where(event_counts.c.span == _MARK_SPAN, minute >= (first or 0))
    if end is not None:
        query = query.where(minute < end)
    return connection.scalar(query.limit(1)) is not None
