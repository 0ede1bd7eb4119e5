"""Run a streaming job under mrjob's own local runner, where subprocesses stand in for Hadoop."""

import logging
import shlex
import sys
from pathlib import Path

from mrjob.step import StepFailedException

from mapreduce.budget import Budget
from mapreduce.errors import JobError
from mapreduce.hadoop.failures import FAILURES_SETTING, reported_failure
from mapreduce.hadoop.splits import write_tickets
from mapreduce.hadoop.streaming import SCRIPT_NAME, Pack
from mapreduce.inputs import share_out
from tinyrec.readers.pieces import Layout
from tinyrec.readers.progress import Progress

_REDUCERS = 3


def simulate(
    pack: Pack,
    layouts: dict[Path, Layout],
    budget: Budget,
    folder: Path,
    output: Path,
    progress: Progress,
) -> None:
    logging.getLogger("mrjob").setLevel(logging.CRITICAL)
    folder = folder.absolute()
    write_tickets([*share_out(layouts, 2 * budget.workers)] or [[]], folder / "tickets")
    (folder / "failures").mkdir()
    streaming_job = pack(folder / SCRIPT_NAME)(
        [
            *("--no-conf", "--runner", "local", "--no-bootstrap-mrjob"),
            *("--python-bin", shlex.quote(sys.executable)),
            *("--local-tmp-dir", str(folder)),
            *("--num-cores", str(budget.workers)),
            *("--jobconf", f"{FAILURES_SETTING}={folder / 'failures'}"),
            *("--jobconf", f"mapreduce.job.reduces={_REDUCERS}"),
            *("--block-bytes", str(budget.block_bytes)),
            *("--output-dir", str(output.absolute())),
            str(folder / "tickets"),
        ]
    )
    progress.begin("Running under mrjob", 1)
    with streaming_job.make_runner() as runner:
        try:
            runner.run()
        except StepFailedException as error:
            failure = reported_failure(str(folder / "failures"))
            raise failure or JobError(f"mrjob's local runner failed: {error}") from None
