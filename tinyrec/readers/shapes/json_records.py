"""JSON records, flat or nested.

Records are decoded into structs that hold the wanted fields alone, so the rest of a line is
checked and skipped without ever becoming Python objects.
"""

import array
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, compress
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa

from tinyrec.readers.advice import GIVE_ENCODING, MAP_LATE_KEY
from tinyrec.readers.batch import BATCH_ROWS, RECORD, RecordBatch
from tinyrec.readers.event_names import fold_event
from tinyrec.readers.roles import OF_IDS, fold
from tinyrec.readers.shapes.json_keys import JsonBlock, JsonRecords, as_strict_json, json_blocks
from tinyrec.readers.shapes.request import (
    HEAD_BYTES,
    LIST,
    ColumnRequest,
    name_of_path,
    path_of_name,
)
from tinyrec.readers.values import as_bytes, spell

BLOCK_BYTES = 256 << 10  # a block and its records stay in the processor's cache
_EVENTS_REMEMBERED = 1000
_Scalar = int | float | str | None
_SCALAR_ROLES = {*OF_IDS, "time", "event", "quantity"}
_Values: TypeAlias = "array.array[int] | pa.Array"
_Path = tuple[str, ...]


class _Rows(NamedTuple):
    """One block's values, out of Python objects while those are still in the processor's cache."""

    values: dict[str, _Values]
    """By name: one for each record, or one for each entry."""
    lines: "array.array[int]"
    entries_per_record: list[int]

    @property
    def complete(self) -> bool:
        return not any(isinstance(v, pa.Array) and v.null_count for v in self.values.values())


class _Level:
    """The wanted keys of the objects at one path, and a struct to decode them into."""

    def __init__(
        self, path: _Path, wanted: dict[str, _Path], request: ColumnRequest, refused: list[str]
    ) -> None:
        self.is_list = path[-1:] == (LIST,)
        self.is_entries = self.is_list and name_of_path(path) == request.entries
        self.keys: dict[str, str] = {}
        self.names: dict[str, str] = {}
        self.inner: dict[str, _Level] = {}
        """All three are by the struct's field."""
        types: dict[str, Any] = {}
        for key in dict.fromkeys(its[len(path)] for its in wanted.values()):
            below = {name: its for name, its in wanted.items() if its[len(path)] == key}
            name, its = max(below.items(), key=lambda entry: len(entry[1]))
            rest, role = its[len(path) + 1 :], request.roles[name]
            is_event = role == "event" and not path and not rest and "event" not in types
            self.keys[field := "event" if is_event else f"field_{len(types)}"] = key
            if not rest:
                self.names[field] = name
                types[field] = _Scalar if role in _SCALAR_ROLES else Any
                continue
            step = its[: len(path) + 1 + (rest[0] == LIST)]
            below = {name: p for name, p in below.items() if p[: len(step)] == step != p}
            self.inner[field] = inner = _Level(step, below, request, refused)
            struct: Any = inner.struct
            types[field] = (list[struct] if inner.is_list else struct) | None
        # A refused key may hold only null, which costs the records without it nothing.
        watched = [key for key in refused if key not in self.keys.values()]
        traps = {
            f"refused_{n}": key for n, key in enumerate(watched) if self.is_entries or not path
        }
        fields: list[Any] = [(field, kind, None) for field, kind in types.items()]
        fields += [(field, None, False) for field in traps]
        if request.spare and not path:  # a record whose user is no whole number must then fail
            users = [field for field, name in self.names.items() if request.roles[name] == "user"]
            fields = [(field, int) for field in users] + [f for f in fields if f[0] not in users]
        self.struct: Any = msgspec.defstruct("Record", fields, rename=self.keys | traps, gc=False)

    def take_values(self, structs: list[Any], into: _Rows) -> None:
        for field, name in self.names.items():
            into.values[name] = _values(structs, field)
        for field, inner in self.inner.items():
            found, empty = map(attrgetter(field), structs), inner.struct()
            if inner.is_entries:
                lists = [entries or (empty,) for entries in found]
                into.entries_per_record.extend(map(len, lists))
                inner.take_values(list(chain.from_iterable(lists)), into)
            elif inner.is_list:
                inner.take_values([entries[0] if entries else empty for entries in found], into)
            else:
                inner.take_values([one or empty for one in found], into)

    def entries_of(self, struct: Any) -> list[Any] | None:
        for field, inner in self.inner.items():
            if (value := getattr(struct, field)) is not None and inner.is_entries:
                return list(value)
            if value and not inner.is_list and (found := inner.entries_of(value)) is not None:
                return found
        return None

    def lacks_a_field(self, struct: Any) -> bool:
        if None in msgspec.structs.astuple(struct):
            return True
        below = ((inner, getattr(struct, field)) for field, inner in self.inner.items())
        return any(
            inner.lacks_a_field(one)
            for inner, value in below
            for one in (value if inner.is_list else [value])
        )

    def respelled(self, value: Any) -> Any:
        """The wanted keys of an object, or of a list of them, as the first records spell them."""
        if not isinstance(value, dict):
            return list(map(self.respelled, value)) if isinstance(value, list) else value
        by_name = {fold(key): one for key, one in value.items() if one is not None}
        picked = {key: by_name.get(fold(key)) for key in self.keys.values()}
        inner = ((self.keys[field], level) for field, level in self.inner.items())
        return picked | {key: level.respelled(picked[key]) for key, level in inner}


