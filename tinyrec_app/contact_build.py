"""A whole build of contacts: run the contact job into a new generation, and make that live."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from mapreduce.contacts.job import ContactJob
from mapreduce.contacts.local import run_locally
from mapreduce.contacts.output import open_output
from mapreduce.contacts.summary import ContactSummary
from mapreduce.row_folder import ROWS_PREFIX, RowFolder, Written
from mapreduce.spill import spill_folder
from tinyrec_app.generation_loads import Load
from tinyrec_app.runners import Run, Runner


@dataclass(frozen=True)
class ContactBuild:
    job: ContactJob
    runner: Runner
    load: Load
    spill_dir: Path | None = None

    def run(self, patterns: Sequence[str]) -> tuple[str, ContactSummary]:
        """Return the new generation's id and its summary."""
        load, store = self.load, self.load.store
        store.catalog(load.dataset.name)  # a store that cannot be read fails before the work
        run = Run(self.runner, patterns, self.job.stream)
        job = replace(self.job, files=tuple(sorted([*run.layouts, *run.remote])))
        spill_dir = self.spill_dir or store.local_folder or Path(tempfile.gettempdir())
        with load.draft() as draft, spill_folder(spill_dir.absolute()) as folder:
            bulk = load.chooses_bulk(draft)
            if self.runner.name == "local" and not bulk:
                budget = self.runner.budget
                summary = run_locally(job, run.layouts, budget, folder, draft.put, load.progress)
                load.check_size(summary, draft.rows)
            else:
                with run.scratch(f"{store} {load.dataset.name}", folder) as scratch:
                    rows, summary = self._write(job, run, scratch, folder)
                    load.check_size(summary, rows.written.rows)
                    load.fill(draft, rows, bulk)
            return load.publish(draft, summary, _settings(job)), summary

    def _write(
        self, job: ContactJob, run: Run, scratch: str, folder: Path
    ) -> tuple[RowFolder, ContactSummary]:
        output, progress = f"{scratch}/output", self.load.progress
        if self.runner.name != "local":
            from mapreduce.contacts.streaming import StreamingContactJob  # mrjob is slow to import

            pack = partial(StreamingContactJob.pack, job)
            run.stream(pack, output, scratch, folder, progress, self.load.note)
            return open_output(output)
        Path(output).mkdir()
        written = Written()
        with Path(output, f"{ROWS_PREFIX}00000").open("wb") as file:
            summary = run_locally(
                job,
                run.layouts,
                self.runner.budget,
                folder,
                lambda batch: file.write(written.lines_of(batch)),
                progress,
            )
        return RowFolder(output, written), summary


def _settings(job: ContactJob) -> dict[str, object]:
    """The lists are only counted, since servers read a generation's settings twice a second."""
    return {
        "languages": job.stream.languages,
        "excluded_hashtags": len(job.excluded),
        "exclude_top": job.exclude_top,
        "files": len(job.files),
    }
