"""Find items in the database by their words or their id, for a person."""

import re
import time
from datetime import UTC, datetime

import sqlalchemy as sa

from tinyrec.catalog.attributes import value_of
from tinyrec.catalog.item_records import ItemRecord
from tinyrec.catalog.prices import prices_at
from tinyrec.catalog.products import EVERY_SHOP, Product, decode
from tinyrec.catalog.schema import Schema
from tinyrec.catalog.stored_catalog import read_items, read_state, searchable
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import catalog_items

_MOST_WORDS = 16
_RANKED = 2000
"""Of more matches than this, those with the shortest titles are ranked."""


def search(database: Database, text: str, limit: int) -> list[ItemRecord]:
    """An item with that very id comes first, then whole words, then starts of words."""
    words = list(dict.fromkeys(searchable(text).split()))[:_MOST_WORDS]
    if not ((state := read_state(database)).rows and words):
        return []
    columns = catalog_items.c
    has_all = [sa.func.instr(columns.words, sa.literal(word, sa.LargeBinary)) > 0 for word in words]
    query = sa.select(columns.words, columns.data).where(*has_all)
    query = query.order_by(sa.func.length(columns.words), columns.item, columns.shop)
    with database.reading() as connection:
        rows = sorted(
            connection.execute(query.limit(_RANKED)), key=lambda row: _misfit(row[0], words)
        )
        found = [*read_items(connection, [text.strip()]).values(), *(decode(r[1]) for r in rows)]
        products = _with_products(connection, found)
    return [_record(one, state.schema) for one in products[:limit]]


def look_up(database: Database, shopid: str, itemid: str) -> list[ItemRecord]:
    """With no shop, every shop's. A SKU gives its product."""
    if not (state := read_state(database)).rows:
        return []
    with database.reading() as connection:
        rows = read_items(connection, [itemid])
        own = rows.get((shopid, itemid)) or rows.get((EVERY_SHOP, itemid))
        found = list(filter(None, [own] if shopid else rows.values()))
        return [_record(one, state.schema) for one in _with_products(connection, found)]


def _misfit(text: bytes, words: list[bytes]) -> int:
    spaced = b" %b " % re.sub(rb"[^\w\x80-\xff]", b" ", text)
    return sum((b" %b " % word not in spaced) + (b" %b" % word not in spaced) for word in words)


def _with_products(connection: sa.Connection, found: list[Product]) -> list[Product]:
    """Each SKU gives way to its product, and nothing comes twice."""
    owners = read_items(connection, {one.alias_of for one in found if one.alias_of})
    products = (owners.get((one.shopid, one.alias_of), one) for one in found)
    return list({one.key: one for one in products}.values())


def _record(one: Product, schema: Schema) -> ItemRecord:
    kinds, prices = dict(schema.attributes), prices_at(one, time.time())
    texts = ("shopid", "title", "picture", "link", "description", "brand", "group")
    return ItemRecord(
        itemid=one.itemid,
        **{name: getattr(one, name) or None for name in texts},
        category=one.category,
        tags=one.tags,
        price=prices["price"],
        old_price=prices["old_price"],
        stock=one.stock,
        available=one.is_available,
        withdrawn=one.is_withdrawn,
        added=None if one.added is None else datetime.fromtimestamp(one.added, UTC),
        skus=tuple(filter(None, one.skus)),
        attributes={n: value_of(text, kinds.get(n, "text")) for n, text in one.attributes.items()},
    )
