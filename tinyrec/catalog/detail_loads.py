"""Read files of details, and store what they say."""

from collections.abc import Callable, Mapping, Sequence

import msgspec

from tinyrec.catalog.details import DETAILS, MAX_ITEMS, Details
from tinyrec.readers import items as reader
from tinyrec.readers.column_notes import describe_mappings
from tinyrec.readers.columns import ColumnChoice
from tinyrec.readers.errors import InputError
from tinyrec.readers.inputs import InputFiles
from tinyrec.readers.min_share import check_share
from tinyrec.readers.progress import Progress
from tinyrec.readers.report import Finding
from tinyrec.storage.database import documents
from tinyrec.storage.database.connections import Database

_Given = dict[tuple[str, str], dict[str, str]]
"""By shop and item, the fields that the files have."""


class LoadedDetails(msgspec.Struct, kw_only=True):
    records: int
    items: int
    """All that now have details."""
    added: int
    changed: int
    removed: int
    bad: dict[str, Finding]
    doubts: dict[str, Finding]


def find_inputs(
    paths: Sequence[str],
    columns: Mapping[str, str],
    encoding: str | None,
    note: Callable[[str], None],
) -> InputFiles:
    inputs = InputFiles.find(paths, ColumnChoice(reader.DETAIL_ROLES, columns), encoding)
    for path, layout in inputs.layouts.items():
        if layout.roles.isdisjoint(reader.FIELDS):
            raise InputError(
                f"{path}: has no title, picture or link. Map them, as in --columns title=NAME"
            )
    note("\n".join(describe_mappings(inputs.layouts, reader.WITHOUT)))
    return inputs


def load_details(
    inputs: InputFiles,
    max_bad: float,
    replace: bool,
    min_share: float,
    database: Database,
    progress: Progress,
) -> LoadedDetails:
    """All or nothing. An item keeps the fields that the files have no column for."""
    given: _Given = {}
    for _, batch, piece in inputs.batches(progress, "Reading the items"):
        for row in reader.read_details(batch, piece).to_pylist():
            # Shops' exports give a product's further variants rows of their own, mostly empty.
            fields = given.setdefault((row.pop("shop"), row.pop("item")), row)
            if fields is not row:
                fields |= {name: fields.get(name) or value for name, value in row.items()}
        _check_size(len(given))
    report = inputs.checked_report(max_bad, "item")
    progress.begin("Storing them", 1)
    with documents.changing(database, DETAILS) as records:
        old = {(details.shopid, details.itemid): details for details in records}
        new = {} if replace else dict(old)
        for key, fields in given.items():
            new[key] = msgspec.structs.replace(new.get(key) or Details(*key), **fields)
        _check_size(len(new))
        check_share(len(new), len(old), min_share, "items with details", "the database")
        records[:] = new.values()
    return LoadedDetails(
        records=report.records,
        items=len(new),
        added=len(new.keys() - old.keys()),
        changed=sum(key in old and old[key] != new[key] for key in given),
        removed=len(old.keys() - new.keys()),
        bad=report.bad,
        doubts=report.doubts,
    )


def _check_size(items: int) -> None:
    if items > MAX_ITEMS:
        raise InputError(f"at most {MAX_ITEMS:,} items may have details, and this makes more")
