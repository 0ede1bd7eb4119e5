"""The click job as two mrjob steps, on the same passes as the local driver.

A key is a range of buckets. A value is a letter that says what it is, and then a whole block. A
reducer spills its blocks and works through them in bounded memory, so the number of reducers
decides only the time. Tasks leave nothing but their output, so any of them may run twice.
"""

import base64
import io
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import pyarrow as pa
from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob
from mrjob.protocol import BytesProtocol, BytesValueProtocol
from mrjob.step import MRStep

from hbase_schema.rows import RowBatch
from mapreduce.arrays import bucket_rows
from mapreduce.budget import Budget
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.output import REPORT_PREFIX, PartitionReport, Written
from mapreduce.clicks.passes import Passes, Tasks, keep_freed_memory
from mapreduce.clicks.reading import Reading
from mapreduce.clicks.splits import Split, pieces_of
from mapreduce.clicks.stages import map_clicks
from mapreduce.clicks.tally import Tally, total
from mapreduce.clicks.window_files import map_windows
from mapreduce.hadoop import files
from mapreduce.hadoop.script import write_script
from mapreduce.hadoop.shuffle import decode_table, encode_table, partition_keys
from mapreduce.packing import Sink
from mapreduce.workers import start_workers
from readers.pieces import Layout
from readers.report import PieceReport, merge_reports

STAGES = ("Reading and grouping by user", "Counting degrees")

_CLICKS, _LAST_DAY, _WINDOWS, _NOTES = b"C", b"D", b"W", b"N"
_READING_KEY = b"-reading"  # sorts first, so too many bad records fail the job at once
_MAP_BLOCK_BYTES = 16 << 20
_Line = tuple[bytes, bytes]


class _PiecesRead(msgspec.Struct):
    reports: list[PieceReport]
    layouts: dict[str, Layout]


class _Notes(msgspec.Struct):
    """What the first step hands on for the output."""

    place: tuple[int, int] | None = None
    """The partition's number, and how many there are."""
    reading: Reading | None = None
    tally: Tally | None = None
    written: Written | None = None
    packed_lines: bytes = b""


