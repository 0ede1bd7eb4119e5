"""What a row of sales says of its order: the buyer, the order's id, and the price of a unit."""

from enum import IntEnum
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.readers import roles, statuses
from tinyrec.readers.batch import RecordBatch, Sieve
from tinyrec.readers.errors import BadValueError
from tinyrec.readers.events import MAX_AMOUNT
from tinyrec.readers.quantities import NumberReader
from tinyrec.readers.values import Converted, Mask, as_bytes, convert_distinct, read_ids

NO_PRICE = -1
PRICE_UNITS = 1_000_000
"""A price is a whole number of millionths."""
COLUMNS = ("buyer", "order", "price", "origin", "order_prefix")
_NOBODY = pa.array(["", "0", "-1", "guest", "anonymous", "undefined", *statuses.NO_VALUE])


class Origin(IntEnum):
    """What a line is known by. One sale has a different key under each of these."""

    CONTENT = 0
    LINE_ID = 1
    ORDER_ID = 2
    EVENT = 3


def id_names_orders(id_column: str, has_order_column: bool) -> bool:
    """A column named `id` or `sale_id` numbers the lines. Any other id is taken for the order."""
    if has_order_column:
        return roles.fold(id_column) == "orderid"
    return roles.fold(id_column) not in ("id", "saleid")


def order_columns(
    batch: RecordBatch,
    sieve: Sieve,
    quantities: pa.Array,
    has_no_id: Mask,
    id_is_order: bool,
    id_prefix: str,
    amounts: NumberReader,
) -> dict[str, pa.Array]:
    """The `COLUMNS`. A cell that cannot be read is reported and left empty, and its sale counts."""
    origin = np.where(has_no_id, Origin.CONTENT, Origin.ORDER_ID if id_is_order else Origin.LINE_ID)
    order = _ids(batch, sieve, "order")
    if id_is_order and "id" in batch.columns:
        order = pc.if_else(has_no_id, order, read_ids(batch.columns["id"]).values.fill_null(""))
    return {
        "buyer": _ids(batch, sieve, "user"),
        "order": order,
        "price": pa.array(_prices(batch, sieve, quantities, amounts)),
        "origin": pa.array(origin.astype(np.uint8)),
        # Where lines have ids of their own, the prefix is for those and not for the orders'.
        "order_prefix": pc.if_else(origin == Origin.LINE_ID, "", id_prefix),
    }


def _ids(batch: RecordBatch, sieve: Sieve, role: str) -> pa.Array:
    if role not in batch.columns:
        return pa.repeat("", len(batch.lines))
    ids = _doubted(sieve, role, read_ids(batch.columns[role])).fill_null("")
    return pc.if_else(pc.is_in(pc.ascii_lower(pc.ascii_trim_whitespace(ids)), _NOBODY), "", ids)


def _prices(
    batch: RecordBatch, sieve: Sieve, quantities: pa.Array, amounts: NumberReader
) -> np.ndarray:
    prices = np.full(len(batch.lines), NO_PRICE)
    units = np.abs(quantities.fill_null(0).to_numpy()).clip(min=1)
    for role, per in ("amount", units), ("price", 1):
        if role in batch.columns:
            cells = as_bytes(batch.columns[role])
            read = convert_distinct(cells, partial(_millionths, amounts), pa.int64())
            found = _doubted(sieve, role, read).fill_null(NO_PRICE).to_numpy()
            prices = np.where(found == NO_PRICE, prices, found // per)
    return prices


def _millionths(amounts: NumberReader, text: str) -> int:
    if not text.strip():
        return NO_PRICE
    if (amount := abs(amounts.amount(text))) > MAX_AMOUNT:
        raise BadValueError(f"is beyond {MAX_AMOUNT:,}")
    return round(amount * PRICE_UNITS)


def _doubted(sieve: Sieve, role: str, converted: Converted) -> pa.Array:
    for reason, rows in converted.faults.items():
        if reason != "is missing":
            sieve.doubt(role, f"{reason}, so the sale counts without it", rows)
    return converted.values
