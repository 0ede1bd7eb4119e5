"""The shop's own table, read in stretches of one column: the cursor."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from pymysql.constants import FIELD_TYPE

from database.connections import Database
from readers.batch import RECORD, Batch
from readers.columns import ColumnChoice, Role
from readers.errors import InputError
from readers.values import join_cells, spell

Position = int | float | str
"""A value of the cursor, as SQL can compare it with the others."""


class Stretch(NamedTuple):
    """Rows with `after` < cursor <= `through`. A bound that is None is no bound."""

    after: Position | None
    through: Position | None


class Rows(NamedTuple):
    batch: Batch
    is_inside: pa.Array
    """The others only share an id with one that is, and are there to be numbered."""
    names: list[str]
    """How to find each in the table."""


class Table:
    """Each query is a transaction of its own, so that none holds up the shop for long."""

    def __init__(
        self,
        database: Database,
        table: str,
        choice: ColumnChoice,
        cursor: str | None,
        since: str | None,
    ) -> None:
        self.name = f"{database}, table {table}"
        self._database = database
        self._types, self.key, self._indexed = _inspect(database, table)
        self.columns = self._resolve(choice)
        self.cursor = self._find_cursor(cursor) if cursor else self.columns["time"]
        self.since = int(since) if since and since.isdecimal() else since
        self._table = sa.table(table, *map(sa.column, self._types))
        self._cursor = self._table.c[self.cursor]
        self._record = self.key or list(self._types)
        """The columns that a row with no id is known by."""
        self._shared_id: str | None = None
        """Rows that have one value of this column are always read together."""

    def _describe(self, effects: list[str], warnings: list[str]) -> list[str]:
        mapping = ", ".join(f"{role}={name}" for role, name in self.columns.items())
        lines = [f"Columns of {self.name}: {'; '.join([mapping, *effects])}", *warnings]
        return lines + [
            f"Warning: no index begins with {column}, so each pull reads the whole table."
            for column in (self.cursor, self._shared_id)
            if column and column not in self._indexed
        ]

    def is_utc(self, column: str) -> bool:
        """MySQL keeps a TIMESTAMP as an instant, and our connections ask for it in UTC."""
        return bool(self._types[column] == FIELD_TYPE.TIMESTAMP)

    def newest(self) -> Position | None:
        return _position(self._scalar(sa.select(sa.func.max(self._cursor))))

    def count(self, stretch: Stretch) -> int:
        return int(self._scalar(sa.select(sa.func.count()).where(self._within(stretch))))

    def cursor_of_row(self, number: int, stretch: Stretch) -> Position | None:
        """Counting from 1. Nothing, if the stretch has fewer rows."""
        in_order = sa.select(self._cursor).where(self._within(stretch)).order_by(self._cursor)
        return _position(self._scalar(in_order.offset(number - 1).limit(1)))

    def read(self, stretch: Stretch) -> Rows:
        names = list(dict.fromkeys([*self.columns.values(), *self._record]))
        wanted, inside = [self._table.c[name] for name in names], self._within(stretch)
        queries = [sa.select(*wanted, sa.literal_column("1")).where(inside)]
        if self._shared_id:
            ids = self._table.c[self._shared_id]
            shares = ids.in_(sa.select(ids).where(inside).correlate(None))
            queries.append(sa.select(*wanted, sa.literal_column("0")).where(shares, ~inside))
        order = [names.index(name) + 1 for name in self.key or [self.columns["time"]]]
        query = sa.union_all(*queries).order_by(*map(sa.text, map(str, order)))
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        *values, is_inside = zip(*rows, strict=True) if rows else [()] * (len(names) + 1)
        cells = dict(zip(names, map(_cells, values), strict=True))
        columns = {role: cells[name] for role, name in self.columns.items()}
        columns[RECORD] = join_cells([cells[name] for name in self._record])
        batch = Batch(columns, np.arange(len(rows)))
        known_by = self.columns.get(
            "id", self.key[0] if len(self.key) == 1 else self.columns["time"]
        )
        row_names = [f"{known_by} {spell(value)!r}" for value in values[names.index(known_by)]]
        return Rows(batch, pa.array(map(bool, is_inside), pa.bool_()), row_names)

    def _within(self, stretch: Stretch) -> sa.ColumnElement[bool]:
        after, through = stretch
        return sa.and_(
            self._cursor.is_not(None),
            *([] if self.since is None else [self._cursor >= self.since]),
            *([] if after is None else [self._cursor > after]),
            *([] if through is None else [self._cursor <= through]),
        )

    def _scalar(self, query: sa.Select[Any]) -> Any:
        with self._database.reading() as connection:
            return connection.scalar(query)

    def _resolve(self, choice: ColumnChoice) -> dict[str, str]:
        names = list(self._types)
        try:
            return {role: names[index] for role, index in choice.resolve(names).items()}
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def _find_cursor(self, name: str) -> str:
        try:
            return self._resolve(ColumnChoice((Role("", ()),), {"": name}))[""]
        except InputError:
            raise InputError(f"{self.name}: no column {name!r}, which --cursor names") from None


def _inspect(database: Database, table: str) -> tuple[dict[str, object], list[str], set[str]]:
    """The columns' types, the primary key, and the columns that begin an index."""
    with database.reading() as connection:
        inspector = sa.inspect(connection)
        tables, views = inspector.get_table_names(), inspector.get_view_names()
        if table not in tables + views:
            found = ", ".join(map(repr, (tables + views)[:20])) or "none"
            raise InputError(f"{database}: no table {table!r}. Its tables: {found}")
        # Asking for a view's columns would need the right to see its definition.
        with connection.execute(
            sa.select(sa.text("*")).select_from(sa.table(table)).limit(0)
        ) as none:
            types: dict[str, object] = {column[0]: column[1] for column in none.cursor.description}
        if table in views:  # whose indexes are its tables'
            return types, [], set(types)
        key = inspector.get_pk_constraint(table)["constrained_columns"]
        indexed = {str(index["column_names"][0]) for index in inspector.get_indexes(table)}
        indexed |= {unique["column_names"][0] for unique in inspector.get_unique_constraints(table)}
        return types, key, indexed.union(key[:1])


def _position(value: object) -> Position | None:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Decimal):
        return float(value)
    return value if value is None or isinstance(value, int | float | str) else str(value)


def _cells(values: Sequence[object]) -> pa.Array:
    return pa.array([v if isinstance(v, bytes) else spell(v) for v in values], pa.binary())
