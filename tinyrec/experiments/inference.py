"""Compare a variant with the control, in a way that may be repeated as the data grows.

The test is the mixture sequential probability ratio test (Johari, Pekelis and Walsh, "Always Valid
Inference"). It swaps the 1.96 of a test made once for a higher bar, which chance passes in at most
5% of experiments, however often they are looked at.
"""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

Values = NDArray[np.float64]

ALPHA = 0.05
POWER = 0.8

# With fewer, a mean is too far from normal for any of this to hold.
LEAST_USERS = 50
LEAST_VARIED = 25

_NARROWEST = 0.75
"""In units of the lift that is looked for. It makes the bar lowest at the planned size."""
_WEIGHTS = (0.8, 0.1, 0.1)
"""Of the mixture's parts. The wider two catch a disaster long before the planned size."""


class Estimate(Struct, frozen=True):
    users: int = 0
    mean: float | None = None
    variance: float = 0
    """Of the mean."""
    varied: int = 0
    """The people who differ from the rest, where most have none or all. They carry the evidence."""


def estimate(values: Values, per: Values | None = None) -> Estimate:
    """sum(values) / sum(per), with a value for each person, and `per` 1 unless it is given.

    By the delta method, the ratio varies as the sum of `values - ratio * per` does, over
    sum(per). So one person's hundred clicks count as one person's.
    """
    users = len(values)
    per = np.ones(users) if per is None else per
    if not (whole := float(per.sum())):
        return Estimate(users)
    mean = float(values.sum()) / whole
    squares = float(np.square(values - mean * per).sum())
    alike = max(np.count_nonzero(values == 0), np.count_nonzero(values == per))
    return Estimate(users, mean, squares * users / max(users - 1, 1) / whole**2, users - int(alike))


class Comparison(Struct, frozen=True):
    lift: float | None = None
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    sign: int = 0
    """1 once the variant is shown to be above the control, and -1 below."""
    growth_needed: float | None = None
    """How many times its present size the experiment must be, to find `min_lift` with POWER."""


def compare(control: Estimate, variant: Estimate, min_lift: float, rivals: int) -> Comparison:
    """`rivals` variants are compared with the control, and share ALPHA equally (Bonferroni)."""
    if control.mean is None or variant.mean is None:
        return Comparison()
    base, gain = abs(control.mean), variant.mean - control.mean
    lift = gain / base if base else None
    error = math.sqrt(control.variance + variant.variance)
    alpha, level = ALPHA / rivals, (base + abs(variant.mean)) / 2
    if not (error and level and _is_enough(control, variant)):
        return Comparison(lift)
    p_value, varies = math.erfc(abs(gain) / error / math.sqrt(2)), variant.variance > 0
    control, variant = _with_pooled_floor(control, variant)
    error = math.sqrt(control.variance + variant.variance)
    bar, z = _bar(min_lift, error / level, alpha), gain / error
    sign = (z > bar) - (z < -bar)
    if lift is None:
        return Comparison(p_value=p_value, sign=sign)
    # Counts vary more as they grow, so a variant with the lift would.
    variance = control.variance + variant.variance * (1 + min_lift)
    growth = variance * (_planned_z(min_lift, alpha) / (min_lift * base)) ** 2
    interval = _interval(control, variant, lift, bar) if varies else None
    return Comparison(lift, interval, p_value, sign, growth)


def sample_ratio_p(users: Sequence[int], weights: Sequence[float]) -> float | None:
    """How often chance would split people this far from the plan, by Pearson's chi-squared."""
    if not sum(users):
        return None
    expected = [sum(users) * weight / sum(weights) for weight in weights]
    half = sum((seen - due) ** 2 / due for seen, due in zip(users, expected, strict=True)) / 2
    # The tail has a closed form for whole degrees of freedom: two more of them add one term.
    shape, tail = (1.0, math.exp(-half)) if len(users) % 2 else (0.5, math.erfc(math.sqrt(half)))
    while shape < (len(users) - 1) / 2:
        tail += half**shape * math.exp(-half) / math.gamma(shape + 1)
        shape += 1
    return min(tail, 1)


def _is_enough(control: Estimate, variant: Estimate) -> bool:
    """It goes by what the smaller would have if they were alike, so a broken variant can lose."""
    fewer = min(control.users, variant.users)
    share = (control.varied + variant.varied) / (control.users + variant.users)
    return fewer >= LEAST_USERS and fewer * share >= LEAST_VARIED


def _with_pooled_floor(control: Estimate, variant: Estimate) -> tuple[Estimate, Estimate]:
    """A small variant that by chance has few buyers also seems to vary little, and so to lose."""
    each = control, variant
    pooled = sum(one.variance * one.users**2 for one in each) / (control.users * variant.users)
    lacking = max(0, pooled - control.variance - variant.variance)
    if control.users < variant.users:
        return replace(control, variance=control.variance + lacking), variant
    return control, replace(variant, variance=variant.variance + lacking)


def _bar(min_lift: float, error: float, alpha: float) -> float:
    """The z at which the evidence reaches 1 / alpha. `error` is a share of the mean."""
    narrowest = _NARROWEST * min_lift
    ratios = [(width / error) ** 2 for width in (narrowest, math.sqrt(narrowest), 1)]
    # Each part's evidence, times alpha, is exp(start + slope * z²).
    parts = [
        (math.log(alpha * weight) - math.log1p(ratio) / 2, ratio / (1 + ratio) / 2)
        for weight, ratio in zip(_WEIGHTS, ratios, strict=True)
    ]
    square = min(-start / slope for start, slope in parts)
    for _ in range(4):  # Newton's method, which comes from above and so errs on the safe side
        each = [(math.exp(start + slope * square), slope) for start, slope in parts]
        whole = sum(evidence for evidence, _ in each)
        square -= math.log(whole) * whole / sum(evidence * slope for evidence, slope in each)
    return math.sqrt(square)


@cache
def _planned_z(min_lift: float, alpha: float) -> float:
    """The size of a lift, in standard errors, that is past the bar with POWER at one look."""
    margin, z = NormalDist().inv_cdf(POWER), 4.0
    for _ in range(4):  # the bar is nearly flat there
        z = _bar(min_lift, min_lift / z, alpha) + margin
    return z


def _interval(
    control: Estimate, variant: Estimate, lift: float, bar: float
) -> tuple[float, float] | None:
    """Every lift that the test would not reject (Fieller). It has no ends until the control is
    itself told apart from zero.
    """
    assert control.mean
    assert variant.mean is not None
    of_control, of_variant = (bar**2 * one.variance / control.mean**2 for one in (control, variant))
    if not of_control < 1:
        return None
    ratio = variant.mean / control.mean
    reach = math.sqrt(ratio**2 * of_control + of_variant * (1 - of_control)) / (1 - of_control)
    middle = lift + math.copysign(1, control.mean) * ratio * of_control / (1 - of_control)
    return middle - reach, middle + reach
