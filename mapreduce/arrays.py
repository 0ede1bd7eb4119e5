"""What the kernels do with arrays: sort and group them, number ids, and cut them by bucket."""

import zlib
from collections.abc import Iterable, Iterator, Sized
from itertools import pairwise, starmap
from typing import Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tinyrec.ranking.sorting import Ints, order_by, run_bounds

BUCKETS = 1 << 16
"""Keys hash to this many buckets. A partition is a range of them."""


class _HasBytes(Protocol):
    @property
    def nbytes(self) -> int: ...


_Sized = TypeVar("_Sized", bound=_HasBytes)


def histogram(values: Ints, weights: Ints | None = None) -> dict[int, int]:
    """How often each value occurs, for values that lie close together."""
    lowest = int(values.min())
    counts = np.bincount(values - lowest if lowest else values, weights).astype(np.int64)
    present = np.flatnonzero(counts)
    return dict(zip((present + lowest).tolist(), counts[present].tolist(), strict=True))


def encode(values: pa.Array | pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Number the distinct values densely. Return each value's number, and the distinct values."""
    encoded = pc.dictionary_encode(values)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def encode_in_order(values: pa.Array | pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """`encode`, with numbers that compare as the values' bytes do."""
    codes, distinct = encode(values)
    rank, distinct = put_in_order(distinct)
    return rank[codes], distinct


def index_in(values: Ints | pa.Array, distinct: pa.Array) -> Ints:
    """Each value's place among the distinct ones, or -1."""
    places: Ints = pc.index_in(values, distinct).fill_null(-1).to_numpy()
    return places


def put_in_order(distinct: pa.Array) -> tuple[Ints, pa.Array]:
    """Return each value's place in byte order, and the values in that order."""
    order = pc.sort_indices(distinct).to_numpy()
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    return rank, distinct.take(order)


def split_like(numbers: Ints, parts: Iterable[Sized]) -> list[Ints]:
    """Cut numbers for the parts' values, end to end, into those of each part."""
    return np.split(numbers, np.cumsum([len(part) for part in parts])[:-1])


def offsets_of(texts: pa.Array) -> Ints:
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)


def buckets_of(keys: pa.Array) -> NDArray[np.uint16]:
    """The hash that row keys begin with, so that a range of buckets is a range of rows."""
    hashes = np.fromiter(map(zlib.crc32, keys.cast(pa.binary()).to_pylist()), np.uint32, len(keys))
    return (hashes % BUCKETS).astype(np.uint16)


def bucket_rows(sorted_buckets: Ints, wanted: range) -> slice:
    # Bounds of the array's own type, or NumPy would convert the whole array to search it.
    first = sorted_buckets.searchsorted(np.uint16(wanted[0]), side="left")
    return slice(int(first), int(sorted_buckets.searchsorted(np.uint16(wanted[-1]), side="right")))


def joined_by_bucket(blocks: list[pa.Table]) -> pa.Table:
    """One block, sorted by bucket. The list is emptied, so that the parts are freed first."""
    joined = pa.concat_tables(blocks).combine_chunks()
    blocks.clear()
    return joined.take(order_by(joined["bucket"].to_numpy()))


def slices_within(sizes: Ints, limit: int) -> list[slice]:
    """Cut rows into runs whose sizes, less that of the last, add up to less than `limit`."""
    bounds = run_bounds((np.cumsum(sizes) - sizes) // max(limit, 1))
    return list(starmap(slice, pairwise(bounds.tolist())))


def in_groups(blocks: Iterable[_Sized], group_bytes: int) -> Iterator[list[_Sized]]:
    """Gather blocks into lists of at most `group_bytes`, or of one block that is larger."""
    group: list[_Sized] = []
    size = 0
    for block in blocks:
        if group and size + block.nbytes > group_bytes:
            yield group
            group, size = [], 0
        group.append(block)
        size += block.nbytes
    if group:
        yield group
