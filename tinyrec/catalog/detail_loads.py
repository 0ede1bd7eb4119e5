"""Read files of details, and store what they say."""

import msgspec

from tinyrec.catalog.details import DETAILS, MAX_ITEMS, Details
from tinyrec.readers import items as reader
from tinyrec.readers.errors import InputError, check_share
from tinyrec.readers.inputs import FileKind, GivenFiles, InputFiles
from tinyrec.readers.report import Finding
from tinyrec.storage.database import documents
from tinyrec.storage.database.connections import Database

_KIND = FileKind("item", "Reading the items", reader.DETAIL_ROLES, reader.WITHOUT)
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


def load_details(
    files: GivenFiles, replace: bool, min_share: float, database: Database
) -> LoadedDetails:
    """All or nothing. An item keeps the fields that the files have no column for."""
    inputs = InputFiles(files, _KIND)
    for path, layout in inputs.layouts.items():
        if layout.roles.isdisjoint(reader.FIELDS):
            raise InputError(
                f"{path}: has no title, picture or link. Map them, as in --columns title=NAME"
            )
    given: _Given = {}
    for _, batch, piece in inputs.batches():
        for row in reader.read_details(batch, piece).to_pylist():
            # Shops' exports give a product's further variants rows of their own, mostly empty.
            fields = given.setdefault((row.pop("shop"), row.pop("item")), row)
            if fields is not row:
                fields |= {name: fields.get(name) or value for name, value in row.items()}
        _check_size(len(given))
    report = inputs.report
    files.progress.begin("Storing them", 1)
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
