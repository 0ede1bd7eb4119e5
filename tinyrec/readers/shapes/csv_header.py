"""Work out a table's separator and header from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from msgspec import Struct

from tinyrec.readers.columns import ColumnChoice, ColumnMapping, MissingColumnError
from tinyrec.readers.errors import InputError
from tinyrec.readers.files import DataFile
from tinyrec.readers.shapes.request import MAX_COLUMNS
from tinyrec.readers.text import LineBlock

LINES_SEARCHED = 100
_SEPARATORS = ",\t;|"
_ROWS_OF_GROUP_NAMES = 2
_UNIT = re.compile(
    r"\(.*\)|\[.*\]|[^\w\s]+|pcs\.?|pieces|units?|each|kg|cm|eur|usd|gbp|utc|text|number|[ymd/.-]{8,}.*",
    re.IGNORECASE,
)


class Table(Struct, frozen=True, tag="table"):
    """Delimited text, or a workbook's sheet, which is read as such text."""

    file: DataFile
    separator: str
    lines_above_data: int
    names: list[str]
    """A column that has no name of its own goes by its position from 1."""
    least_fields: int
    """A row may end after the last column that the header names."""
    padded: bool
    """Whether spaces around values are the file's style, and so no part of the values."""
    sheet: str = ""


@dataclass(frozen=True)
class _Row:
    line: int
    separator: str
    cells: list[str]
    padded: bool

    @property
    def names(self) -> list[str]:
        firsts = {cell: n for n, cell in reversed(list(enumerate(self.cells, 1))) if cell}
        return [cell if firsts.get(cell) == n else str(n) for n, cell in enumerate(self.cells, 1)]


def find_table(
    file: DataFile, head: LineBlock, choice: ColumnChoice, sheet: str = ""
) -> tuple[Table, ColumnMapping]:
    # Lines are cut only as they are asked for, since the header is mostly the first.
    rows = partial(_readings, head, "," if sheet else _SEPARATORS)
    if not any(rows()):
        raise MissingColumnError("its first lines are not CSV, TSV or JSON")
    header, first = (
        _by_position([*rows()], choice) if choice.positions else _by_name(rows(), choice)
    )
    names = header.names if header else [str(n + 1) for n in range(len(first.cells))]
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{file.name}: has more than {MAX_COLUMNS:,} columns")
    above = _last_line_of(header, rows()) if header else first.line - 1
    named = [n for n, cell in enumerate(header.cells if header else names, 1) if cell]
    table = Table(file, first.separator, above, names, max(named), first.padded, sheet)
    return table, choice.resolve(names)


def _readings(head: LineBlock, separators: str) -> Iterator[_Row]:
    """Each of the first lines, cut at each separator."""
    lines = head.text.split(b"\n", LINES_SEARCHED)[:LINES_SEARCHED]
    for number, line in enumerate(lines, head.first_line):
        text = line.decode(errors="replace").rstrip("\r")
        for separator in separators:
            try:
                cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            if any(cell.strip() for cell in cells):
                padded = 0 < text.count(separator) == text.count(f"{separator} ")
                cells = [cell.strip() for cell in cells]
                yield _Row(number, separator, cells, padded or text.endswith(" "))


def _by_name(rows: Iterator[_Row], choice: ColumnChoice) -> tuple[_Row, _Row]:
    """The header is the first row that names every role, unless one just below it names more."""
    near_misses, fitting = [], list[tuple[tuple[int, int], _Row]]()
    for row in rows:
        if fitting and row.line > fitting[0][1].line + _ROWS_OF_GROUP_NAMES:
            break
        filled = sum(map(bool, row.cells))
        try:
            fitting.append(((len(choice.resolve(row.names).sources), filled), row))
        except MissingColumnError as error:
            near_misses.append(((error.roles_found, filled), error))
    if not fitting:
        raise max(near_misses, key=lambda miss: miss[0])[1]
    header = max(fitting, key=lambda fit: fit[0])[1]
    return header, header


def _by_position(rows: list[_Row], choice: ColumnChoice) -> tuple[_Row | None, _Row]:
    """Data starts at the first row of the usual shape with a digit in its time, if it has one."""
    needed = max(choice.positions.values())
    wide = [row for row in rows if len(row.cells) >= needed]
    if not wide:
        return None, max(rows, key=lambda row: len(row.cells))
    [(shape, _)] = Counter((row.separator, len(row.cells)) for row in wide).most_common(1)
    if "time" not in choice.positions:
        first = next(row for row in wide if (row.separator, len(row.cells)) == shape)
        return first if choice.is_header(first.cells) else None, first
    time_index = choice.positions["time"] - 1
    header = None
    for row in wide:
        if (row.separator, len(row.cells)) != shape or sum(map(bool, row.cells)) == 1:
            continue
        if any(map(str.isdigit, row.cells[time_index])):
            return header, row
        if row.cells[time_index] and not _is_of_units(row):
            header = row
    return header, header or wide[0]


def _last_line_of(header: _Row, rows: Iterator[_Row]) -> int:
    near = takewhile(lambda row: row.line <= header.line + 1, rows)
    below = (r for r in near if (r.line, r.separator) == (header.line + 1, header.separator))
    return header.line + any(map(_is_of_units, below))


def _is_of_units(row: _Row) -> bool:
    return all(_UNIT.fullmatch(cell) for cell in row.cells if cell)
