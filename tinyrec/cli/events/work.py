"""`tinyrec events work`."""

import gc
import logging
import time
from typing import TYPE_CHECKING

import click

from tinyrec.cli.output import ProgressDisplay, note
from tinyrec.cli.serve import log_format_option
from tinyrec.cli.state import database_option, kafka_option, open_database, redis_option

if TYPE_CHECKING:
    from database.connections import Database
    from serving.logs import LogFormat


@click.command()
@database_option
@kafka_option
@redis_option
@click.option(
    "--once", is_flag=True, help="Count what is there, sum up the experiments, expire, and stop."
)
@log_format_option
def work(
    database_url: str, kafka: str | None, redis_url: str | None, once: bool, log_format: "LogFormat"
) -> None:
    """Count the events in the log, until Ctrl-C.

    `tinyrec serve` runs one such worker. Any number may run, on any hosts, and any may be killed.
    """
    from analytics.erasing import Expiry, check_clock
    from analytics.experiments.keeping import refresh
    from serving.logs import log_as
    from tinyrec.event_work import work_until_interrupted
    from tinyrec.experimenting import StoredPlans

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


def warn_of_unseen_kafka(database: "Database", kafka: str | None) -> None:
    from analytics.log import positions, sql

    if not kafka and positions.logs_read(database) - {sql.NAME}:
        note("Warning: events have come through Kafka. To see those that wait there, give --kafka.")


def count_what_waits(database: "Database", kafka: str | None) -> None:
    from analytics.log.addresses import open_logs
    from analytics.worker import catch_up
    from database.versions import migrate, stored_version
    from tinyrec.event_work import counter_of

    if not (kafka or stored_version(database)):
        raise click.ClickException(f"{database}: holds no events. Check --database")
    migrate(database)
    warn_of_unseen_kafka(database, kafka)
    with ProgressDisplay() as progress:
        for log in open_logs(database, kafka):
            catch_up(log, counter_of(database), progress)
