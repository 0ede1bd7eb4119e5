"""`tinyrec build`."""

import shlex
import time
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Any

import click

from tinyrec.ranking.lists import BUILT_STRATEGIES
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.urls import is_absent, parse_url
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.build import Build
from tinyrec_app.cli import values
from tinyrec_app.cli.click_options import job_options, take_job
from tinyrec_app.cli.database_options import database_option
from tinyrec_app.cli.file_options import PATHS_HELP, min_share_option
from tinyrec_app.cli.load import puts_option
from tinyrec_app.cli.output import ProgressDisplay, note
from tinyrec_app.cli.runner_options import runner_from, runner_options
from tinyrec_app.cli.settings import option
from tinyrec_app.cli.summaries import describe_click_build, print_live, print_summary
from tinyrec_app.cli.values import Parsed, json_option, store_option

_HELP = f"""Build recommendations from click logs, and make them live.

{PATHS_HELP}

A build replaces the one before; one that fails changes nothing. It fails if it has no pairs or is
far smaller than the live one, unless --min-share 0 is given.

Two items gain one degree for each user who clicked both on one day, less than --window apart.
The strategies `session` and `popular` come from the same pass over the log. A SKU that the catalog
knows as a variant counts as its product.

\b
Examples:
  tinyrec build logs/2021-09-30/ --timezone Asia/Singapore
  tinyrec build events.csv.gz --columns user=1,item=2,event=4,time=5
  tinyrec build hdfs:///logs/2021-09-30 --runner hadoop --store hbase://gateway:9090
"""


@click.command(help=_HELP)
@click.argument("paths", nargs=-1, metavar="PATH...")
@store_option
@database_option
@job_options
@option(
    "--days",
    type=click.IntRange(min=1),
    metavar="N",
    help="Use only the input's last N calendar days.",
)
@option("--until", type=Parsed("DATE", values.day), help="The last of those days.")
@option(
    "--strategies",
    type=Parsed("NAME,...", lambda text: values.strategies(text, BUILT_STRATEGIES)),
    default=",".join(BUILT_STRATEGIES),
    help="What to build. degree gives the default answer, so it is always built.",
)
@min_share_option
@runner_options
@option("--output", metavar="DIR", help="Write the rows to a new folder, for `tinyrec load`.")
@click.option(
    "--write-job",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Run nothing, and write the job with these settings as an mrjob script. Takes no PATH.",
)
@puts_option
@json_option
def build(
    paths: tuple[str, ...],
    store_url: str,
    database_url: str,
    days: int | None,
    until: date | None,
    strategies: tuple[str, ...],
    min_share: float,
    spill_dir: Path | None,
    output: str | None,
    write_job: Path | None,
    puts: bool,
    as_json: bool,
    **options: Any,
) -> None:
    if bool(paths) == bool(write_job):
        raise click.UsageError(
            "--write-job takes no PATH" if paths else "Missing argument 'PATH...'."
        )
    if until and not days:
        raise click.UsageError("--until needs --days")
    started = time.monotonic()

    job = take_job(options, strategies, days, until).with_aliases(_aliases(database_url))
    if write_job:
        from mapreduce.clicks.streaming import StreamingClickJob  # mrjob is slow to import

        StreamingClickJob.pack(job, write_job)
        note(f"Wrote {write_job}. For its options: python {write_job} --help")
        return
    runner = runner_from(**options)
    plan = Build(
        job=job,
        store=open_store(store_url),
        budget=runner.budget,
        runner=runner.name,
        hadoop=runner.hadoop,
        spill_dir=spill_dir,
        min_share=min_share,
        puts=puts,
    )
    if output:
        with ProgressDisplay() as progress:
            summary = plan.write(paths, output, progress, note)
        outcome = f"The rows are written. To make them live: tinyrec load {shlex.quote(output)}"
        print_summary(
            summary, describe_click_build, outcome, {"output": output} if as_json else None
        )
    else:
        with ProgressDisplay() as progress:
            generation, summary = plan.run(paths, progress, note)
        print_live(
            generation,
            store_url,
            summary,
            describe_click_build,
            time.monotonic() - started,
            as_json,
        )


def _aliases(database_url: str) -> dict[str, str]:
    """A build can do without: a mixer renames the SKUs in its lists."""
    if is_absent(url := parse_url(database_url)):
        return {}
    from tinyrec.catalog.stored_catalog import read_aliases  # SQL is slow to import
    from tinyrec.storage.database.connections import Database

    try:
        with closing(Database(url)) as database:
            return read_aliases(database)
    except DatabaseError as error:
        note(f"Warning: variants' SKUs count apart, since the catalog cannot be read: {error}")
        return {}
