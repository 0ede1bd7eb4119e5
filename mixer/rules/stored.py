"""The rulebook in the database."""

from collections.abc import Iterator
from contextlib import contextmanager

from database import documents
from database.connections import Database
from mixer.rules.rulebook import RULES, Rulebook


def read_rulebook(database: Database) -> Rulebook:
    return Rulebook(documents.read(database, RULES))


@contextmanager
def editing(database: Database) -> Iterator[Rulebook]:
    """What the block does to it is stored, unless the block fails."""
    with documents.changing(database, RULES) as records:
        yield (rulebook := Rulebook(records))
        records[:] = rulebook.records
