"""Pull new rows from a shop's table, and those that commit late.

Rows older than the lookback are read a last time, and the checkpoint moves past them once they
are stored. Newer ones are kept track of in stretches, each read again only when its number of rows
changes. So whatever stores them must ignore a row that it has.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from database.checkpoints import Checkpoint
from polling.table import Position, Rows, Stretch, Table
from readers.errors import BadValueError, InputError
from readers.report import PieceReport
from readers.times import SECOND, TimeReader
from readers.values import spell

_OPEN_ROWS = 5_000
_SETTLED_ROWS = 50_000
_FEW_BAD = 100
_LONGEST_CLOCK_CHANGE = 2 * 3600


@dataclass(frozen=True)
class Pulled:
    """What came of reading one stretch."""

    added: int
    known: int
    complaints: list[str]


class Puller(ABC):
    def __init__(
        self,
        source: Table,
        checkpoint: Checkpoint,
        times: TimeReader,
        lookback_seconds: int,
        max_bad: float,
        clock: Callable[[], float],
    ) -> None:
        self._source = source
        self._checkpoint = checkpoint
        self._times = self._in_zone_of(source.columns["time"], times)
        self._cursor_times = self._in_zone_of(source.cursor, TimeReader(times.timezone))
        self._lookback_seconds = lookback_seconds
        self._max_bad = max_bad
        self._clock = clock
        self._has_used_a_row = False
        self._counts: dict[Stretch, int | None] = {}
        """All that lies past the checkpoint, in order, with the rows last seen in each."""

    def pull(self) -> Iterator[Pulled]:
        """After a failure it can be called again, and loses nothing."""
        counts, self._counts = self._counts or self._resume(), {}
        horizon = self._horizon()
        still_open: dict[Stretch, int | None] = {}
        for known, count in counts.items():
            if not self._is_over(known.through, horizon) and self._source.count(known) == count:
                still_open[known] = count
                continue
            for stretch in self._cut(known, horizon):
                settles = not still_open and self._is_over(stretch.through, horizon)
                rows = self._source.read(stretch)
                yield self._store(rows, stretch.through if settles else None)
                if not settles:
                    still_open[stretch] = rows.is_inside.true_count
        self._counts = still_open

    def _resume(self) -> dict[Stretch, int | None]:
        self._check_cursor()
        self._check_since()
        settled = self._checkpoint.read()
        self._has_used_a_row |= settled is not None
        return {Stretch(settled, None): None}

    def _check_cursor(self) -> None:
        """Day-first dates can be read with a pattern, but SQL would sort them wrongly."""
        newest = self._source.newest()
        if self._times.pattern and newest is not None and self._seconds(newest) is None:
            raise InputError(
                f"{self._source.name}: {self._source.cursor} has values such as {newest!r}, which "
                "do not sort by time. Give --cursor a column of dates, epoch numbers or ISO text"
            )

    def _check_since(self) -> None:
        """SQLite compares it as text, so one written another way would skip rows in silence."""
        if (since := self._source.since) is None:
            return
        newest = self._source.newest()
        ours, theirs = (re.sub(r"\d", "0", spell(value)) for value in (since, newest))
        fits = theirs.partition(".")[0] == ours if ours.isdecimal() else theirs.startswith(ours)
        is_comparable = self._seconds(newest) is not None
        if self._seconds(since) is None or (is_comparable and not fits):
            example = f", such as {spell(newest)!r}" if is_comparable else ""
            cursor = self._source.cursor
            raise InputError(f"--since must be a time written as {cursor} is in the table{example}")

    def _horizon(self) -> float:
        """By the table's own time, so that a replica's lag or a wrong zone loses nothing."""
        now = self._clock()
        return min(self._seconds(self._source.newest()) or now, now) - self._lookback_seconds

    def _is_over(self, position: Position | None, horizon: float) -> bool:
        if (seconds := self._seconds(position)) is None:
            return False
        # When the clocks go back, rows still to come will carry times that have passed.
        zone = ZoneInfo(self._cursor_times.timezone)
        then, later = (
            datetime.fromtimestamp(seconds + ahead, zone).utcoffset()
            for ahead in (0, _LONGEST_CLOCK_CHANGE)
        )
        assert then is not None
        assert later is not None
        return seconds + max(0, (then - later).total_seconds()) < horizon

    def _cut(self, rest: Stretch, horizon: float) -> Iterator[Stretch]:
        while True:
            end = self._source.cursor_of_row(_SETTLED_ROWS, rest)
            if not self._is_over(end, horizon):
                end = self._source.cursor_of_row(_OPEN_ROWS, rest)
            if end is None or end in rest:
                yield rest
                return
            yield Stretch(rest.after, end)
            rest = Stretch(end, rest.through)

    @abstractmethod
    def _store(self, rows: Rows, settled: Position | None) -> Pulled:
        """Also write the checkpoint, if there is a `settled`."""

    def _complaints(self, rows: Rows, report: PieceReport, has_usable: bool) -> list[str]:
        """A few bad rows must not stop the rest. Many mean that something is set wrongly."""
        complaints = [
            f"{outcome} the row with {rows.names[example.line]}: {reason} {example.detail}".rstrip()
            for outcome, findings in (("Skipped", report.bad), ("Counted", report.doubts))
            for reason, finding in findings.items()
            for example in finding.examples
        ]
        bad, total = report.bad_records, len(rows.names)
        self._has_used_a_row |= has_usable
        if bad > self._max_bad * total and (bad > _FEW_BAD or not self._has_used_a_row):
            problem = f"{bad:,} of {total:,} rows are bad, more than --max-bad {self._max_bad:.0%}"
            raise InputError("\n  ".join([f"{self._source.name}: {problem}:", *complaints]))
        return complaints

    def _seconds(self, position: Position | None) -> float | None:
        with suppress(BadValueError):
            return self._cursor_times.read(spell(position)) / SECOND
        return None

    def _in_zone_of(self, column: str, times: TimeReader) -> TimeReader:
        return replace(times, timezone="UTC") if self._source.is_utc(column) else times
