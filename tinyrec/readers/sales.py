"""Rows of sales to tables of time, shop, item and quantity, with what each sale is known by."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntFlag
from functools import partial
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.rows import NO_SHOP
from tinyrec.readers import advice, roles, statuses
from tinyrec.readers.batch import RECORD, RecordBatch, Sieve
from tinyrec.readers.doubtful_values import doubt_ids, doubt_times
from tinyrec.readers.errors import InputError
from tinyrec.readers.event_names import REFUNDS, is_among
from tinyrec.readers.exports import NO_EXPORT, Export
from tinyrec.readers.layouts import CellReaders, FileKind
from tinyrec.readers.orders import order_columns
from tinyrec.readers.report import PieceReport
from tinyrec.readers.statuses import Status
from tinyrec.readers.times import SECOND
from tinyrec.readers.values import Mask, as_bytes, as_mask, convert_distinct, is_blank, read_ids

TABLE_ROLES = (
    roles.SALE_ID,
    roles.TIME.needed,
    roles.SHOP,
    roles.ITEM.needed,
    roles.QUANTITY,
    roles.EVENT,
    roles.STATUS,
    roles.CANCELLED,
    roles.RECEIPT,
    roles.BUYER,
    roles.UNIT_PRICE,
    roles.AMOUNT,
)
ROLES = (*TABLE_ROLES, roles.RETURNED)
WITHOUT = {
    "id": "no id column, so a sale is known by its time, shop, item and quantity",
    "shop": "no shop column, so every sale is in shop 0",
    "quantity": "no quantity column, so every row is one unit",
    "user": "no user column, so no sale joins a history",
}
KIND = FileKind("sale", "Reading", ROLES, WITHOUT, asks_about=("event", "status", "quantity"))
NOT_A_SALE = "not a purchase"
MARK_KINDS = 3


class Traits(IntFlag):
    """What a row says of its sale, beyond its values."""

    BY_CONTENT = 1
    """It has no id, so nothing can contradict it."""
    CANCELLED = 2
    NET = 4
    """A lower quantity than before means that some were refunded."""
    RENAMED = 8
    """Before sales had facts, such a row had another key."""
    FAILED = 16
    """It is CANCELLED too, but only until a later row says otherwise."""


@dataclass(frozen=True)
class SaleReader:
    """Reads the rows of one file or table."""

    cells: CellReaders
    id_prefix: str = ""
    export: Export = NO_EXPORT
    refunds: Sequence[str] = REFUNDS
    takes_any_status: bool = False
    """Otherwise, it stops at a status that it does not know."""
    is_table: bool = False
    """A row of a table is read once, so one that is not paid yet must count."""
    id_is_order: bool = False

    def read(self, batch: RecordBatch, report: PieceReport) -> pa.Table:
        """Give every row whose sale can be told from others, with `usable` false for a bad one.

        A bad row keeps its place among the lines like it, so that mending it and loading the file
        again adds that line and no other.
        """
        status = self._statuses(batch, report)
        if (is_unpaid := status == Status.UNPAID).any() and not self.is_table:
            batch, status = batch.keeping(~is_unpaid, "not paid", report), status[~is_unpaid]
        columns, sieve, count = batch.columns, Sieve(batch, report), len(batch.lines)
        if "event" in columns and not self.is_table:
            sieve.reject("event", "is missing", is_blank(columns["event"]))
        ids = {role: read_ids(columns[role]) for role in ("shop", "item") if role in columns}
        sales = {"shop": pa.repeat(NO_SHOP, count)}
        sales |= {role: sieve.accept(role, converted) for role, converted in ids.items()}
        sales["time"] = sieve.accept("time", self.cells.times.read_column(columns["time"]))
        sales["quantity"] = quantities = self._quantities(batch, sieve)
        sales["known_as"], has_no_id = self._known_as(batch, sieve, sales["time"], quantities)
        sales |= order_columns(
            batch,
            sieve,
            quantities,
            has_no_id,
            self.id_is_order,
            self.id_prefix,
            self.cells.amounts,
        )
        for role in ids:
            if not pa.types.is_integer(columns[role].type):
                doubt_ids(sieve, role, sales[role])
        doubt_times(sieve, columns["time"], sales["time"], "the sale counts as made at midnight")
        if "status" in columns:
            reason = "does not say which lines were refunded, so they all count"
            sieve.doubt("status", reason, status == Status.PARTLY_REFUNDED)

        is_return = quantities.fill_null(0).to_numpy() < 0
        by_content = has_no_id & (not self.is_table)
        has_failed = (status == Status.FAILED) & (not self.is_table)
        traits = (
            Traits.BY_CONTENT * by_content
            | Traits.CANCELLED * ((status == Status.CANCELLED) & ~is_return | has_failed)
            | Traits.FAILED * has_failed
            | Traits.NET * (self.export.is_net or "returned" in columns)
            | Traits.RENAMED * (by_content | is_return | bool(self.export.title))
        )
        sales |= {
            "traits": traits.astype(np.uint8),
            "mark": _marks(batch, sales["time"], by_content),
        }
        table = pa.table(sales | {"line": batch.lines, "usable": sieve.kept})
        if sieve.kept.all():
            return table
        shop, item, known_as = (pc.field(name).is_valid() for name in ("shop", "item", "known_as"))
        return table.filter(shop & item & known_as)

    def _statuses(self, batch: RecordBatch, report: PieceReport) -> np.ndarray:
        found = statuses.of_rows(batch.columns, len(batch.lines), self.export.unpaid)
        unknown = np.flatnonzero(found == Status.UNKNOWN)
        if len(unknown) and not (self.takes_any_status or self.is_table):
            row = batch.take(unknown[:1]).columns
            is_flag = (
                "cancelled" in row and statuses.of_rows({"cancelled": row["cancelled"]}, 1, ())[0]
            )
            cell = as_bytes(row[role := "cancelled" if is_flag else "status"])[0].as_py()
            raise InputError(
                f"{report.path}:{batch.lines[unknown[0]]}: {role} is "
                f"{cell.decode(errors='replace')[:60]!r}, which may or may not be a sale. "
                + advice.IGNORE_STATUS(role=role)
            )
        return found

    def _quantities(self, batch: RecordBatch, sieve: Sieve) -> pa.Array:
        """Below zero for a refund, and less any that the row says were returned."""
        columns, numbers = batch.columns, self.cells.quantities
        quantities = pa.repeat(1, len(batch.lines))
        if "quantity" in columns:
            quantities = sieve.accept("quantity", numbers.quantities(columns["quantity"]))
            if not self.export.is_log:
                sieve.doubt("quantity", "is missing, so counts as 1", is_blank(columns["quantity"]))
        if "returned" in columns:
            cells = pc.if_else(is_blank(columns["returned"]), b"0", as_bytes(columns["returned"]))
            returned = sieve.accept("returned", numbers.quantities(cells))
            quantities = pc.subtract(quantities, pc.abs(returned))
        if "event" in columns:
            refunds = is_among(columns["event"], self.refunds)
            quantities = pc.if_else(refunds, pc.negate(pc.abs(quantities)), quantities)
        return quantities

    def _known_as(
        self, batch: RecordBatch, sieve: Sieve, times: pa.Array, quantities: pa.Array
    ) -> tuple[pa.Array, Mask]:
        """`i` and the id, else `r` and a table's row, or `c` and what a file's row says.

        Stored sales depend on these very bytes. The mask is of the rows that have no id.
        """
        prefix, has_no_id = self.id_prefix.encode(), np.ones(len(batch.lines), bool)
        by_id = pa.nulls(len(batch.lines), pa.binary())
        if "id" in batch.columns:
            ids = read_ids(batch.columns["id"])
            has_no_id = ids.faults.pop("is missing", ~has_no_id)
            by_id = _joined(b"i" + prefix, sieve.accept("id", ids).cast(pa.binary()))
        if not has_no_id.any():
            return by_id, has_no_id
        if self.is_table:
            # One read gives 17850 and the next 17850.0, if the column's type has changed.
            plain = pc.replace_substring_regex(batch.columns[RECORD], r"\.0+(\x1f|$)", r"\1")
            return pc.if_else(has_no_id, _joined(b"r" + prefix, plain), by_id), has_no_id
        said = (
            c.cast(pa.string()).cast(pa.binary())
            for c in (pc.divide(times, 60 * SECOND), quantities)
        )
        by_content = pc.binary_join_element_wise(b"c" + prefix, *said, b"\x1f")
        return pc.if_else(has_no_id, by_content, by_id), has_no_id


def _joined(start: bytes, cells: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(start, cells, b"")


def _marks(batch: RecordBatch, times: pa.Array, by_content: Mask) -> np.ndarray:
    """What tells apart two sales of one minute that have no id and are otherwise alike.

    It is a checksum of the order, or else of the buyer, or else the second. Its remainder by
    MARK_KINDS says which, and 0 is none: a spreadsheet may have dropped the seconds.
    """
    if not by_content.any():
        return np.zeros(len(batch.lines), np.uint16)
    marks = times.fill_null(0).to_numpy() // SECOND % 60 * MARK_KINDS
    for kind, role in enumerate(("user", "order"), 1):
        if role in batch.columns:
            ids = as_bytes(read_ids(batch.columns[role]).values)
            sums = convert_distinct(ids, partial(_checksum, kind), pa.int64()).values.to_numpy()
            marks = np.where(sums > 0, sums, marks)
    return np.where(by_content, marks, 0).astype(np.uint16)


def _checksum(kind: int, text: str) -> int:
    is_none = statuses.as_flag(text) is False
    return 0 if is_none else crc32(text.encode()) % (2**16 // MARK_KINDS) * MARK_KINDS + kind


class WholeRefunds:
    """Refunds that name an order and no item. A second reading finds the lines of those orders."""

    def __init__(self, names: Sequence[str]) -> None:
        self.orders: set[str] = set()
        self.matched: set[str] = set()
        self._names = names

    def without(self, batch: RecordBatch) -> RecordBatch:
        """It remembers those that it takes out."""
        columns = batch.columns
        if not {"id", "event"} <= columns.keys():
            return batch
        whole = is_among(columns["event"], self._names) & is_blank(columns["item"])
        whole &= ~is_blank(columns["id"])
        self.orders.update(filter(None, read_ids(columns["id"].filter(whole)).values.to_pylist()))
        return batch.filter(~whole)

    def cancelled_lines(self, batch: RecordBatch) -> RecordBatch:
        if not {"id", "event"} <= batch.columns.keys():
            return batch.filter(np.zeros(len(batch.lines), bool))
        orders = read_ids(batch.columns["id"]).values
        is_refunded = as_mask(pc.is_in(orders, pa.array(self.orders)))
        is_refunded = is_refunded & ~is_among(batch.columns["event"], self._names)
        self.matched.update(orders.filter(is_refunded).to_pylist())
        lines = batch.filter(is_refunded)
        return RecordBatch(
            lines.columns | {"cancelled": pa.repeat(1, len(lines.lines))}, lines.lines
        )
