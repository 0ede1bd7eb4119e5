"""Make histories and sales of the raw events that were counted before the database had either."""

import sqlalchemy as sa

from tinyrec.events import raw_events
from tinyrec.events.batches import add_to_people, without_forgotten
from tinyrec.events.state import read_state
from tinyrec.readers.progress import Progress
from tinyrec.sales import ledger
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import event_blocks, event_state


def backfill_some(database: Database) -> int:
    """One block, the newest first. Return how many may be left."""
    with database.reading() as connection:
        if not read_state(connection).unread_blocks:
            return 0
    with database.writing() as connection:
        state, columns = read_state(connection, lock=True), event_blocks.c
        ledger.read_state(connection, lock=True)
        unread = sa.select(columns.id, columns.day).where(columns.id <= state.unread_blocks)
        number, day = connection.execute(unread.order_by(columns.id.desc()).limit(1)).first() or (
            1,
            0,
        )
        if day:
            events = without_forgotten(connection, raw_events.read_block(connection, number))
            add_to_people(connection, events, day, state.feeds_sales)
        connection.execute(event_state.update().values(unread_blocks=number - 1))
    return int(number - 1)


def backfill(database: Database, progress: Progress) -> None:
    if left := backfill_some(database):
        progress.begin("Making histories of earlier events", left)
    while left:
        before, left = left, backfill_some(database)
        progress.advance(before - left)
