"""Rows that name an item, and perhaps its shop."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.readers import roles
from tinyrec.readers.batch import RecordBatch, Sieve
from tinyrec.readers.columns import MissingColumnError
from tinyrec.readers.doubtful_values import doubt_ids
from tinyrec.readers.inputs import GivenFiles, InputFiles
from tinyrec.readers.layouts import FileKind, Layout
from tinyrec.readers.pieces import read_columns
from tinyrec.readers.report import PieceReport
from tinyrec.readers.shapes.request import ColumnRequest
from tinyrec.readers.values import distinct_texts, read_ids

_AFTER_ID = roles.ITEM.usual_names.index("sku") + 1
ITEM = replace(
    roles.ITEM.needed,
    usual_names=(*roles.ITEM.usual_names[:_AFTER_ID], "id", *roles.ITEM.usual_names[_AFTER_ID:]),
)
"""In a file of items, `id` is the item's."""
ITEM_ROLES = (roles.SHOP, ITEM)

MAX_CATEGORY_BYTES = 1024
"""More than for other ids, because a whole path can be one."""


@dataclass
class NamedShops:
    """The shops that some files or a command name."""

    ids: set[str] = field(default_factory=set)
    are_stores: bool = True
    """Whether their column was found by a name that can also mean a branch."""
    are_typed: bool = False
    """Whether they were named one by one, as a seller may be who has no clicks yet."""

    def add(self, shops: Iterable[str], layout: Layout) -> None:
        self.ids.update(shops)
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


def read_optional_categories(sieve: Sieve, role: str, column: pa.Array) -> pa.Array:
    converted = read_ids(column, MAX_CATEGORY_BYTES)
    converted.faults.pop("is missing", None)
    return pc.fill_null(sieve.accept(role, converted), "")
