"""The stored catalog: the tree, and where each item is placed in it."""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from database.connections import Database
from database.tables import sales_catalog, sales_state
from database.versions import migrate
from readers.min_share import check_share
from readers.trees import Link
from sales_rank import blocks, ledger
from sales_rank.categories import Categories

_PLACEMENTS = pa.schema({"item": pa.string(), "category": pa.string()})
_TREE = pa.schema(dict.fromkeys(Link._fields, pa.string()))


@dataclass(frozen=True)
class Catalog:
    placements: pa.Table
    tree: list[Link]

    @cached_property
    def categories(self) -> Categories:
        return Categories(self.tree, pc.unique(self.placements["category"]).to_pylist())

    @property
    def item_count(self) -> int:
        return int(pc.count_distinct(self.placements["item"]).as_py())


def read_catalog(connection: sa.Connection) -> Catalog:
    tree = [Link(**row) for row in _read(connection, "tree", _TREE).to_pylist()]
    return Catalog(_read(connection, "placements", _PLACEMENTS), tree)


def change_catalog(
    database: Database,
    placements: pa.Table | None,
    tree: list[Link] | None,
    replace: bool,
    min_share: float,
) -> Catalog:
    """An item in `placements` leaves the categories it had. With `replace`, every item does."""
    Categories(tree or [], [])  # a cycle is refused before a new database is made
    migrate(database)
    with database.writing() as connection:
        state = ledger.read_state(connection, lock=True)
        old = read_catalog(connection)
        new = Catalog(
            old.placements if placements is None else _moved(old.placements, placements, replace),
            old.tree if tree is None else tree,
        )
        where = "the stored catalog"
        check_share(new.item_count, old.item_count, min_share, "items in categories", where)
        check_share(len(new.tree), len(old.tree), min_share, "rows of the tree", where)
        if new.categories and (new.tree != old.tree or not new.placements.equals(old.placements)):
            links = pa.Table.from_pylist([link._asdict() for link in new.tree], _TREE)
            _write(connection, {"placements": new.placements, "tree": links})
            connection.execute(sales_state.update().values(catalog=state.catalog + 1))
    return new


def _moved(old: pa.Table, given: pa.Table, replace: bool) -> pa.Table:
    kept = (
        old.slice(0, 0) if replace else old.filter(~pc.field("item").isin(given["item"].unique()))
    )
    placed = pa.concat_tables([kept, given.filter(pc.field("category") != "")])
    distinct = placed.group_by(_PLACEMENTS.names, use_threads=False).aggregate([])
    return distinct.sort_by([(name, "ascending") for name in _PLACEMENTS.names])


def _read(connection: sa.Connection, name: str, schema: pa.Schema) -> pa.Table:
    query = sa.select(sales_catalog.c.data).where(sales_catalog.c.name == name)
    parts = map(blocks.unpack, connection.scalars(query.order_by(sales_catalog.c.part)))
    return pa.concat_tables([schema.empty_table(), *parts]).combine_chunks()


def _write(connection: sa.Connection, tables: dict[str, pa.Table]) -> None:
    connection.execute(sales_catalog.delete())
    for name, table in tables.items():
        for part, rows in enumerate(blocks.cut(table)):
            row = {"name": name, "part": part, "data": blocks.pack(rows)}
            connection.execute(sales_catalog.insert(), row)
