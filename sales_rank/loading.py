"""Load files of sales: read and judge all of them, and only then write."""

import tempfile
import time
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from database.connections import Database
from database.keys import count_new
from database.tables import sales_keys
from database.versions import migrate, stored_version
from readers.inputs import Inputs
from readers.mappings import disagreements
from readers.progress import Progress
from readers.report import Finding
from readers.sales import WITHOUT, read_sales
from readers.times import TimeReader
from sales_rank import ledger
from sales_rank.identity import joined_keys, with_digests
from sales_rank.staging import Staging
from sales_rank.windows import DAY, HOUR


class Loaded(Struct, kw_only=True):
    records: int = 0
    sales: int = 0
    """Usable ones, whether new or not."""
    returns: int = 0
    units: int = 0
    first: datetime | None = None
    last: datetime | None = None
    added: int = 0
    """In a dry run, those that would be."""
    dry_run: bool = False
    left_out: dict[str, int] = {}
    bad: dict[str, Finding] = {}
    doubts: dict[str, Finding] = {}
    hints: list[str] = []

    def count(self, sales: pa.Table) -> None:
        if not len(sales):
            return
        self.sales += len(sales)
        self.returns += pc.sum(pc.less(sales["quantity"], 0)).as_py()
        self.units += pc.sum(sales["quantity"]).as_py()
        span = pc.min_max(sales["minute"]).as_py()
        first, last = (datetime.fromtimestamp(60 * span[end], UTC) for end in ("min", "max"))
        self.first, self.last = min(first, self.first or first), max(last, self.last or last)


def load_sales(
    inputs: Inputs,
    times: TimeReader,
    max_bad: float,
    database: Database,
    progress: Progress,
    id_prefix: str = "",
    dry_run: bool = False,
) -> Loaded:
    """A load that is cut short is finished by running it again."""
    loaded = Loaded(dry_run=dry_run)
    with tempfile.TemporaryFile(prefix="tinyrec-sales-") as file:
        staging = Staging(file)
        for source, batch, piece_report in inputs.batches(progress, "Reading", whole=True):
            sales = with_digests(read_sales(batch, times, id_prefix, piece_report), source)
            staging.add(sales)
            loaded.count(sales.select(["minute", "quantity"]).filter(sales["usable"]))
        report = inputs.checked_report(max_bad, "sale")
        loaded.added = (_count_new if dry_run else _write)(staging, database, progress)
    loaded.records, loaded.left_out = report.records, report.left_out
    loaded.bad, loaded.doubts = report.bad, report.doubts
    loaded.hints = disagreements(inputs.layouts, WITHOUT) + _hints(loaded)
    return loaded


def _write(staging: Staging, database: Database, progress: Progress) -> int:
    migrate(database)
    progress.begin("Storing", staging.rows)
    added = 0
    for sales in staging.batches():
        with database.writing() as connection:
            added += len(ledger.append(connection, sales))
        progress.advance(len(sales))
    return added


def _count_new(staging: Staging, database: Database, progress: Progress) -> int:
    if not stored_version(database):
        return sum(map(len, staging.batches()))
    progress.begin("Comparing", staging.rows)
    new = 0
    for sales in staging.batches():
        with database.reading() as connection:
            new += count_new(connection, sales_keys, joined_keys(sales))
        progress.advance(len(sales))
    return new


def _hints(loaded: Loaded) -> list[str]:
    assert loaded.last
    minutes_ago, last = (time.time() - loaded.last.timestamp()) / 60, f"{loaded.last:%FT%RZ}"
    if minutes_ago < -HOUR / 4:
        return [f"Sales run until {last}, and count only once their time comes. Check --timezone."]
    if minutes_ago > DAY:
        return [f"All are over a day old. To see ranks as they were: tinyrec serve --now {last}"]
    return []