def read_batches(
    shape: JsonRecords, start: int, end: int, request: ColumnRequest
) -> Iterator[RecordBatch]:
    reader = _BlockReader(shape, request)
    size = HEAD_BYTES if request.is_sample else BLOCK_BYTES
    # Several blocks make a batch, so that each call into Arrow has enough to do.
    held: list[_Rows] = []
    count = 0
    for block in json_blocks(shape, start, end, size, request):
        if (rows := reader.read(block)).lines:
            if request.whole:
                texts, first = block.split(), block.lines[0]
                records = [texts[line - first].strip() for line in rows.lines]
                rows.values[RECORD] = pa.array(records, pa.binary())
            held.append(rows)
            count += max(map(len, rows.values.values()))
        if held and (count >= BATCH_ROWS or request.is_sample):
            yield _batch(held, request)
            held, count = [], 0
    if held:
        yield _batch(held, request)


class _BlockReader:
    def __init__(self, shape: JsonRecords, request: ColumnRequest) -> None:
        self._shape, self._request, self._report = shape, request, request.report
        users = [name for name, role in request.roles.items() if role == "user"]
        has_plain_user = [len(shape.paths.get(name, ())) for name in users] == [1]
        self._leave_out(request.spare if has_plain_user else ())
        self._events = request.events if "event" in self._top.names else None
        self._unwanted: set[object] = set()

    def _leave_out(self, spare: Collection[str]) -> None:
        """A session's id is often the longest text of a record, and is seldom needed."""
        request, paths = self._request, self._shape.paths
        names = [name for name, role in request.roles.items() if role not in spare]
        self._is_sparing = len(names) < len(request.roles)
        request = replace(request, spare=spare if self._is_sparing else ())
        wanted = {name: paths.get(name) or path_of_name(name) for name in names}
        self._top = _Level((), wanted, request, self._shape.unexpected_keys)
        self._decode = msgspec.json.Decoder(self._top.struct).decode_lines

    def read(self, block: JsonBlock) -> _Rows:
        records, lines = self._wanted(*self._decoded(block))
        rows = self._rows(records, lines)
        if rows.complete or not (self._request.any_case or self._request.needs_entries):
            return rows
        if self._request.any_case:
            records, lines = self._wanted(self._in_any_case(block, records, lines), lines)
        return self._rows(*self._with_entries(records, lines))

    def _rows(self, records: list[Any], lines: Sequence[int]) -> _Rows:
        self._top.take_values(records, rows := _Rows({}, array.array("q", lines), []))
        return rows

    def _decoded(self, block: JsonBlock) -> tuple[list[Any], Sequence[int]]:
        """Return the block's records and the line of each."""
        with suppress(msgspec.DecodeError, RecursionError):
            if len(records := self._decode(block.text)) == len(block.lines):
                self._report.records += len(records)
                return records, block.lines
        if self._is_sparing:
            self._leave_out(())
            return self._decoded(block)
        records, lines = [], []
        for line, text in zip(block.lines, block.split(), strict=True):
            try:
                found = self._decode(as_strict_json(text))
            except (msgspec.DecodeError, RecursionError) as error:
                self._report.records += 1
                self._report.reject(_reason(error), line, str(error))
            else:
                records += found
                lines += [line] * len(found)
        self._report.records += len(records)
        return records, lines

    def _wanted(self, records: list[Any], lines: Sequence[int]) -> tuple[list[Any], Sequence[int]]:
        """Drops records before their values are taken out, which is where the time goes."""
        if not self._events:
            return records, lines
        known = self._unwanted
        keep = [record.event not in known for record in records]
        kept, lines = list(compress(records, keep)), list(compress(lines, keep))
        self._report.leave_out(self._events.others_are, len(records) - len(kept))
        if new := self._events.unwanted({record.event for record in kept}, self._report):
            self._unwanted = new | known if len(known) < _EVENTS_REMEMBERED else new
            return self._wanted(kept, lines)
        return kept, lines

    def _in_any_case(self, block: JsonBlock, records: list[Any], lines: Sequence[int]) -> list[Any]:
        """Look again at records that lack a field, which they may spell in another letter case."""
        texts, top = block.split(), self._top

        def again(record: Any, line: int) -> Any:
            with suppress(msgspec.DecodeError, RecursionError, UnicodeDecodeError):
                whole = msgspec.json.decode(texts[line - block.lines[0]])
                return msgspec.convert(top.respelled(whole), top.struct)
            return record

        pairs = zip(records, lines, strict=True)
        return [again(one, line) if top.lacks_a_field(one) else one for one, line in pairs]

    def _with_entries(
        self, records: list[Any], lines: Sequence[int]
    ) -> tuple[list[Any], list[int]]:
        if not self._request.needs_entries:
            return records, list(lines)
        lists = list(map(self._top.entries_of, records))
        events = self._events
        for record, entries, line in zip(records, lists, lines, strict=True):
            if not entries and events and fold_event(record.event) in events.optional:
                self._report.leave_out(events.others_are, 1)
            elif entries is None:
                self._report.reject(f"{self._request.entries.removesuffix(LIST)} is missing", line)
            elif not entries:
                self._report.leave_out("no items", 1)
        return list(compress(records, lists)), list(compress(lines, lists))


