"""The event log in a Kafka topic, a message for each record.

The consumer group only shares out the partitions. Where to read from is the database's to say, and
offsets are committed to Kafka just so that its own tools show the lag.
"""

import logging
import ssl
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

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
    AclOperation,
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
from tinyrec.events.log.kafka_refusals import find_refusal
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import UnreachableError

RETENTION_DAYS = 7

_SEGMENTS_IN_RETENTION = 168
"""Kafka deletes whole segments, so an event outlives the retention by one: an hour in 7 days."""
_SHORTEST_SEGMENT_MS = 60_000
_IDLE_CHECK_SECONDS = 1
_ASK_SECONDS = 5
_LATE_SECONDS = 1
_DELIVERY_SECONDS = 10
_READ_SECONDS = 0.2
_MESSAGES_AT_ONCE = 20_000
_log = logging.getLogger(__name__)


class KafkaLog:
    def __init__(self, database: Database, address: KafkaAddress) -> None:
        self._database = database
        self._address = address
        self._admin: _Admin | None = None
        self._producer: Producer | None = None
        self._bounded_topic = ""
        self._appending = threading.Lock()

    def append(self, records: Sequence[tuple[bytes, bytes]]) -> None:
        with self._appending, _reaching(self._address, "Write"):
            # One that has failed is not used again, since the topic may be gone.
            producer, self._producer = self._producer or self._new_producer(), None
            for first in range(0, len(records), _MESSAGES_AT_ONCE):
                _deliver(producer, self._address, records[first : first + _MESSAGES_AT_ONCE])
            self._producer = producer

    def reader(self, shares: bool = True) -> "_KafkaReader":
        with self._asking() as admin:
            topic = self._topic(admin)
            # A consumer hears of a refusal only after some reads that seem to work.
            admin.require(topic, AclOperation.READ)
            if shares:
                admin.require_group()
            reader = _KafkaReader(self._database, self._address, topic.name, self._name)
        try:
            reader.begin(None if shares else topic.partitions)
        except BaseException:
            reader.close()
            raise
        return reader

    def ends(self) -> tuple[str, dict[int, int]]:
        with self._asking() as admin:
            topic = admin.find_topic()
            return (topic.name, admin.ends(topic)) if topic else ("", {})

    @contextmanager
    def _asking(self) -> Iterator["_Admin"]:
        with _reaching(self._address):
            admin = self._admin = self._admin or _Admin(self._address)
            try:
                yield admin
            except (KafkaException, UnreachableError):
                self._admin = None  # the next one reads the certificates again
                raise

    def _new_producer(self) -> Producer:
        with self._asking() as admin:
            admin.require(self._topic(admin), AclOperation.WRITE)
        durable = {"enable.idempotence": True, "acks": "all"}
        quick = {"delivery.timeout.ms": 1000 * _DELIVERY_SECONDS, "compression.type": "lz4"}
        return Producer(_settings(self._address) | durable | quick)

    def _topic(self, admin: "_Admin") -> "_Topic":
        while not (topic := admin.find_topic()):
            admin.make_topic()
        if topic.name != self._bounded_topic:
            admin.bound_segments()
            self._bounded_topic = topic.name
        return topic

    def _name(self) -> str:
        """Empty while there is no topic."""
        with self._asking() as admin:
            return topic.name if (topic := admin.find_topic()) else ""


class _Topic(NamedTuple):
    name: str
    """From its id, which one made again under its name would not share."""
    partitions: list[int]
    allowed: list[AclOperation] | None
    """What this client may do with it, if Kafka says."""


