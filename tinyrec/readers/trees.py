"""A tree of categories: columns of child and parent, paths `A > B`, or lines `ID - A > B`."""

import csv
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from tinyrec.readers.batch import RecordBatch, Sieve
from tinyrec.readers.columns import MissingColumnError
from tinyrec.readers.errors import BadValueError, InputError
from tinyrec.readers.files import DataFile, find_files
from tinyrec.readers.inputs import GivenFiles, InputFiles
from tinyrec.readers.items import MAX_CATEGORY_BYTES, read_optional_categories
from tinyrec.readers.layouts import FileKind
from tinyrec.readers.report import PieceReport, Report, merge_reports
from tinyrec.readers.roles import ColumnRole, fold
from tinyrec.readers.text import read_blocks
from tinyrec.readers.values import read_id, read_ids

_CATEGORY = ColumnRole(
    "category", ("category_id", "category", "child_id", "child", "id"), required=True
)
_LABEL = ColumnRole("label", ("label", "name", "category_name", "title"))
_PARENT = ColumnRole(
    "parent", ("parent_id", "parent", "parent_category_id", "parent_category"), True
)
ROLES = (_CATEGORY, _PARENT, _LABEL)

_NO_PARENT = {"NULL", "null", "\\N"}
_HEADERS = {"path", "category", "categories", "categorypath"}
_ID_AND_PATH = re.compile(r"(\S+)\s[-\N{EN DASH}\N{EM DASH}]\s(.+)")
_BLOCK_BYTES = 1 << 20


class Link(NamedTuple):
    category: str
    parent: str
    """Empty at the top."""
    label: str


class TreeReading(NamedTuple):
    links: list[Link]
    report: Report


def split_path(path: str) -> list[str]:
    return [name.strip() for name in path.split(">")]


def join_path(names: list[str]) -> str:
    return " > ".join(names)


def read_tree(given: GivenFiles) -> TreeReading:
    files = find_files(given.patterns)
    try:
        inputs = InputFiles(given, FileKind("category", "Reading the tree", ROLES))
    except MissingColumnError as no_columns:
        if given.options.columns or not (reading := _read_paths(files, given)):
            advice = str(no_columns).replace("--columns", "--tree-columns")
            raise InputError(f"{advice}; or write paths, as A > B > C") from None
        reading.report.check_bad_share(given.max_bad)
        return reading
    links = [
        link for rows in inputs.usable_rows() for link in _read_columns(rows.batch, rows.report)
    ]
    return TreeReading(links, inputs.report)


def _read_columns(batch: RecordBatch, report: PieceReport) -> Iterator[Link]:
    sieve, columns = Sieve(batch, report), batch.columns
    named = {
        "category": sieve.accept("category", read_ids(columns["category"], MAX_CATEGORY_BYTES))
    }
    for role in columns.keys() - named.keys():
        named[role] = read_optional_categories(sieve, role, columns[role])
    for row in pa.table(named).filter(sieve.kept).to_pylist():
        parent = "" if row["parent"] in _NO_PARENT else row["parent"]
        yield Link(row["category"], parent, row.get("label", ""))


def _read_paths(files: list[Path], given: GivenFiles) -> TreeReading | None:
    """Nothing, if the lines are not paths."""
    reports = [PieceReport(path=str(file), start=0) for file in files]
    lines = [
        (report, *line) for report in reports for line in _lines(report, given.options.encoding)
    ]
    with_id = sum(bool(_ID_AND_PATH.fullmatch(text)) for *_, text in lines)
    has_ids = with_id > len(lines) / 2
    if not (has_ids or any(">" in text for *_, text in lines)):
        return None
    ids: dict[str, str] = {}
    places: dict[str, tuple[PieceReport, int]] = {}
    for report, number, text in lines:
        try:
            category, path = _read_line(text, has_ids)
        except BadValueError as error:
            report.reject(f"category {error}", number, repr(text))
            continue
        if ids.setdefault(path, category) != category:
            message = f"{path!r} has two ids, {ids[path]!r} and {category!r}"
            raise InputError(f"{report.path}:{number}: {message}")
        places[path] = report, number
    for path, (report, number) in places.items():
        parent = join_path(split_path(path)[:-1])
        if has_ids and parent and parent not in ids:
            report.doubt(
                "parent has no line with an id, so is known by its path", number, repr(parent)
            )
    links = dict.fromkeys(link for path in ids for link in links_along(path, ids))
    form = "ID - A > B" if has_ids else "A > B"
    given.note(f"Lines of {files[0].name}: {form}")
    return TreeReading(list(links), merge_reports(reports))


def links_along(path: str, ids: Mapping[str, str]) -> Iterator[Link]:
    """From the top down. A category with no id is known by its path."""
    names = split_path(path)
    paths = [join_path(names[:depth]) for depth in range(len(names) + 1)]
    for (above, here), label in zip(pairwise(paths), names, strict=True):
        yield Link(ids.get(here, here), ids.get(above, above), label)


def _lines(report: PieceReport, encoding: str | None) -> Iterator[tuple[int, str]]:
    file = DataFile(report.path, recode_from=encoding or "utf-8")
    for block in read_blocks(file, 0, 0, _BLOCK_BYTES, report, lambda _: None):
        for number, line in enumerate(block.text.decode().split("\n"), block.first_line):
            text = _unquoted(line.strip())
            is_header = not report.records and fold(text) in _HEADERS
            if text and not text.startswith("#") and not is_header:
                report.records += 1
                yield number, text


def _unquoted(text: str) -> str:
    """A spreadsheet quotes the lines that have a comma."""
    with suppress(csv.Error, ValueError):
        [[text]] = csv.reader([text], strict=True)
    return text


def _read_line(text: str, has_ids: bool) -> tuple[str, str]:
    match = _ID_AND_PATH.fullmatch(text) if has_ids else None
    if has_ids and not match:
        raise BadValueError("is not written ID - A > B, as the others are")
    names = split_path(match[2] if match else text)
    if not all(names):
        raise BadValueError("has an empty name in its path")
    path = read_id(join_path(names), MAX_CATEGORY_BYTES)
    return read_id(match[1]) if match else path, path
