"""Work out a delimited file's separator and header from its first lines."""

import csv
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct

from tinyrec.readers.columns import ColumnChoice, MissingColumnError
from tinyrec.readers.errors import InputError
from tinyrec.readers.text import LineBlock, TextFile

MAX_COLUMNS = 1000
_LINES_SEARCHED = 100
_SEPARATORS = ",\t;|"


class CsvLayout(Struct, frozen=True, tag="csv"):
    file: TextFile
    separator: str
    lines_above_data: int
    names: list[str]
    """Positions from 1, if the file has no header."""
    indexes: dict[str, int]
    """By role."""
    padded: bool
    """Whether spaces around values are the file's style, and so no part of the values."""

    @property
    def roles(self) -> set[str]:
        return set(self.indexes)

    def describe(self) -> str:
        mapping = ", ".join(f"{role}={self.names[index]}" for role, index in self.indexes.items())
        above = self.lines_above_data
        return mapping + (f" (data from line {above + 1})" if above > 1 else "")


@dataclass(frozen=True)
class _Row:
    line: int
    separator: str
    cells: list[str]
    padded: bool


def find_layout(file: TextFile, head: LineBlock, choice: ColumnChoice) -> CsvLayout:
    rows = list(_readings(head))
    if not rows:
        raise InputError(f"{file.path}: its first lines are not CSV, TSV or JSON Lines")
    try:
        header, first = _by_position(rows, choice) if choice.by_position else _by_name(rows, choice)
        names = header.cells if header else [str(n + 1) for n in range(len(first.cells))]
        indexes = choice.resolve(names)
    except MissingColumnError as error:
        raise InputError(f"{file.path}: {error}") from None
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{file.path}: has more than {MAX_COLUMNS:,} columns")
    lines_above_data = header.line if header else first.line - 1
    return CsvLayout(file, first.separator, lines_above_data, names, indexes, first.padded)


def _readings(head: LineBlock) -> Iterator[_Row]:
    """Each of the first lines, cut at each separator."""
    lines = head.text.split(b"\n", _LINES_SEARCHED)[:_LINES_SEARCHED]
    for number, line in enumerate(lines, head.first_line):
        text = line.decode(errors="replace").rstrip("\r")
        for separator in _SEPARATORS:
            try:
                cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            if any(cell.strip() for cell in cells):
                padded = 0 < text.count(separator) == text.count(f"{separator} ")
                cells = [cell.strip() for cell in cells]
                yield _Row(number, separator, cells, padded or text.endswith(" "))


def _by_name(rows: list[_Row], choice: ColumnChoice) -> tuple[_Row, _Row]:
    """The header is the first row that names every role; a title above it names none."""
    near_misses = []
    for row in rows:
        try:
            choice.resolve(row.cells)
        except MissingColumnError as error:
            near_misses.append(((error.roles_found, len(row.cells)), error))
        else:
            return row, row
    raise max(near_misses, key=lambda miss: miss[0])[1]


def _by_position(rows: list[_Row], choice: ColumnChoice) -> tuple[_Row | None, _Row]:
    """Data starts at the first row of the usual shape with a digit in its time, if it has one."""
    needed = max(map(int, choice.given.values()))
    wide = [row for row in rows if len(row.cells) >= needed]
    if not wide:
        return None, max(rows, key=lambda row: len(row.cells))
    [(shape, _)] = Counter((row.separator, len(row.cells)) for row in wide).most_common(1)
    if "time" not in choice.given:
        first = next(row for row in wide if (row.separator, len(row.cells)) == shape)
        return first if choice.is_header(first.cells) else None, first
    time_index = int(choice.given["time"]) - 1
    header = None
    for row in wide:
        if (row.separator, len(row.cells)) != shape or sum(map(bool, row.cells)) == 1:
            continue
        if any(map(str.isdigit, row.cells[time_index])):
            return header, row
        if row.cells[time_index]:
            header = row
    return header, header or wide[0]
