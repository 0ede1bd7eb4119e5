"""Tables of 16-byte keys, by which a sale is known to have been counted."""

from collections.abc import Callable
from functools import partial

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from database.bulk import rows_with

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
