"""An evaluation in words and digits, the same in the table and on the page."""

from evaluation.results import METRICS, Evaluation, Interval, Scores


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
