"""What a finished click job reports."""

from collections import Counter
from datetime import UTC, date, datetime
from statistics import median

import numpy as np
from msgspec import Struct

from mapreduce.clicks.job import ClickJob, RowSettings, date_of
from mapreduce.clicks.tally import ClickTally, Learned, Lessons, Robot
from tinyrec.readers.clicks import NOT_A_CLICK, WITHOUT, LogFormat
from tinyrec.readers.errors import InputError
from tinyrec.readers.event_names import fold_event
from tinyrec.readers.layouts import Layouts, describe_mappings, disagreements
from tinyrec.readers.prepared_logs import is_prepared
from tinyrec.readers.report import Finding, Report, count_line, describe
from tinyrec.readers.times import QUARTER_HOUR, SECOND

_QUARTERS_A_DAY = 96
_NEARLY_ALL = 0.99
_FAR_FEWER = 0.5


class DegreeBand(Struct, frozen=True):
    lowest: int
    highest: int
    pairs: int


class Robots(Struct, frozen=True):
    days: int
    clicks: int
    busiest: list[Robot]


class ClickSummary(Struct, frozen=True, kw_only=True):
    records: int
    clicks: int
    users: int
    items: int
    pairs: int
    days: int
    first_day: date
    last_day: date
    has_shops: bool
    left_out: dict[str, int]
    other_events: list[str]
    """A few of the events that were not clicks."""
    bad: dict[str, Finding]
    doubts: dict[str, Finding]
    clicks_on_other_days: int
    robots: Robots
    degree_histogram: list[DegreeBand]
    hints: list[str]
    strategies: tuple[str, ...]
    event_weights: dict[str, float]
    weighted_events: int
    """The carts, purchases and other events that count in `session`, and are no clicks."""
    purchases: int
    purchases_as_clicks: int
    """Those on days with no click. They are among `clicks`."""
    session: Learned | None
    lessons: Lessons | None


def summarise(report: Report, tally: ClickTally, job: ClickJob) -> ClickSummary:
    """Raise InputError, saying where the records went, if no click was usable."""
    log, rules = job.log, job.rules
    if not tally.clicks_by_day:
        raise InputError(f"no usable click: {_why_empty(report, tally)}")
    return ClickSummary(
        records=report.records,
        clicks=sum(tally.clicks_by_day.values()),
        users=tally.users,
        items=tally.items,
        pairs=sum(tally.neighbours_by_degree.values()) // 2,
        days=len(tally.clicks_by_day),
        first_day=date_of(min(tally.clicks_by_day)),
        last_day=date_of(max(tally.clicks_by_day)),
        has_shops=tally.has_shops,
        left_out=report.left_out,
        other_events=report.other_events,
        bad=report.bad,
        doubts=report.doubts,
        clicks_on_other_days=tally.clicks_on_other_days,
        robots=Robots(tally.robot_days, tally.robot_clicks, tally.busiest_robots),
        degree_histogram=_bands(tally.neighbours_by_degree),
        hints=[
            *_timezone_hints(tally, rules),
            *_last_day_hints(tally, rules),
            *_stray_hints(tally, rules),
            *_weight_hints(report, log),
        ],
        strategies=rules.strategies,
        event_weights=_event_weights(log),
        weighted_events=tally.weighted_events,
        purchases=tally.purchases,
        purchases_as_clicks=tally.purchases_as_clicks,
        session=tally.learned,
        lessons=tally.lessons,
    )


def _event_weights(log: LogFormat) -> dict[str, float]:
    """A tracked cart or purchase weighs what the log's do, whatever the log calls those."""
    named = {event: log.weights[event] for event in map(fold_event, log.event_weights)}
    of_kinds = {
        kind: named[name]
        for kind in ("cart", "purchase")
        for name in log.names_for(kind)
        if name in named
    }
    return of_kinds | named


def _why_empty(report: Report, tally: ClickTally) -> str:
    if tally.robot_days:
        return "every user is a robot; raise --max-items-per-user"
    if tally.clicks_on_other_days:
        return "none falls on the days that --days and --until choose"
    return why_unread(report)


