"""The stored keys of sales, each with its fact, read and written many at a time."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from tinyrec.sales.identity import ABSENT, FACT, UNKNOWN, Fact, Facts
from tinyrec.storage.database import bulk
from tinyrec.storage.database.dialects import AS_IT_IS, dialect_of
from tinyrec.storage.database.tables import sales_keys

FIRST_VERSION_WITH_FACTS = 6

Keys = NDArray[np.void]

_PAIR = np.dtype([("key", "V16"), ("fact", FACT)])
_AT_ONCE = 10_000
_RANGES_AT_ONCE = 200
_SCANNED_FOR_ONE_LOOKUP = 4
_UNKNOWN = np.array(UNKNOWN, FACT).tobytes()
# Cutting up one value is twice as fast as being handed each key.
_STARTS = """
    WITH RECURSIVE starts(at) AS (
        VALUES (1) UNION ALL SELECT at + {size} FROM starts WHERE at + {size} < length(:data)
    )
"""
_INTO_SQLITE = f"""
    {_STARTS.format(size=_PAIR.itemsize)} INSERT OR IGNORE INTO sales_keys
    SELECT substr(:data, at, 16), substr(:data, at + 16, {FACT.itemsize}) FROM starts
"""
_UNLIKE_IN_SQLITE = f"""
    {_STARTS.format(size=_PAIR.itemsize)} SELECT at / {_PAIR.itemsize}, digest IS NULL, {{fact}}
    FROM starts LEFT JOIN sales_keys ON digest = substr(:data, at, 16)
    WHERE {{fact}} IS NOT substr(:data, at + 16, {FACT.itemsize})
"""

_WITHIN_IN_SQLITE = f"""
    {_STARTS.format(size=32)} SELECT digest, {{fact}} FROM starts CROSS JOIN sales_keys
    WHERE digest BETWEEN substr(:data, at, 16) AND substr(:data, at + 16, 16)
"""

_INTO_POSTGRESQL = f"""
    INSERT INTO sales_keys
    SELECT substr(%(data)b, at, 16), substr(%(data)b, at + 16, {FACT.itemsize})
    FROM generate_series(1, length(%(data)b), {_PAIR.itemsize}) AS at ON CONFLICT DO NOTHING
