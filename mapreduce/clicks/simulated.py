"""The click job under mrjob's simulator, with its rows read back."""

from functools import partial
from pathlib import Path

from mapreduce.budget import Budget
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.output import JobOutput
from mapreduce.clicks.streaming import StreamingClickJob
from mapreduce.clicks.summary import Summary
from mapreduce.hadoop.simulator import simulate
from mapreduce.packing import Sink
from readers.pieces import Layout
from readers.progress import Progress


def run_simulated(
    job: ClickJob,
    layouts: dict[Path, Layout],
    budget: Budget,
    folder: Path,
    sink: Sink,
    progress: Progress,
) -> Summary:
    """The same call as `run_locally`."""
    simulate(
        partial(StreamingClickJob.pack, job), layouts, budget, folder, folder / "output", progress
    )
    output = JobOutput.open(str(folder / "output"))
    for batch in output.rows.batches(progress):
        sink(batch)
    return output.summary
