"""The stages as passes over a folder, in bounded memory: a whole job, or one reducer's share.

Each block is written once, sorted by bucket. Partitions are chosen afterwards, when the weight of
every bucket is known, and a task copies just its own range out of each block.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from mapreduce.arrays import BUCKETS
from mapreduce.budget import partitions
from mapreduce.clicks.last_day import DailyClicks
from mapreduce.clicks.outputs import OUTPUTS, ItemOutput
from mapreduce.clicks.tally import ClickTally
from mapreduce.clicks.tasks import ALL_BUCKETS, CLICKS, Tasks
from mapreduce.clicks.windows import map_windows
from mapreduce.inputs import READ_TASKS_PER_WORKER, share_out
from mapreduce.packed_rows import Sink
from mapreduce.spill import map_table
from mapreduce.workers import Notify, Workers, receive
from tinyrec.ranking.sorting import Ints
from tinyrec.readers.pieces import Layout
from tinyrec.readers.progress import Progress
from tinyrec.readers.report import Report, merge_reports


class Passes:
    """Rows reach `sink` in this process, in no particular order."""

    def __init__(self, tasks: Tasks, workers: Workers, sink: Sink, progress: Progress) -> None:
        self.tasks = tasks
        self.workers = workers
        self.progress = progress
        self._listen = partial(receive, tasks.folder, sink, progress)

    def read(self, layouts: dict[Path, Layout]) -> Report:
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
        last_day = DailyClicks.total(daily).last_day(rules)
        tasks = [
            partial(self.tasks.reduce_users, ALL_BUCKETS[part], int(weights[part].sum()), last_day)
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
            if output.name not in by_item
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
