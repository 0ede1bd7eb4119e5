"""The catalog in the database: a row for each item, numbered by the revision that last wrote it.

So a change writes only its own rows, and a mixer asks for those past the revision that it has.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import replace

from tinyrec.catalog.products import BLANK, EVERY_SHOP, Key, Product, decode, encode
from tinyrec.catalog.state import STATE, CatalogState, Moment
from tinyrec.catalog.words import own_words
from tinyrec.readers.errors import InputError
from tinyrec.readers.progress import Progress
from tinyrec.readers.trees import Link
from tinyrec.storage.database import bulk, documents
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.dialects import dialect_of
from tinyrec.storage.database.records import Document
from tinyrec.storage.database.tables import catalog_items, sales_state
from tinyrec.storage.database.versions import migrate, stored_version

MAX_ROWS = 2_000_000

_FIRST_VERSION = 7
_TREE = Document[Link]("category_tree", Link)
_READ_AT_ONCE = 5_000
_CHANGES_AT_ONCE = 1_000
_WRITTEN_AT_ONCE = 100  # of the longest, they still fit in MySQL's packet


class Counts(Struct):
    added: int = 0
    changed: int = 0
    removed: int = 0

    def __str__(self) -> str:
        return f"{self.added:,} added, {self.changed:,} changed, {self.removed:,} removed"


def read_moment(connection: sa.Connection) -> Moment:
    stamp, states = documents.read_in(connection, STATE)
    ledger = connection.scalar(sa.select(sales_state.c.ledger)) or ""
    return Moment(stamp, ledger, states[0] if states else CatalogState())


def read_state(database: Database) -> CatalogState:
    """A database that has no tables is not made."""
    if not stored_version(database):
        return CatalogState()
    migrate(database)
    with database.reading() as connection:
        return read_moment(connection).state


def read_tree(connection: sa.Connection) -> list[Link]:
    return documents.read_in(connection, _TREE)[1]


def read_items(connection: sa.Connection, itemids: Collection[str]) -> dict[Key, Product]:
    """With every shop's row of each."""
    rows = bulk.rows_with(connection, catalog_items.c.item, (one.encode() for one in itemids))
    return {product.key: product for *_, data in rows if data for product in [decode(data)]}


def read_families(connection: sa.Connection, keys: Collection[Key]) -> dict[Key, str]:
    """For each item, an id that all the variants of its product share. By default it is its own."""
    found = read_items(connection, {itemid for _, itemid in keys})
    found |= read_items(connection, {one.alias_of for one in found.values() if one.alias_of})

    def row_of(shopid: str, itemid: str) -> Product:
        return found.get((shopid, itemid)) or found.get((EVERY_SHOP, itemid)) or BLANK

    owners = {key: row_of(*key).alias_of or key[1] for key in keys}
    return {key: row_of(key[0], owner).group or owner for key, owner in owners.items()}


def read_all(connection: sa.Connection, by_id: bool = False) -> Iterator[list[Product]]:
    """Some at a time. `by_id` puts them in the order of their items, and then of their shops."""
    query = sa.select(catalog_items.c.data).order_by(*(catalog_items.primary_key if by_id else ()))
    with connection.scalars(query.execution_options(yield_per=_READ_AT_ONCE)) as rows:
        for some in rows.partitions():
            yield [decode(data) for data in some if data]


def read_changes(connection: sa.Connection, since: int) -> Iterator[list[bytes]]:
    """The encoded rows written after that revision. A removed item has only its ids."""
    columns = catalog_items.c
    query = sa.select(columns.shop, columns.item, columns.data).where(columns.revision > since)
    with connection.execute(query.execution_options(yield_per=_CHANGES_AT_ONCE)) as rows:
        for some in rows.partitions():
            yield [data or encode(Product(s.decode(), i.decode())) for s, i, data in some]


