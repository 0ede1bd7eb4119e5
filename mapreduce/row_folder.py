"""The rows that a job wrote to a folder: `part-*` files of `hbase_schema.lines`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct, field

from hbase_schema.lines import as_lines, batches_in
from hbase_schema.rows import RowBatch
from mapreduce.hadoop import files
from readers.errors import InputError
from readers.progress import Progress

ROWS_PREFIX, REPORT_PREFIX = "part-", "_report-"


class Written(Struct):
    rows: dict[str, int] = field(default_factory=dict)
    """By table."""
    size: int = 0

    def lines_of(self, batch: RowBatch) -> bytes:
        """The batch as lines, which are counted as written."""
        lines = as_lines(batch)
        self.add(Written({batch.table: len(batch.keys)}, len(lines)))
        return lines

    def add(self, more: "Written") -> None:
        self.rows = dict(Counter(self.rows) + Counter(more.rows))
        self.size += more.size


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
            for batch in batches_in(files.read_lines(self.folder, f"{ROWS_PREFIX}*")):
                yield batch
                progress.advance(len(batch.keys))
        except ValueError as error:
            raise InputError(f"{self.folder}: a {ROWS_PREFIX}* file is damaged ({error})") from None
