"""Events as people write them, in JSON or in a row, to their plain form."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from hashlib import blake2b
from typing import Any, TypeVar

import msgspec

from hbase_schema.rows import NO_SHOP
from tinyrec.readers import event_names, roles
from tinyrec.readers.errors import BadValueError
from tinyrec.readers.event_names import fold_event, folded
from tinyrec.readers.events import (
    MAX_ITEMS,
    OF_MONEY,
    TYPES,
    Event,
    EventItem,
    EventType,
    fault_of,
    is_return,
)
from tinyrec.readers.quantities import FLAG_WORDS, NumberReader
from tinyrec.readers.roles import ColumnRole, fold
from tinyrec.readers.times import SECOND, TimeReader
from tinyrec.readers.values import decode_cell, read_id

ROLES = (
    roles.EVENT_ID,
    ColumnRole("time", ("time", *roles.TIME.usual_names), required=True),
    roles.EVENT_TYPE,
    roles.USER,
    ColumnRole("visitor", ("visitor_id", "visitor", "session_id", *roles.VISITOR.usual_names)),
    *(
        ColumnRole(name, (name,))
        for name in ("platform", "slot", "strategy", "experiment", "variant")
    ),
    ColumnRole("request", ("request_id",)),
    roles.ORDER,
    ColumnRole("items", ("items",)),
    roles.ITEM,
    roles.SHOP,
    roles.QUANTITY,
    roles.AMOUNT,
    ColumnRole("click", ("click", "clicked")),
)
SETTABLE = ("type", "platform", "slot", "strategy", "experiment", "variant", "shop")

OTHER_EVENT = "another kind of event"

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


class OtherEventError(BadEventError):
    """The record is sound, and is of nothing that is counted."""


def meanings_of(
    views: Iterable[str] = event_names.PRODUCT_VIEWS,
    clicks: Iterable[str] = (),
    carts: Iterable[str] = event_names.CARTS,
    purchases: Iterable[str] = event_names.PURCHASES,
) -> dict[str, str]:
    """The type of each of a shop's own events. A refund is an order whose lines are returns.

    The types' own names keep their meaning, even if a `--click` that is meant for builds has one.
    """
    lists = {"other": event_names.OTHERS, "refund": event_names.REFUNDS}
    lists |= {"view": (*views,), "cart": (*carts,), "order": (*purchases,), "click": (*clicks,)}
    named = {name: kind for kind, names in lists.items() for name in sorted(folded(names))}
    return {name: kind for name, kind in named.items() if name not in TYPES}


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
    meanings: Mapping[str, str] = field(default_factory=dict)
    """From `meanings_of`. Without them, only the types' own names are known."""
    leaves_unknown_out: bool = False
    """Otherwise, an event whose name means nothing is a bad record."""
    quantities: NumberReader = field(default_factory=NumberReader)
    amounts: NumberReader = field(default_factory=NumberReader)

    @property
    def settings(self) -> list[object]:
        """With any of them changed, a follower reads again what it may have had to skip."""
        mappings = (sorted(mapping.items()) for mapping in (self.columns, self.fixed))
        usual = [self.id_prefix, *mappings, self.times.timezone, self.times.pattern]
        own = [sorted(self.meanings.items())] if self.leaves_unknown_out else []
        return [*usual, *own, *([self.amounts.comma] if self.amounts != NumberReader() else [])]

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
        kind, name = self._type_of(fields)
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
        if kind in OF_MONEY:
            event = self._as_purchase(event, name, fields)
        events = [event]
        if kind == "impression" and _read(fields, "click", _was_clicked):
            clicked = msgspec.json.encode([event.id, event.items])
            click_id = blake2b(clicked, digest_size=16).hexdigest()
            events.append(msgspec.structs.replace(event, id=click_id, type="click"))
        if fault := fault_of(events[-1]):
            raise BadEventError(fault)
        return events

    def _type_of(self, fields: Fields) -> tuple[EventType, str]:
        """With the name that the record gives it."""
        name = _read(fields, "type", fold_event) or ("impression" if "click" in fields else "")
        meaning = self.meanings.get(name, name)
        if (kind := "order" if meaning == "refund" else meaning) in TYPES:
            return kind, name
        if not name:
            raise BadEventError("type is missing")
        if self.leaves_unknown_out or name in self.meanings:
            raise OtherEventError(OTHER_EVENT, name[:30])
        advice = "; name your own with --view, --click, --cart, --purchase" if self.meanings else ""
        raise BadEventError(f"type is not one of {', '.join(TYPES)}{advice}", repr(name[:100]))

    def _as_purchase(self, event: Event, name: str, fields: Fields) -> Event:
        """Under a shop's own name for it, it may lack its order, or be a refund."""
        if self.meanings.get(name) == "refund":
            if not event.items:
                raise OtherEventError("a refund that names no item")
            returns = (
                EventItem(i.itemid, i.shopid, -abs(i.quantity), i.amount and -abs(i.amount))
                for i in event.items
            )
            event = msgspec.structs.replace(event, items=tuple(returns))
        elif fields.get("is_void") == b"true" and not any(map(is_return, event.items)):
            raise OtherEventError("cancelled or not paid")
        if event.order_id or name in TYPES:
            return event
        purchase = msgspec.json.encode([event.userid, event.visitorid, event.time])
        return msgspec.structs.replace(event, order_id=blake2b(purchase, digest_size=8).hexdigest())

    def _items(self, fields: Fields, kind: EventType) -> tuple[EventItem, ...]:
        """`entries` are items whose values are by role already."""
        shop = _read(fields, "shop", _optional_id) or NO_SHOP
        if (entries := fields.get("entries", fields.get("items"))) in (None, "", b""):
            is_bare = fields.get("item") in (None, "", b"")
            return () if is_bare else (self._item(fields, shop, kind),)
        if isinstance(entries, str | bytes):  # a cell, or a SQL column
            entries = decode(entries, "items")
        if not isinstance(entries, list):
            raise BadEventError("items is not a list")
        if len(entries) > MAX_ITEMS:
            raise BadEventError(f"items has more than {MAX_ITEMS}")
        if "entries" not in fields:
            entries = [self.fields_of(entry, "an item") for entry in entries]
        return tuple(self._item({**entry, **self.fixed}, shop, kind) for entry in entries)

    def _item(self, fields: Fields, shop: str, kind: EventType) -> EventItem:
        ids = _read(fields, "item", read_id), _read(fields, "shop", _optional_id) or shop
        if kind not in OF_MONEY:
            return EventItem(*ids)
        quantity = _read(fields, "quantity", self.quantities.quantity)
        if (amount := _read(fields, "amount", self._amount)) is None:
            amount = (price := _read(fields, "price", self._amount)) and price * quantity
        return EventItem(*ids, quantity, amount)

    def _amount(self, text: str) -> Decimal | None:
        return self.amounts.amount(text) if text.strip() else None


def _read(fields: Fields, role: str, convert: Callable[[str], _Value]) -> _Value:
    value = fields.get(role)
    try:
        if type(value) is not str:
            value = _as_text(value, role)
        return convert(value)
    except BadValueError as error:
        shown = f"{repr(value)[:100]} {error.detail}".rstrip() if value else ""
        raise BadEventError(f"{role} {error}", shown) from None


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


def _was_clicked(text: str) -> bool:
    with suppress(BadValueError):
        if (clicks := NumberReader().quantity(_CLICK_WORDS.get(fold_event(text), text))) in (0, 1):
            return bool(clicks)
    raise BadValueError("is neither 0 nor 1")
