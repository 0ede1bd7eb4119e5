"""What an evaluation reports, as the fields of its JSON and in words."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

Interval = tuple[float, float] | None


class MetricScore(NamedTuple):
    label: str
    meaning: str


METRICS = {
    "mrr": MetricScore("MRR", "One over the rank of the next click, or 0 if it is not listed."),
    "hit_rate": MetricScore("Hit rate", "How often the next click is listed."),
    "ndcg": MetricScore("NDCG", "As MRR, but it forgives a low rank more."),
    "precision": MetricScore(
        "Precision", "The share of places that hold an item the user goes on to click."
    ),
    "recall": MetricScore(
        "Recall", "The share of the items the user goes on to click that are listed."
    ),
    "coverage": MetricScore("Coverage", "The share of the trained items that some list has."),
    "popularity_bias": MetricScore(
        "Popularity bias", "Above 1, listed items are more popular than those really clicked."
    ),
}


class Gain(Struct, frozen=True):
    """A strategy's scores less another's, on the same clicks."""

    over: str
    mrr: float
    hit_rate: float
    intervals: dict[str, Interval]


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


class Evaluation(Struct, frozen=True, kw_only=True):
    k: int
    fill: bool
    event_weights: dict[str, float]
    users: int
    """Those with a prediction."""
    folds: list[FoldSize]
    strategies: dict[str, Scores]
    hints: list[str]


def overview(evaluation: Evaluation) -> list[str]:
    predictions = sum(fold.predictions for fold in evaluation.folds)
    settings = [f"lists of {evaluation.k}"]
    if evaluation.fill:
        settings.append("filled with popular items")
    settings += [f"{event} worth {weight:g}" for event, weight in evaluation.event_weights.items()]
    return [
        f"Predictions: {predictions:,}. Users: {evaluation.users:,}. With {', '.join(settings)}.",
        *(
            f"Trained on {fold.train_clicks:,} clicks, and tested on {fold.test_clicks:,} from "
            f"{fold.test_from:%Y-%m-%d %H:%M} UTC."
            for fold in evaluation.folds
        ),
    ]


def verdicts(evaluation: Evaluation) -> list[str]:
    """One for each strategy but the first, going by the interval of the gain in MRR."""
    lines = []
    for name, scores in evaluation.strategies.items():
        if gain := scores.gain:
            low, high = gain.intervals["mrr"] or (0, 0)
            relation = (
                "beats" if low > 0 else "loses to" if high < 0 else "is not clearly apart from"
            )
            gains = (
                f"{METRICS[key].label} {getattr(gain, key):+.4f} {span(interval, '+.4f')}".strip()
                for key, interval in gain.intervals.items()
            )
            lines.append(f"{name} {relation} {gain.over}: {', '.join(gains)}.")
    return lines


def figure(scores: Scores, metric: str) -> tuple[str, str]:
    """The value, and its interval."""
    value, pattern = getattr(scores, metric), ".2f" if metric == "popularity_bias" else ".4f"
    return "-" if value is None else format(value, pattern), span(scores.intervals[metric], pattern)


def span(interval: Interval, pattern: str) -> str:
    return f"({interval[0]:{pattern}} to {interval[1]:{pattern}})" if interval else ""
