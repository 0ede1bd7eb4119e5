"""Parquet, read a range of row groups at a time. A row's number stands in for its line."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from numpy.typing import NDArray

from tinyrec.readers.batch import BATCH_ROWS, RECORD, RecordBatch
from tinyrec.readers.columns import ColumnChoice, ColumnMapping
from tinyrec.readers.errors import InputError
from tinyrec.readers.files import DataFile, open_bytes
from tinyrec.readers.shapes.request import LIST, ColumnRequest, name_of_path
from tinyrec.readers.values import join_cells, spell

MAGIC = b"PAR1"
_SAMPLE_ROWS = 1024


class Parquet(Struct, frozen=True, tag="parquet"):
    file: DataFile
    paths: dict[str, tuple[str, ...]]
    """By name."""
    row_groups: int

    @property
    def names(self) -> list[str]:
        return list(self.paths)


def find_columns(file: DataFile, choice: ColumnChoice) -> tuple[Parquet, ColumnMapping]:
    with _open(file) as opened:
        schema, row_groups = opened.schema_arrow, opened.num_row_groups
    paths = {name_of_path(path): path for path in _paths((), pa.struct(schema))}
    nested = {name for name, path in paths.items() if len(path) > 1}
    return Parquet(file, paths, row_groups), choice.resolve(list(paths), nested)


def _paths(path: tuple[str, ...], kind: pa.DataType) -> Iterator[tuple[str, ...]]:
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _paths((*path, field.name), field.type)
    elif isinstance(kind, pa.ListType | pa.LargeListType) and pa.types.is_struct(kind.value_type):
        yield from _paths((*path, LIST), kind.value_type)
    else:
        yield path


def read_batches(
    shape: Parquet, start: int, end: int, request: ColumnRequest
) -> Iterator[RecordBatch]:
    paths = {name: shape.paths.get(name, (name,)) for name in request.roles}
    tops = None if request.whole else list({path[0] for path in paths.values()})
    report, size = request.report, _SAMPLE_ROWS if request.is_sample else BATCH_ROWS
    with _open(shape.file) as file:
        for rows in file.iter_batches(size, list(range(start, end)), tops, use_threads=False):
            records, has_entry = np.arange(len(rows)), np.ones(len(rows), bool)
            columns = {}
            for name, path in paths.items():
                column = rows[path[0]]
                for depth, step in enumerate(path[1:], 2):
                    if step != LIST:
                        column = pc.struct_field(column, [step])
                    elif name_of_path(path[:depth]) == request.entries:
                        column, records, has_entry = _entries(column)
                    else:
                        entries, owners, _ = _entries(column)
                        column = entries.take(np.unique(owners, return_index=True)[1])
                columns[name] = _plain(column)
            if request.whole:
                columns[RECORD] = join_cells(list(map(_plain, rows.columns)))
            columns |= {
                n: its.take(records) for n, its in columns.items() if len(its) < len(records)
            }
            batch = RecordBatch(columns, report.lines + 1 + records)
            report.lines += len(rows)
            report.records += len(rows)
            yield batch.keeping(has_entry, "no items", report) if request.needs_entries else batch


def _entries(lists: pa.Array) -> tuple[pa.Array, NDArray[np.intp], NDArray[np.bool_]]:
    """Every entry, its list's row, and whether it is real: an empty list gives one that is null."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    owners = np.repeat(np.arange(len(lists)), np.maximum(lengths, 1))
    is_real = lengths[owners] > 0
    return lists.flatten().take(pa.array(np.cumsum(is_real) - 1, mask=~is_real)), owners, is_real


def _plain(column: pa.Array) -> pa.Array:
    if isinstance(column, pa.ExtensionArray) or pa.types.is_nested(column.type):  # such as UUIDs
        return pa.array(list(map(spell, column.to_pylist())), pa.string())
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


@contextmanager
def _open(file: DataFile) -> Iterator[Any]:
    import pyarrow.parquet  # slow to import, and most logs are text

    with ExitStack() as stack:
        source: Any = file.path
        if file.is_packed:
            # Parquet is read from its end, and a compressed stream cannot go back.
            source = stack.enter_context(tempfile.TemporaryFile())
            with open_bytes(file.path, file.member) as (stream, _):
                shutil.copyfileobj(stream, source)
        try:
            yield stack.enter_context(
                pyarrow.parquet.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
            )
        except (pa.ArrowInvalid, OSError) as error:
            cause = f"the Parquet file is cut short or damaged: {error}"
            raise InputError(f"{file.name}: {cause}") from None
