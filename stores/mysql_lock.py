"""A data set's build lock in MySQL, and the one connection that its holder writes through.

The server lets go of a named lock when its connection ends. That connection is never made again,
so a build that has lost the lock can change nothing.
"""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

import pymysql

from database.urls import MysqlUrl
from stores.errors import StoreError
from stores.mysql_server import Connection, explain

IDLE_SECONDS = 60
"""After this much silence, the server takes the holder for dead."""

_PINGS_PER_IDLE_TIME = 4
_WAIT_SECONDS = 5
_STATEMENT_SECONDS = 3600  # counting a large table's rows


class Holder:
    def __init__(self, url: MysqlUrl, connection: Connection) -> None:
        self._url = url
        self._connection = connection
        self._turn = threading.Lock()

    @contextmanager
    def connection(self) -> Iterator[Connection]:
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
        connection = Connection(url, may_send_files=True)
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
