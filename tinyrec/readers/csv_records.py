"""Delimited text. Arrow parses the regular lines; Python's `csv` takes the rest one by one.

A stray quote must not swallow the lines after it, so a record may span lines only when it closes
properly, has the right number of fields and is at most `MAX_SPANNING_BYTES` long.
"""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tinyrec.readers.batch import RECORD, RecordBatch
from tinyrec.readers.csv_layout import CsvLayout
from tinyrec.readers.report import PieceReport
from tinyrec.readers.text import NEWLINE, LineBlock
from tinyrec.readers.values import Mask, as_mask, join_cells

BLOCK_BYTES = 2 << 20
MAX_SPANNING_BYTES = 64 << 10
_EPOCH_DIGITS = 10


class _BadRecordError(Exception):
    pass


class _NeedsNextBlockError(Exception):
    pass


def read_batches(
    layout: CsvLayout, blocks: Iterable[LineBlock], report: PieceReport, whole: bool
) -> Iterator[RecordBatch]:
    parser = _Parser(layout, report, whole)
    for block in blocks:
        if report.start == 0:
            block = block.without_lines(layout.lines_above_data + 1 - block.first_line)
        if not block.text.endswith(b"\n"):
            block = _check_unfinished_line(layout, block, report)
        yield from parser.parse(block)
    yield from parser.finish()


def is_between_records(stream: IO[bytes], offset: int) -> bool:
    """Whether the line at `offset` surely starts a record, and is not inside a quoted value."""
    stream.seek(start := max(0, offset - MAX_SPANNING_BYTES))
    before = stream.read(offset - start)
    lines = before.split(b"\n")[1 if start else 0 :] if b'"' in before else []
    return not any(line.count(b'"') % 2 for line in lines)


def _check_unfinished_line(layout: CsvLayout, block: LineBlock, report: PieceReport) -> LineBlock:
    """A file cut inside its last value still has every field, so only the value can tell."""
    role = {index: role for role, index in layout.indexes.items()}.get(len(layout.names) - 1)
    separator = layout.separator.encode()
    lines = block.text.rsplit(b"\n", 2)[-2:]
    if role is None or len(lines) < 2 or lines[1].count(separator) != lines[0].count(separator):
        return block
    before, last = (line.rpartition(separator)[2].strip().partition(b".")[0] for line in lines)
    line, shown = block.first_line + block.lines - 1, repr(last.decode(errors="replace"))
    if len(last) >= len(before):
        return block
    if role == "time" and len(before) >= _EPOCH_DIGITS:
        report.records += 1
        report.reject("line is cut short", line, shown)
        return LineBlock(block.text.removesuffix(lines[1]), block.first_line, block.lines - 1)
    report.doubt(f"{role} ends a file with no line end, and may be cut short", line, shown)
    return block


