"""Find items by their words or their id, for a person. `words.py` says what matches, and how well.

A mixer asks its index. A command has none, and reads through the database for the same answer.
"""

import heapq
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import sqlalchemy as sa

from tinyrec.catalog.attributes import value_of
from tinyrec.catalog.catalog import Catalog
from tinyrec.catalog.columns import ALIAS, SHARED, UNAVAILABLE, UNKNOWN, id_hash
from tinyrec.catalog.item_records import ItemRecord
from tinyrec.catalog.prices import prices_at
from tinyrec.catalog.products import EVERY_SHOP, Key, Product, decode
from tinyrec.catalog.schema import Schema
from tinyrec.catalog.stored_catalog import read_items, read_state
from tinyrec.catalog.words import LONGEST_TEXT, Rank, Words, searched_text
from tinyrec.ranking.sorting import Mask
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.dialects import dialect_of
from tinyrec.storage.database.tables import catalog_items

_READ_AT_ONCE = 5_000


def search(
    database: Database, text: str, limit: int, catalog: Catalog | None = None
) -> list[ItemRecord]:
    """An item with that very id comes first. `catalog` is used if it has the latest texts."""
    if not ((state := read_state(database)).rows and (words := Words(text)).each):
        return []
    with database.reading() as connection:
        if catalog and catalog.state.texts_written == state.texts_written:
            shown = map(catalog.shown, best_rows(catalog, words, limit))
            keys: list[Key] = [(one.shopid, one.itemid) for one in shown]
        else:
            best = heapq.nsmallest(limit, _stored_matches(connection, words))
            keys = [(shopid, itemid) for *_, itemid, shopid in best]
        stored = read_items(connection, {itemid for _, itemid in keys})
        with_that_id = read_items(connection, [text.strip()])
        found = [with_that_id[key] for key in sorted(with_that_id)]
        products = _with_products(connection, found + [stored[k] for k in keys if k in stored])
    return [_record(one, state.schema) for one in products[:limit]]


def best_rows(catalog: Catalog, words: Words, limit: int, shopid: str = "") -> list[int]:
    """With a shop, only its own rows and those of every shop."""
    allowed = _hold_in(catalog, shopid) if shopid else None
    return catalog.words.best(words, limit, catalog.shown, allowed)


def newest_rows(catalog: Catalog, limit: int, shopid: str = "") -> list[int]:
    """Of the catalog's latest few thousand, or else any of the shop's. Those on sale come first."""
    rows = catalog.newest()
    if shopid:
        holds = _hold_in(catalog, shopid)[: catalog.size]
        rows = rows[holds[rows]]
        rows = np.append(rows, np.setdiff1d(holds.nonzero()[0][-limit:], rows))
    rows = rows[catalog.flags[rows] & (ALIAS | UNKNOWN) == 0]
    on_sale_first = np.argsort(catalog.flags[rows] & UNAVAILABLE, kind="stable")
    return list(rows[on_sale_first[:limit]].tolist())


def look_up(database: Database, shopid: str, itemid: str) -> list[ItemRecord]:
    """With no shop, every shop's. A SKU gives its product."""
    if not (state := read_state(database)).rows:
        return []
    with database.reading() as connection:
        rows = read_items(connection, [itemid])
        own = rows.get((shopid, itemid)) or rows.get((EVERY_SHOP, itemid))
        found = list(filter(None, [own] if shopid else rows.values()))
        return [_record(one, state.schema) for one in _with_products(connection, found)]


def _hold_in(catalog: Catalog, shopid: str) -> Mask:
    is_own = catalog.columns["shop"] == np.uint64(id_hash(shopid))
    holds: Mask = is_own | (catalog.flags & SHARED != 0)
    return holds


def _stored_matches(connection: sa.Connection, words: Words) -> Iterator[Rank]:
    """The column `words` is an item's whole text, unless the item has SKUs or is one."""
    columns, has = catalog_items.c, dialect_of(connection).contains
    has_skus, is_sku = has(columns.data, b'"skus":'), has(columns.data, b'"alias_of":')
    data = sa.case((has_skus | is_sku, columns.data))
    query = sa.select(columns.words, columns.item, columns.shop, data)
    query = query.where(sa.and_(*(has(columns.words, word) for word in words.each)) | has_skus)
    with connection.execute(query.execution_options(yield_per=_READ_AT_ONCE)) as rows:
        for own, item, shop, packed in rows:
            if words.are_in(
                text := searched_text(decode(packed)) if packed else own[:LONGEST_TEXT]
            ):
                yield words.rank(text, item.decode(), shop.decode())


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
