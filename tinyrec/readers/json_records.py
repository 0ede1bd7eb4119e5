"""JSON Lines, flat or with a list of `items` in each record.

Records are decoded into structs that hold the mapped fields alone, so the rest of a line is
checked and skipped without ever becoming Python objects.
"""

import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa

from tinyrec.readers.batch import BATCH_ROWS, RECORD, EventChoice, RecordBatch
from tinyrec.readers.columns import fold
from tinyrec.readers.json_layout import JsonLayout
from tinyrec.readers.report import PieceReport
from tinyrec.readers.text import LineBlock
from tinyrec.readers.values import as_bytes, spell

BLOCK_BYTES = 256 << 10  # a block and its records stay in the processor's cache
_EVENTS_REMEMBERED = 1000
_Scalar = int | float | str | None
_Values: TypeAlias = "array.array[int] | pa.Array"


class _Rows(NamedTuple):
    """One block's values, out of Python objects while those are still in the processor's cache."""

    values: dict[str, _Values]
    """By role: one for each record, or one for each entry."""
    lines: "array.array[int]"
    entries_per_record: list[int]

    @property
    def complete(self) -> bool:
        gaps = (isinstance(v, pa.Array) and v.null_count for v in self.values.values())
        return all(self.entries_per_record) and not any(gaps)


def read_batches(
    layout: JsonLayout,
    blocks: Iterable[LineBlock],
    events: EventChoice,
    report: PieceReport,
    whole: bool,
) -> Iterator[RecordBatch]:
    decoder = _Decoder(layout, report)
    chooser = _Chooser(layout, events, report)

    def read(block: LineBlock) -> _Rows:
        records, lines = chooser.wanted(*decoder.decode(block))
        if (rows := _rows(layout, records, lines)).complete:
            return rows
        records, lines = chooser.wanted(decoder.respell(block, records, lines), lines)
        return _rows(layout, *chooser.with_entries(records, lines))

    # Several blocks make a batch, so that each call into Arrow has enough to do.
    held: list[_Rows] = []
    count = 0
    for block in blocks:
        if (rows := read(block)).lines:
            if whole:
                rows.values[RECORD] = _whole_lines(block, rows.lines)
            held.append(rows)
            count += max(map(len, rows.values.values()))
        if count >= BATCH_ROWS:
            yield _batch(layout, held)
            held, count = [], 0
    if held:
        yield _batch(layout, held)


class _Decoder:
    def __init__(self, layout: JsonLayout, report: PieceReport) -> None:
        self._layout = layout
        self._report = report
        self._keys = layout.keys | ({"entries": layout.entries_key} if layout.entries_key else {})
        entry: Any = _struct(layout.entry_keys, {}, layout.unexpected_keys)
        self._record = _struct(self._keys, {"entries": list[entry] | None}, layout.unexpected_keys)
        self._decode = msgspec.json.Decoder(self._record).decode_lines

    def decode(self, block: LineBlock) -> tuple[list[Any], Sequence[int]]:
        """Return the block's records and the line of each."""
        with suppress(msgspec.DecodeError, RecursionError):
            if len(records := self._decode(block.text)) == block.lines:
                self._report.records += len(records)
                return records, range(block.first_line, block.first_line + block.lines)
        return self._decode_each_line(block)

    def respell(self, block: LineBlock, records: list[Any], lines: Sequence[int]) -> list[Any]:
        """Look again at records that lack a field, which they may spell in another letter case."""
        texts = block.text.split(b"\n")
        return [
            (_lacks_a_field(record) and self._decode_any_case(texts[line - block.first_line]))
            or record
            for record, line in zip(records, lines, strict=True)
        ]

    def _decode_each_line(self, block: LineBlock) -> tuple[list[Any], list[int]]:
        records: list[Any] = []
        lines: list[int] = []
        for line, text in enumerate(block.text.split(b"\n"), block.first_line):
            try:
                found = self._decode(text)
            except (msgspec.DecodeError, RecursionError) as error:
                self._report.records += 1
                self._report.reject(_reason(error), line, str(error))
            else:
                records += found
                lines += [line] * len(found)
        self._report.records += len(records)
        return records, lines

    def _decode_any_case(self, text: bytes) -> Any:
        with suppress(msgspec.DecodeError, RecursionError, UnicodeDecodeError):
            record = _pick(msgspec.json.decode(text, type=dict), self._keys.values())
            if (key := self._layout.entries_key) and record[key]:
                entries = msgspec.convert(record[key], list[dict[str, Any]])
                record[key] = [_pick(entry, self._layout.entry_keys.values()) for entry in entries]
            return msgspec.convert(record, self._record)
        return None


