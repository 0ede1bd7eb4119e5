"""Rows that name an item, and perhaps its shop."""

import pyarrow as pa

from readers.batch import Batch, Sieve
from readers.columns import Role
from readers.doubts import doubt_ids
from readers.ids import read_ids
from readers.sales import ITEM, SHOP

ROLES = (SHOP, Role("item", (*ITEM.usual_names, "id"), required=True))


def read_item_columns(batch: Batch, sieve: Sieve) -> dict[str, pa.Array]:
    """The shop is empty where the file has no such column."""
    columns = {"shop": pa.repeat("", len(batch.lines))}
    for role in filter(batch.columns.__contains__, ("shop", "item")):
        columns[role] = sieve.accept(role, read_ids(batch.columns[role]))
        doubt_ids(sieve, role, columns[role])
    return columns
