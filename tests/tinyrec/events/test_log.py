"""The contract of an event log, in SQLite, MariaDB, MySQL and Kafka."""

import json
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import AdminClient

from tests.processes import eventually
from tests.slow import server_on_release
from tests.tinyrec.events.pipeline import append, event, raw_events, total
from tests.tinyrec.sales.shops import execute, opened
from tinyrec.events.batches import EventCounter
from tinyrec.events.log import positions
from tinyrec.events.log.addresses import open_log
from tinyrec.events.log.contract import PARTITIONS
from tinyrec.events.records import batch_of
from tinyrec.events.status import status
from tinyrec.events.worker import Intake, catch_up
from tinyrec.readers.progress import Unwatched
from tinyrec.storage.database.errors import DatabaseError, UnreachableError
from tinyrec.storage.database.versions import migrate


class Place:
    def __init__(self, url, database, kafka):
        self.url, self.database, self._kafka = url, database, kafka
        self.log, self.counter = self.reopen(), EventCounter(database)

    def reopen(self):
        return open_log(self.database, self._kafka)

    def drain(self, reader, most=50):
        """Move the positions as a worker does, and give each partition's records."""
        found = defaultdict(list)

        def is_drained():
            if stretches := reader.read(most):
                with self.database.writing() as connection:
                    positions.move(connection, reader.name, stretches)
                reader.release(stretches)
                for stretch in stretches:
                    found[stretch.partition] += stretch.records
            return not positions.waiting(self.database, self.log)

        eventually(is_drained)
        return found


@pytest.fixture(
    params=[
        "sqlite",
        *(pytest.param(s, marks=pytest.mark.servers) for s in ("mariadb", "mysql", "kafka")),
        server_on_release("postgresql"),
    ]
)
def place(request, tmp_path):
    url, kafka = f"sqlite:///{tmp_path}/db", None
    if request.param in ("mariadb", "mysql", "postgresql"):
        url = request.getfixturevalue(request.param).new_database()
    elif request.param == "kafka":
        kafka = request.getfixturevalue("kafka").new_topic()
    with opened(url) as database:
        migrate(database)
        yield Place(url, database, kafka)


def test_records_of_one_key_stay_in_order_while_many_append(place):
    def write(writer):
        log = place.reopen()
        for turn in range(10):
            keys = (b"%d-%d" % (writer, key) for key in range(8))
            log.append([(key, b"%b %d" % (key, 2 * turn + n)) for key in keys for n in (0, 1)])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert positions.waiting(place.database, place.log) == 640
    with closing(place.reopen().reader()) as reader:
        partitions = place.drain(reader)
    assert len(partitions) == PARTITIONS
    for records in partitions.values():
        for key in {record.split()[0] for record in records}:
            assert [int(r.split()[1]) for r in records if r.split()[0] == key] == list(range(20))


def test_a_new_reader_begins_at_the_checkpoint_and_not_where_the_last_had_read(place):
    odd = [b"", b"\xff\n\0", b"x" * 600_000]
    place.log.append([(b"k", b"first")])
    with closing(place.log.reader()) as reader:
        assert list(place.drain(reader).values()) == [[b"first"]]
        place.log.append([(b"k", record) for record in odd])
        assert eventually(lambda: reader.read(10))
    with closing(place.log.reader()) as reader:
        assert list(place.drain(reader).values()) == [odd]


def test_a_worker_that_stalled_cannot_commit(place):
    append(place.log, [event("1")])
    with closing(place.log.reader()) as stalled:
        stretches = eventually(lambda: stalled.read(10))
        catch_up(place.log, place.counter, Unwatched())
        with pytest.raises(positions.OvertakenError):
            place.counter.count(batch_of(stretches), stalled.name, stretches)
    assert (status(place.database, place.log).repeated, total(place.url, "views")) == (0, [1])


def test_workers_that_come_and_go_count_each_record_once(place):
    stop = threading.Event()

    def work(steps):
        while not stop.is_set():
            with closing(Intake(place.reopen(), place.counter)) as intake:
                for _ in range(steps):
                    if not stop.is_set() and not intake.step():
                        stop.wait(0.02)

    with ThreadPoolExecutor(3) as pool:
        workers = [pool.submit(work, steps) for steps in (8, 1000, 1000)]
        try:
            for turn in range(20):
                append(place.log, [event(f"{turn}-{n}") for n in range(30)])
                stop.wait(0.05)
            eventually(lambda: not positions.waiting(place.database, place.log), 60)
        finally:
            stop.set()
    assert [worker.result() for worker in workers] == [None] * 3
    assert total(place.url, "views") == [600]


def test_an_unreadable_record_is_set_aside_and_holds_nothing_up(place):
    paid = event("p", "payment", items="A", order_id="o")
    wrong = [
        event("1", slot="a\0b"),
        event("2", userid="é" * 65),
        event("3", "click"),
        event("4", time=1e300),
        event(""),
        *(paid | {"items": [{"itemid": "A", "amount": x}]} for x in ("NaN", "sNaN", "1e999999")),
    ]
    records = [b"", b"\xff", b"[" * 9999, b'{"id": "\\ud800"}', b"7"]
    records += [json.dumps(one, ensure_ascii=False).encode() for one in wrong]
    loose = {"ID": 5, "timestamp": "2023-11-15T12:00Z", "type": "View", "ip": "203.0.113.9"}
    place.log.append([(b"k", record) for record in [*records, json.dumps(loose).encode()]])
    catch_up(place.log, place.counter, Unwatched())
    found = status(place.database, place.log)
    assert (found.waiting, found.set_aside) == (0, len(records))
    assert found.latest_set_aside[0].origin.endswith(f"position {len(records) - 1}")
    assert raw_events(place.url) == [{"id": "5", "time": 1_700_049_600, "type": "view"}]


def test_an_append_that_cannot_be_stored_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("tinyrec.events.log.kafka._ASK_SECONDS", 0.2)
    with opened("mysql://shop@127.0.0.1:1/none") as database:
        for kafka in None, "127.0.0.1:1":
            with pytest.raises(UnreachableError, match=r"127\.0\.0\.1:1"):
                append(open_log(database, kafka), [event("1")])


@pytest.mark.servers
def test_records_that_kafka_has_dropped_are_reported_and_not_waited_for(kafka, tmp_path, caplog):
    hosts, _, topic = (address := kafka.new_topic()).partition("/")
    with opened(f"sqlite:///{tmp_path}/db") as database:
        (log := open_log(database, address)).append([(b"k", b"{}")] * 3)
        assert status(database, log).waiting == 3
        admin = AdminClient({"bootstrap.servers": hosts})
        everything = [TopicPartition(topic, part, OFFSET_END) for part in range(PARTITIONS)]
        for deleted in admin.delete_records(everything).values():
            deleted.result()
        migrate(database)
        catch_up(log, EventCounter(database), Unwatched())
        assert status(database, log).waiting == 0
        open_log(database, None).append([(b"k", b"{}")])
        assert status(database, log).waiting == 1
    assert "Kafka no longer has 3 records" in caplog.text


@pytest.mark.servers
def test_a_database_that_fails_during_a_rebalance_is_an_outage_like_any_other(kafka, tmp_path):
    with opened(url := f"sqlite:///{tmp_path}/db") as database:
        migrate(database)
        (log := open_log(database, kafka.new_topic())).append([(b"k", b"{}")])
        with closing(log.reader(True)) as reader:
            execute(url, "DROP TABLE event_positions")
            with pytest.raises(DatabaseError, match="event_positions"):
                eventually(lambda: reader.read(10), 60)
