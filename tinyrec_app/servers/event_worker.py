"""A worker of live evaluation, put together."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from tinyrec.background import Outage, Poller, stopped_on_leaving
from tinyrec.events.backfill import backfill_some
from tinyrec.events.batches import EventCounter
from tinyrec.events.log.addresses import open_logs
from tinyrec.events.retention import Expiry
from tinyrec.events.state import has_tables
from tinyrec.events.worker import work
from tinyrec.experiments.stored_plans import StoredPlans
from tinyrec.experiments.summaries import refresh
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.database.versions import migrate

_SUMMARY_PAUSE_SECONDS = 1


def run_worker(
    database_url: str, kafka: str | None, redis_url: str | None, stop: threading.Event
) -> None:
    with closing(Database(parse_url(database_url))) as database:
        counter = EventCounter(database)
        expiry = Expiry(database, StoredPlans(database), counter.clock)
        chores: list[Callable[[], object]] = [expiry, partial(backfill_some, database)]
        if redis_url:
            from tinyrec.events.live_figures import REDIS_SECONDS, Publisher
            from tinyrec.storage.redis_clients import connect

            chores.insert(0, Publisher(database, connect(redis_url, REDIS_SECONDS), counter.clock))

        def is_ready() -> bool:
            """Without Kafka, whoever appends the first event makes the tables."""
            if kafka or has_tables(database):
                migrate(database)
            return has_tables(database)

        with _summing_up(database_url):
            work(counter, open_logs(database, kafka), chores, stop, is_ready)


def work_until_interrupted(database_url: str, kafka: str | None, redis_url: str | None) -> None:
    """In a thread, since Kafka's client loses an interrupt that lands inside it, and then fails."""
    worker = partial(run_worker, database_url, kafka, redis_url)
    with suppress(KeyboardInterrupt), stopped_on_leaving(worker) as ended:
        ended.result()


@contextmanager
def _summing_up(database_url: str) -> Iterator[None]:
    """The experiments, in a thread of their own, so that a large one holds up no counting."""
    outage = Outage("cannot sum up the experiments: {}", "summing up the experiments again")
    with closing(Database(parse_url(database_url))) as database:
        plans = StoredPlans(database)

        def sum_up() -> None:
            with database.visited():
                refresh(database, plans().values())

        with Poller(sum_up, (DatabaseError,), outage, _SUMMARY_PAUSE_SECONDS).running():
            yield
