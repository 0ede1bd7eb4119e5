"""Prepared logs: events and orders that are checked already, written out for a build's tasks.

They are Parquet files with a suffix of their own, and a user's options do not apply to them.
"""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from tinyrec.readers.pieces import Piece

SUFFIX = ".tinyrec-log"
SCHEMA = pa.schema(
    {
        **dict.fromkeys(("user", "shop", "item"), pa.string()),
        "time": pa.timestamp("us", "UTC"),
        "kind": pa.int8(),
        "is_stored": pa.bool_(),
    }
)
"""`kind` is that of a history. What `is_stored` is in the database, which keeps its own history."""
Row = tuple[str, str | bytes, str | bytes, int, int, bool]
_ROWS_IN_A_FILE = 1 << 17


def is_prepared(name: str | Path) -> bool:
    return str(name).endswith(SUFFIX)


class PreparedLog:
    """Files in a folder, each small enough for one task."""

    def __init__(self, folder: Path) -> None:
        self.paths: list[Path] = []
        self._folder = folder
        self._held: list[Row] = []

    def add(self, rows: list[Row]) -> None:
        self._held += rows
        if len(self._held) >= _ROWS_IN_A_FILE:
            self.flush()

    def flush(self) -> None:
        if self._held:
            self.paths.append(path := self._folder / f"{len(self.paths):05d}{SUFFIX}")
            columns = list(map(list, zip(*self._held, strict=True)))
            pyarrow.parquet.write_table(pa.table(columns, SCHEMA), path)
            self._held = []


def read_prepared(piece: Piece) -> Iterator[pa.Table]:
    with pyarrow.parquet.ParquetFile(piece.layout.shape.file.path) as file:
        for group in range(piece.start, piece.end):
            table = file.read_row_group(group, use_threads=False)
            yield table.set_column(3, "time", table["time"].cast(pa.int64()))
