"""The columns, key and indexes of a shop's table."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from tinyrec.readers.errors import InputError
from tinyrec.storage.database.connections import Database
from tinyrec.storage.shop_tables.column_types import (
    ColumnType,
    MysqlType,
    PostgresqlType,
    SqliteType,
)

# SQLAlchemy's inspector parses the table's definition, and stumbles on indexes of expressions.
_MYSQL_TABLE = "table_schema = DATABASE() AND table_name = :table"
_MYSQL_INVISIBLE = f"""
    SELECT column_name FROM information_schema.columns
    WHERE {_MYSQL_TABLE} AND extra LIKE '%INVISIBLE%' ORDER BY ordinal_position
"""
_MYSQL_INDEXES = f"""
    SELECT index_name = 'PRIMARY', seq_in_index = 1, column_name FROM information_schema.statistics
    WHERE {_MYSQL_TABLE} ORDER BY seq_in_index
"""
_SQLITE_KEY = "SELECT name FROM pragma_table_info(:table) WHERE pk ORDER BY pk"
_SQLITE_INDEXED = """
    SELECT part.name FROM pragma_index_list(:table) AS one, pragma_index_info(one.name) AS part
    WHERE part.seqno = 0
"""
_SQLITE_TABLES = """
    SELECT name, upper(type) FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite~_%' ESCAPE '~' ORDER BY name
"""
_POSTGRESQL_TABLES = """
    SELECT nspname AS schema, relname AS name, c.oid, relkind IN ('v', 'f') AS is_view,
        pg_table_is_visible(c.oid) AS is_on_path, row_security_active(c.oid) AS hides_rows
    FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'm', 'v', 'f') AND nspname !~ '^(pg_|information_schema$)'
    ORDER BY is_on_path DESC, nspname = :own, relispartition, nspname, relname
"""
_POSTGRESQL_INDEXES = """
    SELECT indisprimary, place = 1, attname
    FROM pg_index, unnest(indkey) WITH ORDINALITY AS part(number, place), pg_attribute
    WHERE indrelid = :table AND attrelid = indrelid AND attnum = number AND place <= indnkeyatts
    ORDER BY place
"""
_USUAL_SCHEMA = "public"
_TABLES_NAMED = 20


class TableLayout(NamedTuple):
    name: str
    """The same however the table was named, since its rows' ids are made from it."""
    table: sa.TableClause
    types: dict[str, ColumnType]
    visible: list[str]
    """The columns that `SELECT *` gives."""
    key: list[str]
    indexed: set[str]
    """The columns that begin an index. Those of a view are not known, so all count."""
    hides_rows: bool = False
    """Whether row-level security applies to this user."""


def read_layout(database: Database, table: str) -> TableLayout:
    with database.reading_shop() as connection:
        read = {"sqlite": _of_sqlite, "mysql": _of_mysql, "postgresql": _of_postgresql}
        return read[connection.dialect.name](database, connection, table)


def _of_sqlite(database: Database, connection: sa.Connection, name: str) -> TableLayout:
    kinds = dict(_ask(connection, _SQLITE_TABLES))
    if name not in kinds:
        raise _no_table(database, name, kinds)
    types: dict[str, ColumnType] = dict.fromkeys(_codes(connection, sa.table(name)), SqliteType())
    key = [column for (column,) in _ask(connection, _SQLITE_KEY, table=name)]
    indexed = {*key[:1], *(column for (column,) in _ask(connection, _SQLITE_INDEXED, table=name))}
    indexed = set(types) if kinds[name] == "VIEW" else indexed
    return TableLayout(name, _table(name, types), types, list(types), key, indexed)


def _of_mysql(database: Database, connection: sa.Connection, name: str) -> TableLayout:
    kinds = dict(_ask(connection, "SHOW FULL TABLES"))
    if name not in kinds:
        raise _no_table(database, name, kinds)
    # Asking for a view's columns would need the right to see its definition.
    codes = _codes(connection, sa.table(name))
    visible, key, indexed = list(codes), list[str](), set(codes)
    if kinds[name] != "VIEW":
        if invisible := [column for (column,) in _ask(connection, _MYSQL_INVISIBLE, table=name)]:
            codes |= _codes(connection, sa.table(name), invisible)
        parts = _ask(connection, _MYSQL_INDEXES, table=name)
        key, indexed = _key_and_indexed([part for part in parts if part[2] in codes])
    types: dict[str, ColumnType] = {column: MysqlType(code) for column, code in codes.items()}
    return TableLayout(name, _table(name, types), types, visible, key, indexed)


def _of_postgresql(database: Database, connection: sa.Connection, given: str) -> TableLayout:
    """It may be named with its schema, and with or without quotes."""
    tables = _ask(connection, _POSTGRESQL_TABLES, own=database.schema)
    names = {f"{one.schema}.{one.name}": one for one in tables}
    names |= {one.name: one for one in tables if one.is_on_path}
    unquoted = given.replace('"', "")
    if not (found := names.get(given) or names.get(unquoted)):
        listed = (one.name if one.is_on_path else f"{one.schema}.{one.name}" for one in tables)
        raise _no_table(database, given, listed)
    codes = _codes(connection, _table(found.name, (), found.schema))
    types: dict[str, ColumnType] = {column: PostgresqlType(code) for column, code in codes.items()}
    key, indexed = _key_and_indexed(_ask(connection, _POSTGRESQL_INDEXES, table=found.oid))
    return TableLayout(
        found.name if found.schema == _USUAL_SCHEMA else f"{found.schema}.{found.name}",
        _table(found.name, types, found.schema),
        types,
        list(types),
        key,
        set(types) if found.is_view else indexed,
        found.hides_rows,
    )


def _ask(connection: sa.Connection, query: str, **values: object) -> list[Any]:
    return list(connection.execute(sa.text(query), values))


def _no_table(database: Database, name: str, known: Iterable[str]) -> InputError:
    names = list(known)
    if alike := [one for one in names if one.casefold() == name.casefold()]:
        return InputError(f"{database}: no table {name!r}. Letter case matters: try {alike[0]!r}")
    found = ", ".join(map(repr, names[:_TABLES_NAMED])) or "none"
    return InputError(f"{database}: no table {name!r}. Its tables: {found}")


def _table(name: str, columns: Iterable[str], schema: str | None = None) -> sa.TableClause:
    """Every name is quoted, since SQLAlchemy knows only some of the reserved words."""
    quoted: list[sa.ColumnClause[Any]] = [sa.column(sa.quoted_name(one, True)) for one in columns]
    schema = schema and sa.quoted_name(schema, True)
    return sa.table(sa.quoted_name(name, True), *quoted, schema=schema)


def _key_and_indexed(parts: Sequence[tuple[bool, bool, str]]) -> tuple[list[str], set[str]]:
    key = [name for is_key, _, name in parts if is_key]
    return key, {name for _, is_first, name in parts if is_first}


def _codes(
    connection: sa.Connection, table: sa.TableClause, columns: Sequence[str] = ()
) -> dict[str, Any]:
    """The driver's code for the type of each of those columns, or else of each visible one."""
    wanted = sa.select(*map(sa.column, columns)) if columns else sa.select(sa.text("*"))
    with connection.execute(wanted.select_from(table).limit(0)) as none:
        return {column[0]: column[1] for column in none.cursor.description}
