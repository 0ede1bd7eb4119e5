"""Who has met which variant, and what they saw and clicked in it on each day."""

from collections.abc import Sequence

import sqlalchemy as sa

from tinyrec.events.credit import actor_of
from tinyrec.events.figures import DAY, time_of
from tinyrec.readers.events import Event
from tinyrec.storage.database import bulk
from tinyrec.storage.database.tables import event_exposures

_FIRST_TIME, _IMPRESSIONS, _DELIVERED, _CLICKS = range(4)


def rows_of(events: Sequence[Event], day: int) -> list[bulk.Row]:
    """Any event that names an experiment and a variant puts its person in them."""
    rows: dict[tuple[bytes, bytes, int, bytes], list[int]] = {}
    for event in events:
        if event.experiment and event.variant and (actor := actor_of(event)):
            time = time_of(event)
            key = actor, event.experiment.encode(), time // DAY, event.variant.encode()
            row = rows.setdefault(key, [time, 0, 0, 0])
            row[_FIRST_TIME] = min(row[_FIRST_TIME], time)
            if event.type == "impression":
                row[_IMPRESSIONS] += 1
                row[_DELIVERED] += len(event.items)
            elif event.type == "click":
                row[_CLICKS] += len(event.items)
    return [(*key, *row, day) for key, row in sorted(rows.items())]


def store(connection: sa.Connection, rows: Sequence[bulk.Row]) -> None:
    bulk.add_up(connection, event_exposures, rows, least="first_time", latest="day")
