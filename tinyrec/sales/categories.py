"""The stored tree of categories, and where each item is placed in it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from msgspec import Struct

from tinyrec.readers import items, trees
from tinyrec.readers.errors import InputError, check_share
from tinyrec.readers.inputs import GivenFiles, InputFiles
from tinyrec.readers.layouts import FileKind
from tinyrec.readers.report import Finding, Report
from tinyrec.readers.trees import Link, join_path, links_along, split_path
from tinyrec.readers.values import Mask
from tinyrec.sales import ledger
from tinyrec.storage.database import arrow_blocks, load_log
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

    def as_texts(self) -> dict[str, str]:
        """Each item's categories, and under a key that no item has, the tree."""
        lists = self.placements.group_by("item", use_threads=False).aggregate(
            [("category", "list")]
        )
        joined = pc.binary_join(lists["category_list"], "\0").to_pylist()
        tree = {"": msgspec.json.encode(self.tree).decode()} if self.tree else {}
        return dict(zip(lists["item"].to_pylist(), joined, strict=True)) | tree

    @classmethod
    def from_texts(cls, texts: dict[str, str]) -> "CategoryTree":
        pairs = (
            (item, name) for item, names in texts.items() if item for name in names.split("\0")
        )
        rows = [{"item": item, "category": name} for item, name in sorted(pairs)]
        tree = msgspec.json.decode(texts.get("", "[]"), type=list[Link])
        return cls(pa.Table.from_pylist(rows, _PLACEMENTS), tree)


def read_catalog(connection: sa.Connection) -> CategoryTree:
    tree = [Link(**row) for row in _read(connection, "tree", _TREE).to_pylist()]
    return CategoryTree(_read(connection, "placements", _PLACEMENTS), tree)


def change_catalog(
    database: Database,
    placements: pa.Table | None,
    tree: list[Link] | None,
    replace: bool,
    min_share: float,
    files: Sequence[str],
) -> tuple[CategoryTree, int]:
    """Return the new catalog and the load's id.

    An item in `placements` leaves the categories it had. With `replace`, every item does.
    """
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
        _store(connection, state, old, new)
        before, after = old.as_texts(), new.as_texts()
        changes = ((key, before.get(key), after.get(key)) for key in before | after)
        load = load_log.begin(connection, "categories", files)
        summary = f"now {new.item_count:,} items in {len(new.categories.labels):,} categories"
        load_log.record_texts(connection, load, changes, summary)
    return new, load


def revert(connection: sa.Connection, changes: pa.Table) -> Mask:
    """For the log of loads."""
    state, old = ledger.read_state(connection, lock=True), read_catalog(connection)
    left = load_log.revert_texts(texts := old.as_texts(), changes)
    _store(connection, state, old, CategoryTree.from_texts(texts))
    return left


def _store(
    connection: sa.Connection, state: ledger.LedgerState, old: CategoryTree, new: CategoryTree
) -> None:
    if new.categories and (new.tree != old.tree or not new.placements.equals(old.placements)):
        links = pa.Table.from_pylist([link._asdict() for link in new.tree], _TREE)
        _write(connection, {"placements": new.placements, "tree": links})
        connection.execute(sales_state.update().values(catalog=state.catalog + 1))


def _moved(old: pa.Table, given: pa.Table, replace: bool) -> pa.Table:
    kept = (
        old.slice(0, 0) if replace else old.filter(~pc.field("item").isin(given["item"].unique()))
    )
    placed = pa.concat_tables([kept, given.filter(pc.field("category") != "")])
    distinct = placed.group_by(_PLACEMENTS.names, use_threads=False).aggregate([])
    return distinct.sort_by([(name, "ascending") for name in _PLACEMENTS.names])


def _read(connection: sa.Connection, name: str, schema: pa.Schema) -> pa.Table:
    query = sa.select(sales_catalog.c.data).where(sales_catalog.c.name == name)
    parts = map(arrow_blocks.unpack, connection.scalars(query.order_by(sales_catalog.c.part)))
    return pa.concat_tables([schema.empty_table(), *parts]).combine_chunks()


def _write(connection: sa.Connection, tables: dict[str, pa.Table]) -> None:
    connection.execute(sales_catalog.delete())
    for name, table in tables.items():
        for part, rows in enumerate(arrow_blocks.cut(table)):
            row = {"name": name, "part": part, "data": arrow_blocks.pack(rows)}
            connection.execute(sales_catalog.insert(), row)


class Cataloged(Struct, kw_only=True):
    """The counts are of the whole catalog as it now is."""

    items: int
    placements: int
    categories: int
    load: int
    database: str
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
            items.read_placements(batch, report, layout.mapping.export.lists_categories)
            for batch, report, layout, _ in inputs.usable_rows()
        )
        total.add_findings(inputs.report)
    paths = [*files.patterns, *tree.patterns]
    catalog, load = change_catalog(database, placed, links, replace, min_share, paths)
    return Cataloged(
        items=catalog.item_count,
        placements=len(catalog.placements),
        categories=len(catalog.categories.labels),
        load=load,
        database=database.place,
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
