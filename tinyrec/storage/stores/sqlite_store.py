"""The embedded store: one small SQLite file of catalogs, and a file per generation beside it."""

import fcntl
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.generations import Generation, Generations
from tinyrec.storage.stores.sqlite_rows import (
    SqliteReader,
    SqliteWriter,
    as_store_errors,
    check_version,
)

_VERSION = 1
_BUSY_SECONDS = 30


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()

    def __str__(self) -> str:
        return str(self._path)

    @property
    def local_folder(self) -> Path:
        return self._path.parent

    def catalog(self, dataset: str) -> Generations:
        with as_store_errors(self._path):
            if not self._path.exists():
                return Generations()
            with closing(self._connect("rw")) as connection:
                connection.execute("BEGIN")
                return self._read(connection, dataset)

    def update_catalog(
        self, dataset: str, change: Callable[[Generations], Generations]
    ) -> Generations:
        with as_store_errors(self._path):
            self.local_folder.mkdir(parents=True, exist_ok=True)
            with closing(self._connect("rwc")) as connection:
                connection.execute("BEGIN IMMEDIATE")
                catalog = change(self._read(connection, dataset))
                connection.execute(
                    "CREATE TABLE IF NOT EXISTS catalogs (dataset TEXT PRIMARY KEY, catalog TEXT)"
                )
                connection.execute(f"PRAGMA user_version = {_VERSION}")
                connection.execute(
                    "REPLACE INTO catalogs VALUES (?, ?)", (dataset, catalog.encode())
                )
                connection.execute("COMMIT")
        return catalog

    @contextmanager
    def build_lock(self, dataset: str, on_wait: Callable[[], None]) -> Iterator[None]:
        path = self._beside(f"{dataset}.lock")
        with as_store_errors(path):
            self.local_folder.mkdir(parents=True, exist_ok=True)
            lock = path.open("a")
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                on_wait()
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def create(
        self, dataset: str, generation_id: str, tables: Sequence[str]
    ) -> closing[SqliteWriter]:
        return closing(SqliteWriter(self._file(dataset, generation_id), generation_id, tables))

    def open(self, generation: Generation) -> SqliteReader:
        path = self._file(generation.dataset, generation.id)
        with as_store_errors(path):
            path.stat()  # SQLite would not say that it is missing
        return SqliteReader(path, generation)

    def stored_ids(self, dataset: str) -> list[str]:
        name = re.compile(re.escape(self._beside(dataset).name) + r"\.(\d{8}-\d{6}-[0-9a-f]{6})")
        with as_store_errors(self.local_folder):
            matches = [name.fullmatch(path.name) for path in self.local_folder.iterdir()]
        return [match[1] for match in matches if match]

    def drop(self, dataset: str, generation_id: str) -> None:
        # A server that still has the file open keeps reading it.
        with as_store_errors(path := self._file(dataset, generation_id)):
            path.unlink(missing_ok=True)

    def _connect(self, mode: str) -> sqlite3.Connection:
        uri = f"{self._path.as_uri()}?mode={mode}"
        return sqlite3.connect(uri, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)

    def _read(self, connection: sqlite3.Connection, dataset: str) -> Generations:
        tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_master")]
        if not tables:
            return Generations()
        if "catalogs" not in tables:
            raise StoreError(f"{self._path}: is a database, but not a tinyrec store")
        check_version(connection, _VERSION, self._path)
        found = connection.execute("SELECT catalog FROM catalogs WHERE dataset = ?", (dataset,))
        return next(
            (Generations.decode(document) for (document,) in found.fetchall()), Generations()
        )

    def _file(self, dataset: str, generation_id: str) -> Path:
        return self._beside(f"{dataset}.{generation_id}")

    def _beside(self, suffix: str) -> Path:
        return self._path.with_name(f"{self._path.name}.{suffix}")
