"""What every streaming job has: lines that are whole blocks, and a script that is all its code."""

import base64
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice, pairwise, product
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec
import pyarrow as pa
from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob
from mrjob.protocol import BytesProtocol, BytesValueProtocol

from mapreduce.arrays import BUCKETS, bucket_rows
from mapreduce.hadoop import files
from mapreduce.hadoop.splits import InputSplit
from mapreduce.row_folder import REPORT_PREFIX
from mapreduce.spill import write_stream
from mapreduce.workers import keep_freed_memory

_BASE_31_DIGITS = range(ord("@"), ord("@") + 31)

SCRIPT_NAME = "tinyrec-job.pyz"

_PACKAGES = ("hbase_schema", "mapreduce", "tinyrec/ranking", "tinyrec/readers")
_MAIN = """\
from mapreduce.hadoop.failures import reporting_failure
from mapreduce.library_settings import tune_libraries

with reporting_failure():
    tune_libraries()
    from {module} import {name}

    {name}.run_script({settings!r})
"""

Line = tuple[bytes, bytes]

READING_KEY = b"-reading"  # sorts first, so too many bad records fail the job at once
MAP_BLOCK_BYTES = 16 << 20


def partition_keys(reducers: int) -> dict[bytes, range]:
    """Hadoop hashes text as a number in base 31, so these consecutive keys get a reducer each.

    Only speed rests on that.
    """
    partitions = min(reducers, BUCKETS)
    keys = map(bytes, islice(product(_BASE_31_DIGITS, repeat=4), partitions))
    bounds = [BUCKETS * number // partitions for number in range(partitions + 1)]
    return {key: range(*span) for key, span in zip(keys, pairwise(bounds), strict=True)}


def encode_table(table: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    write_stream(buffer, table, compression="lz4")
    return base64.b64encode(buffer.getvalue())


def decode_table(value: bytes | memoryview) -> pa.Table:
    return pa.ipc.open_stream(base64.b64decode(value)).read_all()


def write_script(path: Path, job_class: type, settings: bytes, attached: Sequence[Path]) -> None:
    """The script calls the class's `run_script` with the settings."""
    root = Path(__file__).parents[2]
    main = _MAIN.format(module=job_class.__module__, name=job_class.__name__, settings=settings)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr("__main__.py", main)
        archive.write(root / "tinyrec/__init__.py", "tinyrec/__init__.py")
        for file in attached:
            archive.write(file, file.name, zipfile.ZIP_STORED)
        for package in _PACKAGES:
            for source in sorted((root / package).rglob("*.py")):
                archive.write(source, source.relative_to(root))


class StreamingJob(MRJob):  # type: ignore[misc]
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

    STAGES: ClassVar[tuple[str, ...]]
    """What to call each step."""
    SETTINGS: ClassVar[type[msgspec.Struct]]
    """The type of `job`."""

    script: ClassVar[str]

    @classmethod
    def pack(cls, job: msgspec.Struct, script: Path, attached: Sequence[Path] = ()) -> type[Self]:
        """Write the job as a script at that path, with files that its tasks can `unpack`."""
        write_script(script, cls, msgspec.json.encode(job), attached)
        return cls._packed(job, script)

    @classmethod
    def run_script(cls, settings: bytes) -> None:
        keep_freed_memory()
        job = msgspec.json.decode(settings, type=cls.SETTINGS)
        cls._packed(job, Path(sys.argv[0]).absolute()).run()

    @classmethod
    def _packed(cls, job: msgspec.Struct, script: Path) -> type[Self]:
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

    @property
    def split(self) -> InputSplit:
        """A mapper takes it whole: a call for each line would cost more than parsing."""
        uri, start = (jobconf_from_env(f"mapreduce.map.input.{n}") for n in ("file", "start"))
        return InputSplit(uri, int(start), self.stdin)

    def unpack(self, name: str, folder: Path) -> None:
        """Put the attached file of that name in the folder, if there is one."""
        with zipfile.ZipFile(self.script) as archive:
            if name in archive.namelist():
                archive.extract(name, folder)

    def lines_of(self, block: pa.Table, label: bytes) -> Iterator[Line]:
        """Cut a block that is sorted by bucket into a line for each partition."""
        for key, buckets in self.partitions.items():
            if len(part := block[bucket_rows(block["bucket"].to_numpy(), buckets)]):
                yield key, label + encode_table(part)

    def write_report(self, content: bytes) -> None:
        """Hadoop commits a file in the task's own folder with the task's output, or not at all."""
        if content:
            folder = jobconf_from_env("mapreduce.task.output.dir")
            number = int(jobconf_from_env("mapreduce.task.partition"))
            files.write_file(f"{folder}/{REPORT_PREFIX}{number:05d}", content)

    @cached_property
    def partitions(self) -> dict[bytes, range]:
        return partition_keys(int(jobconf_from_env("mapreduce.job.reduces", 1)))

    @cached_property
    def status(self) -> "Status":
        return Status(self.set_status)


Pack = Callable[[Path], type[StreamingJob]]
"""Writes a job's script at a path, and gives the job that it runs."""


class Status:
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


@contextmanager
def task_folder() -> Iterator[Path]:
    """YARN puts a task's own folder on a data disk, and removes it even if the task is killed."""
    with tempfile.TemporaryDirectory(prefix="tinyrec-task-", dir=Path.cwd()) as folder:
        yield Path(folder)


def encode_record(record: msgspec.Struct) -> bytes:
    return base64.b64encode(msgspec.msgpack.encode(record))


def decode_record(value: bytes, kind: Any) -> Any:
    return msgspec.msgpack.decode(base64.b64decode(value), type=kind)
