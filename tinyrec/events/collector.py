"""`POST /api/v1/events`. It takes all the events or none, and answers once they are safe."""

import asyncio
import collections
import math
import re
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import blake2b

import msgspec
from msgspec.structs import replace
from prometheus_client import Counter

from tinyrec.background import Outage
from tinyrec.events.log.contract import EventLog
from tinyrec.events.page_screen import Screen, is_robot, marked, with_page_time
from tinyrec.events.records import records_of
from tinyrec.readers.errors import BadValueError
from tinyrec.readers.event_fields import BadEventError, EventReader, decode
from tinyrec.readers.events import OF_MONEY, Event
from tinyrec.readers.text import without_marks
from tinyrec.readers.times import SECOND, TimeReader
from tinyrec.serving.access import Access, Role
from tinyrec.serving.arguments import invalid
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest
from tinyrec.serving.rates import Allowance, client_of
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import DatabaseError

MAX_EVENTS = 10_000
BURST_SECONDS = 30

_LEAST_COST = 5  # a request costs about as much as that many events
_BYTES_OF_AN_EVENT = 200
_SKEW_SECONDS = 2  # less may be only the time that the request took
_ADVICE_FOR_FILES = re.compile(r"; [a-z ]*pass --.*")
_READER = EventReader(TimeReader(only_epochs=True))
_SPLIT_LINES = msgspec.json.Decoder(msgspec.Raw).decode_lines
_COLLECTED = Counter("tinyrec_events_collected", "Events stored in the log", ["type"])

_Records = list[tuple[bytes, bytes]]


class Collector:
    def __init__(
        self, log: EventLog, database: Database, access: Access, screen: Screen, rate: int
    ) -> None:
        """`rate` is the events a second of each client. 0 lifts the limit."""
        self._appends = _Appends(log, database)
        self._access = access
        self._screen = screen
        self._allowance = Allowance(rate or math.inf, BURST_SECONDS)
        self._parsing = ThreadPoolExecutor(1, "events-parse")  # the screen has no lock

    async def collect(self, http: HttpRequest, sent: str) -> int:
        """How many events were stored. `sent` is the time by the sender's clock, or empty."""
        if self._access.policy.is_provisional and not http.role.is_server:
            # They may be the shop's, which must not be refused or stripped as if a page's.
            raise self._access.refusal(Role.SERVER, http.headers, http.peer, "an event")
        self._access.check_origin(http.headers)
        client = client_of(http.peer, http.headers)
        if is_limited := http.role < Role.SERVER:
            if seconds := self._allowance.seconds_to_wait(client):
                message = "this address has sent too many events"
                raise ServiceError(Code.RATE_LIMITED, message, seconds)
            # Before it is read, so that a bad body, or many at once, costs too.
            self._allowance.spend(
                client, cost := _LEAST_COST + len(http.body) // _BYTES_OF_AN_EVENT
            )
        loop = asyncio.get_running_loop()
        events = await loop.run_in_executor(self._parsing, self._read, http, sent)
        if is_limited:
            self._allowance.spend(client, max(0, len(events) - cost))
        if not http.role.is_server and any(event.type in OF_MONEY for event in events):
            what = "an order or a payment"
            raise self._access.refusal(Role.SERVER, http.headers, http.peer, what)
        if http.role < Role.SERVER and is_robot(http.headers):
            events = [replace(event, set_aside=("robot",)) for event in events]
        elif not http.role.is_server:
            events = await loop.run_in_executor(self._parsing, self._screened, events, client)
        if events:
            await self._appends.append(records_of(events))
        for kind in {event.type for event in events}:
            _COLLECTED.labels(kind).inc(sum(event.type == kind for event in events))
        return len(events)

    def _read(self, http: HttpRequest, sent: str) -> list[Event]:
        records, skew, now, events = _split(http.body), _skew(sent), time.time(), []
        if len(records) > MAX_EVENTS:
            raise ServiceError(Code.BODY_TOO_LARGE, f"a request may have {MAX_EVENTS:,} events")
        alike = collections.Counter[bytes]()
        for number, text in enumerate(records, 1):
            try:
                for event in _events_of(record := decode(text), now, skew, alike):
                    if not http.role.is_server and event.type not in OF_MONEY:
                        event = self._as_signed(with_page_time(event, now), record)
                    events.append(event)
            except BadEventError as error:
                fault = BadEventError(_ADVICE_FOR_FILES.sub("", error.reason), error.detail)
                raise invalid(f"event {number}: {fault}. None was stored") from None
        return events

    def _as_signed(self, event: Event, record: dict[str, object]) -> Event:
        """A page that cannot prove its userid speaks for a stranger."""
        token = str(record.get("user_token", ""))
        if not event.userid or self._access.is_user_token(event.userid, token):
            return event
        return marked(replace(event, userid=""), "no_user_token")

    def _screened(self, events: list[Event], client: str) -> list[Event]:
        now = time.time()
        return [self._screen.screened(event, client, now) for event in events]


