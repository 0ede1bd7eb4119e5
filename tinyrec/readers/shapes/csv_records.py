"""Delimited text. Arrow parses the regular lines; Python's `csv` takes the rest one by one.

A stray quote must not swallow the lines after it, so a record may span lines only when it closes
properly, has the right number of fields and is at most `MAX_SPANNING_BYTES` long.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tinyrec.readers.batch import RECORD, RecordBatch
from tinyrec.readers.shapes import workbooks
from tinyrec.readers.shapes.csv_header import Table
from tinyrec.readers.shapes.request import HEAD_BYTES, ColumnRequest
from tinyrec.readers.text import NEWLINE, LineBlock, read_blocks
from tinyrec.readers.values import Mask, as_mask, is_blank, join_cells

BLOCK_BYTES = 2 << 20
MAX_SPANNING_BYTES = 64 << 10
_EPOCH_DIGITS = 10
_TOTAL = (
    r"(?i)^[\s,;|\"]*((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt)"
    r"( ?[:(].*| [\d,]+( \w+)?)?\s*([,;|\t\"]|$)"
)

_Cells = dict[int, pa.Array]
"""By the column's index."""


class _BadRecordError(Exception):
    pass


class _NeedsNextBlockError(Exception):
    pass


def read_batches(
    table: Table, start: int, end: int, request: ColumnRequest
) -> Iterator[RecordBatch]:
    parser, report = _Parser(table, request), request.report
    if table.sheet:
        width = len(table.names)
        blocks = workbooks.read_sheet(table.file, table.sheet, width, report, request.advance)
    else:
        size = HEAD_BYTES if request.is_sample else BLOCK_BYTES
        blocks = read_blocks(table.file, start, end, size, report, request.advance)
    for block in blocks:
        if report.start == 0:
            block = block.without_lines(table.lines_above_data + 1 - block.first_line)
        if not block.text.endswith(b"\n"):
            block = _check_unfinished_line(table, block, request)
        yield from parser.parse(block)
    yield from parser.finish()


def is_between_records(stream: IO[bytes], offset: int) -> bool:
    """Whether the line at `offset` surely starts a record, and is not inside a quoted value."""
    stream.seek(start := max(0, offset - MAX_SPANNING_BYTES))
    before = stream.read(offset - start)
    lines = before.split(b"\n")[1 if start else 0 :] if b'"' in before else []
    return not any(line.count(b'"') % 2 for line in lines)


