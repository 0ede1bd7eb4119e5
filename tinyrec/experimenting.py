"""The experiments, which are stored with the slots, as the analysis takes them."""

import threading
from collections.abc import Mapping

from analytics.experiments.keeping import read_summary, refresh
from analytics.experiments.plans import Plan
from analytics.experiments.results import LiveResults, live_results
from database.connections import Database
from database.documents import read_packed
from mixer.rules.experiments import Experiment
from mixer.rules.rulebook import RULES


def plan_of(experiment: Experiment) -> Plan:
    return Plan(
        experiment.name,
        experiment.slot,
        {variant.name: variant.weight for variant in experiment.variants},
        experiment.metric,
        experiment.min_lift,
        experiment.started_at,
        experiment.stopped_at,
        experiment.promoted,
    )


def fresh_results(database: Database, experiment: Experiment) -> LiveResults:
    refresh(database, [plan := plan_of(experiment)], at_once=True)
    return live_results(plan, *read_summary(database, plan))


class StoredPlans:
    """The rules can be many, so they are unpacked only when they have changed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._stamp = ""
        self._plans: dict[str, Plan] = {}
        self._lock = threading.Lock()

    def __call__(self) -> Mapping[str, Plan]:
        with self._lock:
            packed = read_packed(self._database, RULES.name, self._stamp)
            if packed.stamp != self._stamp:
                records = (one for part in packed.parts for one in RULES.unpack([part]))
                self._plans = {e.name: plan_of(e) for e in records if isinstance(e, Experiment)}
                self._stamp = packed.stamp
            return self._plans
