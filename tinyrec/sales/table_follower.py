"""A follower of the shop's own table of sales. It stores new sales and its checkpoint together."""

import time
from collections.abc import Callable, Iterator, Mapping

import pyarrow.compute as pc

from tinyrec.readers.columns import ColumnChoice
from tinyrec.readers.report import PieceReport
from tinyrec.readers.sales import ROLES, WITHOUT, read_sales
from tinyrec.readers.times import TimeReader
from tinyrec.sales import ledger
from tinyrec.sales.identity import with_digests, with_keys
from tinyrec.storage.database.checkpoints import Checkpoint
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import sales_checkpoints
from tinyrec.storage.shop_tables.first_options import FirstOptions
from tinyrec.storage.shop_tables.puller import Pulled, Puller, PullPosition
from tinyrec.storage.shop_tables.table import ShopTable, TableRows


class SalesTable(ShopTable):
    def __init__(
        self,
        database: Database,
        table: str,
        columns: Mapping[str, str],
        cursor: str | None,
        since: str | None,
    ) -> None:
        super().__init__(database, table, ColumnChoice(ROLES, columns), cursor, since)
        self.table = table
        if len(self.key) == 1:
            self.columns.setdefault("id", self.key[0])
        identity = {self.columns.get(role) for role in ("id", "shop", "item")}
        if not (self.key and identity.issuperset(self.key)):
            self._shared_id = self.columns.get("id")

    @property
    def may_reread_old_rows(self) -> bool:
        return self.has_row_ids

    def describe(self) -> list[str]:
        without = WITHOUT | ({"id": "a sale is known by its primary key"} if self.key else {})
        absent = [effect for role, effect in without.items() if role not in self.columns]
        warning = "Warning: with no id or primary key, a row that is updated counts again."
        return self._describe(absent, [] if self.has_row_ids else [warning])


class SalesFollower(Puller):
    def __init__(
        self,
        source: SalesTable,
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
        self._readings = FirstOptions(database, sales_checkpoints, group, [source.name], given)
        first = self._readings.recall(
            is_same_use=lambda earlier: earlier.columns["item"] == given.columns["item"],
            conflict=lambda earlier: source.conflict(earlier, ["id", "shop"]),
        )
        self._first = first or given
        source.know_rows_as(self._first)

    def pull(self) -> Iterator[Pulled]:
        return self._readings.remembering(self._first, super().pull())

    def _store(self, rows: TableRows, settled: PullPosition | None) -> Pulled:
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
