"""Cut a file into pieces that can be read apart, and read a piece's rows by role."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from tinyrec.readers import export_rows
from tinyrec.readers.batch import RECORD, RecordBatch, Sieve
from tinyrec.readers.columns import Source
from tinyrec.readers.event_names import EventChoice
from tinyrec.readers.files import open_bytes
from tinyrec.readers.filter_language import parse_filter
from tinyrec.readers.layouts import Layout
from tinyrec.readers.report import PieceReport
from tinyrec.readers.roles import OF_IDS
from tinyrec.readers.row_filter import RowFilter
from tinyrec.readers.shapes import csv_records, json_records, parquet
from tinyrec.readers.shapes.csv_header import Table
from tinyrec.readers.shapes.detection import Shape
from tinyrec.readers.shapes.json_keys import JsonRecords
from tinyrec.readers.shapes.parquet import Parquet
from tinyrec.readers.shapes.request import LIST, ColumnRequest
from tinyrec.readers.text import Advance, next_line_start
from tinyrec.readers.values import as_bytes, is_blank

_WHOLE_FILE = 1 << 62


class Piece(Struct, frozen=True):
    layout: Layout
    path: str
    """What messages call its file."""
    start: int
    end: int
    """A byte offset in text, a row group in Parquet."""
    size: int
    """Bytes on disk."""


def is_splittable(layout: Layout) -> bool:
    """Whether its text can be read from the start of any record."""
    shape = layout.shape
    is_plain = not getattr(shape, "document", None) and not getattr(shape, "sheet", "")
    return is_plain and shape.file.splittable and not layout.mapping.export.shared


def cut(name: str, layout: Layout, piece_bytes: int = _WHOLE_FILE) -> list[Piece]:
    shape, size = layout.shape, layout.shape.file.size
    count = -(-size // piece_bytes) if is_splittable(layout) else 1
    if isinstance(shape, Parquet):
        end = shape.row_groups
        starts = {end * index // count for index in range(count)}
    else:
        end = size
        starts = {0, *_record_starts(shape, [size * index // count for index in range(1, count)])}
    bounds = sorted({start for start in starts if start < end} | {end})
    return [
        Piece(layout, name, start, stop, size * stop // end - size * start // end)
        for start, stop in pairwise(bounds)
    ]


def _record_starts(shape: Table | JsonRecords, offsets: list[int]) -> Iterator[int]:
    for offset in offsets:
        with open_bytes(shape.file.path) as (stream, _):
            stream.seek(offset)
            start = next_line_start(stream)
            if isinstance(shape, JsonRecords) or csv_records.is_between_records(stream, start):
                yield start


def read_columns(shape: Shape, request: ColumnRequest) -> Iterator[RecordBatch]:
    """A whole file's columns, by name."""
    end = shape.row_groups if isinstance(shape, Parquet) else shape.file.size
    return _read(shape, 0, end, request)


def read_batches(
    piece: Piece,
    events: EventChoice | None,
    report: PieceReport,
    advance: Advance,
    whole: bool = False,
    spare: Collection[str] = (),
) -> Iterator[RecordBatch]:
    """Yield the piece's rows, less those of unwanted events. See `ColumnRequest` for the rest."""
    layout, done = piece.layout, 0

    def advance_within(amount: int) -> None:  # some shapes can only estimate
        nonlocal done
        advance(amount := max(0, min(amount, piece.size - done)))
        done += amount

    export = export_rows.ExportRows(layout)
    export.find_shared_fields(lambda request: read_columns(layout.shape, request))
    request = replace(request_for(layout, report), advance=advance_within, whole=whole, spare=spare)
    if layout.is_filtered_by(*spare):
        request = replace(request, spare=())
    if len(layout.mapping.names_of("event")) == 1:
        request = replace(request, events=events)
    request = replace(request, roles=export.names_to_read(request.roles))
    for batch in _read(layout.shape, piece.start, piece.end, request):
        batch = _filtered(export.completed(batch), layout, report)
        by_role = RecordBatch(export.refined(_by_role(batch, layout), batch), batch.lines)
        if events and "event" in by_role.columns:
            by_role = wanted_events(by_role, events, report)
        if len((by_role := export.with_items(by_role, report)).lines):
            yield by_role
    advance_within(piece.size)


