"""What became of each record: used, left out on purpose, or bad."""

import os
from collections import Counter
from collections.abc import Iterable
from itertools import groupby

from msgspec import Struct, field

from tinyrec.readers import advice
from tinyrec.readers.errors import InputError

EXAMPLES_PER_REASON = 3
_DETAIL_CHARACTERS = 120
_EVENTS_SHOWN = 10


class Example(Struct, frozen=True, order=True):
    path: str
    line: int
    detail: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" + (f": {self.detail}" if self.detail else "")


class Finding(Struct):
    count: int = 0
    examples: list[Example] = field(default_factory=list)

    def add(self, count: int, examples: Iterable[Example]) -> None:
        self.count += count
        self.examples = sorted([*self.examples, *examples])[:EXAMPLES_PER_REASON]


class Report(Struct, kw_only=True):
    """Counts of records by reason. `doubts` were used, but may not be what the user meant."""

    records: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    bad: dict[str, Finding] = field(default_factory=dict)
    doubts: dict[str, Finding] = field(default_factory=dict)
    other_events: list[str] = field(default_factory=list)
    events_read: list[str] = field(default_factory=list)
    """Which of the wanted events were met, where a reader tells them apart."""
    excused: dict[str, Finding] = field(default_factory=dict)
    """Unreadable, in a way that the format expects. These are not held against `--max-bad`."""

    @property
    def bad_records(self) -> int:
        return sum(finding.count for finding in self.bad.values())

    def note_other_events(self, events: Iterable[str]) -> None:
        self.other_events = sorted({*self.other_events, *events})[:_EVENTS_SHOWN]

    def note_events_read(self, events: Iterable[str]) -> None:
        self.events_read = sorted({*self.events_read, *events})

    def add_findings(self, other: "Report", lines_before: int = 0) -> None:
        kinds = (other.bad, self.bad), (other.doubts, self.doubts), (other.excused, self.excused)
        for findings, into in kinds:
            for reason, finding in findings.items():
                moved = [
                    Example(example.path, lines_before + example.line, example.detail)
                    for example in finding.examples
                ]
                into.setdefault(reason, Finding()).add(finding.count, moved)

    def check_bad_share(self, max_bad: float) -> None:
        if self.records and self.bad_records / self.records > max_bad:
            share = self.bad_records / self.records
            raise InputError(
                f"{self.bad_records:,} of {self.records:,} records ({share:.1%}) are bad, "
                + "\n".join(
                    [advice.ALLOW_MANY_BAD(share=f"{max_bad * 100:g}"), *describe(self.bad)]
                )
            )


class PieceReport(Report, kw_only=True):
    """The report on one piece of a file. Its lines are numbered from the piece's own start."""

    path: str
    start: int
    lines: int = 0

    def leave_out(self, reason: str, count: int) -> None:
        if count:
            self.left_out[reason] = self.left_out.get(reason, 0) + count

    def reject(self, reason: str, line: int, detail: str = "", count: int = 1) -> None:
        self._note(self.bad, reason, line, detail, count)

    def doubt(self, reason: str, line: int, detail: str = "", count: int = 1) -> None:
        self._note(self.doubts, reason, line, detail, count)

    def excuse(self, reason: str, line: int, detail: str = "") -> None:
        self._note(self.excused, reason, line, detail, 1)

    def _note(
        self, findings: dict[str, Finding], reason: str, line: int, detail: str, count: int
    ) -> None:
        example = Example(
            os.fsencode(self.path).decode(errors="replace"), line, detail[:_DETAIL_CHARACTERS]
        )
        findings.setdefault(reason, Finding()).add(count, [example])


def merge_reports(pieces: Iterable[PieceReport]) -> Report:
    """Add up pieces, given in any order, and number their lines from the start of each file."""
    total = Report()
    left_out: Counter[str] = Counter()
    in_order = sorted(pieces, key=lambda piece: (piece.path, piece.start))
    for _, pieces_of_file in groupby(in_order, key=lambda piece: piece.path):
        lines_before = 0
        for piece in pieces_of_file:
            total.records += piece.records
            left_out.update(piece.left_out)
            total.note_other_events(piece.other_events)
            total.note_events_read(piece.events_read)
            total.add_findings(piece, lines_before)
            lines_before += piece.lines
    total.left_out = dict(left_out)
    return total


def describe(findings: dict[str, Finding]) -> list[str]:
    lines = []
    for reason, finding in sorted(findings.items(), key=lambda entry: -entry[1].count):
        lines += [count_line(finding.count, reason), *map(example_line, finding.examples)]
    return lines


def count_line(count: int, what: str) -> str:
    return f"{count:>12,}  {what}"


def example_line(example: object) -> str:
    """Indented to stand under a `count_line`."""
    return f"{'':16}{example}"
