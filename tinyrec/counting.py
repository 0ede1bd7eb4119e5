"""A build's first half: find the input, and run the click job on it with the runner chosen."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.local import count_locally, run_locally
from mapreduce.clicks.output import JobOutput, PartitionReport
from mapreduce.clicks.summary import Summary
from mapreduce.errors import JobError
from mapreduce.hadoop import files
from mapreduce.packing import Sink
from mapreduce.row_folder import REPORT_PREFIX, ROWS_PREFIX
from readers.clicks import WITHOUT
from readers.mappings import describe_mappings
from readers.progress import Progress
from tinyrec.running import Run, Runner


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
        self._run = Run(runner, patterns, job.log)
        self._layouts = self._run.layouts
        if not self._run.remote:
            self._tell(describe_mappings(self._layouts, WITHOUT))

    def into_sink(self, sink: Sink, folder: Path) -> Summary:
        """The local runner alone can hand rows over as it makes them."""
        budget = self._runner.budget
        return run_locally(self._job, self._layouts, budget, folder, sink, self._progress)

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

            pack = partial(StreamingClickJob.pack, self._job)
            self._run.stream(pack, output, scratch, folder, self._progress, self._note)
        written = JobOutput.open(output)
        if self._run.remote:
            self._tell(written.mappings)  # only the tasks have seen those files
        return written

    def _write_locally(self, output: Path, folder: Path) -> None:
        output.mkdir(parents=True)
        whole = PartitionReport.empty(self._job)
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
