"""A layout is all that was decided about one file: its shape, its columns and their spelling."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Protocol

from msgspec import Struct

from tinyrec.readers import event_names
from tinyrec.readers.columns import ColumnMapping
from tinyrec.readers.exports import AUTO
from tinyrec.readers.quantities import NumberReader
from tinyrec.readers.roles import OF_STOCK, ColumnRole, fold
from tinyrec.readers.shapes.csv_header import Table
from tinyrec.readers.shapes.detection import Shape
from tinyrec.readers.shapes.json_keys import JsonRecords
from tinyrec.readers.times import TimeReader


class ReadOptions(Struct, frozen=True, kw_only=True):
    """What a user says of how to read their files."""

    columns: dict[str, str] = {}
    format: str = AUTO
    where: str = ""
    encoding: str | None = None
    timezone: str = "UTC"
    time_format: str | None = None
    date_order: str = ""
    """`dmy`, `mdy` or `ymd`. By default the dates themselves must show it."""
    decimal_mark: str | None = None
    click_events: tuple[str, ...] = event_names.CLICKS
    cart_events: tuple[str, ...] = event_names.CARTS
    purchase_events: tuple[str, ...] = event_names.PURCHASES
    refund_events: tuple[str, ...] = event_names.REFUNDS


@dataclass(frozen=True)
class FileKind:
    """What a command expects its files to hold."""

    record: str
    """What one row is, for messages."""
    stage: str
    """What its progress is called."""
    roles: tuple[ColumnRole, ...]
    without: Mapping[str, str] = field(default_factory=dict)
    """For each role that a file may lack, what follows if it does."""
    asks_about: tuple[str, ...] = ()
    """The roles that no column may look like and go unused."""
    asks_only_with: str = ""
    """A role without which those do not matter."""
    needs_every_key: bool = False
    """Whether all of a file of JSON or XML is searched for keys, and not only its start."""
    may_be_orders: bool = False
    """Whether it may be given order lines, for the titles and prices in them."""
    is_of_clicks: bool = False
    """Any log can be built, so only a clear mix of events is asked about."""


class CellReaders(Struct, frozen=True):
    """How one source's values are read."""

    times: TimeReader = TimeReader()
    quantities: NumberReader = NumberReader()
    amounts: NumberReader = NumberReader()


class Layout(Struct, frozen=True):
    shape: Shape
    mapping: ColumnMapping
    cells: CellReaders = CellReaders()
    where: str = ""
    needs_items: bool = False
    """Whether a row with no item is of no use."""
    export_tells_stock: bool = False
    """Whether the role `sold_out` is worked out from the export's own columns."""
    notes: tuple[str, ...] = ()
    """What was decided and may surprise."""

    @property
    def roles(self) -> set[str]:
        return set(self.mapping.sources)

    def lacks(self, role: str) -> bool:
        if role in OF_STOCK:
            return self.roles.isdisjoint(OF_STOCK) and not (self.export_tells_stock or self.where)
        return role not in self.roles

    def is_filtered_by(self, *roles: str) -> bool:
        return not set(self.mapping.filtered.values()).isdisjoint(self.mapping.names_of(*roles))

    def describe(self) -> str:
        """Of a log's many names for one role, it shows those that the first records have."""
        present, parts = set(self.shape.names), []
        for role, source in self.mapping.sources.items():
            names = [name for name in source.names if name in present] or source.names[:1]
            parts.append(f"{role}={('+' if source.joiner else '|').join(names)}")
        if self.export_tells_stock:
            known = set(map(fold, self.mapping.export.stock_columns))
            parts.append(
                f"sold_out by {' and '.join(n for n in self.shape.names if fold(n) in known)}"
            )
        above = self.shape.lines_above_data if isinstance(self.shape, Table) else 0
        return ", ".join(parts) + (f" (data from line {above + 1})" if above > 1 else "")


Layouts = Mapping[str, Layout]
"""By the name of a file, of an archive's member or of a workbook's sheet."""


class Format(Protocol):
    def layouts_of(self, paths: Iterable[Path]) -> dict[str, Layout]:
        """Raise InputError for a file that is not of this format. An empty file has no layout."""


def ends_within_line(layout: Layout) -> bool:
    """A file of any other shape cannot be read at all if it is cut off."""
    shape = layout.shape
    is_of_lines = (isinstance(shape, Table) and not shape.sheet) or (
        isinstance(shape, JsonRecords) and not shape.document
    )
    with Path(shape.file.path).open("rb") as file:
        file.seek(max(0, shape.file.size - 4))
        end = file.read().rstrip(b"\0")  # as after a line end in UTF-16
    return is_of_lines and not shape.file.is_packed and not end.endswith((b"\n", b"\r"))


def describe_mappings(layouts: Layouts, without: Mapping[str, str]) -> list[str]:
    files: dict[tuple[str, str], list[str]] = {}
    for name, layout in layouts.items():
        absent = [effect for role, effect in without.items() if layout.lacks(role)]
        export = f" ({title})" if (title := layout.mapping.export_title) else ""
        mapping = "; ".join([layout.describe(), *absent, *layout.notes])
        files.setdefault((export, mapping), []).append(PurePath(name).name)
    return [
        f"Columns of {first}{f' and {len(rest):,} more' if rest else ''}{export}: {mapping}"
        for (export, mapping), (first, *rest) in files.items()
    ]


def disagreements(layouts: Layouts, without: Mapping[str, str]) -> list[str]:
    hints = []
    for role, effect in without.items():
        lacking = [name for name, layout in layouts.items() if layout.lacks(role)]
        if 0 < len(lacking) < len(layouts):
            hints.append(f"Unlike other files, {min(lacking)} has {effect}.")
    return hints
