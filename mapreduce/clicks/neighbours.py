"""Each item's neighbours. Two items gain a degree for each (user, day) with both in a window."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.rows import ITEMS, NO_SHOP, SEPARATOR
from mapreduce.arrays import histogram, in_groups
from mapreduce.clicks.pairs import ItemPairs
from mapreduce.clicks.tally import ClickTally, total
from mapreduce.clicks.windows import Windows
from mapreduce.packed_rows import BYTES_PACKED_AT_ONCE, RowPacker, Sink
from tinyrec.ranking.sorting import Ints, changes, order_by, ranges, run_bounds


@dataclass(frozen=True)
class _Ranked:
    items: pa.Array
    item: Ints
    length: Ints
    """For each item, how many of `other` and `degree` are its own."""
    other: Ints
    degree: Ints
    neighbours_by_degree: dict[int, int]

    @property
    def nbytes(self) -> int:
        return self.other.nbytes + self.degree.nbytes + self.length.nbytes


def write_item_rows(finished: Iterable[ItemPairs], keep: int | None, sink: Sink) -> ClickTally:
    """All of `finished` share one array of items. An item with no neighbour gets no row."""
    tally = ClickTally()
    packer = None
    for group in in_groups((_rank(degrees, keep) for degrees in finished), BYTES_PACKED_AT_ONCE):
        packer = packer or RowPacker(ITEMS, group[0].items)
        ids = group[0].items.take(np.concatenate([part.item for part in group]))
        length = np.concatenate([part.length for part in group])
        other = np.concatenate([part.other for part in group])
        degree = np.concatenate([part.degree for part in group])
        for batch in packer.pack(ids.filter(length > 0), length[length > 0], other, degree):
            sink(batch)
        has_shops = bool(pc.starts_with(ids, NO_SHOP + SEPARATOR).false_count)
        counts = [ClickTally(neighbours_by_degree=part.neighbours_by_degree) for part in group]
        tally = total([tally, ClickTally(items=len(ids), has_shops=has_shops), *counts])
    return tally


def _rank(degrees: ItemPairs, keep: int | None) -> _Ranked:
    # An item's pair with itself gets degree 0, which ranks last and so is simply cut off.
    degree = degrees.count * (degrees.item != degrees.other)
    starts = np.flatnonzero(changes(degrees.item))
    pairs = np.diff(starts, append=len(degree))
    # The order is stable, so ties stay in the order of the other item.
    order = order_by(np.repeat(np.arange(len(starts)), pairs), degree.max() - degree)
    length = pairs - 1 if keep is None else np.minimum(pairs - 1, keep)
    kept = order.take(ranges(starts, length))
    counts = histogram(degree)
    del counts[0]
    item = degrees.item[starts]
    return _Ranked(degrees.items, item, length, degrees.other.take(kept), degree.take(kept), counts)


def count_degrees(windows: Windows, rows: slice) -> ItemPairs:
    """Pack (item, other, user's day) in one integer, so that one sort both dedupes and groups.

    Each item is also paired with itself.
    """
    item, length = windows.item[rows], windows.length[rows]
    new_item = changes(item)
    user_day = np.cumsum(windows.opens_day[rows])
    day_bits = int(user_day[-1]).bit_length()
    other_bits = len(windows.items).bit_length()

    others = windows.clicks.take(ranges(windows.start[rows], length))
    keys = np.repeat((np.cumsum(new_item) - 1) << (other_bits + day_bits) | user_day, length)
    keys |= np.left_shift(others, day_bits, dtype=np.int64)
    keys.sort()
    pairs = keys.compress(changes(keys))
    pairs >>= day_bits
    bounds = run_bounds(pairs)
    pairs = pairs.take(bounds[:-1])
    other = pairs & ((1 << other_bits) - 1)
    return ItemPairs(
        windows.items, item[new_item].take(pairs >> other_bits), other, np.diff(bounds)
    )