class StreamingClickJob(MRJob):  # type: ignore[misc]
    INPUT_PROTOCOL = BytesValueProtocol
    INTERNAL_PROTOCOL = BytesProtocol
    JOBCONF: ClassVar[dict[str, object]] = {
        "mapreduce.input.fileinputformat.input.dir.recursive": "true",
        "mapreduce.output.fileoutputformat.compress": "false",
        # Settings reach a task as environment variables, which the list of inputs could overflow.
        "stream.jobconf.truncate.limit": 20_000,
        # Java takes the encoding of file names from the locale.
        "mapreduce.map.env.LC_ALL": "C.UTF-8",
        "mapreduce.reduce.env.LC_ALL": "C.UTF-8",
    }

    job: ClassVar[ClickJob]
    script: ClassVar[str]

    @classmethod
    def packed(cls, job: ClickJob, script: Path) -> type["StreamingClickJob"]:
        """The job that the script at that path runs."""
        return type(cls.__name__, (cls,), {"job": job, "script": str(script)})

    @classmethod
    def mr_job_script(cls) -> str:
        return cls.script

    def configure_args(self) -> None:
        super().configure_args()
        self.add_passthru_arg(
            "--block-bytes", type=int, default=32 << 20, help="a task works in ten times this"
        )

    def load_args(self, args: list[str]) -> None:
        """mrjob's simulators hand paths as typed to tasks, which run in other folders."""
        super().load_args(args)
        if (options := self.options).runner != "hadoop":
            options.args = [str(Path(files.local_path(path)).absolute()) for path in options.args]
            options.output_dir = options.output_dir and str(Path(options.output_dir).absolute())

    def steps(self) -> list[Any]:
        return [
            MRStep(mapper_init=self.read, reducer=self.by_user),
            MRStep(reducer_init=self.begin_report, reducer=self.by_item, reducer_final=self.report),
        ]

    def read(self) -> Iterator[_Line]:
        """It takes the whole split at once: a call for each line would cost more than parsing."""
        uri, start = (jobconf_from_env(f"mapreduce.map.input.{n}") for n in ("file", "start"))
        split, log = Split(uri, int(start), self.stdin), self.job.log
        block_bytes = min(self.options.block_bytes, _MAP_BLOCK_BYTES)
        reports: list[PieceReport] = []
        last_day = -1
        with _task_folder() as folder, pieces_of(split, log, folder) as (pieces, offset):
            for block in map_clicks(pieces, log, block_bytes, reports, self._status.advance):
                last_day = max(last_day, int(block["day"].to_numpy().max()))
                for key, buckets in self._partitions.items():
                    if len(part := block[bucket_rows(block["bucket"].to_numpy(), buckets)]):
                        yield key, _CLICKS + encode_table(part)
        # `--days` counts back from the last day of all the input, so every reducer must hear of it.
        for key in self._partitions:
            yield key, b"%s%d" % (_LAST_DAY, last_day)
        for report in reports:
            report.start += offset
        yield _READING_KEY, _encode(_PiecesRead(reports, {p.path: p.layout for p in pieces}))

    def by_user(self, key: bytes, values: Iterable[bytes]) -> Iterator[_Line]:
        if key == _READING_KEY:
            yield next(iter(self._partitions)), _NOTES + _encode(self._check_reading(values))
            return
        last_days = []

        def blocks() -> Iterator[pa.Table]:
            for value in values:
                if value.startswith(_LAST_DAY):
                    last_days.append(int(value[1:]))
                else:
                    yield decode_table(memoryview(value)[1:])

        def hand_on(batch: RowBatch) -> None:
            written = Written()
            packed = pa.compress(written.lines_of(batch), "lz4", asbytes=True)
            notes = _Notes(written=written, packed_lines=packed)
            self.stdout.write(b"%s\t%s%s\n" % (key, _NOTES, _encode(notes)))

        with self._passes(hand_on) as passes:
            passes.tasks.add_clicks(blocks())
            tally = total(passes.reduce_users(max(last_days)))
            for windows in map(map_windows, passes.tasks.files("windows")):
                for item_key, buckets in self._partitions.items():
                    if len((part := windows.select(buckets)).item):
                        yield item_key, _WINDOWS + encode_table(part.with_own_items().as_table())
        place = list(self._partitions).index(key), len(self._partitions)
        yield key, _NOTES + _encode(_Notes(place=place, tally=tally))

    def begin_report(self) -> None:
        self._report = io.BytesIO()

    def by_item(self, _: bytes, values: Iterable[bytes]) -> None:
        """Rows go straight to the output, a batch at a time."""
        report = PartitionReport(partition=0, partitions=0, job=self.job)
        with self._passes(lambda b: self.stdout.write(report.written.lines_of(b))) as passes:
            for value in values:
                if value.startswith(_WINDOWS):
                    passes.tasks.add_windows(decode_table(memoryview(value)[1:]))
                else:
                    self._take_notes(_decode(value[1:], _Notes), report)
            report.tally = total([report.tally, *passes.reduce_items()])
        report.write_to(self._report)

    def report(self) -> None:
        """Hadoop commits a file in the task's own folder with the task's output, or not at all."""
        if content := self._report.getvalue():
            folder = jobconf_from_env("mapreduce.task.output.dir")
            number = int(jobconf_from_env("mapreduce.task.partition"))
            files.write_file(f"{folder}/{REPORT_PREFIX}{number:05d}", content)

    def _check_reading(self, values: Iterable[bytes]) -> _Notes:
        read = [_decode(value, _PiecesRead) for value in values]
        report = merge_reports(report for some in read for report in some.reports)
        report.check_bad_share(self.job.max_bad)
        found = {path: layout for some in read for path, layout in some.layouts.items()}
        return _Notes(reading=Reading.of(report, {path: found[path] for path in sorted(found)}))

    def _take_notes(self, notes: _Notes, report: PartitionReport) -> None:
        report.reading = notes.reading or report.reading
        if notes.place and notes.tally:
            (report.partition, report.partitions), report.tally = notes.place, notes.tally
        if notes.written:
            self.stdout.write(pa.decompress(notes.packed_lines, notes.written.size, "lz4"))
            report.written.add(notes.written)

    @contextmanager
    def _passes(self, sink: Sink) -> Iterator[Passes]:
        with _task_folder() as folder, start_workers(1) as workers:
            tasks = Tasks(self.job, Budget(1, self.options.block_bytes), folder)
            yield Passes(tasks, workers, sink, self._status)

    @cached_property
    def _partitions(self) -> dict[bytes, range]:
        return partition_keys(int(jobconf_from_env("mapreduce.job.reduces", 1)))

    @cached_property
    def _status(self) -> "_Status":
        return _Status(self.set_status)


class _Status:
    """Hadoop ends a task that it has not heard from in ten minutes."""

    def __init__(self, set_status: Callable[[str], None]) -> None:
        self._set_status = set_status
        self._stage, self._said_at = "Reading", time.monotonic()

    def begin(self, stage: str, total: int) -> None:
        self._stage = stage

    def advance(self, amount: int) -> None:
        if time.monotonic() - self._said_at > 10:
            self._said_at = time.monotonic()
            self._set_status(self._stage)


def pack_job(job: ClickJob, script: Path) -> type[StreamingClickJob]:
    write_script(script, __name__, msgspec.json.encode(job))
    return StreamingClickJob.packed(job, script)


def run_script(settings: bytes) -> None:
    keep_freed_memory()
    job = msgspec.json.decode(settings, type=ClickJob)
    StreamingClickJob.packed(job, Path(sys.argv[0]).absolute()).run()


@contextmanager
def _task_folder() -> Iterator[Path]:
    """YARN puts a task's own folder on a data disk, and removes it even if the task is killed."""
    with tempfile.TemporaryDirectory(prefix="tinyrec-task-", dir=Path.cwd()) as folder:
        yield Path(folder)


def _encode(record: msgspec.Struct) -> bytes:
    return base64.b64encode(msgspec.msgpack.encode(record))


def _decode(value: bytes, kind: Any) -> Any:
    return msgspec.msgpack.decode(base64.b64decode(value), type=kind)
