"""Tell a file's shape by what it holds, whatever its name, and find its columns."""

import re
from contextlib import closing, suppress
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from tinyrec.readers import advice
from tinyrec.readers.columns import ColumnChoice, ColumnMapping, MissingColumnError, Source
from tinyrec.readers.errors import InputError
from tinyrec.readers.exports import AUTO
from tinyrec.readers.files import DataFile, open_bytes
from tinyrec.readers.report import PieceReport
from tinyrec.readers.shapes import archives, documents, parquet, workbooks
from tinyrec.readers.shapes.csv_header import Table, find_table
from tinyrec.readers.shapes.documents import DocumentKind
from tinyrec.readers.shapes.json_keys import JsonRecords, find_keys, json_blocks
from tinyrec.readers.shapes.parquet import Parquet
from tinyrec.readers.shapes.request import HEAD_BYTES, ColumnRequest
from tinyrec.readers.text import LineBlock, read_blocks

Shape = Table | JsonRecords | Parquet

_LINES_SEARCHED = 20
_BLOCKS_SEARCHED_FOR_KEYS = 1024
# Not a GUID in braces, and not JSON inside a quoted CSV value, whose quotes are doubled.
_OPENS_OBJECT = re.compile(r'\s*\{\s*"[^"]')
_OPENS_ARRAY = re.compile(r'\[\s*(?:[{\]"]|\d+\s*(?:,|\]\s*\Z))')
_PREAMBLE = re.compile(r"(?:[\s\ufeff]+|//.*|```\w*)*")
_NOT_DATA = {
    rb"SQLite format 3\0": "is a database, not a file of records",
    rb"\xd0\xcf\x11\xe0": "is an old Excel workbook, or has a password; save it as .xlsx or CSV",
    rb"%PDF-": "is a PDF; export the data as CSV",
    rb"PK\x03\x04": "is a workbook or an archive inside another file; unpack it",
    rb"(?s).{257}ustar[ \0]": "is a tar archive; unpack it",
    rb"\x1f\x8b": "is compressed; end its name in .gz",
    rb"BZh\d1AY": "is compressed; end its name in .bz2",
    rb"\x28\xb5\x2f\xfd": "is compressed; end its name in .zst",
    rb"7z\xbc\xaf|Rar!\x1a|\xfd7zXZ": "is an archive of a kind that is not read; unpack it",
}


class Found(NamedTuple):
    name: str
    shape: Shape
    mapping: ColumnMapping
    passed_over: tuple[str, ...] = ()
    """A workbook's sheets that lack the columns."""


def find_shapes(file: DataFile, choice: ColumnChoice, encoding: str | None) -> list[Found]:
    """One, or one for each sheet that has the columns. An empty file has none."""
    head = _head_of(file)
    try:
        if head.startswith(archives.MAGIC) and not file.is_packed:
            return _sheets(file, choice)
        if head.startswith(parquet.MAGIC):
            return [Found(file.name, *parquet.find_columns(file, choice))]
        found = _in_text(file, head, choice, encoding)
        return [Found(file.name, *found)] if found else []
    except MissingColumnError as error:
        raise error.after(f"{file.name}: ") from None


def as_lines(file: DataFile, encoding: str | None) -> tuple[DataFile, LineBlock | None]:
    """The file as it must be read for its lines, and their first block that is not blank."""
    head = _head_of(file)
    _check_is_text(file, head, encoding)
    ends_lines_with_cr = b"\r" in head and b"\n" not in head
    file = replace(file, recode_from=encoding or ("utf-8" if ends_lines_with_cr else None))
    unused = PieceReport(path=file.name, start=0)
    with closing(read_blocks(file, 0, file.size, HEAD_BYTES, unused, lambda _: None)) as blocks:
        first = next((block for block in blocks if block.text.strip()), None)
    if not first and unused.bad:
        raise InputError(f"{file.name}: its {next(iter(unused.bad))}; save one record a line")
    return file, first


def _head_of(file: DataFile) -> bytes:
    with open_bytes(file.path, file.member) as (stream, _):
        return stream.read(HEAD_BYTES)


def _check_is_text(file: DataFile, head: bytes, encoding: str | None) -> None:
    for start, cause in _NOT_DATA.items():
        if re.match(start, head):
            raise InputError(f"{file.name}: {cause}")
    if not encoding and (head.startswith((b"\xff\xfe", b"\xfe\xff")) or head[:32].count(0) > 2):
        raise InputError(f"{file.name}: is not UTF-8 text. {advice.GIVE_UTF16()}")


