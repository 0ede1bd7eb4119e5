"""Read and write many small rows at once, in tables of bytes and integers.

Values go into the statement as hexadecimal and decimal literals, which nothing can break out of.
Binding them one by one would take longer than the database does, except in writes to SQLite.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

Row = tuple[Any, ...]
"""With every column, in the table's order."""

_VALUES_AT_ONCE = 900  # from 1,000 on, MariaDB makes a temporary table of the list
_ROWS_AT_ONCE = 1_000
_NEW, _SUM = "{new}", "{old} + {new}"
_LEAST = "CASE WHEN {new} < {old} THEN {new} ELSE {old} END"

KEY_BYTES = 16


def rows_with(
    connection: sa.Connection, column: sa.Column[bytes], values: Iterable[bytes], also: str = "1"
) -> list[Row]:
    """The rows that have one of the values in the column, and meet the SQL condition `also`."""
    found: list[Any] = []
    for condition in conditions(column, values):
        query = f"SELECT * FROM {column.table.name} WHERE {condition} AND {also}"
        found += connection.exec_driver_sql(query).all()
    return found


def delete_with(
    connection: sa.Connection, column: sa.Column[bytes], values: Iterable[bytes], also: str = "1"
) -> int:
    """Return how many rows there were."""
    statement = f"DELETE FROM {column.table.name} WHERE {also} AND "
    return sum(
        connection.exec_driver_sql(statement + one).rowcount for one in conditions(column, values)
    )


def put(connection: sa.Connection, table: sa.Table, rows: Sequence[Row]) -> None:
    """Each replaces any row with its key."""
    _upsert(connection, table, rows, _NEW, {})


def add_up(
    connection: sa.Connection,
    table: sa.Table,
    rows: Sequence[Row],
    least: str = "",
    latest: str = "",
) -> None:
    """Each is added to any row with its key, but for the columns that keep such a value."""
    _upsert(connection, table, rows, _SUM, {least: _LEAST, latest: _NEW})


def conditions(column: sa.Column[bytes], values: Iterable[bytes]) -> Iterator[str]:
    """SQL for the column having one of the values, for so many of them at a time."""
    spelled = sorted(map(bytes.hex, values))
    for first in range(0, len(spelled), _VALUES_AT_ONCE):
        listed = "',x'".join(spelled[first : first + _VALUES_AT_ONCE])
        yield f"`{column.name}` IN (x'{listed}')"


def _upsert(
    connection: sa.Connection,
    table: sa.Table,
    rows: Sequence[Row],
    usual: str,
    by_column: Mapping[str, str],
) -> None:
    is_sqlite = connection.dialect.name == "sqlite"
    clash = "ON CONFLICT DO UPDATE SET" if is_sqlite else "ON DUPLICATE KEY UPDATE"
    merges = {f"`{c.name}`": by_column.get(c.name, usual) for c in table.c if not c.primary_key}
    new = "excluded.{}" if is_sqlite else "VALUES({})"
    changes = ", ".join(
        f"{name} = {merge.format(old=name, new=new.format(name))}" for name, merge in merges.items()
    )
    if is_sqlite and rows:  # it would copy every page that a statement of many rows touches
        places = ",".join("?" * len(table.c))
        statement = f"INSERT INTO {table.name} VALUES ({places}) {clash} {changes}"
        connection.exec_driver_sql(statement, list(rows))
        return
    are_bytes = [isinstance(column.type, sa.LargeBinary) for column in table.c]
    template = "({})".format(",".join("x'%s'" if is_bytes else "%d" for is_bytes in are_bytes))
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        columns = zip(
            are_bytes, zip(*rows[first : first + _ROWS_AT_ONCE], strict=True), strict=True
        )
        spelled = [map(bytes.hex, values) if is_bytes else values for is_bytes, values in columns]
        values = ",".join(map(template.__mod__, zip(*spelled, strict=True)))
        connection.exec_driver_sql(f"INSERT INTO {table.name} VALUES {values} {clash} {changes}")
