"""The rulebook in the database."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from tinyrec.rules.rulebook import RULES, Rulebook
from tinyrec.storage.database import documents
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import WAY_OUT_OF_LOSS, DatabaseError, LostError
from tinyrec.storage.database.polled_document import DiskCopy
from tinyrec.storage.database.records import may_follow
from tinyrec.storage.database.versions import migrate


def read_rulebook(database: Database) -> Rulebook:
    return Rulebook(documents.read(database, RULES))


@contextmanager
def editing(database: Database, copy: DiskCopy | None = None) -> Iterator[Rulebook]:
    """What the block does to it is stored, unless the block fails."""
    with writing_rules(database, copy) as connection, editing_in(connection) as rulebook:
        yield rulebook


@contextmanager
def writing_rules(database: Database, copy: DiskCopy | None) -> Iterator[sa.Connection]:
    """A transaction for `editing_in`."""
    with keeping_copy(database, copy):
        migrate(database)
        with database.writing() as connection:
            yield connection


@contextmanager
def editing_in(connection: sa.Connection) -> Iterator[Rulebook]:
    with documents.changing(connection, RULES) as records:
        yield (rulebook := Rulebook(records))
        records[:] = rulebook.records


@contextmanager
def keeping_copy(database: Database, copy: DiskCopy | None) -> Iterator[None]:
    """Around any change to the rules, of which mixers keep a copy on disk."""
    if copy and (known := copy.read()):
        stamp = documents.read_stamp(database, RULES.name)
        if not may_follow(known.stamp, stamp):
            raise LostError(
                f"{database} is missing or empty, or was made anew, and a change would replace "
                f"the rules that mixers still hold. {WAY_OUT_OF_LOSS}"
            )
    yield
    if copy and copy.exists():  # for a mixer that is not running now
        with suppress(DatabaseError):
            copy.write(documents.read_packed(database, RULES.name))
