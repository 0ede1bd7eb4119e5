"""`tinyrec events work`."""

import gc
import logging
import time

import click

from tinyrec.events.retention import Expiry, check_clock
from tinyrec.experiments.stored_plans import StoredPlans
from tinyrec.experiments.summaries import refresh
from tinyrec.serving.logs import LogFormat, log_as
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import database_option, kafka_option, redis_option
from tinyrec_app.cli.serve import log_format_option
from tinyrec_app.cli.waiting_events import count_what_waits
from tinyrec_app.servers.event_worker import work_until_interrupted


@click.command()
@database_option
@kafka_option
@redis_option
@click.option(
    "--once", is_flag=True, help="Count what is there, sum up the experiments, expire, and stop."
)
@log_format_option
def work(
    database_url: str, kafka: str | None, redis_url: str | None, once: bool, log_format: LogFormat
) -> None:
    """Count the events in the log, until Ctrl-C.

    `tinyrec serve` runs one such worker. Any number may run, on any hosts, and any may be killed.
    """
    log_as("events", log_format)
    gc.freeze()
    gc.set_threshold(200_000)  # a batch makes many objects, and no cycles
    if once:
        with open_database(database_url) as database:
            count_what_waits(database, kafka)
            check_clock(database, time.time)  # by which an experiment may be over
            plans = StoredPlans(database)
            refresh(database, plans().values(), at_once=True)
            expire_some = Expiry(database, plans, time.time)
            while expire_some():
                pass
        return
    logging.info("Counting events. Ctrl-C stops.")
    work_until_interrupted(database_url, kafka, redis_url)
