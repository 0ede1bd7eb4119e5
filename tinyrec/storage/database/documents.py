"""Read and change the stored documents."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.dialects import dialect_of
from tinyrec.storage.database.records import Document, Packed, Record, next_stamp
from tinyrec.storage.database.tables import document_parts, documents
from tinyrec.storage.database.versions import stored_version

_FIRST_VERSION = 2


def read_stamp(database: Database, name: str) -> str:
    if stored_version(database) < _FIRST_VERSION:
        return ""
    with database.reading() as connection:
        return stamp_in(connection, name)


def read_packed(database: Database, name: str, known_stamp: str = "") -> Packed:
    """The parts are left out if the stamp is the known one. Nothing is created."""
    if stored_version(database) < _FIRST_VERSION:
        return Packed("")
    with database.reading() as connection:
        stamp = stamp_in(connection, name)
        return Packed(stamp, () if stamp == known_stamp else _parts(connection, name))


def read(database: Database, document: Document[Record]) -> list[Record]:
    return document.unpack(read_packed(database, document.name).parts)


def read_in(connection: sa.Connection, document: Document[Record]) -> tuple[str, list[Record]]:
    """Its stamp and its records."""
    return stamp_in(connection, document.name), document.unpack(_parts(connection, document.name))


@contextmanager
def changing(connection: sa.Connection, document: Document[Record]) -> Iterator[list[Record]]:
    """Change the list in place, as the first thing that a transaction does. Writers take turns.

    A new kind of document needs no migration, since its first change makes its row.
    """
    name, columns = document.name, document_parts.c
    # First, since this takes the lock, and MySQL's snapshot begins with the next read.
    make_row(connection, name)
    ours = documents.c.name == name
    stamp = connection.scalar(sa.select(documents.c.stamp).where(ours).with_for_update())
    connection.execute(documents.update().where(ours).values(stamp=next_stamp(stamp or "")))
    old = _parts(connection, name)
    yield (records := document.unpack(old))
    new = document.pack(records)
    # By whole keys: MySQL would lock the gap after a range, where another document may grow.
    for part in range(max(len(old), len(new))):
        if old[part : part + 1] == new[part : part + 1]:
            continue
        if part < len(old):
            which = (columns.name == name) & (columns.part == part)
            connection.execute(document_parts.delete().where(which))
        if part < len(new):
            row = {"name": name, "part": part, "data": new[part]}
            connection.execute(document_parts.insert(), row)


def make_row(connection: sa.Connection, name: str) -> None:
    """Give the document its row if it has none. Either way, the row is then locked."""
    # To do nothing on a clash would take a shared lock in MySQL, with which two writers deadlock.
    dialect_of(connection).upsert_one(documents, {"name": name, "stamp": ""}, {"stamp": "{old}"})


def stamp_in(connection: sa.Connection, name: str) -> str:
    return connection.scalar(sa.select(documents.c.stamp).where(documents.c.name == name)) or ""


def _parts(connection: sa.Connection, name: str) -> list[bytes]:
    query = sa.select(document_parts.c.data).where(document_parts.c.name == name)
    return list(connection.scalars(query.order_by(document_parts.c.part)))
