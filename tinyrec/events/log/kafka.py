"""The event log in a Kafka topic, a message for each record.

The consumer group only shares out the partitions. Where to read from is the database's to say, and
offsets are committed to Kafka just so that its own tools show the lag.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    NewTopic,
    OffsetSpec,
    ResourceType,
)

from tinyrec.events.log import positions
from tinyrec.events.log.addresses import KafkaAddress
from tinyrec.events.log.contract import PARTITIONS, RecordRange, ReplacedError
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import UnreachableError

RETENTION_DAYS = 7

_SEGMENTS_IN_RETENTION = 168
"""Kafka deletes whole segments, so an event outlives the retention by one: an hour in 7 days."""
_SHORTEST_SEGMENT_MS = 60_000
_IDLE_CHECK_SECONDS = 1
_ASK_SECONDS = 5
_DELIVERY_SECONDS = 10
_READ_SECONDS = 0.2
_MESSAGES_AT_ONCE = 20_000
_log = logging.getLogger(__name__)


class KafkaLog:
    def __init__(self, database: Database, address: KafkaAddress) -> None:
        self._database = database
        self._address = address
        self._settings = _settings(address)
        self._admin = AdminClient(self._settings)
        self._producer: Producer | None = None
        self._bounded_topic = ""
        self._appending = threading.Lock()

    def append(self, records: Sequence[tuple[bytes, bytes]]) -> None:
        with self._appending, _reaching(self._address):
            # One that has failed is not used again, since the topic may be gone.
            producer, self._producer = self._producer or self._new_producer(), None
            for first in range(0, len(records), _MESSAGES_AT_ONCE):
                _deliver(producer, self._address.topic, records[first : first + _MESSAGES_AT_ONCE])
            self._producer = producer

    def reader(self, shares: bool = True) -> "_KafkaReader":
        with _reaching(self._address):
            name, partitions = self._topic()
        reader = _KafkaReader(self._database, self._address, name, self._settings, self._name)
        try:
            reader.begin(None if shares else partitions)
        except BaseException:
            reader.close()
            raise
        return reader

    def ends(self) -> tuple[str, dict[int, int]]:
        with _reaching(self._address):
            if not (found_topic := self._find_topic()):
                return "", {}
            name, partitions = found_topic
            asked = {
                TopicPartition(self._address.topic, p): OffsetSpec.latest() for p in partitions
            }
            found = self._admin.list_offsets(asked, request_timeout=_ASK_SECONDS)
            return name, {part.partition: end.result().offset for part, end in found.items()}

    def _new_producer(self) -> Producer:
        self._topic()
        durable = {"enable.idempotence": True, "acks": "all"}
        quick = {"delivery.timeout.ms": 1000 * _DELIVERY_SECONDS, "compression.type": "lz4"}
        return Producer(self._settings | durable | quick)

    def _topic(self) -> tuple[str, list[int]]:
        while not (topic := self._find_topic()):
            self._make_topic()
        if topic[0] != self._bounded_topic:
            self._bound_segments()
            self._bounded_topic = topic[0]
        return topic

    def _name(self) -> str:
        """Empty while there is no topic."""
        with _reaching(self._address):
            return topic[0] if (topic := self._find_topic()) else ""

    def _find_topic(self) -> tuple[str, list[int]] | None:
        """Its id, which one made again under its name would not share, and its partitions."""
        topics = TopicCollection([self._address.topic])
        try:
            [asked] = self._admin.describe_topics(topics, request_timeout=_ASK_SECONDS).values()
            topic = asked.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise
            return None
        return f"kafka {topic.topic_id}", [partition.id for partition in topic.partitions]

    def _make_topic(self) -> None:
        copies = min(3, count_brokers(self._address))
        retention_ms = RETENTION_DAYS * 86_400_000
        settings = {"retention.ms": str(retention_ms), "segment.ms": str(_segment_ms(retention_ms))}
        # Kafka leaves flushing to the system, which is safe only with a copy elsewhere.
        settings |= {"flush.messages": "1"} if copies < 3 else {"min.insync.replicas": "2"}
        topic = NewTopic(self._address.topic, PARTITIONS, copies, config=settings)
        try:
            [made] = self._admin.create_topics([topic], request_timeout=_ASK_SECONDS).values()
            made.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise

    def _bound_segments(self) -> None:
        """Give a `segment.ms` to a topic that has none of its own. Kafka's default is 7 days."""
        topic = ConfigResource(ResourceType.TOPIC, self._address.topic)
        try:
            [asked] = self._admin.describe_configs([topic], request_timeout=_ASK_SECONDS).values()
            settings = asked.result()
            retention_ms, segment = int(settings["retention.ms"].value), settings["segment.ms"]
            is_chosen = ConfigSource(segment.source) is ConfigSource.DYNAMIC_TOPIC_CONFIG
            if is_chosen or retention_ms < 0 or int(segment.value) <= _segment_ms(retention_ms):
                return
            value, operation = str(_segment_ms(retention_ms)), AlterConfigOpType.SET
            topic.add_incremental_config(
                ConfigEntry("segment.ms", value, incremental_operation=operation)
            )
            changes = self._admin.incremental_alter_configs([topic], request_timeout=_ASK_SECONDS)
            changes[topic].result()
        except KafkaException as error:
            [cause] = error.args
            if cause.code() == KafkaError._TIMED_OUT:
                raise
            message = "cannot set segment.ms on %s, so events may outlive its retention: %s"
            _log.warning(message, self._address.topic, cause.str())


