"""A build's first half: find the input, and run the click job on it with the runner chosen."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mapreduce.budget import Budget
from mapreduce.clicks.job import ClickJob, find_layouts
from mapreduce.clicks.local import count_locally, run_locally
from mapreduce.clicks.output import REPORT_PREFIX, ROWS_PREFIX, JobOutput, PartitionReport
from mapreduce.clicks.summary import Summary
from mapreduce.errors import JobError
from mapreduce.hadoop import files
from mapreduce.hadoop.options import HadoopOptions
from mapreduce.hadoop.scratch import scratch_folder
from mapreduce.packing import Sink
from readers.clicks import WITHOUT
from readers.errors import InputError
from readers.mappings import describe_mappings
from readers.progress import Progress

if TYPE_CHECKING:
    from mapreduce.clicks.on_hadoop import HadoopRun


@dataclass(frozen=True)
class Runner:
    name: str
    budget: Budget
    hadoop: HadoopOptions


class Count:
    """Making one looks at the input, so that a wrong path fails before any other work."""

    def __init__(
        self,
        job: ClickJob,
        runner: Runner,
        patterns: Sequence[str],
        progress: Progress,
        note: Callable[[str], None],
    ) -> None:
        self._job, self._runner, self._progress, self._note = job, runner, progress, note
        remote = list(filter(files.is_remote, patterns))
        local = [files.local_path(pattern) for pattern in patterns if pattern not in remote]
        self._layouts = find_layouts(local, job.log)
        self._on_hadoop: HadoopRun | None = None
        if runner.name == "hadoop":
            from mapreduce.clicks import on_hadoop  # mrjob is slow to import

            self._file_system = files.default_file_system()
            found = on_hadoop.find_remote_files(remote, self._file_system)
            self._on_hadoop = on_hadoop.HadoopRun(job, self._layouts, found, runner.hadoop)
        elif remote:
            raise InputError(f"{remote[0]}: only --runner hadoop reads from a cluster")
        if not remote:
            self._tell(describe_mappings(self._layouts, WITHOUT))

    def into_sink(self, sink: Sink, folder: Path) -> Summary:
        """The local runner alone can hand rows over as it makes them."""
        budget = self._runner.budget
        return run_locally(self._job, self._layouts, budget, folder, sink, self._progress)

    def into_folder(self, output: str, folder: Path) -> JobOutput:
        """`output` must be new. If the job fails, it is removed again."""
        if files.is_remote(output) and not self._on_hadoop:
            raise JobError(f"{output}: only --runner hadoop writes to a cluster")
        if files.is_taken(output):
            raise JobError(f"{output}: already exists; remove it, or give --output another name")
        with self._scratch(output, folder) as scratch:
            try:
                return self._write(output, scratch, folder)
            except BaseException:
                files.remove(output)
                raise

    @contextmanager
    def into_scratch(self, purpose: str, folder: Path) -> Iterator[JobOutput]:
        with self._scratch(purpose, folder) as scratch:
            yield self._write(f"{scratch}/output", scratch, folder)

    @contextmanager
    def _scratch(self, purpose: str, folder: Path) -> Iterator[str]:
        if not self._on_hadoop:
            yield str(folder)
            return
        with scratch_folder(self._runner.hadoop.tmp_dir, self._file_system, purpose, folder) as uri:
            yield uri

    def _write(self, output: str, scratch: str, folder: Path) -> JobOutput:
        if self._on_hadoop:
            self._on_hadoop.write(output, scratch, folder, self._progress, self._note)
        elif self._runner.name == "mrjob-local":
            from mapreduce.clicks.simulated import simulate

            path = Path(files.local_path(output))
            simulate(self._job, self._layouts, self._runner.budget, folder, path, self._progress)
        else:
            self._write_locally(Path(files.local_path(output)), folder)
        written = JobOutput.open(output)
        if self._on_hadoop and self._on_hadoop.remote:
            self._tell(written.mappings)  # only the tasks have seen those files
        return written

    def _write_locally(self, output: Path, folder: Path) -> None:
        output.mkdir(parents=True)
        whole = PartitionReport(partition=0, partitions=1, job=self._job)
        with (output / f"{ROWS_PREFIX}00000").open("wb") as rows:
            whole.reading, whole.tally = count_locally(
                self._job,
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
