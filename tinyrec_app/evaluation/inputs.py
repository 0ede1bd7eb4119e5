"""What an evaluation needs from around it: its logs, read and reported on, and a way to build."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import pyarrow as pa

from mapreduce.budget import Budget
from mapreduce.clicks.job import ClickJob
from tinyrec.readers.progress import Progress
from tinyrec.storage.stores.sqlite_store import SqliteStore
from tinyrec.storage.stores.store import Store
from tinyrec_app.build import Build
from tinyrec_app.build_inputs import BuildInputs
from tinyrec_app.cli.findings import finding_sections, in_sections, records_left_out
from tinyrec_app.evaluation import folds
from tinyrec_app.evaluation.folds import read_log

_BUILD_MEMORY = 2 << 30


class EvaluationInputs:
    def __init__(self, job: ClickJob, progress: Progress, note: Callable[[str], None]) -> None:
        self.hints: list[str] = []
        self._job, self._progress, self._note = job, progress, note

    def by_time(self, paths: Sequence[str], share: float, count: int) -> Iterable[folds.Fold]:
        read = self._read(paths, "Reading the log")
        events = folds.without_strays(read, self._job)
        if strays := len(read) - len(events):
            self.hints.append(
                f"Events dated in the future or far after the rest were left out: {strays:,}."
            )
        return folds.by_time(events, share, count)

    def given(self, train: Sequence[str], test: Sequence[str]) -> Iterable[folds.Fold]:
        logs = self._read(train, "Reading --train"), self._read(test, "Reading --test")
        fold, hints = folds.given(*logs)
        self.hints += hints
        return [fold]

    def _read(self, paths: Sequence[str], stage: str) -> pa.Table:
        events, reading = read_log(paths, self._job, self._progress, stage)
        report = reading.report
        left_out = records_left_out(report.left_out, report.other_events)
        sections = {"Left out": left_out, **finding_sections(report.bad, report.doubts)}
        self._note(in_sections(reading.mappings, sections))
        self.hints += reading.hints
        if report.bad:
            self.hints.append(f"{report.bad_records:,} bad records of {paths[0]} were skipped.")
        return events


def builder(
    folder: Path, progress: Progress
) -> Callable[[ClickJob, Path], tuple[Store, list[str]]]:
    def build(job: ClickJob, log: Path) -> tuple[Store, list[str]]:
        store = SqliteStore(folder / "store.db")
        plan = Build(job=job, store=store, budget=Budget.within(_BUILD_MEMORY))
        return store, plan.run(BuildInputs([str(log)]), progress, lambda _: None)[1].hints

    return build