class _Parser:
    def __init__(self, layout: CsvLayout, report: PieceReport, whole: bool) -> None:
        self._layout = layout
        self._every_cell = {str(n): n for n in range(len(layout.names))} if whole else {}
        self._indexes = layout.indexes | self._every_cell
        self._report = report
        self._unfinished: LineBlock | None = None
        self._least_fields = max(
            max(layout.indexes.values()) + 1,
            max(position for position, name in enumerate(layout.names, 1) if name),
        )
        separator = f"[{layout.separator}]"
        field = rf'("([^"\r\n]|"")*"|[^"\r\n{layout.separator}]*)'
        self._regular_line = rf"^{field}({separator}{field}){{{len(layout.names) - 1}}}\r?\n?$"

    def parse(self, block: LineBlock) -> Iterator[RecordBatch]:
        if carried := self._unfinished:
            block = LineBlock(
                carried.text + block.text, carried.first_line, carried.lines + block.lines
            )
            self._unfinished = None
        if not block.lines:
            return
        if b'"' not in block.text and not self._layout.padded:
            with suppress(pa.ArrowInvalid):
                columns = self._parse_regular(block.text)
                if all(len(column) == block.lines for column in columns.values()):
                    yield self._batch(columns, block.first_line + np.arange(block.lines))
                    return
        yield from self._parse_with_care(block, last=False)

    def finish(self) -> Iterator[RecordBatch]:
        if self._unfinished:
            yield from self._parse_with_care(self._unfinished, last=True)

    def _parse_with_care(self, block: LineBlock, last: bool) -> Iterator[RecordBatch]:
        lines = _split_lines(block)
        regular = as_mask(pc.match_substring_regex(lines, self._regular_line))
        regular = regular & (not self._layout.padded)
        if not regular.all():
            yield from self._parse_irregular(block, lines.to_pylist(), regular, last)
        if regular.any():
            text = pc.binary_join(
                pa.ListArray.from_arrays([0, regular.sum()], lines.filter(regular)), b""
            )
            numbers = block.first_line + np.flatnonzero(regular)
            yield self._batch(self._parse_regular(text[0].as_buffer()), numbers)

    def _parse_regular(self, text: bytes | pa.Buffer) -> dict[str, pa.Array]:
        names = [str(index) for index in range(len(self._layout.names))]
        used = {role: names[index] for role, index in self._indexes.items()}
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, column_names=names
            ),
            # With one column, a blank line is a regular one, and must keep its place.
            pyarrow.csv.ParseOptions(
                delimiter=self._layout.separator, ignore_empty_lines=len(names) > 1
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=list(set(used.values())),
                column_types=dict.fromkeys(used.values(), pa.binary()),
            ),
        )
        return {role: table[name].combine_chunks() for role, name in used.items()}

    def _parse_irregular(
        self, block: LineBlock, lines: list[bytes], regular: Mask, last: bool
    ) -> Iterator[RecordBatch]:
        """Parse the lines not marked regular, and unmark any line that their records take in."""
        rows, numbers = [], []
        resume = 0
        for index in np.flatnonzero(~regular).tolist():
            if index < resume or not lines[index].strip():
                continue
            try:
                cells, spanned = self._parse_record(lines, index, last)
            except _BadRecordError as error:
                self._report.records += 1
                self._report.reject(error.args[0], block.first_line + index, error.args[1])
                continue
            except _NeedsNextBlockError:
                self._unfinished = block.without_lines(index)
                regular[index:] = False
                break
            resume = index + spanned
            regular[index:resume] = False
            rows.append(cells)
            numbers.append(block.first_line + index)
        if rows:
            columns = [pa.array(column, pa.binary()) for column in zip(*rows, strict=True)]
            yield self._batch(dict(zip(self._indexes, columns, strict=True)), np.array(numbers))

    def _parse_record(self, lines: list[bytes], index: int, last: bool) -> tuple[list[bytes], int]:
        """Return the mapped cells of the record starting at a line, and how many lines it spans."""
        layout = self._layout
        reader = csv.reader(
            self._continuation(lines, index, last),
            delimiter=layout.separator,
            skipinitialspace=layout.padded,
            strict=True,
        )
        with suppress(csv.Error):
            cells = next(reader)
            if reader.line_num == 1 or len(cells) == len(layout.names):
                return self._mapped(cells), reader.line_num
        # Quotes that pair up no way are plain text, which does no harm in an unmapped column.
        with suppress(_BadRecordError):
            mapped = self._mapped(_text(lines[index]).rstrip("\r\n").split(layout.separator))
            if not any(b'"' in cell or b"\r" in cell for cell in mapped[: len(layout.indexes)]):
                return mapped, 1
        raise _BadRecordError("line has an unclosed quote or a stray line break", "")

    def _continuation(self, lines: list[bytes], index: int, last: bool) -> Iterator[str]:
        size = len(lines[index])
        yield _text(lines[index].rstrip(b" \r\n") + b"\n" if self._layout.padded else lines[index])
        if lines[index].count(b'"') % 2 == 0:
            return
        for following in range(index + 1, len(lines)):
            size += len(lines[following])
            if size > MAX_SPANNING_BYTES:
                return
            yield _text(lines[following])
        if not last:
            raise _NeedsNextBlockError

    def _mapped(self, cells: list[str]) -> list[bytes]:
        width = len(self._layout.names)
        if not any(cell.strip() for cell in cells):
            return [b""] * len(self._indexes)
        if len(cells) < self._least_fields:
            raise _BadRecordError("row has too few fields", f"{len(cells)} of {width}")
        if any(cell.strip() for cell in cells[width:]):
            raise _BadRecordError("row has too many fields", f"{len(cells)}, not {width}")
        cells = cells + [""] * (width - len(cells))
        mapped = [cells[i].encode(errors="surrogateescape") for i in self._indexes.values()]
        return [cell.strip() for cell in mapped] if self._layout.padded else mapped

    def _batch(self, columns: dict[str, pa.Array], lines: np.ndarray) -> RecordBatch:
        if self._layout.separator == ";":
            columns = {role: _with_decimal_points(role, cells) for role, cells in columns.items()}
        filled = np.any([pc.binary_length(cells).to_numpy() for cells in columns.values()], axis=0)
        if len(self._layout.names) == 1:  # so a line of spaces has passed for a value
            filled = as_mask(pc.match_substring_regex(next(iter(columns.values())), r"\S"))
        self._report.records += int(filled.sum())
        if self._every_cell:
            columns[RECORD] = join_cells([columns.pop(name) for name in self._every_cell])
        return RecordBatch(columns, lines).filter(filled)


def _split_lines(block: LineBlock) -> pa.Array:
    ends = np.flatnonzero(np.frombuffer(block.text, np.uint8)[:-1] == NEWLINE) + 1
    offsets = np.concatenate([[0], ends, [len(block.text)]]).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(block.text)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def _text(line: bytes) -> str:
    return line.decode(errors="surrogateescape")


def _with_decimal_points(role: str, cells: pa.Array) -> pa.Array:
    """Spreadsheets that separate with semicolons write `17850,0` for `17850.0`."""
    fraction = r"\d+(?:E\+\d+)?" if role == "time" else r"0+|\d+E\+\d+"
    return pc.replace_substring_regex(cells, rf"^(-?\d+),({fraction})$", r"\1.\2")
