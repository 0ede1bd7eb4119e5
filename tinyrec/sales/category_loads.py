"""Read a catalog's files, and store what they say."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pyarrow as pa
from msgspec import Struct

from tinyrec.readers import items, trees
from tinyrec.readers.column_notes import describe_mappings
from tinyrec.readers.columns import ColumnChoice
from tinyrec.readers.inputs import InputFiles
from tinyrec.readers.progress import Progress
from tinyrec.readers.report import Finding, Report
from tinyrec.sales.categories import CategoryTree, change_catalog
from tinyrec.storage.database.connections import Database

_STRAYS_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class CatalogFiles:
    paths: tuple[str, ...]
    columns: Mapping[str, str]
    tree: str | None
    tree_columns: Mapping[str, str]
    encoding: str | None
    max_bad: float
    min_share: float = 0
    """Of the stored items and of the stored tree, the share that the new ones must reach."""


class Cataloged(Struct, kw_only=True):
    """The counts are of the whole catalog as it now is."""

    items: int
    placements: int
    categories: int
    bad: dict[str, Finding]
    doubts: dict[str, Finding]
    hints: list[str]


def load_catalog(
    files: CatalogFiles,
    replace: bool,
    database: Database,
    progress: Progress,
    note: Callable[[str], None],
) -> Cataloged:
    """All or nothing."""
    placed, links, total = None, None, Report()
    if files.tree:
        links, report, mappings = trees.read_tree(
            files.tree, files.tree_columns, files.encoding, files.max_bad, progress
        )
        note("\n".join(mappings))
        total.add_findings(report)
    if files.paths:
        choice = ColumnChoice(items.PLACEMENT_ROLES, files.columns)
        inputs = InputFiles.find(files.paths, choice, files.encoding)
        note("\n".join(describe_mappings(inputs.layouts, {})))
        batches = inputs.batches(progress, "Reading the items")
        tables = [items.read_placements(batch, report) for _, batch, report in batches]
        total.add_findings(inputs.checked_report(files.max_bad, "item"))
        placed = pa.concat_tables(tables)
    catalog = change_catalog(database, placed, links, replace, files.min_share)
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
