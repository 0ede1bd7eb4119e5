"""Read a catalog's files, and store what they say."""

import pyarrow as pa
from msgspec import Struct

from tinyrec.readers import items, trees
from tinyrec.readers.inputs import FileKind, GivenFiles, InputFiles
from tinyrec.readers.report import Finding, Report
from tinyrec.sales.categories import CategoryTree, change_catalog
from tinyrec.storage.database.connections import Database

_STRAYS_SHOWN = 5

_KIND = FileKind("item", "Reading the items", items.PLACEMENT_ROLES)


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
