"""The most visited items of each shop, and of all. A user counts once a day for an item."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.rows import SEPARATOR, RowBatch
from hbase_schema.strategies import EVERYONE, POPULAR_ITEMS
from mapreduce.arrays import buckets_of, encode, put_in_order
from mapreduce.clicks.windows import Windows
from mapreduce.packed_rows import RowPacker, Sink, opaque_rows
from tinyrec.ranking.lists import DEEPEST_LIST
from tinyrec.ranking.sorting import Ints, order_by, ranges, run_bounds


def visitors_in(windows: Windows) -> Ints:
    """For each of the windows' items."""
    return np.bincount(windows.item, windows.opens_day, len(windows.items)).astype(np.int64)


def count_table(items: pa.Array, visitors: Ints) -> pa.Table:
    """What is shuffled, sorted by the bucket of the shop."""
    items, visitors = items.filter(visitors > 0), visitors[visitors > 0]
    shop, shops = _shops_of(items)
    bucket = buckets_of(shops)[shop]
    return pa.table({"item": items, "visitors": visitors, "bucket": bucket}).take(order_by(bucket))


def add_up_counts(blocks: Iterable[pa.Table]) -> tuple[pa.Array, Ints]:
    """Items and their visitors. Merging only when the backlog doubles keeps it linear."""
    held: list[pa.Table] = []
    for block in blocks:
        held.append(block.drop_columns("bucket"))
        if sum(map(len, held)) > 3 * len(held[0]):
            held = [pa.table(_merged(held), ["item", "visitors"])]
    return _merged(held)


def write_popular_rows(counts: Iterable[tuple[pa.Array, Ints]], sink: Sink) -> None:
    """Each of `counts` has all the items of a range of shops' buckets."""
    leaders: list[tuple[int, str]] = []
    for unordered, unordered_visitors in counts:
        place, items = put_in_order(unordered)
        visitors = np.empty_like(unordered_visitors)
        visitors[place] = unordered_visitors
        shop, shops = _shops_of(items)
        bounds = run_bounds(shop)
        lengths = np.diff(bounds).clip(max=DEEPEST_LIST)
        top = order_by(shop, visitors.max() - visitors)[ranges(bounds[:-1], lengths)]
        packer = RowPacker(POPULAR_ITEMS, items, is_opaque=True)
        for batch in packer.pack(shops, lengths, top, visitors[top]):
            sink(batch)
        top = order_by(visitors.max() - visitors)[:DEEPEST_LIST]
        leaders += zip(visitors[top].tolist(), items.take(top).to_pylist(), strict=True)
        leaders = sorted(leaders, key=lambda leader: (-leader[0], leader[1]))[:DEEPEST_LIST]
    sink(listing(EVERYONE, leaders))


def listing(key: bytes, counted: Iterable[tuple[int, str]]) -> RowBatch:
    """One row, of entries with these scores and ids."""
    row = "".join(f"{count}{SEPARATOR}{item}{SEPARATOR}" for count, item in counted).encode()
    cuts = np.array([0, len(row)])
    return next(opaque_rows(POPULAR_ITEMS, pa.array([key]), pa.py_buffer(row), cuts))


def _merged(blocks: list[pa.Table]) -> tuple[pa.Array, Ints]:
    joined = pa.concat_tables(blocks)
    item, items = encode(joined["item"])
    return items, np.bincount(item, joined["visitors"].to_numpy()).astype(np.int64)


def _shops_of(items: pa.Array) -> tuple[Ints, pa.Array]:
    return encode(pc.list_element(pc.split_pattern(items, SEPARATOR, max_splits=1), 0))