class _Appends:
    """Requests that come while one append is under way share the next, and so its flush."""

    def __init__(self, log: EventLog, database: Database) -> None:
        self._log = log
        self._database = database
        self._thread = ThreadPoolExecutor(1, "events-append")
        self._turn = asyncio.Lock()
        self._outage = Outage("cannot store events: {}", "storing events again")
        self._next: tuple[_Records, asyncio.Task[None]] | None = None

    async def append(self, records: _Records) -> None:
        if not self._next:
            gathered: _Records = []
            self._next = gathered, asyncio.create_task(self._in_turn(gathered))
        self._next[0].extend(records)
        try:
            await asyncio.shield(self._next[1])
        except (DatabaseError, OSError) as error:
            message = "send the events again, since they could not be stored"
            raise ServiceError(Code.UNAVAILABLE, message, cause=str(error)) from None

    async def _in_turn(self, records: _Records) -> None:
        async with self._turn:
            self._next = None
            await asyncio.get_running_loop().run_in_executor(self._thread, self._write, records)

    def _write(self, records: _Records) -> None:
        try:
            with self._database.visited():
                self._log.append(records)
        except DatabaseError as error:
            self._outage.failed(error)
            raise
        self._outage.worked()


def _events_of(
    record: object, now: float, skew: float, alike: collections.Counter[bytes]
) -> list[Event]:
    """`alike` counts the request's orders and payments that have no id, by what they say."""
    fields = _READER.fields_of(record)
    if (given_time := fields.get("time")) is None:
        fields["time"] = now
    elif skew:
        with suppress(BadValueError):  # which the reader then explains
            fields["time"] = _READER.times.read(str(given_time)) / SECOND + skew
    events = _READER.read(fields, lambda: secrets.token_hex(16))
    if (event := events[0]).type in OF_MONEY and fields.get("id") in (None, ""):
        # The same request gives the same ids, so it can be sent again.
        said = msgspec.json.encode([event.type, event.order_id, event.items, given_time])
        alike[said] += 1
        digest = blake2b(b"%d %b" % (alike[said], said), digest_size=16).hexdigest()
        events = [replace(event, id=digest)]
    return [replace(event, via_http=True, undated=given_time is None) for event in events]


def _split(body: bytes) -> list[bytes] | list[msgspec.Raw]:
    if not (body := without_marks(body).strip()):
        raise invalid("the body is empty; send a JSON array of events, or JSON Lines")
    try:
        if body.startswith(b"["):
            return msgspec.json.decode(body, type=list[msgspec.Raw])
        return _SPLIT_LINES(body)
    except (msgspec.DecodeError, RecursionError) as error:
        if body.startswith(b"["):
            raise invalid(f"the body is not a whole JSON array: {error}") from None
        return [line for line in body.split(b"\n") if line.strip()]  # to find which is at fault


def _skew(sent: str) -> float:
    """How far the sender's clock is behind ours, if it says what time it has."""
    if not sent:
        return 0
    try:
        skew = time.time() - _READER.times.read(sent) / SECOND
    except BadValueError:
        raise invalid("sent is not a time, such as 1633024800") from None
    return skew if abs(skew) > _SKEW_SECONDS else 0
