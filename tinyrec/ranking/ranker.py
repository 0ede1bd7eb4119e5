"""A ranker: one hidden layer beside a weighted sum, and the fit by which a build learns it.

The chance that a candidate is chosen, if any is, goes with the exponential of its score.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tinyrec.ranking.signals import SIGNALS
from tinyrec.ranking.sorting import Floats, Ints

_HIDDEN = 48
_PASSES, _FEWEST_STEPS, _BATCH = 6, 200, 32
_RATE, _DECAY = 0.01, 0.6
_MEAN_MEMORY, _SQUARE_MEMORY = 0.9, 0.99
_LEAST_SPREAD = 0.05
_CHOICES_MEASURED = 300


class Ranker(NamedTuple):
    hidden: Floats
    """A row for each hidden unit, and a column for each of `SIGNALS`."""
    bias: Floats
    out: Floats
    direct: Floats

    @classmethod
    def summing(cls, weights: Mapping[str, float]) -> "Ranker":
        """One that has learned nothing, and adds up some signals."""
        direct = np.zeros(len(SIGNALS), np.float32)
        direct[list(map(SIGNALS.index, weights))] = list(weights.values())
        return cls(np.zeros((0, len(SIGNALS)), np.float32), direct[:0], direct[:0], direct)

    def scores(self, signals: Floats) -> Floats:
        units = self.hidden.dot(signals)
        units += self.bias[:, None]
        scores: Floats = self.out.dot(np.maximum(units, 0, out=units)) + self.direct.dot(signals)
        return scores


class Choices(NamedTuple):
    """Sets of candidates, of which the first few were chosen."""

    signals: Floats
    """By choice, candidate and signal."""
    sizes: Ints
    chosen: Ints


def fit(choices: Choices) -> Ranker:
    """AdamW on the surprise of a softmax. It is seeded, so the same choices give one ranker."""
    rng, (count, width, signals) = np.random.default_rng(0), choices.signals.shape
    is_there = np.arange(width) < choices.sizes[:, None]
    floor = np.where(is_there, 0, -np.inf).astype(np.float32)
    wanted = (np.arange(width) < choices.chosen[:, None]) / choices.chosen[:, None]
    some = slice(None, None, count // _CHOICES_MEASURED + 1)
    mean, scale = _standard(choices.signals[some][is_there[some]].astype(np.float32))

    start = [
        rng.normal(0, 0.5 / signals**0.5, (_HIDDEN, signals)),
        np.zeros(_HIDDEN),
        rng.normal(0, 0.1, _HIDDEN),
        np.zeros(signals),
    ]
    ranker = Ranker(*(part.astype(np.float32) for part in start))
    means, squares = ([np.zeros_like(part) for part in ranker] for _ in range(2))
    steps = max(_FEWEST_STEPS, _PASSES * count // _BATCH)
    order = np.concatenate([rng.permutation(count) for _ in range(steps * _BATCH // count + 1)])
    for step, batch in enumerate(order[: steps * _BATCH].reshape(steps, _BATCH), 1):
        inputs = choices.signals[batch].astype(np.float32).reshape(-1, signals)
        inputs -= mean
        inputs *= scale
        slopes = slopes_of(ranker, inputs, floor[batch], wanted[batch])
        rate = _RATE * (1 - (step - 1) / steps)
        for part, slope, running, square in zip(ranker, slopes, means, squares, strict=True):
            running += (1 - _MEAN_MEMORY) * (slope - running)
            square += (1 - _SQUARE_MEMORY) * (slope * slope - square)
            spread = np.sqrt(square / (1 - _SQUARE_MEMORY**step)) + 1e-8
            part -= rate * (running / (1 - _MEAN_MEMORY**step) / spread + _DECAY * part)
    hidden = ranker.hidden * scale
    return Ranker(hidden, ranker.bias - hidden @ mean, ranker.out, ranker.direct * scale)


def slopes_of(ranker: Ranker, inputs: Floats, floor: Floats, wanted: Floats) -> Ranker:
    """Of the mean surprise. `floor` is minus infinity where a choice has no candidate."""
    units = inputs @ ranker.hidden.T
    units += ranker.bias
    np.maximum(units, 0, out=units)
    scores = (units @ ranker.out + inputs @ ranker.direct).reshape(floor.shape) + floor
    odds = np.exp(scores - scores.max(1, keepdims=True))
    errors = (odds / odds.sum(1, keepdims=True) - wanted) / len(floor)
    errors = errors.astype(inputs.dtype).ravel()
    active = (units > 0) * errors[:, None]
    hidden = active.T @ inputs * ranker.out[:, None]
    return Ranker(hidden, active.sum(0) * ranker.out, errors @ units, errors @ inputs)


def _standard(signals: Floats) -> tuple[Floats, Floats]:
    """Each signal's mean and scale. One that never varies is ignored, since nothing weighs it."""
    varies = signals.max(0) > signals.min(0)
    return signals.mean(0), varies / signals.std(0).clip(_LEAST_SPREAD)
