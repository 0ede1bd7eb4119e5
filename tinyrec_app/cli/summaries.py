"""The summary of a build, for people or as JSON."""

import math
from collections.abc import Callable
from typing import TypeVar

import click
import msgspec

from mapreduce.clicks.summary import ClickSummary, DegreeBand
from mapreduce.clicks.tally import Learned, Lessons, RankerCheck
from tinyrec.readers.report import count_line, example_line
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.cli.findings import finding_sections, in_sections, records_left_out
from tinyrec_app.cli.output import note, print_json, printable
from tinyrec_app.generation_loads import BuildSummary

Summary = TypeVar("Summary", bound=BuildSummary)

_BAR_WIDTH = 40


def print_live(
    generation: str,
    store_url: str,
    summary: Summary,
    render: Callable[[Summary], str],
    seconds: float,
    as_json: bool,
) -> None:
    outcome = f"Generation {generation} is live in {open_store(store_url)}, after {seconds:.1f} s."
    print_summary(summary, render, outcome, {"generation": generation} if as_json else None)


def print_summary(
    summary: Summary,
    render: Callable[[Summary], str],
    outcome: str,
    json_fields: dict[str, str] | None,
) -> None:
    if json_fields:
        print_json({**json_fields, **msgspec.to_builtins(summary)})
    else:
        click.echo(f"{render(summary)}\n\n{outcome}")
    for hint in summary.hints:
        note(f"Warning: {hint}")


def describe_click_build(summary: ClickSummary) -> str:
    span = " to ".join(map(str, sorted({summary.first_day, summary.last_day})))
    lines = [
        count_line(summary.records, "records"),
        count_line(summary.clicks, "clicks"),
        count_line(summary.users, "users"),
        count_line(summary.items, "items"),
        count_line(summary.pairs, "pairs"),
        count_line(summary.days, f"{'day' if summary.days == 1 else 'days'} ({span})"),
    ]
    if summary.weighted_events:
        lines.insert(2, count_line(summary.weighted_events, "carts, purchases and other events"))
    if summary.purchases_as_clicks:
        lines.insert(
            2, count_line(summary.purchases_as_clicks, "of them purchases, on days with no click")
        )
    left_out = records_left_out(summary.left_out, summary.other_events)
    if summary.clicks_on_other_days:
        left_out.append(count_line(summary.clicks_on_other_days, "clicks: outside --days"))
    sections = {
        "Left out": left_out,
        **finding_sections(summary.bad, summary.doubts),
        "Robots, left out": _robots(summary),
        "Pairs by degree (log scale)": _histogram(summary.degree_histogram),
        "Learned for session": _learned(summary.session),
        "Rankers, by NDCG@10 on held-out requests": _rankers(summary.lessons),
        "Taken for fees, and left out of the lists": _fees(summary.lessons),
    }
    return in_sections(lines, sections)


def _robots(summary: ClickSummary) -> list[str]:
    robots = summary.robots
    named = [
        example_line(f"{printable(robot.user)} on {robot.day}: {robot.clicks:,} clicks")
        for robot in robots.busiest
    ]
    heading = f"user-days over --max-items-per-user, {robots.clicks:,} clicks"
    return [count_line(robots.days, heading), *named] if robots.days else []


def _learned(learned: Learned | None) -> list[str]:
    if not (learned and learned.clicks):
        return []
    return [
        count_line(learned.clicks, "of the last clicks, of which"),
        count_line(learned.returns, "went back to an item of the visit, and"),
        count_line(learned.repeats, "were on the same item twice running"),
    ]


def _rankers(lessons: Lessons | None) -> list[str]:
    return [f"  {one.list}: {_outcome(one)}" for one in lessons.rankers] if lessons else []


def _outcome(check: RankerCheck) -> str:
    if not check.requests:
        return f"too little to learn from, so it serves {check.kept}"
    model = f"the model ({check.model_score:.4f})"
    source = f"{check.best_source} ({check.source_score:.4f})"
    kept, other = (model, source) if check.kept == check.MODEL else (source, model)
    outcome = f"kept {kept} over {other}, on {check.requests:,} requests"
    if check.best_sellers_score is None:  # a job's output from an earlier release
        return outcome
    return f"{outcome}; best sellers score {check.best_sellers_score:.4f}"


def _fees(lessons: Lessons | None) -> list[str]:
    return [f"  {printable(':'.join(fee))}" for fee in lessons.fees] if lessons else []


def _histogram(bands: list[DegreeBand]) -> list[str]:
    longest = max((math.log1p(band.pairs) for band in bands), default=0)
    lines = []
    for band in bands:
        degrees = "-".join(map(str, sorted({band.lowest, band.highest})))
        bar = "#" * math.ceil(_BAR_WIDTH * math.log1p(band.pairs) / longest)
        lines.append(f"{degrees:>12}  {bar:<{_BAR_WIDTH}}  {band.pairs:>,}")
    return lines
