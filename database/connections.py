"""Transactions that behave alike on SQLite, MySQL and MariaDB."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import sqlalchemy as sa
from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

from database.errors import PASSING_MYSQL_ERRORS, DatabaseError, UnreachableError
from database.urls import MysqlUrl, SqliteUrl, Url, is_absent

LOCK_SECONDS = 120
_CONNECT_SECONDS = 5
_SQLITE_CACHE_KIB = 64 << 10


class Database:
    def __init__(self, url: Url, patience_seconds: float = 2 * LOCK_SECONDS) -> None:
        """A server that says nothing for `patience_seconds` counts as unreachable."""
        self.url = url
        if isinstance(url, SqliteUrl):
            connect = partial(_connect_to_sqlite, url)
            self._engine = sa.create_engine("sqlite://", creator=connect, poolclass=sa.QueuePool)
        else:
            self._engine = _mysql_engine(url, patience_seconds)

    def __str__(self) -> str:
        return str(self.url)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def visited(self) -> Iterator[None]:
        """For a server's look at it. A file is let go after, so one put in its place is read."""
        try:
            yield
        finally:
            if isinstance(self.url, SqliteUrl):
                self.close()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Everything read in the block is of one moment."""
        if is_absent(self.url):
            raise DatabaseError(f"{self}: no such file")
        with self._connected() as connection:
            if isinstance(self.url, SqliteUrl):
                connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """All of the block is on disk when it ends, or none of it."""
        if isinstance(self.url, SqliteUrl):
            self.url.path.parent.mkdir(parents=True, exist_ok=True)
        with self._connected() as connection:
            if isinstance(self.url, SqliteUrl):
                _let_readers_in(connection)
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def seal(self) -> None:
        """Leave a SQLite database as one file, which can be read from read-only storage."""
        with self._connected() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = DELETE").close()

    @contextmanager
    def _connected(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            # SQLAlchemy's own message quotes the statement and its values.
            details = error.orig.args if error.orig else ()
            is_away = error.connection_invalidated or details[0] in PASSING_MYSQL_ERRORS
            kind = UnreachableError if is_away or _is_busy(error) else DatabaseError
            raise kind(f"{self}: {details[-1]}") from None


def _is_busy(error: BaseException) -> bool:
    return getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_BUSY")


@retry(
    retry=retry_if_exception(_is_busy),
    wait=wait_random(0, 0.05),
    stop=stop_after_delay(LOCK_SECONDS),
    reraise=True,
)
def _let_readers_in(connection: sa.Connection) -> None:
    """In WAL mode, readers and the writer never wait. Changing to it ignores the busy timeout."""
    connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()


def _connect_to_sqlite(url: SqliteUrl) -> sqlite3.Connection:
    # With no isolation level, the driver begins no transaction of its own.
    connection = sqlite3.connect(
        url.path, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute(f"PRAGMA cache_size = -{_SQLITE_CACHE_KIB}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _mysql_engine(url: MysqlUrl, patience_seconds: float) -> sa.Engine:
    engine = sa.create_engine(
        sa.URL.create(
            "mysql+pymysql", url.user, None, url.host, url.port, url.database, url.options
        ),
        isolation_level="REPEATABLE READ",
        pool_pre_ping=True,
        connect_args={
            "password": url.password.encode(),  # the driver would take text as Latin-1
            "charset": "utf8mb4",
            "binary_prefix": True,
            "connect_timeout": _CONNECT_SECONDS,
            "read_timeout": patience_seconds,
            "write_timeout": patience_seconds,
            "init_command": f"SET time_zone = '+00:00', innodb_lock_wait_timeout = {LOCK_SECONDS}",
        },
    )
    sa.event.listen(engine, "do_connect", lambda *_: url.check_files())
    return engine
