"""What an evaluation reports. The JSON is these, field by field."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

Interval = tuple[float, float] | None


class Metric(NamedTuple):
    label: str
    meaning: str


METRICS = {
    "mrr": Metric("MRR", "One over the rank of the next click, or 0 if it is not listed."),
    "hit_rate": Metric("Hit rate", "How often the next click is listed."),
    "ndcg": Metric("NDCG", "As MRR, but it forgives a low rank more."),
    "precision": Metric(
        "Precision", "The share of places that hold an item the user goes on to click."
    ),
    "recall": Metric("Recall", "The share of the items the user goes on to click that are listed."),
    "coverage": Metric("Coverage", "The share of the trained items that some list has."),
    "popularity_bias": Metric(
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
