"""Pack many rows at once, from arrays. Apart from `rows` so that servers need no Arrow."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.rows import HEAD_ENTRIES, NO_SHOP, SEPARATOR, Row


def item_keys(shops: pa.Array | None, items: pa.Array) -> pa.Array:
    """`rows.item_key` for whole columns."""
    return pc.binary_join_element_wise(NO_SHOP if shops is None else shops, items, SEPARATOR)


class RowPacker:
    """Packs entries whose items are indexes into one array of item keys."""

    _SMALL_SCORES = 4096

    def __init__(self, items: pa.Array) -> None:
        self._items = items
        small_scores = pa.array(np.arange(self._SMALL_SCORES))
        self._fields = pa.concat_arrays([_terminated(items), _terminated(small_scores)])

    def pack(
        self, keys: pa.Array, bounds: np.ndarray, items: np.ndarray, scores: np.ndarray
    ) -> list[Row]:
        """Row `i` has `keys[i]` and the entries from `bounds[i]` up to `bounds[i + 1]`."""
        if not len(keys):
            return []
        # One gather from a table of fields writes every entry, a score and an item in turn.
        fields = np.empty(2 * len(items), np.int32)
        fields[0::2] = scores + len(self._items)
        fields[1::2] = items
        table = self._fields
        if (large := np.flatnonzero(scores >= self._SMALL_SCORES)).size:
            fields[2 * large] = len(table) + np.arange(len(large))
            table = pa.concat_arrays([table, _terminated(pa.array(scores[large]))])
        _, offsets, data = table.take(fields).buffers()
        entry_offsets = np.frombuffer(offsets, np.int64, len(fields) + 1)[0::2]
        head_ends = np.minimum(bounds[:-1] + HEAD_ENTRIES, bounds[1:])
        cuts = np.append(np.column_stack([bounds[:-1], head_ends]), bounds[-1])
        parts = pa.Array.from_buffers(
            pa.large_binary(), len(cuts) - 1, [None, pa.py_buffer(entry_offsets[cuts]), data]
        ).to_pylist()
        return list(zip(keys.cast(pa.binary()).to_pylist(), parts[0::2], parts[1::2], strict=True))


def _terminated(values: pa.Array) -> pa.Array:
    text = pc.binary_join_element_wise(values.cast(pa.string()), "", SEPARATOR)
    return text.cast(pa.large_binary())
