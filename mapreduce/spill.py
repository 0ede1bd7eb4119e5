"""A job's files on disk: a folder that outlives no job, and tables within it."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa

from mapreduce.arrays import bucket_rows

_PREFIX = "tinyrec-spill-"


@contextmanager
def spill_folder(parent: Path) -> Iterator[Path]:
    """Make a folder and hold a lock on it. Unlocked ones were left by killed jobs, and go."""
    parent.mkdir(parents=True, exist_ok=True)
    for abandoned in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(abandoned):
            shutil.rmtree(abandoned)
    # The folder gets its name only once locked, so that no other job takes it for abandoned.
    unnamed = Path(tempfile.mkdtemp(prefix=".", dir=parent))
    with _locked(unnamed):
        folder = unnamed.rename(parent / f"{_PREFIX}{unnamed.name[1:]}")
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def write_table(path: Path, table: pa.Table) -> None:
    with pa.OSFile(str(path), "wb") as file:
        write_stream(file, table)


def write_stream(file: pa.NativeFile, table: pa.Table, compression: str | None = None) -> None:
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pa.ipc.new_stream(file, table.schema, options=options) as writer:
        writer.write_table(table)


def map_table(path: Path) -> pa.Table:
    """Pages are read only when touched, and count as memory until the table is dropped."""
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_stream(file).read_all()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def rows_in(files: list[Path], buckets: range) -> Iterator[pa.Table]:
    """The rows of a range of buckets, from tables that are sorted by their `bucket` column."""
    for block in map(map_table, files):
        rows = bucket_rows(block["bucket"].chunk(0).to_numpy(), buckets)
        if rows.stop > rows.start:
            # Copied, so that the rest of the file's pages are let go.
            columns = [pa.concat_arrays(column[rows].chunks) for column in block.columns]
            yield pa.table(columns, schema=block.schema)
