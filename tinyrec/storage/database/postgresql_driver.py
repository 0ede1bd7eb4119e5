"""The driver for PostgreSQL.

Every setting and lock lasts for one transaction, and no statement is prepared. So a pooler may give
each transaction another connection, and what the shop has set on its server does not matter.
"""

import re
import time
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.abc import RV, PQGen

from tinyrec.storage.database.drivers import CONNECT_SECONDS, RECONNECT_SECONDS, Driver, Fault
from tinyrec.storage.database.errors import LOCK_SECONDS
from tinyrec.storage.database.postgresql_url import PostgresqlUrl

_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ"
_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED"
"""At a stricter level, a writer that had waited for its turn would fail when it got it."""

_ANYWHERE = {"lock_timeout": f"'{LOCK_SECONDS}s'", "jit": "off"}
_OF_SHOP = {"TimeZone": "'UTC'", "DateStyle": "'ISO, YMD'", "extra_float_digits": "3"}
_OF_OURS = {
    "standard_conforming_strings": "on",
    "statement_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "random_page_cost": "1.1",  # or many keys at once would be found by reading the whole table
    # A host that vanishes keeps its locks for a minute, and not for hours.
    "tcp_keepalives_idle": "30",
    "tcp_keepalives_interval": "10",
    "tcp_keepalives_count": "3",
}
_WAIT_FOR_DISK = (
    "SELECT set_config('synchronous_commit', 'local', true) "
    "WHERE current_setting('synchronous_commit') = 'off'"
)

_FAULTS = {
    "25006": Fault.READ_ONLY,
    "53100": Fault.FULL,
    "42P01": Fault.NO_TABLE,
    **dict.fromkeys(("XX001", "XX002", "58P01"), Fault.DAMAGED),
    # Cut off, in conflict or deadlock, short of memory or connections, locked out, and shut down.
    **dict.fromkeys(("08", "40", "53", "55P03", "57", "25P03", "25P04"), Fault.PASSING),
}
"""By SQLSTATE, or by its class."""
_REFUSED = re.compile(
    r"authentication failed|no password supplied|pg_hba\.conf|does not exist|permission denied"
    r"|not permitted|certificate|private key|SSL was required|invalid \S+ value|unrecognized"
)
"""Why connecting again will not help. libpq gives no code for a failure to connect."""
_ATTEMPT = re.compile(
    r"Multiple connection attempts failed.*|^- host: .*?(?=connection )|connection failed: "
    r"|connection to server (?:at|on socket) .*? failed: (?:FATAL: )?",
    re.MULTILINE,
)
_NO_NEW_SCHEMA = (
    'Let this user make the schema {0}, or make it with `CREATE SCHEMA "{0}" AUTHORIZATION "{1}"`, '
    "or end the URL in ?schema=NAME"
)


class _Connection(psycopg.Connection[Any]):
    """One that gives up on a silent server. libpq would wait for as long as its host answers."""

    timeout_seconds = float(CONNECT_SECONDS)

    def __del__(self, *_: object) -> None:
        """A server holds some until it ends. libpq closes them, so psycopg need not warn."""

    def wait(self, gen: PQGen[RV], *arguments: Any, **options: Any) -> RV:
        return super().wait(self._until_silence(gen), *arguments, **options)

    def _until_silence(self, steps: PQGen[RV]) -> PQGen[RV]:
        """psycopg resumes it when the socket is ready, and ten times a second when it is not."""
        heard_at = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.timeout_seconds:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"no answer in {self.timeout_seconds:g} s")
                wanted = steps.send(ready)
        except StopIteration as stop:
            result: RV = stop.value
            return result


class PostgresqlDriver(Driver):
    def __init__(self, url: PostgresqlUrl, timeout_seconds: float) -> None:
        self._url, self._timeout_seconds = url, timeout_seconds
        self.schema = url.schema
        self.engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            pool_pre_ping=True,
            pool_recycle=RECONNECT_SECONDS,
            use_native_hstore=False,
        )
        self._ours = _set(_ANYWHERE | _OF_OURS | {"search_path": f'"{url.schema}"'})
        of_shop = {"search_path": f'"{url.named_schema}"'} if url.named_schema else {}
        self._of_shop = _set(_ANYWHERE | _OF_SHOP | of_shop)

    def begin_reading(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql(f"{_READ}; {self._ours}")

    def begin_reading_shop(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql(f"{_READ} READ ONLY; {self._of_shop}")

    def begin_writing(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql(f"{_WRITE}; {self._ours}; {_WAIT_FOR_DISK}")

    def diagnose(self, error: sa.exc.DBAPIError) -> tuple[Fault, str]:
        found = error.orig
        assert isinstance(found, psycopg.Error)
        cause = found.diag.message_primary or _each_reason_once(str(found))
        if code := found.sqlstate:
            if code == "42501" and (error.statement or "").startswith("CREATE SCHEMA"):
                user = self._url.driver_options().get("user", "USERNAME")
                cause = f"{cause}. {_NO_NEW_SCHEMA.format(self.schema, user)}"
            return _FAULTS.get(code) or _FAULTS.get(code[:2], Fault.OTHER), cause
        if "No space left on device" in cause:
            return Fault.FULL, cause
        if "certificate verify failed" in cause:
            cause += ". Name the CA of the server's certificate in sslrootcert"
        is_away = isinstance(found, psycopg.OperationalError) and not _REFUSED.search(cause)
        return Fault.PASSING if is_away else Fault.OTHER, cause

    def _connect(self) -> _Connection:
        usual = {"connect_timeout": str(CONNECT_SECONDS), "application_name": "tinyrec"}
        options: dict[str, Any] = usual | self._url.driver_options()
        # With autocommit, the driver begins no transaction of its own.
        connection = _Connection.connect(
            autocommit=True, prepare_threshold=None, client_encoding="utf8", **options
        )
        connection.timeout_seconds = self._timeout_seconds
        return connection


def _each_reason_once(message: str) -> str:
    """libpq has a line for each address that it tried, both with TLS and without."""
    reasons = (" ".join(one.split()) for one in _ATTEMPT.split(message))
    return "; ".join(dict.fromkeys(filter(None, reasons)))


def _set(settings: dict[str, str]) -> str:
    return "; ".join(f"SET LOCAL {name} = {value}" for name, value in settings.items())
