"""How far each partition of a log has been counted."""

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from tinyrec.events.log.contract import EventLog, RecordRange
from tinyrec.events.state import has_tables
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import event_positions


class OvertakenError(Exception):
    """Another worker has counted some of these records."""


def stored(connection: sa.Connection, log: str) -> defaultdict[int, int]:
    columns = event_positions.c
    rows = connection.execute(sa.select(columns.part, columns.position).where(columns.log == log))
    return defaultdict(int, rows.all())


def logs_read(database: Database) -> set[str]:
    if not has_tables(database):
        return set()
    with database.reading() as connection:
        return set(connection.scalars(sa.select(event_positions.c.log)))


def move(connection: sa.Connection, log: str, stretches: Sequence[RecordRange]) -> None:
    """Compare and set, so that a worker that stalled commits nothing. It needs the state's lock."""
    positions = stored(connection, log)
    for stretch in stretches:
        if positions[stretch.partition] != stretch.start:
            raise OvertakenError
        positions[stretch.partition] = stretch.end
    connection.execute(event_positions.delete().where(event_positions.c.log == log))
    rows = [{"log": log, "part": part, "position": at} for part, at in positions.items()]
    connection.execute(event_positions.insert(), rows)


def waiting(
    database: Database, log: EventLog, ends: tuple[str, dict[int, int]] | None = None
) -> int:
    """How many records before `ends`, or else in the log, are yet to be counted."""
    name, of_partition = ends or log.ends()
    if not has_tables(database):
        return sum(of_partition.values())
    with database.reading() as connection:
        positions = stored(connection, name)
    return sum(max(0, end - positions[part]) for part, end in of_partition.items())
