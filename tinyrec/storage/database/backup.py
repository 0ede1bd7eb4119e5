"""Copy a database whole, to or from a SQLite file, while it is in use; or do without a lost one."""

import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.dialects import dialect_of
from tinyrec.storage.database.documents import make_row
from tinyrec.storage.database.errors import DatabaseError, LostError
from tinyrec.storage.database.records import overruling_stamp
from tinyrec.storage.database.tables import (
    METADATA,
    document_parts,
    documents,
    event_log_ends,
    event_state,
    sales_state,
)
from tinyrec.storage.database.urls import SqliteUrl
from tinyrec.storage.database.versions import (
    VERSION,
    make_tables_without_version,
    migrate,
    stored_version,
)

Advance = Callable[[int], None]
Begin = Callable[[int], Advance]
"""Told how many rows there are to copy, it gives what is told of each few that are done."""

_ROWS_AT_ONCE = 20_000
_BLOCKS_AT_ONCE = 100
_MADE_BY_MIGRATIONS = (event_state.name, sales_state.name, documents.name, event_log_ends.name)
_COUNTED_BY_SERVERS = ("slot_fills", "refused_origins")
"""Documents that any running server fills, so they do not make a database one that holds data."""
_ALLOWED_ORIGINS = "allowed_origins"
_DROPPED_TABLES = {"sales_catalog"}


def back_up(database: Database, file: Path, begin: Begin) -> dict[str, int]:
    """The file has its name only once it is whole. Returns the rows of each table."""
    if file.exists():
        raise DatabaseError(f"{file}: exists already, and a backup replaces nothing")
    version = _version_of(database)
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{file.name}.", dir=file.parent) as folder:
        with closing(Database(SqliteUrl(draft := Path(folder, "backup")))) as copy:
            migrate(copy, version)  # so that the release that wrote it can still restore it
            rows = _copy(database, copy, begin)
            copy.seal()
        rename_durably(draft, file)
    return rows


def restore(file: Path, database: Database, begin: Begin) -> dict[str, int]:
    """All or nothing, and only into a database that holds no data."""
    if _starts_as_zip(file):
        raise DatabaseError(
            f"{file}: is a ZIP file. If `tinyrec backup` made it, run `tinyrec restore`"
        )
    with _migrated(file) as backup:
        make_tables = make_tables_without_version if _is_lost(database) else migrate
        with database.replacing_what_was_lost():
            make_tables(database)
            return _copy(backup, database, begin)


def start_afresh(database: Database) -> None:
    """Make the tables if there are none, and have mixers take its rules. Nothing is deleted."""
    with database.replacing_what_was_lost():
        migrate(database)
    with database.writing() as connection:
        _overrule_copies(connection)


def _overrule_copies(connection: sa.Connection) -> None:
    """Have mixers take these documents, whatever they knew. One with no row would seem lost."""
    make_row(connection, _ALLOWED_ORIGINS)
    connection.execute(documents.update().values(stamp=overruling_stamp()))


@contextmanager
def _migrated(file: Path) -> Iterator[Database]:
    """An older backup is migrated in a copy, so that the file stays as it is."""
    with closing(Database(SqliteUrl(file))) as backup:
        if _version_of(backup) == VERSION:
            yield backup
            return
        with (
            tempfile.TemporaryDirectory(prefix="tinyrec-restore-") as folder,
            closing(Database(SqliteUrl(Path(folder, "backup")))) as copy,
        ):
            migrate(copy, _version_of(backup))
            _copy(backup, copy, lambda _: lambda _: None)
            migrate(copy)
            yield copy


def _starts_as_zip(file: Path) -> bool:
    """`zipfile` goes by four bytes near the end, which a database's own data may hold."""
    with suppress(OSError), file.open("rb") as source:
        return source.read(2) == b"PK"
    return False


def _is_lost(database: Database) -> bool:
    try:
        database.raise_if_lost()
    except LostError:
        return True
    return False


def _version_of(database: Database) -> int:
    if not (version := stored_version(database)):
        raise DatabaseError(f"{database}: holds no tinyrec data")
    return version


def _copy(source: Database, target: Database, begin: Begin) -> dict[str, int]:
    """The source is only read. The two are of one version, which may be an older one."""
    with source.reading() as old, target.writing() as new:
        tables, dialect = _shared_tables(old, new), dialect_of(new)
        never_empty = [tables[name] for name in _MADE_BY_MIGRATIONS if name in tables]
        dialect.before_refilling(never_empty)
        for table in never_empty:
            new.execute(table.delete())  # which also waits for any writer
        if document_parts.name in tables:
            is_counted = document_parts.c.name.in_(_COUNTED_BY_SERVERS)
            new.execute(document_parts.delete().where(is_counted))
        with_data = [table for name, table in tables.items() if name not in _MADE_BY_MIGRATIONS]
        if any(new.scalar(sa.select(1).select_from(table).limit(1)) for table in with_data):
            raise DatabaseError(f"{target}: holds data already. Restore into a new database")
        rows = {name: _count(old, table) for name, table in tables.items()}
        advance = begin(sum(rows.values()))
        for table in tables.values():
            at_once = _BLOCKS_AT_ONCE if "data" in table.c else _ROWS_AT_ONCE
            with old.execute(sa.select(table), execution_options={"yield_per": at_once}) as found:
                for some in found.partitions(at_once):
                    dialect.insert(table, some)
                    advance(len(some))
        dialect.after_refilling(list(tables.values()))
        # The copy goes its own way from here, so servers and Redis must not take it for the source.
        new.execute(sales_state.update().values(ledger=secrets.token_hex(8)))
        if documents.name in tables:
            _overrule_copies(new)
        if not new.scalar(sa.select(target.versions)):
            new.execute(target.versions.insert().values(version_num=str(VERSION)))
    return rows


def _shared_tables(old: sa.Connection, new: sa.Connection) -> dict[str, sa.Table]:
    """Either database may hold a shop's own tables too."""
    names = set(sa.inspect(old).get_table_names()) & set(sa.inspect(new).get_table_names())
    found = sa.MetaData()
    found.reflect(new, only=sorted(names & {*METADATA.tables, *_DROPPED_TABLES}))
    return dict(found.tables)


def _count(connection: sa.Connection, table: sa.Table) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()


def rename_durably(draft: Path, file: Path) -> None:
    """The new name is on disk when it returns, so older backups may then be deleted."""
    draft.rename(file)
    descriptor = os.open(file.parent, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
