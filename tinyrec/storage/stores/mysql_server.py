"""Connections to the MySQL or MariaDB database that holds a store, and a data set's build lock.

The server lets go of a named lock when its connection ends. That connection is never made again,
so a build that has lost the lock can change nothing.
"""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

import pymysql

from tinyrec.storage.database.errors import PASSING_MYSQL_ERRORS, READ_ONLY_MYSQL_ERRORS
from tinyrec.storage.database.urls import MysqlUrl
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.pool import READ_SECONDS, WRITE_SECONDS, Pool

_CONNECT_SECONDS = 5
_RECONNECT_SECONDS = 60

_Result = TypeVar("_Result")

IDLE_SECONDS = 60
"""After this much silence, the server takes the holder for dead."""

_PINGS_PER_IDLE_TIME = 4
_WAIT_SECONDS = 5
_STATEMENT_SECONDS = 3600  # counting a large table's rows


class MysqlConnection(pymysql.Connection):  # type: ignore[misc]
    def __init__(self, url: MysqlUrl, may_send_files: bool = False) -> None:
        super().__init__(
            host=url.host,
            port=url.port,
            database=url.database,
            user=url.user,
            password=url.password.encode(),  # the driver would take text as Latin-1
            charset="utf8mb4",
            binary_prefix=True,
            autocommit=True,
            local_infile=may_send_files,
            defer_connect=True,
            # The server's own mode could cut values short, or change what a backslash means.
            sql_mode="STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION",
            **url.driver_options(),
        )
        self._opened_at = 0.0

    def open_for(self, seconds: float) -> None:
        """The driver has no public way to give each call its own timeout."""
        self._read_timeout = self._write_timeout = seconds
        self.connect_timeout = min(seconds, _CONNECT_SECONDS)
        if not self.open:
            self.connect()
            self._opened_at = time.monotonic()

    @property
    def age_seconds(self) -> float:
        return time.monotonic() - self._opened_at

    def ask(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        with self.cursor() as cursor:
            cursor.execute(statement, values or None)
            return list(cursor.fetchall())

    def close(self) -> None:
        if self.open:
            super().close()


class Server(Pool[MysqlConnection]):
    """After a failover the former primary goes on answering, so no connection is kept for long."""

    def __init__(self, url: MysqlUrl) -> None:
        super().__init__(f"{url.host}:{url.port}")
        self.url = url

    def __str__(self) -> str:
        return str(self.url)

    def call(
        self, work: Callable[[MysqlConnection], _Result], seconds: float = READ_SECONDS
    ) -> _Result:
        if seconds == WRITE_SECONDS:  # writes are rare, and only the present primary takes them
            self._close_idle()
        return super().call(work, seconds)

    def _new(self) -> MysqlConnection:
        return MysqlConnection(self.url)

    def _open(self, connection: MysqlConnection, seconds: float) -> None:
        if connection.age_seconds >= _RECONNECT_SECONDS:
            connection.close()
        connection.open_for(seconds)

    def _may_pass(self, error: BaseException) -> bool:
        return code_of(error) in PASSING_MYSQL_ERRORS - READ_ONLY_MYSQL_ERRORS

    def _explain(self, error: Exception) -> str:
        return explain(error)


def code_of(error: BaseException) -> object:
    return error.args[0] if isinstance(error, pymysql.MySQLError) and error.args else None


def explain(error: Exception) -> str:
    if isinstance(error, pymysql.MySQLError) and error.args:
        return str(error.args[-1]) or "the connection broke"
    return "no answer in time" if isinstance(error, TimeoutError) else str(error)


class Holder:
    def __init__(self, url: MysqlUrl, connection: MysqlConnection) -> None:
        self._url = url
        self._connection = connection
        self._turn = threading.Lock()

    @contextmanager
    def connection(self) -> Iterator[MysqlConnection]:
        with self._turn, _as_store_errors(self._url):
            yield self._connection

    def keep_alive(self, released: threading.Event) -> None:
        while not released.wait(IDLE_SECONDS / _PINGS_PER_IDLE_TIME):
            with suppress(StoreError), self.connection() as mysql:
                mysql.ask("DO 0")


@contextmanager
def holding(url: MysqlUrl, dataset: str, on_wait: Callable[[], None]) -> Iterator[Holder]:
    # A lock's name holds for the whole server, and has at most 64 characters.
    name = "tinyrec." + hashlib.sha256(f"{url.database}/{dataset}".encode()).hexdigest()[:32]
    with _as_store_errors(url):
        connection = MysqlConnection(url, may_send_files=True)
    with closing(connection):
        holder, released = Holder(url, connection), threading.Event()
        with holder.connection() as mysql:
            mysql.open_for(2 * _WAIT_SECONDS)
            mysql.ask(f"SET wait_timeout = {IDLE_SECONDS}")
            if not mysql.ask("SELECT GET_LOCK(%s, 0)", name)[0][0]:
                on_wait()
                while not mysql.ask("SELECT GET_LOCK(%s, %s)", name, _WAIT_SECONDS)[0][0]:
                    pass
            mysql.open_for(_STATEMENT_SECONDS)
        pinging = threading.Thread(target=holder.keep_alive, args=(released,), daemon=True)
        pinging.start()
        try:
            yield holder
        finally:
            released.set()
            pinging.join(_WAIT_SECONDS)
            # Closing would do too, but only a moment later, and the next build would seem to wait.
            with suppress(StoreError), holder.connection() as mysql:
                mysql.ask("DO RELEASE_LOCK(%s)", name)


@contextmanager
def _as_store_errors(url: MysqlUrl) -> Iterator[None]:
    try:
        yield
    except (pymysql.MySQLError, OSError) as error:
        raise StoreError(f"{url}: {explain(error)}") from None
