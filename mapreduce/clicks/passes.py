"""The stages as passes over a folder, in bounded memory: a whole job, or one reducer's share.

Each block is written once, sorted by bucket. Partitions are chosen afterwards, when the weight of
every bucket is known, and a task copies just its own range out of each block.
"""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from mapreduce.arrays import BUCKETS, Ints, bucket_rows, in_groups, joined_by_bucket
from mapreduce.budget import Budget, partitions
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.stages import gather_users, map_clicks, reduce_items, reduce_users
from mapreduce.clicks.tally import Tally, total
from mapreduce.clicks.window_files import map_windows, share_items, windows_in
from mapreduce.clicks.windows import Windows
from mapreduce.inputs import READ_TASKS_PER_WORKER, share_out
from mapreduce.messages import CoarseProgress, receive, send_rows
from mapreduce.packing import Sink
from mapreduce.spill import map_table, write_table
from mapreduce.workers import Notify, Workers
from readers.pieces import Layout, Piece
from readers.progress import Progress
from readers.report import PieceReport, Report, merge_reports

_ALL = range(BUCKETS)
_LARGEST_CLICK_BLOCK = 64 << 20  # larger blocks only sort more slowly


@dataclass(frozen=True)
class Tasks:
    """The work done in workers."""

    job: ClickJob
    budget: Budget
    folder: Path

    @property
    def click_block_bytes(self) -> int:
        return min(self.budget.block_bytes, _LARGEST_CLICK_BLOCK)

    def files(self, kind: str) -> list[Path]:
        return sorted(self.folder.glob(f"*.{kind}"))

    def read(self, pieces: list[Piece], notify: Notify) -> list[PieceReport]:
        reports: list[PieceReport] = []
        progress = CoarseProgress(notify)
        for block in map_clicks(pieces, self.job.log, self.click_block_bytes, reports, progress):
            write_table(self._new_file("clicks"), block)
        return reports

    def add_clicks(self, blocks: Iterable[pa.Table]) -> None:
        """Take in clicks that were read elsewhere. Many small blocks make one file."""
        for group in in_groups(blocks, self.click_block_bytes):
            write_table(self._new_file("clicks"), joined_by_bucket(group))

    def add_windows(self, windows: pa.Table) -> None:
        write_table(self._new_file("windows"), windows)

    def reduce_users(self, buckets: range, weight: int, last_day: int, notify: Notify) -> Tally:
        rules, sink = self.job.rules, partial(send_rows, self.folder, notify)
        clicks = gather_users(self._clicks_in(buckets), rules, self.click_block_bytes)
        windows, tally = reduce_users(clicks, rules, last_day, sink)
        if windows:
            self.add_windows(windows.as_table())
        notify(weight)
        return tally

    def share_items(self, _: Notify) -> None:
        share_items(self.files("windows"), self.budget.block_bytes // 2)

    def reduce_items(self, buckets: range, weights: Ints, notify: Notify) -> Tally:
        """How much a partition holds shows only as it loads, so one too large is split then."""
        blocks = self._windows_in(buckets) if len(buckets) == 1 else self._load_if_small(buckets)
        if blocks is None:
            halves = partitions(weights, 2)
            return total(self.reduce_items(buckets[h], weights[h], notify) for h in halves)
        sink, progress = partial(send_rows, self.folder, notify), CoarseProgress(notify)
        return reduce_items(blocks, self.job.rules, self.budget.block_bytes, sink, progress)

    def _load_if_small(self, buckets: range) -> Iterator[Windows] | None:
        held, size = [], 0
        for block in self._windows_in(buckets):
            held.append(block)
            if (size := size + block.nbytes) > self.budget.block_bytes:
                return None
        # Handed over one by one, so that each can be freed once it has been used.
        return (held.pop() for _ in range(len(held)))

    def _clicks_in(self, buckets: range) -> Iterator[pa.Table]:
        for path in self.files("clicks"):
            block = map_table(path)
            rows = bucket_rows(block["bucket"].chunk(0).to_numpy(), buckets)
            if rows.stop > rows.start:
                # Copied, so that the rest of the file's pages are let go.
                columns = [pa.concat_arrays(column[rows].chunks) for column in block.columns]
                yield pa.table(columns, schema=block.schema)

    def _windows_in(self, buckets: range) -> Iterator[Windows]:
        return windows_in(self.files("windows"), buckets)

    def _new_file(self, kind: str) -> Path:
        return self.folder / f"{secrets.token_hex(8)}.{kind}"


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

    def reduce_users(self, last_day: int = -1) -> list[Tally]:
        """`last_day` is that of any input outside the folder."""
        files = self.tasks.files("clicks")
        weights = np.zeros(BUCKETS, np.int64)
        for block in map(map_table, files):
            weights += np.bincount(block["bucket"].to_numpy(), minlength=BUCKETS)
            last_day = max(last_day, int(block["day"].to_numpy().max()))
        tasks = [
            partial(self.tasks.reduce_users, _ALL[part], int(weights[part].sum()), last_day)
            for part in self._partitions(weights, files, 0.9 * self.tasks.click_block_bytes)
        ]
        self.progress.begin("Grouping by user", int(weights.sum()))
        tallies = self.workers.run(tasks, self._listen)
        for path in files:
            path.unlink()
        return tallies

    def reduce_items(self) -> list[Tally]:
        files = self.tasks.files("windows")
        weights = np.zeros(BUCKETS, np.int64)
        for windows in map(map_windows, files):
            weights += np.bincount(windows.bucket, windows.length, BUCKETS).astype(np.int64)
        tasks = [
            partial(self.tasks.reduce_items, _ALL[part], weights[part])
            for part in self._partitions(weights, files, 0.5 * self.tasks.budget.block_bytes)
        ]
        self.progress.begin("Counting degrees", int(weights.sum()))
        self.workers.run([self.tasks.share_items], self._listen)
        return self.workers.run(tasks, self._listen)

    def _partitions(self, weights: Ints, files: list[Path], bytes_each: float) -> list[slice]:
        workers = self.tasks.budget.workers
        rounds = int(sum(path.stat().st_size for path in files) / bytes_each / workers) + 1
        return partitions(weights, rounds * workers)
