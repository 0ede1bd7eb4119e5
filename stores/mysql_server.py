"""Connections to the MySQL or MariaDB database that holds a store."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import pymysql

from database.errors import PASSING_MYSQL_ERRORS, READ_ONLY_MYSQL_ERRORS
from database.urls import MysqlUrl
from stores.pool import READ_SECONDS, WRITE_SECONDS, Pool

_CONNECT_SECONDS = 5
_RECONNECT_SECONDS = 60

_Result = TypeVar("_Result")


class Connection(pymysql.Connection):  # type: ignore[misc]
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


class Server(Pool[Connection]):
    """After a failover the former primary goes on answering, so no connection is kept for long."""

    def __init__(self, url: MysqlUrl) -> None:
        super().__init__(f"{url.host}:{url.port}")
        self.url = url

    def __str__(self) -> str:
        return str(self.url)

    def call(self, work: Callable[[Connection], _Result], seconds: float = READ_SECONDS) -> _Result:
        if seconds == WRITE_SECONDS:  # writes are rare, and only the present primary takes them
            self._close_idle()
        return super().call(work, seconds)

    def _new(self) -> Connection:
        return Connection(self.url)

    def _open(self, connection: Connection, seconds: float) -> None:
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
