"""What the second shuffle moves: for each click, the stretch of clicks close enough to count.

A click with 100 others around it is one start and one length here, where the textbook job would
write 100 pairs. Windows of one item never overlap, so no pair is listed more often than it must be.

Each block numbers its own items, so every partition would hash and sort most of the catalogue
again. A catalogue that fits in memory is therefore numbered once, for all of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.arrays import (
    bucket_rows,
    buckets_of,
    encode,
    encode_in_order,
    in_groups,
    put_in_order,
    split_like,
)
from mapreduce.clicks.timeline import Timeline
from mapreduce.spill import map_table, write_table
from tinyrec.ranking.sorting import Ints, Mask, changes, order_by, ranges

_NUMBERS = ("clicks", "bucket", "item", "start", "length", "opens_day", "marks", "own_marks")
_NO_MARKS = np.empty(0, np.uint32)


@dataclass(frozen=True)
class Windows:
    """Window `i` says: `item[i]` was clicked near `clicks[start[i] : start[i] + length[i]]`."""

    items: pa.Array
    clicks: Ints
    """Indexes into `items`, as `item` is."""
    bucket: Ints
    item: Ints
    start: Ints
    length: Ints
    opens_day: Ints
    """1, or 0 if the window before belongs to the same item, user and day."""
    marks: Ints = field(default_factory=lambda: _NO_MARKS)
    """In the windows of transitions, the weight and the moment of each of `clicks`."""
    own_marks: Ints = field(default_factory=lambda: _NO_MARKS)
    """That of each window's own click."""
    shares_items: bool = False
    """Whether `items` are those of every block in the job, in byte order."""

    @classmethod
    def of(cls, timeline: Timeline, window: int) -> "Windows":
        """The windows of a timeline, ordered by their items' buckets."""
        user_day = timeline.user_days()
        # A clock that never skips more than a window, and skips exactly one between days.
        steps = np.minimum(np.diff(timeline.time, prepend=0), window)
        steps[changes(user_day)] = window
        clock = np.cumsum(steps)
        end = np.searchsorted(clock, clock + window, side="left")
        # Closeness is mutual: a window starts after every click whose own window ends before it.
        start = np.cumsum(np.bincount(end, minlength=len(end) + 1))[:-1]

        bucket = buckets_of(timeline.items)[timeline.item]
        order = order_by(bucket, timeline.item)
        item, start, end = timeline.item[order], start[order], end[order]
        opens_day: Mask = changes(item, user_day[order])
        again = np.flatnonzero(~opens_day)
        start[again] = np.maximum(start[again], end[again - 1])
        filled = end > start
        return cls(
            timeline.items,
            timeline.item,
            bucket[order][filled],
            item[filled],
            start[filled].astype(np.int32),
            (end - start)[filled].astype(np.int32),
            opens_day[filled].astype(np.int8),
        )

    @classmethod
    def join(cls, blocks: list["Windows"]) -> "Windows":
        """One block, with its items in byte order and its windows in the order of the rows."""
        items, owns = blocks[0].items, [block.items for block in blocks]
        item, clicks = [block.item for block in blocks], [block.clicks for block in blocks]
        if not blocks[0].shares_items:
            code, items = encode_in_order(pa.chunked_array(owns))
            codes = split_like(code, owns)
            item, clicks = list(map(np.take, codes, item)), list(map(np.take, codes, clicks))
        offsets = np.cumsum([0, *map(len, clicks)], dtype=np.int32)
        all_item = np.concatenate(item)
        bucket = np.concatenate([block.bucket for block in blocks])
        order = order_by(bucket, all_item)
        own_marks = np.concatenate([block.own_marks for block in blocks])
        return cls(
            items,
            np.concatenate(clicks),
            bucket[order],
            all_item[order],
            np.concatenate([b.start + at for b, at in zip(blocks, offsets, strict=False)])[order],
            np.concatenate([block.length for block in blocks])[order],
            np.concatenate([block.opens_day for block in blocks])[order],
            np.concatenate([block.marks for block in blocks]),
            own_marks[order] if len(own_marks) else own_marks,
        )

    @classmethod
    def from_table(cls, table: pa.Table) -> "Windows":
        items, *numbers = (column.chunk(0).values for column in table.columns)
        return cls(items, *(column.to_numpy() for column in numbers))

    def as_table(self) -> pa.Table:
        """One row, with a list for each array, since they differ in length."""
        arrays = {name: pa.array(array) for name, array in self._own_arrays.items()}
        return pa.table(
            {name: pa.ListArray.from_arrays([0, len(a)], a) for name, a in arrays.items()}
        )

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._own_arrays.values())

    def select(self, buckets: range) -> "Windows":
        """The windows in some buckets, with only the clicks they reach."""
        rows = bucket_rows(self.bucket, buckets)
        start, length = self.start[rows], self.length[rows]
        order = order_by(start)
        starts = start[order]
        reached = np.maximum.accumulate(starts + length[order])
        unseen_from = np.maximum(starts, np.append(0, reached[:-1]))
        unseen = reached - unseen_from
        moved = np.empty_like(start)
        moved[order] = np.cumsum(unseen) - reached + starts

        kept = ranges(unseen_from, unseen)
        return Windows(
            self.items,
            self.clicks[kept],
            self.bucket[rows].copy(),
            self.item[rows].copy(),
            moved,
            length.copy(),
            self.opens_day[rows].copy(),
            self.marks[kept] if len(self.marks) else _NO_MARKS,
            self.own_marks[rows].copy(),
        )

    def with_own_items(self) -> "Windows":
        """With a copy of only the items that these windows reach."""
        reached = np.zeros(len(self.items), dtype=bool)
        reached[self.clicks] = reached[self.item] = True
        used = np.flatnonzero(reached)
        numbers = np.empty(len(self.items), np.int32)
        numbers[used] = np.arange(len(used))
        return self._renumbered(self.items.take(used), numbers)

    def with_shared_items(self, items: pa.Array, numbers: Ints) -> "Windows":
        """`numbers` says where each of this block's items stands in `items`."""
        return replace(self._renumbered(items, numbers), shares_items=True)

    def _renumbered(self, items: pa.Array, numbers: Ints) -> "Windows":
        return replace(self, items=items, clicks=numbers[self.clicks], item=numbers[self.item])

    @property
    def _own_arrays(self) -> dict[str, Any]:
        numbers = {name: getattr(self, name) for name in _NUMBERS}
        return numbers if self.shares_items else {"items": self.items, **numbers}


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
