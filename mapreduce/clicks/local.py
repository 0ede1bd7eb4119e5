"""The local driver: a pool of processes, with both shuffles on disk."""

from pathlib import Path

from mapreduce.budget import Budget
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.passes import Passes, Tasks
from mapreduce.clicks.summary import InputSummary
from mapreduce.clicks.tally import ClickTally, total
from mapreduce.packed_rows import Sink
from mapreduce.workers import keep_freed_memory, start_workers
from tinyrec.readers.layouts import Layout
from tinyrec.readers.progress import Progress


def run_locally(
    job: ClickJob,
    layouts: dict[str, Layout],
    budget: Budget,
    folder: Path,
    sink: Sink,
    progress: Progress,
) -> tuple[InputSummary, ClickTally]:
    """Rows reach `sink` in this process, in no particular order. `folder` may have `PRODUCTS`."""
    keep_freed_memory()
    with start_workers(budget.workers) as workers:
        passes = Passes(Tasks(job, budget, folder), workers, sink, progress)
        report = passes.read(layouts)
        report.check_bad_share(job.max_bad)
        tallies = passes.reduce_users() + passes.reduce_items()
    tallies += passes.tasks.reduce_last(sink, progress)
    return InputSummary.of(report, layouts), total(tallies)