class _Admin:
    """Questions about the topic, and changes to it. Each is called within `_reaching`."""

    def __init__(self, address: KafkaAddress) -> None:
        self._address = address
        self._client = AdminClient(_settings(address))

    def count_brokers(self) -> int:
        return len(self._answer(self._client.describe_cluster(request_timeout=_ASK_SECONDS)).nodes)

    def find_topic(self) -> _Topic | None:
        [asked] = self._client.describe_topics(
            TopicCollection([self._address.topic]),
            include_authorized_operations=True,
            request_timeout=_ASK_SECONDS,
        ).values()
        try:
            topic = self._answer(asked)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise
            return None
        partitions = [partition.id for partition in topic.partitions]
        return _Topic(f"kafka {topic.topic_id}", partitions, topic.authorized_operations)

    def ends(self, topic: _Topic) -> dict[int, int]:
        name = self._address.topic
        asked = {TopicPartition(name, part): OffsetSpec.latest() for part in topic.partitions}
        found = self._client.list_offsets(asked, request_timeout=_ASK_SECONDS)
        return {part.partition: self._answer(end).offset for part, end in found.items()}

    def require(self, topic: _Topic, operation: AclOperation) -> None:
        if topic.allowed and not {operation, AclOperation.ALL} & set(topic.allowed):
            raise _failure(self._address, _missing_acl(self._address, operation.name.title()))

    def require_group(self) -> None:
        group = [self._address.topic]
        [asked] = self._client.describe_consumer_groups(
            group, request_timeout=_ASK_SECONDS
        ).values()
        try:
            self._answer(asked)
        except KafkaException as error:
            if error.args[0].code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                raise  # the consumer copes with the rest, such as a group that is not yet made

    def make_topic(self, dry_run: bool = False) -> None:
        copies = min(3, self.count_brokers())
        retention_ms = RETENTION_DAYS * 86_400_000
        settings = {"retention.ms": str(retention_ms), "segment.ms": str(_segment_ms(retention_ms))}
        # Kafka leaves flushing to the system, which is safe only with a copy elsewhere.
        settings |= {"flush.messages": "1"} if copies < 3 else {"min.insync.replicas": "2"}
        topic = NewTopic(self._address.topic, PARTITIONS, copies, config=settings)
        made = self._client.create_topics(
            [topic], validate_only=dry_run, request_timeout=_ASK_SECONDS
        )
        with _reaching(self._address, "Create"):
            try:
                self._answer(made[self._address.topic])
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise

    def bound_segments(self) -> None:
        """Give a `segment.ms` to a topic that has none of its own. Kafka's default is 7 days."""
        topic = ConfigResource(ResourceType.TOPIC, self._address.topic)
        try:
            [asked] = self._client.describe_configs([topic], request_timeout=_ASK_SECONDS).values()
            settings = self._answer(asked)
            retention_ms, segment = int(settings["retention.ms"].value), settings["segment.ms"]
            is_chosen = ConfigSource(segment.source) is ConfigSource.DYNAMIC_TOPIC_CONFIG
            if is_chosen or retention_ms < 0 or int(segment.value) <= _segment_ms(retention_ms):
                return
            value, operation = str(_segment_ms(retention_ms)), AlterConfigOpType.SET
            topic.add_incremental_config(
                ConfigEntry("segment.ms", value, incremental_operation=operation)
            )
            changes = self._client.incremental_alter_configs([topic], request_timeout=_ASK_SECONDS)
            self._answer(changes[topic])
        except KafkaException as error:
            [cause] = error.args
            if cause.code() == KafkaError._TIMED_OUT:
                raise
            message = "cannot set segment.ms on %s, so events may outlive its retention: %s"
            _log.warning(
                message, self._address.topic, _reason(self._address, cause, "AlterConfigs")
            )

    def _answer(self, asked: Future[Any]) -> Any:
        """Wait for it, unless it is late because Kafka turns this client away."""
        if not wait([asked], _LATE_SECONDS).done:
            refusal = find_refusal(self._address, _settings(self._address))
            if refusal and not (asked.done() and not asked.exception()):
                raise _failure(self._address, refusal)
        return asked.result()


