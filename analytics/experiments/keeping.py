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
from database.tables import event_checkpoints, experiment_summaries
from database.trusted_clock import read_clock

_REST = 20
"""Times as long as the work took, so that it takes a twentieth of a core."""
_LONGEST_REST_SECONDS = 3600
_FINAL = 1 << 62
_LONGEST_RUN_DAYS = 365
_DAYS_AFTER_STOP = 7
"""For the payments of its last orders."""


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


def first_day(plan: Plan) -> int:
    return _day_of(plan.started_at)


def unfinished(connection: sa.Connection, plans: Iterable[Plan]) -> list[Plan]:
    """Those that are still to be summed up again, and whose rows must therefore not expire."""
    columns = experiment_summaries.c
    final = set(connection.scalars(sa.select(columns.name).where(columns.due == _FINAL)))
    return [plan for plan in plans if plan.name.encode() not in final]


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


def _last_day(plan: Plan, keep_days: int) -> int:
    """After it the summary is final, and the experiment's rows expire as any others."""
    last = first_day(plan) + _LONGEST_RUN_DAYS
    if plan.stopped_at:
        last = min(last, _day_of(plan.stopped_at) + _DAYS_AFTER_STOP)
    return max(last, first_day(plan) + keep_days)


def _day_of(moment: datetime) -> int:
    return int(moment.timestamp() // DAY_SECONDS)
