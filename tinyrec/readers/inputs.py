"""Read some files from start to end in this process, and keep the report on them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from tinyrec.readers.batch import EventChoice, RecordBatch
from tinyrec.readers.columns import ColumnChoice
from tinyrec.readers.errors import InputError
from tinyrec.readers.files import find_files
from tinyrec.readers.pieces import Layout, Piece, cut, find_layout, read_batches
from tinyrec.readers.progress import Progress
from tinyrec.readers.report import PieceReport, Report, describe, merge_reports

_NO_EVENTS = EventChoice((), "")


class InputFiles:
    def __init__(self, layouts: Mapping[Path, Layout], paths: Sequence[Path]) -> None:
        """`paths` has the empty files too."""
        self.layouts = layouts
        self._place = str(*paths) if len(paths) == 1 else f"{len(paths):,} files"
        self._reports: list[PieceReport] = []

    @classmethod
    def find(
        cls, patterns: Iterable[str], choice: ColumnChoice, encoding: str | None
    ) -> "InputFiles":
        found = {path: find_layout(path, choice, encoding) for path in find_files(patterns)}
        return cls({path: layout for path, layout in found.items() if layout}, list(found))

    def batches(
        self, progress: Progress, stage: str, whole: bool = False
    ) -> Iterator[tuple[int, RecordBatch, PieceReport]]:
        """Yield each batch with its file's number, and the report for its bad records."""
        progress.begin(stage, sum(path.stat().st_size for path in self.layouts))
        for number, piece, report in self._pieces():
            for batch in read_batches(piece, _NO_EVENTS, report, progress.advance, whole):
                if len(batch.lines):
                    yield number, batch, report

    def checked_report(self, max_bad: float, what: str) -> Report:
        report = merge_reports(self._reports)
        report.check_bad_share(max_bad)
        if report.records <= report.bad_records + sum(report.left_out.values()):
            heading = f"found no usable {what} in {self._place}"
            raise InputError("\n".join([heading, *describe(report.bad)]))
        return report

    def _pieces(self) -> Iterator[tuple[int, Piece, PieceReport]]:
        for number, (path, layout) in enumerate(self.layouts.items()):
            # One piece even if the file is growing, so that its lines are numbered in order.
            for piece in cut(path, layout, piece_bytes=1 << 62):
                yield number, piece, self._report_on(piece.path)

    def _report_on(self, path: str) -> PieceReport:
        self._reports.append(report := PieceReport(path=path, start=0))
        return report