class _KafkaReader:
    def __init__(
        self,
        database: Database,
        address: KafkaAddress,
        name: str,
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
        self._consumer = Consumer(_settings(address) | group)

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
        with _reaching(self._address, "Read"):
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
        return _Admin(address).count_brokers()


def check_rights(address: KafkaAddress) -> None:
    """Raise UnreachableError for a missing ACL. Some show only once the topic exists."""
    with _reaching(address):
        admin = _Admin(address)
        if topic := admin.find_topic():
            admin.require(topic, AclOperation.WRITE)
            admin.require(topic, AclOperation.READ)
        else:
            admin.make_topic(dry_run=True)
        admin.require_group()


def _segment_ms(retention_ms: int) -> int:
    return max(_SHORTEST_SEGMENT_MS, retention_ms // _SEGMENTS_IN_RETENTION)


def _settings(address: KafkaAddress) -> dict[str, Any]:
    protocol = "ssl" if address.tls else "plaintext"
    settings = {
        "bootstrap.servers": address.hosts,
        "security.protocol": f"sasl_{protocol}" if address.user else protocol,
        "client.id": "tinyrec",
        "log_level": 0,  # it would write lines of its own, many a second, through an outage
        "reconnect.backoff.max.ms": 1000,
        "allow.auto.create.topics": False,
    }
    if address.user:
        settings["sasl.mechanism"] = address.mechanism
        settings |= {"sasl.username": address.user, "sasl.password": address.password}
    if tls := address.tls:
        try:
            tls.context()  # whose errors name the option at fault
        except OSError as error:
            raise _failure(address, str(error.strerror)) from None
        # The client has its own OpenSSL, which would guess at the system's CAs.
        system = ssl.get_default_verify_paths()
        files = {
            "ssl.ca.location": tls.ssl_ca or system.cafile or system.capath,
            "ssl.certificate.location": tls.ssl_cert or tls.ssl_key,
            "ssl.key.location": tls.ssl_key or tls.ssl_cert,
        }
        settings |= {name: file for name, file in files.items() if file}
    return settings


def _deliver(
    producer: Producer, address: KafkaAddress, records: Sequence[tuple[bytes, bytes]]
) -> None:
    outcomes: list[KafkaError | None] = []

    def note(error: KafkaError | None, _: Message) -> None:
        outcomes.append(error)

    for key, value in records:
        producer.produce(address.topic, value, key, on_delivery=note)
    deadline = time.monotonic() + _DELIVERY_SECONDS + 1
    is_late = producer.flush(_DELIVERY_SECONDS / 2)
    refusal = find_refusal(address, _settings(address)) if is_late else ""
    if producer.flush(max(0, deadline - time.monotonic())):
        outcomes.append(KafkaError(KafkaError._MSG_TIMED_OUT))
    if error := next(filter(None, outcomes), None):
        raise _failure(address, refusal) if refusal else KafkaException(error)


@contextmanager
def _reaching(address: KafkaAddress, operation: str = "Read and Write") -> Iterator[None]:
    """`operation` is what an ACL on the topic must allow for the block."""
    try:
        yield
    except KafkaException as error:
        raise _failure(address, _reason(address, error.args[0], operation)) from None


def _reason(address: KafkaAddress, error: KafkaError, operation: str) -> str:
    match error.code():
        case KafkaError._TIMED_OUT | KafkaError._MSG_TIMED_OUT:
            return "it does not answer"
        case KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return _missing_acl(address, operation)
        case KafkaError.GROUP_AUTHORIZATION_FAILED:
            return _missing_acl(address, "Read", "group")
    return error.str()


def _missing_acl(address: KafkaAddress, operation: str, resource: str = "topic") -> str:
    return f"an ACL must allow this user {operation} on the {resource} {address.topic}"


def _failure(address: KafkaAddress, reason: str) -> UnreachableError:
    return UnreachableError(f"Kafka at {address.hosts}: {reason}")
