"""A whole build: run the click job into a new generation, and make that live."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec import structs

from hbase_schema.rows import CLICKS
from mapreduce.budget import Budget
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.job_folder import JobOutput, PartitionReport
from mapreduce.clicks.local import run_locally
from mapreduce.clicks.summary import ClickSummary
from mapreduce.errors import JobError
from mapreduce.hadoop import files
from mapreduce.hadoop.options import HadoopOptions
from mapreduce.packed_rows import Sink
from mapreduce.row_folder import REPORT_PREFIX, ROWS_PREFIX
from mapreduce.spill import spill_folder
from tinyrec.readers.clicks import WITHOUT
from tinyrec.readers.layouts import describe_mappings
from tinyrec.readers.progress import Progress
from tinyrec.storage.stores.generations import Generations
from tinyrec.storage.stores.store import Store
from tinyrec_app.build_inputs import BuildInputs
from tinyrec_app.generation_loads import Load, click_data
from tinyrec_app.runners import Run, Runner

_Note = Callable[[str], None]


class OvertakenError(Exception):
    """Another generation has become live since a build was planned."""


class Count:
    """Making one looks at the input, so that a wrong path fails before any other work."""

    def __init__(
        self,
        job: ClickJob,
        runner: Runner,
        inputs: BuildInputs,
        progress: Progress,
        note: Callable[[str], None],
    ) -> None:
        self.job, self._runner, self._progress, self._note = job, runner, progress, note
        self._inputs, self._run = inputs, Run(runner, inputs.logs, job.log)
        self._recorded = inputs.recorded(self._run.remote, ())
        self._layouts, self._attached = self._run.layouts, list[Path]()
        if not self._run.remote:
            self._tell(describe_mappings(self._layouts, WITHOUT))

    def prepare(self, folder: Path) -> None:
        """Read the order files and the database. It comes before any other step."""
        paths, position = self._inputs.prepare(folder, self.job.max_bad, self._progress, self._note)
        self._attached = self._inputs.write_products(self.job, folder, self._progress, self._note)
        self._layouts |= self.job.log.layouts_of(map(Path, paths))
        recorded = self._recorded and structs.replace(self._recorded, stored=position)
        self.job = structs.replace(self.job, inputs=recorded)

    def into_sink(self, sink: Sink, folder: Path) -> ClickSummary:
        """The local runner alone can hand rows over as it makes them."""
        budget = self._runner.budget
        reading, tally = run_locally(self.job, self._layouts, budget, folder, sink, self._progress)
        return reading.summary(tally, self.job)

    def into_folder(self, output: str, folder: Path) -> JobOutput:
        """`output` must be new. If the job fails, it is removed again."""
        if files.is_remote(output) and self._runner.name != "hadoop":
            raise JobError(f"{output}: only --runner hadoop writes to a cluster")
        if files.is_taken(output):
            raise JobError(f"{output}: already exists; remove it, or give --output another name")
        with self._run.scratch(output, folder) as scratch:
            try:
                return self._write(output, scratch, folder)
            except BaseException:
                files.remove(output)
                raise

    @contextmanager
    def into_scratch(self, purpose: str, folder: Path) -> Iterator[JobOutput]:
        with self._run.scratch(purpose, folder) as scratch:
            yield self._write(f"{scratch}/output", scratch, folder)

    def _write(self, output: str, scratch: str, folder: Path) -> JobOutput:
        if self._runner.name == "local":
            self._write_locally(Path(files.local_path(output)), folder)
        else:
            from mapreduce.clicks.streaming import StreamingClickJob  # mrjob is slow to import

            pack = partial(StreamingClickJob.pack, self.job, attached=self._attached)
            self._run.stream(pack, output, scratch, folder, self._progress, self._note)
        written = JobOutput.open(output)
        if self._run.remote:
            self._tell(written.mappings)  # only the tasks have seen those files
        return written

    def _write_locally(self, output: Path, folder: Path) -> None:
        output.mkdir(parents=True)
        whole = PartitionReport.empty(self.job)
        with (output / f"{ROWS_PREFIX}00000").open("wb") as rows:
            whole.reading, whole.tally = run_locally(
                self.job,
                self._layouts,
                self._runner.budget,
                folder,
                lambda batch: rows.write(whole.written.lines_of(batch)),
                self._progress,
            )
        with (output / f"{REPORT_PREFIX}00000").open("wb") as file:
            whole.write_to(file)

    def _tell(self, lines: list[str]) -> None:
        for line in lines:
            self._note(line)


@dataclass(frozen=True, kw_only=True)
class Build:
    job: ClickJob
    store: Store
    budget: Budget
    runner: str = "local"
    hadoop: HadoopOptions = field(default_factory=HadoopOptions)
    spill_dir: Path | None = None
    min_share: float = 0
    puts: bool = False

    def run(
        self,
        inputs: BuildInputs,
        progress: Progress,
        note: _Note,
        planned_on: Generations | None = None,
    ) -> tuple[str, ClickSummary]:
        """Return the new generation's id and its summary.

        With `planned_on`, it replaces only the generation that was live then.
        """
        self.store.catalog(CLICKS)  # a store that cannot be read fails before the work, not after
        count = self._count(inputs, progress, note)
        load = Load(
            store=self.store,
            dataset=click_data(self.job.rules),
            progress=progress,
            note=note,
            min_share=self.min_share,
            puts=self.puts,
            jobconf=self.hadoop.jobconf,
        )
        spill_dir = self.spill_dir or self.store.local_folder or Path(tempfile.gettempdir())
        with load.draft() as draft, spill_folder(spill_dir.absolute()) as folder:
            if planned_on and self.store.catalog(CLICKS).live_id != planned_on.live_id:
                raise OvertakenError
            count.prepare(folder)
            bulk = load.chooses_bulk(draft)
            if self.runner == "local" and not bulk:
                summary = count.into_sink(draft.put, folder)
                load.check_size(summary, draft.rows)
                return load.publish(draft, summary, count.job.as_recorded), summary
            with count.into_scratch(str(self.store), folder) as output:
                return load.publish_output(draft, output, bulk), output.summary

    def write(
        self, inputs: BuildInputs, output: str, progress: Progress, note: _Note
    ) -> ClickSummary:
        """Run the job into a folder for `tinyrec load`, and leave the store alone."""
        count = self._count(inputs, progress, note)
        with spill_folder((self.spill_dir or Path(tempfile.gettempdir())).absolute()) as folder:
            count.prepare(folder)
            return count.into_folder(output, folder).summary

    def _count(self, inputs: BuildInputs, progress: Progress, note: _Note) -> Count:
        runner = Runner(self.runner, self.budget, self.hadoop)
        return Count(self.job, runner, inputs, progress, note)
