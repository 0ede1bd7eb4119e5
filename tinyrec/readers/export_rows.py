"""What a known export leaves to be understood: fields given once, packed lines, and stock."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.readers.batch import RecordBatch
from tinyrec.readers.event_names import REFUNDS, is_among
from tinyrec.readers.filter_language import parse_filter
from tinyrec.readers.layouts import Layout
from tinyrec.readers.report import PieceReport
from tinyrec.readers.roles import OF_IDS, fold
from tinyrec.readers.row_filter import RowFilter
from tinyrec.readers.shapes.request import LIST, ColumnRequest
from tinyrec.readers.values import as_bytes, is_blank, spell

_NO_ITEM = "no item"


class ExportRows:
    """For any other file, it changes nothing."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._export = layout, layout.mapping.export
        self._names = {fold(name): name for name in layout.shape.names}
        self._wanted = {*layout.mapping.names_of(*layout.roles), *layout.mapping.filtered.values()}
        self._stock_names: dict[str, str] = {}
        if layout.export_tells_stock:
            self._stock_names = self._present(parse_filter(self._export.sold_out).names)
            self._wanted.update(self._stock_names.values())
        self._unpacked = sorted(self._wanted - {*layout.shape.names}) if self._packed else []
        self._key = ""
        self._shared: dict[str, dict[bytes, bytes]] = {}
        self._numbers: dict[bytes, bytes] = {}
        self._last_key = b""

    @property
    def _packed(self) -> list[str]:
        return self._export.packed_columns(self._layout.shape.names)

    def _present(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self._names[fold(name)] for name in names if fold(name) in self._names}

    def find_shared_fields(self, read: Callable[[ColumnRequest], Iterator[RecordBatch]]) -> None:
        """It reads the file once before, so that rows may have been sorted in any way."""
        if not (shared := self._export.shared):
            return
        key, parent = (self._names.get(fold(n)) for n in (shared.key, shared.parent or shared.key))
        names = self._wanted.intersection(self._present(shared.columns).values())
        number = self._present([shared.number]).get(shared.number) if shared.number else None
        if not (key and parent and (names or number)):
            return
        self._key, self._shared = key, {name: {} for name in names}
        unused = PieceReport(path="", start=0)
        wanted = dict.fromkeys(filter(None, [parent, number, *names]), "")
        for batch in read(ColumnRequest(wanted, unused)):
            keys = self._keys(batch.columns[parent])
            if number:
                numbers = as_bytes(batch.columns[number]).to_pylist()
                keys = [name or b"id:" + own for name, own in zip(keys, numbers, strict=True)]
                self._numbers.update(zip(keys, numbers, strict=True))
            for name, values in self._shared.items():
                for owner, value in zip(
                    keys, as_bytes(batch.columns[name]).to_pylist(), strict=True
                ):
                    if owner and value:
                        values.setdefault(owner, value)
        self._last_key = b""

    def names_to_read(self, roles: Mapping[str, str]) -> dict[str, str]:
        more = [*self._stock_names.values(), *filter(None, [self._key])]
        more += self._packed if self._unpacked else []
        kept = {name: role for name, role in roles.items() if name not in self._unpacked}
        return dict.fromkeys(more, "") | kept

    def completed(self, batch: RecordBatch) -> RecordBatch:
        """A row for each line of an order, each with all of its fields."""
        if (shared := self._export.shared) and self._key:
            keys, columns = self._keys(batch.columns[self._key]), dict(batch.columns)
            for name, values in self._shared.items():
                found = pa.array([values.get(key, b"") for key in keys], pa.binary())
                own = as_bytes(columns[name])
                columns[name] = pc.if_else(is_blank(own), found, own) if shared.parent else found
            if not shared.parent:
                columns[self._key] = pa.array(keys, pa.binary())
            batch = RecordBatch(columns, batch.lines)
        for known_as, name in self._present(self._export.parts).items():
            if name in batch.columns and name not in self._layout.mapping.filtered.values():
                part = _part_of(batch.columns[name], self._export.parts[known_as])
                batch = RecordBatch(batch.columns | {name: part}, batch.lines)
        return self._unpack(batch) if self._unpacked else batch

    def refined(self, by_role: dict[str, pa.Array], named: RecordBatch) -> dict[str, pa.Array]:
        export, sources = self._export, self._layout.mapping.sources
        for role in by_role.keys() & export.prefixes.keys():
            is_own = fold(sources[role].names[0]) == fold(export.columns[role])
            if is_own and not sources[role].is_given:
                by_role[role] = self._addresses(export.prefixes[role], by_role[role], named)
        if export.title and not export.is_log:  # the mark that keeps an id text in a spreadsheet
            for role in by_role.keys() & OF_IDS:
                by_role[role] = pc.replace_substring_regex(as_bytes(by_role[role]), "^'", "")
        if self._stock_names:
            columns = {typed: named.columns[name] for typed, name in self._stock_names.items()}
            cells = self._layout.cells
            rows = RowFilter(columns, len(named.lines), cells.times, cells.quantities)
            by_role["sold_out"] = pa.array(rows.holds(parse_filter(export.sold_out)))
            by_role["unpublished"] = pa.array(rows.holds(parse_filter(export.unpublished)))
        return by_role

    def with_items(self, batch: RecordBatch, report: PieceReport) -> RecordBatch:
        """Less rows such as a further picture or a tip. A refund of a whole order stays."""
        may_lack_one = self._export.is_log and not self._layout.needs_items
        if not self._export.title or may_lack_one or "item" not in batch.columns:
            return batch
        keep = ~is_blank(batch.columns["item"])
        if "event" in batch.columns and not keep.all():
            keep |= is_among(batch.columns["event"], REFUNDS)
        [first, *_] = self._layout.mapping.names_of("item")
        return batch.keeping(keep, f"{_NO_ITEM} in {first}", report)

    def _addresses(self, prefix: str, ids: pa.Array, named: RecordBatch) -> pa.Array:
        """A variation has no page of its own, so it gets its parent's."""
        pages: list[bytes] = as_bytes(ids).to_pylist()
        if self._numbers:
            parents = self._keys(named.columns[self._key])
            pages = [
                self._numbers.get(parent, b"") if parent else own
                for own, parent in zip(pages, parents, strict=True)
            ]
        return pa.array([page and prefix.encode() + page for page in pages], pa.binary())

    def _keys(self, column: pa.Array) -> list[bytes]:
        """Where a key is shared, a row without one goes on from the row above."""
        keys: list[bytes] = as_bytes(column).to_pylist()
        if self._export.shared and not self._export.shared.parent:
            for row, key in enumerate(keys):
                keys[row] = self._last_key = key or self._last_key
        return keys

    def _unpack(self, batch: RecordBatch) -> RecordBatch:
        cells = zip(
            *(as_bytes(batch.columns[name]).to_pylist() for name in self._packed), strict=True
        )
        orders = [[line for cell in row for line in _lines_in(cell)] or [{}] for row in cells]
        rows = batch.take(np.repeat(np.arange(len(orders)), list(map(len, orders))))
        for name in self._unpacked:
            key = name.partition(f"{LIST}.")[2]
            values = [spell(line.get(key)) for lines in orders for line in lines]
            rows.columns[name] = pa.array(values, pa.string())
        return rows


def _part_of(column: pa.Array, pattern: str) -> pa.Array:
    found = pc.extract_regex(as_bytes(column), pattern)
    return pc.struct_field(found, "value").fill_null(b"")


def _lines_in(cell: bytes) -> list[dict[str, Any]]:
    """From a JSON array, or from `sku:MUG|quantity:2;sku:TRAY|quantity:1`."""
    with suppress(msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        return msgspec.json.decode(cell, type=list[dict[str, Any]])
    lines = re.split(r"(?<!\\);(?=(?:id|name):)", cell.decode(errors="replace"))
    pairs = (
        [pair.partition(":") for pair in re.split(r"(?<!\\)\|", line)] for line in lines if line
    )
    return [
        {key: re.sub(r"\\([:|;])", r"\1", value) for key, _, value in reversed(line)}
        for line in pairs
    ]
