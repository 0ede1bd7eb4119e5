"""The local driver: a pool of processes, with both shuffles on disk."""

from pathlib import Path

from mapreduce.budget import Budget
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.passes import Passes
from mapreduce.clicks.summary import ClickSummary, InputSummary
from mapreduce.clicks.tally import ClickTally, total
from mapreduce.clicks.tasks import Tasks
from mapreduce.packed_rows import Sink
from mapreduce.workers import keep_freed_memory, start_workers
from tinyrec.readers.pieces import Layout
from tinyrec.readers.progress import Progress


def run_locally(
    job: ClickJob,
    layouts: dict[Path, Layout],
    budget: Budget,
    folder: Path,
    sink: Sink,
    progress: Progress,
) -> ClickSummary:
    """Rows reach `sink` in this process, in no particular order."""
    reading, tally = count_locally(job, layouts, budget, folder, sink, progress)
    return reading.summary(tally, job)


def count_locally(
    job: ClickJob,
    layouts: dict[Path, Layout],
    budget: Budget,
    folder: Path,
    sink: Sink,
    progress: Progress,
) -> tuple[InputSummary, ClickTally]:
    keep_freed_memory()
    with start_workers(budget.workers) as workers:
        passes = Passes(Tasks(job, budget, folder), workers, sink, progress)
        report = passes.read(layouts)
        report.check_bad_share(job.max_bad)
        return InputSummary.of(report, layouts), total(
            passes.reduce_users() + passes.reduce_items()
        )
