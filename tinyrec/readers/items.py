"""Rows that name an item: alone, with its title, picture and link, or with a category."""

import re
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.readers.batch import RecordBatch, Sieve
from tinyrec.readers.columns import ColumnRole
from tinyrec.readers.doubtful_values import doubt_ids
from tinyrec.readers.errors import BadValueError
from tinyrec.readers.report import PieceReport
from tinyrec.readers.sales import ITEM, SHOP
from tinyrec.readers.values import as_bytes, as_mask, convert_distinct, read_ids

ITEM_ROLES = (SHOP, ColumnRole("item", (*ITEM.usual_names, "id"), required=True))

_MAX_BYTES = {"title": 1024, "picture": 2048, "link": 2048}
FIELDS = tuple(_MAX_BYTES)
_ADDRESSES = {"picture": r"(https?://|/|data:image/)", "link": r"(https?://|/)"}

DETAIL_ROLES = (
    *ITEM_ROLES,
    ColumnRole("title", ("title", "name", "product_name", "item_name", "description")),
    ColumnRole(
        "picture", ("picture", "image", "picture_url", "image_url", "image_link", "image_src")
    ),
    ColumnRole("link", ("link", "url", "product_url", "item_url", "href")),
)
WITHOUT = {"shop": "no shop column, so the details hold in every shop"}

MAX_CATEGORY_BYTES = 1024
"""More than for other ids, because a whole path can be one."""

CATEGORY = ColumnRole("category", ("category_id", "category"), required=True)
PLACEMENT_ROLES = (ITEM, CATEGORY)


def read_item_columns(batch: RecordBatch, sieve: Sieve) -> dict[str, pa.Array]:
    """The shop is empty where the file has no such column."""
    columns = {"shop": pa.repeat("", len(batch.lines))}
    for role in filter(batch.columns.__contains__, ("shop", "item")):
        columns[role] = sieve.accept(role, read_ids(batch.columns[role]))
        doubt_ids(sieve, role, columns[role])
    return columns


def read_details(batch: RecordBatch, report: PieceReport) -> pa.Table:
    """It has only the fields that the file has. An address that no page may use is emptied."""
    sieve = Sieve(batch, report)
    columns = read_item_columns(batch, sieve)
    for role in filter(batch.columns.__contains__, FIELDS):
        read = partial(_text, max_bytes=_MAX_BYTES[role])
        texts = convert_distinct(as_bytes(batch.columns[role]), read, pa.string())
        columns[role] = sieve.accept(role, texts)
    for role in filter(columns.__contains__, _ADDRESSES):
        is_usable = pc.match_substring_regex(columns[role], f"(?i)^({_ADDRESSES[role]}|$)")
        reason = "starts with neither http://, https:// nor /, and is left out"
        sieve.doubt(role, reason, ~as_mask(is_usable))
        columns[role] = pc.if_else(is_usable, columns[role], "")
    return pa.table(columns).filter(sieve.kept)


def _text(text: str, max_bytes: int) -> str:
    if len(text.encode()) > max_bytes:
        raise BadValueError(f"is longer than {max_bytes:,} bytes")
    return re.sub(r"\s*[\r\n]\s*", " ", text.strip())


def read_placements(batch: RecordBatch, report: PieceReport) -> pa.Table:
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
