"""The stored tree of categories, and where each item is placed in it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from msgspec import Struct

from tinyrec.readers import items, trees
from tinyrec.readers.errors import InputError, check_share
from tinyrec.readers.inputs import FileKind, GivenFiles, InputFiles
from tinyrec.readers.report import Finding, Report
from tinyrec.readers.trees import Link, join_path, links_along, split_path
from tinyrec.sales import blocks, ledger
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import sales_catalog, sales_state
from tinyrec.storage.database.versions import migrate

MAX_ANCESTORS = 1000
TOP = ""

_PLACEMENTS = pa.schema({"item": pa.string(), "category": pa.string()})
_TREE = pa.schema(dict.fromkeys(Link._fields, pa.string()))

_STRAYS_SHOWN = 5

_KIND = FileKind("item", "Reading the items", items.PLACEMENT_ROLES)


class Categories:
    def __init__(self, tree: Iterable[Link], used: Iterable[str]) -> None:
        """`used` are the names that items are placed under. Those not in the tree are added."""
        self.labels: dict[str, str] = {}
        self._parents: dict[str, set[str]] = {}
        for link in tree:
            self._link(link)
        self._by_label = _unique_labels(self.labels)
        self._steps = self._index_steps()
        self.strays = sorted(name for name in used if self.find(name) is None)
        for name in self.strays:
            self._add_stray(name)
        self._by_label = _unique_labels(self.labels) | self._by_label
        self._steps = self._index_steps() | self._steps
        self.lineages = self._trace_lineages()
        """Each category with all its ancestors. Parents come before their children."""
        self.children: dict[str, list[str]] = {}
        for category in sorted(self.labels):
            for parent in self._parents[category] or [TOP]:
                self.children.setdefault(parent, []).append(category)

    def find(self, name: str) -> str | None:
        """By its id, else by its path, else by a label that no other has."""
        if name in self.labels:
            return name
        return self._walk(split_path(name) if ">" in name else [name]) or self._by_label.get(name)

    def _walk(self, names: list[str]) -> str | None:
        category = TOP
        for name in names:
            if not (category := self._steps.get((category, name), TOP)):
                return None
        return category

    def _index_steps(self) -> dict[tuple[str, str], str]:
        """A child by its parent, and by its label or else its id."""
        edges = [(p, child) for child in self.labels for p in self._parents[child] or [TOP]]
        by_id = {(parent, child): child for parent, child in edges}
        return by_id | {(parent, self.labels[child]): child for parent, child in edges}

    def _add_stray(self, name: str) -> None:
        names = split_path(name)
        if len(names) == 1 or not all(names):
            self._link(Link(name, TOP, ""))
            return
        starts = (names[:depth] for depth in range(1, len(names)))
        known = {join_path(start): found for start in starts if (found := self._walk(start))}
        for link in links_along(name, known):
            if link.category not in known.values():
                self._link(link)

    def _link(self, link: Link) -> None:
        for category in filter(None, [link.category, link.parent]):
            self.labels.setdefault(category, category)
            self._parents.setdefault(category, set())
        if link.label:
            self.labels[link.category] = link.label
        if link.parent:
            self._parents[link.category].add(link.parent)

    def _trace_lineages(self) -> dict[str, tuple[str, ...]]:
        parents = {category: sorted(self._parents[category]) for category in sorted(self._parents)}
        try:
            order = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            cycle = " > ".join(map(repr, error.args[1]))
            raise InputError(f"the categories form a cycle: {cycle}") from None
        lineages: dict[str, tuple[str, ...]] = {}
        for category in order:
            above = dict.fromkeys(name for parent in parents[category] for name in lineages[parent])
            if len(above) > MAX_ANCESTORS:
                raise InputError(f"category {category!r} has more than {MAX_ANCESTORS:,} ancestors")
            lineages[category] = (*above, category)
        return lineages


def _unique_labels(labels: dict[str, str]) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    for category, label in labels.items():
        found[label] = None if label in found else category
    return found


@dataclass(frozen=True)
class CategoryTree:
    placements: pa.Table
    tree: list[Link]

    @cached_property
    def categories(self) -> Categories:
        return Categories(self.tree, pc.unique(self.placements["category"]).to_pylist())

    @property
    def item_count(self) -> int:
        return int(pc.count_distinct(self.placements["item"]).as_py())


def read_catalog(connection: sa.Connection) -> CategoryTree:
    tree = [Link(**row) for row in _read(connection, "tree", _TREE).to_pylist()]
    return CategoryTree(_read(connection, "placements", _PLACEMENTS), tree)


def change_catalog(
    database: Database,
    placements: pa.Table | None,
    tree: list[Link] | None,
    replace: bool,
    min_share: float,
) -> CategoryTree:
    """An item in `placements` leaves the categories it had. With `replace`, every item does."""
    Categories(tree or [], [])  # a cycle is refused before a new database is made
    migrate(database)
    with database.writing() as connection:
        state = ledger.read_state(connection, lock=True)
        old = read_catalog(connection)
        new = CategoryTree(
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


class Cataloged(Struct, kw_only=True):
    """The counts are of the whole catalog as it now is."""

    items: int
    placements: int
    categories: int
    bad: dict[str, Finding]
    doubts: dict[str, Finding]
    hints: list[str]


def load_catalog(
    files: GivenFiles, tree: GivenFiles, replace: bool, min_share: float, database: Database
) -> Cataloged:
    """All or nothing. The items or the tree may have no file, and then stay as they are."""
    placed, links, total = None, None, Report()
    if tree.patterns:
        links, report = trees.read_tree(tree)
        total.add_findings(report)
    if files.patterns:
        inputs = InputFiles(files, _KIND)
        placed = pa.concat_tables(
            [items.read_placements(batch, report) for _, batch, report in inputs.batches()]
        )
        total.add_findings(inputs.report)
    catalog = change_catalog(database, placed, links, replace, min_share)
    return Cataloged(
        items=catalog.item_count,
        placements=len(catalog.placements),
        categories=len(catalog.categories.labels),
        bad=total.bad,
        doubts=total.doubts,
        hints=_hints(catalog),
    )


def _hints(catalog: CategoryTree) -> list[str]:
    strays = catalog.categories.strays
    if not (strays and catalog.tree):
        return []
    shown = ", ".join(map(repr, strays[:_STRAYS_SHOWN]))
    return [f"Added categories that items have and the tree lacks ({len(strays):,}): {shown}"]
