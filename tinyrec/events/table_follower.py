"""Put a SQL table's new rows in the event log.

The checkpoint moves only after the append. A row's id is the same each time that it is read, so
one that is appended twice is counted once.
"""

import time
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from tinyrec.events.first_settings import first_options, with_ids_of
from tinyrec.events.log.contract import EventLog
from tinyrec.events.records import records_of
from tinyrec.readers.batch import RECORD, RecordBatch
from tinyrec.readers.columns import ColumnChoice
from tinyrec.readers.event_fields import ROLES, EventReader, RecordIds
from tinyrec.readers.event_files import check_type_is_told, from_rows
from tinyrec.readers.report import PieceReport
from tinyrec.readers.roles import ColumnRole
from tinyrec.readers.values import join_cells
from tinyrec.storage.database.checkpoints import Checkpoint
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import event_checkpoints
from tinyrec.storage.shop_tables.first_options import FirstOptions
from tinyrec.storage.shop_tables.puller import Pulled, Puller, PullPosition
from tinyrec.storage.shop_tables.table import ShopTable, TableRows

# A column named `id` is the table's own, and another table has the same ones.
_ROLES = tuple(ColumnRole("id", ("event_id",)) if role.name == "id" else role for role in ROLES)


class EventTable(ShopTable):
    def __init__(
        self,
        database: Database,
        table: str,
        reader: EventReader,
        cursor: str | None,
        since: str | None,
    ) -> None:
        super().__init__(database, table, ColumnChoice(_ROLES, reader.columns), cursor, since)
        check_type_is_told(self.name, self.columns, reader)
        self.record = self.key or list(self.columns.values())

    def describe(self) -> list[str]:
        known_by = "its primary key" if self.key else "these columns"
        return self._describe([] if "id" in self.columns else [f"a row is known by {known_by}"], [])


class TableFollower(Puller):
    def __init__(
        self,
        source: EventTable,
        database: Database,
        log: EventLog,
        reader: EventReader,
        lookback_seconds: int,
        max_bad: float,
    ) -> None:
        reading = [source.name, source.cursor, source.since, lookback_seconds]
        checkpoint = Checkpoint(database, event_checkpoints, [*reading, *reader.settings])
        super().__init__(source, checkpoint, reader.times, lookback_seconds, max_bad, time.time)
        self._table = source.table
        self._log = log
        self._sent: set[bytes] = set()
        reader, given = replace(reader, times=self._times), source.options(reader.fixed)
        group = ["table", source.table, reader.id_prefix]
        self._readings = FirstOptions(database, event_checkpoints, group, [source.name], given)
        sample = pa.table(self._named(source.sample()).columns).to_pylist()
        self._first = first_options(
            database, self._readings, given, reader, sample, lambda f: source.conflict(f, ["id"])
        )
        source.know_rows_as(self._first)
        self._reader = with_ids_of(self._first, reader)

    def pull(self) -> Iterator[Pulled]:
        return self._readings.remembering(self._first, super().pull())

    def _forget_what_was_stored(self) -> None:
        super()._forget_what_was_stored()
        self._sent.clear()

    def _named(self, rows: TableRows) -> RecordBatch:
        """With the table's name in each record, since tables may number their rows alike."""
        columns = rows.batch.columns
        named = join_cells([pa.repeat(self._table, len(rows.names)), columns[RECORD]])
        return RecordBatch(columns | {RECORD: named}, rows.batch.lines)

    def _store(self, rows: TableRows, settled: PullPosition | None) -> Pulled:
        batch, report = self._named(rows), PieceReport(path="", start=0)
        events = list(from_rows([batch], self._reader, RecordIds(self._reader), report))
        complaints = self._complaints(rows, report, bool(events))
        # The newest stretch is read again whenever it grows.
        records = records_of(events)
        if new := [record for record in records if record[1] not in self._sent]:
            self._log.append(new)
            self._sent.update(value for _, value in new)
        if settled is not None:
            with self._checkpoint.database.writing() as connection:
                self._checkpoint.write(connection, settled)
            self._sent.difference_update(value for _, value in records)
        return Pulled(len(new), len(records) - len(new), complaints)