class _Chooser:
    """Drops records before their values are taken out, which is where the time goes."""

    def __init__(self, layout: JsonLayout, events: EventChoice, report: PieceReport) -> None:
        self._layout = layout
        self._events = events
        self._report = report
        self._unwanted: set[object] = set()

    def wanted(self, records: list[Any], lines: Sequence[int]) -> tuple[list[Any], Sequence[int]]:
        if "event" not in self._layout.keys:
            return records, lines
        known = self._unwanted
        keep = [record.event not in known for record in records]
        kept, lines = list(compress(records, keep)), list(compress(lines, keep))
        self._report.leave_out(self._events.others_are, len(records) - len(kept))
        if new := self._events.unwanted({record.event for record in kept}, self._report):
            self._unwanted = new | known if len(known) < _EVENTS_REMEMBERED else new
            return self.wanted(kept, lines)
        return kept, lines

    def with_entries(self, records: list[Any], lines: Sequence[int]) -> tuple[list[Any], list[int]]:
        if self._layout.entries_key is None:
            return records, list(lines)
        for record, line in zip(records, lines, strict=True):
            if record.entries is None:
                self._report.reject(f"{self._layout.entries_key} is missing", line)
            elif not record.entries:
                self._report.leave_out("no items", 1)
        keep = [bool(record.entries) for record in records]
        return list(compress(records, keep)), list(compress(lines, keep))


def _rows(layout: JsonLayout, records: list[Any], lines: Sequence[int]) -> _Rows:
    lists = [record.entries or () for record in records] if layout.entries_key else []
    entries = list(chain.from_iterable(lists))
    values = {role: _values(records, role) for role in layout.keys}
    values |= {role: _values(entries, role) for role in layout.entry_keys}
    return _Rows(values, array.array("q", lines), list(map(len, lists)))


def _whole_lines(block: LineBlock, lines: Sequence[int]) -> pa.Array:
    texts = block.text.split(b"\n")
    chosen = (texts[line - block.first_line] for line in lines)
    return pa.array([text.strip() for text in chosen], pa.binary())


def _values(structs: list[Any], role: str) -> _Values:
    values = list(map(attrgetter(role), structs))
    with suppress(TypeError, OverflowError):
        return array.array("q", values)
    with suppress(pa.ArrowTypeError):
        return pa.array(values, pa.string())
    with suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        return pa.array(values)
    return pa.array([None if value is None else spell(value) for value in values], pa.string())


def _batch(layout: JsonLayout, held: list[_Rows]) -> RecordBatch:
    columns = {role: _join([rows.values[role] for rows in held]) for role in held[0].values}
    lines = _join([rows.lines for rows in held]).to_numpy()
    if any(len(column) > len(lines) for column in columns.values()):
        repeats = np.concatenate([rows.entries_per_record for rows in held])
        record = np.repeat(np.arange(len(lines)), repeats)
        columns |= {role: columns[role].take(record) for role in columns.keys() - layout.entry_keys}
        lines = lines[record]
    return RecordBatch(columns, lines)


def _join(parts: Sequence[_Values]) -> pa.Array:
    if not any(isinstance(part, pa.Array) for part in parts):
        return pa.array(np.frombuffer(b"".join(parts), np.int64))
    arrays = [part if isinstance(part, pa.Array) else _join([part]) for part in parts]
    alike = len({part.type for part in arrays}) == 1
    return pa.concat_arrays(arrays if alike else list(map(as_bytes, arrays)))


def _struct(
    keys: dict[str, str], types: dict[str, Any], refused: list[str]
) -> type[msgspec.Struct]:
    """A refused key may hold only null, which costs the records without it nothing."""
    traps = {f"refused_{index}": key for index, key in enumerate(refused)}
    fields: list[Any] = [(role, types.get(role, _Scalar), None) for role in keys]
    fields += [(name, None, False) for name in traps]
    return msgspec.defstruct("Record", fields, rename=keys | traps, gc=False)


def _lacks_a_field(record: Any) -> bool:
    parts = [record, *(getattr(record, "entries", None) or [])]
    return any(None in msgspec.structs.astuple(part) for part in parts)


def _pick(record: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    by_name = {fold(key): value for key, value in record.items() if value is not None}
    return {key: by_name.get(fold(key)) for key in keys}


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "line is nested too deeply"
    if str(error).startswith("Expected `null`"):
        return "record has a key that the first records lack, such as a shop; map it with --columns"
    if isinstance(error, msgspec.ValidationError):
        return "field has the wrong type"
    if "truncated" in str(error):
        return "line is cut short"
    if "UTF-8" in str(error):
        return "line is not UTF-8 text; pass --encoding"
    return "line is not valid JSON"