def _sheets(file: DataFile, choice: ColumnChoice) -> list[Found]:
    found, misses = [], {}
    for sheet, head in workbooks.heads(file):
        try:
            found.append(Found(f"{file.name}[{sheet}]", *find_table(file, head, choice, sheet)))
        except MissingColumnError as error:
            misses[sheet] = error
        if found and choice.positions:  # by position, any sheet would do
            break
    if misses and not found:
        sheet = max(misses, key=lambda name: misses[name].roles_found)
        raise misses[sheet].after(f"the workbook's sheet {sheet!r} has ")
    return [one._replace(passed_over=tuple(misses)) for one in found]


def _in_text(
    file: DataFile, head: bytes, choice: ColumnChoice, encoding: str | None
) -> tuple[Shape, ColumnMapping] | None:
    _check_is_text(file, head, encoding)
    text, file = head.decode(encoding or "utf-8", "replace"), replace(file, recode_from=encoding)
    if _is_snowplow(text, choice):
        return _with_keys(JsonRecords(file, "snowplow"), choice)
    text = _PREAMBLE.sub("", text, count=1)
    if re.match(r"(?i)(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body|h1|title|br|p)\b", text):
        raise InputError(f"{file.name}: is a web page, such as an error page, and not an export")
    if document := _document_kind(file, text, choice):
        return _with_keys(JsonRecords(file, document), choice)
    file, first = as_lines(file, encoding)
    if first is None:
        return None
    lines = first.text.lstrip().split(b"\n", _LINES_SEARCHED)[:_LINES_SEARCHED]
    if any(_OPENS_OBJECT.match(line.decode(errors="replace")) for line in lines):
        return _with_keys(JsonRecords(file), choice)
    return find_table(file, first, choice)


def _is_snowplow(text: str, choice: ColumnChoice) -> bool:
    """Its enriched events have no header, so the width and a time must tell."""
    fields = text.partition("\n")[0].split("\t")
    if len(fields) != documents.SNOWPLOW_FIELDS or choice.format not in (AUTO, "snowplow"):
        return False
    return not choice.positions and bool(re.match(r"collector_tstamp|\d{4}-\d\d-", fields[3]))


def _document_kind(file: DataFile, text: str, choice: ColumnChoice) -> DocumentKind | None:
    first, *others = lines = [line for line in text.splitlines() if line.strip()][:20] or [""]
    if first.startswith("<"):
        return "xml"
    objects = [line for line in lines if line.startswith('{"') and line.rstrip().endswith("}")]
    if first.startswith("["):
        is_one_odd_line = first.rstrip().endswith("]") and others[:1] and others[0] in objects
        return "json" if _OPENS_ARRAY.match(text) and not is_one_odd_line else None
    is_indented = first.rstrip().endswith(("{", "[")) and len(first) < HEAD_BYTES // 2
    if not _OPENS_OBJECT.match(text) or (others and objects and not is_indented):
        return None
    if documents.OPENS_LIST.match(text) and _only_wraps_a_list(file, choice):
        return "wrapped json"
    is_spread = others and not first.rstrip().endswith("}")
    return "json" if is_indented or is_spread else None


def _only_wraps_a_list(file: DataFile, choice: ColumnChoice) -> bool:
    """As in `{"orders": [...], "next": null}`, which is no record itself."""
    with suppress(InputError, msgspec.DecodeError):  # too long for a record
        first, *more = islice(documents.read_records(file, "json", lambda _: None), 2)
        outer = msgspec.json.decode(first, type=dict)
        keys = [key for key, value in outer.items() if not isinstance(value, list)]
        given = {name.partition(".")[0].removesuffix("[]") for name in choice.given.values()}
        own = (
            role.is_called(key) for role in choice.roles if role.name != "status" for key in keys
        )
        is_failure = any(value for key, value in outer.items() if key.lower().startswith("error"))
        return not (more or is_failure or any(own) or given & outer.keys())
    return True


def _with_keys(shape: JsonRecords, choice: ColumnChoice) -> tuple[Shape, ColumnMapping]:
    request = ColumnRequest({}, report := PieceReport(path=shape.file.name, start=0))
    blocks = json_blocks(shape, 0, shape.file.size, HEAD_BYTES, request)
    try:
        searched = None if choice.needs_every_key else _BLOCKS_SEARCHED_FOR_KEYS
        return find_keys(shape, islice(blocks, searched), choice)
    except MissingColumnError:
        if report.lines:
            raise
    # A list with no records has no keys, and lacks none.
    needed = {role.name: Source(role.usual_names[:1]) for role in choice.roles if role.required}
    return shape, ColumnMapping(needed)
