"""Bring a database's tables up to this release, one process at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.dialects import MigrationBusyError, dialect_of
from tinyrec.storage.database.errors import DatabaseError, UnreachableError
from tinyrec.storage.database.tables import METADATA
from tinyrec.storage.database.tables import VERSION_TABLE as VERSION_TABLE
from tinyrec.storage.database.urls import is_absent

VERSION = 8

_MIGRATIONS = Path(__file__).with_name("migrations")
_DROPPED_COLUMNS = {"catalog"}


def stored_version(database: Database) -> int:
    """0 where tinyrec has no tables yet. Nothing is created, and a lost database is an error."""
    if is_absent(database.url) and not database.must_exist():
        return 0
    with database.reading() as connection:
        return _version(database, connection)


def migrate(database: Database, to: int = VERSION) -> None:
    if stored_version(database) >= to:
        return
    with database.writing() as connection, _locked(database, connection):
        if not (version := _version(database, connection)):
            _check_names_are_free(database, connection)
        if version < to:
            _upgrade(connection, to, VERSION_TABLE)


def make_tables_without_version(database: Database) -> None:
    """For a lost database, which stays lost until it is given a version.

    MySQL commits each step. A server that saw a version would begin to migrate or to write.
    """
    versions, draft = (
        sa.Table(name, sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True))
        for name in (VERSION_TABLE, f"{VERSION_TABLE}_draft")
    )
    with database.writing() as connection, _locked(database, connection):
        if _version(database, connection):
            raise DatabaseError(f"{database}: another process has just made it anew")
        _check_names_are_free(database, connection)
        draft.drop(connection, checkfirst=True)
        _upgrade(connection, VERSION, draft.name)
        draft.drop(connection)
        versions.create(connection, checkfirst=True)


def _check_names_are_free(database: Database, connection: sa.Connection) -> None:
    """A migration goes on with the tables that it finds, which must then be its own."""
    inspector = sa.inspect(connection)
    for name in sorted(METADATA.tables.keys() & {*inspector.get_table_names()}):
        ours, found = METADATA.tables[name], {one["name"] for one in inspector.get_columns(name)}
        if not {*ours.primary_key.columns.keys()} <= found <= {*ours.c.keys(), *_DROPPED_COLUMNS}:
            apart = "schema" if database.schema else "database"
            raise DatabaseError(
                f"{database}: tinyrec needs the name of the table {name}, which is another "
                f"program's. Give tinyrec a {apart} of its own"
            )


def _upgrade(connection: sa.Connection, to: int, version_table: str) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    settings = config.Config(attributes={"connection": connection, "version_table": version_table})
    settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(settings, str(to))


def _version(database: Database, connection: sa.Connection) -> int:
    if not dialect_of(connection).has_table(VERSION_TABLE, database.schema):
        return 0
    version = int(connection.scalar(sa.select(database.versions)) or 0)
    if version > VERSION:
        raise DatabaseError(
            f"{database}: its tables are of version {version}, and this tinyrec reads up to "
            f"{VERSION}. Upgrade tinyrec"
        )
    return version


@contextmanager
def _locked(database: Database, connection: sa.Connection) -> Iterator[None]:
    try:
        with dialect_of(connection).migrating(database.schema):
            yield
    except MigrationBusyError:
        raise UnreachableError(f"{database}: another process is still migrating it") from None
