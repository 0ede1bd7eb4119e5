"""How the pipeline is doing."""

import time
from datetime import UTC, datetime

from msgspec import Struct

from tinyrec.events import exclusions, raw_events
from tinyrec.events.log.contract import EventLog
from tinyrec.events.log.positions import waiting
from tinyrec.events.log.sql import SqlLog
from tinyrec.events.reports import last_hour
from tinyrec.events.simulated import any_simulated, is_simulated
from tinyrec.events.state import PipelineState, has_tables, read_state
from tinyrec.readers.events import OF_MONEY, Reason
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import UnreachableError

_LATEST = 8
_REJECTS = 5
_SHOWN_BYTES = 200


class Action(Struct):
    """A click, order or payment, without whose it was."""

    time: datetime
    type: str
    shopid: str
    itemid: str
    platform: str
    slot: str
    simulated: bool


class SetAside(Struct):
    origin: str
    reason: str
    begins: str


class Excluded(Struct):
    """The events of pages that the collector set aside for one reason."""

    reason: Reason
    events: int
    meaning: str


class Pipeline(Struct):
    waiting: int | None
    """Records in the log that are not yet counted. None if it cannot be reached."""
    trouble: str | None
    delay_seconds: float
    counted_at: datetime | None
    counted: int
    repeated: int
    set_aside: int
    keep_days: int
    feeds_sales: bool
    latest: list[Action]
    latest_set_aside: list[SetAside]
    from_pages: list[Excluded]
    simulated_lately: bool
    """Whether the figures of the last hour include simulated shoppers."""


def status(database: Database, log: EventLog) -> Pipeline:
    state, events, rejects, excluded = PipelineState(), [], [], {}
    simulated_lately = False
    logs = [log] if isinstance(log, SqlLog) else [log, SqlLog(database)]  # workers read both
    try:
        left, trouble = sum(waiting(database, one) for one in logs), None
    except UnreachableError as error:
        left, trouble = None, str(error)
    if has_tables(database):
        with database.reading() as connection:
            state, excluded = read_state(connection), exclusions.totals(connection)
            events, rejects = (
                raw_events.newest_events(connection),
                raw_events.newest_rejects(connection, _REJECTS),
            )
            simulated_lately = any_simulated(connection, *last_hour(time.time()))
    acts = [event for event in events if event.type in ("click", *OF_MONEY)]
    return Pipeline(
        waiting=left,
        trouble=trouble,
        delay_seconds=state.delay_ms / 1000,
        counted_at=datetime.fromtimestamp(state.counted_at, UTC) if state.counted_at else None,
        counted=state.counted,
        repeated=state.repeated,
        set_aside=state.set_aside,
        keep_days=state.keep_days,
        feeds_sales=state.feeds_sales,
        latest=[
            Action(
                datetime.fromtimestamp(event.time, UTC),
                event.type,
                event.items[0].shopid,
                event.items[0].itemid,
                event.platform,
                event.slot,
                is_simulated(event),
            )
            for event in sorted(acts, key=lambda event: -event.time)[:_LATEST]
        ],
        latest_set_aside=[
            SetAside(origin, reason, data[:_SHOWN_BYTES].decode(errors="replace"))
            for origin, reason, data in rejects
        ],
        from_pages=[Excluded(why, n, exclusions.MEANINGS[why]) for why, n in excluded.items()],
        simulated_lately=simulated_lately,
    )
