"""Put a table's new sales in the ledger, in one transaction with the checkpoint."""

import time
from collections.abc import Callable, Iterator

import pyarrow.compute as pc

from database.checkpoints import Checkpoint
from database.connections import Database
from database.tables import sales_checkpoints
from polling.progress import Progress
from polling.puller import Pulled, Puller
from polling.readings import Readings
from polling.table import Rows
from readers.report import PieceReport
from readers.sales import read_sales
from readers.times import TimeReader
from sales_rank import ledger
from sales_rank.identity import with_digests, with_keys
from sales_rank.source import Source


class Follower(Puller):
    def __init__(
        self,
        source: Source,
        database: Database,
        times: TimeReader,
        id_prefix: str,
        lookback_seconds: int,
        max_bad: float,
        clock: Callable[[], float] = time.time,
    ) -> None:
        reading: list[object] = [
            source.name,
            source.cursor,
            source.since,
            id_prefix,
            lookback_seconds,
        ]
        checkpoint = Checkpoint(database, sales_checkpoints, reading)
        super().__init__(source, checkpoint, times, lookback_seconds, max_bad, clock)
        self._id_prefix = id_prefix
        given, group = source.options({}), ["table", source.table, id_prefix]
        self._readings = Readings(database, sales_checkpoints, group, [source.name], given)
        first = self._readings.recall(
            is_same_use=lambda earlier: earlier.columns["item"] == given.columns["item"],
            conflict=lambda earlier: source.conflict(earlier, ["id", "shop"]),
        )
        self._first = first or given
        source.know_rows_as(self._first)

    def pull(self) -> Iterator[Pulled]:
        return self._readings.remembering(self._first, super().pull())

    def _store(self, rows: Rows, settled: Progress | None) -> Pulled:
        report = PieceReport(path="", start=0)
        sales = with_digests(read_sales(rows.batch, self._times, self._id_prefix, report))
        usable = pc.and_(sales["usable"], rows.is_inside.take(sales["line"]))
        sales = sales.set_column(sales.schema.get_field_index("usable"), "usable", usable)
        complaints = self._complaints(rows, report, bool(pc.any(sales["usable"]).as_py()))
        keyed = with_keys(sales)
        with self._checkpoint.database.writing() as connection:
            added = ledger.append(connection, keyed)
            if settled is not None:
                self._checkpoint.write(connection, settled)
        return Pulled(len(added), len(keyed) - len(added), complaints)
