"""The click job as two mrjob steps, on the same passes as the local driver.

A key is a range of buckets. A value is a letter that says what it is, and then a whole block. A
reducer spills its blocks and works through them in bounded memory, so the number of reducers
decides only the time. Tasks leave nothing but their output, so any of them may run twice.
"""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any, ClassVar

import msgspec
import pyarrow as pa
from mrjob.step import MRStep

from hbase_schema.rows import RowBatch
from mapreduce.budget import Budget
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.job_folder import PartitionReport
from mapreduce.clicks.last_day import DailyClicks
from mapreduce.clicks.output_kinds import ItemOutput, SharedOutput
from mapreduce.clicks.outputs import OUTPUTS
from mapreduce.clicks.passes import Passes, Tasks
from mapreduce.clicks.stages import map_clicks
from mapreduce.clicks.summary import InputSummary
from mapreduce.clicks.tally import ClickTally, total
from mapreduce.clicks.windows import map_windows
from mapreduce.hadoop import streaming
from mapreduce.hadoop.splits import pieces_of
from mapreduce.packed_rows import Sink
from mapreduce.products import PRODUCTS
from mapreduce.row_folder import Written
from mapreduce.workers import start_workers
from tinyrec.readers.layouts import Layout
from tinyrec.readers.report import PieceReport, merge_reports

_CLICKS, _DAILY_CLICKS, _NOTES = b"C", b"D", b"N"
_LETTERS = {output.name: bytes([ord("a") + n]) for n, output in enumerate(OUTPUTS)}
_NAMES = {letter: name for name, letter in _LETTERS.items()}


class _ClickPiecesRead(msgspec.Struct):
    reports: list[PieceReport]
    layouts: dict[str, Layout]


class _Notes(msgspec.Struct):
    """What the first step hands on for the output."""

    place: tuple[int, int] | None = None
    """The partition's number, and how many there are."""
    reading: InputSummary | None = None
    tally: ClickTally | None = None
    written: Written | None = None
    packed_lines: bytes = b""


class StreamingClickJob(streaming.StreamingJob):
    STAGES = ("Reading and grouping by user", "Counting degrees")
    SETTINGS = ClickJob

    job: ClassVar[ClickJob]

    def steps(self) -> list[Any]:
        return [
            MRStep(mapper_init=self.read, reducer=self.by_user),
            MRStep(reducer_init=self.begin_report, reducer=self.by_item, reducer_final=self.report),
        ]

    def read(self) -> Iterator[streaming.Line]:
        split, log = self.split, self.job.log
        block_bytes = min(self.options.block_bytes, streaming.MAP_BLOCK_BYTES)
        reports: list[PieceReport] = []
        daily = []
        with streaming.task_folder() as folder, pieces_of(split, log, folder) as (pieces, offset):
            for block in map_clicks(pieces, self.job, block_bytes, reports, self.status.advance):
                daily.append(DailyClicks.in_block(block, log.timezone))
                yield from self.lines_of(block, _CLICKS)
        # Where the log ends depends on all of the input, so every reducer must hear of each part.
        counts = _DAILY_CLICKS + streaming.encode_record(DailyClicks.total(daily))
        for key in self.partitions:
            yield key, counts
        for report in reports:
            report.start += offset
        yield (
            streaming.READING_KEY,
            streaming.encode_record(_ClickPiecesRead(reports, {p.path: p.layout for p in pieces})),
        )

    def by_user(self, key: bytes, values: Iterable[bytes]) -> Iterator[streaming.Line]:
        if key == streaming.READING_KEY:
            yield (
                next(iter(self.partitions)),
                _NOTES + streaming.encode_record(self._check_reading(values)),
            )
            return
        daily = []

        def blocks() -> Iterator[pa.Table]:
            for value in values:
                if value.startswith(_DAILY_CLICKS):
                    daily.append(streaming.decode_record(value[1:], DailyClicks))
                else:
                    yield streaming.decode_table(memoryview(value)[1:])

        def hand_on(batch: RowBatch) -> None:
            written = Written()
            packed = pa.compress(written.lines_of(batch), "lz4", asbytes=True)
            notes = _Notes(written=written, packed_lines=packed)
            self.stdout.write(b"%s\t%s%s\n" % (key, _NOTES, streaming.encode_record(notes)))

        with self._passes(hand_on) as passes:
            passes.tasks.add_clicks(blocks())
            tally = total(passes.reduce_users(DailyClicks.total(daily)))
            for to, name, block in self._second_shuffle(passes.tasks):
                yield to, _LETTERS[name] + streaming.encode_table(block)
        place = list(self.partitions).index(key), len(self.partitions)
        yield key, _NOTES + streaming.encode_record(_Notes(place=place, tally=tally))

    def begin_report(self) -> None:
        self._report = io.BytesIO()

    def by_item(self, _: bytes, values: Iterable[bytes]) -> None:
        """Rows go straight to the output, a batch at a time."""
        report = PartitionReport.empty(self.job)

        def sink(batch: RowBatch) -> None:
            self.stdout.write(report.written.lines_of(batch))

        with self._passes(sink) as passes:
            for value in values:
                if name := _NAMES.get(value[:1]):
                    passes.tasks.add(name, streaming.decode_table(memoryview(value)[1:]))
                else:
                    self._take_notes(streaming.decode_record(value[1:], _Notes), report)
            self.unpack(PRODUCTS, passes.tasks.folder)
            tallies = passes.reduce_items() + passes.tasks.reduce_last(sink, self.status)
            report.tally = total([report.tally, *tallies])
        report.write_to(self._report)

    def report(self) -> None:
        self.write_report(self._report.getvalue())

    def _second_shuffle(self, tasks: Tasks) -> Iterator[tuple[bytes, str, pa.Table]]:
        reducers = cycle(self.partitions)  # so that the tasks which cannot be split are spread out
        for output in OUTPUTS:
            spilled = tasks.spilled(output.name)
            if not isinstance(output, ItemOutput):
                keys = self.partitions if isinstance(output, SharedOutput) else [next(reducers)]
                for block in output.combine(spilled) if spilled.files else ():
                    yield from ((key, output.name, block) for key in keys)
                continue
            for windows in map(map_windows, spilled.files):
                for key, buckets in self.partitions.items():
                    if len((part := windows.select(buckets)).item):
                        yield key, output.name, part.with_own_items().as_table()

    def _check_reading(self, values: Iterable[bytes]) -> _Notes:
        read = [streaming.decode_record(value, _ClickPiecesRead) for value in values]
        report = merge_reports(report for some in read for report in some.reports)
        report.check_bad_share(self.job.max_bad)
        found = {path: layout for some in read for path, layout in some.layouts.items()}
        return _Notes(
            reading=InputSummary.of(report, {path: found[path] for path in sorted(found)})
        )

    def _take_notes(self, notes: _Notes, report: PartitionReport) -> None:
        report.reading = notes.reading or report.reading
        if notes.place and notes.tally:
            (report.partition, report.partitions), report.tally = notes.place, notes.tally
        if notes.written:
            self.stdout.write(pa.decompress(notes.packed_lines, notes.written.size, "lz4"))
            report.written.add(notes.written)

    @contextmanager
    def _passes(self, sink: Sink) -> Iterator[Passes]:
        with streaming.task_folder() as folder, start_workers(1) as workers:
            tasks = Tasks(self.job, Budget(1, self.options.block_bytes), folder)
            yield Passes(tasks, workers, sink, self.status)
