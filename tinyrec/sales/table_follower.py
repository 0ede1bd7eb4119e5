"""A follower of the shop's own table of sales. It stores new sales and its checkpoint together."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import pyarrow.compute as pc

from tinyrec.readers.column_values import looks_like, unused_column_error
from tinyrec.readers.columns import ColumnChoice
from tinyrec.readers.event_names import PURCHASES, REFUNDS, EventChoice
from tinyrec.readers.layouts import CellReaders
from tinyrec.readers.orders import id_names_orders
from tinyrec.readers.pieces import wanted_events
from tinyrec.readers.report import EXAMPLES_PER_REASON, PieceReport
from tinyrec.readers.sales import NOT_A_SALE, TABLE_ROLES, WITHOUT, SaleReader
from tinyrec.readers.times import TimeReader
from tinyrec.sales.conflicts import CONFLICT, in_words
from tinyrec.sales.families import OnConflict
from tinyrec.sales.identity import with_digests, with_keys
from tinyrec.sales.recording import Recorder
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
        super().__init__(database, table, ColumnChoice(TABLE_ROLES, columns), cursor, since)
        if "quantity" not in {*self.columns, *columns}:
            unused = (name for name in self._visible if name not in self.columns.values())
            for name in filter(partial(looks_like, "quantity"), unused):
                raise unused_column_error(self.name, "quantity", name, [])
        if len(self.key) == 1:
            self.columns.setdefault("id", self.key[0])
        identity = {self.columns.get(role) for role in ("id", "shop", "item")}
        if not (self.key and identity.issuperset(self.key)):
            self._shared_id = self.columns.get("id")

    @property
    def id_is_order(self) -> bool:
        name = self.columns.get("id")
        is_row_id = name is None or self.key == [name]
        return not is_row_id and id_names_orders(str(name), "order" in self.columns)

    @property
    def may_reread_old_rows(self) -> bool:
        return self.has_row_ids

    def describe(self) -> list[str]:
        without = WITHOUT | {"id": f"a sale is known by its {'primary key' if self.key else 'row'}"}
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
        on_conflict: OnConflict = OnConflict.KEEP,
        purchases: Sequence[str] = PURCHASES,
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
        self._reader = SaleReader(
            CellReaders(self._times), id_prefix, is_table=True, id_is_order=source.id_is_order
        )
        self._events = EventChoice([*purchases, *REFUNDS], NOT_A_SALE, unknown_too=True)
        self._on_conflict = on_conflict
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
        batch = rows.batch
        batch = wanted_events(batch, self._events, report) if "event" in batch.columns else batch
        sales = with_digests(self._reader.read(batch, report))
        usable = pc.and_(sales["usable"], rows.is_inside.take(sales["line"]))
        sales = sales.set_column(sales.schema.get_field_index("usable"), "usable", usable)
        complaints = self._complaints(rows, report, bool(pc.any(sales["usable"]).as_py()))
        keyed = with_keys(sales)
        with self._checkpoint.database.writing() as connection:
            found, _ = Recorder.of(sales, self._on_conflict).record(connection, keyed)
            if settled is not None:
                self._checkpoint.write(connection, settled)
        complaints += [
            f"Skipped the row with {rows.names[one.line]}, which {CONFLICT}: {in_words(one)}"
            for changes in found
            for one in changes.conflicts[:EXAMPLES_PER_REASON]
        ]
        added = sum(changes.counts()[0] for changes in found)
        return Pulled(added, pc.sum(usable, min_count=0).as_py() - added, complaints)
