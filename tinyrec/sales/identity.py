"""What a sale is known by: its id, shop and item, and how many such lines came before it.

Stored keys were made this way, so a change here would count every old sale again.
"""

from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tinyrec.readers.times import SECOND

KEY = pa.binary(16)
Words = NDArray[np.uint64]


def with_digests(sales: pa.Table, source: int = 0) -> pa.Table:
    """Lines that are alike get one digest. Each `source` numbers its own."""
    parts = (sales[name].cast(pa.binary()) for name in ("shop", "item", "known_as"))
    names = pc.binary_join_element_wise(*parts, b"\0").to_pylist()
    digests = b"".join([blake2b(name, digest_size=KEY.byte_width).digest() for name in names])
    return pa.table(
        {
            "key": _as_keys(digests),
            "source": pa.repeat(source, len(sales)),
            "minute": pc.divide(sales["time"], 60 * SECOND),
            **{name: sales[name] for name in ("line", "shop", "item", "quantity", "usable")},
        }
    )


def with_keys(sales: pa.Table) -> pa.Table:
    """Add to each digest how many came before it. Give each usable sale once, in order of key."""
    words, sources = words_of(sales), sales["source"].to_numpy()
    order = np.argsort(words[:, 0].astype(np.uint64))
    if (np.diff(words[order, 0]) == 0).any():
        order = np.lexsort((sales["line"].to_numpy(), sources, words[:, 1], words[:, 0]))
    words, sources = words[order], sources[order]
    place = np.arange(len(order))
    starts_run = _differs(words) | _differs(sources[:, None])
    words[:, 1] += (place - np.maximum.accumulate(place * starts_run)).astype(np.uint64)

    usable = place[sales["usable"].to_numpy()[order]]
    if not _differs(words[:, :1])[starts_run].all():  # files overlap, and the first one wins
        usable = usable[np.lexsort((words[usable, 1], words[usable, 0]))]
        usable = usable[_differs(words[usable])]
    distinct = sales.select(["minute", "shop", "item", "quantity"]).take(order[usable])
    return distinct.append_column("key", _as_keys(words[usable].tobytes()))


def joined_keys(sales: pa.Table) -> bytes:
    return words_of(sales).tobytes()


def words_of(sales: pa.Table) -> Words:
    """Each key as two numbers that sort as its bytes do."""
    keys = sales["key"].combine_chunks()
    words = np.frombuffer(keys.buffers()[1], ">u8", 2 * len(keys), keys.offset * KEY.byte_width)
    return words.reshape(-1, 2)


def _as_keys(data: bytes) -> pa.Array:
    return pa.Array.from_buffers(KEY, len(data) // KEY.byte_width, [None, pa.py_buffer(data)])


def _differs(rows: NDArray[np.integer]) -> NDArray[np.bool_]:
    """From the row before."""
    differs = np.ones(len(rows), bool)
    differs[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    return differs
