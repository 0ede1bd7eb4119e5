"""A server's log, on standard error: lines for people, or a JSON object on each."""

import logging
import time
from datetime import UTC, datetime
from typing import Literal

import msgspec

LogFormat = Literal["text", "json"]

_FAILURES_A_SECOND = 10  # an outage fails every request
_log = logging.getLogger(__name__)


def log_as(name: str, log_format: LogFormat) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json(name) if log_format == "json" else _Text(name))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("alembic").setLevel(logging.WARNING)
    # Tornado quotes a malformed header, which may hold a key.
    logging.getLogger("tornado.general").setLevel(logging.WARNING)


class RequestLog:
    """A line for every request, or else only for the first few that fail in each second."""

    def __init__(self, every_request: bool) -> None:
        self._every_request = every_request
        self._second = 0
        self._written = 0

    def wants(self, failed: bool) -> bool:
        if self._every_request or not failed:
            return self._every_request
        if (second := int(time.monotonic())) != self._second:
            self._second, self._written = second, 0
        self._written += 1
        return self._written <= _FAILURES_A_SECOND

    def write(self, message: str, failed: bool, **fields: object) -> None:
        _log.log(logging.WARNING if failed else logging.INFO, message, extra={"fields": fields})


class _Text(logging.Formatter):
    def __init__(self, name: str) -> None:
        super().__init__(f"%(asctime)s {name}: %(message)s")

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        fields = [f"{name}={value!r}" for name, value in _fields(record).items()]
        return " ".join([super().formatMessage(record), *fields])


class _Json(logging.Formatter):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "service": self._name,
            "message": record.getMessage().encode(errors="replace").decode(),  # paths may be bytes
            **_fields(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return msgspec.json.encode(line).decode()


def _fields(record: logging.LogRecord) -> dict[str, object]:
    return getattr(record, "fields", {})
