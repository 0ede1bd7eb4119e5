"""What each of a strategy's lists got right, as scores with 95% intervals over users."""

import math
from array import array
from collections.abc import Mapping
from itertools import repeat
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from tinyrec.experiments.inference import Estimate, estimate
from tinyrec.ids import Item
from tinyrec.ranking.sorting import Floats, Ints
from tinyrec_app.evaluation.questions import Question
from tinyrec_app.evaluation.results import Gain, Scores

_DEVIATIONS = NormalDist().inv_cdf(0.975)

_BANDS = {"1": 1, "2": 2, "3": 3, "4-5": 5, "6-10": 10, "11+": math.inf}
_SEVERAL = -1


class MeanWithInterval(NamedTuple):
    value: float | None
    """None for a ratio to nothing."""
    interval: tuple[float, float] | None
    """None with fewer than two users."""

    def within(self, lowest: float, highest: float) -> "MeanWithInterval":
        if self.interval is None:
            return self
        return MeanWithInterval(
            self.value, (max(self.interval[0], lowest), min(self.interval[1], highest))
        )


def ratio(user: Ints, above: Floats, below: Floats) -> MeanWithInterval:
    """The sum of `above` over that of `below`. Users are numbered densely."""
    found = estimate(*(np.bincount(user, values).astype(float) for values in (above, below)))
    return _with_interval(found.mean, found)


def mean(user: Ints, values: Floats) -> MeanWithInterval:
    return ratio(user, values, np.ones(len(values)))


def around(value: float, influences: Floats) -> MeanWithInterval:
    """`influences` say by how much each user moves the value."""
    return _with_interval(value, estimate(len(influences) * influences.astype(float)))


def _with_interval(value: float | None, spread: Estimate) -> MeanWithInterval:
    if value is None or spread.users < 2:
        return MeanWithInterval(value, None)
    margin = _DEVIATIONS * math.sqrt(spread.variance)
    return MeanWithInterval(value, (value - margin, value + margin))


def hit(ranks: Ints) -> Floats:
    return (ranks > 0).astype(float)


def reciprocal_rank(ranks: Ints) -> Floats:
    reciprocal: Floats = hit(ranks) / ranks.clip(min=1)
    return reciprocal


class _PredictionScores(NamedTuple):
    """A number for each prediction."""

    fold: Ints
    user: Ints
    before: Ints
    rank: Ints
    """Of the first answer."""
    listed: Ints
    listed_to_come: Ints
    to_come: Ints
    listed_popularity: Ints
    answers: Ints
    answer_popularity: Ints


class Sheet:
    def __init__(self, strategy: str, k: int) -> None:
        self.strategy = strategy
        self._k = k
        self._discounts = [1 / math.log2(rank + 1) for rank in range(1, k + 1)]
        self._numbers, self._ndcg = array("q"), array("d")
        self._users: dict[str, int] = {}
        self._only_user: dict[Item, int] = {}
        """For each listed item, the one user who was shown it."""

    def add(
        self, fold: int, question: Question, listed: list[Item], popularity: Mapping[Item, int]
    ) -> None:
        """`popularity` is each item's clicks in the fold's training."""
        user, answers = self._users.setdefault(question.user, len(self._users)), question.answers
        hits = [place for place, item in enumerate(listed) if item in answers]
        gain = sum(self._discounts[place] for place in hits)
        self._ndcg.append(gain / sum(self._discounts[: len(answers)]))
        self._numbers.extend(
            (
                fold,
                user,
                question.before,
                hits[0] + 1 if hits else 0,
                len(listed),
                sum(map(question.to_come.__contains__, listed)),
                len(question.to_come),
                sum(map(popularity.get, listed, repeat(0))),
                len(answers),
                sum(map(popularity.get, answers, repeat(0))),
            )
        )
        for item in listed:
            if self._only_user.setdefault(item, user) != user:
                self._only_user[item] = _SEVERAL

    @property
    def has_listed(self) -> bool:
        return bool(self._only_user)

    @property
    def users(self) -> int:
        return len(self._users)

    def scores(self, folds: int, trained: Mapping[Item, int], baseline: "Sheet") -> Scores:
        marks = self._marks
        reciprocal = reciprocal_rank(marks.rank)
        shares = {
            "mrr": reciprocal,
            "hit_rate": hit(marks.rank),
            "ndcg": np.array(self._ndcg),
            "precision": marks.listed_to_come / self._k,
            "recall": marks.listed_to_come / marks.to_come,
        }
        estimates = {name: mean(marks.user, each).within(0, 1) for name, each in shares.items()}
        estimates["coverage"] = self._coverage(trained).within(0, 1)
        estimates["popularity_bias"] = ratio(
            marks.user,
            marks.listed_popularity / marks.listed.clip(min=1),
            marks.answer_popularity / marks.answers * hit(marks.listed),
        ).within(0, math.inf)
        band = np.searchsorted([*_BANDS.values()], marks.before)
        by_band = zip(_BANDS, _means(reciprocal, band, len(_BANDS)), strict=True)
        at_rank = np.bincount(marks.rank, minlength=self._k + 1)[1:]
        return Scores(
            predictions=len(marks.rank),
            **_fields(estimates),
            gain=None if baseline is self else self.gain_over(baseline),
            empty_lists=int((marks.listed == 0).sum()),
            hit_rate_by_length=(at_rank.cumsum() / len(marks.rank)).tolist(),
            mrr_by_clicks_before={name: mrr for name, mrr in by_band if mrr is not None},
            mrr_by_fold=_means(reciprocal, marks.fold, folds),
        )

    def gain_over(self, other: "Sheet") -> Gain:
        ours, theirs = self._marks, other._marks
        estimates = {
            name: mean(ours.user, metric(ours.rank) - metric(theirs.rank)).within(-1, 1)
            for name, metric in {"mrr": reciprocal_rank, "hit_rate": hit}.items()
        }
        ndcg = np.array(self._ndcg) - np.array(other._ndcg)
        estimates["ndcg"] = mean(ours.user, ndcg).within(-1, 1)
        return Gain(over=other.strategy, **_fields(estimates))

    @property
    def _marks(self) -> _PredictionScores:
        return _PredictionScores(
            *np.array(self._numbers).reshape(-1, len(_PredictionScores._fields)).T
        )

    def _coverage(self, trained: Mapping[Item, int]) -> MeanWithInterval:
        """The jackknife: without a user, the items that only they were shown are lost."""
        only = np.array([user for item, user in self._only_user.items() if item in trained], int)
        lost = np.bincount(only[only != _SEVERAL], minlength=self.users)
        return around(len(only) / len(trained), lost / len(trained))


def _fields(estimates: dict[str, MeanWithInterval]) -> dict[str, Any]:
    values = {name: estimate.value for name, estimate in estimates.items()}
    return {**values, "intervals": {name: one.interval for name, one in estimates.items()}}


def _means(values: Floats, group: Ints, groups: int) -> list[float | None]:
    parts = (values[group == number] for number in range(groups))
    return [float(part.mean()) if len(part) else None for part in parts]
