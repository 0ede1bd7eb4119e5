"""Transactions that behave alike on SQLite, MySQL, MariaDB and PostgreSQL."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from tinyrec.storage.database import errors, health, marks
from tinyrec.storage.database.drivers import Driver, Fault, MysqlDriver, SqliteDriver
from tinyrec.storage.database.errors import LOCK_SECONDS as LOCK_SECONDS
from tinyrec.storage.database.tables import VERSION_TABLE
from tinyrec.storage.database.urls import MysqlUrl, SqliteUrl, Url, is_absent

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
        self._driver: Driver
        if isinstance(url, SqliteUrl):
            self._driver = SqliteDriver(url, lambda: not self.must_exist(), is_frugal)
        elif isinstance(url, MysqlUrl):
            self._driver = MysqlDriver(url, timeout_seconds)
        else:
            from tinyrec.storage.database.postgresql_driver import PostgresqlDriver  # large

            self._driver = PostgresqlDriver(url, timeout_seconds)
        self._engine = self._driver.engine
        self.schema = self._driver.schema
        """Where tinyrec's tables are, if the database has schemas."""
        self.versions = sa.table(VERSION_TABLE, sa.column("version_num"), schema=self.schema)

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
            if (lost := self._lost_error()) and not self._has_version(connection):
                raise lost
            self._driver.begin_reading(connection)
            yield connection

    @contextmanager
    def reading_shop(self) -> Iterator[sa.Connection]:
        """Like `reading`, for the shop's own tables. Instants are given in UTC."""
        if is_absent(self.url):
            raise errors.DatabaseError(f"{self}: no such file")
        with self._connected() as connection:
            self._driver.begin_reading_shop(connection)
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
            if had_version := self._has_version(connection):
                marks.mark(self.url)
            elif lost:
                raise lost
            self._driver.begin_writing(connection)
            yield connection
            connection.commit()
            if not had_version and self._has_version(connection):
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
            if not isinstance(self.url, SqliteUrl):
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
        fault, cause = self._driver.diagnose(error)
        if fault is Fault.FULL:
            return errors.FullError(f"the disk of {self} is full: {cause}")
        if fault is Fault.DAMAGED and not isinstance(self.url, SqliteUrl):
            health.note_damage(self.url, message := f"{self} is damaged: {cause}")
            return errors.DamagedTableError(message)
        if fault is Fault.READ_ONLY:
            self.close()
        is_away = error.connection_invalidated or fault in (Fault.PASSING, Fault.READ_ONLY)
        return (errors.UnreachableError if is_away else errors.DatabaseError)(f"{self}: {cause}")

    def _has_version(self, connection: sa.Connection) -> bool:
        """Whether tinyrec's tables are there. It leaves no transaction, and so no snapshot."""
        try:
            version = connection.scalar(sa.select(sa.func.max(self.versions.c.version_num)))
        except sa.exc.DBAPIError as error:
            if self._driver.diagnose(error)[0] is not Fault.NO_TABLE:
                raise
            version = None
        connection.rollback()
        return version is not None
