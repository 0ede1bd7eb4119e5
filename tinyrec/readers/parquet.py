"""Parquet, read a range of row groups at a time. A row's number stands in for its line."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct

from tinyrec.readers.batch import BATCH_ROWS, RECORD, RecordBatch
from tinyrec.readers.columns import ColumnChoice, MissingColumnError
from tinyrec.readers.errors import InputError
from tinyrec.readers.files import is_compressed, open_bytes
from tinyrec.readers.report import PieceReport
from tinyrec.readers.values import join_cells, spell

MAGIC = b"PAR1"


class ParquetLayout(Struct, frozen=True, tag="parquet"):
    path: str
    names: dict[str, str]
    """By role."""
    row_groups: int

    @property
    def roles(self) -> set[str]:
        return set(self.names)

    def describe(self) -> str:
        return ", ".join(f"{role}={name}" for role, name in self.names.items())


def find_layout(path: str, choice: ColumnChoice) -> ParquetLayout:
    with _open(path) as file:
        schema, row_groups = file.schema_arrow, file.num_row_groups
    try:
        fields = {role: schema[index] for role, index in choice.resolve(schema.names).items()}
    except MissingColumnError as error:
        raise InputError(f"{path}: {error}") from None
    for role, field in fields.items():
        if pa.types.is_nested(field.type):
            raise InputError(f"{path}: {role}={field.name} holds {field.type}; flatten it first")
    return ParquetLayout(path, {role: field.name for role, field in fields.items()}, row_groups)


def read_batches(
    layout: ParquetLayout, row_groups: range, report: PieceReport, whole: bool
) -> Iterator[RecordBatch]:
    with _open(layout.path) as file:
        names = None if whole else list(layout.names.values())
        for rows in file.iter_batches(BATCH_ROWS, list(row_groups), names, use_threads=False):
            columns = {role: _plain(rows[name]) for role, name in layout.names.items()}
            if whole:
                columns[RECORD] = join_cells(list(map(_plain, rows.columns)))
            lines = report.lines + 1 + np.arange(len(rows))
            report.lines += len(rows)
            report.records += len(rows)
            yield RecordBatch(columns, lines)


def _plain(column: pa.Array) -> pa.Array:
    if isinstance(column, pa.ExtensionArray) or pa.types.is_nested(column.type):  # such as UUIDs
        return pa.array(list(map(spell, column.to_pylist())), pa.string())
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


@contextmanager
def _open(path: str) -> Iterator[Any]:
    import pyarrow.parquet  # slow to import, and most logs are text

    with ExitStack() as stack:
        source: Any = path
        if is_compressed(path):
            # Parquet is read from its end, and a compressed stream cannot go back.
            source = stack.enter_context(tempfile.TemporaryFile())
            with open_bytes(path) as (stream, _):
                shutil.copyfileobj(stream, source)
        try:
            yield stack.enter_context(
                pyarrow.parquet.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
            )
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(f"{path}: the Parquet file is cut short or damaged: {error}") from None
