"""The session score: a weighted sum of signals, whose weights each build learns.

The chance that a candidate is clicked next, if any is, goes with the exponential of its score.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ranking.candidates import Candidates
from ranking.sorting import Floats, Ints, best_in_groups

STARTING_WEIGHTS = {
    # Of every candidate:
    "linked": 1.0,
    "near": 0.0,
    "near_last": 0.25,
    "next": 0.0,
    "earlier": 0.0,
    "leads": 0.0,
    "popularity": 0.0,
    # Of the visit's own items only:
    "again": 3.0,
    "again_last": -1.0,
    "again_second_last": 0.0,
    "again_items_ago": -0.5,
    "again_clicks": 0.5,
    "again_weight": 0.5,
    "again_linked": -0.5,
    "again_near_last": 0.0,
    "again_popularity": 0.0,
    "again_visit_items": 0.0,
    "again_visit_returns": 0.0,
    "again_after_return": 0.0,
    "again_last_after_return": 0.0,
    "again_last_evidence": 0.0,
}
"""What a log too short to learn from gets, and where learning starts."""

_FAINT_LINK, _FAINT_SHARE = 0.001, 0.01
"""A signal grows in proportion up to about this strength, and as its logarithm from there."""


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


def signals_of(candidates: Candidates, popularity: Ints) -> Signals:
    """`popularity` is how many visitors each candidate had lately."""
    seen, near, size = candidates.seen, candidates.near, len(candidates.item)
    coming_next, later, earlier = candidates.shares
    last = (seen.items_ago.take(near.source) == 0).nonzero()[0]
    after_last = near.target.take(last)

    def from_last(shares: Floats) -> Floats:
        signal = np.zeros(size)
        signal[after_last] = np.log1p(shares.take(last) / _FAINT_SHARE)
        return signal

    nearness, farness = near.summed(size), candidates.far.summed(size)
    any_way = coming_next + later + earlier
    backwards = np.bincount(near.target, near.strength * earlier / any_way, size)
    of_all = {
        "linked": np.log1p((nearness + farness) / _FAINT_LINK),
        "near": np.log1p(nearness / _FAINT_SHARE),
        "near_last": from_last(any_way),
        "next": from_last(coming_next),
        "earlier": np.log1p(backwards / _FAINT_SHARE),
        "leads": np.log1p(np.bincount(near.target, minlength=size)),
        "popularity": np.log1p(popularity),
    }

    is_last, count = seen.items_ago == 0, len(seen.item)
    items = np.bincount(seen.visit)[seen.visit]
    clicks = np.bincount(seen.visit, seen.clicks)[seen.visit]
    has_returned = (seen.clicks[is_last] > 1)[seen.visit]
    of_seen = {
        "again": np.ones(count),
        "again_last": 1.0 * is_last,
        "again_second_last": 1.0 * (seen.items_ago == 1),
        "again_items_ago": np.log1p(seen.items_ago),
        "again_clicks": np.log(seen.clicks),
        "again_weight": np.log(seen.weight),
        "again_linked": of_all["linked"][:count],
        "again_near_last": of_all["near_last"][:count],
        "again_popularity": of_all["popularity"][:count],
        "again_visit_items": np.log(items),
        "again_visit_returns": 1 - items / clicks,
        "again_after_return": 1.0 * has_returned,
        "again_last_after_return": 1.0 * (has_returned & is_last),
        "again_last_evidence": np.log1p(seen.evidence[is_last])[seen.visit],
    }
    return Signals(of_all, of_seen)


def rank(candidates: Candidates, scores: Floats, lengths: Ints) -> Ranked:
    """Ties go to the candidate that was found first."""
    best = best_in_groups(candidates.visit, scores, lengths)
    odds = np.exp(scores)
    chance = odds.take(best) / np.bincount(candidates.visit, odds).take(candidates.visit.take(best))
    return Ranked(best, chance)
