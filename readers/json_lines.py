"""JSON Lines, flat or with a list of `items` in each record.

Records are decoded into structs that hold the mapped fields alone, so the rest of a line is
checked and skipped without ever becoming Python objects.
"""

import codecs
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from readers.batch import BATCH_ROWS, Batch, EventChoice
from readers.columns import ColumnChoice, MissingColumnError, fold
from readers.errors import InputError
from readers.report import PieceReport
from readers.text import Block, TextFile
from readers.values import spell

BLOCK_BYTES = 256 << 10  # a block and its records stay in the processor's cache
_ENTRIES = "items"
_ENTRY_ROLES = ("item", "shop")
_Scalar = int | float | str | None


class JsonLayout(msgspec.Struct, frozen=True, tag="json"):
    file: TextFile
    keys: dict[str, str]
    """By role, for the record itself."""
    entries_key: str | None
    entry_keys: dict[str, str]
    """By role, for each entry of the record's list."""

    def describe(self) -> str:
        nested = {role: f"{self.entries_key}[].{key}" for role, key in self.entry_keys.items()}
        return ", ".join(f"{role}={key}" for role, key in (self.keys | nested).items())


def find_layout(file: TextFile, blocks: Iterable[Block], choice: ColumnChoice) -> JsonLayout:
    """Learn the keys from the first records, reading on while a role has none."""
    keys: dict[str, str] = {}
    entry_keys: dict[str, str] = {}
    problem = "no line is a whole JSON object; save one object a line (jq -c does that)"
    for block in blocks:
        for record in _objects(block):
            _learn(keys, record)
            entries = record.get(keys.get(_ENTRIES, ""))
            for entry in entries if isinstance(entries, list) else []:
                if isinstance(entry, dict):
                    _learn(entry_keys, entry)
        if keys:
            try:
                return _layout(file, keys, entry_keys, choice)
            except MissingColumnError as error:
                problem = str(error)
    raise InputError(f"{file.path}: {problem}")


def read_batches(
    layout: JsonLayout, blocks: Iterable[Block], events: EventChoice, report: PieceReport
) -> Iterator[Batch]:
    decoder = _Decoder(layout, report)
    rows = _Rows(layout)
    for block in blocks:
        records, lines = decoder.decode(block)
        if "event" in layout.keys:
            records, lines = _wanted(records, lines, events, report)
        if not rows.add_if_complete(records, lines):
            records, lines = decoder.mend(block, records, lines)
            if "event" in layout.keys:
                records, lines = _wanted(records, lines, events, report)
            rows.add(*decoder.with_entries(records, lines))
        if rows.count >= BATCH_ROWS:
            yield rows.batch()
            rows = _Rows(layout)
    if rows.count:
        yield rows.batch()


def _objects(block: Block) -> Iterator[dict[str, Any]]:
    for line in block.text.split(b"\n"):
        try:
            yield msgspec.json.decode(line, type=dict)
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
            continue


def _learn(spellings: dict[str, str], record: dict[str, Any]) -> None:
    for key in record:
        spellings.setdefault(fold(key), key)


def _layout(
    file: TextFile, keys: dict[str, str], entry_keys: dict[str, str], choice: ColumnChoice
) -> JsonLayout:
    nested_names = {
        fold(name)
        for role in choice.roles
        if role.name in _ENTRY_ROLES
        for name in (*role.usual_names, choice.given.get(role.name, ""))
    }
    # An entry's item and shop outrank the record's own; its other fields come last.
    outer = [key for name, key in keys.items() if name not in nested_names & entry_keys.keys()]
    names = [*outer, *entry_keys.values()]
    found = choice.resolve(names)
    nested = {role: names[index] for role, index in found.items() if index >= len(outer)}
    nested = {role: key for role, key in nested.items() if role != "event"}
    flat = {role: names[index] for role, index in found.items() if index < len(outer)}
    return JsonLayout(file, flat, keys[_ENTRIES] if nested else None, nested)


def _wanted(
    records: list[Any], lines: Sequence[int], events: EventChoice, report: PieceReport
) -> tuple[list[Any], Sequence[int]]:
    values = [record.event for record in records]
    unwanted = events.unwanted(set(values), report)
    keep = [value not in unwanted for value in values]
    wanted = list(compress(records, keep))
    report.leave_out(events.others_are, len(records) - len(wanted))
    return wanted, list(compress(lines, keep))


