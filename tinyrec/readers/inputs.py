"""The one way in which a command reads its files: find them, map their columns, read, and judge."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from tinyrec.readers import column_values
from tinyrec.readers.batch import RecordBatch
from tinyrec.readers.columns import NONE, ColumnChoice, ColumnMapping, MissingColumnError
from tinyrec.readers.errors import InputError, NothingUsableError
from tinyrec.readers.event_names import EventChoice
from tinyrec.readers.exports import PLAIN
from tinyrec.readers.files import DataFile, find_files
from tinyrec.readers.filter_language import parse_filter
from tinyrec.readers.layouts import FileKind, Layout, ReadOptions, describe_mappings
from tinyrec.readers.pieces import cut, read_batches
from tinyrec.readers.progress import Progress, Unwatched
from tinyrec.readers.report import PieceReport, Report, count_line, describe, merge_reports
from tinyrec.readers.roles import OF_STOCK, fold
from tinyrec.readers.shapes.archives import files_in
from tinyrec.readers.shapes.detection import find_shapes


def find_layouts(paths: Iterable[Path], kind: FileKind, options: ReadOptions) -> dict[str, Layout]:
    """Look at the start of every file, so that a wrong one fails before any work begins.

    A column that the user names must be in some file. Another file may have a usual one instead.
    """
    has_items = any(role.name == "item" for role in kind.roles)
    filtered = parse_filter(options.where).names if options.where else []
    maker = options.format if has_items else PLAIN
    strict = ColumnChoice(
        kind.roles, options.columns, maker, filtered, needs_every_key=kind.needs_every_key
    )
    files = [file for path in paths for file in files_in(path)]
    layouts: dict[str, Layout] = {}
    misses = []
    for file in files:
        try:
            layouts |= _layouts_of(file, strict, kind, options)
        except MissingColumnError as error:
            if len(files) == 1 or not options.columns:
                raise
            misses.append(error)
            layouts |= _layouts_of(file, replace(strict, is_lenient=True), kind, options)
    sources = (layout.mapping.sources.items() for layout in layouts.values())
    met = {role for some in sources for role, source in some if source.is_given}
    if misses and any(role not in met for role, name in options.columns.items() if name != NONE):
        raise misses[0]
    return _with_shared_order_of_dates(layouts)


def _layouts_of(
    file: DataFile, choice: ColumnChoice, kind: FileKind, options: ReadOptions
) -> dict[str, Layout]:
    layouts = {}
    for name, shape, mapping, passed_over in find_shapes(file, choice, options.encoding):
        if tells_stock := _export_tells_stock(shape.names, mapping, choice):
            sources = {r: source for r, source in mapping.sources.items() if r not in OF_STOCK}
            mapping = structs.replace(mapping, sources=sources)
        layout = Layout(
            shape,
            mapping,
            where=options.where,
            needs_items=any(role.name == "item" and role.required for role in kind.roles),
            export_tells_stock=tells_stock,
            notes=tuple(
                f"the sheet {sheet!r} lacks them, and is not read" for sheet in passed_over
            ),
        )
        layouts[name] = column_values.fitted(name, layout, kind, options)
    return layouts


def _export_tells_stock(names: list[str], mapping: ColumnMapping, choice: ColumnChoice) -> bool:
    """Not if the user has said what is out of stock, by a mapping or by a filter."""
    own = set(map(fold, mapping.export.stock_columns))
    is_wanted = any(role.name in OF_STOCK for role in choice.roles)
    is_told = choice.given.keys() & OF_STOCK or own & set(map(fold, mapping.filtered.values()))
    return is_wanted and not is_told and not own.isdisjoint(map(fold, names))


def _with_shared_order_of_dates(layouts: dict[str, Layout]) -> dict[str, Layout]:
    """One day's file may not show whether its dates are day first, where its fellows do."""
    orders: dict[tuple[str, ...], set[str]] = {}
    for layout in layouts.values():
        orders.setdefault(tuple(layout.shape.names), set()).add(layout.cells.times.order)
    for name, layout in layouts.items():
        if len(shown := orders[tuple(layout.shape.names)] - {""}) == 1:
            cells = structs.replace(
                layout.cells, times=replace(layout.cells.times, order=min(shown))
            )
            layouts[name] = structs.replace(layout, cells=cells)
    return layouts


@dataclass(frozen=True)
class GivenFiles:
    """The files that a user names, how to read them, and whom to tell how that goes."""

    patterns: Sequence[str]
    options: ReadOptions = field(default_factory=ReadOptions)
    max_bad: float = 0
    progress: Progress = field(default_factory=Unwatched)
    note: Callable[[str], None] = lambda _: None
    names: Sequence[str] = ()
    """What the log of loads calls them, if not by their patterns."""
    on_columns: Callable[["InputFiles"], None] | None = None
    """Called once their columns are settled, in place of the notes that describe those."""

    @property
    def logged_names(self) -> Sequence[str]:
        return self.names or self.patterns

    def with_columns(self, columns: dict[str, str]) -> "GivenFiles":
        return replace(self, options=structs.replace(self.options, columns=columns))


class FileRows(NamedTuple):
    """Some rows of one file."""

    batch: RecordBatch
    report: PieceReport
    """The one for its bad records."""
    layout: Layout
    file_number: int


class InputFiles:
    """Making one finds the files and their columns, and reads no more of them."""

    def __init__(self, given: GivenFiles, kind: FileKind) -> None:
        self.given = given
        self.report = Report()
        self._reports: list[PieceReport] = []
        self._kind = kind
        self._paths = find_files(given.patterns)
        self.layouts = find_layouts(self._paths, kind, given.options)

    def rows(
        self, events: Callable[[Layout], EventChoice] | None = None, whole: bool = False
    ) -> Iterator[FileRows]:
        """Every row, in order. Call `judge` once they have been looked at."""
        progress, self._reports = self.given.progress, []
        progress.begin(self._kind.stage, sum(one.shape.file.size for one in self.layouts.values()))
        for number, (name, layout) in enumerate(self.layouts.items()):
            # One piece even if the file is growing, so that its lines are numbered in order.
            for piece in cut(name, layout):
                self._reports.append(report := PieceReport(path=name, start=0))
                wanted = events(layout) if events else None
                for batch in read_batches(piece, wanted, report, progress.advance, whole):
                    yield FileRows(batch, report, layout, number)

    def judge(self) -> None:
        """Fill in the report, and raise InputError if too many records were bad."""
        self.report = merge_reports(self._reports)
        self.report.check_bad_share(self.given.max_bad)

    def tell_columns(self) -> None:
        if self.given.on_columns:
            self.given.on_columns(self)
            return
        for line in describe_mappings(self.layouts, self._kind.without):
            self.given.note(line)

    def usable_rows(self) -> Iterator[FileRows]:
        """For files that must have some. It says first what their columns are."""
        self.tell_columns()
        yield from self.rows()
        self.judge()
        report = self.report
        if report.records <= report.bad_records + sum(report.left_out.values()):
            raise self.nothing_usable()

    def nothing_usable(self, advice: str = "", *hints: str) -> InputError:
        place = str(*self._paths) if len(self._paths) == 1 else f"{len(self._paths):,} files"
        lines = [f"found no usable {self._kind.record} in {place}", *describe(self.report.bad)]
        lines += [count_line(count, reason) for reason, count in self.report.left_out.items()]
        if events := ", ".join(map(repr, self.report.other_events)):
            lines.append(f"The events include {events}. {advice}".rstrip())
        return NothingUsableError("\n".join([*lines, *hints]))
