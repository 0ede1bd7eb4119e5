"""One metric of every variant, and what follows from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from analytics.experiments.estimates import Estimate
from analytics.experiments.inference import Comparison, compare, sample_ratio_p

ALARM_P = 0.001
"""Far below 0.05, since it too is looked at every day."""

Outcome = Literal[
    "too_few", "uneven_split", "undecided", "no_gain", "winner", "clicks_only", "sells_less"
]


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
