"""Each item's strongest transitions, ties in the byte order of shop and item."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.strategies import END, HEADER, SHARES_BYTES, TRANSITIONS
from mapreduce.arrays import Ints, buckets_of, in_groups, offsets_of, order_by, ranges, run_bounds
from mapreduce.clicks.pairs import Pairs
from mapreduce.clicks.transitions import ONE_LINK
from mapreduce.packing import BYTES_PACKED_AT_ONCE, Sink, opaque_rows, row_keys
from ranking.candidates import NEIGHBOURS
from ranking.shelf import WHOLE_SHARE, Rows

_HEADER = np.dtype([("evidence", "<f4"), ("count", "u1")])


def strongest(pairs: Pairs) -> Rows:
    strength = pairs.count[:, 0] + pairs.count[:, 1] + pairs.count[:, 2]
    bounds = run_bounds(pairs.item)
    starts, sizes = bounds[:-1], np.diff(bounds)
    row = np.repeat(np.arange(len(starts)), sizes)
    length = sizes.clip(max=NEIGHBOURS)
    kept = order_by(row, strength.max(initial=0) - strength).take(ranges(starts, length))
    whole = np.add.reduceat(strength, starts)
    # Rounded up, so that no link is lost.
    shares = np.ceil(pairs.count.take(kept, 0) * WHOLE_SHARE / whole.repeat(length)[:, None])
    evidence = (whole / ONE_LINK).astype(np.float32)
    return Rows(pairs.item[starts], evidence, length, pairs.other[kept], shares.astype("<u2"))


def write_transition_rows(finished: Iterable[Pairs], sink: Sink) -> None:
    """All of `finished` share one array of items. An item with no transition gets no row."""
    rest = iter(finished)
    if (first := next(rest, None)) is None:
        return
    for group in in_groups(map(strongest, chain([first], rest)), BYTES_PACKED_AT_ONCE):
        rows = Rows(*map(np.concatenate, zip(*group, strict=True)))
        ids = first.items.take(rows.item)
        keys = row_keys(buckets_of(ids), ids)
        order = pc.sort_indices(keys)
        packed = _packed(rows, first.items).take(order)
        for batch in opaque_rows(
            TRANSITIONS, keys.take(order), packed.buffers()[2], offsets_of(packed)
        ):
            sink(batch)


def _packed(rows: Rows, items: pa.Array) -> pa.Array:
    headers = np.empty(len(rows.item), _HEADER)
    headers["evidence"], headers["count"] = rows.evidence, rows.length
    bounds = np.append(0, np.cumsum(rows.length)).astype(np.int32)
    ids = pa.ListArray.from_arrays(bounds, items.take(rows.other).cast(pa.binary()))
    return pc.binary_join_element_wise(
        _cut(headers, HEADER.size * np.arange(len(bounds), dtype=np.int32)),
        _cut(rows.shares, SHARES_BYTES * bounds),
        pc.binary_join(ids, END),
        END,
        b"",
    )


def _cut(numbers: np.ndarray, offsets: Ints) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(numbers.tobytes())]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)
