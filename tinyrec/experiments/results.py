"""Results as they are shown, of a table and of a live experiment."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from msgspec import Struct, structs

from tinyrec.experiments.analysis import Analysis, Outcome, Verdict, verdict_with_sales
from tinyrec.experiments.inference import Comparison, Estimate
from tinyrec.experiments.metrics import METRICS, OF_CLICKS, AnalysisPlan
from tinyrec.experiments.summaries import ExperimentSummary


class Measure(Struct, frozen=True, kw_only=True):
    """A metric in one variant. The control has only a mean.

    The interval is null if the control cannot be told from zero, or if all people are alike.
    """

    mean: float | None
    lift: float | None
    interval: tuple[float, float] | None
    p_value: float | None


class Standing(Measure, frozen=True):
    name: str
    users: int


class Results(Struct, frozen=True, kw_only=True):
    variants: Sequence[Standing]
    sample_ratio_p: float | None
    verdict: str
    outcome: Outcome
    winner: str | None
    users_needed: int | None
    min_lift: float


class LiveStanding(Standing, frozen=True):
    planned_share: float
    figures: dict[str, float]
    metrics: dict[str, Measure]


class ExperimentDay(Struct, frozen=True):
    day: date
    variants: list[Standing]


class LiveResults(Results, frozen=True, kw_only=True):
    variants: Sequence[LiveStanding]
    name: str
    slot: str
    metric: str
    started_at: datetime
    stopped_at: datetime | None
    promoted: str | None
    as_of: datetime | None
    notes: list[str]
    history: list[ExperimentDay]
    simulated: bool
    """Whether its people include the demo's made-up shoppers."""
    awaits_orders: bool
    """Whether it runs on a metric of orders and has people, while nobody's order has come."""


def results_of(analysis: Analysis, verdict: Verdict) -> Results:
    return Results(
        variants=_standings(analysis),
        sample_ratio_p=analysis.sample_ratio_p,
        verdict=verdict.words,
        outcome=verdict.outcome,
        winner=verdict.winner,
        users_needed=analysis.users_needed,
        min_lift=analysis.min_lift,
    )


def live_results(plan: AnalysisPlan, summary: ExperimentSummary, is_final: bool) -> LiveResults:
    names, weights = list(plan.weights), list(plan.weights.values())

    def analysis(estimates: list[Estimate]) -> Analysis:
        return Analysis(names, weights, estimates, plan.min_lift)

    analyses = {metric: analysis(summary.estimates[metric]) for metric in METRICS}
    orders_come = bool(summary.other_lines or any(summary.totals["all_orders"]))
    verdict = verdict_with_sales(analyses, plan.metric, orders_come, bool(plan.stopped_at))
    plain = results_of(analyses[plan.metric], verdict)
    measures = {metric: _measures(one) for metric, one in analyses.items()}
    variants = [
        LiveStanding(
            **structs.asdict(standing),
            planned_share=weights[number] / sum(weights),
            figures={name: _tidy(totals[number]) for name, totals in summary.totals.items()},
            metrics={metric: each[number] for metric, each in measures.items()},
        )
        for number, standing in enumerate(plain.variants)
    ]
    fields: dict[str, Any] = structs.asdict(plan) | structs.asdict(plain) | {"variants": variants}
    del fields["weights"]
    has_people = any(variant.users for variant in variants)
    return LiveResults(
        **fields,
        as_of=summary.as_of,
        simulated=summary.simulated,
        awaits_orders=has_people
        and not (orders_come or plan.stopped_at or plan.metric in OF_CLICKS),
        notes=_notes(plan, summary, is_final),
        history=[
            ExperimentDay(look.day, _standings(analysis(look.estimates))) for look in summary.looks
        ],
    )


def _measures(analysis: Analysis) -> list[Measure]:
    each = zip(analysis.estimates, [Comparison(), *analysis.comparisons.values()], strict=True)
    return [
        Measure(mean=own.mean, lift=one.lift, interval=one.interval, p_value=one.p_value)
        for own, one in each
    ]


def _standings(analysis: Analysis) -> list[Standing]:
    each = zip(analysis.names, analysis.users, _measures(analysis), strict=True)
    return [Standing(name, users, **structs.asdict(measure)) for name, users, measure in each]


def _tidy(total: float) -> float:
    return int(total) if total.is_integer() else round(total, 6)


def _notes(plan: AnalysisPlan, summary: ExperimentSummary, is_final: bool) -> list[str]:
    has_orders, has_revenue = (any(summary.totals[name]) for name in ("all_orders", "all_revenue"))
    notes = {
        f"Order lines since its first person came: {summary.other_lines:,}, and none by its "
        "people. Send each order with the buyer's visitorid.": (
            summary.other_lines and not has_orders
        ),
        "Its people have ordered, but no payment has come, so there is no revenue.": (
            has_orders and not has_revenue
        ),
        "The first figures have not been worked out yet.": summary.as_of is None,
        "These results no longer grow, since the first events have expired. Stop the experiment.": (
            is_final and not plan.stopped_at
        ),
        f"People who met several variants, and count in their first: {summary.in_several:,}.": (
            summary.in_several
        ),
        f"People whose events name an unknown variant, which are left out: {summary.strays:,}.": (
            summary.strays
        ),
        f"People whose events from before it began are left out: {summary.too_early:,}.": (
            summary.too_early
        ),
        "Events from pages that were set aside, since they echo no reply to that visitor or one "
        f"address sent too many: {summary.set_aside:,}.": summary.set_aside,
    }
    return [note for note, holds in notes.items() if holds]
