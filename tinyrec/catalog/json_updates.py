"""Check and store the updates that a shop's server sends as JSON."""

import difflib
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.structs import asdict, replace

from tinyrec.catalog import attributes, stored_catalog
from tinyrec.catalog.item_records import ItemUpdate, Value
from tinyrec.catalog.products import BLANK, Key, Update
from tinyrec.catalog.schema import AttributeKind, Schema, attribute_name
from tinyrec.catalog.updates import Updater
from tinyrec.readers import products as reader
from tinyrec.readers.errors import BadValueError, InputError
from tinyrec.readers.quantities import MAX_QUANTITY, NumberReader
from tinyrec.readers.times import TimeReader
from tinyrec.readers.values import read_id
from tinyrec.serving.arguments import json_body
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.versions import migrate

_OTHER_NAMES = {"itemid": "item", "shopid": "shop"}
_NUMBERS = NumberReader()


def store_updates(body: bytes, database: Database, most: int) -> tuple[stored_catalog.Counts, int]:
    """All or nothing. Return what changed, and how many items there now are."""
    records = json_body(body, list[dict[str, Any]])
    if len(records) > most:
        raise InputError(f"a request may have {most:,} items")
    migrate(database)
    with database.writing() as connection, stored_catalog.changing(connection) as writer:
        checker = _Checker(writer.state.schema)
        updates: dict[Key, Update] = {}
        for number, record in enumerate(records):
            try:
                key, update = checker.update(record)
            except (InputError, msgspec.ValidationError) as error:
                raise InputError(f"item [{number}]: {error}. Nothing has changed") from None
            earlier = updates.get(key, {})
            updates[key] = earlier | update
            if "attributes" in earlier:
                updates[key]["attributes"] = earlier["attributes"] | update.get("attributes", {})
        writer.state = replace(writer.state, schema=checker.schema)
        Updater(writer, int(time.time())).apply(updates)
    return writer.counts, writer.state.items


class _Checker:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def update(self, record: dict[str, Any]) -> tuple[Key, Update]:
        record = {_OTHER_NAMES.get(name, name): value for name, value in record.items()}
        known = dict(self.schema.attributes)
        beside = {name: record.pop(name) for name in list(record) if name.casefold() in known}
        if unknown := sorted(record.keys() - ItemUpdate.__struct_fields__):
            names = [*ItemUpdate.__struct_fields__, *known]
            nearest = difflib.get_close_matches(unknown[0][:64], names, n=1)
            advice = f"The nearest is {nearest[0]}" if nearest else 'Put a new one in "attributes"'
            raise InputError(f"{unknown[0][:64]!r} is no field or attribute. {advice}")
        fields = asdict(msgspec.convert(record, ItemUpdate, strict=False))
        given = fields.pop("attributes") | msgspec.convert(beside, dict[str, Value | None])
        update: Update = {
            name: self._value(name, value) for name, value in fields.items() if value is not UNSET
        }
        if given:
            update["attributes"] = dict(map(self._attribute, given, given.values()))
        return (update.pop("shop") or "", update.pop("item")), update

    def _value(self, name: str, value: Any) -> object:
        if value in (None, "") and name != "item":
            return getattr(BLANK, name, None)
        if name.endswith("price") and isinstance(value, str):
            try:
                currency = reader.one_currency(self.schema.currency, reader.currencies_in([value]))
            except BadValueError as error:
                raise InputError(f"{name} is {error}") from None
            self.schema = replace(self.schema, currency=currency)
        try:
            return _READERS[name](value)
        except BadValueError as error:
            raise InputError(f"{name} {str(error).partition('; pass')[0]}") from None

    def _attribute(self, typed: str, value: Value | None) -> tuple[str, str]:
        name = attribute_name(typed)
        if value in (None, ""):
            return name, ""
        own: AttributeKind = (
            "flag" if isinstance(value, bool) else "text" if isinstance(value, str) else "number"
        )
        kind = dict(self.schema.attributes).get(name, own)
        self.schema = self.schema.with_attributes({name: kind})
        text = value if isinstance(value, str) else str(value).lower().removesuffix(".0")
        try:
            text = reader.text_of(text, reader.MAX_BYTES["title"])
            return name, attributes.stored(text, kind, _NUMBERS)
        except BadValueError as error:
            raise InputError(f"{name} {str(error).partition('; pass')[0]}") from None


def _address(name: str, text: str) -> str:
    address = reader.text_of(text, reader.MAX_BYTES[name])
    if not re.match(reader.address_pattern(name), address):
        raise BadValueError("starts with neither http://, https:// nor /")
    return address


def _each(values: object) -> list[str]:
    return list(map(str, values)) if isinstance(values, list) else [str(values)]


def _stock(count: int) -> int:
    if abs(count) > MAX_QUANTITY:
        raise BadValueError(f"is beyond {MAX_QUANTITY:,}")
    return count


_READERS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("item", "shop", "group"), lambda value: read_id(str(value))),
    **{n: partial(reader.text_of, max_bytes=reader.MAX_BYTES[n]) for n in ("title", "brand")},
    **{name: partial(_address, name) for name in ("picture", "link")},
    **dict.fromkeys(
        ("price", "old_price", "sale_price"), lambda value: reader.price_of(str(value), _NUMBERS)
    ),
    "description": reader.description_of,
    "category": lambda values: tuple(reader.categories_of(_each(values))),
    "tags": lambda values: tuple(reader.tags_of(_each(values))),
    "stock": _stock,
    "available": bool,
    "added": lambda value: reader.time_of(str(value), TimeReader()),
}
