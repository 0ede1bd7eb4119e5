"""MySQL or MariaDB: a table of catalogs, and tables for each generation."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

import pymysql

from hbase_schema.rows import row_key
from tinyrec.storage.database.urls import MysqlUrl
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.generations import Generation, Generations
from tinyrec.storage.stores.mysql_rows import MysqlReader, MysqlWriter
from tinyrec.storage.stores.mysql_server import Holder, MysqlConnection, Server, code_of, holding
from tinyrec.storage.stores.pool import WRITE_SECONDS

_VERSION = 1
_CATALOGS = "tinyrec_catalogs"
_NO_SUCH_TABLE = 1146


class _Holders(threading.local):
    def __init__(self) -> None:
        self.by_dataset: dict[str, Holder] = {}


class MysqlStore:
    local_folder = None

    def __init__(self, url: MysqlUrl) -> None:
        self._server = Server(url)
        self._holders = _Holders()

    def __str__(self) -> str:
        return str(self._server)

    def catalog(self, dataset: str) -> Generations:
        return self._server.call(lambda mysql: _read(mysql, dataset))

    def update_catalog(
        self, dataset: str, change: Callable[[Generations], Generations]
    ) -> Generations:
        if holder := self._holders.by_dataset.get(dataset):
            with holder.connection() as mysql:
                return _update(mysql, dataset, change)
        tries = 0

        def update_once(mysql: MysqlConnection) -> Generations:
            nonlocal tries
            mysql.ask("DO 0")  # a connection that has gone stale fails here, and is no try
            if (tries := tries + 1) > 1:
                raise StoreError(f"{self}: the connection broke. See which generation is live now")
            return _update(mysql, dataset, change)

        return self._server.call(update_once, WRITE_SECONDS)

    @contextmanager
    def build_lock(self, dataset: str, on_wait: Callable[[], None]) -> Iterator[None]:
        with holding(self._server.url, dataset, on_wait) as holder:
            self._holders.by_dataset[dataset] = holder
            try:
                yield
            finally:
                del self._holders.by_dataset[dataset]

    def create(
        self, dataset: str, generation_id: str, tables: Sequence[str]
    ) -> AbstractContextManager[MysqlWriter]:
        name = partial(_table_name, dataset, generation_id)
        return nullcontext(MysqlWriter(self._holders.by_dataset[dataset], name, tables))

    def open(self, generation: Generation) -> MysqlReader:
        reader = MysqlReader(self._server, partial(_table_name, generation.dataset, generation.id))
        for table in generation.rows:  # a server moves only to tables that answer
            reader.heads(table, [row_key("")])
        return reader

    def stored_ids(self, dataset: str) -> list[str]:
        return sorted(set(self._server.call(lambda mysql: _stored(mysql, dataset)).values()))

    def drop(self, dataset: str, generation_id: str) -> None:
        with self._holders.by_dataset[dataset].connection() as mysql:
            for name, owner in _stored(mysql, dataset).items():
                if owner == generation_id:
                    mysql.ask(f"DROP TABLE IF EXISTS {name}")


def _table_name(dataset: str, generation_id: str, table: str) -> str:
    name = f"tinyrec_{dataset}_{generation_id.replace('-', '_')}_{table}"
    if not re.fullmatch(r"\w{1,64}", name, re.ASCII):  # it goes into statements as it is
        raise StoreError(f"the store's list of generations is damaged: it names {name!r}")
    return name


def _stored(mysql: MysqlConnection, dataset: str) -> dict[str, str]:
    """Each of the data set's tables, and its generation."""
    own = re.compile(rf"tinyrec_{dataset}_(\d{{8}}_\d{{6}}_[0-9a-f]{{6}})_\w+", re.ASCII)
    matches = (own.fullmatch(name) for (name,) in mysql.ask("SHOW TABLES"))
    return {match[0]: match[1].replace("_", "-") for match in matches if match}


def _read(mysql: MysqlConnection, dataset: str, locking: str = "") -> Generations:
    query = f"SELECT version, catalog FROM {_CATALOGS} WHERE dataset = %s {locking}"
    try:
        found = mysql.ask(query, dataset)
    except pymysql.MySQLError as error:
        if code_of(error) != _NO_SUCH_TABLE:
            raise
        found = []
    for version, document in found:
        if version > _VERSION:
            raise StoreError("the store was written by a later tinyrec; upgrade to read it")
        return Generations.decode(document.decode())
    return Generations()


def _update(
    mysql: MysqlConnection, dataset: str, change: Callable[[Generations], Generations]
) -> Generations:
    mysql.ask(
        f"CREATE TABLE IF NOT EXISTS {_CATALOGS} (dataset VARBINARY(64) PRIMARY KEY, "
        "version INT NOT NULL, catalog MEDIUMBLOB NOT NULL) ENGINE = InnoDB"
    )
    # There must be a row to lock.
    values = dataset, _VERSION, Generations().encode().encode()
    mysql.ask(f"INSERT IGNORE INTO {_CATALOGS} VALUES (%s, %s, %s)", *values)
    mysql.begin()
    try:
        catalog = change(_read(mysql, dataset, "FOR UPDATE"))
        document = catalog.encode().encode()
        mysql.ask(f"UPDATE {_CATALOGS} SET catalog = %s WHERE dataset = %s", document, dataset)
    except StoreError:
        mysql.rollback()
        raise
    mysql.commit()
    return catalog
