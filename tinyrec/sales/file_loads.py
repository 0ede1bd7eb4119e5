"""Load files of sales: read and judge all of them, and only then write.

A load waits on disk, sorted by the start of each digest. Lines that are alike then come back
together, to be numbered in bounded memory. Each batch's keys lie close together too, so it
rewrites a narrow part of the database's index.
"""

import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from tinyrec.readers.inputs import FileKind, GivenFiles, InputFiles
from tinyrec.readers.pieces import disagreements
from tinyrec.readers.progress import Progress
from tinyrec.readers.report import Finding
from tinyrec.readers.sales import ROLES, WITHOUT, read_sales
from tinyrec.readers.times import TimeReader
from tinyrec.sales import ledger
from tinyrec.sales.identity import joined_keys, with_digests, with_keys, words_of
from tinyrec.sales.windows import DAY, HOUR
from tinyrec.storage.database.bulk import count_new
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import sales_keys
from tinyrec.storage.database.versions import migrate, stored_version

_SHELVES = 256
_HELD_ROWS = 500_000
BATCH_ROWS = 200_000


class Staging:
    def __init__(self, file: IO[bytes]) -> None:
        self.rows = 0
        self._file = file
        self._held: list[pa.Table] = []
        self._held_rows = 0
        self._shelves: list[list[tuple[int, int]]] = [[] for _ in range(_SHELVES)]
        self._schema: pa.Schema = None

    def add(self, sales: pa.Table) -> None:
        """They have digests, and no keys yet."""
        self._held.append(sales)
        self._held_rows += len(sales)
        self.rows += len(sales)
        if self._held_rows >= _HELD_ROWS:
            self._shelve()

    def batches(self) -> Iterator[pa.Table]:
        """Each usable sale once, with its key."""
        self._shelve()
        held: list[pa.RecordBatch] = []
        for number, shelf in enumerate(self._shelves, 1):
            for offset, size in shelf:
                self._file.seek(offset)
                held.append(pa.ipc.read_record_batch(self._file.read(size), self._schema))
            if held and (number == _SHELVES or sum(map(len, held)) >= BATCH_ROWS):
                sales, held = with_keys(pa.Table.from_batches(held)), []
                starts = range(0, len(sales), 2 * BATCH_ROWS)
                yield from (sales.slice(start, 2 * BATCH_ROWS) for start in starts)

    def _shelve(self) -> None:
        if not self._held_rows:
            return
        sales = pa.concat_tables(self._held).combine_chunks()
        self._held, self._held_rows, self._schema = [], 0, sales.schema
        shelves = (words_of(sales)[:, 0] >> 56).astype(np.uint8)
        [in_order] = sales.take(np.argsort(shelves, kind="stable")).to_batches()
        bounds = np.append(0, np.cumsum(np.bincount(shelves, minlength=_SHELVES))).tolist()
        for shelf, (start, end) in zip(self._shelves, pairwise(bounds), strict=True):
            if end > start:
                offset = self._file.tell()
                shelf.append((offset, self._file.write(in_order[start:end].serialize())))


class LoadedSales(Struct, kw_only=True):
    records: int = 0
    sales: int = 0
    """Usable ones, whether new or not."""
    returns: int = 0
    units: int = 0
    first: datetime | None = None
    last: datetime | None = None
    added: int = 0
    """In a dry run, those that would be."""
    dry_run: bool = False
    left_out: dict[str, int] = {}
    bad: dict[str, Finding] = {}
    doubts: dict[str, Finding] = {}
    hints: list[str] = []

    def count(self, sales: pa.Table) -> None:
        if not len(sales):
            return
        self.sales += len(sales)
        self.returns += pc.sum(pc.less(sales["quantity"], 0)).as_py()
        self.units += pc.sum(sales["quantity"]).as_py()
        span = pc.min_max(sales["minute"]).as_py()
        first, last = (datetime.fromtimestamp(60 * span[end], UTC) for end in ("min", "max"))
        self.first, self.last = min(first, self.first or first), max(last, self.last or last)


def load_sales(
    files: GivenFiles,
    times: TimeReader,
    database: Database,
    id_prefix: str = "",
    dry_run: bool = False,
) -> LoadedSales:
    """A load that is cut short is finished by running it again."""
    inputs = InputFiles(files, FileKind("sale", "Reading", ROLES, WITHOUT))
    loaded = LoadedSales(dry_run=dry_run)
    with tempfile.TemporaryFile(prefix="tinyrec-sales-") as file:
        staging = Staging(file)
        for source, batch, piece_report in inputs.batches(whole=True):
            sales = with_digests(read_sales(batch, times, id_prefix, piece_report), source)
            staging.add(sales)
            loaded.count(sales.select(["minute", "quantity"]).filter(sales["usable"]))
        loaded.added = (_count_new if dry_run else _write)(staging, database, files.progress)
    report = inputs.report
    loaded.records, loaded.left_out = report.records, report.left_out
    loaded.bad, loaded.doubts = report.bad, report.doubts
    loaded.hints = disagreements(inputs.layouts, WITHOUT) + _hints(loaded)
    return loaded


def _write(staging: Staging, database: Database, progress: Progress) -> int:
    migrate(database)
    progress.begin("Storing", staging.rows)
    added = 0
    for sales in staging.batches():
        with database.writing() as connection:
            added += len(ledger.append(connection, sales))
        progress.advance(len(sales))
    return added


def _count_new(staging: Staging, database: Database, progress: Progress) -> int:
    if not stored_version(database):
        return sum(map(len, staging.batches()))
    progress.begin("Comparing", staging.rows)
    new = 0
    for sales in staging.batches():
        with database.reading() as connection:
            new += count_new(connection, sales_keys, joined_keys(sales))
        progress.advance(len(sales))
    return new


def _hints(loaded: LoadedSales) -> list[str]:
    assert loaded.last
    minutes_ago, last = (time.time() - loaded.last.timestamp()) / 60, f"{loaded.last:%FT%RZ}"
    if minutes_ago < -HOUR / 4:
        return [f"Sales run until {last}, and count only once their time comes. Check --timezone."]
    if minutes_ago > DAY:
        return [f"All are over a day old. To see ranks as they were: tinyrec serve --now {last}"]
    return []
