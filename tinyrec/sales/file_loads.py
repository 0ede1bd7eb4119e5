"""Load files of sales: read and judge all of them, and only then write."""

import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pyarrow as pa
from msgspec import Struct, field

from tinyrec.readers import advice
from tinyrec.readers.errors import InputError
from tinyrec.readers.event_names import WELL_KNOWN, EventChoice
from tinyrec.readers.inputs import FileRows, GivenFiles, InputFiles
from tinyrec.readers.layouts import Layout, disagreements
from tinyrec.readers.orders import id_names_orders
from tinyrec.readers.report import EXAMPLES_PER_REASON, Example, Finding, PieceReport, describe
from tinyrec.readers.sales import KIND, NOT_A_SALE, WITHOUT, SaleReader, Traits, WholeRefunds
from tinyrec.readers.times import SECOND
from tinyrec.sales.changes import Changes, find_changes
from tinyrec.sales.conflicts import in_words
from tinyrec.sales.families import OnConflict
from tinyrec.sales.keys import FIRST_VERSION_WITH_FACTS
from tinyrec.sales.older_sales import NO_OLDER_SALES
from tinyrec.sales.order_lines import OrderLine
from tinyrec.sales.recording import Recorder, WrongGuessError
from tinyrec.sales.retention import Retention
from tinyrec.sales.staging import Staging
from tinyrec.sales.windows import DAY, HOUR
from tinyrec.storage.database import load_log
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.versions import migrate, stored_version

_LINE_BITS = 40
_NAME_EVENTS = advice.NAME_EVENTS()


class LoadedSales(Struct, kw_only=True):
    records: int = 0
    sales: int = 0
    """Usable ones, whether new or not."""
    returns: int = 0
    units: int = 0
    first: datetime | None = None
    last: datetime | None = None
    added: int = 0
    """In a dry run, those that would be. So too for the next two."""
    taken_back: int = 0
    """Stored sales that the files call cancelled or refunded."""
    replaced: int = 0
    conflicts: Finding = field(default_factory=Finding)
    """Lines that contradict a stored sale, and were not used."""
    dry_run: bool = False
    load: int | None = None
    database: str = ""
    left_out: dict[str, int] = {}
    other_events: list[str] = []
    bad: dict[str, Finding] = {}
    doubts: dict[str, Finding] = {}
    hints: list[str] = []

    @property
    def known(self) -> int:
        return max(0, self.sales - self.added - self.replaced - self.conflicts.count)

    @property
    def summary(self) -> str:
        counts = {"taken back": self.taken_back, "replaced": self.replaced, "known": self.known}
        others = [f"{count:,} {what}" for what, count in counts.items() if count]
        return ", ".join([f"{self.added:,} added", *others])


def load_sales(
    files: GivenFiles,
    database: Database,
    id_prefix: str = "",
    on_conflict: OnConflict = OnConflict.KEEP,
    dry_run: bool = False,
    on_read: Callable[[pa.Table], None] = lambda _: None,
) -> LoadedSales:
    """A load that is cut short is finished by running it again.

    `on_read` is shown the rows as `SaleReader` gives them, some at a time.
    """
    with tempfile.TemporaryFile(prefix="tinyrec-sales-") as file, ThreadPoolExecutor(1) as thread:
        load = _Load(InputFiles(files, KIND), id_prefix, Staging(file, thread), on_read)
        load.read()
        recorder = Recorder(*load.minutes, on_conflict)
        (load.compare if dry_run else load.store)(database, recorder)
    load.loaded.dry_run, load.loaded.database = dry_run, database.place
    load.loaded.hints += load.hints()
    return load.loaded


def purge_after(
    loaded: LoadedSales, database: Database, retain_days: int | None, note: Callable[[str], None]
) -> None:
    newest_sale = loaded.last.timestamp() if loaded.last else 0
    if not loaded.dry_run and (purged := Retention(database, retain_days).purge(newest_sale)):
        note(f"Purged the detail of {purged:,} sales older than {retain_days} days.")


