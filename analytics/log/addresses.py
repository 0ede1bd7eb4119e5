"""Which log a process uses."""

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from analytics.log.contract import Log
    from database.connections import Database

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


def open_log(database: "Database", kafka: str | None) -> "Log":
    """Nothing is reached until it is used."""
    if kafka:
        from analytics.log.kafka import KafkaLog

        return KafkaLog(database, KafkaAddress.parse(kafka))
    from analytics.log.sql import SqlLog

    return SqlLog(database)


def open_logs(database: "Database", kafka: str | None) -> "list[Log]":
    """Those to count: the database's too, so that a move to Kafka leaves nothing behind."""
    return [open_log(database, address) for address in dict.fromkeys([None, kafka])]
