"""The work done in workers: each task takes its range of buckets out of a folder's blocks."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from mapreduce.arrays import BUCKETS, bucket_rows, in_groups, joined_by_bucket
from mapreduce.budget import Budget, partitions
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.popular import add_up_counts, write_popular_rows
from mapreduce.clicks.session_weights import join_tails, learn
from mapreduce.clicks.stages import Block, gather_users, map_clicks, reduce_items, reduce_users
from mapreduce.clicks.tally import ClickTally, total
from mapreduce.clicks.windows import Windows, share_items, windows_in
from mapreduce.packed_rows import Sink
from mapreduce.spill import map_table, write_table
from mapreduce.workers import CoarseProgress, Notify, send_rows
from tinyrec.ranking.sorting import Ints
from tinyrec.readers.pieces import Piece
from tinyrec.readers.report import PieceReport

ALL_BUCKETS = range(BUCKETS)
_LARGEST_CLICK_BLOCK = 64 << 20  # larger blocks only sort more slowly


@dataclass(frozen=True)
class Tasks:
    job: ClickJob
    budget: Budget
    folder: Path

    @property
    def click_block_bytes(self) -> int:
        return min(self.budget.block_bytes, _LARGEST_CLICK_BLOCK)

    def files(self, kind: Block) -> list[Path]:
        return sorted(self.folder.glob(f"*.{kind}"))

    def add(self, kind: Block, block: pa.Table) -> None:
        write_table(self.folder / f"{secrets.token_hex(8)}.{kind}", block)

    def read(self, pieces: list[Piece], notify: Notify) -> list[PieceReport]:
        reports: list[PieceReport] = []
        progress = CoarseProgress(notify)
        for block in map_clicks(pieces, self.job, self.click_block_bytes, reports, progress):
            self.add(Block.CLICKS, block)
        return reports

    def add_clicks(self, blocks: Iterable[pa.Table]) -> None:
        """Take in clicks that were read elsewhere. Many small blocks make one file."""
        for group in in_groups(blocks, self.click_block_bytes):
            self.add(Block.CLICKS, joined_by_bucket(group))

    def reduce_users(
        self, buckets: range, weight: int, last_day: int, notify: Notify
    ) -> ClickTally:
        rules = self.job.rules
        clicks = gather_users(self._rows_in(Block.CLICKS, buckets), rules, self.click_block_bytes)
        tally = reduce_users(clicks, rules, last_day, self._sink(notify), self.add)
        notify(weight)
        return tally

    def share_items(self, kind: Block, _: Notify) -> None:
        share_items(self.files(kind), self.budget.block_bytes // 2)

    def reduce_items(
        self, kind: Block, buckets: range, weights: Ints, notify: Notify
    ) -> ClickTally:
        """How much a partition holds shows only as it loads, so one too large is split then."""
        found = windows_in(self.files(kind), buckets)
        blocks = found if len(buckets) == 1 else self._load_if_small(found)
        if blocks is None:
            del found
            halves = partitions(weights, 2)
            return total(self.reduce_items(kind, buckets[h], weights[h], notify) for h in halves)
        sink, progress = self._sink(notify), CoarseProgress(notify)
        return reduce_items(kind, blocks, self.job.rules, self.budget.block_bytes, sink, progress)

    def visitors(self) -> Iterator[tuple[pa.Array, Ints]]:
        """Items and their visitors, added up for a range of shops at a time."""
        weights, size = np.zeros(BUCKETS, np.int64), 0
        for block in map(map_table, self.files(Block.VISITORS)):
            weights += np.bincount(block["bucket"].to_numpy(), minlength=BUCKETS)
            size += block.nbytes
        for part in partitions(weights, size // self.click_block_bytes + 1):
            yield add_up_counts(self._rows_in(Block.VISITORS, ALL_BUCKETS[part]))

    def rank_popular(self, notify: Notify) -> ClickTally:
        write_popular_rows(self.visitors(), self._sink(notify))
        return ClickTally()

    def tail(self) -> pa.Table:
        return join_tails(map(map_table, self.files(Block.TAIL)))

    def learn(self, notify: Notify) -> ClickTally:
        pause = self.job.rules.window_microseconds
        return ClickTally(learned=learn(self.tail(), pause, self._sink(notify)))

    def _sink(self, notify: Notify) -> Sink:
        return partial(send_rows, self.folder, notify)

    def _load_if_small(self, blocks: Iterator[Windows]) -> Iterator[Windows] | None:
        held, size = [], 0
        for block in blocks:
            held.append(block)
            if (size := size + block.nbytes) > self.budget.block_bytes:
                return None
        # Handed over one by one, so that each can be freed once it has been used.
        return (held.pop() for _ in range(len(held)))

    def _rows_in(self, kind: Block, buckets: range) -> Iterator[pa.Table]:
        for path in self.files(kind):
            block = map_table(path)
            rows = bucket_rows(block["bucket"].chunk(0).to_numpy(), buckets)
            if rows.stop > rows.start:
                # Copied, so that the rest of the file's pages are let go.
                columns = [pa.concat_arrays(column[rows].chunks) for column in block.columns]
                yield pa.table(columns, schema=block.schema)
