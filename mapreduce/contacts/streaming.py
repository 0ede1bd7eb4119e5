"""The contact job as an mrjob step for each round, on the same kernels as the local driver.

A key is a range of buckets. A value is a channel's name and a whole block. A reducer spills the
blocks that its round reads, and hands on unopened those that a later one does.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, ClassVar

import msgspec
import pyarrow as pa
from mrjob.step import MRStep

from hbase_schema.rows import RowBatch
from mapreduce.arrays import joined_by_bucket
from mapreduce.budget import Budget
from mapreduce.contacts.block_files import Spill
from mapreduce.contacts.channels import LEADERS, Channel
from mapreduce.contacts.job import ContactJob
from mapreduce.contacts.output import Notes
from mapreduce.contacts.rounds import ROUNDS, is_read_after, plan_pass
from mapreduce.contacts.summary import check_report, total
from mapreduce.contacts.tweet_map import map_tweets
from mapreduce.hadoop import streaming
from mapreduce.hadoop.splits import pieces_of
from tinyrec.readers.report import PieceReport, merge_reports

_NOTES = b"notes"
_CHANNELS = {channel.name.encode(): channel for round_ in ROUNDS for channel in round_.reads}
_LONGEST_NAME = max(map(len, _CHANNELS))


class _TweetPiecesRead(msgspec.Struct):
    reports: list[PieceReport]


class StreamingContactJob(streaming.StreamingJob):
    STAGES = (f"Reading and {ROUNDS[0].stage.lower()}", *(round_.stage for round_ in ROUNDS[1:]))
    SETTINGS = ContactJob

    job: ClassVar[ContactJob]

    def steps(self) -> list[Any]:
        first, *middle, last = (partial(self.run_round, n) for n in range(len(ROUNDS)))
        return [
            MRStep(mapper_init=self.read, reducer=first),
            *(MRStep(reducer=reducer) for reducer in middle),
            MRStep(reducer_init=self.begin_report, reducer=last, reducer_final=self.report),
        ]

    def read(self) -> None:
        size, job = min(self.options.block_bytes, streaming.MAP_BLOCK_BYTES), self.job
        with (
            streaming.task_folder() as folder,
            pieces_of(self.split, job.stream, folder) as (pieces, offset),
        ):
            reports = map_tweets(pieces, offset, job, size, self._send, self.status.advance)
        self._emit(streaming.READING_KEY, streaming.encode_record(_TweetPiecesRead(reports)))

    def run_round(self, number: int, key: bytes, values: Iterable[bytes]) -> None:
        round_, notes = ROUNDS[number], Notes()
        if key == streaming.READING_KEY:
            read = (streaming.decode_record(value, _TweetPiecesRead).reports for value in values)
            notes.report = merge_reports(report for reports in read for report in reports)
            check_report(notes.report, self.job.max_bad)
            self._emit(
                next(iter(self.partitions)), b"%s:%s" % (_NOTES, streaming.encode_record(notes))
            )
            return

        def write_rows(batch: RowBatch) -> None:
            self.stdout.write(notes.written.lines_of(batch))

        budget = Budget(1, self.options.block_bytes)
        with streaming.task_folder() as folder:
            spill = Spill(folder)
            _spill_in_groups(self._sort_out(number, key, values, notes), spill, budget)
            plan = plan_pass(self.job, round_, spill, budget)
            self.status.begin(round_.stage, len(plan.inboxes))
            tallies = [notes.tally, plan.tally]
            for inbox in plan.inboxes:
                tallies.append(round_.kernel(plan.job, inbox, self._send, write_rows))
                self.status.advance(1)
        notes.tally = total(tallies)
        if round_ is ROUNDS[-1]:
            self._notes.append(notes)
        else:
            self._emit(key, b"%s:%s" % (_NOTES, streaming.encode_record(notes)))

    def begin_report(self) -> None:
        self._notes: list[Notes] = []

    def report(self) -> None:
        self.write_report(msgspec.json.Encoder().encode_lines(self._notes))

    def _sort_out(
        self, number: int, key: bytes, values: Iterable[bytes], notes: Notes
    ) -> Iterator[tuple[Channel, pa.Table]]:
        """Yield the blocks that this round reads."""
        for value in values:
            name = value[: value.index(b":", 0, _LONGEST_NAME + 1)]
            content = memoryview(value)[len(name) + 1 :]
            if name == _NOTES:
                notes.add(streaming.decode_record(bytes(content), Notes))
                continue
            if is_read_after(number, channel := _CHANNELS[name]):
                self._emit(key, value)
            if channel in ROUNDS[number].reads:
                yield channel, streaming.decode_table(content)

    def _send(self, channel: Channel, block: pa.Table) -> None:
        label = f"{channel.name}:".encode()
        if channel is not LEADERS:
            for key, value in self.lines_of(block, label):
                self._emit(key, value)
        elif len(block):
            value = label + streaming.encode_table(block)
            for key in self.partitions:
                self._emit(key, value)

    def _emit(self, key: bytes, value: bytes) -> None:
        self.stdout.write(b"%s\t%s\n" % (key, value))


def _spill_in_groups(
    blocks: Iterable[tuple[Channel, pa.Table]], spill: Spill, budget: Budget
) -> None:
    """Many small blocks make one file."""
    held: defaultdict[Channel, list[pa.Table]] = defaultdict(list)
    size = 0

    def flush() -> None:
        while held:
            channel, group = held.popitem()
            spill.send(channel, joined_by_bucket(group))

    for channel, block in blocks:
        held[channel].append(block)
        if (size := size + block.nbytes) >= budget.block_bytes:
            flush()
            size = 0
    flush()
