"""Learn the weights under which what people really clicked next is likeliest.

Each weight is also drawn gently to where it started, which tells only in a short log.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tinyrec.ranking.candidates import Candidates
from tinyrec.ranking.session import LEAST_WEIGHTS, STARTING_WEIGHTS, Signals
from tinyrec.ranking.sorting import Floats, Ints, Mask, best_in_groups, changes

_SHORTLIST = 30
"""How many new items a choice is among. The order of those far down a list matters little."""

_MOST_STEPS = 30
_SETTLED = 0.1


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
