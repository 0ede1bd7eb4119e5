"""Sorting and grouping on integer arrays, which is all the kernels do."""

import zlib
from collections.abc import Iterable, Iterator, Sized
from itertools import pairwise, starmap
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

BUCKETS = 1 << 16
"""Keys hash to this many buckets. A partition is a range of them."""


class _HasBytes(Protocol):
    @property
    def nbytes(self) -> int: ...


_Sized = TypeVar("_Sized", bound=_HasBytes)


def order_by(*keys: Ints) -> Ints:
    """The stable order by non-negative keys, most significant first.

    Sorting values is several times faster than `argsort` or `lexsort`, so the keys are packed above
    each row's position in one integer. Keys too wide for that take more than one pass.
    """
    size = len(keys[0])
    position_bits = size.bit_length()
    order: Ints | None = None
    for digits in _digits(keys, 63 - position_bits):
        packed = np.arange(size)
        for digit, shift in digits:
            in_order = digit if order is None else digit.take(order)
            packed |= np.left_shift(in_order, shift + position_bits, dtype=np.int64)
        packed.sort()
        packed &= (1 << position_bits) - 1
        order = packed if order is None else order.take(packed)
    return np.arange(size) if order is None else order


def changes(*keys: Ints) -> Mask:
    """Mark the first row of each run of equal keys."""
    changed = np.ones(len(keys[0]), dtype=bool)
    np.not_equal(keys[0][1:], keys[0][:-1], out=changed[1:])
    for key in keys[1:]:
        changed[1:] |= key[1:] != key[:-1]
    return changed


def run_bounds(*keys: Ints) -> Ints:
    """Where each run of equal keys starts, and then where the last one ends."""
    return np.flatnonzero(np.append(changes(*keys), True))


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """`range(start, start + length)` for each pair, end to end."""
    ends = np.cumsum(lengths)
    positions: Ints = np.repeat(starts - (ends - lengths), lengths)
    positions += np.arange(len(positions))
    return positions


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


def _digits(keys: tuple[Ints, ...], room: int) -> Iterator[list[tuple[Ints, int]]]:
    """Split keys into passes of at most `room` bits, least significant first."""
    digits: list[tuple[Ints, int]] = []
    used = 0
    for key in reversed(keys):
        bits = int(key.max(initial=0)).bit_length()
        while used + bits > room:
            free = room - used
            key = key.astype(np.int64, copy=False)
            yield [*digits, (key & ((1 << free) - 1), used)]
            key, bits, digits, used = key >> free, bits - free, [], 0
        if bits:
            digits.append((key, used))
            used += bits
    if digits:
        yield digits
