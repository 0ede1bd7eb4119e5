"""A command's connection to the database."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.marks import raise_if_file_is_lost
from tinyrec.storage.database.urls import SqliteUrl, parse_url
from tinyrec_app.cli.output import note


@contextmanager
def open_database(
    url: str, may_be_lost: bool = False, is_frugal: bool = False
) -> Iterator[Database]:
    """A lost one is refused, or a command that only reads would take it for an empty one."""
    with closing(Database(parse_url(url), is_frugal=is_frugal)) as database:
        if not may_be_lost:
            raise_if_file_is_lost(database.url)
        yield database
        # Another host may have known one there. A SQLite file has its mark beside it.
        if database.was_made and not isinstance(database.url, SqliteUrl) and not may_be_lost:
            note(f"Made a new database, {database}, where there were no tables.")
