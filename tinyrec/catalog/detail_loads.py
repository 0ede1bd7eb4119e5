"""Read files of details, and store what they say."""

from collections.abc import Iterable, Iterator

import msgspec
import pyarrow as pa
import sqlalchemy as sa

from tinyrec.catalog.details import DETAILS, MAX_ITEMS, Details
from tinyrec.readers import items as reader
from tinyrec.readers.errors import InputError, check_share
from tinyrec.readers.inputs import GivenFiles, InputFiles
from tinyrec.readers.layouts import FileKind
from tinyrec.readers.report import Finding
from tinyrec.readers.values import Mask
from tinyrec.storage.database import documents, load_log
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.versions import migrate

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
    load: int
    database: str
    left_out: dict[str, int]
    bad: dict[str, Finding]
    doubts: dict[str, Finding]


def load_details(
    files: GivenFiles,
    replace: bool,
    min_share: float,
    database: Database,
    check_shops: reader.ShopCheck,
) -> LoadedDetails:
    """All or nothing. An item keeps the fields that the files have no column for."""
    inputs = InputFiles(files, _KIND)
    for path, layout in inputs.layouts.items():
        if layout.roles.isdisjoint(reader.FIELDS):
            raise InputError(
                f"{path}: has no title, picture or link. Map them, as in --columns title=NAME"
            )
    given: _Given = {}
    shops = reader.NamedShops()
    for batch, piece, layout, _ in inputs.usable_rows():
        details = reader.read_details(batch, piece)
        shops.add(details["shop"], layout)
        for row in details.to_pylist():
            # Shops' exports give a product's further variants rows of their own, mostly empty.
            fields = given.setdefault((row.pop("shop"), row.pop("item")), row)
            if fields is not row:
                fields |= {name: fields.get(name) or value for name, value in row.items()}
        _check_size(len(given))
    report = inputs.report
    if check_shops(shops):
        given = {("", itemid): fields for (_, itemid), fields in given.items()}
    files.progress.begin("Storing them", 1)
    migrate(database)
    with database.writing() as connection, documents.changing(connection, DETAILS) as records:
        old = {(details.shopid, details.itemid): details for details in records}
        new = {} if replace else dict(old)
        for key, fields in given.items():
            new[key] = msgspec.structs.replace(new.get(key) or Details(*key), **fields)
        _check_size(len(new))
        check_share(len(new), len(old), min_share, "items with details", "the database")
        records[:] = new.values()
        added, removed = len(new.keys() - old.keys()), len(old.keys() - new.keys())
        changed = sum(key in old and old[key] != new[key] for key in given)
        load = load_log.begin(connection, "items", files.patterns)
        summary = f"{added:,} added, {changed:,} changed, {removed:,} removed"
        load_log.record_texts(connection, load, _changes(old, new), summary)
    return LoadedDetails(
        records=report.records,
        items=len(new),
        added=added,
        changed=changed,
        removed=removed,
        load=load,
        database=database.place,
        left_out=report.left_out,
        bad=report.bad,
        doubts=report.doubts,
    )


def revert(connection: sa.Connection, changes: pa.Table) -> Mask:
    """For the log of loads."""
    touched = {key.rpartition("\0")[0] for key in changes["key"].to_pylist()}
    with documents.changing(connection, DETAILS) as records:
        held = {f"{details.shopid}\0{details.itemid}": details for details in records}
        values = _values(held[name] for name in touched & held.keys())
        left = load_log.revert_texts(values, changes)
        for name in sorted(touched):
            fields = [values.get(f"{name}\0{field}", "") for field in reader.FIELDS]
            if any(fields) or f"{name}\0itemid" in values:
                held[name] = Details(*name.split("\0"), *fields)
            else:
                held.pop(name, None)
        records[:] = held.values()
    return left


def _changes(
    old: dict[tuple[str, str], Details], new: dict[tuple[str, str], Details]
) -> Iterator[load_log.TextChange]:
    for key in old | new:
        if old.get(key) != new.get(key):
            before, after = (_values(filter(None, [side.get(key)])) for side in (old, new))
            yield from ((name, before.get(name), after.get(name)) for name in before | after)


def _values(records: Iterable[Details]) -> dict[str, str]:
    """Each field on its own, so that one load's titles can be undone under another's pictures."""
    return {
        f"{details.shopid}\0{details.itemid}\0{field}": value
        for details in records
        for field in ("itemid", *reader.FIELDS)
        if (value := getattr(details, field))
    }


def _check_size(items: int) -> None:
    if items > MAX_ITEMS:
        raise InputError(f"at most {MAX_ITEMS:,} items may have details, and this makes more")