class _Decoder:
    def __init__(self, layout: JsonLayout, report: PieceReport) -> None:
        self._layout = layout
        self._report = report
        self._entry = _struct("Entry", layout.entry_keys, {})
        self._keys = dict(layout.keys)
        if layout.entries_key:
            self._keys["entries"] = layout.entries_key
        entries = list[self._entry] | None  # type: ignore[name-defined]
        self._record = _struct("Record", self._keys, {"entries": entries})
        self._decode = msgspec.json.Decoder(self._record).decode_lines

    def decode(self, block: Block) -> tuple[list[Any], Sequence[int]]:
        """Return the block's records and the line of each."""
        try:
            records = self._decode(block.text)
        except (msgspec.DecodeError, RecursionError):
            return self._decode_each_line(block)
        if len(records) != block.lines:
            return self._decode_each_line(block)
        self._report.records += len(records)
        return records, range(block.first_line, block.first_line + block.lines)

    def mend(
        self, block: Block, records: list[Any], lines: Sequence[int]
    ) -> tuple[list[Any], list[int]]:
        """Look again at records that lack a field, which they may spell in another letter case."""
        texts = block.text.split(b"\n")
        mended = list(records)
        for index, record in enumerate(records):
            parts = [record, *(getattr(record, "entries", None) or [])]
            if any(None in msgspec.structs.astuple(part) for part in parts):
                mended[index] = self._respell(texts[lines[index] - block.first_line]) or record
        return mended, list(lines)

    def with_entries(self, records: list[Any], lines: Sequence[int]) -> tuple[list[Any], list[int]]:
        """Drop records that should list entries and have none."""
        if self._layout.entries_key is None:
            return records, list(lines)
        for record, line in zip(records, lines, strict=True):
            if record.entries is None:
                self._report.reject(f"{self._layout.entries_key} is missing", line)
            elif not record.entries:
                self._report.leave_out("no items", 1)
        keep = [bool(record.entries) for record in records]
        return list(compress(records, keep)), list(compress(lines, keep))

    def _decode_each_line(self, block: Block) -> tuple[list[Any], list[int]]:
        records: list[Any] = []
        lines: list[int] = []
        for line, text in enumerate(block.text.split(b"\n"), block.first_line):
            try:
                # Files joined with `cat` keep their byte order marks.
                found = self._decode(text.removeprefix(codecs.BOM_UTF8))
            except (msgspec.DecodeError, RecursionError) as error:
                self._report.records += 1
                self._report.reject(_reason(error), line, str(error))
            else:
                records += found
                lines += [line] * len(found)
        self._report.records += len(records)
        return records, lines

    def _respell(self, text: bytes) -> Any:
        try:
            record = _pick(msgspec.json.decode(text, type=dict), self._keys.values())
            entries_key = self._layout.entries_key
            if entries_key and record.get(entries_key):
                entries = msgspec.convert(record[entries_key], list[dict[str, Any]])
                record[entries_key] = [_pick(e, self._layout.entry_keys.values()) for e in entries]
            return msgspec.convert(record, self._record)
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
            return None


class _Rows:
    """Values gathered over several blocks, so that each call into Arrow has enough to do."""

    def __init__(self, layout: JsonLayout) -> None:
        self._layout = layout
        self._values: dict[str, list[Any]] = {role: [] for role in layout.keys | layout.entry_keys}
        self._lines: list[int] = []
        self._entries_per_record: list[int] = []
        self.count = 0

    def add_if_complete(self, records: list[Any], lines: Sequence[int]) -> bool:
        return self._add(records, lines, only_complete=True)

    def add(self, records: list[Any], lines: Sequence[int]) -> None:
        self._add(records, lines, only_complete=False)

    def batch(self) -> Batch:
        columns = {role: _column(values) for role, values in self._values.items()}
        lines = np.array(self._lines, dtype=np.int64)
        if self.count != len(lines):
            record = np.repeat(np.arange(len(lines)), self._entries_per_record)
            columns |= {role: columns[role].take(record) for role in self._layout.keys}
            lines = lines[record]
        return Batch(columns, lines)

    def _add(self, records: list[Any], lines: Sequence[int], only_complete: bool) -> bool:
        lists = [record.entries for record in records] if self._layout.entries_key else []
        if not all(lists):
            return False
        entries = [entry for listed in lists for entry in listed]
        values = {role: list(map(attrgetter(role), records)) for role in self._layout.keys}
        values |= {role: list(map(attrgetter(role), entries)) for role in self._layout.entry_keys}
        if only_complete and any(not all(column) and None in column for column in values.values()):
            return False
        for role, column in values.items():
            self._values[role] += column
        self._lines += lines
        self._entries_per_record += map(len, lists)
        self.count += len(entries or records)
        return True


def _struct(name: str, keys: dict[str, str], types: dict[str, Any]) -> type[msgspec.Struct]:
    fields = [(role, types.get(role, _Scalar), None) for role in keys]
    return msgspec.defstruct(name, fields, rename=keys, gc=False)


def _pick(record: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    by_name = {fold(key): value for key, value in record.items() if value is not None}
    return {key: by_name.get(fold(key)) for key in keys}


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "line is nested too deeply"
    if isinstance(error, msgspec.ValidationError):
        return "field has the wrong type"
    if "truncated" in str(error):
        return "line is cut short"
    if "UTF-8" in str(error):
        return "line is not UTF-8 text; pass --encoding"
    return "line is not valid JSON"


def _column(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        return pa.array([spell(value) for value in values], pa.string())
