"""The report as one HTML file, with no script and nothing to fetch."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from importlib.resources import files
from itertools import cycle, islice
from string import Template

from tinyrec_app.evaluation.results import METRICS, Evaluation, Scores, TaskResult, figure
from tinyrec_app.evaluation.rivals import BEST_SELLERS, FAVOURITES, SCORED

_WIDTH, _HEIGHT = 460, 240
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 20, 12, 28
_MOST_STEPS, _MOST_LABELS = 5, 10
_MAIN_METRICS = 2
_LINES_SHOWN = 4
_HUES = (
    "#4c8dd6",
    "#e58a1f",
    "#8d6e63",
    "#2e9e6b",
    "#b05fc9",
    "#d6537a",
    "#17a5b8",
    "#b3a11c",
    "#6a6fd8",
    "#c8402f",
)
_HUE_OF = dict(zip(SCORED, cycle(_HUES)))
_BASELINE_HUES = {BEST_SELLERS: "#9aa3b2", FAVOURITES: "#626b7a"}


def report_page(evaluation: Evaluation, inputs: Sequence[str]) -> str:
    results = evaluation.tasks.values()
    return Template(
        files("tinyrec_app.evaluation").joinpath("page.html").read_text("utf-8")
    ).substitute(
        advice=_each("li", [result.advice.sentence for result in results]),
        hints=_each("li", evaluation.hints),
        overview=_each("p", [f"Read from {', '.join(inputs)}.", evaluation.settings]),
        tasks="".join(map(_task, results)),
    )


def _task(result: TaskResult) -> str:
    bars = [_bars(result.scored, metric) for metric in METRICS]
    first, more = bars[:_MAIN_METRICS], [*bars[_MAIN_METRICS:], *_curves(result)]
    return (
        f"{_each('h2', [f'Predicting {result.title}'])}{_each('p', result.overview)}"
        f'<div class="cards">{"".join(first)}</div>'
        "<details><summary>A closer look</summary>"
        f'<div class="cards">{"".join(more)}</div></details>'
    )


def _hue(name: str) -> str:
    return f'style="--hue:{(_HUE_OF | _BASELINE_HUES)[name]}"'


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _card(title: str, meaning: str, body: str) -> str:
    return f"<section>{_each('h3', [title])}{_each('p', [meaning])}{body}</section>"


def _bars(scored: Mapping[str, Scores], metric: str) -> str:
    ends = {}
    for name, scores in scored.items():
        value = getattr(scores, metric) or 0
        ends[name] = value, *(scores.intervals[metric] or (value, value))
    scale = 100 / (max(map(max, ends.values())) or 1)
    rows = []
    for name, (value, low, high) in ends.items():
        shown, interval = figure(scored[name], metric)
        rows.append(
            f'<tr {_hue(name)}><th scope="row">{name}</th><td class="plot"><div>'
            f'<b style="width:{scale * value:.1f}%"></b>'
            f'<i style="left:{scale * low:.1f}%;width:{scale * (high - low):.1f}%"></i>'
            f"</div></td><td>{shown}<small>{interval}</small></td></tr>"
        )
    return _card(*METRICS[metric], f"<table>{''.join(rows)}</table>")


def _curves(result: TaskResult) -> Iterator[str]:
    """Of the best few, since more lines could not be told apart."""
    scored = dict(islice(result.scored.items(), _LINES_SHOWN))
    yield _lines(
        "Hit rate by length of list",
        "How many places it takes to show a right item.",
        {name: _numbered(scores.hit_rate_by_length) for name, scores in scored.items()},
    )
    yield _lines(
        "MRR by what came before",
        "Whether a strategy does better as it knows more clicks or items.",
        {name: scores.mrr_by_clicks_before for name, scores in scored.items()},
    )
    if len(result.folds) > 1:
        yield _lines(
            "MRR by fold",
            "Whether the order of the strategies holds over time.",
            {name: _numbered(scores.mrr_by_fold) for name, scores in scored.items()},
        )


def _numbered(values: Sequence[float | None]) -> dict[str, float]:
    return {str(number): value for number, value in enumerate(values, 1) if value is not None}


def _levels(highest: float) -> list[float]:
    """Round numbers for an axis, from 0."""
    unit = 10 ** math.floor(math.log10(highest / _MOST_STEPS))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times * _MOST_STEPS >= highest)
    return [step * number for number in range(math.ceil(highest / step) + 1)]


def _lines(title: str, meaning: str, series: Mapping[str, Mapping[str, float]]) -> str:
    labels = list(next(iter(series.values())))
    levels = _levels(max(max(values.values()) for values in series.values()) or 1)
    step = (_WIDTH - _LEFT - _RIGHT) / max(len(labels) - 1, 1)
    x_of = {label: round(_LEFT + step * number) for number, label in enumerate(labels)}

    def y_of(value: float) -> int:
        return round(_TOP + (_HEIGHT - _TOP - _BOTTOM) * (1 - value / levels[-1]))

    parts = []
    for level in levels:
        parts.append(f'<path class="grid" d="M{_LEFT} {y_of(level)}H{_WIDTH - _RIGHT}"/>')
        parts.append(f'<text class="level" x="{_LEFT - 8}" y="{y_of(level)}">{level:g}</text>')
    for label in labels[:: -(len(labels) // (_MOST_LABELS + 1) + 1)]:
        parts.append(f'<text x="{x_of[label]}" y="{_HEIGHT - 10}">{label}</text>')
    for name, values in series.items():
        points = " ".join(f"{x_of[label]},{y_of(value)}" for label, value in values.items())
        parts.append(f'<polyline {_hue(name)} points="{points}"/>')
        parts += [
            f'<circle {_hue(name)} cx="{x_of[label]}" cy="{y_of(value)}" r="3">'
            f"<title>{name} at {label}: {value:.4f}</title></circle>"
            for label, value in values.items()
        ]
    chart = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{title}">'
    legend = "".join(f"<span {_hue(name)}>{name}</span>" for name in series)
    return _card(title, meaning, f'{chart}{"".join(parts)}</svg><p class="legend">{legend}</p>')
