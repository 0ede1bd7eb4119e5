"""Events from files and tables."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby

import msgspec
import pyarrow as pa

from tinyrec.readers import roles, statuses
from tinyrec.readers.batch import RECORD, RecordBatch, Sieve
from tinyrec.readers.columns import ENTRIES, NONE
from tinyrec.readers.doubtful_values import doubt_ids, doubt_times
from tinyrec.readers.errors import InputError
from tinyrec.readers.event_fields import (
    ROLES,
    BadEventError,
    EventReader,
    Fields,
    OtherEventError,
    RecordIds,
    decode,
)
from tinyrec.readers.events import MAX_ITEMS, Event
from tinyrec.readers.inputs import FileRows, GivenFiles, InputFiles
from tinyrec.readers.layouts import FileKind, Layout
from tinyrec.readers.report import PieceReport
from tinyrec.readers.shapes.json_keys import JsonRecords
from tinyrec.readers.shapes.request import LIST
from tinyrec.readers.text import without_marks
from tinyrec.readers.values import as_bytes, read_ids

_KIND = FileKind(
    "event",
    "Reading",
    (*ROLES, roles.STATUS, roles.CANCELLED, roles.ColumnRole("price", ())),
    asks_about=("quantity",),
    asks_only_with="order",
)

_Records = Iterator[tuple[int, Fields]]
"""Each with its line."""


def from_json(
    records: Iterable[tuple[int, bytes]],
    reader: EventReader,
    numbering: RecordIds,
    report: PieceReport,
) -> Iterator[Event]:
    """Each record comes with its line. A blank one is no record."""

    def counted() -> _Records:
        for line, text in records:
            if record := without_marks(text).strip():
                report.records += 1
                yield line, {RECORD: record}

    return _events(_with_own_keys(counted(), reader, report), reader, numbering, report)


def from_rows(
    batches: Iterable[RecordBatch], reader: EventReader, numbering: RecordIds, report: PieceReport
) -> Iterator[Event]:
    return _events(_rows(batches, reader, report), reader, numbering, report)


def _events(
    records: _Records, reader: EventReader, numbering: RecordIds, report: PieceReport
) -> Iterator[Event]:
    """Neighbouring records that have one id, and no list of items, are the items of one event."""
    held: Event | None = None
    for line, fields in records:
        try:
            event, *clicks = reader.read(fields, partial(numbering.id_of, fields[RECORD]))
            has_list = fields.get("items") or fields.get("entries")
            if held and (held.id, held.type) == (event.id, event.type) and not has_list:
                event = _joined(held, event)
            elif held:
                yield held
        except OtherEventError as other:
            report.leave_out(other.reason, 1)
            report.note_other_events(filter(None, [other.detail]))
            continue
        except BadEventError as error:
            report.reject(error.reason, line, error.detail)
            continue
        held = event
        yield from clicks
        if event.type == "order" and not (event.userid or event.visitorid):
            report.doubt("order names no user or visitor, so no click can earn it", line)
    if held:
        yield held


def _with_own_keys(records: _Records, reader: EventReader, report: PieceReport) -> _Records:
    """Each type of event has keys of its own, so a JSON record's roles are found for it alone."""
    for line, fields in records:
        try:
            yield line, reader.fields_of(decode(fields[RECORD])) | fields
        except BadEventError as error:
            report.reject(error.reason, line, error.detail)


def _rows(batches: Iterable[RecordBatch], reader: EventReader, report: PieceReport) -> _Records:
    for batch in batches:
        sieve = Sieve(batch, report)
        for role in batch.columns.keys() & {"item", "shop", "order"}:
            doubt_ids(sieve, role, read_ids(batch.columns[role]).values)
        if (times := batch.columns.get("time")) is not None:
            doubt_times(
                sieve, times, reader.times.read_column(times).values, "it counts at midnight"
            )
        cells = (as_bytes(column).to_pylist() for column in batch.columns.values())
        for line, *row in zip(batch.lines.tolist(), *cells, strict=True):
            yield line, dict(zip(batch.columns, row, strict=True))


def _with_entries(rows: _Records) -> _Records:
    """The rows of one record are its items."""
    for line, group in groupby(rows, key=lambda row: row[0]):
        first, *rest = (fields for _, fields in group)
        yield line, first | {"entries": [row for row in (first, *rest) if row["item"]]}


def _content_of(fields: Fields) -> bytes:
    """It stands for a record, and is the same in JSON as in Parquet."""
    own = [fields.get(role, b"") for role in ("time", "type", "user", "visitor", "order")]
    return b"\x1f".join(
        [*own, *(entry.get("item", b"") for entry in fields.get("entries", [fields]))]
    )


