"""Bring a database's tables up to this release, one process at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import md5
from pathlib import Path

import sqlalchemy as sa

from tinyrec.storage.database.connections import LOCK_SECONDS, Database
from tinyrec.storage.database.errors import DatabaseError, UnreachableError
from tinyrec.storage.database.urls import is_absent

VERSION = 8
VERSION_TABLE = "tinyrec_version"

_MIGRATIONS = Path(__file__).with_name("migrations")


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
        if _version(database, connection) < to:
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
        draft.drop(connection, checkfirst=True)
        _upgrade(connection, VERSION, draft.name)
        draft.drop(connection)
        versions.create(connection, checkfirst=True)


def _upgrade(connection: sa.Connection, to: int, version_table: str) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    settings = config.Config(attributes={"connection": connection, "version_table": version_table})
    settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(settings, str(to))


def _version(database: Database, connection: sa.Connection) -> int:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return 0
    version = int(connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}")) or 0)
    if version > VERSION:
        raise DatabaseError(
            f"{database}: its tables are of version {version}, and this tinyrec reads up to "
            f"{VERSION}. Upgrade tinyrec"
        )
    return version


@contextmanager
def _locked(database: Database, connection: sa.Connection) -> Iterator[None]:
    """SQLite's write transaction is a lock already. MySQL's would end at the first table made."""
    if connection.dialect.name == "sqlite":
        yield
        return
    # A server has one set of lock names, of up to 64 characters each.
    schema = connection.execute(sa.text("SELECT DATABASE()")).scalar_one()
    name = f"tinyrec {md5(schema.encode(), usedforsecurity=False).hexdigest()}"
    if not connection.scalar(sa.select(sa.func.get_lock(name, LOCK_SECONDS))):
        raise UnreachableError(f"{database}: another process is still migrating it")
    try:
        yield
        connection.commit()
    finally:
        connection.execute(sa.select(sa.func.release_lock(name)))
