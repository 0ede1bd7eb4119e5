"""Transactions that behave alike on SQLite, MySQL and MariaDB."""

import logging
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa
from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

from tinyrec.storage.database import errors, health, marks
from tinyrec.storage.database.urls import MysqlUrl, SqliteUrl, Url, is_absent

LOCK_SECONDS = 120
_CONNECT_SECONDS = 5
_SQLITE_CACHE_KIB = 64 << 10
_RECONNECT_SECONDS = 5
"""A process that only reads gets no error from a former primary, and must leave it all the same."""
_NO_SUCH_TABLE = 1146
_NO_SPACE = re.compile(r"(?:errno|errcode):? 28\b", re.IGNORECASE)
"""A server passes on ENOSPC under many codes of its own."""

_log = logging.getLogger(__name__)


class Database:
    def __init__(
        self, url: Url, timeout_seconds: float = 2 * LOCK_SECONDS, *, is_frugal: bool = False
    ) -> None:
        """A server that says nothing for `timeout_seconds` counts as unreachable.

        One that `is_frugal` caches little of a SQLite file, so that a server stays small.
        """
        self.url = url
        self.was_made = False
        """Whether a write through this object made tinyrec's tables."""
        self._may_be_lost = False
        self._inode = 0
        if isinstance(url, SqliteUrl):
            self._engine = sa.create_engine(
                "sqlite://",
                creator=lambda: _connect_to_sqlite(url, not self.must_exist(), is_frugal),
                poolclass=sa.QueuePool,
            )
        else:
            self._engine = _mysql_engine(url, timeout_seconds)

    def __str__(self) -> str:
        return str(self.url)

    @property
    def place(self) -> str:
        """Where it is, from any folder. It has no password."""
        return str(SqliteUrl(self.url.path.absolute()) if isinstance(self.url, SqliteUrl) else self)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def visited(self) -> Iterator[None]:
        """For a server's look at it. A file is let go after, so one put in its place is read."""
        try:
            yield
        finally:
            self.let_go()

    def let_go(self) -> None:
        if isinstance(self.url, SqliteUrl):
            self.close()

    @contextmanager
    def replacing_what_was_lost(self) -> Iterator[None]:
        """Only in this block may a database that has existed be missing or empty, and be made."""
        self._may_be_lost = True
        try:
            yield
        finally:
            self._may_be_lost = False

    def raise_if_lost(self) -> None:
        if self.must_exist():
            with self.reading():
                pass

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Everything read in the block is of one moment."""
        if is_absent(self.url):
            raise self._lost_error() or errors.DatabaseError(f"{self}: no such file")
        with self._connected() as connection:
            if (lost := self._lost_error()) and not _has_version(connection):
                raise lost
            if isinstance(self.url, SqliteUrl):
                connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """All of the block is on disk when it ends, or none of it."""
        lost = self._lost_error()
        if isinstance(self.url, SqliteUrl) and is_absent(self.url):
            if lost:
                raise lost
            self.url.path.parent.mkdir(parents=True, exist_ok=True)
        with self._noting_failure(), self._connected() as connection:
            if had_version := _has_version(connection):
                marks.mark(self.url)
            elif lost:
                raise lost
            if isinstance(self.url, SqliteUrl):
                _let_readers_in(connection)
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()
            if not had_version and _has_version(connection):
                marks.mark(self.url)
                self.was_made = True
                _log.info("made a new database, %s", self)

    def seal(self) -> None:
        """Leave a SQLite database as one file, which can be read from read-only storage."""
        with self._connected() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = DELETE").close()

    def must_exist(self) -> bool:
        """Whether it is known to have had tables."""
        return not self._may_be_lost and marks.is_marked(self.url)

    def _lost_error(self) -> errors.DatabaseError | None:
        """What to raise if the database turns out to be missing or empty."""
        return marks.lost_error(self.url) if self.must_exist() else None

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except errors.DatabaseError:
            if isinstance(self.url, MysqlUrl):
                health.note_failed_write(self.url)
            raise

    @contextmanager
    def _connected(self) -> Iterator[sa.Connection]:
        self._let_go_of_replaced_file()
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise self._explained(error) from None
        except sa.exc.PendingRollbackError:  # from a block that tidies up after it was cut off
            raise errors.UnreachableError(f"{self}: the connection was lost") from None

    def _let_go_of_replaced_file(self) -> None:
        """A connection keeps its file open, and would go on writing to one that was deleted."""
        if isinstance(self.url, SqliteUrl):
            with suppress(OSError):
                if (inode := self.url.path.stat().st_ino) != self._inode:
                    self._inode = inode
                    self.close()

    def _explained(self, error: sa.exc.DBAPIError) -> errors.DatabaseError:
        # SQLAlchemy's own message quotes the statement and its values.
        details = error.orig.args if error.orig else ()
        code, cause = details[0], details[-1]
        if isinstance(self.url, SqliteUrl):
            if full := health.full_disk(self.url.path):  # SQLite may say only "disk I/O error"
                cause = f"{cause} ({full})"
        elif code in errors.FULL_MYSQL_ERRORS or _NO_SPACE.search(str(cause)):
            return errors.FullError(f"the disk of {self} is full: {cause}")
        elif code in errors.DAMAGED_MYSQL_ERRORS:
            health.note_damage(self.url, message := f"{self} is damaged: {cause}")
            return errors.DamagedTableError(message)
        elif code in errors.READ_ONLY_MYSQL_ERRORS:
            self.close()
        is_away = error.connection_invalidated or code in errors.PASSING_MYSQL_ERRORS
        kind = errors.UnreachableError if is_away or _is_busy(error) else errors.DatabaseError
        return kind(f"{self}: {cause}")


def _has_version(connection: sa.Connection) -> bool:
    """Whether tinyrec's tables are there. It leaves no transaction, and so no snapshot, behind."""
    try:
        version = connection.scalar(sa.text("SELECT MAX(version_num) FROM tinyrec_version"))
    except sa.exc.DBAPIError as error:
        code = error.orig.args[0] if error.orig else None
        if code != _NO_SUCH_TABLE and not str(code).startswith("no such table"):
            raise
        version = None
    connection.rollback()
    return version is not None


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


def _mysql_engine(url: MysqlUrl, timeout_seconds: float) -> sa.Engine:
    engine = sa.create_engine(
        sa.URL.create(
            "mysql+pymysql", url.user, None, url.host, url.port, url.database, url.options
        ),
        isolation_level="REPEATABLE READ",
        pool_pre_ping=True,
        pool_recycle=_RECONNECT_SECONDS,
        connect_args={
            "password": url.password.encode(),  # the driver would take text as Latin-1
            "charset": "utf8mb4",
            "binary_prefix": True,
            "connect_timeout": _CONNECT_SECONDS,
            "read_timeout": timeout_seconds,
            "write_timeout": timeout_seconds,
            "init_command": f"SET time_zone = '+00:00', innodb_lock_wait_timeout = {LOCK_SECONDS}",
        },
    )
    sa.event.listen(engine, "do_connect", lambda *_: url.check_files())
    return engine
