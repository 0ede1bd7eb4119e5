"""An experiment and its results, for a terminal."""

import textwrap
from typing import TYPE_CHECKING

from analytics.experiments.metrics import METRICS
from tinyrec.cli.output import printable, table

if TYPE_CHECKING:
    from analytics.experiments.results import LiveResults, Measure, Results
    from mixer.rules.experiments import Experiment

_MEASURE = ["mean", "lift", "95% interval", "p, one look"]
_KEY = "The intervals hold however often you look. A p-value holds for one planned look only."
_WIDTH = 100


def variants_table(experiment: "Experiment") -> str:
    """With the options in which they differ."""
    each = [variant.options for variant in experiment.variants]
    tested = each[0].differences(each)
    whole = sum(variant.weight for variant in experiment.variants)
    rows = [
        [one.name, f"{one.weight / whole:.1%}"]
        + [str(one.options.by_name[name]).lower() for name in tested]
        for one in experiment.variants
    ]
    alike = "" if tested else "\nThe variants are alike, so this is an A/A test."
    return table(["variant", "planned", *tested], rows) + alike


def result_lines(results: "Results") -> list[str]:
    rows: list[list[str | int]] = [[v.name, v.users, *_cells(v)] for v in results.variants]
    return [
        table(["variant", "people", *_MEASURE], rows, names=1),
        f"{_KEY}\nSample ratio, p: {_p(results.sample_ratio_p)}",
        textwrap.fill(printable(results.verdict), _WIDTH),
    ]


def live_lines(results: "LiveResults") -> list[str]:
    state = f"stopped at {results.stopped_at:%F %R} UTC" if results.stopped_at else "is running"
    rows = [
        [metric.words if one is results.variants[0] else "", one.name, *_cells(one.metrics[name])]
        for name, metric in METRICS.items()
        if name != results.metric
        for one in results.variants
    ]
    return [
        table(["also measured", "variant", *_MEASURE], rows, names=2),
        f"The main metric: {METRICS[results.metric].words}. The experiment {state}.",
        *result_lines(results),
        *(f"Note: {note}" for note in results.notes),
    ]


def _cells(measure: "Measure") -> list[str]:
    mean = measure.mean
    return [
        "-" if mean is None else f"{mean:,.2f}" if abs(mean) >= 10 else f"{mean:#.4g}",
        "-" if measure.lift is None else f"{measure.lift:+,.1%}",
        "{:+,.1%} to {:+,.1%}".format(*measure.interval) if measure.interval else "-",
        _p(measure.p_value),
    ]


def _p(value: float | None) -> str:
    return "-" if value is None else "<0.0001" if value < 0.0001 else f"{value:.2g}"
