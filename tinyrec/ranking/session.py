"""The session score, a weighted sum of signals, and the fit by which a build learns the weights.

The chance that a candidate is clicked next, if any is, goes with the exponential of its score.

Each weight is also drawn gently to where it started, which tells only in a short log.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinyrec.ranking.candidates import Candidates
from tinyrec.ranking.sorting import Floats, Ints, Mask, best_in_groups, changes

STARTING_WEIGHTS = {
    # Of every candidate:
    "linked": 1.0,
    "near": 0.0,
    "far": 0.0,
    "near_last": 0.25,
    "next": 0.1,
    "earlier": 0.0,
    "leads": 0.0,
    "popular": 0.0,
    "trending": 0.0,
    "linked*linked": 0.0,
    "linked*popular": 0.0,
    "popular*popular": 0.0,
    "linked*last_popular": 0.0,
    "near_last*last_popular": 0.0,
    # Of the visit's own items only:
    "again": 3.0,
    "again*last": -1.0,
    "again*second_last": 0.0,
    "again*items_ago": -0.5,
    "again*clicks": 0.5,
    "again*weight": 0.5,
    "again*linked": -0.5,
    "again*near_last": 0.0,
    "again*popular": 0.0,
    "again*last_popular": 0.0,
    "again*visit_items": 0.0,
    "again*visit_returns": 0.0,
    "again*returned": 0.0,
    "again*returned*last": 0.0,
    "again*returned*second_last": 0.0,
    "again*visit_items*second_last": 0.0,
}
"""What a log too short to learn from gets, and where learning starts."""

LEAST_WEIGHTS = {
    "linked": 0.25,
    **dict.fromkeys(["near", "far", "near_last", "next", "earlier", "leads"], 0.0),
    **{name: 0.0 for name in STARTING_WEIGHTS if name.startswith(("linked*", "near_last*"))},
}
"""Whatever chance puts in a short log, a link is never held against a new item."""

_FAINT_LINK, _FAINT_SHARE = 0.001, 0.01
"""A signal grows in proportion up to about this strength, and as its logarithm from there."""

_OF_A_PRODUCT = 0.1
"""Keeps the product of two signals about as large as one."""

_SHORTLIST = 30
"""How many new items a choice is among. The order of those far down a list matters little."""

_MOST_STEPS = 30
_SETTLED = 0.1


class Signals(NamedTuple):
    """By the names of their weights."""

    of_all: dict[str, Floats]
    of_seen: dict[str, Floats]

    def scores(self, weights: Mapping[str, float]) -> Floats:
        # Not a matrix product, whose rounding could depend on a candidate's place in the batch.
        total, extra = (sum(weights[name] * one[name] for name in one) for one in self)
        assert isinstance(total, np.ndarray)
        total[: len(self.of_seen["again"])] += extra
        return total


class Ranked(NamedTuple):
    candidate: Ints
    """Visit by visit, best first."""
    chance: Floats


def signals_of(candidates: Candidates, lately: Ints) -> Signals:
    """`lately` is each candidate's visitors in the log's tail, and in the very end of that.

    No signal grows with the size of the log, so weights that fit its tail fit all of it.
    """
    seen, near, size = candidates.seen, candidates.near, len(candidates.item)
    coming_next, later, earlier = candidates.shares
    is_last, count = seen.items_ago == 0, len(seen.item)
    from_last = is_last.take(near.source).nonzero()[0]
    after_last = near.target.take(from_last)

    def of_last_row(shares: Floats) -> Floats:
        signal = np.zeros(size)
        signal[after_last] = np.log1p(shares.take(from_last) / _FAINT_SHARE)
        return signal

    nearness, any_way = near.summed(size), coming_next + later + earlier
    backwards = np.bincount(near.target, near.strength * earlier / any_way, size)
    farness = candidates.far.summed(size)
    linked = np.log1p((nearness + farness) / _FAINT_LINK)
    near_last = of_last_row(any_way)
    popular, trending = np.log1p(lately)
    last_popular = popular[:count][is_last].take(candidates.visit)
    of_all = {
        "linked": linked,
        "near": np.log1p(nearness / _FAINT_SHARE),
        "far": np.log1p(farness / _FAINT_LINK),
        "near_last": near_last,
        "next": of_last_row(coming_next),
        "earlier": np.log1p(backwards / _FAINT_SHARE),
        "leads": np.log1p(np.bincount(near.target, minlength=size)),
        "popular": popular,
        "trending": trending,
        "linked*linked": linked * linked * _OF_A_PRODUCT,
        "linked*popular": linked * popular * _OF_A_PRODUCT,
        "popular*popular": popular * popular * _OF_A_PRODUCT,
        "linked*last_popular": linked * last_popular * _OF_A_PRODUCT,
        "near_last*last_popular": near_last * last_popular * _OF_A_PRODUCT,
    }

    items = np.bincount(seen.visit)[seen.visit]
    clicks = np.bincount(seen.visit, seen.clicks)[seen.visit]
    last, second_last = 1.0 * is_last, 1.0 * (seen.items_ago == 1)
    returned = 1.0 * (seen.clicks[is_last] > 1)[seen.visit]
    of_seen = {
        "again": np.ones(count),
        "again*last": last,
        "again*second_last": second_last,
        "again*items_ago": np.log1p(seen.items_ago),
        "again*clicks": np.log(seen.clicks),
        "again*weight": np.log(seen.weight),
        "again*linked": linked[:count],
        "again*near_last": near_last[:count],
        "again*popular": popular[:count],
        "again*last_popular": last_popular[:count],
        "again*visit_items": np.log(items),
        "again*visit_returns": 1 - items / clicks,
        "again*returned": returned,
        "again*returned*last": returned * last,
        "again*returned*second_last": returned * second_last,
        "again*visit_items*second_last": np.log(items) * second_last,
    }
    return Signals(of_all, of_seen)


def rank(candidates: Candidates, scores: Floats, lengths: Ints) -> Ranked:
    """Ties go to the candidate that was found first."""
    best = best_in_groups(candidates.visit, scores, lengths)
    odds = np.exp(scores)
    chance = odds.take(best) / np.bincount(candidates.visit, odds).take(candidates.visit.take(best))
    return Ranked(best, chance)


class Choices(NamedTuple):
    """Candidates, choice by choice, of which one each was clicked."""

    opens: Mask
    chosen: Mask
    signals: Floats
    """A row for each candidate, and a column for each weight."""


class _Loss(NamedTuple):
    value: Any
    slope: Any
    curve: Any


def choices_of(candidates: Candidates, signals: Signals, clicked: Ints) -> Choices:
    """`clicked` is each visit's next item. A visit whose shortlist lacks it teaches nothing."""
    visit, seen = candidates.visit, len(candidates.seen.item)
    scores = signals.scores(STARTING_WEIGHTS)
    rows = np.append(
        np.arange(seen), seen + best_in_groups(visit[seen:], scores[seen:], _SHORTLIST)
    )
    rows = rows[np.argsort(visit[rows], kind="stable")]
    is_hit = np.bincount(visit[rows], candidates.item[rows] == clicked[visit[rows]]) > 0
    rows = rows[is_hit[visit[rows]]]

    columns = {name: signal[rows] for name, signal in signals.of_all.items()}
    is_seen, of_seen = rows < seen, rows.clip(max=seen - 1)
    columns |= {name: signal[of_seen] * is_seen for name, signal in signals.of_seen.items()}
    table = np.column_stack([columns[name] for name in STARTING_WEIGHTS])
    return Choices(changes(visit[rows]), candidates.item[rows] == clicked[visit[rows]], table)