def _check_unfinished_line(table: Table, block: LineBlock, request: ColumnRequest) -> LineBlock:
    """A file cut inside its last value still has every field, so only the value can tell."""
    role, report = request.roles.get(table.names[-1]), request.report
    separator = table.separator.encode()
    lines = block.text.rsplit(b"\n", 2)[-2:]
    if not role or len(lines) < 2 or lines[1].count(separator) != lines[0].count(separator):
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
    def __init__(self, table: Table, request: ColumnRequest) -> None:
        self._table, self._request, self._report = table, request, request.report
        self._wanted = {name: table.names.index(name) for name in request.roles}
        others = range(len(table.names)) if request.whole else ()
        self._indexes = list(dict.fromkeys([*self._wanted.values(), *others]))
        self._unfinished: LineBlock | None = None
        self._least_fields = max(max(self._wanted.values()) + 1, table.least_fields)
        separator = f"[{table.separator}]"
        field = rf'("([^"\r\n]|"")*"|[^"\r\n{table.separator}]*)'
        self._regular_line = rf"^{field}({separator}{field}){{{len(table.names) - 1}}}\r?\n?$"

    def parse(self, block: LineBlock) -> Iterator[RecordBatch]:
        if carried := self._unfinished:
            block = LineBlock(
                carried.text + block.text, carried.first_line, carried.lines + block.lines
            )
            self._unfinished = None
        if not block.lines:
            return
        if b'"' not in block.text and not self._table.padded:
            with suppress(pa.ArrowInvalid):
                columns = self._parse_regular(block.text)
                if all(len(column) == block.lines for column in columns.values()):
                    yield self._batch(columns, block.first_line + np.arange(block.lines), block)
                    return
        yield from self._parse_with_care(block, last=False)

    def finish(self) -> Iterator[RecordBatch]:
        if self._unfinished:
            yield from self._parse_with_care(self._unfinished, last=True)

    def _parse_with_care(self, block: LineBlock, last: bool) -> Iterator[RecordBatch]:
        lines = _split_lines(block)
        regular = as_mask(pc.match_substring_regex(lines, self._regular_line))
        regular = regular & (not self._table.padded)
        parts: list[tuple[_Cells, np.ndarray]] = []
        if not regular.all():
            parts += self._parse_irregular(block, lines.to_pylist(), regular, last)
        if regular.any():
            text = pc.binary_join(
                pa.ListArray.from_arrays([0, regular.sum()], lines.filter(regular)), b""
            )
            parts.append((self._parse_regular(text[0].as_buffer()), np.flatnonzero(regular)))
        if parts:
            order = np.argsort(rows := np.concatenate([rows for _, rows in parts]))
            cells = {
                n: pa.concat_arrays([p[n] for p, _ in parts]).take(order) for n in self._indexes
            }
            yield self._batch(cells, block.first_line + rows[order], block)

    def _parse_regular(self, text: bytes | pa.Buffer) -> _Cells:
        names = [str(index) for index in range(len(self._table.names))]
        used = [names[index] for index in self._indexes]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, column_names=names
            ),
            # With one column, a blank line is a regular one, and must keep its place.
            pyarrow.csv.ParseOptions(
                delimiter=self._table.separator, ignore_empty_lines=len(names) > 1
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=used, column_types=dict.fromkeys(used, pa.binary())
            ),
        )
        return {int(name): table[name].combine_chunks() for name in used}

    def _parse_irregular(
        self, block: LineBlock, lines: list[bytes], regular: Mask, last: bool
    ) -> Iterator[tuple[_Cells, np.ndarray]]:
        """Parse the lines not marked regular, and unmark any line that their records take in."""
        rows, numbers = [], []
        resume = 0
        for index in np.flatnonzero(~regular).tolist():
            if index < resume or not lines[index].strip():
                continue
            try:
                cells, spanned = self._parse_record(lines, index, last)
            except _BadRecordError as error:
                if not re.match(_TOTAL, _text(lines[index])):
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
            numbers.append(index)
        if rows:
            columns = [pa.array(column, pa.binary()) for column in zip(*rows, strict=True)]
            yield dict(zip(self._indexes, columns, strict=True)), np.array(numbers)

    def _parse_record(self, lines: list[bytes], index: int, last: bool) -> tuple[list[bytes], int]:
        """Return the mapped cells of the record starting at a line, and how many lines it spans."""
        table = self._table
        reader = csv.reader(
            self._continuation(lines, index, last),
            delimiter=table.separator,
            skipinitialspace=table.padded,
            strict=True,
        )
        with suppress(csv.Error):
            cells = next(reader)
            if reader.line_num == 1 or len(cells) == len(table.names):
                return self._mapped(cells), reader.line_num
        # Quotes that pair up no way are plain text, which is harmless in a title or if unused.
        with suppress(_BadRecordError):
            mapped = self._mapped(_text(lines[index]).rstrip("\r\n").split(table.separator))
            roles = zip(self._request.roles.values(), mapped, strict=False)
            if not any(re.search(rb'["\r]', cell) for role, cell in roles if role != "title"):
                return mapped, 1
        raise _BadRecordError("line has an unclosed quote or a stray line break", "")

    def _continuation(self, lines: list[bytes], index: int, last: bool) -> Iterator[str]:
        size = len(lines[index])
        yield _text(lines[index].rstrip(b" \r\n") + b"\n" if self._table.padded else lines[index])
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
        width = len(self._table.names)
        if not any(cell.strip() for cell in cells):
            return [b""] * len(self._indexes)
        if len(cells) < self._least_fields:
            raise _BadRecordError("row has too few fields", f"{len(cells)} of {width}")
        if any(cell.strip() for cell in cells[width:]):
            raise _BadRecordError("row has too many fields", f"{len(cells)}, not {width}")
        cells = cells + [""] * (width - len(cells))
        mapped = [cells[i].encode(errors="surrogateescape") for i in self._indexes]
        return [cell.strip() for cell in mapped] if self._table.padded else mapped

    def _batch(self, cells: _Cells, lines: np.ndarray, block: LineBlock) -> RecordBatch:
        columns = {name: cells[index] for name, index in self._wanted.items()}
        filled = np.any([pc.binary_length(some).to_numpy() for some in cells.values()], axis=0)
        if len(self._table.names) == 1:  # so a line of spaces has passed for a value
            filled = as_mask(pc.match_substring_regex(cells[0], r"\S"))
        filled = filled & ~self._are_headers(columns) & ~self._are_totals(columns, lines, block)
        self._report.records += int(filled.sum())
        if self._request.whole:
            every = [cells[index] for index in range(len(self._table.names))]
            has_commas = self._table.separator == ";"
            columns[RECORD] = join_cells(
                [*map(with_decimal_points, every)] if has_commas else every
            )
        return RecordBatch(columns, lines).filter(filled)

    def _are_headers(self, columns: dict[str, pa.Array]) -> Mask:
        """As where files have been joined. A name that is only a position is in no header."""
        found = np.ones(len(next(iter(columns.values()))), bool)
        for name, column in columns.items():
            found &= as_mask(pc.equal(column, pa.scalar(name.encode(), pa.binary()))) & (
                not name.isdigit()
            )
            if not found.any():
                break
        return found

    def _are_totals(
        self, columns: dict[str, pa.Array], lines: np.ndarray, block: LineBlock
    ) -> Mask:
        """Such a row has the word, or nothing, where others have their time or else their item."""
        names = filter(None, map(self._request.name_of, ("time", "item", "variant")))
        found = np.zeros(len(lines), bool)
        if (key := columns.get(next(names, ""))) is None:
            return found
        starts = pc.binary_slice(key, 0, 1)
        has_gap = is_blank(key) | is_blank(columns.get(self._request.name_of("item"), key))
        is_word = ~as_mask(pc.ascii_is_decimal(starts.view(pa.string())))
        if len(rows := np.flatnonzero(is_word | has_gap)):
            texts = key.take(rows)
            if (blank := has_gap[rows]).any():
                texts = pc.if_else(
                    blank, _split_lines(block).take(lines[rows] - block.first_line), texts
                )
            found[rows] = as_mask(pc.match_substring_regex(texts, _TOTAL))
        return found


def _split_lines(block: LineBlock) -> pa.Array:
    ends = np.flatnonzero(np.frombuffer(block.text, np.uint8)[:-1] == NEWLINE) + 1
    offsets = np.concatenate([[0], ends, [len(block.text)]]).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(block.text)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def _text(line: bytes) -> str:
    return line.decode(errors="surrogateescape")


def with_decimal_points(cells: pa.Array) -> pa.Array:
    """Spreadsheets that separate with semicolons write the id `17850.0` as `17850,0`."""
    return pc.replace_substring_regex(cells, r"^(-?\d+),(0+|\d+E\+\d+)$", r"\1.\2")
