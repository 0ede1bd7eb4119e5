"""The rulebook in the database."""

from collections.abc import Iterator
from contextlib import contextmanager

from database import documents
from database.connections import Database
from database.errors import DatabaseError
from mixer.copies import Copy
from mixer.rules.rulebook import RULES, Rulebook


def read_rulebook(database: Database) -> Rulebook:
    return Rulebook(documents.read(database, RULES))


@contextmanager
def editing(database: Database, copy: Copy | None = None) -> Iterator[Rulebook]:
    """What the block does to it is stored, unless the block fails."""
    if copy and copy.path.exists() and not documents.was_written(database, RULES.name):
        raise DatabaseError(
            f"{database}: is missing or empty, and a change would replace the rules that mixers "
            f"still hold. Put it back, or restore a backup. To start anew, delete {copy.path}"
        )
    with documents.changing(database, RULES) as records:
        yield (rulebook := Rulebook(records))
        records[:] = rulebook.records
