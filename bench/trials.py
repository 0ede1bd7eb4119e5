"""Simulated experiments whose truth is known, each looked at 20 times."""

from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from tinyrec.experiments.analysis import Analysis
from tinyrec.experiments.inference import Estimate, Values, estimate

LOOKS = 20
SOUGHT = 0.10

Crowd = Callable[[Generator, int, float], list[Estimate]]
"""So many people, with a true lift: what is known of them at each look."""


def clicking(random: Generator, people: int, lift: float) -> list[Estimate]:
    """Clicks per list. Some people see many lists, and some click far more than others."""
    shown = random.geometric(1 / 8, people)
    clicks = random.binomial(shown, _keenness(random, people, lift))
    return _as_they_come(clicks.astype(np.float64), shown.astype(np.float64))


def returning(random: Generator, people: int, lift: float) -> list[Estimate]:
    """The same, but a person's lists are spread over all the looks after their first."""
    keenness, rate = _keenness(random, people, lift), random.exponential(0.7, people)
    shown, clicks, looks = np.zeros(people), np.zeros(people), []
    for so_far in _sizes(people):
        new = random.poisson(rate[:so_far])
        shown[:so_far] += new
        clicks[:so_far] += random.binomial(new, keenness[:so_far])
        looks.append(estimate(clicks[:so_far], shown[:so_far]))
    return looks


def spending(random: Generator, people: int, lift: float) -> list[Estimate]:
    """Revenue per person. One in twenty buys, and a few spend a hundred times the median."""
    revenue = np.zeros(people)
    buyers = np.flatnonzero(random.random(people) < 0.05 * (1 + lift))
    revenue[buyers] = random.lognormal(3.5, 1.2, len(buyers))
    return _as_they_come(revenue, None)


class Sizes(NamedTuple):
    promised: int
    fixed_horizon: int


class Tally(NamedTuple):
    winners: int
    """Runs that declared one at any look."""
    found: int
    """Those in which it was the last variant."""
    missed_truth: int
    """Runs in which the last variant's interval ever left out its true lift."""
    naive_winners: int
    """Runs in which a fixed-horizon p-value was ever below 0.05."""


def sizes(crowd: Crowd, weights: Sequence[int]) -> Sizes:
    """In all: what an experiment promises while it is small, and what the textbook asks for."""
    pilot = crowd(np.random.default_rng(0), 1_000_000, 0)[-1]
    assert pilot.mean
    variance = pilot.variance * pilot.users
    small = [
        replace(pilot, users=n, varied=n, variance=variance / n)
        for n in np.multiply(weights, 50).tolist()
    ]
    needed = Analysis(_names(weights), weights, small, SOUGHT).users_needed
    assert needed
    z = NormalDist().inv_cdf(0.975) + NormalDist().inv_cdf(0.8)
    unevenness = sum(weights) * (1 / weights[0] + 1 / weights[-1])
    textbook = unevenness * variance * (z / (SOUGHT * pilot.mean)) ** 2
    return Sizes(needed + 50 * sum(weights), round(textbook))


def trials(crowd: Crowd, weights: Sequence[int], people: int, lift: float, runs: int) -> Tally:
    """Only the last variant has the lift."""
    names, lifts = _names(weights), [0.0] * (len(weights) - 1) + [lift]
    counts = np.zeros(4, int)
    for seed in range(runs):
        random = np.random.default_rng(seed + 1)
        groups = zip(
            random.multinomial(people, np.divide(weights, sum(weights))), lifts, strict=True
        )
        each = [crowd(random, int(size), own) for size, own in groups]
        looks = [Analysis(names, weights, look, SOUGHT) for look in zip(*each, strict=True)]
        winner = next((look.winner for look in looks if look.winner), None)
        last = [look.comparisons[names[-1]] for look in looks]
        counts += (
            winner is not None,
            winner == names[-1],
            any(one.interval and not one.interval[0] <= lift <= one.interval[1] for one in last),
            any(one.p_value is not None and one.p_value < 0.05 for one in last),
        )
    return Tally(*counts.tolist())


def _keenness(random: Generator, people: int, lift: float) -> Values:
    return np.minimum(random.beta(0.6, 5.4, people) * (1 + lift), 1)


def _as_they_come(values: Values, per: Values | None) -> list[Estimate]:
    return [estimate(values[:n], None if per is None else per[:n]) for n in _sizes(len(values))]


def _sizes(people: int) -> list[int]:
    return [people * look // LOOKS for look in range(1, LOOKS + 1)]


def _names(weights: Sequence[int]) -> list[str]:
    return list("abcdefghij"[: len(weights)])
