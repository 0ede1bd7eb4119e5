"""A report: the figures of a stretch of time, by any dimensions, as JSON or as CSV."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import cache
from operator import add
from zoneinfo import ZoneInfo

import msgspec
import sqlalchemy as sa

from tinyrec.events import counts
from tinyrec.events.figures import DIMENSIONS, FIGURES, MINUTE, figures_of, no_counts
from tinyrec.readers.errors import BadValueError
from tinyrec.readers.spreadsheets import as_text
from tinyrec.readers.times import TimeReader
from tinyrec.serving.arguments import invalid

PERIODS = {"minute": 1, "hour": 60, "day": 1440}
GROUPS = (*PERIODS, "channel", *DIMENSIONS)
MAX_ROWS = 50_000
LIVE_MINUTES = 60
_CHANNELS = {b"": b"", b"web": b"web", b"ios": b"app", b"android": b"app", b"app": b"app"}

Row = dict[str, object]

encode = msgspec.json.Encoder(decimal_format="number").encode


@dataclass(frozen=True)
class ReportQuery:
    by: tuple[str, ...] = ()
    first: int | None = None
    end: int | None = None
    """Minutes since 1970. The end is the first that is left out."""
    timezone: str = "UTC"

    @classmethod
    def parse(cls, by: str, first: str, end: str, timezone: str) -> "ReportQuery":
        """Each may be empty. Raise ServiceError."""
        names = tuple(dict.fromkeys(filter(None, map(str.strip, by.split(",")))))
        if unknown := [name for name in names if name not in GROUPS]:
            raise invalid(f"by takes {', '.join(GROUPS)}, and not {unknown[0]!r}")
        if len(PERIODS.keys() & names) > 1:
            raise invalid("by takes only one of minute, hour and day")
        times = TimeReader(_zone_name(timezone or "UTC"))
        since, until = _bound(times, "from", first), _bound(times, "to", end)
        if since is not None and until is not None and until <= since:
            raise invalid("to must be after from, since it is the first moment that is left out")
        return cls(
            names,
            None if since is None else since // MINUTE,
            None if until is None else -(-until // MINUTE),
            times.timezone,
        )

    @property
    def period(self) -> str | None:
        return next((name for name in self.by if name in PERIODS), None)


def report(connection: sa.Connection | None, question: ReportQuery) -> list[Row]:
    """Rows where nothing happened are left out, but a report by nothing always has its one row."""
    extent = counts.extent(connection) if connection else None
    sums: dict[tuple[int | bytes, ...], list[int]] = {} if question.by else {(): no_counts()}
    if connection and extent:
        first = max(extent[0], question.first or 0)
        end = extent[1] if question.end is None else min(extent[1], question.end)
        if first < end:
            sums |= _sums(connection, question, first, end)
    zone = ZoneInfo(question.timezone)

    @cache
    def spell(value: int | bytes) -> str | None:
        if isinstance(value, bytes):
            return value.decode() or None
        return datetime.fromtimestamp(60 * value, zone).isoformat()

    return [
        dict(zip(question.by, map(spell, key), strict=True)) | figures_of(sums[key])
        for key in sorted(sums)
        if any(sums[key]) or not key
    ]


def last_hour(now: float) -> tuple[int, int]:
    """The first minute of the live figures, and the one after the last."""
    end = int(now // 60) + 1
    return end - LIVE_MINUTES, end


def live_rows(connection: sa.Connection | None, now: float) -> list[Row]:
    return report(connection, ReportQuery(("minute", "platform"), *last_hour(now)))


def _sums(
    connection: sa.Connection, question: ReportQuery, first: int, end: int
) -> dict[tuple[int | bytes, ...], list[int]]:
    starts = [first]
    if period := question.period:
        if (end - first) // PERIODS[period] > MAX_ROWS:
            raise invalid(f"a report may cover {MAX_ROWS:,} {period}s; narrow it with from and to")
        starts = list(_starts(period, first, end, ZoneInfo(question.timezone)))
    wanted = {"platform" if name == "channel" else name for name in question.by}
    dimensions = [name for name in DIMENSIONS if name in wanted]
    found = counts.add_up(connection, [first, *starts[1:], end], dimensions, MAX_ROWS)
    if len(found) > MAX_ROWS:
        raise invalid(f"a report may have {MAX_ROWS:,} rows; narrow it, or ask by less")
    sums: defaultdict[tuple[int | bytes, ...], list[int]] = defaultdict(no_counts)
    for (bucket, values), more in found.items():
        of = dict(zip(dimensions, values, strict=True))
        of["channel"] = _CHANNELS.get(of.get("platform", b""), b"other")
        key = tuple(starts[bucket] if name == period else of[name] for name in question.by)
        sums[key] = list(map(add, sums[key], more))
    return sums


def _starts(period: str, first: int, end: int, zone: ZoneInfo) -> Sequence[int]:
    """The minute on which each period begins, from the one that holds `first`."""
    if period == "minute":
        return range(first, end)
    every = sorted(set((_days if period == "day" else _hours)(first, end, zone)))
    return [max(start for start in every if start <= first), *(s for s in every if first < s < end)]


def _days(first: int, end: int, zone: ZoneInfo) -> Iterator[int]:
    day = datetime.fromtimestamp(60 * first, zone).date()
    while (start := int(datetime.combine(day, time(), zone).timestamp() // 60)) < end:
        yield start
        day += timedelta(days=1)


def _hours(first: int, end: int, zone: ZoneInfo) -> Iterator[int]:
    """When the clocks go back, the hour that comes twice is two."""
    for minute in range(first // 60 * 60 - 120, end, 60):
        yield minute + -datetime.fromtimestamp(60 * minute, zone).minute % 60


def _bound(times: TimeReader, name: str, text: str) -> int | None:
    if re.fullmatch(r"(19|20)\d{6}", text):
        raise invalid(f"{name} would be seconds since 1970. Write a date as 2021-09-30")
    try:
        return times.read_bound(text) if text else None
    except BadValueError:
        raise invalid(
            f"{name} is not a time such as 2021-09-30, 2021-09-30T18:00:00Z or 1633024800. "
            "In a URL, write a + as %2B"
        ) from None


def _zone_name(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise invalid("timezone is not a time zone's name, such as Asia/Singapore") from None
    return name


def as_csv(by: Sequence[str], rows: Sequence[Row]) -> bytes:
    """With a byte order mark, without which Excel misreads all but ASCII."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow([*by, *FIGURES])
    for row in rows:
        writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in row.values())
    return text.getvalue().encode("utf-8-sig")
