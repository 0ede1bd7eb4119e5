"""The shop's own table, read in stretches of one column: the cursor."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from tinyrec.readers.batch import RECORD, RecordBatch
from tinyrec.readers.columns import ColumnChoice
from tinyrec.readers.errors import InputError
from tinyrec.readers.roles import ColumnRole, fold
from tinyrec.readers.values import MAX_ID_BYTES, join_cells, spell
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.dialects import dialect_of
from tinyrec.storage.shop_tables.column_types import ColumnType, Position
from tinyrec.storage.shop_tables.first_options import FollowOptions, remapped
from tinyrec.storage.shop_tables.layout import read_layout

_ROLES_OF_IDS = {"item", "shop", "user", "visitor", "order", "request"}
_UUID_BYTES = 16

_RECONNECT_SECONDS = 30
_SAMPLED_ROWS = 5
_SAMPLED_FROM_THE_END = (0, 100, 1_000, 10_000)


def plain_cells(values: Sequence[object]) -> pa.Array:
    """Stored sales and events are known by these bytes, so they never change."""
    return pa.array([v if isinstance(v, bytes) else spell(v) for v in values], pa.binary())


def cells_for(role: str, kind: ColumnType, values: Sequence[object]) -> pa.Array:
    """Like `plain_cells`, with bits as numbers, and ids that are not text spelled as text."""
    if kind.is_bits:
        values = [int.from_bytes(v) if isinstance(v, bytes) else v for v in values]
    elif role == "id":
        values = [_row_id(v) if isinstance(v, bytes | str) else v for v in values]
    elif role in _ROLES_OF_IDS:
        values = [as_text(v) if isinstance(v, bytes) else v for v in values]
    return plain_cells(values)


def as_text(value: object) -> str:
    """Bytes are text if they can be printed, but for the NULs with which BINARY pads it."""
    if not isinstance(value, bytes):
        return spell(value)
    with suppress(UnicodeDecodeError):
        if (text := value.rstrip(b"\0").decode()).isprintable() and (text or not value):
            return text
    return _in_hex(value)


def _row_id(value: bytes | str) -> bytes | str:
    """One that a reader would take stays as it is, since stored rows are known by it."""
    data = value.encode() if isinstance(value, str) else value
    with suppress(UnicodeDecodeError):
        if len(data) <= MAX_ID_BYTES and "\0" not in data.decode():
            return value
    return _in_hex(data) if 2 * len(data) <= MAX_ID_BYTES else hashlib.sha256(data).hexdigest()


def _in_hex(value: bytes) -> str:
    return str(UUID(bytes=value)) if len(value) == _UUID_BYTES else value.hex()


class CursorRange(NamedTuple):
    """Rows with `after` < cursor <= `through`. A bound that is None is no bound."""

    after: Position | None
    through: Position | None


class TableRows(NamedTuple):
    batch: RecordBatch
    is_inside: pa.Array
    """The others only share an id with one that is, and are there to be numbered."""
    names: list[str]
    """How to find each in the table."""


class ShopTable:
    """Each query is a transaction of its own, so that none holds up the shop for long."""

    def __init__(
        self,
        database: Database,
        table: str,
        choice: ColumnChoice,
        cursor: str | None,
        since: str | None,
    ) -> None:
        layout = read_layout(database, table)
        self.table = layout.name
        self.name = f"{database}, table {layout.name}"
        self._database = database
        self._connected_at = time.monotonic()
        self._table, self._types, self._visible = layout.table, layout.types, layout.visible
        self.key, self._indexed, self._hides_rows = layout.key, layout.indexed, layout.hides_rows
        self.columns = self._resolve(choice)
        self.cursor = self._find_cursor(cursor) if cursor else self.columns["time"]
        self.since = int(since) if since and since.isdecimal() else since
        self._cursor = self._table.c[self.cursor]
        self.record = self.key or self._visible
        """The columns that a row with no id is known by."""
        self._shared_id: str | None = None
        """Rows that have one value of this column are always read together."""

    @property
    def has_row_ids(self) -> bool:
        return bool(self.key) or "id" in self.columns

    @property
    def may_reread_old_rows(self) -> bool:
        """Not if an update to any column would pass for a new row."""
        return True

    def options(self, fixed: Mapping[str, str]) -> FollowOptions:
        return FollowOptions(dict(fixed), self.columns, self.record, spell(self.since))

    def conflict(self, first: FollowOptions, roles: Sequence[str]) -> str:
        """Why rows can no longer be known as they were at `first`, by the columns of `roles`."""
        problems = [remapped(role, first, self.options({})) for role in roles]
        if "id" not in first.columns:
            problems += [
                f"its rows were known by {name!r}, and without that column they would count again"
                for name in first.record
                if name not in self._types
            ]
        way_out = "Undo that, or give a new --since that leaves out the rows counted so far"
        return next((f"{problem}. {way_out}" for problem in problems if problem), "")

    def know_rows_as(self, first: FollowOptions) -> None:
        """Columns may have been added since, to the table or to `--columns`."""
        if self._types.keys() >= set(first.record):
            self.record = first.record

    def _describe(self, effects: list[str], warnings: list[str]) -> list[str]:
        mapping = ", ".join(f"{role}={name}" for role, name in self.columns.items())
        lines = [f"Columns of {self.name}: {'; '.join([mapping, *effects])}", *warnings]
        if self._hides_rows:
            lines.append("Warning: row-level security applies, so this user may not see every row.")
        return lines + [
            f"Warning: no index begins with {column}, so each pull reads the whole table."
            for column in (self.cursor, self._shared_id)
            if column and column not in self._indexed
        ]

    def is_utc(self, column: str) -> bool:
        return self._types[column].is_instant

    def server(self) -> str:
        """It changes when another server takes over, where that can be told."""
        with self._reading() as connection:
            return dialect_of(connection).server()

    def newest(self, skipping: int = 0) -> Position | None:
        """The highest value of the cursor, but for so many rows."""
        return self._nth(self._cursor.desc(), skipping, self._is_set(self.cursor))

    def count(self, stretch: CursorRange) -> int:
        return int(self._scalar(sa.select(sa.func.count()).where(self._within(stretch))))

    def cursor_of_row(self, number: int, stretch: CursorRange) -> Position | None:
        """Counting from 1. Nothing, if the stretch has fewer rows."""
        return self._nth(self._cursor.asc(), number - 1, self._within(stretch))

    def read(self, stretch: CursorRange) -> TableRows:
        names = self._wanted()
        wanted, inside = self._values(), self._within(stretch)
        queries = [sa.select(*wanted, sa.literal_column("1")).where(inside)]
        if self._shared_id:
            ids = self._table.c[self._shared_id]
            shares = ids.in_(sa.select(ids).where(inside).correlate(None))
            queries.append(sa.select(*wanted, sa.literal_column("0")).where(shares, ~inside))
        order = [names.index(name) + 1 for name in self.key or [self.columns["time"]]]
        return self._rows(sa.union_all(*queries).order_by(*map(sa.text, map(str, order))))

    def sample(self) -> TableRows:
        """A few of the oldest rows, of the newest, and of those between."""
        wanted = self._values()
        some = sa.select(*wanted, sa.literal_column("1")).where(
            self._within(CursorRange(None, None))
        )
        some = some.limit(_SAMPLED_ROWS)
        newer = (some.order_by(self._cursor.desc()).offset(n) for n in _SAMPLED_FROM_THE_END)
        return self._rows(some.order_by(self._cursor), *newer)

    def _wanted(self) -> list[str]:
        return list(dict.fromkeys([*self.columns.values(), *self.record]))

    def _values(self) -> list[sa.ColumnElement[Any]]:
        return [self._types[name].value(self._table.c[name]) for name in self._wanted()]

    def _rows(self, *queries: sa.Executable) -> TableRows:
        """Each query gives the wanted columns, and then whether the row is inside."""
        names = self._wanted()
        with self._reading() as connection:
            rows = [row for query in queries for row in connection.execute(query).all()]
        *found, is_inside = zip(*rows, strict=True) if rows else [()] * (len(names) + 1)
        values = dict(zip(names, found, strict=True))
        columns = {
            role: cells_for(role, self._types[name], values[name])
            for role, name in self.columns.items()
        }
        columns[RECORD] = join_cells([plain_cells(values[name]) for name in self.record])
        batch = RecordBatch(columns, np.arange(len(rows)))
        known_by = self.columns.get(
            "id", self.record[0] if len(self.record) == 1 else self.columns["time"]
        )
        row_names = [f"{known_by} {as_text(value)!r}" for value in values[known_by]]
        return TableRows(batch, pa.array(map(bool, is_inside), pa.bool_()), row_names)

    def _within(self, stretch: CursorRange) -> sa.ColumnElement[bool]:
        (after, through), bound = stretch, self._types[self.cursor].bound
        return sa.and_(
            *map(self._is_set, dict.fromkeys([self.cursor, self.columns["time"]])),
            *([] if self.since is None else [self._cursor >= bound(self.since)]),
            *([] if after is None else [self._cursor > bound(after)]),
            *([] if through is None else [self._cursor <= bound(through)]),
        )

    def _is_set(self, name: str) -> sa.ColumnElement[bool]:
        return self._types[name].is_set(self._table.c[name])

    def _nth(
        self, order: sa.UnaryExpression[Any], skipping: int, among: sa.ColumnElement[bool]
    ) -> Position | None:
        kind = self._types[self.cursor]
        query = sa.select(kind.value(self._cursor).label("position_of_cursor")).order_by(order)
        query = query.where(among, kind.can_be_bound(self._cursor))
        return self._position(self._scalar(query.offset(skipping).limit(1)))

    def _position(self, value: object) -> Position | None:
        if isinstance(value, bytes):
            return self._types[self.cursor].position_of(value)
        if isinstance(value, Decimal):
            return int(value) if value == int(value) else float(value)
        return value if value is None or isinstance(value, int | float | str) else str(value)

    def _scalar(self, query: sa.Select[Any]) -> Any:
        with self._reading() as connection:
            return connection.scalar(query)

    def _reading(self) -> AbstractContextManager[sa.Connection]:
        """After a failover the former primary goes on answering, perhaps with no new rows."""
        if time.monotonic() - self._connected_at >= _RECONNECT_SECONDS:
            self._database.close()
            self._connected_at = time.monotonic()
        return self._database.reading_shop()

    def _resolve(self, choice: ColumnChoice) -> dict[str, str]:
        """An invisible column plays a role only if it is named."""
        named = set(map(fold, choice.given.values()))
        names = [name for name in self._types if name in self._visible or fold(name) in named]
        try:
            sources = choice.resolve(names).sources
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        for role, source in sources.items():
            if len(source.names) > 1:
                raise InputError(f"{self.name}: {role} must be one column; join them in a view")
        return {role: source.names[0] for role, source in sources.items()}

    def _find_cursor(self, name: str) -> str:
        try:
            return self._resolve(ColumnChoice((ColumnRole("", ()),), {"": name}))[""]
        except InputError:
            raise InputError(f"{self.name}: no column {name!r}, which --cursor names") from None