def _joined(event: Event, more: Event) -> Event:
    """A row that is repeated whole adds nothing."""
    items = (*event.items, *(item for item in more.items if item not in event.items))
    if len(items) > MAX_ITEMS:
        raise BadEventError(f"id is shared by more than {MAX_ITEMS} items", repr(event.id))
    return msgspec.structs.replace(event, items=items)


class EventFiles(InputFiles):
    def __init__(self, given: GivenFiles, reader: EventReader) -> None:
        super().__init__(given, _KIND)
        self._reader = reader
        for name, layout in self.layouts.items():
            if not _has_own_keys(layout) and not _is_of_orders(layout):
                check_type_is_told(name, layout.roles, reader)

    def events(self) -> Iterator[Event]:
        """After the last one, it raises InputError if too many were bad, or none was usable."""
        self.tell_columns()
        found, count = list(self.layouts.values()), 0
        self.layouts = {name: self._by_columns(layout) for name, layout in self.layouts.items()}
        for number, rows in groupby(self.rows(whole=True), key=lambda rows: rows.file_number):
            for event in self._of_file(found[number], rows):
                count += 1
                yield event
        self.judge()
        if not count:
            raise self.nothing_usable(
                "Say what they mean with --view, --click, --cart, --purchase."
            )

    def _of_file(self, layout: Layout, rows: Iterator[FileRows]) -> Iterator[Event]:
        first, report, by_columns, _ = next(rows)
        cells, export, sources = layout.cells, layout.mapping.export, layout.mapping.sources
        keys = {role: name for role, name in self.given.options.columns.items() if name == NONE}
        keys |= {
            role: source.names[0].rpartition(f"{LIST}.")[2]
            for role, source in sources.items()
            if source.is_given and role not in by_columns.roles
        }
        reader = replace(
            self._reader,
            times=cells.times,
            quantities=cells.quantities,
            amounts=cells.amounts,
            columns=keys if _has_own_keys(layout) else {},
            leaves_unknown_out=self._reader.leaves_unknown_out or export.is_log,
        )
        batches = (batch for some in ([first], (more.batch for more in rows)) for batch in some)
        records = _rows((_with_status(batch, layout) for batch in batches), reader, report)
        if any(LIST in name for name in by_columns.mapping.names_of("item")):
            records = _with_entries(records)
        if export.is_log:
            records = ((line, fields | {RECORD: _content_of(fields)}) for line, fields in records)
        elif _has_own_keys(layout):
            records = _with_own_keys(records, reader, report)
        elif _is_of_orders(layout):
            records = ((line, {"type": "order"} | fields) for line, fields in records)
        return _events(records, reader, RecordIds(self._reader), report)

    def _by_columns(self, layout: Layout) -> Layout:
        """Of plain JSON, only what a record's own keys cannot give is read as columns."""
        if not (_has_own_keys(layout) and isinstance(shape := layout.shape, JsonRecords)):
            return layout
        listed = (ENTRIES, *(f"{name}{LIST}." for name in layout.mapping.names_of("items")))
        sources = {
            role: source
            for role, source in layout.mapping.sources.items()
            if len(source.names) > 1 or len(shape.paths.get(source.names[0], ())) > 1
            if not source.names[0].lower().startswith(tuple(map(str.lower, listed)))
        }
        return msgspec.structs.replace(
            layout,
            shape=msgspec.structs.replace(shape, unexpected_keys=[]),
            mapping=msgspec.structs.replace(layout.mapping, sources=sources),
        )


def _has_own_keys(layout: Layout) -> bool:
    return isinstance(layout.shape, JsonRecords) and not layout.mapping.export_title


def _is_of_orders(layout: Layout) -> bool:
    export = layout.mapping.export
    return "order" in export.columns and not export.is_log


def _with_status(batch: RecordBatch, layout: Layout) -> RecordBatch:
    if batch.columns.keys().isdisjoint(("status", "cancelled")):
        return batch
    status = statuses.of_rows(batch.columns, len(batch.lines), layout.mapping.export.unpaid)
    is_void = as_bytes(pa.array(status >= statuses.Status.UNPAID))
    return RecordBatch(batch.columns | {"is_void": is_void}, batch.lines)


def check_type_is_told(source: str, roles: Iterable[str], reader: EventReader) -> None:
    if not {"type", "click"} & {*roles, *reader.fixed}:
        raise InputError(
            f"{source}: no column says what type of event a row is. Map one with --columns "
            "type=NAME or click=NAME, or give all one type, as in --set type=order"
        )
