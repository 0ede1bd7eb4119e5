"""An upload's load or its preview, and the report of either in the page's words."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from msgspec.structs import replace

from tinyrec.catalog import stored_catalog
from tinyrec.catalog.product_files import ProductFiles
from tinyrec.catalog.products import BLANK, EVERY_SHOP, Key, Product
from tinyrec.catalog.schema import attribute_name
from tinyrec.events.uploaded_orders import RecentOrders, count_orders, first_event_time
from tinyrec.readers import products as product_reader
from tinyrec.readers import sales as sale_reader
from tinyrec.readers.advice import reworded
from tinyrec.readers.columns import ColumnMapping, MissingColumnError
from tinyrec.readers.errors import (
    DEFAULT_MAX_BAD,
    DEFAULT_MIN_SHARE,
    InputError,
    NothingUsableError,
)
from tinyrec.readers.exports import BY_TITLE
from tinyrec.readers.inputs import InputFiles
from tinyrec.readers.layouts import ReadOptions
from tinyrec.readers.orders import NO_PRICE, PRICE_UNITS
from tinyrec.readers.progress import Progress
from tinyrec.readers.report import Report
from tinyrec.readers.roles import LABELS, ColumnRole, fold
from tinyrec.readers.times import SECOND
from tinyrec.readers.uploaded_files import UploadedFiles
from tinyrec.rules.stored_rules import read_rulebook
from tinyrec.sales.families import OnConflict
from tinyrec.sales.file_loads import load_sales, purge_after
from tinyrec.serving.arguments import invalid
from tinyrec.storage.database import bulk
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import catalog_items
from tinyrec.storage.database.urls import SqliteUrl
from tinyrec.storage.database.versions import migrate
from tinyrec_app.cli import values
from tinyrec_app.console.upload_messages import (
    FileGroup,
    Job,
    Kind,
    OrderCounts,
    ProductCounts,
    RoleColumns,
    SampleProduct,
    SampleSale,
    UploadReport,
    UploadSettings,
)
from tinyrec_app.product_loads import ProductLoad, update_copy

_ROWS_SHOWN = 6
_COPIED_AT_ONCE = 5_000
_ROLES = {"products": product_reader.ROLES, "orders": sale_reader.ROLES}
_NOT_OF_PRODUCTS = (
    "This is an export of orders or events, and not of products. Check each column before you load."
)
_HIDES_UNKNOWN_ITEMS = (
    "From this load on, lists show only products that are in the catalog. An id that only old "
    "orders or visits name is left out."
)
_KEEPS_THE_REST = "The catalog's other products stay as they are."


class Upload:
    def __init__(
        self,
        job: Job,
        files: Sequence[tuple[str, bytes]],
        settings: UploadSettings,
        database: Database,
        progress: Progress,
    ) -> None:
        self._job, self._settings, self._database = job, settings, database
        self._uploaded = UploadedFiles(Path(job.folder), files, has_form=True)
        self._report = UploadReport()
        self._inputs: InputFiles | None = None
        self._files = dataclasses.replace(
            self._uploaded.files,
            options=_read_options(settings),
            max_bad=1 if settings.allows_many_bad else DEFAULT_MAX_BAD,
            progress=progress,
            note=self._report.notes.append,
            on_columns=self._see_columns,
        )

    def run(self, kind: Kind, is_preview: bool) -> UploadReport:
        """A load that cannot be done raises InputError. Its preview has a `problem`."""
        report, roles, uploaded = self._report, _ROLES[kind], self._uploaded
        if unknown := self._settings.columns.keys() - {role.name for role in roles}:
            raise invalid(f"{min(unknown)[:64]!r} is not a role of a file of {kind}")
        self._files.progress.begin("Finding the columns", 0)
        try:
            (self._load_products if kind == "products" else self._load_orders)(is_preview)
        except InputError as error:
            if not is_preview:
                raise InputError(uploaded.worded(str(error))) from None
            # Its indented lines list the bad records, which the report has in full.
            lines = [line for line in str(error).split("\n") if not line.startswith(" ")]
            report.problem = uploaded.worded(self._cure_of_bad_rows(error) or "\n".join(lines))
            if isinstance(error, NothingUsableError) and not self._records:
                report.problem += ": there are no rows of data"
            if isinstance(error, MissingColumnError) and error.names:
                report.groups = [_group("", 1, error.names, error.found, roles)]
        if self._inputs:
            self._describe_columns(self._inputs, roles)
            self._describe_records(self._inputs.report)
        if kind == "products":
            self._offer_attributes()
            exports = (BY_TITLE[group.export] for group in report.groups)
            report.notes += [_NOT_OF_PRODUCTS for export in exports if "time" in export.columns]
        report.notes = list(dict.fromkeys(map(uploaded.worded, report.notes)))
        report.advised, report.asked_roles = sorted(uploaded.settings), sorted(uploaded.roles)
        return report

    @property
    def _records(self) -> int:
        return self._inputs.report.records if self._inputs else 0

    def _cure_of_bad_rows(self, error: InputError) -> str:
        """Where rows stop the load and a setting would read most of them, it leads the message."""
        if not (self._inputs and (read := self._inputs.report).bad):
            return ""
        is_too_many = read.bad_records > self._files.max_bad * read.records
        reason, finding = max(read.bad.items(), key=lambda entry: entry[1].count)
        is_curable = "; " in reason and reworded(reason, has_form=True).settings
        if not (is_curable and (is_too_many or isinstance(error, NothingUsableError))):
            return ""
        cause, _, cure = self._uploaded.worded(reason).rpartition("; ")
        rows = f"{finding.count:,} of {read.records:,} rows"
        return f"{cure[0].upper()}{cure[1:]}. In {rows}, {cause}"

    def _see_columns(self, inputs: InputFiles) -> None:
        self._inputs = inputs

    def _load_products(self, is_preview: bool) -> None:
        settings, files, database = self._settings, self._files, self._database
        how = ProductLoad(
            store_url=self._job.store_url,
            is_whole=settings.is_whole,
            min_share=0 if settings.allows_shrinking else DEFAULT_MIN_SHARE,
            attributes=dict.fromkeys(settings.attributes),
            new_shops=settings.new_shops,
            currency=_checked("Currency", values.currency, settings.currency),
        )
        products = how.read(files, database)
        before = stored_catalog.read_state(database)
        with self._database_to_change(is_preview) as target:
            loaded = how.store(files, products, target)
            after = stored_catalog.read_state(target).schema
            sample = _sample_products(products, target)
        if not is_preview:
            self._report.load = loaded.load
            update_copy(database, files.progress, self._job.copies)
        if after.unknown_items != before.schema.unknown_items:
            keeps_others = before.items and not settings.is_whole
            self._report.notes.append(
                f"{_KEEPS_THE_REST} {_HIDES_UNKNOWN_ITEMS}"
                if keeps_others
                else _HIDES_UNKNOWN_ITEMS
            )
        counts = loaded.added, loaded.changed, loaded.removed, loaded.unavailable, loaded.items
        self._report.products = ProductCounts(*counts, after.currency, sample)

    @contextmanager
    def _database_to_change(self, is_preview: bool) -> Iterator[Database]:
        """A preview is the same load into a copy of the catalog, so it locks no writer out."""
        if not is_preview:
            yield self._database
            return
        with closing(Database(SqliteUrl(Path(self._job.folder, "preview.db")))) as copy:
            _copy_catalog(self._database, copy, self._files.progress)
            yield copy

    def _load_orders(self, is_preview: bool) -> None:
        settings, report, rows = self._settings, self._report, list[dict[str, Any]]()

        experiments = read_rulebook(self._database).experiments.values()
        starts = [
            int(one.started_at.timestamp()) * SECOND for one in experiments if not one.stopped_at
        ]
        since = min(filter(None, [first_event_time(self._database), *starts]), default=None)
        recent = RecentOrders(since)

        def on_read(sales: pa.Table) -> None:
            recent.take(sales)
            if room := _ROWS_SHOWN - len(rows):
                rows.extend(sales.filter(sales["usable"]).slice(0, room).to_pylist())

        prefix = _checked("Name of this source", values.id_prefix, settings.id_prefix)
        on_conflict = OnConflict(settings.conflicts)
        loaded = load_sales(self._files, self._database, prefix, on_conflict, is_preview, on_read)
        purge_after(loaded, self._database, self._job.retain_days, report.notes.append)
        report.load = loaded.load
        report.notes += loaded.hints
        if loaded.conflicts.count:
            [report.conflicts] = self._uploaded.worded_findings({"": loaded.conflicts}).values()
        counts = loaded.added, loaded.known, loaded.replaced, loaded.taken_back, loaded.returns
        sample = _sample_sales(rows, self._database)
        asked = settings.counts_in_results
        is_counted = bool(starts) if asked is None else asked
        orders = self._count_in_results(recent, is_counted and not is_preview)
        report.orders = OrderCounts(*counts, loaded.first, loaded.last, sample, orders, is_counted)

    def _count_in_results(self, recent: RecentOrders, stores: bool) -> int:
        """Return how many orders that concerns."""
        assert self._inputs
        events = recent.uncounted(self._database, self._inputs)
        if stores:
            count_orders(events, self._database, self._files.progress)
        if recent.lines_without_order:
            self._report.notes.append(
                "Rows with no order number count in neither Results nor experiments. Recent rows "
                f"that have none: {recent.lines_without_order:,}."
            )
        return len({event.order_id for event in events})

    def _describe_columns(self, inputs: InputFiles, roles: Sequence[ColumnRole]) -> None:
        groups: dict[str, FileGroup] = {}
        for name, layout in inputs.layouts.items():
            group = _group(self._uploaded.named(name), 0, layout.shape.names, layout.mapping, roles)
            group = groups.get(key := repr((group.export, group.roles)), group)
            columns = list(dict.fromkeys([*group.columns, *layout.shape.names]))
            groups[key] = replace(group, files=group.files + 1, columns=columns)
            self._report.notes += layout.notes
        self._report.groups = list(groups.values())

    def _describe_records(self, read: Report) -> None:
        report, uploaded = self._report, self._uploaded
        report.records = read.records
        report.left_out = {uploaded.worded(why): count for why, count in read.left_out.items()}
        report.bad, report.doubts = map(uploaded.worded_findings, (read.bad, read.doubts))

    def _offer_attributes(self) -> None:
        report = self._report
        used = {name for group in report.groups for one in group.roles for name in one.columns}
        for layout in self._inputs.layouts.values() if self._inputs else ():
            used.update(layout.mapping.names_of(*(r.name for r in product_reader.ROLES_OF_EXPORTS)))
        known = dict(stored_catalog.read_state(self._database).schema.attributes)
        for name in dict.fromkeys(name for group in report.groups for name in group.columns):
            with suppress(InputError):  # it cannot name an attribute
                is_known = attribute_name(name) in known
                if name not in used and fold(name):
                    report.spare_columns.append(name)
                    report.known_attributes += [name] * is_known


def _read_options(settings: UploadSettings) -> ReadOptions:
    usual = ReadOptions()
    return ReadOptions(
        columns=settings.columns,
        encoding=_checked("Encoding", values.encoding, settings.encoding) or None,
        timezone=_checked("Time zone", values.timezone, settings.timezone),
        date_order=settings.date_order,
        decimal_mark=settings.decimal_mark or None,
        purchase_events=settings.purchase_events or usual.purchase_events,
        refund_events=settings.refund_events or usual.refund_events,
    )


def _checked(label: str, parse: Callable[[str], str], text: str) -> str:
    try:
        return text and parse(text)
    except ValueError as error:
        raise invalid(f"“{label}”: {error}") from None


def _group(
    first: str, files: int, names: Sequence[str], found: ColumnMapping, roles: Sequence[ColumnRole]
) -> FileGroup:
    """Of a log's many names for one role, it gives those that the file has."""
    described = []
    for role in roles:
        # An export's count of stock has a role of its own, since more decides what can be bought.
        given = found.names_of(role.name) or found.names_of("count" if role.name == "stock" else "")
        columns = [name for name in given if name in names] or given[:1]
        if role.name == "time" and columns and not found.sources["time"].joiner:
            del columns[1:]  # a second would be shown as the time of day
        described.append(RoleColumns(role.name, LABELS[role.name], role.required, columns))
    return FileGroup(first, files, found.export_title, list(names), described)


