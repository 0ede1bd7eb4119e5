"""The rows that a job wrote to a folder: `part-*` files of `hbase_schema.lines`."""

import zlib
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct, field

from hbase_schema.lines import LinesChecksum, as_lines, batches_in
from hbase_schema.rows import RowBatch
from mapreduce.hadoop import files
from tinyrec.readers.errors import InputError
from tinyrec.readers.progress import Progress

ROWS_PREFIX, REPORT_PREFIX = "part-", "_report-"


class Written(Struct):
    rows: dict[str, int] = field(default_factory=dict)
    """By table."""
    size: int = 0
    checksum: int = 0
    """As `LinesChecksum` gives it. It is 0 in the output of releases that made none."""

    def lines_of(self, batch: RowBatch) -> bytes:
        """The batch as lines, which are counted as written."""
        lines = as_lines(batch)
        self.add(Written({batch.table: len(batch.keys)}, len(lines), zlib.crc32(lines)))
        return lines

    def add(self, more: "Written") -> None:
        self.rows = dict(Counter(self.rows) + Counter(more.rows))
        self.size += more.size
        self.checksum += more.checksum


@dataclass(frozen=True)
class RowFolder:
    folder: str
    written: Written

    @property
    def glob(self) -> str:
        return f"{files.literal(files.as_uri(self.folder))}/{ROWS_PREFIX}*"

    def batches(self, progress: Progress) -> Iterator[RowBatch]:
        progress.begin("Loading rows", sum(self.written.rows.values()))
        try:
            for batch in batches_in(self._lines()):
                yield batch
                progress.advance(len(batch.keys))
        except ValueError as error:
            raise InputError(f"{self.folder}: a {ROWS_PREFIX}* file is damaged ({error})") from None

    def check(self) -> None:
        """Raise InputError if a byte has changed. HDFS makes that check itself."""
        if self.written.checksum and not files.is_remote(self.folder):
            deque(self._lines(), maxlen=0)

    def _lines(self) -> Iterator[bytes]:
        checksum = LinesChecksum()
        yield from checksum.passing(files.read_lines(self.folder, f"{ROWS_PREFIX}*"))
        if self.written.checksum not in (0, checksum.value):
            raise InputError(
                f"{self.folder}: a {ROWS_PREFIX}* file is damaged (its checksum is not the job's). "
                "Copy it again, or build again"
            )
