"""The statistics, against tables, slow ways and simulations whose truth is known."""

import math
from typing import get_args

import numpy as np
import pytest

from bench.trials import SOUGHT, clicking, sizes, spending, trials
from tinyrec.experiments.analysis import Analysis, verdict_on, verdict_with_sales
from tinyrec.experiments.inference import Estimate, compare, estimate, sample_ratio_p
from tinyrec.experiments.metrics import METRICS, OF_CLICKS, OF_SALES
from tinyrec.rules.experiments import MainMetric

EVEN = (1, 1)


def shares(*buyers, users=20_000):
    return [estimate((np.arange(users) < some).astype(float)) for some in buyers]


def analysis(estimates, weights=None):
    return Analysis(list("abcd"[: len(estimates)]), weights or [1] * len(estimates), estimates, 0.1)


def test_twenty_looks_seldom_find_what_is_not_there_and_mostly_find_what_is():
    promised, fixed_horizon = sizes(clicking, EVEN)
    assert promised <= 2.2 * fixed_horizon
    alike = trials(clicking, EVEN, promised, 0, runs=1000)
    assert alike.winners <= 65 < alike.naive_winners
    better = trials(clicking, EVEN, promised, SOUGHT, runs=1000)
    assert better.found >= 770
    assert better.missed_truth <= 65


def test_a_small_variant_does_not_lose_for_want_of_a_large_order():
    assert trials(spending, (9, 1), 15_000, 0, runs=400).winners <= 5


def test_the_delta_method_agrees_with_resampling_people():
    random = np.random.default_rng(0)
    shown = random.geometric(0.1, 2000).astype(float)
    clicks = random.binomial(shown.astype(int), random.beta(0.5, 4, 2000)).astype(float)
    picks = random.integers(0, 2000, (2000, 2000))
    resampled = (clicks[picks].sum(axis=1) / shown[picks].sum(axis=1)).var()
    found = estimate(clicks, shown)
    assert found.variance == pytest.approx(resampled, rel=0.08)
    assert found.variance > 2 * found.mean * (1 - found.mean) / shown.sum()  # as if by the list


@pytest.mark.parametrize(("base", "mean"), [(2, 2.3), (2, 1.1), (2, 2.01), (-2, -1.5), (2, -1)])
def test_the_interval_has_every_lift_that_the_mixture_does_not_reject(base, mean):
    control, variant = Estimate(900, base, 0.004, 900), Estimate(900, mean, 0.009, 900)
    found = compare(control, variant, 0.1, rivals=2)
    widths = np.array([[0.075], [0.075**0.5], [1]]) * (abs(base) + abs(mean)) / 2 / 0.013**0.5
    shifts, step = np.linspace(-20, 20, 20_001, retstep=True)
    parts = np.exp(-((shifts / widths) ** 2) / 2) / widths / math.sqrt(2 * math.pi)
    prior = np.array([0.8, 0.1, 0.1]) @ parts

    def evidence(lift):
        ratio = 1 + math.copysign(1, base) * lift
        z = (mean - ratio * base) / math.sqrt(0.009 + ratio**2 * 0.004)
        return (np.exp(z * shifts - shifts**2 / 2) * prior).sum() * step

    assert [evidence(end) for end in found.interval] == pytest.approx([2 / 0.05] * 2, rel=1e-4)
    assert found.interval[0] < found.lift < found.interval[1]
    assert found.sign == (found.interval[0] > 0) - (found.interval[1] < 0)


@pytest.mark.parametrize(("count", "critical"), [(2, 3.841), (3, 5.991), (4, 7.815), (9, 15.507)])
def test_the_sample_ratio_has_the_tables_five_percent_points(count, critical):
    off = math.sqrt(critical * 1e6 / 2)
    users = [1e6 + off, 1e6 - off, *[1e6] * (count - 2)]
    assert sample_ratio_p(users, [1] * count) == pytest.approx(0.05, abs=1e-4)


def test_more_variants_widen_the_interval_and_leave_the_p_value():
    two, four = (analysis(shares(*[2000, 2200, 2000, 2000][:n])).comparisons["b"] for n in (2, 4))
    assert four.interval[0] < two.interval[0] < two.interval[1] < four.interval[1]
    assert four.p_value == two.p_value == pytest.approx(0.0011, abs=1e-4)


@pytest.mark.parametrize(
    ("estimates", "outcome", "words"),
    [
        ([Estimate(), Estimate()], "too_few", "Nobody has been counted"),
        (shares(0, 0), "too_few", "Too early to say"),
        (shares(0, 20, users=40), "too_few", "Too early to say"),
        (shares(200, 215, users=2000), "undecided", "more people are needed to find a lift of 10%"),
        (shares(2000, 2500), "winner", "b wins: in orders, it is 25.0% above a (between"),
        (shares(2000, 0), "winner", "a wins: in orders, b is 100.0% below it."),
        (shares(100, 20, users=1000), "winner", "b is 80.0% below it (between"),
        (shares(100, 200, users=1000), "winner", "it is 100.0% above a (between"),
        (shares(0, 2000), "winner", "b wins: in orders, it is above a."),
        (shares(2000, 2500, 2600), "winner", "b beats a too, and may be as good"),
        (shares(2000, 1500, 2100), "undecided", "b is 25.0% below a (between"),
        (shares(8000, 8010), "no_gain", "You can stop, and keep a"),
        ([*shares(2000), *shares(2500, users=19_000)], "uneven_split", "51.3% to 48.7%"),
    ],
)
def test_the_verdict(estimates, outcome, words):
    verdict = verdict_on(analysis(estimates), "orders")
    assert verdict.outcome == outcome
    assert words in verdict.words
    assert bool(verdict.winner) == (outcome == "winner")


@pytest.mark.parametrize(
    ("metric", "differing", "outcome"),
    [
        ("clicks", {"clicks": 3000}, "clicks_only"),
        ("clicks", {"clicks": 3000, "all_orders": 2500}, "winner"),
        ("clicks", {"clicks": 3000, "all_orders": 1500}, "sells_less"),
        ("all_orders", {"all_orders": 2500, "all_revenue": 1500}, "sells_less"),
        ("all_orders", {"clicks": 3000, "orders": 4000, "revenue": 4000}, "no_gain"),
    ],
)
def test_only_a_variant_that_sells_more_wins(metric, differing, outcome):
    analyses = {name: analysis(shares(2000, differing.get(name, 2000))) for name in METRICS}
    assert verdict_with_sales(analyses, metric, True, False).outcome == outcome


def test_every_metric_that_may_decide_is_measured():
    assert get_args(MainMetric) == (*OF_SALES, *OF_CLICKS)
    assert set(get_args(MainMetric)) < METRICS.keys()
