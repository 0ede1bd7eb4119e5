"""Pull new rows from a shop's table, and those that commit late.

Rows that the lookback has passed are read a last time, and have then *settled*: the checkpoint
moves past them once they are stored. Newer ones are kept track of in stretches, each read again
when its number of rows changes. Settled rows are counted too, in turns, for a commit that is later
still. So whatever stores rows must ignore one that it has.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Struct, structs

from tinyrec.readers.errors import BadValueError, InputError
from tinyrec.readers.report import PieceReport
from tinyrec.readers.times import SECOND, TimeReader
from tinyrec.readers.values import spell
from tinyrec.storage.database.checkpoints import Checkpoint
from tinyrec.storage.shop_tables.column_types import Position
from tinyrec.storage.shop_tables.table import CursorRange, ShopTable, TableRows

_MOST_SPANS = 200  # so that the checkpoint fits a TEXT column

_OPEN_ROWS = 5_000
_SETTLED_ROWS = 50_000
_PULLS_PER_RECOUNT = 5
_FEW_BAD = 100
_LEAST_EPOCH = 10**9  # in 2001. A smaller number is an id.
_LONGEST_CLOCK_CHANGE = 2 * 3600


class Span(Struct, frozen=True, array_like=True):
    """The rows after the span before it, and how many of them were there when last looked at."""

    through: int | float | str
    rows: int


class Sighting(Struct, frozen=True):
    """How far the cursor had come, as a number that sorts like it, at a time on our own clock."""

    rank: int | float
    at: float


class PullPosition(Struct, frozen=True):
    """Version 1 was a bare position: the end of what had settled."""

    version: int = 2
    settled: tuple[Span, ...] = ()
    sighting: Sighting | None = None

    @property
    def end(self) -> int | float | str | None:
        return self.settled[-1].through if self.settled else None

    def stretches(self) -> Iterator[tuple[CursorRange, int]]:
        """Each span, with its number of rows."""
        after = None
        for span in self.settled:
            yield CursorRange(after, span.through), span.rows
            after = span.through

    def extended(self, span: Span) -> "PullPosition":
        """With too many spans, the two neighbours that have the fewest rows become one."""
        spans = [*self.settled, span]
        if len(spans) > _MOST_SPANS:
            at = min(range(len(spans) - 1), key=lambda n: spans[n].rows + spans[n + 1].rows)
            spans[at : at + 2] = [Span(spans[at + 1].through, spans[at].rows + spans[at + 1].rows)]
        return structs.replace(self, settled=tuple(spans))

    def recounted(self, stretch: CursorRange, rows: int) -> "PullPosition":
        spans = (Span(s.through, rows) if s.through == stretch.through else s for s in self.settled)
        return structs.replace(self, settled=tuple(spans))


@dataclass(frozen=True)
class Pulled:
    """What came of reading one stretch."""

    added: int
    known: int
    complaints: list[str]


class Puller(ABC):
    def __init__(
        self,
        source: ShopTable,
        checkpoint: Checkpoint,
        times: TimeReader,
        lookback_seconds: int,
        max_bad: float,
        clock: Callable[[], float],
    ) -> None:
        self._source = source
        self._checkpoint = checkpoint
        self._times = self._in_zone_of(source.columns["time"], times)
        self._cursor_times = self._in_zone_of(
            source.cursor, TimeReader(times.timezone, only_epochs=True)
        )
        self._lookback_seconds = lookback_seconds
        self._max_bad = max_bad
        self._clock = clock
        self._has_used_a_row = False
        self._progress = PullPosition()
        self._aged = -math.inf
        """The rank that the cursor is known to have reached a lookback ago."""
        self._pulls = 0
        self._source_server = ""
        self._counts: dict[CursorRange, int | None] = {}
        """All that lies past the checkpoint, in order, with the rows last seen in each."""

    def pull(self) -> Iterator[Pulled]:
        """After a failure it can be called again, and loses nothing."""
        if self._checkpoint.has_another_server():
            self._forget_what_was_stored()
        if (server := self._source.server()) != self._source_server:
            # A promoted replica may have lost rows, and have as many new ones in their place.
            self._source_server, self._counts = server, dict.fromkeys(self._counts)
        counts, self._counts = self._counts, {}
        if counts:
            yield from self._recount(self._next_in_turn())
        else:
            counts = self._resume()
            yield from self._recount(list(self._progress.stretches()))
        if (sighting := self._progress.sighting) and self._is_aged(sighting):
            self._aged = max(self._aged, sighting.rank)
        horizon = self._horizon()
        still_open: dict[CursorRange, int | None] = {}
        for known, count in counts.items():
            if not self._is_over(known.through, horizon) and self._source.count(known) == count:
                still_open[known] = count
                continue
            for stretch in self._cut(known, horizon):
                rows, end = self._source.read(stretch), stretch.through
                if still_open or not self._is_over(end, horizon):
                    yield self._store(rows, None)
                    still_open[stretch] = rows.is_inside.true_count
                else:
                    assert isinstance(end, int | float | str)
                    progress = self._progress.extended(Span(end, rows.is_inside.true_count))
                    pulled, self._progress = self._store(rows, progress), progress
                    yield pulled
        self._note_sighting(still_open)
        self._counts = still_open

    def _forget_what_was_stored(self) -> None:
        """So that the next pull goes by the stored checkpoint."""
        self._counts = {}

    def _resume(self) -> dict[CursorRange, int | None]:
        self._check_cursor()
        self._check_since()
        self._progress = self._read_progress()
        self._has_used_a_row |= bool(self._progress.settled)
        # A large table's history need not wait for a sighting, and be read twice.
        if (far_back := self._rank(self._source.newest(skipping=_SETTLED_ROWS))) is not None:
            self._aged = math.nextafter(far_back, -math.inf)
        return {CursorRange(self._progress.end, None): None}

    def _read_progress(self) -> PullPosition:
        stored = self._checkpoint.read()
        if stored is None or isinstance(stored, dict):
            return msgspec.convert(stored or {}, PullPosition)
        # Version 1 read ids as seconds, and may have passed rows over. A count of 0 finds them.
        source = self._source
        may_have_gaps = source.cursor != source.columns["time"] and source.has_row_ids
        rows = 0 if may_have_gaps else source.count(CursorRange(None, stored))
        self._save(PullPosition(settled=(Span(stored, rows),)))
        return self._progress

    def _save(self, progress: PullPosition) -> None:
        with self._checkpoint.database.writing() as connection:
            self._checkpoint.write(connection, progress)
        self._progress = progress

    def _next_in_turn(self) -> list[tuple[CursorRange, int]]:
        """One settled stretch now and then, from the newest back, to spare the shop's database."""
        self._pulls += 1
        turn, waiting = divmod(self._pulls, _PULLS_PER_RECOUNT)
        settled = [] if waiting else list(self._progress.stretches())
        return settled and [settled[-turn % len(settled)]]

    def _recount(self, settled: list[tuple[CursorRange, int]]) -> Iterator[Pulled]:
        """Read again each settled stretch that has grown."""
        for known, before in settled if self._source.may_reread_old_rows else []:
            if (count := self._source.count(known)) > before:
                count = 0
                for stretch in self._cut(known, math.inf):
                    rows = self._source.read(stretch)
                    count += rows.is_inside.true_count
                    yield self._store(rows, self._progress)
            if count != before:
                self._save(self._progress.recounted(known, count))

    def _note_sighting(self, still_open: Iterable[CursorRange]) -> None:
        """An id or a day does not say when its row was written, but our own clock bounds that."""
        if (sighting := self._progress.sighting) and sighting.rank > self._aged:
            return
        ranks = (self._rank(stretch.through) for stretch in still_open)
        if waiting := [rank for rank in ranks if rank is not None and rank > self._aged]:
            sighting = Sighting(waiting[-1], self._clock())
            self._save(msgspec.structs.replace(self._progress, sighting=sighting))

    def _is_aged(self, sighting: Sighting) -> bool:
        return abs(self._clock() - sighting.at) >= self._lookback_seconds

    def _check_cursor(self) -> None:
        """Day-first dates can be read with a pattern, but SQL would sort them wrongly."""
        newest = self._source.newest()
        if self._times.pattern and isinstance(newest, str) and self._seconds(newest) is None:
            raise InputError(
                f"{self._source.name}: {self._source.cursor} has values such as {newest!r}, which "
                "do not sort by time. Give --cursor a column of dates, epoch numbers or ISO text"
            )

    def _check_since(self) -> None:
        """SQLite compares it as text, so one written another way would skip rows in silence."""
        if (since := self._source.since) is None:
            return
        newest = self._source.newest()
        if isinstance(since, int) and isinstance(newest, int) and not self._is_epoch(newest):
            return
        ours, theirs = (re.sub(r"\d", "0", spell(value)) for value in (since, newest))
        fits = theirs.partition(".")[0] == ours if ours.isdecimal() else theirs.startswith(ours)
        is_comparable = self._seconds(newest) is not None
        if self._seconds(since) is None or (is_comparable and not fits):
            example = f", such as {spell(newest)!r}" if is_comparable else ""
            cursor = self._source.cursor
            raise InputError(f"--since must be a time written as {cursor} is in the table{example}")

    def _is_epoch(self, number: int) -> bool:
        is_time = self._source.cursor == self._source.columns["time"]
        return is_time or (number >= _LEAST_EPOCH and self._seconds(number) is not None)

    def _horizon(self) -> float:
        """By the table's own time, so that a replica's lag or a wrong zone loses nothing."""
        now = self._clock()
        return min(self._seconds(self._source.newest()) or now, now) - self._lookback_seconds

    def _is_over(self, position: Position | None, horizon: float) -> bool:
        """Both by our own clock, and by the position itself if that can be read as a time."""
        if (rank := self._rank(position)) is None or rank > self._aged:
            return False
        if (seconds := self._seconds(position)) is None:
            return True
        # When the clocks go back, rows still to come will carry times that have passed.
        zone = ZoneInfo(self._cursor_times.timezone)
        then, later = (
            datetime.fromtimestamp(seconds + ahead, zone).utcoffset()
            for ahead in (0, _LONGEST_CLOCK_CHANGE)
        )
        assert then is not None
        assert later is not None
        return seconds + max(0, (then - later).total_seconds()) < horizon

    def _cut(self, rest: CursorRange, horizon: float) -> Iterator[CursorRange]:
        while True:
            end = self._source.cursor_of_row(_SETTLED_ROWS, rest)
            if not self._is_over(end, horizon):
                end = self._source.cursor_of_row(_OPEN_ROWS, rest)
            if end is None or end in rest:
                yield rest
                return
            yield CursorRange(rest.after, end)
            rest = CursorRange(end, rest.through)

    @abstractmethod
    def _store(self, rows: TableRows, settled: PullPosition | None) -> Pulled:
        """If the rows have settled, also write that to the checkpoint."""

    def _complaints(self, rows: TableRows, report: PieceReport, has_usable: bool) -> list[str]:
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

    def _rank(self, position: Position | None) -> float | None:
        """A number that sorts as the position does. Text that is no time has none."""
        return position if isinstance(position, int | float) else self._seconds(position)

    def _seconds(self, position: Position | None) -> float | None:
        is_time = self._source.cursor == self._source.columns["time"]
        if re.fullmatch(r"\d{15,}", spell(position)) and not is_time:
            return None  # a Snowflake id would pass for nanoseconds
        with suppress(BadValueError):
            return self._cursor_times.read(spell(position)) / SECOND
        return None

    def _in_zone_of(self, column: str, times: TimeReader) -> TimeReader:
        return replace(times, timezone="UTC") if self._source.is_utc(column) else times
