"""What an evaluation reports, as the fields of its JSON and in words."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

Interval = tuple[float, float] | None


class MetricScore(NamedTuple):
    label: str
    meaning: str


METRICS = {
    "ndcg": MetricScore("NDCG", "How high the right items are listed. The best list scores 1."),
    "hit_rate": MetricScore("Hit rate", "How often a right item is listed."),
    "mrr": MetricScore("MRR", "One over the rank of the first right item, or 0 if there is none."),
    "precision": MetricScore(
        "Precision", "The share of places that hold an item the person goes on to choose."
    ),
    "recall": MetricScore(
        "Recall", "The share of the items the person goes on to choose that are listed."
    ),
    "coverage": MetricScore("Coverage", "The share of the trained items that some list has."),
    "popularity_bias": MetricScore(
        "Popularity bias", "Above 1, listed items are more popular than those really chosen."
    ),
}


class Gain(Struct, frozen=True):
    """A strategy's scores less another's, on the same questions."""

    over: str
    mrr: float
    hit_rate: float
    ndcg: float
    intervals: dict[str, Interval]

    @property
    def is_clear(self) -> bool:
        """Whether the interval of the gain in NDCG is all on one side of 0."""
        low, high = self.intervals["ndcg"] or (0, 0)
        return low > 0 or high < 0

    @property
    def verdict(self) -> str:
        return "unclear" if not self.is_clear else "better" if self.ndcg > 0 else "worse"


class Scores(Struct, frozen=True, kw_only=True):
    predictions: int
    mrr: float
    hit_rate: float
    ndcg: float
    precision: float
    recall: float
    coverage: float
    popularity_bias: float | None
    intervals: dict[str, Interval]
    gain: Gain | None
    empty_lists: int
    hit_rate_by_length: list[float]
    """Of lists cut to 1, 2 and so on."""
    mrr_by_clicks_before: dict[str, float]
    mrr_by_fold: list[float | None]


class FoldSize(Struct, frozen=True):
    train_clicks: int
    test_clicks: int
    test_from: datetime
    predictions: int
    train_purchases: int
    test_purchases: int


class Advice(Struct, frozen=True):
    use: str
    """The best strategy by NDCG."""
    gain: Gain
    """Over the better baseline."""
    sentence: str


class TaskResult(Struct, frozen=True, kw_only=True):
    title: str
    advice: Advice
    users: int
    """Those with a prediction."""
    folds: list[FoldSize]
    strategies: dict[str, Scores]
    baselines: dict[str, Scores]

    @property
    def scored(self) -> dict[str, Scores]:
        """Best first."""
        every = self.strategies | self.baselines
        return dict(sorted(every.items(), key=lambda one: -one[1].ndcg))

    @property
    def overview(self) -> list[str]:
        predictions = sum(fold.predictions for fold in self.folds)
        return [
            f"Predictions: {predictions:,}. Users: {self.users:,}.",
            *(
                f"Trained on {_events(fold.train_clicks, fold.train_purchases)}, and tested on "
                f"{_events(fold.test_clicks, fold.test_purchases)} from "
                f"{fold.test_from:%Y-%m-%d %H:%M} UTC."
                for fold in self.folds
            ),
        ]


class Evaluation(Struct, frozen=True, kw_only=True):
    k: int
    fill: bool
    event_weights: dict[str, float]
    users: int
    """This and the next two are those of the first task."""
    folds: list[FoldSize]
    strategies: dict[str, Scores]
    tasks: dict[str, TaskResult]
    hints: list[str]

    @property
    def settings(self) -> str:
        settings = [f"lists of {self.k}", *["filled with popular items"] * self.fill]
        settings += [f"{event} worth {weight:g}" for event, weight in self.event_weights.items()]
        return f"With {', '.join(settings)}."


def _events(clicks: int, purchases: int) -> str:
    counts = {"clicks": clicks, "purchases": purchases}
    return " and ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def figure(scores: Scores, metric: str) -> tuple[str, str]:
    """The value, and its interval."""
    value, pattern = getattr(scores, metric), ".2f" if metric == "popularity_bias" else ".4f"
    return "-" if value is None else format(value, pattern), span(scores.intervals[metric], pattern)


def span(interval: Interval, pattern: str) -> str:
    return f"({interval[0]:{pattern}} to {interval[1]:{pattern}})" if interval else ""
