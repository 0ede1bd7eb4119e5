"""How a column of a shop's table is read and compared, by its type in each kind of database."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from pymysql.constants import FIELD_TYPE

Column = sa.ColumnElement[Any]
Condition = sa.ColumnElement[bool]

Position = int | float | str | bytes
"""A value of the cursor, as SQL can compare it with the others."""

_ZERO_DATE = "0000-00-00%"
_MYSQL_DATES = (FIELD_TYPE.DATE, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP)
_MYSQL_TEXTS = (FIELD_TYPE.STRING, FIELD_TYPE.VAR_STRING, FIELD_TYPE.BLOB)

# PostgreSQL's numbers for its own types never change.
_BOOLEAN, _BYTEA, _MONEY, _TIMESTAMPTZ = 16, 17, 790, 1184
_INTEGERS, _FRACTIONS, _TEXTS = (20, 21, 23), (700, 701, 1700), (25, 1042, 1043)
_DATES = (1082, 1114, _TIMESTAMPTZ)


class ColumnType:
    @property
    def is_instant(self) -> bool:
        """If so, its values are given in UTC. Other times are in the shop's zone."""
        return False

    @property
    def is_bits(self) -> bool:
        """If so, its bytes are a number."""
        return False

    def value(self, column: Column) -> Column:
        """What to select, to get a number, text, bytes, or a date with no zone."""
        return column

    def is_set(self, column: Column) -> Condition:
        """A zero date stands for NULL, as in the `paid_at` of a row that is not paid yet."""
        return column.is_not(None) & column.not_like(_ZERO_DATE)

    def can_be_bound(self, column: Column) -> Condition:
        """Whether the others can be compared with a value that is set."""
        return sa.true()

    def bound(self, position: Position) -> object:
        """The position, as what to compare the column with."""
        return position

    def position_of(self, value: bytes) -> Position:
        return value


class SqliteType(ColumnType):
    """Any column may hold anything, and any blob is greater than any text."""


@dataclass(frozen=True)
class MysqlType(ColumnType):
    code: int

    @property
    def is_instant(self) -> bool:
        return bool(self.code == FIELD_TYPE.TIMESTAMP)

    @property
    def is_bits(self) -> bool:
        return bool(self.code == FIELD_TYPE.BIT)

    def is_set(self, column: Column) -> Condition:
        if self.code in _MYSQL_DATES:
            return column.is_not(None) & (column >= "0001-01-01")
        return super().is_set(column) if self.code in _MYSQL_TEXTS else column.is_not(None)

    def can_be_bound(self, column: Column) -> Condition:
        """MySQL may hold a date such as 2023-02-00, and yet refuses to compare with it."""
        return sa.func.to_days(column).is_not(None) if self.code in _MYSQL_DATES else sa.true()

    def position_of(self, value: bytes) -> Position:
        return value.decode() if value.isascii() else value


@dataclass(frozen=True)
class PostgresqlType(ColumnType):
    code: int

    @property
    def is_instant(self) -> bool:
        return self.code == _TIMESTAMPTZ

    def value(self, column: Column) -> Column:
        """Most types come as text: Python has no date for `infinity`, and JSON has no order."""
        if self.code in (*_INTEGERS, *_FRACTIONS, _BYTEA):
            return column
        if self.code in (_BOOLEAN, _MONEY):
            return sa.cast(column, sa.Integer if self.code == _BOOLEAN else sa.Numeric)
        plain = sa.cast(column, sa.DateTime) if self.is_instant else column
        return sa.cast(plain, sa.Text).collate("C")

    def is_set(self, column: Column) -> Condition:
        """What `infinity` and NaN stand for is unknown too."""
        if self.code in _DATES:
            return (column >= self.bound("0001-01-01")) & (column < self.bound("10000-01-01"))
        if self.code in _FRACTIONS:
            return column.not_in([self.bound(text) for text in ("NaN", "Infinity", "-Infinity")])
        return super().is_set(column) if self.code in _TEXTS else column.is_not(None)

    def bound(self, position: Position) -> object:
        """As text of no type, which the server takes to be of the column's."""
        value = position if isinstance(position, bytes) else str(position)
        return sa.bindparam(None, value, _Untyped())


class _Untyped(sa.types.UserDefinedType[object]):
    """SQLAlchemy would add a cast to a parameter whose type it knows."""

    cache_ok = True
