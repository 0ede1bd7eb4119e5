"""Tell what each file holds, cut it into pieces that can be read apart, and read a piece."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import chain, islice, pairwise
from pathlib import Path, PurePath
from typing import Protocol

import numpy as np
import pyarrow.compute as pc
from msgspec import Struct

from tinyrec.readers import csv_layout, csv_records, json_layout, json_records, parquet
from tinyrec.readers.batch import EventChoice, RecordBatch
from tinyrec.readers.columns import ColumnChoice
from tinyrec.readers.csv_layout import CsvLayout
from tinyrec.readers.errors import InputError
from tinyrec.readers.files import is_compressed, open_bytes
from tinyrec.readers.json_layout import JsonLayout
from tinyrec.readers.parquet import ParquetLayout
from tinyrec.readers.report import PieceReport
from tinyrec.readers.text import Advance, LineBlock, TextFile, next_line_start, read_blocks
from tinyrec.readers.values import as_bytes

Layout = JsonLayout | CsvLayout | ParquetLayout

_HEAD_BYTES = 64 << 10
_LINES_SEARCHED = 20
# Not a GUID in braces, and not JSON inside a quoted CSV value, whose quotes are doubled.
_OPENS_OBJECT = re.compile(rb'\s*\{\s*"[^"]')
_BLOCKS_SEARCHED_FOR_KEYS = 1024

Layouts = Mapping[str, Layout] | Mapping[Path, Layout]
Without = Mapping[str, str]
"""For each role that a file may lack, what follows if it does."""


class Piece(Struct, frozen=True):
    layout: Layout
    path: str
    start: int
    end: int
    """A byte offset in text, a row group in Parquet."""
    size: int
    """Bytes on disk."""


class Format(Protocol):
    def layout_of(self, path: Path) -> Layout | None:
        """Raise InputError for a file that is not of this format. An empty file has no layout."""


def find_layout(path: Path, choice: ColumnChoice, encoding: str | None) -> Layout | None:
    """Go by what a file holds, whatever its name. An empty file has no layout."""
    head = head_of(path)
    if head.startswith(parquet.MAGIC):
        return parquet.find_layout(str(path), choice)
    with opened_text(path, head, encoding) as (file, first, blocks):
        if first is None:
            return None
        if _is_json(_start(first)):
            searched = islice(chain([first], blocks), _BLOCKS_SEARCHED_FOR_KEYS)
            return json_layout.find_layout(file, searched, choice)
        return csv_layout.find_layout(file, first, choice)


@contextmanager
def opened_text(
    path: Path, head: bytes, encoding: str | None
) -> Iterator[tuple[TextFile, LineBlock | None, Iterator[LineBlock]]]:
    """Yield a file of lines, its first block that is not blank, and the blocks after that."""
    ends_lines_with_cr = b"\r" in head and b"\n" not in head
    file = TextFile(str(path), encoding or ("utf-8" if ends_lines_with_cr else None))
    unused = PieceReport(path=file.path, start=0)
    size = path.stat().st_size
    with closing(read_blocks(file, 0, size, _HEAD_BYTES, unused, lambda _: None)) as blocks:
        if first := next((block for block in blocks if block.text.strip()), None):
            _check_start(path, _start(first))
        elif unused.bad:
            raise InputError(f"{path}: its {next(iter(unused.bad))}; save one record a line")
        yield file, first, blocks


def cut(path: Path, layout: Layout, piece_bytes: int) -> list[Piece]:
    size = path.stat().st_size
    count = 1 if is_compressed(str(path)) else -(-size // piece_bytes)
    if isinstance(layout, ParquetLayout):
        end = layout.row_groups
        starts = {end * index // count for index in range(count)}
    else:
        end = size
        offsets = [size * index // count for index in range(1, count)]
        starts = {0, *(_record_starts(layout, offsets) if layout.file.splittable else [])}
    bounds = sorted({start for start in starts if start < end} | {end})
    return [
        Piece(layout, str(path), start, stop, size * stop // end - size * start // end)
        for start, stop in pairwise(bounds)
    ]


def read_batches(
    piece: Piece, events: EventChoice, report: PieceReport, advance: Advance, whole: bool = False
) -> Iterator[RecordBatch]:
    """Yield the piece's rows, less those of unwanted events. `whole` adds the column RECORD."""
    layout = piece.layout
    if isinstance(layout, ParquetLayout):
        for batch in parquet.read_batches(layout, range(piece.start, piece.end), report, whole):
            yield _wanted(batch, events, report)
        advance(piece.size)
        return
    block_bytes = (json_records if isinstance(layout, JsonLayout) else csv_records).BLOCK_BYTES
    blocks = read_blocks(layout.file, piece.start, piece.end, block_bytes, report, advance)
    if isinstance(layout, JsonLayout):
        yield from json_records.read_batches(layout, blocks, events, report, whole)
    else:
        for batch in csv_records.read_batches(layout, blocks, report, whole):
            yield _wanted(batch, events, report)


