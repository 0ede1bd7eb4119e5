"""`tinyrec load`, and the options that it shares with `tinyrec build`."""

import time

import click

from mapreduce.clicks.job_folder import JobOutput
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.cli import values
from tinyrec_app.cli.file_options import min_share_option
from tinyrec_app.cli.output import ProgressDisplay, note
from tinyrec_app.cli.settings import option
from tinyrec_app.cli.summaries import describe_click_build, print_live
from tinyrec_app.cli.values import Parsed, json_option, store_option
from tinyrec_app.generation_loads import Load, click_data

puts_option = option(
    "--puts", is_flag=True, help="Load HBase through Thrift, even with an `hbase` on PATH."
)
jobconf_option = option(
    "--jobconf",
    type=Parsed("KEY=VALUE", values.setting),
    multiple=True,
    help="A Hadoop setting for the MapReduce jobs, such as their queue. Repeatable.",
)


@click.command()
@click.argument("folder", metavar="DIR")
@store_option
@min_share_option
@puts_option
@jobconf_option
@json_option
def load(
    folder: str,
    store_url: str,
    min_share: float,
    puts: bool,
    jobconf: tuple[tuple[str, str], ...],
    as_json: bool,
) -> None:
    """Load a job's output into the store, and make it live.

    DIR is what `tinyrec build --output` or the streaming job wrote, and may be hdfs://. HBase takes
    it as a bulk load if `hbase` and `javac` are on PATH. A load that fails changes nothing.
    """
    started = time.monotonic()

    output = JobOutput.open(folder)
    with ProgressDisplay() as progress:
        generation = Load(
            store=open_store(store_url),
            dataset=click_data(output.job.rules),
            progress=progress,
            note=note,
            min_share=min_share,
            puts=puts,
            jobconf=dict(jobconf),
        ).run(output)
    print_live(
        generation,
        store_url,
        output.summary,
        describe_click_build,
        time.monotonic() - started,
        as_json,
    )
