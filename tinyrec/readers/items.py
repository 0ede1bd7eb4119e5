"""Rows that name an item: alone, with its title, picture and link, or with a category."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.readers import roles
from tinyrec.readers.batch import RecordBatch, Sieve
from tinyrec.readers.columns import MissingColumnError
from tinyrec.readers.doubtful_values import doubt_ids
from tinyrec.readers.errors import BadValueError
from tinyrec.readers.inputs import GivenFiles, InputFiles
from tinyrec.readers.layouts import FileKind, Layout
from tinyrec.readers.pieces import read_columns
from tinyrec.readers.report import PieceReport
from tinyrec.readers.shapes.request import ColumnRequest
from tinyrec.readers.values import as_bytes, as_mask, convert_distinct, distinct_texts, read_ids

_AFTER_ID = roles.ITEM.usual_names.index("sku") + 1
ITEM = replace(
    roles.ITEM.needed,
    usual_names=(*roles.ITEM.usual_names[:_AFTER_ID], "id", *roles.ITEM.usual_names[_AFTER_ID:]),
)
"""In a file of items, `id` is the item's."""
ITEM_ROLES = (roles.SHOP, ITEM)

_MAX_BYTES = {"title": 1024, "picture": 2048, "link": 2048}
FIELDS = tuple(_MAX_BYTES)
_ADDRESSES = {"picture": r"(https?://|/|data:image/)", "link": r"(https?://|/)"}

_FIRST_PICTURE = re.compile(
    r"""[\s\['"]*((?i:data:).*|.*?)(['"]?\s*[,;|]\s*['"]?(?i:https?://|/).*|\s+(?i:https?://).*|['"]?\]?)""",
    re.DOTALL,
)

DETAIL_ROLES = (*ITEM_ROLES, roles.TITLE, roles.PICTURE, roles.LINK)
WITHOUT = {
    **{name: f"no {name} column" for name in FIELDS},
    "shop": "no shop column, so the details hold in every shop",
}

MAX_CATEGORY_BYTES = 1024
"""More than for other ids, because a whole path can be one."""

PLACEMENT_ROLES = (ITEM, roles.CATEGORY.needed)


@dataclass
class NamedShops:
    """The shops that some files or a command name."""

    ids: set[str] = field(default_factory=set)
    are_stores: bool = True
    """Whether their column was found by a name that can also mean a branch."""
    are_typed: bool = False
    """Whether they were named one by one, as a seller may be who has no clicks yet."""

    def add(self, shops: pa.Array, layout: Layout) -> None:
        self.ids.update(shops.unique().to_pylist())
        if source := layout.mapping.sources.get("shop"):
            self.are_stores &= not source.is_given and roles.is_store(source.names[0])


ShopCheck = Callable[[NamedShops], bool]
"""Says whether they stand for every shop. It raises InputError if they can match nothing."""


class VariantIds(NamedTuple):
    column: str
    products: list[str]
    variants: list[str]


def ids_of_variants(files: GivenFiles) -> VariantIds | None:
    """For an export that has both, and whose item the user has not mapped."""
    with suppress(MissingColumnError):  # the load itself will say so
        layouts = InputFiles(files.with_columns({}), FileKind("item", "", ITEM_ROLES)).layouts
        for layout in layouts.values() if "item" not in files.options.columns else ():
            if (column := layout.mapping.export.variant_id) in layout.shape.names:
                [product] = layout.mapping.names_of("item")
                request = ColumnRequest({product: "", column: ""}, PieceReport(path="", start=0))
                batches = [batch.columns for batch in read_columns(layout.shape, request)]
                ids = (
                    [one for some in batches for one in distinct_texts(some[name])]
                    for name in (product, column)
                )
                return VariantIds(column, *ids)
    return None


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
        read = _picture if role == "picture" else partial(_text, max_bytes=_MAX_BYTES[role])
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


def _picture(text: str) -> str:
    """The first, where a cell has several. An address may itself have commas, as `w_90,h_90`."""
    first = _FIRST_PICTURE.fullmatch(text[: 2 * _MAX_BYTES["picture"]].strip())
    return _text(first[1].replace("\\,", ",") if first else text, _MAX_BYTES["picture"])


def read_placements(batch: RecordBatch, report: PieceReport, has_lists: bool) -> pa.Table:
    """An empty category is kept: it says that the item has none."""
    if has_lists:
        cells = as_bytes(batch.columns["category"]).to_pylist()
        lists = [re.split(rb"(?<!\\),", cell) for cell in cells]
        batch = batch.take(np.repeat(np.arange(len(lists)), list(map(len, lists))))
        names = [name.strip().replace(b"\\,", b",") for names in lists for name in names]
        batch.columns["category"] = pa.array(names, pa.binary())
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
