"""Turn a source's records into events, and report the bad ones."""

import codecs
from collections.abc import Iterable, Iterator
from functools import partial

import msgspec

from readers.batch import RECORD, Batch, Sieve
from readers.doubts import doubt_ids, doubt_times
from readers.event_fields import BadEventError, EventReader, Fields, Numbering, decode
from readers.events import MAX_ITEMS, Event
from readers.ids import read_ids
from readers.report import PieceReport
from readers.values import as_bytes


def from_json(
    records: Iterable[tuple[int, bytes]],
    reader: EventReader,
    numbering: Numbering,
    report: PieceReport,
) -> Iterator[Event]:
    """Each record comes with its line. A blank one is no record."""
    return _events(_objects(records, reader, report), reader, numbering, report)


def from_rows(
    batches: Iterable[Batch], reader: EventReader, numbering: Numbering, report: PieceReport
) -> Iterator[Event]:
    return _events(_rows(batches, reader, report), reader, numbering, report)


def _events(
    records: Iterable[tuple[int, Fields]],
    reader: EventReader,
    numbering: Numbering,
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
        # Files joined with `cat` keep their byte order marks.
        if record := text.removeprefix(codecs.BOM_UTF8).strip():
            report.records += 1
            try:
                yield line, reader.fields_of(decode(record)) | {RECORD: record}
            except BadEventError as error:
                report.reject(error.reason, line, error.detail)


def _rows(
    batches: Iterable[Batch], reader: EventReader, report: PieceReport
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
