"""A finished job's folder, which `tinyrec load` takes. This is a stored format.

Rows are in `part-*`, as `hbase_schema.lines`. What was counted is in `_report-*`, a JSON line for
each partition, so that the summary can be had without reading any row.
"""

from dataclasses import dataclass
from pathlib import PurePath
from typing import IO

import msgspec
from msgspec import Struct, field

from hbase_schema.rows import FORMAT
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.summary import ClickSummary, InputSummary
from mapreduce.clicks.tally import ClickTally, total
from mapreduce.hadoop import files
from mapreduce.row_folder import REPORT_PREFIX, ROWS_PREFIX, RowFolder, Written
from tinyrec.readers.errors import InputError

_VERSION = 1


class PartitionReport(Struct, kw_only=True):
    version: int = _VERSION
    format: int
    partition: int
    partitions: int
    job: ClickJob
    reading: InputSummary | None = None
    """In one partition."""
    tally: ClickTally = field(default_factory=ClickTally)
    written: Written = field(default_factory=Written)

    @classmethod
    def empty(cls, job: ClickJob) -> "PartitionReport":
        """That of a job with one partition, until it is told its place."""
        return cls(format=FORMAT, partition=0, partitions=1, job=job.as_recorded)

    def write_to(self, file: IO[bytes]) -> None:
        file.write(msgspec.json.encode(self) + b"\n")


@dataclass(frozen=True)
class JobOutput:
    rows: RowFolder
    job: ClickJob
    summary: ClickSummary
    mappings: list[str]

    @classmethod
    def open(cls, folder: str) -> "JobOutput":
        """Refuse a folder that is not the whole of one job's output."""
        sizes = {PurePath(file.path).name: file.size for file in files.files_in(folder)}
        if not any(name.startswith(REPORT_PREFIX) for name in sizes):
            raise InputError(
                f"{folder}: holds no {REPORT_PREFIX}* file, so is not a finished job's output. "
                "`tinyrec build --output` writes one"
            )
        parts = [_decode(line, folder) for line in files.read_lines(folder, f"{REPORT_PREFIX}*")]
        numbers = sorted(part.partition for part in parts)
        if not parts or numbers != list(range(parts[0].partitions)):
            raise InputError(f"{folder}: some of the job's {REPORT_PREFIX}* files are missing")
        written = Written()
        for part in parts:
            written.add(part.written)
        size = sum(size for name, size in sizes.items() if name.startswith(ROWS_PREFIX))
        if size != written.size:
            raise InputError(
                f"{folder}: its {ROWS_PREFIX}* files hold {size:,} bytes, and the job wrote "
                f"{written.size:,}. Copy it again"
            )
        reading, first = next(part.reading for part in parts if part.reading), parts[0]
        summary = reading.summary(total(part.tally for part in parts), first.job)
        return cls(RowFolder(folder, written), first.job, summary, reading.mappings)


class _Versions(Struct):
    version: int
    format: int = FORMAT


def _decode(line: bytes, folder: str) -> PartitionReport:
    try:
        versions = msgspec.json.decode(line, type=_Versions)
        if versions.version > _VERSION or versions.format > FORMAT:
            raise InputError(f"{folder}: was written by a later tinyrec; upgrade to load it")
        return msgspec.json.decode(line, type=PartitionReport)
    except msgspec.DecodeError as error:
        raise InputError(f"{folder}: a {REPORT_PREFIX}* file is damaged ({error})") from None