def fit(parts: Sequence[Choices]) -> dict[str, float]:
    """Newton's method on a conditional logit. The loss is convex, so there is one answer."""
    start = np.array(list(STARTING_WEIGHTS.values()))
    least = np.array([LEAST_WEIGHTS.get(name, -np.inf) for name in STARTING_WEIGHTS])

    def loss_at(weights: Floats) -> _Loss:
        away = weights - start
        strain = _Loss(away @ away / 2, away, np.eye(len(start)))
        terms = [_loss(choices, weights) for choices in parts if len(choices.chosen)]
        return _Loss(*map(sum, zip(strain, *terms, strict=True)))

    weights, loss = start, loss_at(start)
    for _ in range(_MOST_STEPS):
        step = _newtons_step(loss, weights <= least)
        if loss.slope @ step < _SETTLED:
            break
        while (tried := loss_at(moved := np.maximum(weights - step, least))).value > loss.value:
            step /= 2
        weights, loss = moved, tried
    return dict(zip(STARTING_WEIGHTS, weights.round(3).tolist(), strict=True))


def _newtons_step(loss: _Loss, at_least: Mask) -> Floats:
    """What to take from the weights. Those that are as low as they may be go no lower."""
    held = at_least & (loss.slope > 0)
    while True:
        step = np.zeros(len(held))
        step[~held] = np.linalg.solve(loss.curve[~held][:, ~held], loss.slope[~held])
        if not (falling := at_least & (step > 0)).any():
            return step
        held |= falling


def _loss(choices: Choices, weights: Floats) -> _Loss:
    """How surprising the clicks are: less the logarithm of their chance."""
    opens, chosen, signals = choices
    starts, choice = opens.nonzero()[0], opens.cumsum() - 1
    scores = signals @ weights
    scores -= np.maximum.reduceat(scores, starts)[choice]
    odds = np.exp(scores)
    totals = np.add.reduceat(odds, starts)
    chances = odds / totals[choice]
    weighted = signals * chances[:, None]
    expected = np.add.reduceat(weighted, starts)
    return _Loss(
        np.log(totals).sum() - scores[chosen].sum(),
        (chances - chosen) @ signals,
        weighted.T @ signals - expected.T @ expected,
    )
