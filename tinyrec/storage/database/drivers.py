"""How to connect to each kind of database, begin a transaction on it, and read its errors."""

import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum, auto

import sqlalchemy as sa
from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

from tinyrec.storage.database import errors, health
from tinyrec.storage.database.errors import LOCK_SECONDS
from tinyrec.storage.database.urls import MysqlUrl, SqliteUrl

CONNECT_SECONDS = 5
RECONNECT_SECONDS = 5
"""A process that only reads gets no error from a former primary, and must leave it all the same."""

_SQLITE_CACHE_KIB = 64 << 10
_NO_SUCH_TABLE = 1146
_NO_SPACE = re.compile(r"(?:errno|errcode):? 28\b", re.IGNORECASE)
"""MySQL passes on ENOSPC under many codes of its own."""


class Fault(Enum):
    PASSING = auto()
    READ_ONLY = auto()
    FULL = auto()
    DAMAGED = auto()
    NO_TABLE = auto()
    OTHER = auto()


class Driver(ABC):
    engine: sa.Engine
    schema: str | None = None
    """Where tinyrec's tables are, if the database has schemas."""

    @abstractmethod
    def begin_reading(self, connection: sa.Connection) -> None:
        """All that is read from here on is of one moment."""

    def begin_reading_shop(self, connection: sa.Connection) -> None:
        """The same, for the shop's own tables."""
        self.begin_reading(connection)

    @abstractmethod
    def begin_writing(self, connection: sa.Connection) -> None:
        """What is read after taking a lock is at least as new as the lock."""

    @abstractmethod
    def diagnose(self, error: sa.exc.DBAPIError) -> tuple[Fault, str]:
        """The kind of fault and its cause. SQLAlchemy's own message quotes the statement."""


class SqliteDriver(Driver):
    def __init__(self, url: SqliteUrl, may_make: Callable[[], bool], is_frugal: bool) -> None:
        self._url = url
        self.engine = sa.create_engine(
            "sqlite://",
            creator=lambda: _connect_to_sqlite(url, may_make(), is_frugal),
            poolclass=sa.QueuePool,
        )

    def begin_reading(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def begin_writing(self, connection: sa.Connection) -> None:
        _let_readers_in(connection)
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def diagnose(self, error: sa.exc.DBAPIError) -> tuple[Fault, str]:
        cause = str(error.orig)
        if full := health.full_disk(self._url.path):  # SQLite may say only "disk I/O error"
            cause = f"{cause} ({full})"
        if cause.startswith("no such table"):
            return Fault.NO_TABLE, cause
        return Fault.PASSING if _is_busy(error) else Fault.OTHER, cause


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


def _connect_to_sqlite(url: SqliteUrl, may_make: bool, is_frugal: bool) -> sqlite3.Connection:
    name = url.path.absolute().as_uri() if may_make else health.existing_file_uri(url)
    # With no isolation level, the driver begins no transaction of its own.
    connection = sqlite3.connect(
        name, uri=True, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        connection.execute("PRAGMA synchronous = FULL")
        if not is_frugal:
            connection.execute(f"PRAGMA cache_size = -{_SQLITE_CACHE_KIB}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


class MysqlDriver(Driver):
    def __init__(self, url: MysqlUrl, timeout_seconds: float) -> None:
        settings = f"SET time_zone = '+00:00', innodb_lock_wait_timeout = {LOCK_SECONDS}"
        self.engine = sa.create_engine(
            sa.URL.create(
                "mysql+pymysql", url.user, None, url.host, url.port, url.database, url.options
            ),
            isolation_level="REPEATABLE READ",
            pool_pre_ping=True,
            pool_recycle=RECONNECT_SECONDS,
            connect_args={
                "password": url.password.encode(),  # the driver would take text as Latin-1
                "charset": "utf8mb4",
                "binary_prefix": True,
                "connect_timeout": CONNECT_SECONDS,
                "read_timeout": timeout_seconds,
                "write_timeout": timeout_seconds,
                "init_command": settings,
            },
        )
        sa.event.listen(self.engine, "do_connect", lambda *_: url.check_files())

    def begin_reading(self, connection: sa.Connection) -> None:
        """The first read begins the snapshot."""

    def begin_writing(self, connection: sa.Connection) -> None:
        """The first plain read begins the snapshot, so a writer takes its locks before that."""

    def diagnose(self, error: sa.exc.DBAPIError) -> tuple[Fault, str]:
        details = error.orig.args if error.orig else ()
        code, cause = details[0], str(details[-1])
        if _NO_SPACE.search(cause):
            return Fault.FULL, cause
        faults = (
            (Fault.FULL, errors.FULL_MYSQL_ERRORS),
            (Fault.DAMAGED, errors.DAMAGED_MYSQL_ERRORS),
            (Fault.READ_ONLY, errors.READ_ONLY_MYSQL_ERRORS),
            (Fault.PASSING, errors.PASSING_MYSQL_ERRORS),
            (Fault.NO_TABLE, {_NO_SUCH_TABLE}),
        )
        return next((fault for fault, codes in faults if code in codes), Fault.OTHER), cause
