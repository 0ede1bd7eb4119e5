"""One generation's SQLite file: written once with no journal, then only ever read.

An SQLite row holds a block of neighbouring rows. Writing them one by one took four times as long,
and a read still costs one lookup.

SQLite has no checksums, and a damaged index can hide a block. So the file ends with a directory
of every block and its checksum, and readers go only by that.
"""

import operator
import os
import sqlite3
import struct
import threading
import weakref
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from hbase_schema.rows import Row, RowBatch
from tinyrec.storage.stores.errors import DamagedGenerationError, StoreError
from tinyrec.storage.stores.generations import Generation

_VERSION = 2
_DIRECTORY = "_directory"
_BLOCK_BYTES = 32 << 10
_BLOCK_ROWS = 128

_last_key = operator.attrgetter("last_key")


@contextmanager
def as_store_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
        raise StoreError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def check_version(connection: sqlite3.Connection, newest: int, path: Path) -> int:
    """Return the file's version."""
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > newest:
        raise StoreError(f"{path}: was written by a later tinyrec; upgrade to read it")
    return version


class _Block(msgspec.Struct, array_like=True, gc=False):
    """A block's entry in the directory."""

    last_key: bytes
    rowid: int
    checksum: int | None
    """Files of version 1 have none."""


_Directory = dict[str, list[_Block]]
"""Each table's blocks, in the order of their keys."""


class SqliteWriter:
    def __init__(self, path: Path, generation_id: str, tables: Sequence[str]) -> None:
        self._path = path
        self._id = generation_id
        self._directory: _Directory = {table: [] for table in tables}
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
        insert = f'INSERT OR FAIL INTO "{batch.table}" VALUES (?, ?, ?, ?, ?, ?)'
        with as_store_errors(self._path):
            for keys, content in _blocks(batch):
                added = self._connection.execute(insert, (keys[0], keys[-1], len(keys), *content))
                assert added.lastrowid
                block = _Block(keys[-1], added.lastrowid, _checksum(*content))
                self._directory[batch.table].append(block)

    def finish(self) -> dict[str, int]:
        with as_store_errors(self._path):
            self._write_directory()
            self._connection.execute("COMMIT")
            for path in (self._path, self._path.parent):
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
            return {table: self._count(table) for table in self._directory}

    def close(self) -> None:
        self._connection.close()

    def _write_directory(self) -> None:
        for blocks in self._directory.values():
            blocks.sort(key=_last_key)
        document = msgspec.msgpack.encode(self._directory)
        self._connection.execute(f"CREATE TABLE {_DIRECTORY} (blocks BLOB, checksum INTEGER)")
        # With the id in it, the checksum also tells one generation's file from another's.
        values = document, _checksum(self._id.encode(), document)
        self._connection.execute(f"INSERT INTO {_DIRECTORY} VALUES (?, ?)", values)

    def _count(self, table: str) -> int:
        total, previous = 0, b""
        query = f'SELECT first_key, last_key, rows FROM "{table}" ORDER BY last_key'
        for first_key, last_key, rows in self._connection.execute(query):
            if first_key <= previous:
                raise StoreError(f"the keys of two batches for {table} overlap")
            total, previous = total + rows, last_key
        return total