def read_aliases(database: Database) -> dict[str, str]:
    """The item that each SKU names, by `shop NUL sku`. Nothing is made or migrated."""
    if stored_version(database) < _FIRST_VERSION:
        return {}
    data = catalog_items.c.data
    with database.reading() as connection:
        query = sa.select(data).where(dialect_of(connection).contains(data, b'"alias_of"'))
        found = map(decode, connection.scalars(query))
        return {"\0".join(one.key): one.alias_of for one in found if one.alias_of}


def products_as_they_are(database: Database, progress: Progress) -> Iterator[list[Product]]:
    """Some at a time, by id, so that the order of their loads is no matter. Nothing is migrated."""
    if stored_version(database) < _FIRST_VERSION:
        return
    with database.reading() as connection:
        progress.begin("Reading the catalog", read_moment(connection).state.rows)
        yield from read_all(connection, by_id=True)


class CatalogWriter:
    """Makes one revision. An item with nothing but its ids is not in the catalog."""

    def __init__(self, connection: sa.Connection, state: CatalogState) -> None:
        self.connection = connection
        self.state = state
        self.counts = Counts()
        self._revision = state.revision + 1

    def write(self, old: Mapping[Key, Product], new: Mapping[Key, Product]) -> None:
        """`old` is what `read_items` gave. `new` has those keys, and perhaps more."""
        copied = {key[1] for key, one in new.items() if key[0] != EVERY_SHOP and not is_blank(one)}
        rows, state = [], self.state
        added = items = texts = 0
        for key, product in new.items():
            has_copies = key[0] == EVERY_SHOP and key[1] in copied and not is_blank(product)
            if product.has_copies != has_copies:
                product = replace(product, has_copies=has_copies)
            if product == (before := old.get(key) or Product(*key)):
                continue
            exists = not is_blank(product)
            rows.append(self._row(product, exists))
            added += exists - (key in old)
            texts += exists != (key in old) or product.texts != before.texts
            was, now = key in old and _is_counted(before), exists and _is_counted(product)
            items += now - was
            self.counts.added += now > was
            self.counts.removed += was > now
            self.counts.changed += was == now and key in old and not product.alias_of
            if product.category != before.category or product.alias_of != before.alias_of:
                state = replace(state, placed_at=self._revision)
        if state.rows + added > MAX_ROWS:
            raise InputError(f"a catalog may have {MAX_ROWS:,} items, counting variants' SKUs")
        self._put(rows)
        self.state = replace(
            state,
            revision=self._revision if rows else state.revision,
            rows=state.rows + added,
            items=state.items + items,
            rows_written=state.rows_written + len(rows),
            texts_written=state.texts_written + texts,
        )

    def write_tree(self, tree: list[Link]) -> None:
        with documents.changing(self.connection, _TREE) as links:
            if links != tree:
                links[:], revision = tree, self._revision
                self.state = replace(
                    self.state, revision=revision, placed_at=revision, tree_at=revision
                )

    def _row(self, product: Product, exists: bool) -> bulk.Row:
        words = own_words(product) if exists else b""
        ids = product.itemid.encode(), product.shopid.encode()
        return *ids, self._revision, words, encode(product) if exists else b""

    def _put(self, rows: list[bulk.Row]) -> None:
        if rows and self.connection.dialect.name == "sqlite":
            self.connection.exec_driver_sql("REPLACE INTO catalog_items VALUES (?,?,?,?,?)", rows)
            return
        left = iter(rows)
        while some := list(islice(left, _WRITTEN_AT_ONCE)):
            bulk.put(self.connection, catalog_items, some)


def is_blank(product: Product) -> bool:
    return product == Product(product.shopid, product.itemid, has_copies=product.has_copies)


def _is_counted(product: Product) -> bool:
    if product.alias_of or product.is_withdrawn:
        return False
    return product.added is not None or (product.stock, product.available) != (None, None)


@contextmanager
def changing(connection: sa.Connection) -> Iterator[CatalogWriter]:
    """As the first thing that a transaction does. Writers take turns."""
    with documents.changing(connection, STATE) as states:
        yield (writer := CatalogWriter(connection, states[0] if states else CatalogState()))
        states[:] = [replace(writer.state, transactions=writer.state.transactions + 1)]
