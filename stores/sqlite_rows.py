"""One generation's SQLite file: written once with no journal, then only ever read."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from hbase_schema.rows import Row, RowBatch
from stores.errors import StoreError

_VERSION = 1
_ROWS_PER_STATEMENT = 256


@contextmanager
def as_store_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise StoreError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def check_version(connection: sqlite3.Connection, newest: int, path: Path) -> None:
    if connection.execute("PRAGMA user_version").fetchone()[0] > newest:
        raise StoreError(f"{path}: was written by a later tinyrec; upgrade to read it")


class SqliteWriter:
    def __init__(self, path: Path, tables: Sequence[str]) -> None:
        self._path = path
        self._tables = tables
        with as_store_errors(path):
            self._connection = sqlite3.connect(path, isolation_level=None)
            self._connection.executescript(
                f"""
                PRAGMA page_size = 16384;
                PRAGMA journal_mode = OFF;
                PRAGMA synchronous = OFF;
                PRAGMA secure_delete = OFF;
                PRAGMA cache_size = -16384;
                PRAGMA user_version = {_VERSION};
                BEGIN;
                """
            )
            for table in tables:
                self._connection.execute(
                    f'CREATE TABLE "{table}" (key BLOB PRIMARY KEY, head BLOB, tail BLOB)'
                )

    def put(self, batch: RowBatch) -> None:
        with as_store_errors(self._path):
            for first in range(0, len(batch.rows), _ROWS_PER_STATEMENT):
                rows = batch.rows[first : first + _ROWS_PER_STATEMENT]
                values = ",".join(["(?,?,?)"] * len(rows))
                self._connection.execute(
                    f'INSERT OR FAIL INTO "{batch.table}" VALUES {values}',
                    list(chain.from_iterable(rows)),
                )

    def finish(self) -> dict[str, int]:
        with as_store_errors(self._path):
            self._connection.execute("COMMIT")
            for path in (self._path, self._path.parent):
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
            return {
                table: self._connection.execute(f'SELECT count(*) FROM "{table}"').fetchone()[0]
                for table in self._tables
            }

    def close(self) -> None:
        self._connection.close()


class SqliteReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        with as_store_errors(path):
            uri = f"{path.as_uri()}?mode=ro&immutable=1"
            self._connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
            weakref.finalize(self, self._connection.close)
            check_version(self._connection, _VERSION, path)

    def heads(self, table: str, keys: Sequence[bytes]) -> list[bytes]:
        found: dict[bytes, bytes] = {}
        for first in range(0, len(keys), _ROWS_PER_STATEMENT):
            some = keys[first : first + _ROWS_PER_STATEMENT]
            marks = ",".join("?" * len(some))
            found.update(
                self._query(f'SELECT key, head FROM "{table}" WHERE key IN ({marks})', some)
            )
        return [found.get(key, b"") for key in keys]

    def row(self, table: str, key: bytes) -> Row | None:
        return next(iter(self._query(f'SELECT * FROM "{table}" WHERE key = ?', [key])), None)

    def scan(self, table: str) -> Iterator[Row]:
        query = f'SELECT * FROM "{table}" WHERE key > ? ORDER BY key LIMIT {_ROWS_PER_STATEMENT}'
        after = b""
        while rows := self._query(query, [after]):
            yield from rows
            after = rows[-1][0]

    def _query(self, sql: str, values: Sequence[bytes]) -> list[Any]:
        with self._lock, as_store_errors(self._path):
            return self._connection.execute(sql, values).fetchall()
