"""The stages as passes over a folder, in bounded memory: a whole job, or one reducer's share.

Each block is written once, sorted by bucket. Partitions are chosen afterwards, when the weight of
every bucket is known, and a task copies just its own range out of each block.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from mapreduce.arrays import BUCKETS, in_groups, joined_by_bucket
from mapreduce.budget import Budget, partitions
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.last_day import DailyClicks
from mapreduce.clicks.output_kinds import ItemOutput, LastOutput, Spilled, WholeOutput
from mapreduce.clicks.outputs import BY_NAME, OUTPUTS
from mapreduce.clicks.stages import gather_users, map_clicks, reduce_items, reduce_users
from mapreduce.clicks.tally import ClickTally, total
from mapreduce.clicks.windows import Windows, map_windows, share_items, windows_in
from mapreduce.inputs import READ_TASKS_PER_WORKER, share_out
from mapreduce.packed_rows import Sink
from mapreduce.spill import map_table, rows_in, write_table
from mapreduce.workers import CoarseProgress, Notify, Workers, receive, send_rows
from tinyrec.ranking.sorting import Ints
from tinyrec.readers.layouts import Layout
from tinyrec.readers.pieces import Piece
from tinyrec.readers.progress import Progress
from tinyrec.readers.report import PieceReport, Report, merge_reports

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
        return self.spilled(name).files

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
        self, buckets: range, weight: int, whole_log: DailyClicks, notify: Notify
    ) -> ClickTally:
        rules = self.job.rules
        clicks = gather_users(rows_in(self.files(CLICKS), buckets), rules, self.click_block_bytes)
        tally = reduce_users(clicks, rules, whole_log, self._sink(notify), self.add)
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
        return reduce_items(
            output, blocks, self.spilled(name), self.budget.block_bytes, sink, progress
        )

    def reduce_whole(self, name: str, notify: Notify) -> ClickTally:
        output = BY_NAME[name]
        assert isinstance(output, WholeOutput)
        return output.write(self.spilled(name), self._sink(notify)) or ClickTally()

    def reduce_last(self, sink: Sink, progress: Progress) -> list[ClickTally]:
        """In this process, once the workers have ended."""
        return [
            output.write(self.spilled(output.name), sink, progress)
            for output in OUTPUTS
            if isinstance(output, LastOutput) and self.files(output.name)
        ]

    def spilled(self, name: str) -> Spilled:
        return Spilled(self.folder, name, self.job.rules, self.click_block_bytes)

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


class Passes:
    """Rows reach `sink` in this process, in no particular order."""

    def __init__(self, tasks: Tasks, workers: Workers, sink: Sink, progress: Progress) -> None:
        self.tasks = tasks
        self.workers = workers
        self.progress = progress
        self._listen = partial(receive, tasks.folder, sink, progress)

    def read(self, layouts: dict[str, Layout]) -> Report:
        shares = share_out(layouts, READ_TASKS_PER_WORKER * self.tasks.budget.workers)
        self.progress.begin("Reading", sum(piece.size for share in shares for piece in share))
        results = self.workers.run([partial(self.tasks.read, s) for s in shares], self._listen)
        return merge_reports(report for reports in results for report in reports)

    def reduce_users(self, whole_log: DailyClicks | None = None) -> list[ClickTally]:
        """`whole_log` is needed if the folder holds only a part of the log."""
        files, rules = self.tasks.files(CLICKS), self.tasks.job.rules
        daily = [whole_log] if whole_log else []
        weights = np.zeros(BUCKETS, np.int64)
        for block in map(map_table, files):
            weights += np.bincount(block["bucket"].to_numpy(), minlength=BUCKETS)
            if not whole_log:
                daily.append(DailyClicks.in_block(block, rules.timezone))
        days = DailyClicks.total(daily)
        tasks = [
            partial(self.tasks.reduce_users, ALL_BUCKETS[part], int(weights[part].sum()), days)
            for part in self._partitions(weights, files, 0.9 * self.tasks.click_block_bytes)
        ]
        self.progress.begin("Grouping by user", int(weights.sum()))
        tallies = self.workers.run(tasks, self._listen)
        for path in files:
            path.unlink()
        return tallies

    def reduce_items(self) -> list[ClickTally]:
        outputs = [output for output in OUTPUTS if self.tasks.files(output.name)]
        by_item = [output.name for output in outputs if isinstance(output, ItemOutput)]
        # The tasks that cannot be split go first, so that the others fill in around them.
        tasks: list[Callable[[Notify], ClickTally]] = [
            partial(self.tasks.reduce_whole, output.name)
            for output in outputs
            if isinstance(output, WholeOutput)
        ]
        pairs = 0
        for name in by_item:
            files = self.tasks.files(name)
            weights = np.zeros(BUCKETS, np.int64)
            for windows in map(map_windows, files):
                weights += np.bincount(windows.bucket, windows.length, BUCKETS).astype(np.int64)
            tasks += [
                partial(self.tasks.reduce_items, name, ALL_BUCKETS[part], weights[part])
                for part in self._partitions(weights, files, 0.5 * self.tasks.budget.block_bytes)
            ]
            pairs += int(weights.sum())
        self.progress.begin("Counting degrees", pairs)
        self.workers.run([partial(self.tasks.share_items, name) for name in by_item], self._listen)
        return self.workers.run(tasks, self._listen)

    def _partitions(self, weights: Ints, files: list[Path], bytes_each: float) -> list[slice]:
        workers = self.tasks.budget.workers
        rounds = int(sum(path.stat().st_size for path in files) / bytes_each / workers) + 1
        return partitions(weights, rounds * workers)
