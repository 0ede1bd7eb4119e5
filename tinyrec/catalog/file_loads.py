"""Store what files say of items or of categories, all or nothing, so that it can be undone."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import asdict, replace

from tinyrec.catalog import stored_catalog, undo
from tinyrec.catalog.categories import Categories
from tinyrec.catalog.product_files import OF_PLACEMENTS, ProductFiles
from tinyrec.catalog.products import forgotten
from tinyrec.catalog.schema import Schema
from tinyrec.catalog.updates import Rows, Updater
from tinyrec.readers import advice, trees
from tinyrec.readers.errors import BadValueError, InputError, check_share
from tinyrec.readers.inputs import GivenFiles
from tinyrec.readers.items import ShopCheck
from tinyrec.readers.products import one_currency
from tinyrec.readers.progress import Progress
from tinyrec.readers.report import Finding, Report
from tinyrec.storage.database import load_log
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.past_loads import Kind
from tinyrec.storage.database.versions import migrate

_STRAYS_SHOWN = 5


class LoadedItems(Struct, kw_only=True):
    records: int
    items: int
    """All that the catalog now has."""
    added: int
    changed: int
    removed: int
    unavailable: int
    """Of those in the files."""
    load: int | None
    database: str
    left_out: dict[str, int]
    bad: dict[str, Finding]
    doubts: dict[str, Finding]


class LoadedCategories(Struct, kw_only=True):
    """The counts are of the whole catalog as it now is."""

    items: int
    placements: int
    categories: int
    load: int | None
    database: str
    bad: dict[str, Finding]
    doubts: dict[str, Finding]
    hints: list[str]


class Load:
    """One load's transaction. It enters the log of loads at its first change."""

    def __init__(
        self, writer: stored_catalog.CatalogWriter, kind: Kind, names: Sequence[str]
    ) -> None:
        self.writer = writer
        self.updater = Updater(
            writer, None if kind == "categories" else int(time.time()), self._log
        )
        self.id: int | None = None
        self._unavailable = 0
        self._kind, self._names = kind, names

    def begin(self) -> int:
        self.id = self.id or load_log.begin(self.writer.connection, self._kind, self._names)
        return self.id

    def store(self, products: ProductFiles, progress: Progress, afresh: bool = False) -> None:
        def count_and_log(old: Rows, new: Rows) -> None:
            given = (one for key, one in new.items() if key in products and not one.alias_of)
            self._unavailable += sum(not one.is_available for one in given)
            self._log(old, new)

        progress.begin("Storing them", len(products))
        self.updater.advance, self.updater.on_change = progress.advance, count_and_log
        self.updater.apply(products, afresh)
        self.updater.on_change = self._log
        self.updater.reached |= products.skipped

    def settle(self, products: ProductFiles, currency: str, public: Sequence[str]) -> None:
        """Bring the schema in line with the files and with what the user says."""
        schema = products.settle_attributes(self.writer.state.schema).with_public(public)
        schema = replace(schema, currency=_currency(schema, currency, products.currencies))
        self.writer.state = replace(self.writer.state, schema=schema)

    def hide_unknown_items(self) -> None:
        """For files with all that is on sale. Old orders also name what has since been deleted."""
        if (schema := self.writer.state.schema).unknown_items is None:
            schema = replace(schema, unknown_items="hide")
            self.writer.state = replace(self.writer.state, schema=schema)
            load_log.record_texts(self.writer.connection, self.begin(), [undo.HIDES_UNKNOWN_ITEMS])

    def finish(self, summary: str) -> None:
        if self.id:
            load_log.finish(self.writer.connection, self.id, summary)

    def outcome(self, report: Report, database: Database) -> LoadedItems:
        return LoadedItems(
            records=report.records,
            items=self.writer.state.items,
            **asdict(self.writer.counts),
            unavailable=self._unavailable,
            load=self.id,
            database=database.place,
            left_out=report.left_out,
            bad=report.bad,
            doubts=report.doubts,
        )

    def _log(self, old: Rows, new: Rows) -> None:
        if old != new:
            changes = undo.changes_between(old, new)
            load_log.record_texts(self.writer.connection, self.begin(), changes)


