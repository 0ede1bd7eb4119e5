"""A build's summary, for people."""

import math

from mapreduce.clicks.summary import DegreeBand, Summary
from readers.clicks import NOT_A_CLICK
from readers.report import describe
from tinyrec.cli.output import printable

_BAR_WIDTH = 40


def render(summary: Summary) -> str:
    span = " to ".join(map(str, sorted({summary.first_day, summary.last_day})))
    lines = [
        _count(summary.records, "records"),
        _count(summary.clicks, "clicks"),
        _count(summary.users, "users"),
        _count(summary.items, "items"),
        _count(summary.pairs, "pairs"),
        _count(summary.days, f"{'day' if summary.days == 1 else 'days'} ({span})"),
    ]
    details = {NOT_A_CLICK: f" ({', '.join(map(printable, summary.other_events))})"}
    left_out = [
        _count(count, f"records: {reason}{details.get(reason, '')}")
        for reason, count in summary.left_out.items()
    ]
    if summary.clicks_on_other_days:
        left_out.append(_count(summary.clicks_on_other_days, "clicks: outside --days"))
    sections = {
        "Left out": left_out,
        "Skipped as bad": describe(summary.bad),
        "Used, but worth a look": describe(summary.doubts),
        "Robots, left out": _robots(summary),
        "Pairs by degree (log scale)": _histogram(summary.degree_histogram),
    }
    for title, section in sections.items():
        lines += ["", title, *section] if section else []
    return "\n".join(lines)


def _count(count: int, what: str) -> str:
    return f"{count:>12,}  {what}"


def _robots(summary: Summary) -> list[str]:
    robots = summary.robots
    named = [
        f"{'':16}{printable(robot.user)} on {robot.day}: {robot.clicks:,} clicks"
        for robot in robots.busiest
    ]
    heading = _count(robots.days, f"user-days over --max-items-per-user, {robots.clicks:,} clicks")
    return [heading, *named] if robots.days else []


def _histogram(bands: list[DegreeBand]) -> list[str]:
    longest = max((math.log1p(band.pairs) for band in bands), default=0)
    lines = []
    for band in bands:
        degrees = "-".join(map(str, sorted({band.lowest, band.highest})))
        bar = "#" * math.ceil(_BAR_WIDTH * math.log1p(band.pairs) / longest)
        lines.append(f"{degrees:>12}  {bar:<{_BAR_WIDTH}}  {band.pairs:>,}")
    return lines
