"""The one way in which a load reads its files: find them, map their columns, read, and judge."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from tinyrec.readers.batch import EventChoice, RecordBatch
from tinyrec.readers.columns import ColumnChoice, ColumnRole
from tinyrec.readers.errors import InputError
from tinyrec.readers.files import find_files
from tinyrec.readers.pieces import (
    Layout,
    Piece,
    Without,
    cut,
    describe_mappings,
    find_layout,
    read_batches,
)
from tinyrec.readers.progress import Progress, Unwatched
from tinyrec.readers.report import PieceReport, Report, describe, merge_reports

_NO_EVENTS = EventChoice((), "")


class FileKind(NamedTuple):
    """What a load expects its files to hold."""

    record: str
    """What one row is, for messages."""
    stage: str
    """What its progress is called."""
    roles: tuple[ColumnRole, ...]
    without: Without = MappingProxyType({})


@dataclass(frozen=True)
class GivenFiles:
    """The files that a user names, how to read them, and whom to tell how that goes."""

    patterns: Sequence[str]
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    max_bad: float = 0
    progress: Progress = field(default_factory=Unwatched)
    note: Callable[[str], None] = lambda _: None


class InputFiles:
    """Making one finds the files and their columns, and reads no more of them."""

    def __init__(self, given: GivenFiles, kind: FileKind) -> None:
        self.given = given
        self.report = Report()
        """It is filled in once all has been read."""
        self._kind = kind
        self._paths = find_files(given.patterns)
        found = {path: self._layout_of(path) for path in self._paths}
        self.layouts = {path: layout for path, layout in found.items() if layout}
        self._reports: list[PieceReport] = []

    def batches(self, whole: bool = False) -> Iterator[tuple[int, RecordBatch, PieceReport]]:
        """Yield each batch with its file's number, and the report for its bad records.

        After the last one, it raises InputError if too many records were bad, or none was usable.
        """
        for number, piece, report in self._pieces():
            advance = self.given.progress.advance
            for batch in read_batches(piece, _NO_EVENTS, report, advance, whole):
                if len(batch.lines):
                    yield number, batch, report
        self._judge()

    def _layout_of(self, path: Path) -> Layout | None:
        choice = ColumnChoice(self._kind.roles, self.given.columns)
        return find_layout(path, choice, self.given.encoding)

    def _pieces(self) -> Iterator[tuple[int, Piece, PieceReport]]:
        for line in describe_mappings(self.layouts, self._kind.without):
            self.given.note(line)
        self.given.progress.begin(self._kind.stage, sum(p.stat().st_size for p in self._paths))
        for number, (path, layout) in enumerate(self.layouts.items()):
            # One piece even if the file is growing, so that its lines are numbered in order.
            for piece in cut(path, layout, piece_bytes=1 << 62):
                yield number, piece, self._report_on(piece.path)

    def _report_on(self, path: str) -> PieceReport:
        self._reports.append(report := PieceReport(path=path, start=0))
        return report

    def _judge(self) -> None:
        self.report = report = merge_reports(self._reports)
        report.check_bad_share(self.given.max_bad)
        if report.records <= report.bad_records + sum(report.left_out.values()):
            place = str(*self._paths) if len(self._paths) == 1 else f"{len(self._paths):,} files"
            heading = f"found no usable {self._kind.record} in {place}"
            raise InputError("\n".join([heading, *describe(report.bad)]))
