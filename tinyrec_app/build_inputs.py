"""What a build reads: logs, order files and the database, and the record that it keeps of them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

from hbase_schema.rows import CLICKS
from mapreduce.clicks.job import ClickJob, GivenFile, Inputs
from mapreduce.clicks.outputs import needs_products
from mapreduce.hadoop import files
from mapreduce.products import PRODUCTS
from tinyrec.readers.errors import InputError
from tinyrec.readers.files import find_files
from tinyrec.readers.inputs import GivenFiles
from tinyrec.readers.layouts import ReadOptions
from tinyrec.readers.prepared_logs import PreparedLog
from tinyrec.readers.progress import Progress
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.urls import Url, is_absent
from tinyrec.storage.stores.store import Store

if TYPE_CHECKING:
    from tinyrec.storage.database.connections import Database

MOST_FILES_RECORDED = 2000
"""Servers read the record twice a second."""
_CHECKED_BYTES = 4096


@dataclass(frozen=True)
class BuildInputs:
    logs: Sequence[str] = ()
    orders: Sequence[str] = ()
    order_options: ReadOptions = field(default_factory=ReadOptions)
    stored: Url | None = None
    """The database, if its events and orders are to be built."""
    catalog: Url | None = None
    """The database, if its products' texts may be learned from."""

    def prepare(
        self, folder: Path, max_bad: float, progress: Progress, note: Callable[[str], None]
    ) -> tuple[list[str], tuple[int, ...]]:
        """Write all but the logs into the folder. Also return how far the database had come."""
        if not (self.orders or self.stored):
            return [], ()
        from tinyrec.events.backfill import backfill  # SQL is slow to import
        from tinyrec.people import build_input
        from tinyrec.sales.file_loads import read_order_lines

        log, position = PreparedLog(folder), tuple[int, ...]()
        with ExitStack() as stack:
            if database := _if_it_has_tables(self.stored, stack) if self.stored else None:
                backfill(database, progress)
                position = build_input.stored_position(database.url)
                build_input.write_events(database, log, progress)
            given = GivenFiles(self.orders, self.order_options, max_bad, progress, note)
            lines = read_order_lines(given) if self.orders else ()
            build_input.write_orders(database, lines, log, progress)
        log.flush()
        if not (log.paths or self.logs):
            raise InputError(self._why_empty)
        return list(map(str, log.paths)), position

    def write_products(
        self, job: ClickJob, folder: Path, progress: Progress, note: Callable[[str], None]
    ) -> list[Path]:
        """The catalog's texts, if the job can use them and there are any."""
        if not (needs_products(job.rules) and self.catalog) or is_absent(self.catalog):
            return []
        from tinyrec.catalog.build_texts import write_texts  # SQL is slow to import
        from tinyrec.catalog.stored_catalog import products_as_they_are
        from tinyrec.storage.database.connections import Database

        path = folder / PRODUCTS
        try:
            with closing(Database(self.catalog)) as database:
                return [path] * write_texts(
                    products_as_they_are(database, progress), path, progress
                )
        except DatabaseError as error:
            note(
                f"Warning: the rankers do without texts, since the catalog cannot be read: {error}"
            )
            path.unlink(missing_ok=True)
            return []

    def recorded(self, remote: dict[str, int], position: tuple[int, ...]) -> Inputs | None:
        """`remote` has the size of each log on a cluster. Too many files are not recorded."""
        local = [files.local_path(one) for one in self.logs if not files.is_remote(one)]
        logs, orders = find_files(local), find_files(self.orders)
        is_text = all(str(path.absolute()).isprintable() for path in (*logs, *orders))
        if len(logs) + len(orders) + len(remote) > MOST_FILES_RECORDED or not is_text:
            return None
        on_cluster = (GivenFile(uri, size) for uri, size in remote.items())
        given = (*map(_as_found, logs), *on_cluster), tuple(map(_as_found, orders))
        return Inputs(*given, self.order_options, position, catalog_revision(self.catalog))

    @property
    def _why_empty(self) -> str:
        if self.orders:
            return f"{', '.join(self.orders)}: no order is left after cancellations and returns"
        return (
            f"{self.stored} holds no product view, cart or order. Give a PATH or --orders, track "
            "some visits, or load sales that have an order or a user"
        )


def catalog_revision(url: Url | None) -> int:
    """It rises with each change. It is 0 if there is no catalog, or none that can be read."""
    if not url or is_absent(url):
        return 0
    from tinyrec.catalog.state import STATE  # SQL is slow to import
    from tinyrec.storage.database.connections import Database
    from tinyrec.storage.database.documents import read

    with suppress(DatabaseError), closing(Database(url)) as database:
        return max((state.revision for state in read(database, STATE)), default=0)
    return 0


def _if_it_has_tables(url: Url, stack: ExitStack) -> "Database | None":
    from tinyrec.storage.database.connections import Database
    from tinyrec.storage.database.versions import migrate, stored_version

    if not stored_version(database := stack.enter_context(closing(Database(url)))):
        return None
    migrate(database)
    return database


def _as_found(path: Path, most_bytes: int = _CHECKED_BYTES) -> GivenFile:
    with path.open("rb") as file:
        return GivenFile(str(path.absolute()), path.stat().st_size, crc32(file.read(most_bytes)))


def what_became_of(given: GivenFile, remote: dict[str, int]) -> str:
    """Why a build of the file would now lack some of what it had. It is empty if it would not."""
    if files.is_remote(given.path):
        now = GivenFile(given.path, remote.get(given.path, 0))
    else:
        try:
            now = _as_found(Path(given.path), min(given.size, _CHECKED_BYTES))
        except OSError as error:
            return f"{given.path} cannot be read ({error.strerror})"
    is_whole = now.size >= given.size and now.checksum == given.checksum
    return "" if is_whole else f"{given.path} has been cut short or replaced"


def informed(job: ClickJob, url: Url, store: Store | None, note: Callable[[str], None]) -> ClickJob:
    """The job, knowing the catalog's SKUs and who has been forgotten.

    The store and the database each have the erasures, so a build can do without one of them.
    A mixer renames the SKUs in its lists.
    """
    aliases, in_database = dict[str, str](), dict[str, int]()
    if not is_absent(url):
        try:
            aliases, in_database = _read_aliases_and_erasures(url)
        except DatabaseError as error:
            note(f"Warning: variants' SKUs count apart, since the catalog cannot be read: {error}")
    forgotten = store.catalog(CLICKS).forgotten if store else {}
    if missed := {d: time for d, time in in_database.items() if time > forgotten.get(d, 0)}:
        forgotten = forgotten | missed
        if store:
            store.update_catalog(CLICKS, lambda catalog: catalog.having_forgotten(missed))
    return job.knowing(aliases, forgotten)


def _read_aliases_and_erasures(url: Url) -> tuple[dict[str, str], dict[str, int]]:
    from tinyrec.catalog.stored_catalog import read_aliases  # SQL is slow to import
    from tinyrec.people.forgotten import all_forgotten
    from tinyrec.people.stored_history import FIRST_VERSION
    from tinyrec.storage.database.connections import Database
    from tinyrec.storage.database.versions import stored_version

    with closing(Database(url)) as database:
        if stored_version(database) < FIRST_VERSION:
            return read_aliases(database), {}
        with database.reading() as connection:
            forgotten = all_forgotten(connection)
        return read_aliases(database), forgotten
