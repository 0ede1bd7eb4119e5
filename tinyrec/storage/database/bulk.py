"""Read and write many small rows at once, in tables of bytes and integers.

Values go into the statement as hexadecimal and decimal literals, which nothing can break out of.
Binding them one by one would take longer than the database does, except in writes to SQLite.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from tinyrec.storage.database.dialects import AS_IT_IS, dialect_of
from tinyrec.storage.database.dialects import Row as Row

_NEW, _SUM = "{new}", "{old} + {new}"
_LEAST = "CASE WHEN {new} < {old} THEN {new} ELSE {old} END"

KEY_BYTES = 16


def rows_with(
    connection: sa.Connection, column: sa.Column[bytes], values: Iterable[bytes], also: str = "TRUE"
) -> list[Row]:
    """The rows that have one of the values in the column, and meet the SQL condition `also`."""
    found: list[Any] = []
    dialect = dialect_of(connection)
    ending = f"AND {also} {dialect.index_order(column)}"
    for condition in dialect.conditions(column, sorted(values)):
        query = f"SELECT * FROM {column.table.name} WHERE {condition} {ending}"
        found += connection.exec_driver_sql(query, execution_options=AS_IT_IS).all()
    return found


def delete_with(
    connection: sa.Connection, column: sa.Column[bytes], values: Iterable[bytes], also: str = "TRUE"
) -> int:
    """Return how many rows there were."""
    statement = f"DELETE FROM {column.table.name} WHERE {also} AND "
    return sum(
        connection.exec_driver_sql(statement + one, execution_options=AS_IT_IS).rowcount
        for one in dialect_of(connection).conditions(column, sorted(values))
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


def _upsert(
    connection: sa.Connection,
    table: sa.Table,
    rows: Sequence[Row],
    usual: str,
    by_column: Mapping[str, str],
) -> None:
    merges = {c.name: by_column.get(c.name, usual) for c in table.c if not c.primary_key}
    dialect_of(connection).upsert(table, rows, merges)