def request_for(layout: Layout, report: PieceReport) -> ColumnRequest:
    mapping = layout.mapping
    roles = dict.fromkeys(mapping.filtered.values(), "")
    roles |= {n: role for role, source in reversed(mapping.sources.items()) for n in source.names}
    items = mapping.names_of("item")
    lists = [name[: name.index(LIST) + len(LIST)] for name in items if LIST in name]
    return ColumnRequest(
        roles,
        report,
        entries=lists[0] if lists else "",
        needs_entries=0 < len(lists) == len(items)
        and layout.needs_items
        and not mapping.export_title,
        any_case=not mapping.export_title,
    )


def wanted_events(batch: RecordBatch, events: EventChoice, report: PieceReport) -> RecordBatch:
    if not events.unwanted(as_bytes(batch.columns["event"].unique()).to_pylist(), report):
        return batch
    encoded = pc.dictionary_encode(as_bytes(batch.columns["event"]))
    values = encoded.dictionary.to_pylist()
    unwanted = events.unwanted(values, report)
    keep = np.array([value not in unwanted for value in values], bool)[encoded.indices.to_numpy()]
    return batch.keeping(keep, events.others_are, report)


def _read(shape: Shape, start: int, end: int, request: ColumnRequest) -> Iterator[RecordBatch]:
    if isinstance(shape, Parquet):
        return parquet.read_batches(shape, start, end, request)
    if isinstance(shape, JsonRecords):
        return json_records.read_batches(shape, start, end, request)
    return csv_records.read_batches(shape, start, end, request)


def _filtered(batch: RecordBatch, layout: Layout, report: PieceReport) -> RecordBatch:
    """A cell that cannot be compared makes its record bad."""
    if not layout.where:
        return batch
    named = {typed: batch.columns[name] for typed, name in layout.mapping.filtered.items()}
    rows = RowFilter(named, len(batch.lines), layout.cells.times, layout.cells.amounts)
    holds, sieve = (
        rows.holds(parse_filter(layout.where)),
        Sieve(RecordBatch(named, batch.lines), report),
    )
    for name, converted in rows.unreadable.items():
        sieve.accept(name, converted)
    return batch.filter(sieve.kept).keeping(holds[sieve.kept], "not chosen by --where", report)


def _by_role(batch: RecordBatch, layout: Layout) -> dict[str, pa.Array]:
    sources, placeholders = layout.mapping.sources, layout.mapping.export.placeholders
    columns = {
        role: values_of(source, batch, placeholders if role in OF_IDS else ())
        for role, source in sources.items()
    }
    if getattr(layout.shape, "separator", "") == ";":
        columns |= {r: csv_records.with_decimal_points(columns[r]) for r in OF_IDS & sources.keys()}
    return columns | ({RECORD: batch.columns[RECORD]} if RECORD in batch.columns else {})


def values_of(source: Source, batch: RecordBatch, placeholders: tuple[str, ...] = ()) -> pa.Array:
    """A placeholder is no value."""
    columns = [batch.columns[name] for name in source.names]
    if source.joiner:
        # A date that was stored as a moment has a midnight of its own.
        first = pc.replace_substring_regex(as_bytes(columns[0]), r"[ T]00:00:00(\.0*)?$", "")
        return pc.binary_join_element_wise(
            first, *map(as_bytes, columns[1:]), source.joiner.encode()
        )
    if len(columns) == 1 and not placeholders:
        return columns[0]
    found, nothing = pa.repeat(b"", len(batch.lines)), pa.array(placeholders, pa.binary())
    for column in map(as_bytes, columns):
        is_usable = pc.and_not(pa.array(is_blank(found)), pc.is_in(column, nothing))
        found = pc.if_else(is_usable, column, found)
    return found
