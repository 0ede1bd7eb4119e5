"""Read and write many small rows at once, in tables of bytes and integers.

Values go into the statement as hexadecimal and decimal literals, which nothing can break out of.
Binding them one by one would take longer than the database does.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

Row = tuple[Any, ...]
"""With every column, in the table's order."""

_VALUES_AT_ONCE = 900  # from 1,000 on, MariaDB makes a temporary table of the list
_ROWS_AT_ONCE = 1_000
_NEW, _SUM = "{new}", "{old} + {new}"
_LEAST = "CASE WHEN {new} < {old} THEN {new} ELSE {old} END"

KEY_BYTES = 16
_AT_ONCE = 10_000
# Cutting up one value is twice as fast as being handed each key.
_INTO_SQLITE = f"""
    WITH RECURSIVE starts(at) AS (
        VALUES (1) UNION ALL
        SELECT at + {KEY_BYTES} FROM starts WHERE at + {KEY_BYTES} < length(:keys)
    )
    INSERT OR IGNORE INTO {{table}} SELECT substr(:keys, at, {KEY_BYTES}) FROM starts
"""

_Some = NDArray[np.void]


def rows_with(
    connection: sa.Connection, column: sa.Column[bytes], values: Iterable[bytes], also: str = "1"
) -> list[Row]:
    """The rows that have one of the values in the column, and meet the SQL condition `also`."""
    found: list[Any] = []
    for condition in _conditions(column, values):
        query = f"SELECT * FROM {column.table.name} WHERE {condition} AND {also}"
        found += connection.exec_driver_sql(query).all()
    return found


def delete_with(
    connection: sa.Connection, column: sa.Column[bytes], values: Iterable[bytes], also: str = "1"
) -> None:
    for condition in _conditions(column, values):
        connection.exec_driver_sql(f"DELETE FROM {column.table.name} WHERE {condition} AND {also}")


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


def _conditions(column: sa.Column[bytes], values: Iterable[bytes]) -> Iterator[str]:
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
    are_bytes = [isinstance(column.type, sa.LargeBinary) for column in table.c]
    template = "({})".format(",".join("x'%s'" if is_bytes else "%d" for is_bytes in are_bytes))
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        columns = zip(
            are_bytes, zip(*rows[first : first + _ROWS_AT_ONCE], strict=True), strict=True
        )
        spelled = [map(bytes.hex, values) if is_bytes else values for is_bytes, values in columns]
        values = ",".join(map(template.__mod__, zip(*spelled, strict=True)))
        connection.exec_driver_sql(f"INSERT INTO {table.name} VALUES {values} {clash} {changes}")


def claim(connection: sa.Connection, table: sa.Table, keys: bytes) -> NDArray[np.bool_]:
    """Store the keys, which are distinct and joined, and say which were new."""
    return _in_turns(partial(_claim_some, connection, table), keys)


def count_new(connection: sa.Connection, table: sa.Table, keys: bytes) -> int:
    return int(_in_turns(partial(_are_new, connection, table), keys).sum())


def _in_turns(judge: Callable[[_Some], bool | list[bool]], keys: bytes) -> NDArray[np.bool_]:
    each = np.frombuffer(keys, f"V{KEY_BYTES}")
    is_new = np.empty(len(each), bool)
    for start in range(0, len(each), _AT_ONCE):
        is_new[start : start + _AT_ONCE] = judge(each[start : start + _AT_ONCE])
    return is_new


def _claim_some(connection: sa.Connection, table: sa.Table, keys: _Some) -> bool | list[bool]:
    """Mostly all are new or none is, and the count tells."""
    with connection.begin_nested() as attempt:
        if (added := _insert(connection, table, keys)) in (0, len(keys)):
            return bool(added)
        attempt.rollback()
    is_new = _are_new(connection, table, keys)
    _insert(connection, table, keys[is_new])
    return is_new


def _are_new(connection: sa.Connection, table: sa.Table, keys: _Some) -> list[bool]:
    wanted = keys.tolist()
    known = {key for (key,) in rows_with(connection, table.c.digest, wanted)}
    return [key not in known for key in wanted]


def _insert(connection: sa.Connection, table: sa.Table, keys: _Some) -> int:
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(_INTO_SQLITE.format(table=table.name), {"keys": keys.tobytes()})
        return int(connection.exec_driver_sql("SELECT changes()").scalar_one())
    values = keys.tobytes().hex(" ", KEY_BYTES).replace(" ", "'),(x'")
    return connection.exec_driver_sql(
        f"INSERT IGNORE INTO {table.name} VALUES (x'{values}')"
    ).rowcount