"""


class StoredKeys:
    def __init__(self, connection: sa.Connection, count: int, has_facts: bool = True) -> None:
        """`count` is about how many there are. A dry run may find a database that has no facts."""
        self._count = count
        self._connection = connection
        self._dialect = dialect_of(connection)
        self._is_sqlite = connection.dialect.name == "sqlite"
        self._is_postgresql = connection.dialect.name == "postgresql"
        self._fact = "fact" if has_facts else "NULL"

    def facts_of(self, keys: Keys, expected: Facts) -> Facts:
        """It is quickest where they are as `expected`."""
        found = expected.copy()
        for start in range(0, len(keys), _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
            if not self._is_sqlite:
                stored = self._on_server(self._conditions_for(keys[some].tolist()))
                stored = np.append(stored, np.array([(b"\xff" * 16, ABSENT)], _PAIR))
                ours, theirs = keys[some].view("S16"), stored["key"].copy().view("S16")
                at = (order := np.argsort(theirs))[theirs.searchsorted(ours, sorter=order)]
                found[some] = stored["fact"][np.where(theirs[at] == ours, at, -1)]
                continue
            query, data = _UNLIKE_IN_SQLITE.format(fact=self._fact), _pairs(keys[some], found[some])
            if rows := self._connection.exec_driver_sql(query, {"data": data}).all():
                places, are_absent, facts = zip(*rows, strict=True)
                unlike = np.frombuffer(bytearray().join([f or _UNKNOWN for f in facts]), FACT)
                unlike[np.array(are_absent, bool)] = ABSENT
                found[some][list(places)] = unlike
        return found

    def of_families(self, starts: list[bytes]) -> dict[bytes, Fact]:
        """Every key that begins with one of these halves of a digest, which are in order."""
        if not starts or not self._has_any(self._between(starts[0], starts[-1])):
            return {}
        if self._is_sqlite:
            query = _WITHIN_IN_SQLITE.format(fact=self._fact)
            ranges = b"".join(start + bytes(8) + start + b"\xff" * 8 for start in starts)
            return _by_key(self._connection.exec_driver_sql(query, {"data": ranges}).all())
        runs = (starts[n : n + _RANGES_AT_ONCE] for n in range(0, len(starts), _RANGES_AT_ONCE))
        stored = self._on_server(
            " OR ".join(self._between(one, one) for one in run) for run in runs
        )
        return _by_key(list(zip(stored["key"].tolist(), map(bytes, stored["fact"]), strict=True)))

    def add(self, keys: Keys, facts: Facts) -> int:
        """Return how many were new. The others keep the facts that they have."""
        added = 0
        for start in range(0, len(keys), _AT_ONCE):
            pairs = _pairs(keys[start : start + _AT_ONCE], facts[start : start + _AT_ONCE])
            if self._is_sqlite:
                self._connection.exec_driver_sql(_INTO_SQLITE, {"data": pairs})
                added += self._connection.exec_driver_sql("SELECT changes()").scalar_one()
            elif self._is_postgresql:
                added += self._connection.exec_driver_sql(
                    _INTO_POSTGRESQL, {"data": pairs}, {"preserve_rowcount": True}
                ).rowcount
            else:
                statement = f"INSERT IGNORE INTO sales_keys VALUES {_as_values(pairs)}"
                added += self._connection.exec_driver_sql(statement).rowcount
        return added

    def remove(self, keys: Keys) -> int:
        """Return how many there were."""
        return bulk.delete_with(self._connection, sales_keys.c.digest, keys.tolist())

    def _conditions_for(self, keys: list[bytes]) -> Iterable[str]:
        """Keys are spread evenly, so their range tells how many others lie between them."""
        first, last = min(keys)[:8], max(keys)[:8]
        in_range = self._count * (int.from_bytes(last) - int.from_bytes(first)) >> 64
        if in_range < _SCANNED_FOR_ONE_LOOKUP * len(keys):
            return [self._between(first, last)]
        return self._dialect.conditions(sales_keys.c.digest, sorted(keys))

    def _between(self, first: bytes, last: bytes) -> str:
        least, most = map(self._dialect.literal, (first + bytes(8), last + b"\xff" * 8))
        return f"digest BETWEEN {least} AND {most}"

    def _has_any(self, condition: str) -> bool:
        query = f"SELECT 1 FROM sales_keys WHERE {condition} LIMIT 1"
        return bool(self._connection.exec_driver_sql(query).all())

    def _on_server(self, conditions: Iterable[str]) -> NDArray[np.void]:
        """As one value for each condition, since the driver is slow to read rows."""
        ask = partial(self._connection.exec_driver_sql, execution_options=AS_IT_IS)
        fact = f"COALESCE({self._fact}, {self._dialect.literal(_UNKNOWN)})"
        if self._is_postgresql:
            pairs = f"string_agg(digest || {fact}, '')"
        else:
            ask(f"SET SESSION group_concat_max_len = {1 << 30}")
            pairs = f"GROUP_CONCAT(digest, {fact} SEPARATOR '')"
        found = (ask(f"SELECT {pairs} FROM sales_keys WHERE {one}").scalar() for one in conditions)
        return np.frombuffer(b"".join(filter(None, found)), _PAIR)


def _by_key(rows: Sequence[Sequence[bytes]]) -> dict[bytes, Fact]:
    facts = np.frombuffer(b"".join([fact or _UNKNOWN for _, fact in rows]), FACT).tolist()
    return dict(zip([key for key, _ in rows], map(Fact._make, facts), strict=True))


def _pairs(keys: Keys, facts: Facts) -> bytes:
    pairs = np.empty(len(keys), _PAIR)
    pairs["key"], pairs["fact"] = keys, facts
    return pairs.tobytes()


def _as_values(pairs: bytes) -> str:
    """A row of hexadecimal literals for each."""
    digits = np.frombuffer(pairs.hex().encode(), np.uint8).reshape(-1, 2 * _PAIR.itemsize)
    template = b"(x'%b',x'%b')," % (bytes(32), bytes(2 * FACT.itemsize))
    rows = np.tile(np.frombuffer(template, np.uint8), (len(digits), 1))
    rows[:, 3:35], rows[:, 39:-3] = digits[:, :32], digits[:, 32:]
    return rows.tobytes().decode().removesuffix(",")
