"""Write the keys and entries of `hbase_schema.rows` for many rows at once."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.rows import HASH_BYTES, HEAD_ENTRIES, NO_SHOP, SEPARATOR, RowBatch
from mapreduce.arrays import buckets_of, slices_within
from tinyrec.ranking.sorting import Ints, ranges

Sink = Callable[[RowBatch], object]

BYTES_PACKED_AT_ONCE = 2 << 20
"""How many bytes of arrays are worth the fixed cost of packing."""

_BATCH_BYTES = 4 << 20
_SMALL_SCORES = 4096
_NOTHING = pa.scalar(b"", pa.binary())  # made once: Arrow is slow to infer a Python value's type


def item_ids(shops: pa.Array | None, items: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(NO_SHOP if shops is None else shops, items, SEPARATOR)


def row_keys(buckets: Ints, ids: pa.Array) -> pa.Array:
    hashes = pa.py_buffer(buckets.astype(">u2"))
    prefixes = pa.Array.from_buffers(pa.binary(HASH_BYTES), len(ids), [None, hashes])
    return pc.binary_join_element_wise(prefixes.cast(pa.binary()), ids.cast(pa.binary()), _NOTHING)


def opaque_rows(table: str, keys: pa.Array, data: pa.Buffer, cuts: Ints) -> Iterator[RowBatch]:
    """The keys are in order, and each one's row is the data from one cut to the next."""
    for batch in slices_within(np.diff(cuts), _BATCH_BYTES):
        own = cuts[batch.start : batch.stop + 1]
        offsets = np.repeat(own - own[0], 2)[1:].astype("<u4").tobytes()  # with empty tails
        rows = data[own[0] : own[-1]].to_pybytes()
        yield RowBatch(table, keys[batch].to_pylist(), offsets, rows, is_opaque=True)


def cut_into(numbers: np.ndarray, offsets: Ints) -> pa.Array:
    """The numbers' bytes, as a value from each 32-bit offset to the next."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(numbers.tobytes())]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


class RowPacker:
    """Packs entries whose items are indexes into one array of item ids."""

    def __init__(self, table: str, items: pa.Array, is_opaque: bool = False) -> None:
        """An opaque row has all its entries in its head."""
        self._table = table
        self._is_opaque = is_opaque
        self._first_score = len(items)
        self._entries_per_batch = _BATCH_BYTES * len(items) // items.nbytes
        small_scores = pa.array(np.arange(_SMALL_SCORES))
        self._fields = pa.concat_arrays([_terminated(items), _terminated(small_scores)])

    def pack(self, ids: pa.Array, lengths: Ints, items: Ints, scores: Ints) -> Iterator[RowBatch]:
        """The entries lie row after row: `lengths[i]` of them for `ids[i]`. No row is empty."""
        keys = row_keys(buckets_of(ids), ids)
        order = pc.sort_indices(keys).to_numpy()
        firsts, lengths = (np.cumsum(lengths) - lengths)[order], lengths[order]
        for batch in slices_within(lengths, self._entries_per_batch):
            rows, sizes = order[batch], lengths[batch]
            kept = ranges(firsts[batch], sizes)
            offsets, data = self._entries(items.take(kept), scores.take(kept))
            starts = np.cumsum(sizes) - sizes
            head_ends = starts + (sizes if self._is_opaque else sizes.clip(max=HEAD_ENTRIES))
            cuts = offsets[np.append(np.column_stack([starts, head_ends]), len(kept))]
            listed = keys.take(rows).to_pylist()
            yield RowBatch(self._table, listed, cuts.astype("<u4").tobytes(), data, self._is_opaque)

    def _entries(self, items: Ints, scores: Ints) -> tuple[Ints, bytes]:
        """One gather from a table of fields writes every entry: a score and an item in turn."""
        fields = np.empty(2 * len(items), np.int32)
        fields[0::2] = scores + self._first_score
        fields[1::2] = items
        table = self._fields
        if (large := np.flatnonzero(scores >= _SMALL_SCORES)).size:
            fields[2 * large] = len(table) + np.arange(len(large))
            table = pa.concat_arrays([table, _terminated(pa.array(scores[large]))])
        _, ends, data = table.take(fields).buffers()
        offsets = np.frombuffer(ends, np.int32, len(fields) + 1)[0::2]
        return offsets, data[: offsets[-1]].to_pybytes()


def _terminated(values: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(values.cast(pa.string()), "", SEPARATOR)
