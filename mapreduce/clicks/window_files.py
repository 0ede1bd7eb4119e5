"""The local driver's second shuffle: blocks of windows on disk.

Each block numbers its own items, so every partition would hash and sort most of the catalogue
again. A catalogue that fits in memory is therefore numbered once, for all of them.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from mapreduce.arrays import encode, in_groups, put_in_order, split_like
from mapreduce.clicks.windows import Windows
from mapreduce.spill import map_table, write_table


def map_windows(path: Path) -> Windows:
    return Windows.from_table(map_table(path))


def share_items(paths: list[Path], most_bytes: int) -> None:
    """Write all the items in byte order, and each block's numbers for them, if they fit."""
    known: list[pa.Array] = []
    unnumbered = iter(paths)
    for group in in_groups((map_windows(path).items for path in paths), most_bytes):
        # Items are numbered as they are first seen, so the known ones keep their numbers.
        numbers, items = encode(pa.chunked_array(known + group))
        if items.nbytes > most_bytes:
            return
        for own in split_like(numbers, known + group)[len(known) :]:
            np.save(_numbers_of(next(unnumbered)), own)
        known = [items]
    if known:
        rank, items = put_in_order(known[0])
        for path in map(_numbers_of, paths):
            np.save(path, rank[np.load(path)])
        write_table(_shared_items_of(paths), pa.table({"item": items}))


def windows_in(paths: list[Path], buckets: range) -> Iterator[Windows]:
    """Copies of the windows in some buckets, a block at a time."""
    shared = _shared_items_of(paths)
    items = map_table(shared)["item"].chunk(0) if shared.exists() else None
    for path in paths:
        windows = map_windows(path).select(buckets)
        if not len(windows.item):
            continue
        if items is None:
            yield windows.with_own_items()
        else:
            yield windows.with_shared_items(items, np.load(_numbers_of(path), mmap_mode="r"))


def _shared_items_of(paths: list[Path]) -> Path:
    return paths[0].with_name(f"shared{paths[0].suffix}.items")


def _numbers_of(path: Path) -> Path:
    return path.with_suffix(".npy")
