"""The analysis of one metric over all variants, and its verdict in plain words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from tinyrec.experiments.inference import (
    LEAST_USERS,
    LEAST_VARIED,
    Comparison,
    Estimate,
    compare,
    sample_ratio_p,
)
from tinyrec.experiments.metrics import METRICS, OF_CLICKS, OF_SALES

ALARM_P = 0.001
"""Far below 0.05, since it too is looked at every day."""

Outcome = Literal[
    "too_few", "uneven_split", "undecided", "no_gain", "winner", "clicks_only", "sells_less"
]

_ODD_SPLIT_P = 0.01
_DEEDS = {
    metric.words: "have clicked"
    if name in OF_CLICKS
    else ("have ordered" if name in OF_SALES else "have ordered after a click")
    for name, metric in METRICS.items()
}
"""What sets a person apart from the rest, by a live metric's words. A table's metric is unknown."""


@dataclass(frozen=True)
class Analysis:
    """The first variant is the control."""

    names: Sequence[str]
    weights: Sequence[float]
    estimates: Sequence[Estimate]
    min_lift: float

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """Of all but the control."""
        control, *rivals = self.estimates
        each = (compare(control, rival, self.min_lift, len(rivals)) for rival in rivals)
        return dict(zip(self.names[1:], each, strict=True))

    @property
    def users(self) -> list[int]:
        return [one.users for one in self.estimates]

    @property
    def sample_ratio_p(self) -> float | None:
        return sample_ratio_p(self.users, self.weights)

    @property
    def users_needed(self) -> int | None:
        """How many more, in all."""
        growths = [one.growth_needed for one in self.comparisons.values()]
        if len(known := [growth for growth in growths if growth is not None]) < len(growths):
            return None
        return max(0, math.ceil(sum(self.users) * (max(known) - 1)))

    @property
    def better(self) -> list[str]:
        """Those shown to be above the control, the highest first."""
        means = {name: one.mean or 0 for name, one in zip(self.names, self.estimates, strict=True)}
        found = [name for name, one in self.comparisons.items() if one.sign > 0]
        return sorted(found, key=lambda name: -means[name])

    @property
    def winner(self) -> str | None:
        if self.outcome != "winner":
            return None
        return self.better[0] if self.better else self.names[0]

    @cached_property
    def outcome(self) -> Outcome:
        each, evenness = self.comparisons.values(), self.sample_ratio_p
        if evenness is not None and evenness < ALARM_P and sum(self.users) >= 100:
            return "uneven_split"
        if self.better or all(one.sign < 0 for one in each):
            return "winner"
        if any(one.p_value is None for one in each):
            return "too_few"
        if all(one.interval and one.interval[1] < self.min_lift for one in each):
            return "no_gain"
        return "undecided"


class Verdict(NamedTuple):
    outcome: Outcome
    winner: str | None
    words: str


def verdict_on(main: Analysis, metric: str, is_stopped: bool = False) -> Verdict:
    """`metric` is in words."""
    return Verdict(
        main.outcome, main.winner, _words(main, metric, is_stopped) + _on_the_split(main)
    )


def verdict_with_sales(
    analyses: Mapping[str, Analysis], metric: str, orders_come: bool, is_stopped: bool
) -> Verdict:
    """No variant wins while it sells less, or on clicks that bring no more sales."""
    main, words = analyses[metric], METRICS[metric].words
    plain = verdict_on(main, words, is_stopped)
    if not (plain.winner and main.better):
        return plain._replace(words=plain.words + _on_diverting(analyses))
    name, control = plain.winner, main.names[0]
    sales = {METRICS[one].words: analyses[one].comparisons[name] for one in OF_SALES}
    lead = f"No winner: in {words}, {_standing(name, control, main.comparisons[name])}"
    if lower := [one for one, comparison in sales.items() if comparison.sign < 0]:
        loss = _standing("it", control, sales[lower[0]])
        return Verdict("sells_less", None, f"{lead}. But in {lower[0]}, {loss}.")
    if metric not in OF_CLICKS or any(one.sign > 0 for one in sales.values()):
        return plain
    if not orders_come:
        return plain._replace(words=f"{plain.words} No order is known, so that is on clicks alone.")
    doubt = "But it is not shown to sell more, so it may only divert purchases."
    return Verdict("clicks_only", None, f"{lead}. {doubt}")


def _percent(share: float) -> str:
    return f"{share:,.1%}"


def _words(main: Analysis, metric: str, is_stopped: bool) -> str:
    control, sought = main.names[0], f"{100 * main.min_lift:g}%"
    match main.outcome:
        case "uneven_split":
            return (
                f"Do not trust these results. People are split {_shares(main.users)}, where "
                f"{_shares(main.weights)} was planned, and chance would hardly do that. Look for "
                "a variant that fails or loses people, and then start anew."
            )
        case "winner" if main.better:
            best, *others = main.better
            won = f"{best} wins: in {metric}, {_standing('it', control, main.comparisons[best])}."
            return won + "".join(f" {n} beats {control} too, and may be as good." for n in others)
        case "winner":
            losses = (_standing(name, "it", one) for name, one in main.comparisons.items())
            return f"{control} wins: in {metric}, {', and '.join(losses)}."
        case "no_gain":
            none = f"No variant is worth it: none raises {metric} by {sought} or more."
            return (
                none
                + _on_losers(main)
                + ("" if is_stopped else f" You can stop, and keep {control}.")
            )
        case "undecided" | "too_few" if is_stopped:
            return f"It was stopped with no winner in {metric}.{_on_losers(main)}"
        case "undecided":
            return f"No winner yet in {metric}.{_on_losers(main)} {_on_waiting(main, sought)}"
    if not sum(main.users):
        return "Nobody has been counted yet."
    needs = f"Too early to say.{_on_losers(main)} Each variant needs {LEAST_USERS} people"
    if deed := _DEEDS.get(metric):
        return f"{needs}, of whom about {LEAST_VARIED} {deed}."
    return f"{needs}, of whom about {LEAST_VARIED} must differ from the rest in {metric}."


def _standing(name: str, other: str, comparison: Comparison) -> str:
    side = "above" if comparison.sign > 0 else "below"
    if comparison.lift is None:
        return f"{name} is {side} {other}"
    standing = f"{name} is {_percent(abs(comparison.lift))} {side} {other}"
    if not comparison.interval:
        return standing
    least, most = sorted(map(abs, comparison.interval))
    return f"{standing} (between {_percent(least)} and {_percent(most)})"


def _on_losers(main: Analysis) -> str:
    losers = ((name, one) for name, one in main.comparisons.items() if one.sign < 0)
    return "".join(f" {_standing(name, main.names[0], one)}." for name, one in losers)


def _on_waiting(main: Analysis, sought: str) -> str:
    if (needed := main.users_needed) is None:
        return "More people are needed."
    if not needed:
        return f"There are enough people to find a lift of {sought}, so any lift is likely smaller."
    rounded = max(round(needed, 2 - len(str(needed))), 10)
    return f"About {rounded:,} more people are needed to find a lift of {sought}."


def _on_the_split(main: Analysis) -> str:
    evenness = main.sample_ratio_p
    if main.outcome in ("uneven_split", "too_few") or evenness is None or evenness >= _ODD_SPLIT_P:
        return ""
    return f" The split, {_shares(main.users)}, is a little uneven; check how people were assigned."


def _on_diverting(analyses: Mapping[str, Analysis]) -> str:
    if analyses["orders"].outcome == "uneven_split":
        return ""
    return "".join(
        f" {name} is credited with more orders, but those may have come anyway."
        for name in analyses["orders"].better
        if name not in analyses["all_orders"].better
    )


def _shares(parts: Sequence[float]) -> str:
    return " to ".join(_percent(part / sum(parts)) for part in parts)
