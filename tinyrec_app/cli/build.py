"""`tinyrec build`."""

import os
import shlex
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from hbase_schema.rows import CLICKS
from mapreduce.spill import spill_folder
from tinyrec.background import Outage
from tinyrec.ranking.lists import BUILT_STRATEGIES
from tinyrec.readers.progress import Unwatched
from tinyrec.readers.sales import ROLES as SALE_ROLES
from tinyrec.storage.database.urls import Url, is_absent, parse_url
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.generations import Refresh
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.build import Build
from tinyrec_app.build_inputs import BuildInputs, informed
from tinyrec_app.cli import values
from tinyrec_app.cli.click_options import (
    days_option,
    input_options,
    job_options,
    take_inputs,
    take_job,
)
from tinyrec_app.cli.database_options import database_option
from tinyrec_app.cli.file_options import (
    PATHS_HELP,
    min_share_option,
)
from tinyrec_app.cli.load import puts_option
from tinyrec_app.cli.output import ProgressDisplay, note, print_json
from tinyrec_app.cli.runner_options import runner_from, runner_options
from tinyrec_app.cli.settings import option
from tinyrec_app.cli.summaries import describe_click_build, print_live, print_summary
from tinyrec_app.cli.values import Parsed, json_option, store_option
from tinyrec_app.servers.options import REBUILD_NICENESS

_HELP = f"""Build recommendations from click logs and orders, and make them live.

{PATHS_HELP} With no PATH and no --orders, it builds from the events and orders in the database.

A build replaces the one before; one that fails changes nothing. It fails if it has no pairs or is
far smaller than the live one, unless --min-share 0 is given.

Two items gain one degree for each user who clicked both on one day, less than --window apart.
The other strategies come from the same pass over the log, and the learned ones also use the
catalog's texts. A SKU that the catalog knows as a variant counts as its product.

\b
Examples:
  tinyrec build logs/2021-09-30/ --timezone Asia/Singapore
  tinyrec build --orders orders.csv --stored
  tinyrec build events.csv.gz --columns user=1,item=2,event=4,time=5
  tinyrec build hdfs:///logs/2021-09-30 --runner hadoop --store hbase://gateway:9090
"""
_SETTINGS = (
    "window",
    "timezone",
    "max_items_per_user",
    "keep",
    "event_weights",
    "days",
    "strategies",
)
"""The options that change what is built from the database."""


@click.command(help=_HELP)
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@input_options
@click.option(
    "--every",
    type=Parsed("DURATION", values.interval),
    help="Keep running at low priority, and build this often if there is new data, as in 1h. It "
    "adds the database to the files, which by default are those of the live generation.",
)
@click.option("--once", is_flag=True, help="With --every: build if that is due, and stop.")
@click.option("--claimed", is_flag=True, hidden=True, help="With --once: a mixer says it is due.")
@store_option
@database_option
@job_options(*SALE_ROLES)
@days_option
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
    orders: tuple[str, ...],
    order_columns: dict[str, str] | None,
    stored: bool,
    every: int | None,
    once: bool,
    claimed: bool,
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
    if write_job and (paths or orders or stored or every):
        raise click.UsageError("--write-job takes no PATH, --orders, --stored or --every")
    if (once and not every) or (claimed and not once):
        raise click.UsageError("--once needs --every")
    if every and output:
        raise click.UsageError("--every makes each build live, so it takes no --output")
    if until and not days:
        raise click.UsageError("--until needs --days")
    started = time.monotonic()

    job, database, store = (
        take_job(options, strategies, options["memory"], days, until),
        parse_url(database_url),
        open_store(store_url),
    )
    inputs = take_inputs(job, paths, orders, order_columns, bool(stored or every), database)
    if not every:
        job = informed(job, database, None if output or write_job else store, note)
    if write_job:
        from mapreduce.clicks.streaming import StreamingClickJob  # mrjob is slow to import

        with spill_folder(Path(tempfile.gettempdir())) as folder:
            StreamingClickJob.pack(
                job, write_job, inputs.write_products(job, folder, Unwatched(), note)
            )
        note(f"Wrote {write_job}. For its options: python {write_job} --help")
        return
    runner = runner_from(**options)
    plan = Build(
        job=job,
        store=store,
        budget=runner.budget,
        runner=runner.name,
        hadoop=runner.hadoop,
        spill_dir=spill_dir,
        min_share=min_share,
        puts=puts,
    )
    if every:
        _keep_fresh(plan, inputs, database, every, once, claimed, as_json)
    elif output:
        with ProgressDisplay() as progress:
            summary = plan.write(inputs, output, progress, note)
        outcome = f"The rows are written. To make them live: tinyrec load {shlex.quote(output)}"
        print_summary(
            summary, describe_click_build, outcome, {"output": output} if as_json else None
        )
    else:
        if not (paths or orders):
            _check_stored_alone(plan, database)
        with ProgressDisplay() as progress:
            generation, summary = plan.run(inputs, progress, note)
        print_live(
            generation,
            store_url,
            summary,
            describe_click_build,
            time.monotonic() - started,
            as_json,
        )


def _check_stored_alone(plan: Build, database: Url) -> None:
    from tinyrec_app.refresh import is_from_files  # SQL is slow to import

    if is_absent(database):
        raise click.UsageError(f"Give a PATH or --orders, since there is no database {database}")
    if plan.min_share and (live := plan.store.catalog(CLICKS).live) and is_from_files(live):
        raise click.ClickException(
            f"the live generation, {live.id}, was built from files, and this one would lack them. "
            "Give them too, with --stored, or give --min-share 0 to do without them"
        )


def _keep_fresh(
    plan: Build,
    inputs: BuildInputs,
    database: Url,
    every: int,
    once: bool,
    claimed: bool,
    as_json: bool,
) -> None:
    from tinyrec_app.refresh import Refresher  # SQL is slow to import

    os.setpriority(os.PRIO_PROCESS, 0, max(os.getpriority(os.PRIO_PROCESS, 0), REBUILD_NICENESS))
    source_of = click.get_current_context().get_parameter_source
    refresher = Refresher(
        build=plan,
        given=inputs,
        database=database,
        every=every,
        has_own_settings=any(source_of(name) is not ParameterSource.DEFAULT for name in _SETTINGS),
        keeps_running=not once,
        progress=Unwatched(),
        note=note,
    )

    def run(at_once: bool) -> Refresh | None:
        with ProgressDisplay() as progress:
            watched = replace(refresher, progress=progress)
            ended = watched.run_claimed() if claimed else watched.run(at_once)
        if ended and as_json:
            print_json(ended)
        elif ended:
            click.echo(f"T{str(ended)[1:]}")
        return ended

    if once:
        if not (ended := run(at_once=False)):
            note("No build is due yet.")
        sys.exit(bool(ended and ended.has_failed))
    note(f"Building every {every:,} s, if there is new data. Ctrl-C stops.")
    outage, is_first = Outage("{}. Trying again", "The store answers again.", note), True
    with suppress(KeyboardInterrupt):
        while True:
            try:
                if is_first or plan.store.catalog(CLICKS).seconds_until_refresh(every) <= 0:
                    run(is_first)
                is_first = False
                outage.worked()
            except StoreError as error:
                outage.failed(error)
            time.sleep(1)
