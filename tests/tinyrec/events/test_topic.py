"""The Kafka topic's life: being made anew, and letting events go."""

from contextlib import closing, suppress

import pytest
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

from tests.processes import eventually
from tests.tinyrec.events.pipeline import append, event
from tests.tinyrec.sales.shops import opened
from tinyrec.events.batches import EventCounter
from tinyrec.events.log.addresses import open_log
from tinyrec.events.state import read_state
from tinyrec.events.worker import Intake
from tinyrec.storage.database.errors import UnreachableError
from tinyrec.storage.database.versions import migrate

pytestmark = pytest.mark.servers

HOUR_MS = 3_600_000
WEEK_MS = 168 * HOUR_MS


@pytest.fixture
def database(tmp_path):
    with opened(f"sqlite:///{tmp_path}/db") as database:
        migrate(database)
        yield database


def test_a_topic_made_anew_under_a_worker_is_read_from_its_start(kafka, database):
    hosts, _, topic = (address := kafka.new_topic()).partition("/")
    admin, log = AdminClient({"bootstrap.servers": hosts}), open_log(database, address)

    def send(prefix, number):
        with suppress(UnreachableError):
            append(log, [event(f"{prefix}{n}") for n in range(number)])
            return True

    with closing(Intake(open_log(database, address), EventCounter(database))) as intake:

        def counted():
            with suppress(UnreachableError):
                intake.step()
            with database.reading() as connection:
                return read_state(connection).counted

        send("old", 30)
        eventually(lambda: counted() == 30)
        admin.delete_topics([topic])[topic].result()
        eventually(lambda: topic not in admin.list_topics(timeout=5).topics)
        admin.create_topics([NewTopic(topic, 8, 1)])[topic].result()
        eventually(lambda: send("new", 200))
        eventually(lambda: counted() == 230)


@pytest.mark.parametrize(
    ("made_with", "segment_ms"),
    [
        (None, HOUR_MS),
        ({"retention.ms": WEEK_MS, "flush.messages": 1}, HOUR_MS),
        ({"retention.ms": 2 * WEEK_MS}, 2 * HOUR_MS),
        ({"retention.ms": WEEK_MS, "segment.ms": 5 * HOUR_MS}, 5 * HOUR_MS),
        ({"retention.ms": -1}, 24 * HOUR_MS),  # as this broker is set
    ],
    ids=["missing", "by an earlier release", "longer", "with its own", "for ever"],
)
def test_segments_are_short_beside_the_retention(kafka, database, made_with, segment_ms):
    hosts, _, topic = (address := kafka.new_topic()).partition("/")
    admin = AdminClient({"bootstrap.servers": hosts})
    if made_with:
        settings = {name: str(value) for name, value in made_with.items()}
        admin.create_topics([NewTopic(topic, 8, 1, config=settings)])[topic].result()
    append(open_log(database, address), [event("1")])

    def setting():
        [asked] = admin.describe_configs([ConfigResource("topic", topic)]).values()
        return int(asked.result()["segment.ms"].value)

    eventually(lambda: setting() == segment_ms, 10)
