"""Keep each experiment's summary fresh. A worker does it, so that no mixer reads a million rows."""

import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from analytics.counting import DAY_SECONDS
from analytics.experiments.people import read_people
from analytics.experiments.plans import Plan
from analytics.experiments.summaries import Summary, summarise
from analytics.state import read_state
from database import bulk
from database.connections import Database
from database.tables import experiment_summaries

_REST = 20
"""Times as long as the work took, so that it takes a twentieth of a core."""
_FINAL = 1 << 62


class Kept(NamedTuple):
    summary: Summary
    is_final: bool


class _Basis(NamedTuple):
    counted: int = -1
    was_stopped: bool = False
    due: int = 0


def read_summary(database: Database, plan: Plan) -> Kept:
    columns = experiment_summaries.c
    query = sa.select(columns.data, columns.due).where(columns.name == plan.name.encode())
    with database.reading() as connection:
        if not (row := connection.execute(query).first()):
            return Kept(Summary.empty(plan), False)
    return Kept(msgspec.json.decode(row.data, type=Summary), row.due == _FINAL)


def refresh(
    database: Database,
    plans: Iterable[Plan],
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


def _refresh(database: Database, plan: Plan, old: _Basis, clock: Callable[[], float]) -> None:
    name, is_stopped = plan.name.encode(), bool(plan.stopped_at)
    with database.reading() as connection:
        state, now = read_state(connection), clock()
        # From that day on, its first people expire, and a new summary would lack them.
        is_over = now // DAY_SECONDS - plan.started_at.timestamp() // DAY_SECONDS > state.keep_days
        is_due = is_stopped != old.was_stopped or (state.counted != old.counted and now >= old.due)
        renews = old == _Basis() if is_over else is_due
        people = read_people(connection, plan) if renews else None
    if people:
        summary = summarise(people, plan, datetime.fromtimestamp(now, UTC))
        # Once stopped, only late payments and refunds change it, and ever fewer of those.
        idle = (now - plan.stopped_at.timestamp()) / 10 if plan.stopped_at else 0
        due = _FINAL if is_over else int(now + max(_REST * (clock() - now), idle))
        row = name, state.counted, is_stopped, due, msgspec.json.encode(summary)
        with database.writing() as connection:
            bulk.put(connection, experiment_summaries, [row])
    elif is_over:
        with database.writing() as connection:
            which = experiment_summaries.c.name == name
            connection.execute(experiment_summaries.update().where(which).values(due=_FINAL))
