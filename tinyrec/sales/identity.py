"""What a sale is known by, and what is remembered of it.

The lines of one item in one order are a *family*, and have one digest. A line's key is that digest
plus how many lines came before it in its file. Returns are numbered apart, and by their minute, so
one cannot pass for its order. Stored keys were made this way, so a change here would count every
old sale again.
"""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tinyrec.readers import orders
from tinyrec.readers.times import SECOND

FACT = np.dtype([("minute", ">i4"), ("quantity", ">i4"), ("mark", ">u2")])
CANCELLED = -(2**31)
"""In place of the quantity."""

Words = NDArray[np.uint64]
Facts = NDArray[np.void]


class Fact(NamedTuple):
    """What is stored beside a key."""

    minute: int
    quantity: int
    mark: int = 0
    """See `readers.sales`."""

    @property
    def is_return(self) -> bool:
        return CANCELLED < self.quantity < 0


ABSENT = Fact(-2, 0)
"""Of a key that is not stored."""
UNKNOWN = Fact(-1, 0)
"""Of a key that was stored before there were facts."""


def with_digests(sales: pa.Table, sources: int | NDArray[np.int64] = 0) -> pa.Table:
    """Each source, such as a file, numbers its own lines."""
    parts = (sales[name].cast(pa.binary()) for name in ("shop", "item", "known_as"))
    names = pc.binary_join_element_wise(*parts, b"\0").to_pylist()
    digests = b"".join(_digests(names))
    kept = ("line", "shop", "item", "quantity", "traits", "mark", "usable", "time", *orders.COLUMNS)
    return pa.table(
        {
            "key": as_column(np.frombuffer(digests, "V16")),
            "source": np.full(len(sales), sources, np.int64),
            "minute": pc.divide(sales["time"], 60 * SECOND),
            **{name: sales[name] for name in kept},
        }
    )


def _digests(names: list[bytes]) -> Iterator[bytes]:
    start = blake2b(digest_size=16).copy  # which is quicker than making each anew
    for name in names:
        (hasher := start()).update(name)
        yield hasher.digest()


def with_keys(sales: pa.Table) -> pa.Table:
    """Turn digests into keys, and add each line's `fact`. A family's lines come together.

    Its `family` is the second half of its digest, and the first half begins each of its keys.
    """
    words, facts = words_of(sales), _facts_of(sales)
    sources = sales["source"].to_numpy()
    is_return = facts["quantity"] < 0
    offsets = np.where(is_return, return_offset(facts["minute"].astype(np.uint64)), np.uint64(0))
    order = np.argsort(firsts := words[:, 0].astype(np.uint64))
    is_shared = np.append(False, firsts[order[1:]] == firsts[order[:-1]])[: len(order)]
    shared = order[among := is_shared | np.roll(is_shared, -1)]
    by = (sales["line"].to_numpy(), offsets, sources, words[:, 1], firsts)
    order[among] = shared[np.lexsort([column[shared] for column in by])]

    keys, offsets, place = words[order], offsets[order], np.arange(len(order))
    families = keys[:, 1].astype(np.uint64)
    starts_run = _differs(firsts[order], families, sources[order], offsets)
    keys[:, 1] += offsets + (place - np.maximum.accumulate(place * starts_run)).astype(np.uint64)
    lines = sales.drop_columns(["key", "minute", "mark"]).take(order)
    added = {"key": as_column(keys.view("V16").ravel()), "fact": as_column(facts[order])}
    return pa.table(
        {**{name: lines[name] for name in lines.column_names}, **added, "family": families}
    )


def return_offset(minute: NDArray[np.uint64]) -> NDArray[np.uint64]:
    return np.uint64(1 << 63) + (minute << np.uint64(24))


def _facts_of(sales: pa.Table) -> Facts:
    """A bad row may lack its time or its quantity, and then agrees with nothing."""
    facts = np.empty(len(sales), FACT)
    facts["minute"] = sales["minute"].fill_null(2**31 - 1).to_numpy()
    facts["quantity"] = sales["quantity"].fill_null(2**31 - 1).to_numpy()
    facts["mark"] = sales["mark"].to_numpy()
    return facts


def words_of(sales: pa.Table) -> Words:
    """Each key as two numbers that sort as its bytes do."""
    return as_array(sales["key"], np.dtype(">u8")).reshape(-1, 2)


def as_array(column: pa.ChunkedArray, kind: np.dtype[Any] = FACT) -> NDArray[Any]:
    """The bytes of a column of keys or facts."""
    values, width = column.combine_chunks(), column.type.byte_width
    data = memoryview(values.buffers()[1] or b"")[values.offset * width :][: len(values) * width]
    return np.frombuffer(data, kind)


def as_column(values: NDArray[np.void]) -> pa.Array:
    kind = pa.binary(values.dtype.itemsize)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values.tobytes())])


def _differs(*columns: NDArray[np.integer]) -> NDArray[np.bool_]:
    """From the row before."""
    differs = np.ones(len(columns[0]), bool)
    differs[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return differs
