"""Excel workbooks. A sheet becomes comma-separated lines, one for each of its rows."""

import csv
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from tinyrec.readers.errors import InputError
from tinyrec.readers.files import DataFile
from tinyrec.readers.report import PieceReport
from tinyrec.readers.shapes.csv_header import LINES_SEARCHED
from tinyrec.readers.text import Advance, LineBlock
from tinyrec.readers.values import spell

_EXCELS_ROWS = 1 << 20
_ROWS_IN_A_BLOCK = 4096


def heads(file: DataFile) -> Iterator[tuple[str, LineBlock]]:
    """The name and the first rows of each sheet that is shown and is not empty."""
    with _opened(file) as book:
        for sheet in book.worksheets:
            rows = list(islice(_rows(sheet), LINES_SEARCHED))
            if sheet.sheet_state == "visible" and (width := max(map(len, rows), default=0)):
                yield sheet.title, _as_lines(rows, width, 1)


def read_sheet(
    file: DataFile, name: str, width: int, report: PieceReport, advance: Advance
) -> Iterator[LineBlock]:
    with _opened(file) as book:
        rows, size = _rows(book[name]), LINES_SEARCHED * 10
        while some := list(islice(rows, size)):
            block, size = _as_lines(some, width, report.lines + 1), _ROWS_IN_A_BLOCK
            report.lines += block.lines
            yield block
            advance(len(block.text) // 2)  # about what such rows take in the file


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs write wrong ones
    for row in islice(sheet.iter_rows(), _EXCELS_ROWS):
        cells = list(map(_text_of, row))
        while cells and not cells[-1]:
            cells.pop()
        yield cells


def _text_of(cell: Any) -> str:
    if isinstance(value := cell.value, str):
        return re.sub(r"\s*[\r\n]\s*", " ", value)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if type(value) is int and abs(value) >= 10**15 and not value % 10:
        return f"{value:.6e}"  # Excel keeps 15 digits, so this has lost some
    if type(value) is int and not cell.number_format.strip("0"):
        return str(value).zfill(len(cell.number_format))  # an id that is shown as 00007
    return spell(value)


def _as_lines(rows: list[list[str]], width: int, first_line: int) -> LineBlock:
    text = io.StringIO()
    padded = ((row + [""] * width)[:width] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(padded)
    return LineBlock(text.getvalue().encode(), first_line, len(rows))


@contextmanager
def _opened(file: DataFile) -> Iterator[Any]:
    try:
        yield _load(file.path, Path(file.path).stat().st_mtime_ns)
    except (ValueError, LookupError, SyntaxError, TypeError, zipfile.BadZipFile, zlib.error) as e:
        cause = e.__cause__ or e
        raise InputError(f"{file.name}: the workbook cannot be read: {cause}") from None


@lru_cache(maxsize=1)
def _load(path: str, _changed_at: int) -> Any:
    """Opening one reads all its text, and its header, sample and rows are read in turn."""
    import openpyxl  # slow to import, and most files are text

    # It warns of styles and the like that it would not save again, and of a cell that is no date.
    warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
    data = io.BytesIO(Path(path).read_bytes())  # so that forked workers share no file position
    return openpyxl.load_workbook(data, read_only=True, data_only=True, keep_links=False)
