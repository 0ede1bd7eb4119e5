"""The stored summary of an experiment's people. A worker renews it, so no mixer reads them all."""

import time
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import msgspec
import numpy as np
import sqlalchemy as sa
from msgspec import Struct

from tinyrec.events.batches import DAY_SECONDS
from tinyrec.events.state import read_state
from tinyrec.experiments.inference import Estimate, Values, estimate
from tinyrec.experiments.metrics import BUYERS, METRICS, OF_LINES, OF_LISTS, AnalysisPlan, Metric
from tinyrec.experiments.people import People, read_people
from tinyrec.storage.database import bulk
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import event_checkpoints, experiment_summaries
from tinyrec.storage.database.trusted_clock import read_clock

_MOST_LOOKS = 60
_FIGURES = (*OF_LISTS, *OF_LINES, BUYERS)

_REST = 20
"""Times as long as the work took, so that it takes a twentieth of a core."""
_LONGEST_REST_SECONDS = 3600
_FINAL = 1 << 62
_LONGEST_RUN_DAYS = 365
_DAYS_AFTER_STOP = 7
"""For the payments of its last orders."""


class Look(Struct, frozen=True):
    day: date
    estimates: list[Estimate]
    """Of the main metric, at the end of that day."""


class ExperimentSummary(Struct, frozen=True):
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
    simulated: bool = False

    @classmethod
    def empty(cls, plan: AnalysisPlan) -> "ExperimentSummary":
        count = len(plan.weights)
        totals = {name: [0.0] * count for name in _FIGURES}
        return cls(None, totals, {name: [Estimate()] * count for name in METRICS})


def summarise(people: People, plan: AnalysisPlan, now: datetime) -> ExperimentSummary:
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
    return ExperimentSummary(
        now,
        {name: [float(figures[name][group].sum()) for group in groups] for name in _FIGURES},
        {name: estimates(metric, figures, np.inf) for name, metric in METRICS.items()},
        looks,
        people.in_several,
        people.strays,
        people.other_lines,
        people.too_early,
        people.set_aside,
        people.simulated,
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


class Kept(NamedTuple):
    summary: ExperimentSummary
    is_final: bool


class _Basis(NamedTuple):
    counted: int = -1
    was_stopped: bool = False
    due: int = 0


def read_summary(database: Database, plan: AnalysisPlan) -> Kept:
    columns = experiment_summaries.c
    query = sa.select(columns.data, columns.due).where(columns.name == plan.name.encode())
    with database.reading() as connection:
        if not (row := connection.execute(query).first()):
            return Kept(ExperimentSummary.empty(plan), False)
    return Kept(msgspec.json.decode(row.data, type=ExperimentSummary), row.due == _FINAL)


def first_day(plan: AnalysisPlan) -> int:
    return _day_of(plan.started_at)


def unfinished(connection: sa.Connection, plans: Iterable[AnalysisPlan]) -> list[AnalysisPlan]:
    """Those that are still to be summed up again, and whose rows must therefore not expire."""
    columns = experiment_summaries.c
    final = set(connection.scalars(sa.select(columns.name).where(columns.due == _FINAL)))
    return [plan for plan in plans if plan.name.encode() not in final]


def refresh(
    database: Database,
    plans: Iterable[AnalysisPlan],
    at_once: bool = False,
    clock: Callable[[], float] = time.time,
) -> None:
    """Renew those that are out of date and, unless `at_once`, have had their rest."""
    if not (plans := list(plans)):
        return
    with database.reading() as connection:
        rows = connection.execute(sa.select(*experiment_summaries.c["name", *_Basis._fields]))
        bases = {name.decode(): _Basis(*basis) for name, *basis in rows}
    for plan in plans:
        if (basis := bases.get(plan.name, _Basis())).due != _FINAL:
            _refresh(database, plan, basis._replace(due=0) if at_once else basis, clock)


def _refresh(
    database: Database, plan: AnalysisPlan, old: _Basis, clock: Callable[[], float]
) -> None:
    is_stopped, began = bool(plan.stopped_at), time.monotonic()
    with database.reading() as connection:
        state, now = read_state(connection), clock()
        stored = read_clock(connection, event_checkpoints)
        trusted_time = stored.trusted_time if stored else 0
        is_over = min(trusted_time, now) // DAY_SECONDS > _last_day(plan, state.keep_days)
        # Once stopped, only late payments and refunds change it, and ever fewer of those.
        idle = (now - plan.stopped_at.timestamp()) / 10 if plan.stopped_at else 0
        clock_was_ahead = trusted_time <= now < old.due - max(_LONGEST_REST_SECONDS, idle)
        is_due = is_stopped != old.was_stopped or (state.counted != old.counted and now >= old.due)
        if not (is_due or is_over or clock_was_ahead):
            return
        people = read_people(connection, plan)
    summary = summarise(people, plan, datetime.fromtimestamp(now, UTC))
    rest = min(_REST * (time.monotonic() - began), _LONGEST_REST_SECONDS)
    due = _FINAL if is_over else int(now + max(rest, idle))
    row = plan.name.encode(), state.counted, is_stopped, due, msgspec.json.encode(summary)
    with database.writing() as connection:
        read_state(connection, lock=True)
        # If another worker has made it final meanwhile, some of its rows may have expired.
        if unfinished(connection, [plan]):
            bulk.put(connection, experiment_summaries, [row])


def _last_day(plan: AnalysisPlan, keep_days: int) -> int:
    """After it the summary is final, and the experiment's rows expire as any others."""
    last = first_day(plan) + _LONGEST_RUN_DAYS
    if plan.stopped_at:
        last = min(last, _day_of(plan.stopped_at) + _DAYS_AFTER_STOP)
    return max(last, first_day(plan) + keep_days)


def _day_of(moment: datetime) -> int:
    return int(moment.timestamp() // DAY_SECONDS)
