"""Events wait in a bounded queue, and a thread sends them in batches."""

import atexit
import json
import logging
import math
import os
import secrets
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from tinyrec_client.errors import TinyrecError
from tinyrec_client.transport import Transport, backoff_seconds, checked_seconds, given, to_json
from tinyrec_client.types import SentEvent

EVENTS_PATH = "/api/v1/events"
FLUSH_SECONDS = 5.0

_MOST_EVENTS = 10_000  # of a request
_BATCH_BYTES = 60_000  # a request without the server key may have 64 KiB
_EVENT_BYTES = 2_000_000  # and one with it 2 MiB
# One event can cause these: by being malformed, an order that needs a key, or too large.
_STATUSES_OF_ONE_EVENT = (400, 401, 413)

_log = logging.getLogger("tinyrec_client")


def _log_loss(events: list[SentEvent], error: TinyrecError) -> None:
    _log.error("%d of tinyrec's events may be lost: %s", len(events), error)


@dataclass(frozen=True, kw_only=True)
class Batching:
    """How `Client.track` sends its events."""

    size: int = 500
    """A batch goes once it has this many events, or 60 kB."""
    interval: float = 1.0
    """A smaller one goes once its first event has waited this many seconds."""
    timeout: float = 10.0
    """A batch that has no answer after this many seconds goes again."""
    queue_bytes: int = 10_000_000
    """The most JSON that may wait. An event that does not fit is lost."""
    on_lost: Callable[[list[SentEvent], TinyrecError], object] = _log_loss
    """Is given all events that are given up, with their ids, so they can safely be sent again."""

    def __post_init__(self) -> None:
        checked_seconds(self.interval, "interval")
        checked_seconds(self.timeout, "timeout")
        if not 1 <= self.size <= _MOST_EVENTS:
            raise ValueError(f"size must be from 1 to {_MOST_EVENTS:,}")
        if self.queue_bytes < 1:
            raise ValueError("queue_bytes must be above 0")


def stamped(event: SentEvent) -> bytes:
    """The event's JSON, with the id and the time that make it count once however often it goes."""
    if not isinstance(event, Mapping):
        raise TypeError("an event must be a dict, and send_events takes a list of them")
    fields = given(event)
    if fields.get("id", "") == "":
        fields["id"] = secrets.token_hex(16)
        if fields.get("type") in ("order", "payment") and "order_id" in fields:
            # A shop may report one payment twice, as when a webhook is delivered again.
            fields["id"] = "@".join(str(fields[n]) for n in ("order_id", "time") if n in fields)
    fields.setdefault("time", round(time.time(), 6))
    return to_json(fields)


def json_array(texts: Iterable[bytes]) -> bytes:
    return b"[%b]" % b",".join(texts)


@dataclass(slots=True)
class _Entry:
    text: bytes
    due: float
    """When it stops waiting for a fuller batch, on `time.monotonic`."""
    batch_size: int
    """It halves with each refusal, until the event at fault goes alone."""