def read_order_lines(files: GivenFiles) -> Iterator[list[OrderLine]]:
    """What a load of the files into an empty database would store, some lines at a time."""
    with tempfile.TemporaryFile(prefix="tinyrec-sales-") as file, ThreadPoolExecutor(1) as thread:
        load = _Load(inputs := InputFiles(files, KIND), "", staging := Staging(file, thread))
        for name, layout in inputs.layouts.items():
            if layout.roles.isdisjoint(["user", "order"]) and not _id_is_order(layout):
                raise InputError(
                    f"{name}: no column for the order or its user, so nothing says which lines "
                    "were bought together. Map one, as in --order-columns order=NAME"
                )
        load.read()
        for line in describe(load.loaded.bad):
            files.note(line)
        for lines in staging.batches():
            yield find_changes(lines, None, NO_OLDER_SALES, OnConflict.KEEP).described


def _id_is_order(layout: Layout) -> bool:
    names, mapping = layout.mapping.names_of("id"), layout.mapping
    is_known = bool(mapping.export_title) and "order" not in layout.roles
    return bool(names) and (is_known or id_names_orders(names[0], "order" in layout.roles))


class _Load:
    def __init__(
        self,
        inputs: InputFiles,
        id_prefix: str,
        staging: Staging,
        on_read: Callable[[pa.Table], None] = lambda _: None,
    ) -> None:
        self._on_read = on_read
        self.loaded = LoadedSales()
        self.minutes = 1 << 40, 0
        """The first and the last."""
        self._inputs, self._id_prefix, self._staging = inputs, id_prefix, staging
        self._cancelled = self._without_id = self._purged = 0

    def read(self) -> None:
        inputs, loaded = self._inputs, self.loaded
        refunds = WholeRefunds(inputs.given.options.refund_events)
        inputs.tell_columns()
        rest = (
            rows._replace(batch=refunds.without(rows.batch))
            for rows in inputs.rows(self._events_of)
        )
        self._stage(rest)
        inputs.judge()
        report = inputs.report
        if refunds.orders:
            self._stage(self._refunded_lines(refunds))
        if unmatched := sorted(refunds.orders - refunds.matched):
            report.left_out["a refund of a whole order that these files lack"] = len(unmatched)
            loaded.hints.append(
                f"A refund that names no item, as of the order {unmatched[0]!r}, counts only if "
                "it is loaded together with the file that has its order."
            )
        is_own_log = not all(layout.mapping.export_title for layout in inputs.layouts.values())
        has_unknown = is_own_log and not WELL_KNOWN.issuperset(report.other_events)
        if not (loaded.sales - has_unknown * loaded.returns or self._cancelled):
            raise inputs.nothing_usable(_NAME_EVENTS, *loaded.hints)
        loaded.hints += [f"Events of unknown kinds were left out. {_NAME_EVENTS}"] * has_unknown
        if self._cancelled:
            report.left_out["cancelled, refunded or failed"] = self._cancelled
        loaded.records, loaded.left_out = report.records, report.left_out
        loaded.bad, loaded.doubts = report.bad, report.doubts
        loaded.other_events = report.other_events

    def compare(self, database: Database, recorder: Recorder) -> None:
        version = stored_version(database)
        for lines in self._batches("Comparing"):
            if version:
                with database.reading() as connection:
                    found = recorder.preview(connection, lines, version >= FIRST_VERSION_WITH_FACTS)
            else:
                found = [find_changes(lines, None, NO_OLDER_SALES, recorder.on_conflict)]
            for changes in found:
                self._count(changes)

    def store(self, database: Database, recorder: Recorder) -> None:
        migrate(database)
        with database.writing() as connection:
            self.loaded.load = load = load_log.begin(
                connection, "sales", self._inputs.given.logged_names
            )

        def write(lines: pa.Table, may_guess: bool) -> list[Changes]:
            with database.writing() as connection:
                found, rows = recorder.record(connection, lines, may_guess)
                load_log.record(connection, load, [rows])
            return found

        may_guess = True
        for lines in self._batches("Storing"):
            try:
                found = write(lines, may_guess)
            except WrongGuessError:
                found = write(lines, may_guess := False)
            for changes in found:
                self._count(changes)
        with database.writing() as connection:
            load_log.finish(connection, load, self.loaded.summary)

    def hints(self) -> list[str]:
        loaded, hints = self.loaded, disagreements(self._inputs.layouts, WITHOUT)
        if loaded.conflicts.count:
            hints.append(
                "The stored sales were kept where a line says otherwise, which is right if the "
                f"file is older. {advice.SETTLE_CONFLICTS()}"
            )
        if self._without_id and loaded.known:
            hints.append(
                "With no id, a row is known already if a stored sale has its time, shop, item and "
                "quantity. If these are other sales, as of a second till, "
                + advice.GIVE_ID_PREFIX()
            )
        if self._purged:
            hints.append(
                f"{self._purged:,} rows are as old as purged sales that an earlier release stored, "
                f"and were taken for those. {advice.ADD_CONFLICTS()}"
            )
        if not loaded.last:
            return hints
        minutes_ago, last = (time.time() - loaded.last.timestamp()) / 60, f"{loaded.last:%FT%RZ}"
        if minutes_ago < -HOUR / 4:
            hints.append(
                f"Sales run until {last}, and count only once their time comes. "
                + advice.CHECK_TIMEZONE()
            )
        elif minutes_ago > DAY:
            hints.append(advice.SEE_OLD_RANKS(time=last))
        return hints

    def _events_of(self, layout: Layout) -> EventChoice:
        options = self._inputs.given.options
        wanted = [*options.purchase_events, *options.refund_events]
        return EventChoice(wanted, NOT_A_SALE, unknown_too=layout.is_filtered_by("event"))

    def _refunded_lines(self, refunds: WholeRefunds) -> Iterator[FileRows]:
        """As if they were in files that come after all the others."""
        unused, files = PieceReport(path="", start=0), len(self._inputs.layouts)
        for batch, _, layout, number in self._inputs.rows(self._events_of):
            yield FileRows(refunds.cancelled_lines(batch), unused, layout, files + number)

    def _stage(self, rows: Iterator[FileRows]) -> None:
        for batch, report, layout, file_number in rows:
            if not len(batch.lines):
                continue
            export, refunds = layout.mapping.export, self._inputs.given.options.refund_events
            is_chosen = layout.is_filtered_by("status", "cancelled")
            reader = SaleReader(
                layout.cells,
                self._id_prefix,
                export,
                refunds,
                is_chosen,
                id_is_order=_id_is_order(layout),
            )
            self._tally(sales := reader.read(batch, report))
            self._on_read(sales)
            # A page that is loaded again sends its purchase again, so each event is a source.
            is_event = (sales["traits"].to_numpy() & Traits.BY_CONTENT == 0) & export.is_log
            self._staging.add(
                sales, (file_number << _LINE_BITS) + sales["line"].to_numpy() * is_event
            )

    def _tally(self, sales: pa.Table) -> None:
        usable = sales.select(["time", "quantity", "traits"]).filter(sales["usable"])
        times, quantities, traits = (column.to_numpy() for column in usable.columns)
        if not len(minutes := times // (60 * SECOND)):
            return
        first, last = self.minutes
        self.minutes = min(first, int(minutes.min())), max(last, int(minutes.max()))
        loaded, counts = self.loaded, traits & Traits.CANCELLED == 0
        self._cancelled += int((~counts).sum())
        self._without_id += int((traits & Traits.BY_CONTENT > 0).sum())
        loaded.sales += int(counts.sum())
        loaded.returns += int((quantities[counts] < 0).sum())
        loaded.units += int(quantities[counts].sum())
        if len(sold := minutes[counts]):
            ends = [datetime.fromtimestamp(60 * int(end), UTC) for end in (sold.min(), sold.max())]
            ends += filter(None, (loaded.first, loaded.last))
            loaded.first, loaded.last = min(ends), max(ends)

    def _batches(self, stage: str) -> Iterator[pa.Table]:
        progress = self._inputs.given.progress
        progress.begin(stage, self._staging.rows)
        for lines in self._staging.batches():
            yield lines
            progress.advance(len(lines))

    def _count(self, changes: Changes) -> None:
        loaded, names = self.loaded, list(self._inputs.layouts)
        added, taken_back, replaced = changes.counts()
        loaded.added += added
        loaded.taken_back += taken_back
        loaded.replaced += replaced
        self._purged += changes.purged
        firsts = sorted(changes.conflicts)[:EXAMPLES_PER_REASON]
        examples = (
            Example(names[(one.source >> _LINE_BITS) % len(names)], one.line, in_words(one))
            for one in firsts
        )
        loaded.conflicts.add(len(changes.conflicts), examples)
