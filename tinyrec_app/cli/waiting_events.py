"""The events that still wait in the log, for a command that must not miss any."""

import click

from tinyrec.events.backfill import backfill
from tinyrec.events.batches import EventCounter
from tinyrec.events.log import positions, sql
from tinyrec.events.log.addresses import open_logs
from tinyrec.events.worker import catch_up
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.versions import migrate, stored_version
from tinyrec_app.cli.output import ProgressDisplay, note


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
            catch_up(log, EventCounter(database), progress)
        backfill(database, progress)