def why_unread(report: Report) -> str:
    """Where the records went, when none was a click."""
    if not report.records:
        return "the input holds no records"
    lines = [f"of {report.records:,} records,"]
    lines += [count_line(count, reason) for reason, count in report.left_out.items()]
    lines += describe(report.bad)
    if NOT_A_CLICK in report.left_out:
        events = ", ".join(map(repr, report.other_events))
        lines.append(f"The events include {events}. Say which are clicks with --click.")
    if "anonymous" in report.left_out:
        lines.append("With --columns visitor=NAME, another column stands in for a missing user.")
    return "\n".join(lines)


def _bands(neighbours_by_degree: dict[int, int]) -> list[DegreeBand]:
    """Degrees 1, 2, 3 to 4, 5 to 8 and so on."""
    neighbours: Counter[int] = Counter()
    for degree, count in neighbours_by_degree.items():
        neighbours[(degree - 1).bit_length()] += count
    return [
        DegreeBand((1 << band) // 2 + 1, 1 << band, neighbours[band] // 2)
        for band in range(max(neighbours, default=-1) + 1)
    ]


def _timezone_hints(tally: ClickTally, rules: RowSettings) -> list[str]:
    """Notice a log that fits in 24 hours, give or take stragglers, but not in one calendar day."""
    nearly_all = _NEARLY_ALL * sum(tally.clicks_by_day.values())
    if max(tally.clicks_by_day.values()) >= nearly_all:
        return []
    quarters, counts = np.array(sorted(tally.clicks_by_quarter_hour.items())).T
    before = np.append(0, np.cumsum(counts))
    in_day_from = before[np.searchsorted(quarters, quarters + _QUARTERS_A_DAY)] - before[:-1]
    if in_day_from.max() < nearly_all:
        return []
    first_quarter = int(quarters[in_day_from.argmax()])
    start = datetime.fromtimestamp(first_quarter * QUARTER_HOUR // SECOND, UTC)
    another_zone = "Asia/Singapore" if rules.timezone == "UTC" else "UTC"
    return [
        f"The log looks like one day, from about {start:%H:%M} UTC, cut in two by midnight in "
        f"{rules.timezone}. Clicks on different days never count together: if the shop's day is "
        f"another zone's, pass --timezone, such as {another_zone}."
    ]


def _weight_hints(report: Report, log: LogFormat) -> list[str]:
    return [
        f"--event-weights names {event!r}, but the build met no such event."
        for event in log.event_weights
        if set(log.names_for(event)).isdisjoint(report.events_read)
    ]


def _stray_hints(tally: ClickTally, rules: RowSettings) -> list[str]:
    if not (strays := tally.strays_by_day):
        return []
    fate = "--days leaves them out" if rules.days else "They count, but not as the latest"
    return [
        f"Clicks dated in the future or far after the rest of the log: {sum(strays.values()):,}, "
        f"from {date_of(min(strays))} on. {fate}. Check the clock that dated them."
    ]


def _last_day_hints(tally: ClickTally, rules: RowSettings) -> list[str]:
    """In a window of many days, the newest can go missing and hardly change the total."""
    if rules.until is None:
        return []
    others = {date_of(day): clicks for day, clicks in tally.clicks_by_day.items()}
    newest = others.pop(rules.until, 0)
    if not others or newest >= _FAR_FEWER * (usual := median(others.values())):
        return []
    return [
        f"The --until day, {rules.until}, has {newest:,} clicks, and a usual day has {usual:,.0f}. "
        "Check that its logs have arrived."
    ]


def given_layouts(layouts: Layouts) -> Layouts:
    return {name: layout for name, layout in layouts.items() if not is_prepared(name)}


class InputSummary(Struct, frozen=True):
    report: Report
    mappings: list[str]
    hints: list[str]

    @classmethod
    def of(cls, report: Report, layouts: Layouts) -> "InputSummary":
        layouts = given_layouts(layouts)
        return cls(report, describe_mappings(layouts, WITHOUT), disagreements(layouts, WITHOUT))

    def summary(self, tally: ClickTally, job: ClickJob) -> ClickSummary:
        summary = summarise(self.report, tally, job)
        summary.hints.extend(self.hints)
        return summary