class SqliteReader:
    def __init__(self, path: Path, generation: Generation) -> None:
        self._path = path
        self._lock = threading.Lock()
        with as_store_errors(path):
            uri = f"{path.as_uri()}?mode=ro&immutable=1"
            self._connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
            weakref.finalize(self, self._connection.close)
            if check_version(self._connection, _VERSION, path) == generation.layout == 1:
                self._directory = self._directory_from_indexes(generation.rows)
            else:
                self._directory = self._stored_directory(generation.id)

    def heads(self, table: str, keys: Sequence[bytes]) -> list[bytes]:
        return [row.head if row else b"" for row in self.rows(table, keys)]

    def row(self, table: str, key: bytes) -> Row | None:
        return self.rows(table, [key])[0]

    def rows(self, table: str, keys: Sequence[bytes]) -> list[Row | None]:
        """In the order of the keys' bytes, so that no block is read twice."""
        found, batch = dict[bytes, Row](), None
        for key in sorted(keys):
            if not batch or key > batch.keys[-1]:
                blocks = self._directory[table]
                if (number := bisect_left(blocks, key, key=_last_key)) == len(blocks):
                    break
                batch = self._read(table, blocks[number])
            if batch.keys[index := bisect_left(batch.keys, key)] == key:
                found[key] = batch.row(index)
        return list(map(found.get, keys))

    def keys(self, table: str) -> Iterator[bytes]:
        for block in self._directory[table]:
            yield from self._read(table, block).keys

    def checked_count(self, table: str) -> int:
        return sum(len(self._read(table, block).keys) for block in self._directory[table])

    def _read(self, table: str, block: _Block) -> RowBatch:
        query = f'SELECT keys, offsets, data FROM "{table}" WHERE rowid = ?'
        with self._lock, as_store_errors(self._path):
            content = self._connection.execute(query, (block.rowid,)).fetchone()
        match content:
            case [bytes(keys), bytes(offsets), bytes(data)] if _is_sound(block, *content):
                return RowBatch(table, msgspec.msgpack.decode(keys), offsets, data)
        raise self._damage(f"block {block.rowid} of {table}")

    def _stored_directory(self, generation_id: str) -> _Directory:
        match self._connection.execute(f"SELECT blocks, checksum FROM {_DIRECTORY}").fetchone():
            case [bytes(blocks), checksum] if checksum == _checksum(generation_id.encode(), blocks):
                return msgspec.msgpack.decode(blocks, type=_Directory)
        raise self._damage("its directory")

    def _directory_from_indexes(self, tables: Iterable[str]) -> _Directory:
        directory: _Directory = {}
        for table in tables:
            query = f'SELECT last_key, rowid FROM "{table}" ORDER BY last_key'
            found = self._connection.execute(query)
            directory[table] = [_Block(last_key, rowid, None) for last_key, rowid in found]
        return directory

    def _damage(self, part: str) -> DamagedGenerationError:
        return DamagedGenerationError(f"{self._path} is damaged: {part} is not as it was written")


def _checksum(*parts: bytes | memoryview) -> int:
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return checksum


def _is_sound(block: _Block, keys: bytes, offsets: bytes, data: bytes) -> bool:
    """Whether a block has its checksum or, if it has none, at least the right shape."""
    if block.checksum is not None:
        return _checksum(keys, offsets, data) == block.checksum
    try:
        decoded = msgspec.msgpack.decode(keys, type=list[bytes])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return False
    return (
        decoded[-1:] == [block.last_key]
        and len(offsets) == 4 * (2 * len(decoded) + 1)
        and int.from_bytes(offsets[-4:], "little") == len(data)
    )


def _blocks(batch: RowBatch) -> Iterator[tuple[list[bytes], tuple[bytes, bytes, memoryview]]]:
    """Each block's keys, and its columns `keys`, `offsets` and `data`."""
    offsets = struct.unpack(f"<{len(batch.offsets) // 4}I", batch.offsets)
    starts, data = offsets[0::2], memoryview(batch.data)
    first = 0
    while first < len(batch.keys):
        most = min(first + _BLOCK_ROWS, len(batch.keys))
        stop = bisect_left(starts, starts[first] + _BLOCK_BYTES, first + 1, most)
        keys, base = batch.keys[first:stop], starts[first]
        own = [offset - base for offset in offsets[2 * first : 2 * stop + 1]]
        packed = msgspec.msgpack.encode(keys), struct.pack(f"<{len(own)}I", *own)
        yield keys, (*packed, data[base : starts[stop]])
        first = stop
