"""Rows of sales to tables of time, shop, item and quantity, with what each sale is known by."""

import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.readers.batch import RECORD, RecordBatch, Sieve
from tinyrec.readers.columns import ColumnRole
from tinyrec.readers.doubtful_values import doubt_ids, doubt_times
from tinyrec.readers.quantities import doubt_quantities, read_quantities
from tinyrec.readers.report import PieceReport
from tinyrec.readers.times import TimeReader
from tinyrec.readers.values import read_ids

ITEM = ColumnRole("item", ("item_id", "product_id", "item", "product", "sku"), required=True)
SHOP = ColumnRole("shop", ("shop_id", "shop", "store_id", "store"))
QUANTITY = ColumnRole("quantity", ("quantity", "qty", "units"))
ROLES = (
    ColumnRole("id", ("sale_id", "id", "transaction_id", "txn_id", "order_id")),
    ColumnRole(
        "time",
        ("timestamp", "time", "event_time", "datetime", "ts", "sold_at", "created_at", "date"),
        required=True,
    ),
    SHOP,
    ITEM,
    QUANTITY,
)
WITHOUT = {
    "id": "no id column, so a sale is known by its whole record",
    "shop": "no shop column, so every sale is in shop 0",
    "quantity": "no quantity column, so every row is one unit",
}
NO_SHOP = "0"


def read_sales(
    batch: RecordBatch, times: TimeReader, id_prefix: str, report: PieceReport
) -> pa.Table:
    """Give every row whose sale can be told from others, with `usable` false for a bad one.

    A bad row keeps its place among the lines like it, so that mending it and loading the file
    again adds that line and no other.
    """
    columns, sieve, count = batch.columns, Sieve(batch, report), len(batch.lines)
    ids = {role: read_ids(columns[role]) for role in ("shop", "item") if role in columns}
    sales = {"shop": pa.repeat(NO_SHOP, count), "quantity": pa.repeat(1, count)}
    sales |= {role: sieve.accept(role, converted) for role, converted in ids.items()}
    sales["known_as"] = _known_as(batch, sieve, id_prefix.encode())
    sales["time"] = sieve.accept("time", times.read_column(columns["time"]))
    if "quantity" in columns:
        sales["quantity"] = sieve.accept("quantity", read_quantities(columns["quantity"]))
        doubt_quantities(sieve, columns["quantity"])
    for role in ids:
        if not pa.types.is_integer(columns[role].type):
            doubt_ids(sieve, role, sales[role])
    doubt_times(sieve, columns["time"], sales["time"], "the sale counts as made at midnight")
    table = pa.table(sales | {"line": batch.lines, "usable": sieve.kept})
    if sieve.kept.all():
        return table
    shop, item, known_as = (pc.field(name).is_valid() for name in ("shop", "item", "known_as"))
    return table.filter(shop & item & known_as)


def _known_as(batch: RecordBatch, sieve: Sieve, prefix: bytes) -> pa.Array:
    """`i` and the id, or else `r` and the record. Stored sales depend on these very bytes."""
    if "id" not in batch.columns:
        return _by_record(batch, prefix)
    ids = read_ids(batch.columns["id"])
    no_id = ids.faults.pop("is missing", None)
    by_id = pc.binary_join_element_wise(
        b"i" + prefix, sieve.accept("id", ids).cast(pa.binary()), b""
    )
    return by_id if no_id is None else pc.if_else(no_id, _by_record(batch, prefix), by_id)


def _by_record(batch: RecordBatch, prefix: bytes) -> pa.Array:
    # One export writes 17850 and the next 17850.0, if the column has a gap in it.
    plain = pc.replace_substring_regex(batch.columns[RECORD], r"\.0+(\x1f|$)", r"\1")
    return pc.binary_join_element_wise(b"r" + prefix, plain, b"")