def _copy_catalog(source: Database, target: Database, progress: Progress) -> None:
    migrate(target)
    if not stored_catalog.read_state(source).transactions:
        return
    with source.reading() as old, target.writing() as new, stored_catalog.changing(new) as writer:
        writer.state = stored_catalog.read_moment(old).state
        progress.begin("Reading the catalog", writer.state.rows)
        every = sa.select(catalog_items).execution_options(yield_per=_COPIED_AT_ONCE)
        for rows in old.execute(every).partitions():
            bulk.put(new, catalog_items, list(map(tuple, rows)))
            progress.advance(len(rows))


def _sample_products(products: ProductFiles, database: Database) -> list[SampleProduct]:
    """The files' first products, as the catalog now has them."""
    found = {one.key: one for one in _products_of(list(islice(products, _ROWS_SHOWN)), database)}
    return [
        SampleProduct(
            *one.key,
            one.title,
            one.picture,
            one.brand,
            one.category,
            one.price,
            one.old_price,
            one.stock,
            one.is_available,
            one.attributes,
        )
        for one in found.values()
        if one is not BLANK
    ]


def _sample_sales(rows: list[dict[str, Any]], database: Database) -> list[SampleSale]:
    products = _products_of([(row["shop"], row["item"]) for row in rows], database)
    return [
        SampleSale(
            row["line"],
            datetime.fromtimestamp(row["time"] // SECOND, UTC),
            row["shop"],
            row["item"],
            product.title,
            product.picture,
            row["quantity"],
            None if row["price"] == NO_PRICE else row["price"] / PRICE_UNITS,
            row["order"],
            row["buyer"],
            bool(row["traits"] & sale_reader.Traits.CANCELLED),
        )
        for row, product in zip(rows, products, strict=True)
    ]


def _products_of(keys: list[Key], database: Database) -> list[Product]:
    """A SKU gives its product, and an item that the catalog lacks gives BLANK."""
    if not stored_catalog.read_state(database).rows:
        return [BLANK] * len(keys)
    with database.reading() as connection:
        found = stored_catalog.read_items(connection, {itemid for _, itemid in keys})
        owners = {one.alias_of for one in found.values() if one.alias_of}
        found |= stored_catalog.read_items(connection, owners)

    def row_of(shopid: str, itemid: str) -> Product:
        return found.get((shopid, itemid)) or found.get((EVERY_SHOP, itemid)) or BLANK

    return [row_of(shopid, row_of(shopid, itemid).alias_of or itemid) for shopid, itemid in keys]
