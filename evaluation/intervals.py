"""95% confidence intervals, with the user as the unit: one user's clicks are not independent."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ranking.sorting import Floats, Ints

_DEVIATIONS = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    value: float | None
    """None for a ratio to nothing."""
    interval: tuple[float, float] | None
    """None with fewer than two users."""

    def within(self, lowest: float, highest: float) -> "Estimate":
        if self.interval is None:
            return self
        return Estimate(self.value, (max(self.interval[0], lowest), min(self.interval[1], highest)))


def ratio(user: Ints, above: Floats, below: Floats) -> Estimate:
    """The sum of `above` over that of `below`, by the delta method. Users are numbered densely."""
    if not (whole := float(below.sum())):
        return Estimate(None, None)
    value = float(above.sum()) / whole
    return around(value, np.bincount(user, above - value * below) / whole)


def mean(user: Ints, values: Floats) -> Estimate:
    return ratio(user, values, np.ones(len(values)))


def around(value: float, influences: Floats) -> Estimate:
    """`influences` say by how much each user moves the value."""
    if (users := len(influences)) < 2:
        return Estimate(value, None)
    margin = _DEVIATIONS * math.sqrt(users * influences.var(ddof=1))
    return Estimate(value, (value - margin, value + margin))
