"""The options that say how a job runs. Only `--memory` can change a row."""

import sys
from pathlib import Path

import click

from mapreduce.budget import Budget
from mapreduce.hadoop.options import HadoopOptions
from tinyrec_app.cli import values
from tinyrec_app.cli.load import jobconf_option
from tinyrec_app.cli.settings import all_of, option
from tinyrec_app.cli.values import Parsed
from tinyrec_app.runners import Runner

RUNNERS = click.Choice(["local", "hadoop", "mrjob-local"])

memory_option = option(
    "--memory",
    type=Parsed("SIZE", values.memory),
    default="2GiB",
    help="The limit for all of the build's processes together. On Hadoop, for each task. "
    "With more, the rankers can learn from more events.",
)
runner_options = all_of(
    memory_option,
    option(
        "--spill-dir",
        type=click.Path(file_okay=False, path_type=Path),
        show_default="the store's folder",
        help="Where temporary files go.",
    ),
    option(
        "--runner",
        type=RUNNERS,
        default="local",
        help="hadoop runs a streaming job through the `hadoop` on PATH. mrjob-local runs that job "
        "under mrjob's simulator. All give the same rows.",
    ),
    option(
        "--reducers",
        type=click.IntRange(1, 10_000),
        metavar="N",
        show_default="by the input's size",
        help="Reducers in each of Hadoop's steps.",
    ),
    jobconf_option,
    option(
        "--task-python",
        metavar="PATH",
        default=sys.executable,
        show_default="this Python",
        help="The Python of Hadoop's tasks.",
    ),
    option(
        "--task-packages", metavar="ARCHIVE", help="Packages to ship to tasks, as .tar.gz or .zip."
    ),
    option(
        "--streaming-jar",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        show_default="under HADOOP_HOME",
        help="Hadoop's streaming jar.",
    ),
    option(
        "--hadoop-tmp-dir",
        metavar="URI",
        show_default="tmp in your HDFS home",
        help="Where Hadoop keeps data between steps.",
    ),
)
"""The command takes `spill_dir`, and passes the rest to `runner_from`."""


def runner_from(
    memory: int,
    runner: str,
    reducers: int | None,
    jobconf: tuple[tuple[str, str], ...],
    task_python: str,
    task_packages: str | None,
    streaming_jar: Path | None,
    hadoop_tmp_dir: str | None,
) -> Runner:
    hadoop = HadoopOptions(
        task_memory=memory,
        reducers=reducers,
        jobconf=dict(jobconf),
        task_python=task_python,
        task_packages=task_packages,
        streaming_jar=streaming_jar,
        tmp_dir=hadoop_tmp_dir,
    )
    return Runner(runner, Budget.within(memory), hadoop)
