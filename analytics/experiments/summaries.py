"""All that the results need of an experiment's people. It names nobody, so it can be kept."""

from collections.abc import Collection
from datetime import date, datetime, timedelta

import numpy as np
from msgspec import Struct

from analytics.experiments.estimates import Estimate, Values, estimate
from analytics.experiments.metrics import BUYERS, METRICS, OF_LINES, OF_LISTS, Metric
from analytics.experiments.people import People
from analytics.experiments.plans import Plan

_MOST_LOOKS = 60
_FIGURES = (*OF_LISTS, *OF_LINES, BUYERS)


class Look(Struct, frozen=True):
    day: date
    estimates: list[Estimate]
    """Of the main metric, at the end of that day."""


class Summary(Struct, frozen=True):
    """Each list has an entry for each variant. It is stored as it is here."""

    as_of: datetime | None
    totals: dict[str, list[float]]
    estimates: dict[str, list[Estimate]]
    looks: list[Look] = []
    in_several: int = 0
    strays: int = 0
    other_lines: int = 0
    too_early: int = 0
    set_aside: int = 0

    @classmethod
    def empty(cls, plan: Plan) -> "Summary":
        count = len(plan.weights)
        totals = {name: [0.0] * count for name in _FIGURES}
        return cls(None, totals, {name: [Estimate()] * count for name in METRICS})


def summarise(people: People, plan: Plan, now: datetime) -> Summary:
    groups = [np.flatnonzero(people.variant == number) for number in range(len(plan.weights))]
    days = np.unique(np.concatenate([deeds.day for deeds in people.deeds]))
    days = days[::-1][:: len(days) // _MOST_LOOKS + 1][::-1].tolist()

    def estimates(metric: Metric, figures: dict[str, Values], until: float) -> list[Estimate]:
        present = (group[people.first_day[group] <= until] for group in groups)
        per = figures[metric.per] if metric.per else None
        return [
            estimate(figures[metric.figure][group], None if per is None else per[group])
            for group in present
        ]

    main, looks = METRICS[plan.metric], []
    for day in days:
        so_far = _figures(people, (main.figure, main.per), day)
        looks.append(Look(date(1970, 1, 1) + timedelta(day), estimates(main, so_far, day)))
    figures = _figures(people, _FIGURES, np.inf)
    return Summary(
        now,
        {name: [float(figures[name][group].sum()) for group in groups] for name in _FIGURES},
        {name: estimates(metric, figures, np.inf) for name, metric in METRICS.items()},
        looks,
        people.in_several,
        people.strays,
        people.other_lines,
        people.too_early,
        people.set_aside,
    )


def _figures(people: People, names: Collection[str | None], until: float) -> dict[str, Values]:
    """Each person's, up to the end of a day."""
    figures = {
        name: np.bincount(deeds.person, values * (deeds.day <= until), len(people.variant))
        for deeds in people.deeds
        for name, values in deeds.figures.items()
        if name in names or (name == "all_orders" and BUYERS in names)
    }
    if BUYERS in names:
        figures[BUYERS] = np.sign(figures["all_orders"])
    return {name: values.astype(np.float64, copy=False) for name, values in figures.items()}
