"""Work out which keys and paths a file of JSON records has, from its first records."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from tinyrec.readers.columns import ColumnChoice, ColumnMapping, MissingColumnError
from tinyrec.readers.files import DataFile
from tinyrec.readers.roles import fold
from tinyrec.readers.shapes import documents
from tinyrec.readers.shapes.documents import DocumentKind
from tinyrec.readers.shapes.request import LIST, MAX_COLUMNS, ColumnRequest, name_of_path
from tinyrec.readers.text import read_blocks

_DEEPEST_PATH = 8
_UNSAFE_TO_MISS = ("shop", "event", "id", "quantity", "status", "available", "stock")


class JsonRecords(msgspec.Struct, frozen=True, tag="json"):
    """JSON Lines, or a document whose records are read as JSON."""

    file: DataFile
    document: DocumentKind | None = None
    paths: dict[str, tuple[str, ...]] = {}
    """By name."""
    unexpected_keys: list[str] = []
    """Usual names of roles that the first records lack. Ignoring one later would misread it."""

    @property
    def names(self) -> list[str]:
        return list(self.paths)


class JsonBlock(NamedTuple):
    text: bytes
    lines: Sequence[int]
    records: list[bytes] | None = None
    """The text in its parts, if those are not its lines."""

    def split(self) -> list[bytes]:
        return self.records or self.text.split(b"\n")[: len(self.lines)]


def json_blocks(
    shape: JsonRecords, start: int, end: int, size: int, request: ColumnRequest
) -> Iterator[JsonBlock]:
    report = request.report
    if not shape.document:
        for block in read_blocks(shape.file, start, end, size, report, request.advance):
            yield JsonBlock(block.text, range(block.first_line, block.first_line + block.lines))
        return
    records = documents.read_records(shape.file, shape.document, request.advance)
    while some := _about(size, records):
        first, report.lines = report.lines + 1, report.lines + len(some)
        yield JsonBlock(b"\n".join(some), range(first, first + len(some)), some)


def _about(size: int, records: Iterator[bytes]) -> list[bytes]:
    some = []
    for record in records:
        some.append(record)
        if (size := size - len(record)) <= 0:
            break
    return some


def as_strict_json(line: bytes) -> bytes:
    """A comment is no record, and the NaN that Python and pandas write is no value."""
    if line.lstrip().startswith(b"//"):
        return b""
    if b"NaN" in line or b"Infinity" in line:
        with suppress(ValueError):
            return msgspec.json.encode(json.loads(line))
    return line


def find_keys(
    shape: JsonRecords, blocks: Iterable[JsonBlock], choice: ColumnChoice
) -> tuple[JsonRecords, ColumnMapping]:
    """Read on while a role that is needed has no key."""
    seen: dict[tuple[str, ...], None] = {}
    problem = MissingColumnError("has no whole JSON object")
    for some in [blocks] if choice.needs_every_key else zip(blocks):
        known = len(seen)
        for records in filter(None, map(_records, some)):
            _learn(seen, (), records)
        if len(seen) > known:
            paths = _by_name(seen)
            nested = {name for name, path in paths.items() if len(path) > 1}
            try:
                mapping = choice.resolve(list(paths), nested, may_grow=True)
            except MissingColumnError as error:
                problem = error
            else:
                unexpected = _unexpected_keys(seen, choice, mapping)
                return JsonRecords(shape.file, shape.document, paths, unexpected), mapping
    raise problem


def _records(block: JsonBlock) -> list[dict[str, Any]]:
    records = []
    for text in block.split():
        with suppress(msgspec.DecodeError, RecursionError, UnicodeDecodeError):
            records.append(msgspec.json.decode(as_strict_json(text), type=dict))
    return records


def _learn(seen: dict[tuple[str, ...], None], path: tuple[str, ...], values: list[Any]) -> None:
    """Note the paths in all the values that the records have at this one."""
    below: dict[str, list[Any]] = defaultdict(list)
    has_plain_value = {dict, list}.isdisjoint(map(type, values))
    for value in () if has_plain_value else values:
        if isinstance(value, dict) and len(path) < _DEEPEST_PATH:
            for key, inner in value.items():
                below[key].append(inner)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            below[LIST] += value
        else:
            has_plain_value = True
    room = MAX_COLUMNS * (1 + (len(path) == 1))  # keys that are data crowd out no other
    if has_plain_value and len(seen) < room:
        seen[path] = None
    for key, inner in below.items():
        _learn(seen, (*path, key), inner)


def _by_name(seen: Iterable[tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Each path once, as it was first spelled. A key that is null here and a list there is none."""
    parents = {fold(name_of_path(path[:n])) for path in seen for n in range(1, len(path))}
    spellings: dict[tuple[str, ...], tuple[str, ...]] = {(): ()}
    for path in seen:
        folded = tuple(map(fold, path))
        for n, key in enumerate(path):
            spellings.setdefault(folded[: n + 1], (*spellings[folded[:n]], key))
    paths = (spellings[tuple(map(fold, path))] for path in seen if path)
    named = {name_of_path(path): path for path in paths}
    return {name: path for name, path in named.items() if fold(name) not in parents}


def _unexpected_keys(
    seen: Iterable[tuple[str, ...]], choice: ColumnChoice, mapping: ColumnMapping
) -> list[str]:
    known = {fold(key) for path in seen for key in path}
    absent = [
        name
        for role in choice.roles
        if role.name in _UNSAFE_TO_MISS and role.name not in {*mapping.sources, *choice.given}
        for name in role.usual_names
        if fold(name) not in known and not mapping.export_title
    ]
    return sorted({key for name in absent for key in _spellings(name)})


def _spellings(name: str) -> set[str]:
    pascal = name.title().replace("_", "")
    return {name, fold(name), pascal, name[0] + pascal[1:]}
