"""One call to the API: its JSON, its retries within a timeout, and its errors."""

import json
import math
import random
import re
import ssl
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import Any
from urllib.parse import SplitResult, quote, urlencode, urlsplit
from uuid import UUID

from tinyrec_client.connections import ConnectionPool, Response
from tinyrec_client.errors import TinyrecError

LIST_SECONDS = 3.0
"""The default timeout of a call that a shopper waits for."""
OTHER_SECONDS = 30.0

_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 30.0


class Transport:
    """Every call that is made through it must be safe to repeat."""

    def __init__(
        self,
        url: str,
        key: str | None,
        timeout: float | None,
        retries: int,
        ssl_context: ssl.SSLContext | None,
    ) -> None:
        if retries < 0:
            raise ValueError("retries must be 0 or more")
        address = _checked_url(url)
        self.url = address.geturl()
        self._prefix = address.path.rstrip("/")
        self._headers = {"Content-Type": "application/json", "User-Agent": "tinyrec-client"}
        if key is not None:
            self._headers["Authorization"] = f"Bearer {key}"
        self._timeout = None if timeout is None else checked_seconds(timeout, "timeout")
        self._retries = retries
        self._pool = ConnectionPool(address, ssl_context)

    def call(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        body: bytes | None = None,
        timeout: float | None = None,
        default_timeout: float = OTHER_SECONDS,
        retries: int | None = None,
    ) -> Any:
        """The reply's JSON. A timeout given here or to the client replaces `default_timeout`."""
        if timeout is None:
            timeout = self._timeout or default_timeout
        deadline = time.monotonic() + checked_seconds(timeout, "timeout")
        retries = self._retries if retries is None else retries
        target = f"{self._prefix}{path}?{urlencode(given(query or {}), doseq=True)}".rstrip("?")
        failures = 0
        while True:
            try:
                return self._try_once(method, target, body, deadline, timeout)
            except TinyrecError as error:
                failures += 1
                pause = error.retry_after + backoff_seconds(failures)
                is_too_late = time.monotonic() + pause >= deadline
                if not error.is_temporary or failures > retries or is_too_late:
                    raise
            time.sleep(pause)

    def close(self) -> None:
        self._pool.close()

    def _try_once(
        self, method: str, target: str, body: bytes | None, deadline: float, timeout: float
    ) -> Any:
        try:
            response = self._pool.request(method, target, self._headers, body, deadline)
        except TimeoutError:
            raise TinyrecError("timeout", f"{self.url} gave no answer in {timeout:g} s") from None
        except (OSError, HTTPException) as error:
            # An HTTPException quotes what it was sent, which may be our own headers.
            reason = error if isinstance(error, OSError) else type(error).__name__
            raise TinyrecError("unreachable", f"{self.url} failed: {reason}") from None
        return self._read(response)

    def _read(self, response: Response) -> Any:
        try:
            reply = json.loads(response.body)
        except ValueError:
            reply = None
        retry_after = _retry_after(response.headers.get("Retry-After", ""))
        match reply:
            case dict() if 200 <= response.status < 300:
                return reply
            case {"error": {"code": str(code), "message": str(message)}}:
                raise TinyrecError(code, message, response.status, retry_after)
        is_redirect = 300 <= response.status < 400
        fault = "a redirect, which is never followed" if is_redirect else "no reply of tinyrec's"
        raise TinyrecError("bad_reply", f"{self.url} sent {fault}", response.status, retry_after)


def backoff_seconds(failures: int) -> float:
    """A pause that doubles with each failure. It is random, so that clients return apart."""
    longest = min(_FIRST_PAUSE_SECONDS * 2.0 ** min(failures - 1, 20), _LONGEST_PAUSE_SECONDS)
    return random.uniform(longest / 2, longest)


def given(values: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def to_json(value: object) -> bytes:
    text = json.dumps(
        value, separators=(",", ":"), ensure_ascii=False, allow_nan=False, default=_as_json_value
    )
    return text.encode()


def id_text(value: object, name: str) -> str:
    """An id as text. It refuses None, which would else name somebody called "None"."""
    if not isinstance(value, str | int | UUID) or value == "":
        raise ValueError(f"{name} must be text that is not empty")
    return str(value)


def segment(value: str, name: str) -> str:
    """An id as a part of a path."""
    return quote(id_text(value, name), safe="")


def checked_seconds(seconds: float, name: str) -> float:
    if not 0 < seconds < math.inf:
        raise ValueError(f"{name} must be a number of seconds above 0")
    return seconds


def _checked_url(url: str) -> SplitResult:
    """The error leaves the URL out, since it may hold a password or be a misplaced key."""
    if not re.fullmatch(r"https?://[^/?#@\s]+(/[^?#\s]*)?", url):
        raise ValueError("url must be like https://HOST[:PORT][/PATH], with no user or query")
    return urlsplit(url)


def _as_json_value(value: object) -> object:
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime) and value.utcoffset() is None:
        raise ValueError(f"the time {value} needs a time zone")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")


def _retry_after(header: str) -> float:
    """The header has seconds or a date."""
    if header.isdecimal():
        return float(header[:9])
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return 0.0
