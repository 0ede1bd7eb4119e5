"""The click job under mrjob's simulator, with its rows read back."""

from functools import partial

from mapreduce.clicks.job_folder import JobOutput
from mapreduce.clicks.streaming import StreamingClickJob
from mapreduce.hadoop.launch import simulate


def run_simulated(job, layouts, budget, folder, sink, progress):
    """The same call as `run_locally`."""
    pack = partial(StreamingClickJob.pack, job)
    simulate(pack, layouts, budget, folder, folder / "output", progress)
    output = JobOutput.open(str(folder / "output"))
    for batch in output.rows.batches(progress):
        sink(batch)
    return output.summary
