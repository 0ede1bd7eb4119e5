"""Events as people write them, in JSON or in a row, to their plain form."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from hashlib import blake2b
from typing import Any, TypeVar

import msgspec

from tinyrec.readers.batch import fold_event
from tinyrec.readers.columns import ColumnRole, fold
from tinyrec.readers.errors import BadValueError
from tinyrec.readers.events import MAX_ITEMS, OF_MONEY, TYPES, Event, EventItem, EventType, fault_of
from tinyrec.readers.quantities import FLAG_WORDS, read_amount, read_quantity
from tinyrec.readers.sales import ITEM, NO_SHOP, QUANTITY, SHOP
from tinyrec.readers.times import SECOND, TimeReader
from tinyrec.readers.values import decode_cell, read_id

ROLES = (
    ColumnRole("id", ("event_id", "id")),
    ColumnRole("time", ("time", "timestamp", "event_time", "datetime", "ts", "created_at"), True),
    ColumnRole("type", ("type", "event", "event_type")),
    ColumnRole("user", ("user_id", "user", "customer_id")),
    ColumnRole("visitor", ("visitor_id", "visitor", "session_id")),
    *(
        ColumnRole(name, (name,))
        for name in ("platform", "slot", "strategy", "experiment", "variant")
    ),
    ColumnRole("request", ("request_id",)),
    ColumnRole("order", ("order_id",)),
    ColumnRole("items", ("items",)),
    ColumnRole("item", ITEM.usual_names),
    SHOP,
    QUANTITY,
    ColumnRole("amount", ("amount", "line_total")),
    ColumnRole("click", ("click", "clicked")),
)
SETTABLE = ("type", "platform", "slot", "strategy", "experiment", "variant", "shop")

Fields = dict[str, Any]
"""A record's values, by role."""

_NOBODY = {"", "na", "n/a", "#n/a", "nan", "none", "null", "undefined", "\\n"}
_DERIVED_ID = re.compile(r"[0-9a-f]{32}-[0-9]+")
_CLICK_WORDS = {**FLAG_WORDS, "": "0"}
# A number with a point stays as it was written, so that an amount loses no digit.
_JSON = msgspec.json.Decoder(float_hook=str)
_Value = TypeVar("_Value")


class BadEventError(BadValueError):
    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason, self.detail = reason, detail


def role_named(name: str) -> str | None:
    """`shop`, `shopid` and `Shop_ID` all name one."""
    named = (r.name for r in ROLES if fold(name) in map(fold, (r.name, *r.usual_names)))
    return next(named, None)


def decode(text: bytes | str | msgspec.Raw, what: str = "record") -> Any:
    try:
        return _JSON.decode(text)
    except RecursionError:
        raise BadEventError(f"{what} is nested too deeply") from None
    except UnicodeDecodeError:
        raise BadEventError(f"{what} is not UTF-8 text") from None
    except msgspec.DecodeError as error:
        raise BadEventError(f"{what} is not valid JSON", str(error)) from None


class RecordIds:
    """Ids for one file's records that have none: the record, and how many such came before it.

    Stored events are known by these, so a change here would count old files again.
    """

    def __init__(self, reader: "EventReader") -> None:
        self._context = msgspec.json.encode([reader.id_prefix, reader.fixed], order="sorted")
        self._seen: Counter[bytes] = Counter()

    def __bool__(self) -> bool:
        return bool(self._seen)

    def id_of(self, record: bytes) -> str:
        # One export writes 17850 and the next 17850.0, if the column has a gap in it.
        plain = re.sub(rb"\.0+(?=\x1f|\Z)", b"", record)
        digest = blake2b(self._context + plain, digest_size=16).digest()
        self._seen[digest] += 1
        return f"{digest.hex()}-{self._seen[digest]}"


def is_derived_id(event_id: str) -> bool:
    """Whether it is of the form that `RecordIds` gives."""
    return event_id[32:33] == "-" and bool(_DERIVED_ID.fullmatch(event_id))


