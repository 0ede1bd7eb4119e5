"""`POST /api/v1/events`. It takes all the events or none, and answers once they are safe."""

import asyncio
import codecs
import math
import re
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus

import msgspec
from prometheus_client import Counter

from analytics.log.contract import Log
from analytics.records import records_of
from database.connections import Database
from database.errors import DatabaseError
from readers.errors import BadValueError
from readers.event_fields import BadEventError, EventReader, decode
from readers.events import OF_MONEY, Event
from readers.times import SECOND
from serving.access import Access
from serving.arguments import invalid, text_argument
from serving.errors import Code, ServiceError
from serving.http_messages import HttpRequest, Response, json_reply, refusal
from serving.rates import Allowance, client_of

MAX_EVENTS = 10_000
BURST_SECONDS = 30

_LEAST_COST = 5  # a request costs about as much as that many events
_BYTES_OF_AN_EVENT = 200
_SKEW_SECONDS = 2  # less may be only the time that the request took
_ADVICE_FOR_FILES = re.compile(r"; [a-z ]*pass --.*")
_READER = EventReader()
_SPLIT_LINES = msgspec.json.Decoder(msgspec.Raw).decode_lines
_COLLECTED = Counter("tinyrec_events_collected", "Events stored in the log", ["type"])

_Records = list[tuple[bytes, bytes]]


class Collector:
    def __init__(self, log: Log, database: Database, access: Access, rate: int) -> None:
        """`rate` is the events a second of each client. 0 lifts the limit."""
        self._appends = _Appends(log, database)
        self._access = access
        self._allowance = Allowance(rate or math.inf, BURST_SECONDS)
        self._parsing = ThreadPoolExecutor(1, "events-parse")

    async def collect(self, http: HttpRequest) -> Response:
        self._access.check_origin(http.headers)
        client = client_of(http)
        if is_limited := not self._access.has_server_key(http.headers):
            if seconds := self._allowance.seconds_to_wait(client):
                return _slow_down(seconds)
            # Before it is read, so that a bad body, or many at once, costs too.
            self._allowance.spend(
                client, cost := _LEAST_COST + len(http.body) // _BYTES_OF_AN_EVENT
            )
        events = await asyncio.get_running_loop().run_in_executor(
            self._parsing, _read, http.body, _skew(http)
        )
        if is_limited:
            self._allowance.spend(client, max(0, len(events) - cost))
        if any(event.type in OF_MONEY for event in events):
            self._access.check_server(http.headers, "orders and payments")
        if events:
            await self._appends.append(records_of(events))
        for kind in {event.type for event in events}:
            _COLLECTED.labels(kind).inc(sum(event.type == kind for event in events))
        return Response(json_reply({"accepted": len(events)}).body, HTTPStatus.ACCEPTED)


class _Appends:
    """Requests that come while one append is under way share the next, and so its flush."""

    def __init__(self, log: Log, database: Database) -> None:
        self._log = log
        self._database = database
        self._thread = ThreadPoolExecutor(1, "events-append")
        self._turn = asyncio.Lock()
        self._next: tuple[_Records, asyncio.Task[None]] | None = None

    async def append(self, records: _Records) -> None:
        if not self._next:
            gathered: _Records = []
            self._next = gathered, asyncio.create_task(self._in_turn(gathered))
        self._next[0].extend(records)
        try:
            await asyncio.shield(self._next[1])
        except (DatabaseError, OSError) as error:
            raise ServiceError(Code.UNAVAILABLE, f"{error}. Send the events again") from None

    async def _in_turn(self, records: _Records) -> None:
        async with self._turn:
            self._next = None
            await asyncio.get_running_loop().run_in_executor(self._thread, self._write, records)

    def _write(self, records: _Records) -> None:
        with self._database.visited():
            self._log.append(records)


def _read(body: bytes, skew: float) -> list[Event]:
    records, now, events = _split(body), time.time(), []
    if len(records) > MAX_EVENTS:
        raise ServiceError(Code.BODY_TOO_LARGE, f"a request may have {MAX_EVENTS:,} events")
    for number, record in enumerate(records, 1):
        try:
            fields = _READER.fields_of(decode(record))
            if fields.get("time") is None:
                fields["time"] = now
            elif skew:
                with suppress(BadValueError):  # which the reader then explains
                    fields["time"] = _READER.times.read(str(fields["time"])) / SECOND + skew
            events += _READER.read(fields, lambda: secrets.token_hex(16))
        except BadEventError as error:
            fault = BadEventError(_ADVICE_FOR_FILES.sub("", error.reason), error.detail)
            raise invalid(f"event {number}: {fault}. None was stored") from None
    return events


def _split(body: bytes) -> list[bytes] | list[msgspec.Raw]:
    if not (body := body.removeprefix(codecs.BOM_UTF8).strip()):
        raise invalid("the body is empty; send a JSON array of events, or JSON Lines")
    try:
        if body.startswith(b"["):
            return msgspec.json.decode(body, type=list[msgspec.Raw])
        return _SPLIT_LINES(body)
    except (msgspec.DecodeError, RecursionError) as error:
        if body.startswith(b"["):
            raise invalid(f"the body is not a whole JSON array: {error}") from None
        return [line for line in body.split(b"\n") if line.strip()]  # to find which is at fault


def _skew(http: HttpRequest) -> float:
    """How far the sender's clock is behind ours, if it says what time it has."""
    if not (sent := text_argument(http.arguments, "sent", 64)):
        return 0
    try:
        skew = time.time() - _READER.times.read(sent) / SECOND
    except BadValueError:
        raise invalid("sent is not a time, such as 1633024800") from None
    return skew if abs(skew) > _SKEW_SECONDS else 0


def _slow_down(seconds: float) -> Response:
    refused = refusal(ServiceError(Code.RATE_LIMITED, "this address has sent too many events"))
    return Response(refused.body, refused.status, {"Retry-After": str(math.ceil(seconds))})
