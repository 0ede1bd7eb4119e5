"""Each item's strongest transitions, ties in the byte order of shop and item."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.strategies import END, HEADER, SHARES_BYTES, TRANSITIONS, WHOLE_SHARE
from mapreduce.arrays import Ints, buckets_of, in_groups, order_by, ranges, run_bounds
from mapreduce.clicks.pairs import Pairs
from mapreduce.clicks.tally import Tally
from mapreduce.clicks.transitions import ONE_LINK
from mapreduce.packing import BYTES_PACKED_AT_ONCE, Sink, opaque_rows, row_keys
from ranking.candidates import NEIGHBOURS
from ranking.sorting import Floats

_HEADER = np.dtype([("evidence", "<f4"), ("count", "u1")])


@dataclass(frozen=True)
class Strongest:
    item: Ints
    evidence: Floats
    length: Ints
    """For each item, how many of `other` and `shares` are its own."""
    other: Ints
    shares: Ints

    @classmethod
    def of(cls, pairs: Pairs) -> "Strongest":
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
        return cls(pairs.item[starts], evidence, length, pairs.other[kept], shares.astype("<u2"))

    @classmethod
    def join(cls, parts: list["Strongest"]) -> "Strongest":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @property
    def nbytes(self) -> int:
        return self.other.nbytes + self.shares.nbytes


def write_transition_rows(finished: Iterable[Pairs], sink: Sink) -> Tally:
    """All of `finished` share one array of items. An item with no transition gets no row."""
    items: pa.Array = None

    def ranked(pairs: Pairs) -> Strongest:
        nonlocal items
        items = pairs.items
        return Strongest.of(pairs)

    for group in in_groups(map(ranked, finished), BYTES_PACKED_AT_ONCE):
        strongest = Strongest.join(group)
        ids = items.take(strongest.item)
        keys = row_keys(buckets_of(ids), ids)
        order = pc.sort_indices(keys)
        for batch in opaque_rows(
            TRANSITIONS, keys.take(order), _rows(strongest, items).take(order)
        ):
            sink(batch)
    return Tally()


def _rows(strongest: Strongest, items: pa.Array) -> pa.Array:
    headers = np.empty(len(strongest.item), _HEADER)
    headers["evidence"], headers["count"] = strongest.evidence, strongest.length
    bounds = np.append(0, np.cumsum(strongest.length)).astype(np.int32)
    ids = pa.ListArray.from_arrays(bounds, items.take(strongest.other).cast(pa.binary()))
    return pc.binary_join_element_wise(
        _cut(headers, HEADER.size * np.arange(len(bounds), dtype=np.int32)),
        _cut(strongest.shares, SHARES_BYTES * bounds),
        pc.binary_join(ids, END),
        END,
        b"",
    )


def _cut(numbers: np.ndarray, offsets: Ints) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(numbers.tobytes())]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)