def _values(structs: list[Any], field: str) -> _Values:
    values = list(map(attrgetter(field), structs))
    with suppress(TypeError, OverflowError):
        return array.array("q", values)
    with suppress(pa.ArrowTypeError, pa.ArrowInvalid):
        return pa.array(values, pa.string())
    with suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        if not pa.types.is_nested((column := pa.array(values)).type):
            return column
    return pa.array([None if value is None else spell(value) for value in values], pa.string())


def _batch(held: list[_Rows], request: ColumnRequest) -> RecordBatch:
    columns = {
        name: _join([rows.values.get(name) or pa.nulls(len(rows.lines)) for rows in held])
        for name in held[-1].values
    }
    lines = _join([rows.lines for rows in held]).to_numpy()
    if any(len(column) > len(lines) for column in columns.values()):
        repeats = np.concatenate([rows.entries_per_record for rows in held])
        record = np.repeat(np.arange(len(lines)), repeats)
        columns |= {n: its.take(record) for n, its in columns.items() if len(its) < len(record)}
        lines = lines[record]
    return RecordBatch({name: pa.nulls(len(lines)) for name in request.roles} | columns, lines)


def _join(parts: Sequence[_Values]) -> pa.Array:
    if not any(isinstance(part, pa.Array) for part in parts):
        return pa.array(np.frombuffer(b"".join(parts), np.int64))
    arrays = [part if isinstance(part, pa.Array) else _join([part]) for part in parts]
    alike = len({part.type for part in arrays}) == 1
    return pa.concat_arrays(arrays if alike else list(map(as_bytes, arrays)))


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "line is nested too deeply"
    if str(error).startswith("Expected `null`"):
        return f"record has a key that the first records lack, such as a shop; {MAP_LATE_KEY()}"
    if isinstance(error, msgspec.ValidationError):
        return "field has the wrong type"
    if "truncated" in str(error):
        return "line is cut short"
    if "UTF-8" in str(error):
        return f"line is not UTF-8 text; {GIVE_ENCODING()}"
    return "line is not valid JSON"
