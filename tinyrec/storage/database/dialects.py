"""The SQL that SQLite, MySQL and PostgreSQL each write in their own way."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import md5
from typing import Any

import sqlalchemy as sa

from tinyrec.storage.database.errors import LOCK_SECONDS

Row = tuple[Any, ...]
"""With every column, in the table's order."""

_VALUES_AT_ONCE = 900  # from 1,000 on, MariaDB makes a temporary table of the list
_ROWS_AT_ONCE = 1_000
_ARRAY_LENGTH = 5_000


class MigrationBusyError(Exception):
    """Another process has held the lock on migrations for too long."""


class Dialect:
    """The SQL of one connection. What is here suits SQLite and MySQL, unless they override it."""

    whole_number = "SIGNED"
    """What to CAST a sum to, or a server would give a decimal."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def quoted(self, name: str) -> str:
        return self._connection.dialect.identifier_preparer.quote_identifier(name)

    def literal(self, value: bytes) -> str:
        return f"x'{value.hex()}'"

    def conditions(self, column: sa.Column[bytes], values: Sequence[bytes]) -> Iterator[str]:
        """SQL for the column having one of the values, for so many of them at a time."""
        for some in _runs(values, _VALUES_AT_ONCE):
            listed = "',x'".join(map(bytes.hex, some))
            yield f"{self.quoted(column.name)} IN (x'{listed}')"

    def index_order(self, column: sa.Column[bytes]) -> str:
        """What a query by this column needs at its end, to give rows in the order of the index."""
        return ""

    def contains(self, column: sa.Column[bytes], part: bytes) -> sa.ColumnElement[bool]:
        return sa.func.instr(column, sa.literal(part, sa.LargeBinary)) > 0

    def insert(self, table: sa.Table, rows: Sequence[Sequence[Any]]) -> None:
        """Add rows, whose columns may be of any type."""
        names = table.c.keys()
        self._connection.execute(table.insert(), [dict(zip(names, r, strict=True)) for r in rows])

    def upsert(self, table: sa.Table, rows: Sequence[Row], merges: Mapping[str, str]) -> None:
        """Add rows of bytes and integers, in order.

        Where a row has the key already, each column becomes its SQL of `{old}` and `{new}`.
        """
        raise NotImplementedError

    def upsert_one(
        self, table: sa.Table, row: Mapping[str, Any], merges: Mapping[str, str]
    ) -> None:
        """Like `upsert`, for columns of any type. The row is then locked."""
        places = ", ".join(f":{name}" for name in table.c.keys())  # noqa: SIM118
        statement = f"INSERT INTO {table.name} VALUES ({places}) {self._on_clash(table, merges)}"
        self._connection.execute(sa.text(statement), row)

    def has_table(self, name: str, schema: str | None) -> bool:
        return sa.inspect(self._connection).has_table(name)

    def server(self) -> str:
        """What changes when another server takes over, or nothing if that cannot be told."""
        return ""

    @contextmanager
    def migrating(self, schema: str | None) -> Iterator[None]:
        """Hold the lock on migrations, in a write transaction."""
        yield

    def before_refilling(self, tables: Sequence[sa.Table]) -> None:
        """Make whoever waits for a row that is deleted find the row that takes its place."""

    def after_refilling(self, tables: Sequence[sa.Table]) -> None:
        """Make new ids follow those that were inserted."""

    def _on_clash(self, table: sa.Table, merges: Mapping[str, str]) -> str:
        key = ", ".join(self.quoted(column.name) for column in table.primary_key)
        changes = self._changes(merges, f"{table.name}.{{}}", "excluded.{}")
        return f"ON CONFLICT ({key}) DO UPDATE SET {changes}"

    def _changes(self, merges: Mapping[str, str], old: str, new: str) -> str:
        return ", ".join(
            f"{name} = {merge.format(old=old.format(name), new=new.format(name))}"
            for name, merge in zip(map(self.quoted, merges), merges.values(), strict=True)
        )


class _Sqlite(Dialect):
    """A write transaction locks the whole database, so migrations need no other lock."""

    def insert(self, table: sa.Table, rows: Sequence[Sequence[Any]]) -> None:
        statement = f"INSERT INTO {table.name} VALUES ({','.join('?' * len(table.c))})"
        self._connection.exec_driver_sql(statement, list(map(tuple, rows)))

    def upsert(self, table: sa.Table, rows: Sequence[Row], merges: Mapping[str, str]) -> None:
        """Row by row, since SQLite would copy every page that a statement of many rows touches."""
        if rows:
            places, clash = ",".join("?" * len(table.c)), self._on_clash(table, merges)
            statement = f"INSERT INTO {table.name} VALUES ({places}) {clash}"
            self._connection.exec_driver_sql(statement, list(rows))


class _Mysql(Dialect):
    def upsert(self, table: sa.Table, rows: Sequence[Row], merges: Mapping[str, str]) -> None:
        clash, are_bytes = self._on_clash(table, merges), _are_bytes(table)
        template = "({})".format(",".join("x'%s'" if is_bytes else "%d" for is_bytes in are_bytes))
        for some in _runs(rows, _ROWS_AT_ONCE):
            columns = zip(are_bytes, zip(*some, strict=True), strict=True)
            spelled = [map(bytes.hex, cells) if is_bytes else cells for is_bytes, cells in columns]
            values = ",".join(map(template.__mod__, zip(*spelled, strict=True)))
            self._connection.exec_driver_sql(f"INSERT INTO {table.name} VALUES {values} {clash}")

    @contextmanager
    def migrating(self, schema: str | None) -> Iterator[None]:
        """A lock of the transaction would end at the first table made."""
        connection = self._connection
        # A server has one set of lock names, of up to 64 characters each.
        database = connection.execute(sa.text("SELECT DATABASE()")).scalar_one()
        name = f"tinyrec {_digest(database).hex()}"
        if not connection.scalar(sa.select(sa.func.get_lock(name, LOCK_SECONDS))):
            raise MigrationBusyError
        try:
            yield
            connection.commit()
        finally:
            connection.execute(sa.select(sa.func.release_lock(name)))

    def _on_clash(self, table: sa.Table, merges: Mapping[str, str]) -> str:
        return f"ON DUPLICATE KEY UPDATE {self._changes(merges, '{}', 'VALUES({})')}"

    def server(self) -> str:
        query = sa.text("SELECT CONCAT_WS(' ', @@server_id, @@hostname, @@port)")
        return str(self._connection.scalar(query))


class _Postgresql(Dialect):
    whole_number = "BIGINT"

    def literal(self, value: bytes) -> str:
        return rf"'\x{value.hex()}'::bytea"

    def conditions(self, column: sa.Column[bytes], values: Sequence[bytes]) -> Iterator[str]:
        for some in _runs(values, _VALUES_AT_ONCE):
            yield f"{self.quoted(column.name)} = ANY({bytea_array(some)})"

    def index_order(self, column: sa.Column[bytes]) -> str:
        names = dict.fromkeys(one.name for one in (column, *column.table.primary_key))
        return f"ORDER BY {', '.join(map(self.quoted, names))}"

    def contains(self, column: sa.Column[bytes], part: bytes) -> sa.ColumnElement[bool]:
        return sa.func.pg_catalog.position(column, sa.literal(part, sa.LargeBinary)) > 0

    def insert(self, table: sa.Table, rows: Sequence[Sequence[Any]]) -> None:
        driver_error = self._connection.dialect.loaded_dbapi.Error
        try:
            cursor: Any = self._connection.connection.cursor()
            with cursor, cursor.copy(f"COPY {table.name} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        except driver_error as error:
            raise sa.exc.DBAPIError(None, None, error) from None

    def upsert(self, table: sa.Table, rows: Sequence[Row], merges: Mapping[str, str]) -> None:
        """As an array for each column. One statement may not change a row twice."""
        clash, are_bytes = self._on_clash(table, merges), _are_bytes(table)
        key = [place for place, column in enumerate(table.c) if column.primary_key]
        for run in _runs(rows, _ARRAY_LENGTH):
            for some in _without_repeats(run, key):
                arrays = ",".join(
                    bytea_array(cells) if is_bytes else _bigint_array(cells)
                    for is_bytes, cells in zip(are_bytes, zip(*some, strict=True), strict=True)
                )
                statement = f"INSERT INTO {table.name} SELECT * FROM unnest({arrays}) {clash}"
                self._connection.exec_driver_sql(statement, execution_options=AS_IT_IS)

    def has_table(self, name: str, schema: str | None) -> bool:
        """Even in a schema that this user may not use, which must not pass for an empty one."""
        query = "SELECT 1 FROM pg_tables WHERE schemaname = :schema AND tablename = :name"
        return bool(self._connection.scalar(sa.text(query), {"schema": schema, "name": name}))

    def server(self) -> str:
        started = sa.extract("epoch", sa.func.pg_postmaster_start_time())
        return str(self._connection.scalar(sa.select(started)))

    @contextmanager
    def migrating(self, schema: str | None) -> Iterator[None]:
        assert schema
        connection, number = self._connection, int.from_bytes(_digest(f"tinyrec {schema}")[:7])
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(number)))
        # IF NOT EXISTS would need the right to make a schema, even where there is one.
        known = sa.text("SELECT 1 FROM pg_namespace WHERE nspname = :schema")
        if not connection.scalar(known, {"schema": schema}):
            connection.execute(sa.schema.CreateSchema(schema))
        yield

    def before_refilling(self, tables: Sequence[sa.Table]) -> None:
        names = ", ".join(table.name for table in tables)
        self._connection.exec_driver_sql(f"LOCK TABLE {names} IN EXCLUSIVE MODE")

    def after_refilling(self, tables: Sequence[sa.Table]) -> None:
        for table in tables:
            if (column := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
                self._connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(column))))
            self._connection.exec_driver_sql(f"ANALYZE {table.name}")


AS_IT_IS = {"no_parameters": True}
"""Spares the driver a search of a long statement for parameters."""

_BY_NAME = {"sqlite": _Sqlite, "mysql": _Mysql, "postgresql": _Postgresql}


def dialect_of(connection: sa.Connection) -> Dialect:
    return _BY_NAME[connection.dialect.name](connection)


def bytea_array(values: Sequence[bytes]) -> str:
    """A PostgreSQL literal, of one value or more."""
    listed = r",\\x".join(map(bytes.hex, values))
    return rf"'{{\\x{listed}}}'::bytea[]"


def _bigint_array(values: tuple[int, ...]) -> str:
    return f"'{{{','.join(['%d'] * len(values)) % values}}}'::bigint[]"


def _without_repeats(rows: Sequence[Row], key: Sequence[int]) -> Iterator[Sequence[Row]]:
    """The first row of each key, then the second of each, and so on."""
    while rows:
        firsts: dict[Row, Row] = {}
        later = []
        for row in rows:
            if (known := tuple(map(row.__getitem__, key))) in firsts:
                later.append(row)
            else:
                firsts[known] = row
        yield list(firsts.values())
        rows = later


def _runs(values: Sequence[Any], length: int) -> Iterator[Sequence[Any]]:
    return (values[first : first + length] for first in range(0, len(values), length))


def _are_bytes(table: sa.Table) -> list[bool]:
    return [isinstance(column.type, sa.LargeBinary) for column in table.c]


def _digest(name: str) -> bytes:
    return md5(name.encode(), usedforsecurity=False).digest()
