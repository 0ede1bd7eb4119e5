"""One generation's SQLite file: written once with no journal, then only ever read.

An SQLite row holds a block of neighbouring rows. Writing them one by one took four times as long,
and a read still costs one index lookup.
"""

import operator
import os
import sqlite3
import struct
import threading
import weakref
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from hbase_schema.rows import Row, RowBatch
from stores.errors import StoreError

_VERSION = 1
_BLOCK_BYTES = 32 << 10
_BLOCK_ROWS = 128


@contextmanager
def as_store_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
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
                PRAGMA user_version = {_VERSION};
                BEGIN;
                """
            )
            for table in tables:
                self._connection.execute(
                    f'CREATE TABLE "{table}" (first_key BLOB, last_key BLOB, rows INTEGER, '
                    "keys BLOB, offsets BLOB, data BLOB)"
                )
                self._connection.execute(
                    f'CREATE INDEX "{table}_by_key" ON "{table}" (last_key, first_key, rows)'
                )

    def put(self, batch: RowBatch) -> None:
        if not all(map(operator.lt, batch.keys, batch.keys[1:])):
            raise StoreError(f"the keys of a batch for {batch.table} are not in order")
        with as_store_errors(self._path):
            insert = f'INSERT OR FAIL INTO "{batch.table}" VALUES (?, ?, ?, ?, ?, ?)'
            self._connection.executemany(insert, _blocks(batch))

    def finish(self) -> dict[str, int]:
        with as_store_errors(self._path):
            self._connection.execute("COMMIT")
            for path in (self._path, self._path.parent):
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
            return {table: self._count(table) for table in self._tables}

    def close(self) -> None:
        self._connection.close()

    def _count(self, table: str) -> int:
        total, previous = 0, b""
        query = f'SELECT first_key, last_key, rows FROM "{table}" ORDER BY last_key'
        for first_key, last_key, rows in self._connection.execute(query):
            if first_key <= previous:
                raise StoreError(f"the keys of two batches for {table} overlap")
            total, previous = total + rows, last_key
        return total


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
        return [row.head if (row := self.row(table, key)) else b"" for key in keys]

    def row(self, table: str, key: bytes) -> Row | None:
        block = self._block_reaching(table, key)
        if block and block.keys[index := bisect_left(block.keys, key)] == key:
            return block.row(index)
        return None

    def rows(self, table: str, keys: Sequence[bytes]) -> list[Row | None]:
        return [self.row(table, key) for key in keys]

    def keys(self, table: str) -> Iterator[bytes]:
        after = b""
        while block := self._block_reaching(table, after):
            yield from block.keys
            after = block.keys[-1] + b"\0"

    def _block_reaching(self, table: str, key: bytes) -> RowBatch | None:
        query = f'SELECT keys, offsets, data FROM "{table}" WHERE last_key >= ? ORDER BY last_key'
        with self._lock, as_store_errors(self._path):
            for keys, offsets, data in self._connection.execute(f"{query} LIMIT 1", (key,)):
                return RowBatch(table, msgspec.msgpack.decode(keys), offsets, data)
        return None


def _blocks(batch: RowBatch) -> Iterator[tuple[Any, ...]]:
    offsets = struct.unpack(f"<{len(batch.offsets) // 4}I", batch.offsets)
    starts, data = offsets[0::2], memoryview(batch.data)
    first = 0
    while first < len(batch.keys):
        most = min(first + _BLOCK_ROWS, len(batch.keys))
        stop = bisect_left(starts, starts[first] + _BLOCK_BYTES, first + 1, most)
        keys, base = batch.keys[first:stop], starts[first]
        own = [offset - base for offset in offsets[2 * first : 2 * stop + 1]]
        packed = msgspec.msgpack.encode(keys), struct.pack(f"<{len(own)}I", *own)
        yield keys[0], keys[-1], len(keys), *packed, data[base : starts[stop]]
        first = stop
