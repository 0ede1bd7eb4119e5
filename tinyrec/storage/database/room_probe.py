"""Whether a database server has room. It does not say, but a new table needs some."""

from contextlib import closing, suppress

from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import DatabaseError, FullError
from tinyrec.storage.database.urls import ServerUrl

_TABLE = "tinyrec_probe"
_TIMEOUT_SECONDS = 5


def make_and_drop_table(url: ServerUrl) -> None:
    """Raise what the server says, which is FullError if it has no room."""
    with closing(Database(url, _TIMEOUT_SECONDS)) as database:
        with database.reading() as connection:
            connection.exec_driver_sql(f"CREATE TABLE IF NOT EXISTS {_TABLE} (id INT PRIMARY KEY)")
        # PostgreSQL has rolled it back. MySQL has committed it.
        with suppress(DatabaseError), database.reading() as connection:
            connection.exec_driver_sql(f"DROP TABLE IF EXISTS {_TABLE}")


def full_server(url: ServerUrl) -> str:
    """Says so if the server's disk is full. Otherwise it is empty."""
    with suppress(DatabaseError, OSError):
        try:
            make_and_drop_table(url)
        except FullError as error:
            return str(error)
    return ""
