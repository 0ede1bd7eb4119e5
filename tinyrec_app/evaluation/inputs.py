"""What an evaluation needs from around it: its logs, read and reported on, and a way to build."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import pyarrow as pa

from mapreduce.budget import Budget
from mapreduce.clicks.job import ClickJob
from tinyrec.catalog.catalog import Catalog, read_catalog
from tinyrec.catalog.stored_catalog import read_state
from tinyrec.readers.progress import Progress
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.urls import Url, is_absent
from tinyrec.storage.stores.sqlite_store import SqliteStore
from tinyrec.storage.stores.store import Store
from tinyrec_app.build import Build
from tinyrec_app.build_inputs import BuildInputs
from tinyrec_app.cli.findings import finding_sections, in_sections, records_left_out
from tinyrec_app.evaluation import folds
from tinyrec_app.evaluation.folds import read_log


class EvaluationInputs:
    def __init__(self, job: ClickJob, progress: Progress, note: Callable[[str], None]) -> None:
        self.hints: list[str] = []
        self._job, self._progress, self._note = job, progress, note

    def whole(self, inputs: BuildInputs, folder: Path) -> pa.Table:
        """All that a build would read, less strays."""
        prepared, _ = inputs.prepare(folder, self._job.max_bad, self._progress, self._note)
        read = self._read(inputs.logs, "Reading the log", prepared)
        events = folds.without_strays(read, self._job)
        if strays := len(read) - len(events):
            self.hints.append(
                f"Events dated in the future or far after the rest were left out: {strays:,}."
            )
        return events

    def given(self, train: Sequence[str], test: Sequence[str]) -> folds.Fold:
        logs = self._read(train, "Reading --train"), self._read(test, "Reading --test")
        fold, hints = folds.given(*logs)
        self.hints += hints
        return fold

    def _read(self, paths: Sequence[str], stage: str, prepared: Sequence[str] = ()) -> pa.Table:
        events, reading = read_log(paths, prepared, self._job, self._progress, stage)
        report = reading.report
        left_out = records_left_out(report.left_out, report.other_events)
        sections = {"Left out": left_out, **finding_sections(report.bad, report.doubts)}
        if findings := in_sections(reading.mappings, sections):
            self._note(findings)
        self.hints += reading.hints
        if report.bad:
            self.hints.append(f"{report.bad_records:,} bad records of {paths[0]} were skipped.")
        return events


def builder(
    folder: Path, memory: int, catalog: Url, progress: Progress
) -> Callable[[ClickJob, Path], tuple[Store, list[str]]]:
    def build(job: ClickJob, log: Path) -> tuple[Store, list[str]]:
        store = SqliteStore(folder / "store.db")
        plan = Build(job=job, store=store, budget=Budget.within(memory))
        _, summary = plan.run(BuildInputs([str(log)], catalog=catalog), progress, lambda _: None)
        return store, summary.hints

    return build


def stored_catalog(url: Url) -> Catalog | None:
    """If the database has any product."""
    if is_absent(url):
        return None
    with closing(Database(url)) as database:
        if not read_state(database).items:
            return None
        with database.reading() as connection:
            return read_catalog(connection)
