"""Which log a process uses."""

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tinyrec.events.log.contract import EventLog
    from tinyrec.storage.database.connections import Database

DEFAULT_TOPIC = "tinyrec.events.v1"
_HOST = r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?"


class KafkaAddress(NamedTuple):
    hosts: str
    topic: str

    @classmethod
    def parse(cls, text: str) -> "KafkaAddress":
        """Raise ValueError."""
        form = rf"({_HOST}(?:,{_HOST})*)(?:/([\w.-]{{1,200}}))?"
        if not (match := re.fullmatch(form, text.replace(" ", ""), re.ASCII)):
            raise ValueError("expected HOST:PORT[,HOST:PORT...][/TOPIC], such as 127.0.0.1:9092")
        return cls(match[1], match[2] or DEFAULT_TOPIC)


def open_log(database: "Database", kafka: str | None) -> "EventLog":
    """Nothing is reached until it is used."""
    if kafka:
        from tinyrec.events.log.kafka import KafkaLog

        return KafkaLog(database, KafkaAddress.parse(kafka))
    from tinyrec.events.log.sql import SqlLog

    return SqlLog(database)


def open_logs(database: "Database", kafka: str | None) -> "list[EventLog]":
    """Those to count: the database's too, so that a move to Kafka leaves nothing behind."""
    return [open_log(database, address) for address in dict.fromkeys([None, kafka])]
