"""Events to the log's records, and back. Anyone may have written to a Kafka topic."""

from collections.abc import Sequence
from typing import NoReturn

import msgspec
from msgspec.structs import asdict, replace

from tinyrec.events import raw_events
from tinyrec.events.batches import EventBatch
from tinyrec.events.log.contract import RecordRange, key_of
from tinyrec.readers.event_fields import BadEventError, EventReader, decode
from tinyrec.readers.events import Event, Reason, fault_of

_PLAIN = msgspec.json.Decoder(Event).decode
_LENIENT = EventReader()


class _ScreenMarks(msgspec.Struct):
    via_http: bool = False
    undated: bool = False
    set_aside: tuple[Reason, ...] = ()


def records_of(events: Sequence[Event]) -> list[tuple[bytes, bytes]]:
    return [(key_of(event), raw_events.encode(event)) for event in events]


def batch_of(stretches: Sequence[RecordRange]) -> EventBatch:
    events, rejects = [], []
    for stretch in stretches:
        for position, record in enumerate(stretch.records, stretch.end - len(stretch.records)):
            if event := _plain(record):
                events.append(event)
                continue
            try:
                events += _leniently(record)
            except BadEventError as error:
                origin = f"partition {stretch.partition}, position {position}"
                rejects.append(raw_events.Reject(origin, str(error), record))
    return EventBatch(events, rejects)


def _plain(record: bytes) -> Event | None:
    """The decoder counts characters and not bytes, and allows NUL, so it is given only ASCII."""
    if not record.isascii() or b"\\u" in record:
        return None
    try:
        event = _PLAIN(record)
    except (msgspec.DecodeError, RecursionError):
        return None
    return None if fault_of(event) else event


def _leniently(record: bytes) -> list[Event]:
    """The reader is for what users write, so it would leave out the collector's own marks."""
    events = _LENIENT.read(_LENIENT.fields_of(fields := decode(record)), _no_id)
    try:
        marks = asdict(msgspec.convert(fields, _ScreenMarks))
    except msgspec.ValidationError as error:
        raise BadEventError("a field has a name that tinyrec keeps", str(error)) from None
    return [replace(event, **marks) for event in events]


def _no_id() -> NoReturn:
    raise BadEventError("id is missing")
