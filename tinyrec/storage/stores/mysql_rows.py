"""One generation's MySQL tables. Every column is binary, so no collation has a say.

Part 0 of a row is its head. Its tail follows in parts that fit the smallest usual packet.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import pymysql

from hbase_schema.rows import Row, RowBatch
from tinyrec.storage.stores.mysql_server import Holder, MysqlConnection, Server, code_of

_PART_BYTES = 1 << 20
_LOAD_BYTES = 16 << 20
_KEYS_PER_GET = 1000
_KEYS_PER_SCAN = 5000
_LOCAL_FILES_ARE_OFF = {1148, 3948, 4166}  # as MySQL 5, MySQL 8 and MariaDB say it

_Part = tuple[bytes, int, bytes]
_Name = Callable[[str], str]
"""From a table's name in the generation to its name in MySQL."""


class MysqlReader:
    def __init__(self, server: Server, name: _Name) -> None:
        self._server = server
        self._name = name

    def heads(self, table: str, keys: Sequence[bytes]) -> list[bytes]:
        query = f"SELECT row_key, data FROM {self._name(table)} WHERE row_key IN %s AND part = 0"
        found: dict[bytes, bytes] = dict(self._get(query, keys))
        return [found.get(key, b"") for key in keys]

    def row(self, table: str, key: bytes) -> Row | None:
        return self.rows(table, [key])[0]

    def rows(self, table: str, keys: Sequence[bytes]) -> list[Row | None]:
        query = f"SELECT row_key, part, data FROM {self._name(table)} WHERE row_key IN %s"
        parts: dict[bytes, list[bytes]] = {}
        for key, _, data in sorted(self._get(query, keys)):
            parts.setdefault(key, []).append(data)
        rows = {key: Row(key, head, b"".join(tail)) for key, (head, *tail) in parts.items()}
        return list(map(rows.get, keys))

    def keys(self, table: str) -> Iterator[bytes]:
        query = (
            f"SELECT row_key FROM {self._name(table)} WHERE row_key > %s AND part = 0 "
            f"ORDER BY row_key LIMIT {_KEYS_PER_SCAN}"
        )
        after = b""
        while page := self._server.call(partial(_ask, query, after)):
            yield from (key for (key,) in page)
            after = page[-1][0]

    def checked_count(self, table: str) -> int:
        """InnoDB checks each page that it reads, and CRC32() makes it read those of long rows."""
        query = (
            f"SELECT row_key, part, CRC32(data) FROM {self._name(table)} WHERE row_key > %s "
            f"ORDER BY row_key, part LIMIT {_KEYS_PER_SCAN}"
        )
        count, after = 0, b""
        while page := self._server.call(partial(_ask, query, after)):
            count, after = count + sum(part == 0 for _, part, _ in page), page[-1][0]
        return count

    def _get(self, query: str, keys: Sequence[bytes]) -> Iterator[Any]:
        distinct = list(dict.fromkeys(keys))
        for first in range(0, len(distinct), _KEYS_PER_GET):
            some = distinct[first : first + _KEYS_PER_GET]
            yield from self._server.call(partial(_ask, query, some))


class MysqlWriter:
    """Rows go in by LOAD DATA, or by INSERTs of many rows where the server has that turned off."""

    def __init__(self, holder: Holder, name: _Name, tables: Sequence[str]) -> None:
        self._holder = holder
        self._name = name
        self._held: dict[str, list[_Part]] = {table: [] for table in tables}
        self._held_bytes = 0
        self._takes_files = True
        with holder.connection() as mysql:
            for table in tables:
                mysql.ask(
                    f"CREATE TABLE {name(table)} (row_key VARBINARY(512) NOT NULL, "
                    "part INT UNSIGNED NOT NULL, data MEDIUMBLOB NOT NULL, "
                    "PRIMARY KEY (row_key, part)) ENGINE = InnoDB ROW_FORMAT = DYNAMIC"
                )

    def put(self, batch: RowBatch) -> None:
        self._held[batch.table] += _parts(batch)
        self._held_bytes += len(batch.data) + sum(map(len, batch.keys))
        if self._held_bytes >= _LOAD_BYTES:
            self._flush()

    def finish(self) -> dict[str, int]:
        """A key that came twice made one row, and so shows in the count."""
        self._flush()
        with self._holder.connection() as mysql:
            return {
                table: mysql.ask(f"SELECT COUNT(*) FROM {self._name(table)} WHERE part = 0")[0][0]
                for table in self._held
            }

    def _flush(self) -> None:
        with self._holder.connection() as mysql:
            for table, parts in self._held.items():
                if parts:
                    self._load(mysql, self._name(table), parts)
                    parts.clear()
        self._held_bytes = 0

    def _load(self, mysql: MysqlConnection, name: str, parts: list[_Part]) -> None:
        if self._takes_files:
            try:
                _load_file(mysql, name, parts)
            except pymysql.MySQLError as error:
                if code_of(error) not in _LOCAL_FILES_ARE_OFF:
                    raise
                self._takes_files = False
        if not self._takes_files:
            with mysql.cursor() as cursor:
                cursor.executemany(f"INSERT INTO {name} VALUES (%s, %s, %s)", parts)


def _ask(query: str, value: object, mysql: MysqlConnection) -> list[tuple[Any, ...]]:
    return mysql.ask(query, value)


def _parts(batch: RowBatch) -> Iterator[_Part]:
    for key, head, tail in map(batch.row, range(len(batch.keys))):
        yield key, 0, head
        for part, start in enumerate(range(0, len(tail), _PART_BYTES), 1):
            yield key, part, tail[start : start + _PART_BYTES]


def _load_file(mysql: MysqlConnection, name: str, parts: list[_Part]) -> None:
    with tempfile.NamedTemporaryFile(prefix="tinyrec-rows-") as file:
        file.writelines(b"%s\t%d\t%s\n" % (_escaped(k), n, _escaped(d)) for k, n, d in parts)
        file.flush()
        mysql.ask(f"LOAD DATA LOCAL INFILE %s INTO TABLE {name} CHARACTER SET binary", file.name)


def _escaped(value: bytes) -> bytes:
    return value.replace(b"\\", b"\\\\").replace(b"\t", b"\\t").replace(b"\n", b"\\n")
