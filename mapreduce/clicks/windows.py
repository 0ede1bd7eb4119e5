"""What the second shuffle moves: for each click, the stretch of clicks close enough to count.

A click with 100 others around it is one start and one length here, where the textbook job would
write 100 pairs. Windows of one item never overlap, so no pair is listed more often than it must be.
"""

from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa

from mapreduce.arrays import (
    Ints,
    Mask,
    bucket_rows,
    buckets_of,
    changes,
    encode,
    encode_in_order,
    order_by,
    ranges,
)
from mapreduce.clicks.timeline import Timeline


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
        code, items = encode_in_order(pa.chunked_array([block.items for block in blocks]))
        codes = np.split(code, np.cumsum([len(block.items) for block in blocks])[:-1])
        offsets = np.cumsum([0, *(len(block.clicks) for block in blocks)], dtype=np.int32)
        item = np.concatenate([new[block.item] for new, block in zip(codes, blocks, strict=True)])
        bucket = np.concatenate([block.bucket for block in blocks])
        order = order_by(bucket, item)
        return cls(
            items,
            np.concatenate([new[block.clicks] for new, block in zip(codes, blocks, strict=True)]),
            bucket[order],
            item[order],
            np.concatenate([b.start + at for b, at in zip(blocks, offsets, strict=False)])[order],
            np.concatenate([block.length for block in blocks])[order],
            np.concatenate([block.opens_day for block in blocks])[order],
        )

    @classmethod
    def from_table(cls, table: pa.Table) -> "Windows":
        items, *numbers = (column.chunk(0).values for column in table.columns)
        return cls(items, *(column.to_numpy() for column in numbers))

    def as_table(self) -> pa.Table:
        """One row, with a list for each array, since they differ in length."""
        arrays = {field.name: pa.array(getattr(self, field.name)) for field in fields(self)}
        return pa.table(
            {name: pa.ListArray.from_arrays([0, len(a)], a) for name, a in arrays.items()}
        )

    @property
    def nbytes(self) -> int:
        return sum(getattr(self, field.name).nbytes for field in fields(self))

    def select(self, buckets: range) -> "Windows":
        """A copy of the windows in some buckets, with only the clicks and items they reach."""
        rows = bucket_rows(self.bucket, buckets)
        start, length = self.start[rows], self.length[rows]
        order = order_by(start)
        starts = start[order]
        reached = np.maximum.accumulate(starts + length[order])
        unseen_from = np.maximum(starts, np.append(0, reached[:-1]))
        unseen = reached - unseen_from
        moved = np.empty_like(start)
        moved[order] = np.cumsum(unseen) - reached + starts

        clicks = self.clicks[ranges(unseen_from, unseen)]
        codes, used = encode(pa.array(np.concatenate([clicks, self.item[rows]])))
        return Windows(
            self.items.take(used),
            codes[: len(clicks)],
            self.bucket[rows].copy(),
            codes[len(clicks) :],
            moved,
            length.copy(),
            self.opens_day[rows].copy(),
        )