@dataclass(frozen=True)
class EventReader:
    times: TimeReader = field(default_factory=TimeReader)
    columns: Mapping[str, str] = field(default_factory=dict)
    """The keys that play some roles, where those are not the usual ones."""
    fixed: Mapping[str, str] = field(default_factory=dict)
    """Values that every event gets, by role."""
    id_prefix: str = ""

    @property
    def settings(self) -> list[object]:
        """With any of them changed, a follower reads again what it may have had to skip."""
        mappings = (sorted(mapping.items()) for mapping in (self.columns, self.fixed))
        return [self.id_prefix, *mappings, self.times.timezone, self.times.pattern]

    def fields_of(self, record: object, what: str = "record") -> Fields:
        if not isinstance(record, dict):
            raise BadEventError(f"{what} is not a JSON object")
        keys = _keys_by_role(tuple(record), tuple(self.columns.items()))
        return {role: record[key] for role, key in keys}

    def read(self, fields: Fields, derive_id: Callable[[], str]) -> list[Event]:
        """One event, or an impression and its click. Raise BadEventError."""
        fields = {**fields, **self.fixed}
        given_id = _read(fields, "id", _optional_id)
        event_id = (
            _read({"id": self.id_prefix + given_id}, "id", read_id) if given_id else derive_id()
        )
        kind = _read(fields, "type", _type_beside_click if "click" in fields else _type)
        event = Event(
            event_id,
            _read(fields, "time", self.times.read) / SECOND,
            kind,
            _read(fields, "user", _person),
            _read(fields, "visitor", _person),
            _read(fields, "platform", _platform),
            _read(fields, "slot", _name),
            _read(fields, "strategy", _name),
            _read(fields, "experiment", _name),
            _read(fields, "variant", _name),
            _read(fields, "request", _optional_id),
            _read(fields, "order", _optional_id),
            self._items(fields, kind),
        )
        events = [event]
        if kind == "impression" and _read(fields, "click", _was_clicked):
            clicked = msgspec.json.encode([event.id, event.items])
            click_id = blake2b(clicked, digest_size=16).hexdigest()
            events.append(msgspec.structs.replace(event, id=click_id, type="click"))
        if fault := fault_of(events[-1]):
            raise BadEventError(fault)
        return events

    def _items(self, fields: Fields, kind: EventType) -> tuple[EventItem, ...]:
        shop = _read(fields, "shop", _optional_id) or NO_SHOP
        if (entries := fields.get("items")) in (None, "", b""):
            return () if fields.get("item") in (None, "", b"") else (_item(fields, shop, kind),)
        if isinstance(entries, str | bytes):  # a cell, or a SQL column
            entries = decode(entries, "items")
        if not isinstance(entries, list):
            raise BadEventError("items is not a list")
        if len(entries) > MAX_ITEMS:
            raise BadEventError(f"items has more than {MAX_ITEMS}")
        each = ({**self.fields_of(entry, "an item"), **self.fixed} for entry in entries)
        return tuple(_item(entry, shop, kind) for entry in each)


def _item(fields: Fields, shop: str, kind: EventType) -> EventItem:
    ids = _read(fields, "item", read_id), _read(fields, "shop", _optional_id) or shop
    if kind not in OF_MONEY:
        return EventItem(*ids)
    return EventItem(
        *ids, _read(fields, "quantity", read_quantity), _read(fields, "amount", _amount)
    )


def _read(fields: Fields, role: str, convert: Callable[[str], _Value]) -> _Value:
    value = fields.get(role)
    try:
        if type(value) is not str:
            value = _as_text(value, role)
        return convert(value)
    except BadValueError as error:
        raise BadEventError(f"{role} {error}", repr(value)[:100] if value else "") from None


def _as_text(value: object, role: str) -> str:
    if value is None:
        return ""
    if isinstance(value, bytes):
        return decode_cell(value)
    if type(value) in (int, float) or (role == "click" and isinstance(value, bool)):
        return str(value)
    raise BadValueError("is neither text nor a number")


@lru_cache(maxsize=256)
def _keys_by_role(
    keys: tuple[str, ...], given: tuple[tuple[str, str], ...]
) -> list[tuple[str, str]]:
    spelled = {fold(key): key for key in reversed(keys)}
    found = {role: spelled.pop(fold(name), None) for role, name in given}
    for role in ROLES:
        usual = (spelled[name] for name in map(fold, role.usual_names) if name in spelled)
        found.setdefault(role.name, next(usual, None))
    return [(role, key) for role, key in found.items() if key is not None]


def _optional_id(text: str) -> str:
    return text and read_id(text)


_name = lru_cache(maxsize=1024)(_optional_id)


def _platform(text: str) -> str:
    return _name(text.strip().lower())


def _person(text: str) -> str:
    return "" if text.strip().lower() in _NOBODY else read_id(text)


def _amount(text: str) -> Decimal | None:
    return read_amount(text) if text.strip() else None


def _type(text: str) -> EventType:
    if (name := fold_event(text)) not in TYPES:
        raise BadValueError(f"is not one of {', '.join(TYPES)}" if name else "is missing")
    return name


def _type_beside_click(text: str) -> EventType:
    return _type(text or "impression")


def _was_clicked(text: str) -> bool:
    with suppress(BadValueError):
        if (clicks := read_quantity(_CLICK_WORDS.get(fold_event(text), text))) in (0, 1):
            return bool(clicks)
    raise BadValueError("is neither 0 nor 1")
