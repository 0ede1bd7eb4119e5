"""One catalog, which takes in the items' details and the sales' categories."""

import secrets
import time
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
import pyarrow as pa
import sqlalchemy as sa
from alembic import op

from tinyrec.storage.database import arrow_blocks
from tinyrec.storage.database.migrations.table_defaults import BLOB, binary, create, numbers

revision = "7"
down_revision = "6"

_ROWS_AT_ONCE = 1000
_LINKS_IN_A_PART = 2048

_json = msgspec.json.encode


def upgrade() -> None:
    """MySQL commits at each change of a table, so each step can tell whether it has been done."""
    items = create(
        "catalog_items",
        binary("item", 128, key=True),
        binary("shop", 128, key=True),
        *numbers("revision"),
        sa.Column("words", BLOB, nullable=False),
        sa.Column("data", BLOB, nullable=False),
    )
    tables = sa.inspect(op.get_bind())
    if not tables.get_indexes("catalog_items"):
        op.create_index("catalog_items_by_revision", "catalog_items", ["revision"])
    if not _run("SELECT name FROM documents WHERE name = 'catalog'").all():
        now = int(time.time())
        _move_items(items, now)
        _rename_changes(now)
    _run("DELETE FROM document_parts WHERE name = 'details'")
    _run("DELETE FROM documents WHERE name = 'details'")
    op.drop_table("sales_catalog", if_exists=True)
    if "catalog" in (column["name"] for column in tables.get_columns("sales_state")):
        _run("ALTER TABLE sales_state DROP COLUMN catalog")


def _move_items(table: sa.Table, now: int) -> None:
    placed = defaultdict[str, list[str]](list)
    for row in _blocks("placements"):
        placed[row["item"]].append(row["category"])
    products: dict[tuple[str, str], dict[str, Any]] = {("", item): {} for item in placed}
    for part in _run("SELECT data FROM document_parts WHERE name = 'details'").scalars().all():
        for shop, item, *texts in msgspec.json.decode(zlib.decompress(part)):
            details = zip(("title", "picture", "link"), texts, strict=False)
            products[shop, item] = {name: text for name, text in details if text} | {"added": now}
    copied = {item for shop, item in products if shop}
    rows = []
    for (shop, item), fields in products.items():
        fields |= {"category": placed[item]} if item in placed else {}
        fields |= {"has_copies": True} if not shop and item in copied else {}
        data = _json({"shopid": shop, "itemid": item} | fields)
        ids = {"item": item.encode(), "shop": shop.encode(), "revision": 1}
        rows.append(ids | {"words": _words(f"{item} {fields.get('title', '')} "), "data": data})
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        op.get_bind().execute(table.insert(), rows[first : first + _ROWS_AT_ONCE])
    tree = [[row["category"], row["parent"], row["label"]] for row in _blocks("tree")]
    state = dict.fromkeys(("rows", "rows_written", "texts_written"), len(rows))
    state["items"] = sum("added" in fields for fields in products.values())
    state |= {"revision": 1, "placed_at": int(bool(placed or tree)), "tree_at": int(bool(tree))}
    _add_document("category_tree", tree)
    _add_document("catalog", [state] if rows or tree else [])


def _rename_changes(now: int) -> None:
    """So that the earlier loads of details and of categories can still be undone."""
    parts = _run(
        "SELECT load_id, part, kind FROM load_changes JOIN loads ON id = load_id "
        "WHERE kind IN ('items', 'categories')"
    ).all()
    shops_of = defaultdict[str, set[str]](lambda: {""})
    for shop, item in _run("SELECT shop, item FROM catalog_items") if parts else ():
        shops_of[item.decode()].add(shop.decode())
    which = "WHERE load_id = :load AND part = :part"
    for load, part, kind in parts:
        stored = _run(f"SELECT data FROM load_changes {which}", load=load, part=part).scalar_one()
        changes, renamed = arrow_blocks.unpack(stored), []
        for key, *values in zip(*changes.to_pydict().values(), strict=True):
            keys = [key]
            if kind == "categories" and key:
                keys = [f"{shop}\0{key}\0category" for shop in sorted(shops_of[key])]
                values = [text and _json(text.split("\0")).decode() for text in values]
            elif key.endswith("\0itemid"):
                keys = [key.removesuffix("itemid") + "added"]
                values = [text and str(now) for text in values]
            renamed += [(one, *values) for one in keys]
        data = arrow_blocks.pack(pa.table(list(zip(*renamed, strict=True)), changes.schema))
        _run(f"UPDATE load_changes SET data = :data {which}", data=data, load=load, part=part)


def _add_document(name: str, records: list[Any]) -> None:
    stamp = f"{secrets.token_hex(4)}.{secrets.token_hex(8)}" if records else ""
    _run("INSERT INTO documents VALUES (:name, :stamp)", name=name, stamp=stamp)
    for part, first in enumerate(range(0, len(records), _LINKS_IN_A_PART)):
        data = zlib.compress(_json(records[first : first + _LINKS_IN_A_PART]))
        _run("INSERT INTO document_parts VALUES (:name, :n, :data)", name=name, n=part, data=data)


def _blocks(name: str) -> Iterator[dict[str, str]]:
    query = "SELECT data FROM sales_catalog WHERE name = :name ORDER BY part"
    for data in _run(query, name=name).scalars().all():
        yield from arrow_blocks.unpack(data).to_pylist()


def _words(text: str) -> bytes:
    parts = unicodedata.normalize("NFKD", text)
    return "".join(part for part in parts if not "\u0300" <= part <= "\u036f").casefold().encode()


def _run(statement: str, **values: object) -> Any:
    return op.get_bind().execute(sa.text(statement), values)
