"""The experiments, which are stored with the slots, as the analysis takes them."""

import threading
from collections.abc import Mapping

from tinyrec.experiments.metrics import AnalysisPlan
from tinyrec.experiments.results import LiveResults, live_results
from tinyrec.experiments.summaries import read_summary, refresh
from tinyrec.rules.experiments import Experiment
from tinyrec.rules.rulebook import RULES
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.documents import read_packed


def plan_of(experiment: Experiment) -> AnalysisPlan:
    return AnalysisPlan(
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
        self._plans: dict[str, AnalysisPlan] = {}
        self._lock = threading.Lock()

    def __call__(self) -> Mapping[str, AnalysisPlan]:
        with self._lock:
            packed = read_packed(self._database, RULES.name, self._stamp)
            if packed.stamp != self._stamp:
                records = (one for part in packed.parts for one in RULES.unpack([part]))
                self._plans = {e.name: plan_of(e) for e in records if isinstance(e, Experiment)}
                self._stamp = packed.stamp
            return self._plans