class EventQueue:
    """Its thread runs only while events wait, and tries until the server takes or refuses each."""

    def __init__(self, transport: Transport, batching: Batching) -> None:
        self._transport = transport
        self._batching = batching
        self._is_closed = False
        self.reset()
        _QUEUES.add(self)

    def reset(self) -> None:
        """Start empty, as a forked process does. Its parent sends what was waiting."""
        self._changed = threading.Condition()
        self._entries: deque[_Entry] = deque()
        self._bytes = 0
        self._added = self._settled = self._flushed = 0  # counts of events since the start
        self._sender: threading.Thread | None = None
        self._failures = 0
        self._last_error: TinyrecError | None = None
        self._backoff_ends = self._retry_after_ends = -math.inf

    def add(self, event: SentEvent) -> None:
        text = stamped(event)
        with self._changed:
            if not (error := self._refusal(text)):
                due = time.monotonic() + self._batching.interval
                self._entries.append(_Entry(text, due, self._batching.size))
                self._bytes += len(text)
                self._added += 1
                if self._has_full_batch():
                    self._changed.notify_all()
                return
        self._report_lost([text], error)

    def flush(self, timeout: float) -> None:
        checked_seconds(timeout, "timeout")
        with self._changed:
            self._flushed = wanted = self._added
            self._failures, self._backoff_ends = 0, -math.inf
            self._changed.notify_all()
            if not self._changed.wait_for(lambda: self._settled >= wanted, timeout):
                raise self._unsent_error(f"{wanted - self._settled} events are unsent")

    def close(self, timeout: float) -> None:
        with self._changed:
            self._is_closed = True
            with suppress(TinyrecError):
                self.flush(timeout)
            unsent = [entry.text for entry in self._entries]
            self._remove(len(unsent))
        if unsent:
            self._report_lost(unsent, self._unsent_error("the client closed before they were sent"))

    def _refusal(self, text: bytes) -> TinyrecError | None:
        """Why the event cannot be queued. If it can, the sender is running afterwards."""
        if self._is_closed:
            return TinyrecError("closed", "the client is closed")
        if len(text) > _EVENT_BYTES:
            return TinyrecError("body_too_large", f"an event may have {_EVENT_BYTES:,} bytes")
        if self._bytes + len(text) > self._batching.queue_bytes:
            return TinyrecError("queue_full", f"{len(self._entries):,} events are waiting already")
        if not self._sender:
            sender = threading.Thread(target=self._send_all, name="tinyrec-events", daemon=True)
            try:
                sender.start()
            except RuntimeError as error:  # Python 3.12 starts no thread while it exits
                return TinyrecError("closed", str(error))
            self._sender = sender
        return None

    def _send_all(self) -> None:
        timeout = self._batching.timeout
        while batch := self._next_batch():
            body = json_array(entry.text for entry in batch)
            try:
                self._transport.call("POST", EVENTS_PATH, body=body, timeout=timeout, retries=0)
            except TinyrecError as error:
                self._on_failure(batch, error)
            except Exception as error:  # noqa: BLE001 - the thread must outlive any fault
                self._on_failure(batch, TinyrecError("unreachable", type(error).__name__))
            else:
                self._settle(batch)

    def _next_batch(self) -> list[_Entry]:
        """Wait until one is due. It stays in the queue until it is settled."""
        with self._changed:
            while self._entries:
                if (seconds := self._next_send_time() - time.monotonic()) <= 0:
                    return self._first_batch()
                self._changed.wait(seconds)
            self._sender = None
            return []

    def _has_full_batch(self) -> bool:
        return len(self._entries) >= self._entries[0].batch_size or self._bytes >= _BATCH_BYTES

    def _next_send_time(self) -> float:
        is_urgent = self._has_full_batch() or self._settled < self._flushed
        due = -math.inf if is_urgent else self._entries[0].due
        return max(due, self._backoff_ends, self._retry_after_ends)

    def _first_batch(self) -> list[_Entry]:
        batch: list[_Entry] = []
        size = 0
        for entry in self._entries:
            size += len(entry.text) + 1
            if batch and (size > _BATCH_BYTES or len(batch) == batch[0].batch_size):
                break
            batch.append(entry)
        return batch

    def _on_failure(self, batch: list[_Entry], error: TinyrecError) -> None:
        if error.is_temporary:
            if not self._last_error:
                _log.warning("tinyrec's events are held, and will be sent again: %s", error)
            with self._changed:
                self._failures += 1
                self._last_error = error
                self._retry_after_ends = time.monotonic() + error.retry_after
                self._backoff_ends = self._retry_after_ends + backoff_seconds(self._failures)
        elif error.status in _STATUSES_OF_ONE_EVENT and len(batch) > 1:
            for entry in batch:
                entry.batch_size = math.ceil(len(batch) / 2)
        elif self._entries:  # or else `close` has reported them
            self._report_lost([entry.text for entry in batch], error)
            self._settle(batch)

    def _settle(self, batch: list[_Entry]) -> None:
        with self._changed:
            self._failures, self._last_error = 0, None
            self._remove(min(len(batch), len(self._entries)))  # `close` may have emptied it

    def _remove(self, count: int) -> None:
        self._bytes -= sum(len(self._entries.popleft().text) for _ in range(count))
        self._settled += count
        self._changed.notify_all()

    def _unsent_error(self, message: str) -> TinyrecError:
        cause = self._last_error
        return TinyrecError("timeout", f"{message}, after {cause}" if cause else message)

    def _report_lost(self, texts: list[bytes], error: TinyrecError) -> None:
        try:
            self._batching.on_lost(json.loads(json_array(texts)), error)
        except Exception:  # noqa: BLE001 - the other events must still be sent
            _log.exception("on_lost failed for %d of tinyrec's events", len(texts))


_QUEUES: weakref.WeakSet[EventQueue] = weakref.WeakSet()


@atexit.register
def _close_queues() -> None:
    for queue in list(_QUEUES):
        queue.close(FLUSH_SECONDS)


def _reset_queues() -> None:
    for queue in _QUEUES:
        queue.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_queues)
