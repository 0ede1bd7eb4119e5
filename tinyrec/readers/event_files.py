"""Events from files and tables: JSON Lines, a JSON array, or anything flat."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from tinyrec.readers.batch import RECORD, EventChoice, RecordBatch, Sieve
from tinyrec.readers.doubtful_values import doubt_ids, doubt_times
from tinyrec.readers.errors import InputError
from tinyrec.readers.event_fields import (
    ROLES,
    BadEventError,
    EventReader,
    Fields,
    RecordIds,
    decode,
)
from tinyrec.readers.events import MAX_ITEMS, Event
from tinyrec.readers.files import open_bytes
from tinyrec.readers.inputs import FileKind, GivenFiles, InputFiles
from tinyrec.readers.json_layout import JsonLayout
from tinyrec.readers.json_records import BLOCK_BYTES
from tinyrec.readers.pieces import Layout, Piece, head_of, read_batches
from tinyrec.readers.report import PieceReport
from tinyrec.readers.text import Advance, read_blocks, without_marks
from tinyrec.readers.values import as_bytes, read_ids

MAX_ARRAY_BYTES = 256 << 20
_OPENS_ARRAY = re.compile(rb"\s*\[\s*[{\]]")


def from_json(
    records: Iterable[tuple[int, bytes]],
    reader: EventReader,
    numbering: RecordIds,
    report: PieceReport,
) -> Iterator[Event]:
    """Each record comes with its line. A blank one is no record."""
    return _events(_objects(records, reader, report), reader, numbering, report)


def from_rows(
    batches: Iterable[RecordBatch], reader: EventReader, numbering: RecordIds, report: PieceReport
) -> Iterator[Event]:
    return _events(_rows(batches, reader, report), reader, numbering, report)


def _events(
    records: Iterable[tuple[int, Fields]],
    reader: EventReader,
    numbering: RecordIds,
    report: PieceReport,
) -> Iterator[Event]:
    """Neighbouring records that have one id, and no list of items, are the items of one event."""
    held: Event | None = None
    for line, fields in records:
        try:
            event, *clicks = reader.read(fields, partial(numbering.id_of, fields[RECORD]))
            if held and (held.id, held.type) == (event.id, event.type) and not fields.get("items"):
                event = _joined(held, event)
            elif held:
                yield held
        except BadEventError as error:
            report.reject(error.reason, line, error.detail)
            continue
        held = event
        yield from clicks
        if event.type == "order" and not (event.userid or event.visitorid):
            report.doubt("order names no user or visitor, so no click can earn it", line)
    if held:
        yield held


def _objects(
    records: Iterable[tuple[int, bytes]], reader: EventReader, report: PieceReport
) -> Iterator[tuple[int, Fields]]:
    for line, text in records:
        if record := without_marks(text).strip():
            report.records += 1
            try:
                yield line, reader.fields_of(decode(record)) | {RECORD: record}
            except BadEventError as error:
                report.reject(error.reason, line, error.detail)


def _rows(
    batches: Iterable[RecordBatch], reader: EventReader, report: PieceReport
) -> Iterator[tuple[int, Fields]]:
    for batch in batches:
        sieve, times = Sieve(batch, report), batch.columns["time"]
        for role in batch.columns.keys() & {"item", "shop", "order"}:
            doubt_ids(sieve, role, read_ids(batch.columns[role]).values)
        doubt_times(sieve, times, reader.times.read_column(times).values, "it counts at midnight")
        cells = (as_bytes(column).to_pylist() for column in batch.columns.values())
        for line, *row in zip(batch.lines.tolist(), *cells, strict=True):
            yield line, dict(zip(batch.columns, row, strict=True))


def _joined(event: Event, more: Event) -> Event:
    """A row that is repeated whole adds nothing."""
    items = (*event.items, *(item for item in more.items if item not in event.items))
    if len(items) > MAX_ITEMS:
        raise BadEventError(f"id is shared by more than {MAX_ITEMS} items", repr(event.id))
    return msgspec.structs.replace(event, items=items)


class EventFiles(InputFiles):
    """They may also be JSON arrays, which have no layout."""

    def __init__(self, given: GivenFiles, reader: EventReader) -> None:
        self._reader, self._encoding = reader, given.encoding or "utf-8"
        self._arrays: list[Path] = []
        super().__init__(
            replace(given, columns=reader.columns), FileKind("event", "Reading", ROLES)
        )

    def events(self) -> Iterator[Event]:
        """After the last one, it judges the files as `batches` does."""
        advance = self.given.progress.advance
        for _, piece, report in self._pieces():
            yield from self._of_piece(piece, report, advance)
        for path in self._arrays:
            records = enumerate(map(bytes, self._elements(path)), 1)
            report = self._report_on(str(path))
            yield from from_json(records, self._reader, RecordIds(self._reader), report)
            advance(path.stat().st_size)
        self._judge()

    def _layout_of(self, path: Path) -> Layout | None:
        if self._is_array(path):
            self._arrays.append(path)
            return None
        if (layout := super()._layout_of(path)) and not isinstance(layout, JsonLayout):
            check_type_is_told(str(path), layout.roles, self._reader)
        return layout

    def _of_piece(self, piece: Piece, report: PieceReport, advance: Advance) -> Iterator[Event]:
        numbering = RecordIds(self._reader)
        if not isinstance(layout := piece.layout, JsonLayout):
            batches = read_batches(piece, EventChoice((), ""), report, advance, whole=True)
            return from_rows(batches, self._reader, numbering, report)
        # Each type of event has keys of its own, so only those that were mapped are fixed.
        keys = layout.keys | layout.entry_keys
        reader = replace(self._reader, columns={role: keys[role] for role in self._reader.columns})
        blocks = read_blocks(layout.file, piece.start, piece.end, BLOCK_BYTES, report, advance)
        lines = (
            line
            for block in blocks
            for line in enumerate(block.text.split(b"\n"), block.first_line)
        )
        return from_json(lines, reader, numbering, report)

    def _is_array(self, path: Path) -> bool:
        head = head_of(path).decode(self._encoding, "replace").encode(errors="replace")
        return bool(_OPENS_ARRAY.match(without_marks(head)))

    def _elements(self, path: Path) -> list[msgspec.Raw]:
        with open_bytes(str(path)) as (stream, _):
            if len(text := stream.read(MAX_ARRAY_BYTES + 1)) > MAX_ARRAY_BYTES:
                raise InputError(
                    f"{path}: a JSON array may have {MAX_ARRAY_BYTES >> 20} MiB; "
                    "save one object a line (jq -c '.[]')"
                )
        try:
            recoded = without_marks(text.decode(self._encoding).encode())
            return msgspec.json.decode(recoded, type=list[msgspec.Raw])
        except UnicodeError:
            raise InputError(f"{path}: is not {self._encoding} text; check --encoding") from None
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{path}: is not a whole JSON array: {error}") from None


def check_type_is_told(source: str, roles: Iterable[str], reader: EventReader) -> None:
    if not {"type", "click"} & {*roles, *reader.fixed}:
        raise InputError(
            f"{source}: no column says what type of event a row is. Map one with --columns "
            "type=NAME or click=NAME, or give all one type, as in --set type=order"
        )
