"""Put a table's new sales in the ledger, in one transaction with the checkpoint."""

import time
from collections.abc import Callable

import pyarrow.compute as pc

from database.checkpoints import Checkpoint
from database.connections import Database
from database.tables import sales_checkpoints
from polling.puller import Pulled, Puller
from polling.table import Position, Rows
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

    def _store(self, rows: Rows, settled: Position | None) -> Pulled:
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
