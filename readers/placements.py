"""Rows that place an item in a category."""

import pyarrow as pa
import pyarrow.compute as pc

from readers.batch import Batch, Sieve
from readers.columns import Role
from readers.doubts import doubt_ids
from readers.ids import read_ids
from readers.report import PieceReport
from readers.sales import ITEM

MAX_CATEGORY_BYTES = 1024
"""More than for other ids, because a whole path can be one."""

CATEGORY = Role("category", ("category_id", "category"), required=True)
ROLES = (ITEM, CATEGORY)


def read_placements(batch: Batch, report: PieceReport) -> pa.Table:
    """An empty category is kept: it says that the item has none."""
    sieve = Sieve(batch, report)
    items = sieve.accept("item", read_ids(batch.columns["item"]))
    categories = read_optional_categories(sieve, "category", batch.columns["category"])
    doubt_ids(sieve, "item", items)
    doubt_ids(sieve, "category", categories)
    return pa.table({"item": items, "category": categories}).filter(sieve.kept)


def read_optional_categories(sieve: Sieve, role: str, column: pa.Array) -> pa.Array:
    converted = read_ids(column, MAX_CATEGORY_BYTES)
    converted.faults.pop("is missing", None)
    return pc.fill_null(sieve.accept(role, converted), "")