@contextmanager
def loading(database: Database, kind: Kind, names: Sequence[str]) -> Iterator[Load]:
    migrate(database)
    with database.writing() as connection, stored_catalog.changing(connection) as writer:
        yield Load(writer, kind, names)


def load_items(
    files: GivenFiles,
    products: ProductFiles,
    database: Database,
    *,
    is_whole: bool = False,
    min_share: float = 0,
    currency: str = "",
    public: Sequence[str] = (),
) -> LoadedItems:
    """With `is_whole`, the catalog forgets what the files do not have."""
    with loading(database, "items", files.logged_names) as load:
        load.begin()
        load.settle(products, currency, public)
        had = _described(load) if is_whole else 0
        load.store(products, files.progress, afresh=is_whole)
        if is_whole:
            load.updater.change_others(products, forgotten)
            check_share(_described(load), had, min_share, "items with details", "the database")
        if products.has_shop_export or (is_whole and products.has_prices):
            load.hide_unknown_items()
        load.finish(str(load.writer.counts))
    return load.outcome(products.report, database)


def load_categories(
    files: GivenFiles,
    tree: GivenFiles,
    is_whole: bool,
    min_share: float,
    database: Database,
    check_shops: ShopCheck = lambda _: False,
) -> LoadedCategories:
    """The items or the tree may have no file, and then stay as they are.

    An item in the files leaves the categories that it had. With `is_whole`, every item does.
    """
    links, placed, total = None, None, Report()
    if tree.patterns:
        links, report = trees.read_tree(tree)
        total.add_findings(report)
        Categories(links, [])  # a cycle is refused before a new database is made
    if files.patterns:
        placed = ProductFiles(files, OF_PLACEMENTS, are_whole=True)
        total.add_findings(placed.report)
        if check_shops(placed.shops):
            placed.hold_in_every_shop()
    with loading(database, "categories", [*files.patterns, *tree.patterns]) as load:
        connection, where = load.writer.connection, "the stored catalog"
        had, old_links = _placements(load)[0], stored_catalog.read_tree(connection)
        load_id = load.begin()
        if placed:
            load.store(placed, files.progress)
            if is_whole:
                load.updater.change_others(placed, lambda one: replace(one, category=()))
        if links is not None:
            check_share(len(links), len(old_links), min_share, "rows of the tree", where)
            load.writer.write_tree(links)
            load_log.record_texts(connection, load_id, [undo.tree_change(old_links, links)])
        items, placements, names = _placements(load)
        check_share(items, had, min_share, "items in categories", where)
        categories = Categories(links := old_links if links is None else links, names)
        load.finish(f"now {items:,} items in {len(categories.labels):,} categories")
    return LoadedCategories(
        items=items,
        placements=placements,
        categories=len(categories.labels),
        load=load.id,
        database=database.place,
        bad=total.bad,
        doubts=total.doubts,
        hints=_hints(categories.strays) if links else [],
    )


def _described(load: Load) -> int:
    every = stored_catalog.read_all(load.writer.connection)
    return sum(one.added is not None and not one.is_withdrawn for some in every for one in some)


def _placements(load: Load) -> tuple[int, int, set[str]]:
    """How many items have categories, how many they have in all, and the names of those."""
    items, placements, names = 0, 0, set[str]()
    for some in stored_catalog.read_all(load.writer.connection):
        placed = [one.category for one in some if one.category and not one.has_copies]
        items, placements = items + len(placed), placements + sum(map(len, placed))
        names.update(*(one.category for one in some))
    return items, placements, names


def _currency(schema: Schema, given: str, in_files: set[str]) -> str:
    try:
        return one_currency(given or schema.currency, in_files)
    except BadValueError as error:
        raise InputError(
            f"the prices are {error}. Nothing has changed. {advice.CHANGE_CURRENCY()}"
        ) from None


def _hints(strays: list[str]) -> list[str]:
    shown = ", ".join(map(repr, strays[:_STRAYS_SHOWN]))
    added = f"Added categories that items have and the tree lacks ({len(strays):,}): {shown}"
    return [added] if strays else []
