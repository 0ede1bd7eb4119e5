"""The event log in the database. A row holds neighbouring records, and goes once they are counted.

Appenders take turns on the partitions' ends, so positions commit in order. Auto-increment ids would
not. Readers need no assignment: each begins at a random partition, and of two that take the same
records only one can commit.
"""

import random
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec
import sqlalchemy as sa

from tinyrec.events.log import positions
from tinyrec.events.log.contract import PARTITIONS, RecordRange
from tinyrec.events.state import has_tables
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import event_log, event_log_ends
from tinyrec.storage.database.versions import migrate

NAME = "database"

_ROW_BYTES = 256 << 10
_ROWS_AT_ONCE = 2_000
_RECORDS = msgspec.msgpack.Decoder(list[bytes])


class SqlLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def append(self, records: Sequence[tuple[bytes, bytes]]) -> None:
        by_partition = defaultdict(list)
        for key, value in records:
            by_partition[zlib.crc32(key) % PARTITIONS].append(value)
        migrate(self._database)
        with self._database.writing() as connection:
            ends, now_ms, rows = _ends(connection, lock=True), int(1000 * time.time()), []
            for part, values in by_partition.items():
                for some in _in_rows(values):
                    place = {"part": part, "position": ends[part], "size": len(some)}
                    rows.append(place | {"appended": now_ms, "data": msgspec.msgpack.encode(some)})
                    ends[part] += len(some)
                end = event_log_ends.update().where(event_log_ends.c.part == part)
                connection.execute(end.values(position=ends[part]))
            if rows:
                connection.execute(event_log.insert(), rows)

    def reader(self, shares: bool = True) -> "_SqlReader":
        return _SqlReader(self._database)

    def ends(self) -> tuple[str, dict[int, int]]:
        if not has_tables(self._database):
            return NAME, {}
        with self._database.reading() as connection:
            return NAME, _ends(connection)


class _SqlReader:
    name = NAME

    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self, most: int) -> list[RecordRange]:
        stretches = []
        with self._database.reading() as connection:
            starts = positions.stored(connection, NAME)
            behind = [part for part, end in _ends(connection).items() if end > starts[part]]
            for part in random.sample(behind, len(behind)):
                if most > 0:
                    stretches.append(_stretch(connection, part, starts[part], most))
                    most -= len(stretches[-1].records)
            any_row = sa.select(event_log.c.part).limit(1)
            is_untidy = not behind and connection.scalar(any_row) is not None
        if is_untidy:  # a reader died between counting and releasing
            self.release([])
        return stretches

    def release(self, counted: Sequence[RecordRange]) -> None:
        with self._database.writing() as connection:
            _ends(connection, lock=True)  # or the gaps that this locks could deadlock an appender
            for part, position in positions.stored(connection, NAME).items():
                old = (event_log.c.part == part) & (event_log.c.position < position)
                connection.execute(event_log.delete().where(old))

    def close(self) -> None:
        pass


def _ends(connection: sa.Connection, lock: bool = False) -> dict[int, int]:
    query = sa.select(event_log_ends).order_by(event_log_ends.c.part)
    return dict(connection.execute(query.with_for_update() if lock else query).all())


def _stretch(connection: sa.Connection, part: int, start: int, most: int) -> RecordRange:
    columns = event_log.c
    wanted = (columns.part == part) & columns.position.between(start, start + most - 1)
    query = sa.select(columns.appended, columns.data).where(wanted).order_by(columns.position)
    rows = connection.execute(query.limit(_ROWS_AT_ONCE)).all()
    records = [record for row in rows for record in _RECORDS.decode(row.data)]
    return RecordRange(part, start, start + len(records), records, rows[0].appended / 1000)


def _in_rows(values: list[bytes]) -> Iterator[list[bytes]]:
    first = size = 0
    for number, value in enumerate(values, 1):
        if (size := size + len(value)) >= _ROW_BYTES or number == len(values):
            yield values[first:number]
            first, size = number, 0
