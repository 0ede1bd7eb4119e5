"""The work done in workers: each task takes its range of buckets out of a folder's blocks."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa

from mapreduce.arrays import BUCKETS, in_groups, joined_by_bucket
from mapreduce.budget import Budget, partitions
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.outputs import BY_NAME, ItemOutput, Spilled, WholeOutput
from mapreduce.clicks.stages import gather_users, map_clicks, reduce_items, reduce_users
from mapreduce.clicks.tally import ClickTally, total
from mapreduce.clicks.windows import Windows, share_items, windows_in
from mapreduce.packed_rows import Sink
from mapreduce.spill import rows_in, write_table
from mapreduce.workers import CoarseProgress, Notify, send_rows
from tinyrec.ranking.sorting import Ints
from tinyrec.readers.pieces import Piece
from tinyrec.readers.report import PieceReport

CLICKS = "clicks"
"""The name of the first shuffle's blocks. Those of the second are named for their outputs."""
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

    def files(self, name: str) -> list[Path]:
        return sorted(self.folder.glob(f"*.{name}"))

    def add(self, name: str, block: pa.Table) -> None:
        write_table(self.folder / f"{secrets.token_hex(8)}.{name}", block)

    def read(self, pieces: list[Piece], notify: Notify) -> list[PieceReport]:
        reports: list[PieceReport] = []
        progress = CoarseProgress(notify)
        for block in map_clicks(pieces, self.job, self.click_block_bytes, reports, progress):
            self.add(CLICKS, block)
        return reports

    def add_clicks(self, blocks: Iterable[pa.Table]) -> None:
        """Take in clicks that were read elsewhere. Many small blocks make one file."""
        for group in in_groups(blocks, self.click_block_bytes):
            self.add(CLICKS, joined_by_bucket(group))

    def reduce_users(
        self, buckets: range, weight: int, last_day: int, notify: Notify
    ) -> ClickTally:
        rules = self.job.rules
        clicks = gather_users(rows_in(self.files(CLICKS), buckets), rules, self.click_block_bytes)
        tally = reduce_users(clicks, rules, last_day, self._sink(notify), self.add)
        notify(weight)
        return tally

    def share_items(self, name: str, _: Notify) -> None:
        share_items(self.files(name), self.budget.block_bytes // 2)

    def reduce_items(self, name: str, buckets: range, weights: Ints, notify: Notify) -> ClickTally:
        """How much a partition holds shows only as it loads, so one too large is split then."""
        found = windows_in(self.files(name), buckets)
        blocks = found if len(buckets) == 1 else self._load_if_small(found)
        if blocks is None:
            del found
            halves = partitions(weights, 2)
            return total(self.reduce_items(name, buckets[h], weights[h], notify) for h in halves)
        output = BY_NAME[name]
        assert isinstance(output, ItemOutput)
        sink, progress = self._sink(notify), CoarseProgress(notify)
        return reduce_items(output, blocks, self.job.rules, self.budget.block_bytes, sink, progress)

    def reduce_whole(self, name: str, notify: Notify) -> ClickTally:
        output = BY_NAME[name]
        assert isinstance(output, WholeOutput)
        return output.write(self.spilled(name), self._sink(notify)) or ClickTally()

    def spilled(self, name: str) -> Spilled:
        return Spilled(self.files(name), self.job.rules, self.click_block_bytes)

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
