"""`tinyrec events work`."""

import gc
import logging
import time

import click

from tinyrec.events.log import positions, sql
from tinyrec.events.log.addresses import open_logs
from tinyrec.events.retention import Expiry, check_clock
from tinyrec.events.worker import catch_up
from tinyrec.experiments.stored_plans import StoredPlans
from tinyrec.experiments.summaries import refresh
from tinyrec.serving.logs import LogFormat, log_as
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.versions import migrate, stored_version
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import database_option, kafka_option, redis_option
from tinyrec_app.cli.output import ProgressDisplay, note
from tinyrec_app.cli.serve import log_format_option
from tinyrec_app.servers.event_worker import counter_of, work_until_interrupted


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


def warn_of_unseen_kafka(database: Database, kafka: str | None) -> None:
    if not kafka and positions.logs_read(database) - {sql.NAME}:
        note("Warning: events have come through Kafka. To see those that wait there, give --kafka.")


def count_what_waits(database: Database, kafka: str | None) -> None:
    if not (kafka or stored_version(database)):
        raise click.ClickException(f"{database}: holds no events. Check --database")
    migrate(database)
    warn_of_unseen_kafka(database, kafka)
    with ProgressDisplay() as progress:
        for log in open_logs(database, kafka):
            catch_up(log, counter_of(database), progress)
