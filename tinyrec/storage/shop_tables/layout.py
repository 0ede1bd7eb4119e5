"""The columns, key and indexes of a shop's table."""

from typing import NamedTuple

import sqlalchemy as sa

from tinyrec.readers.errors import InputError
from tinyrec.storage.database.connections import Database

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


class TableLayout(NamedTuple):
    types: dict[str, object]
    """The driver's code for each column's type. SQLite has none."""
    visible: list[str]
    """The columns that `SELECT *` gives."""
    key: list[str]
    indexed: set[str]
    """The columns that begin an index."""


def read_layout(database: Database, table: str) -> TableLayout:
    with database.reading() as connection:
        is_sqlite = connection.dialect.name == "sqlite"

        def ask(query: str) -> list[sa.Row[*tuple[str, ...]]]:
            return list(connection.execute(sa.text(query), {"table": table}))

        kinds = {row[0]: row[1] for row in ask(_SQLITE_TABLES if is_sqlite else "SHOW FULL TABLES")}
        if table not in kinds:
            found = ", ".join(map(repr, list(kinds)[:20])) or "none"
            raise InputError(f"{database}: no table {table!r}. Its tables: {found}")
        # Asking for a view's columns would need the right to see its definition.
        types = _types(connection, table, sa.text("*"))
        visible = list(types)
        if kinds[table] == "VIEW":  # whose indexes are its tables'
            return TableLayout(types, visible, [], set(types))
        if is_sqlite:
            key = [name for (name,) in ask(_SQLITE_KEY)]
            return TableLayout(
                types, visible, key, {*key[:1], *(n for (n,) in ask(_SQLITE_INDEXED))}
            )
        if invisible := [name for (name,) in ask(_MYSQL_INVISIBLE)]:
            types |= _types(connection, table, *map(sa.column, invisible))
        parts = [part for part in ask(_MYSQL_INDEXES) if part[2] in types]
        key = [name for is_key, _, name in parts if is_key]
        return TableLayout(types, visible, key, {name for _, is_first, name in parts if is_first})


def _types(
    connection: sa.Connection, table: str, *columns: sa.TextClause | sa.ColumnClause[object]
) -> dict[str, object]:
    with connection.execute(sa.select(*columns).select_from(sa.table(table)).limit(0)) as none:
        return {column[0]: column[1] for column in none.cursor.description}
