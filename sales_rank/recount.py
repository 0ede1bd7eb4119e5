"""Every rank by brute force. It shares no arithmetic with the code that serves."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from sales_rank.catalog import Catalog
from sales_rank.windows import LENGTHS

WINDOWS = list(LENGTHS)
Rank = list[tuple[str, int]]


def by_listing(sales: Iterable[pa.Table], minute: int) -> pa.Table:
    """A row for each shop and item, and a column for each window."""
    ids = dict.fromkeys(["shop", "item"], pa.string())
    total = pa.schema(ids | dict.fromkeys(WINDOWS, pa.int64())).empty_table()
    held = []
    for chunk in sales:
        chunk = chunk.filter(pc.field("minute") <= minute)
        units = {
            window: pc.if_else(pc.greater(chunk["minute"], minute - length), chunk["quantity"], 0)
            for window, length in LENGTHS.items()
        }
        held.append(pa.table({"shop": chunk["shop"], "item": chunk["item"], **units}))
        if sum(map(len, held)) > len(total):
            total, held = summed(pa.concat_tables([total, *held]), ["shop", "item"]), []
    return summed(pa.concat_tables([total, *held]), ["shop", "item"])


def summed(table: pa.Table, keys: list[str]) -> pa.Table:
    sums = table.group_by(keys).aggregate([(window, "sum") for window in WINDOWS])
    return sums.rename_columns([name.removesuffix("_sum") for name in sums.column_names])


def shop_ranks(listings: pa.Table) -> Iterator[tuple[str, Rank]]:
    return _ranks(listings.select(["shop", "item", "day"]))


def category_ranks(items: pa.Table, catalog: Catalog) -> Iterator[tuple[str, Rank]]:
    categories = catalog.categories
    placed_in = pc.unique(catalog.placements["category"]).to_pylist()
    written: dict[str | None, list[str]] = {}
    for name in placed_in:
        written.setdefault(categories.find(name), []).append(name)
    pairs = []
    for top in categories.labels:
        below, unvisited = {top}, [top]
        while unvisited:
            children = set(categories.children.get(unvisited.pop(), ())) - below
            below |= children
            unvisited += children
        pairs += [(top, name) for category in below for name in written.get(category, ())]
    columns = [pa.array([pair[side] for pair in pairs], pa.string()) for side in (0, 1)]
    inside = catalog.placements.join(pa.table(columns, ["top", "category"]), "category")
    members = inside.group_by(["top", "item"]).aggregate([])
    sold = members.join(items.select(["item", "week"]), "item", join_type="inner")
    return _ranks(sold.select(["top", "item", "week"]))


def _ranks(table: pa.Table) -> Iterator[tuple[str, Rank]]:
    table = table.rename_columns(["of", "item", "sold"]).filter(pc.field("sold") > 0)
    table = table.sort_by([("of", "ascending"), ("sold", "descending"), ("item", "ascending")])
    runs = pc.run_end_encode(table["of"].combine_chunks())
    bounds = pairwise([0, *runs.run_ends.to_pylist()])
    for name, (start, end) in zip(runs.values.to_pylist(), bounds, strict=True):
        rows = table.slice(start, end - start)
        yield name, list(zip(rows["item"].to_pylist(), rows["sold"].to_pylist(), strict=True))
