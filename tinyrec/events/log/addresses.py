"""Which log a process uses. A Kafka address may hold a password, so no message repeats one."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, unquote

from tinyrec.storage.tls import FILE_OPTIONS, TlsFiles

if TYPE_CHECKING:
    from tinyrec.events.log.contract import EventLog
    from tinyrec.storage.database.connections import Database

DEFAULT_TOPIC = "tinyrec.events.v1"

_DEFAULT_PORT = 9092
_MECHANISMS = ("SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN")
_OPTIONS = (*FILE_OPTIONS, "sasl", "allow_cleartext")
_HOST = r"([\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?"
_PLACE = re.compile(rf"(?P<hosts>{_HOST}(?:,{_HOST})*)(?:/(?P<topic>[\w.-]{{1,200}}))?", re.ASCII)
_URL = re.compile(r"(kafkas?)://(?:([^:/?#]+):([^/?#]+)@)?([^?#]+)(?:\?([^#]+))?")
_FORM = (
    "expected HOST:PORT[,HOST:PORT...][/TOPIC], such as 127.0.0.1:9092, or for TLS "
    "kafkas://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...][/TOPIC][?OPTION=VALUE&...], with any / ? # "
    f"or % in the password percent-encoded. The options are {', '.join(_OPTIONS)}."
)


@dataclass(frozen=True)
class KafkaAddress:
    """A topic, its brokers, and how to be let in."""

    hosts: str
    topic: str
    tls: TlsFiles | None = None
    user: str = field(default="", repr=False)
    """Empty for no login. Some services make it a secret too."""
    password: str = field(default="", repr=False)
    mechanism: str = _MECHANISMS[0]

    def __str__(self) -> str:
        return self.hosts if self.topic == DEFAULT_TOPIC else f"{self.hosts}/{self.topic}"

    @property
    def servers(self) -> list[tuple[str, int]]:
        return _servers(self.hosts)

    @classmethod
    def parse(cls, text: str) -> "KafkaAddress":
        """Raise ValueError."""
        scheme, user, password, place, options = _split(text.strip())
        match = _PLACE.fullmatch(place.replace(" ", ""))
        if not match or any(port > 65_535 for _, port in _servers(match["hosts"])):
            raise ValueError(_FORM)
        files = {name: options[name] for name in FILE_OPTIONS if name in options}
        mechanism = options.get("sasl", _MECHANISMS[0]).upper()
        if mechanism not in _MECHANISMS:
            raise ValueError(f"sasl must be one of {', '.join(_MECHANISMS).lower()}")
        if "sasl" in options and not user:
            raise ValueError("sasl needs USER:PASSWORD@ before the hosts")
        if scheme == "kafka" and files:
            raise ValueError("kafka:// has no TLS, so it takes no certificates. Use kafkas://")
        if scheme == "kafka" and user and options.get("allow_cleartext") != "true":
            raise ValueError(
                "kafka:// has no TLS, so the network could learn the password. Use kafkas://, "
                "or add the option allow_cleartext=true"
            )
        tls = TlsFiles(**files) if scheme == "kafkas" else None
        return cls(match["hosts"], match["topic"] or DEFAULT_TOPIC, tls, user, password, mechanism)


def _split(text: str) -> tuple[str, str, str, str, dict[str, str]]:
    """The scheme, user, password, hosts with topic, and options. `urlsplit` takes only one host."""
    if not (match := _URL.fullmatch(text)):
        return "kafka", "", "", text, {}
    scheme, user, password, place, query = match.groups("")
    with suppress(ValueError):  # whose message may quote a part of the password
        user, password = unquote(user, errors="strict"), unquote(password, errors="strict")
        pairs = parse_qsl(query, strict_parsing=True, keep_blank_values=True)
        is_known = len(options := dict(pairs)) == len(pairs) and options.keys() <= set(_OPTIONS)
        if is_known and "".join([user, password, *options.values()]).isprintable():
            return scheme, user, password, place, options
    raise ValueError(_FORM)


def _servers(hosts: str) -> list[tuple[str, int]]:
    return [
        (host.strip("[]"), int(port or _DEFAULT_PORT)) for host, port in re.findall(_HOST, hosts)
    ]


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