class _KafkaReader:
    def __init__(
        self,
        database: Database,
        address: KafkaAddress,
        name: str,
        settings: dict[str, Any],
        current_name: Callable[[], str],
    ) -> None:
        self.name = name
        self._current_name = current_name
        self._checked_at = time.monotonic()
        self._database = database
        self._address = address
        self._positions: dict[int, int] = {}
        self._shares = False
        group = {
            "group.id": address.topic,
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "enable.partition.eof": True,  # so that it moves past records that have expired
            "session.timeout.ms": 6000,  # how long a killed worker's partitions wait
            "heartbeat.interval.ms": 1000,
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 20,
        }
        self._consumer = Consumer(settings | group)

    def begin(self, partitions: list[int] | None) -> None:
        """With none, it takes those that the group gives it."""
        self._shares = partitions is None
        if partitions is None:
            self._consumer.subscribe(
                [self._address.topic],
                on_assign=lambda _, given: self._take([one.partition for one in given]),
                on_revoke=lambda *_: self._positions.clear(),
            )
        else:
            self._take(partitions)

    def read(self, most: int) -> list[RecordRange]:
        messages: defaultdict[Any, list[Message]] = defaultdict(list)
        last: dict[Any, Any] = {}
        with _reaching(self._address):
            for message in self._consumer.consume(most, _READ_SECONDS):
                last[partition := message.partition()] = message
                if not (error := message.error()):
                    messages[partition].append(message)
                elif error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
        if last or time.monotonic() - self._checked_at > _IDLE_CHECK_SECONDS:
            self._raise_if_replaced()
        # A rebalance within that call may have taken some away.
        ends = {p: last[p].offset() + (not last[p].error()) for p in last if p in self._positions}
        moved = {p: end for p, end in ends.items() if messages[p] or end != self._positions[p]}
        return [self._stretch(part, messages[part], end) for part, end in moved.items()]

    def release(self, counted: Sequence[RecordRange]) -> None:
        self._positions |= {stretch.partition: stretch.end for stretch in counted}
        if self._shares:
            done = [TopicPartition(self._address.topic, s.partition, s.end) for s in counted]
            with suppress(KafkaException):
                self._consumer.commit(offsets=done, asynchronous=True)

    def close(self) -> None:
        self._consumer.close()

    def _raise_if_replaced(self) -> None:
        """The consumer knows a topic by its name, and would read a new one from the old offsets."""
        if self._current_name() != self.name:
            _log.warning(
                "the topic %s was deleted, with any events that waited", self._address.topic
            )
            raise ReplacedError
        self._checked_at = time.monotonic()

    def _take(self, partitions: list[int]) -> None:
        with self._database.reading() as connection:
            stored = positions.stored(connection, self.name)
        self._positions = {partition: stored[partition] for partition in partitions}
        self._consumer.assign(
            [
                TopicPartition(self._address.topic, partition, position or OFFSET_BEGINNING)
                for partition, position in self._positions.items()
            ]
        )

    def _stretch(self, partition: int, messages: list[Any], end: int) -> RecordRange:
        start = self._positions[partition]
        # One offset is skipped for the marker that ends another producer's transaction.
        if (lost := (messages[0].offset() if messages else end) - start) > 1:
            _log.warning("Kafka no longer has %d records of partition %d", lost, partition)
        appended = messages[0].timestamp()[1] / 1000 if messages else time.time()
        return RecordRange(
            partition, start, end, [one.value() or b"" for one in messages], appended
        )


def count_brokers(address: KafkaAddress) -> int:
    with _reaching(address):
        return len(AdminClient(_settings(address)).list_topics(timeout=_ASK_SECONDS).brokers)


def _segment_ms(retention_ms: int) -> int:
    return max(_SHORTEST_SEGMENT_MS, retention_ms // _SEGMENTS_IN_RETENTION)


def _settings(address: KafkaAddress) -> dict[str, Any]:
    return {
        "bootstrap.servers": address.hosts,
        "client.id": "tinyrec",
        "log_level": 0,  # it would write lines of its own, many a second, through an outage
        "reconnect.backoff.max.ms": 1000,
        "allow.auto.create.topics": False,
    }


def _deliver(producer: Producer, topic: str, records: Sequence[tuple[bytes, bytes]]) -> None:
    outcomes: list[KafkaError | None] = []

    def note(error: KafkaError | None, _: Message) -> None:
        outcomes.append(error)

    for key, value in records:
        producer.produce(topic, value, key, on_delivery=note)
    if producer.flush(_DELIVERY_SECONDS + 1):
        outcomes.append(KafkaError(KafkaError._MSG_TIMED_OUT))
    if error := next(filter(None, outcomes), None):
        raise KafkaException(error)


@contextmanager
def _reaching(address: KafkaAddress) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        [cause] = error.args
        is_silent = cause.code() in (KafkaError._TIMED_OUT, KafkaError._MSG_TIMED_OUT)
        reason = "it does not answer" if is_silent else cause.str()
        raise UnreachableError(f"Kafka at {address.hosts}: {reason}") from None