def head_of(path: Path) -> bytes:
    with open_bytes(str(path)) as (stream, _):
        return stream.read(_HEAD_BYTES)


def _start(first: LineBlock) -> bytes:
    return first.text.lstrip()


def _check_start(path: Path, text: bytes) -> None:
    if text.startswith(b"SQLite format 3\0"):
        raise InputError(f"{path}: is a database, not a log; name only the logs")
    if b"\0" in text[:16] or text.startswith(b"\x1f\x8b"):
        raise InputError(
            f"{path}: is not UTF-8 text. For UTF-16, pass --encoding utf-16. Unpack a tar "
            "or zip file, end a compressed file's name in .gz or .bz2, and save a workbook as CSV"
        )
    line, _, rest = text.partition(b"\n")
    is_one_odd_line = line.rstrip().endswith(b"]") and _OPENS_OBJECT.match(rest)
    if text.startswith(b"[") and text[1:].lstrip().startswith(b"{") and not is_one_odd_line:
        raise InputError(f"{path}: is a JSON array; save one object a line (jq -c '.[]')")


def _is_json(head: bytes) -> bool:
    lines = head.split(b"\n", _LINES_SEARCHED)[:_LINES_SEARCHED]
    return lines[0].strip() == b"{" or any(map(_OPENS_OBJECT.match, lines))


def _record_starts(layout: JsonLayout | CsvLayout, offsets: list[int]) -> Iterator[int]:
    with open_bytes(layout.file.path) as (stream, _):
        for offset in offsets:
            stream.seek(offset)
            start = next_line_start(stream)
            if isinstance(layout, JsonLayout) or csv_records.is_between_records(stream, start):
                yield start


def _wanted(batch: RecordBatch, events: EventChoice, report: PieceReport) -> RecordBatch:
    if "event" not in batch.columns:
        return batch
    encoded = pc.dictionary_encode(as_bytes(batch.columns["event"]))
    values = encoded.dictionary.to_pylist()
    unwanted = events.unwanted(values, report)
    keep = np.array([value not in unwanted for value in values], bool)[encoded.indices.to_numpy()]
    report.leave_out(events.others_are, len(keep) - int(keep.sum()))
    return batch.filter(keep)


def describe_mappings(layouts: Layouts, without: Without) -> list[str]:
    files: dict[str, list[str]] = {}
    for path, layout in layouts.items():
        absent = [effect for role, effect in without.items() if role not in layout.roles]
        files.setdefault("; ".join([layout.describe(), *absent]), []).append(PurePath(path).name)
    return [
        f"Columns of {first}{f' and {len(rest):,} more' if rest else ''}: {mapping}"
        for mapping, (first, *rest) in files.items()
    ]


def disagreements(layouts: Layouts, without: Without) -> list[str]:
    hints = []
    for role, effect in without.items():
        lacking = [str(path) for path, layout in layouts.items() if role not in layout.roles]
        if 0 < len(lacking) < len(layouts):
            hints.append(f"Unlike other files, {min(lacking)} has {effect}.")
    return hints
