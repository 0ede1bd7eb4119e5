"""From a `--store` URL to a store."""

import re
from contextlib import suppress
from pathlib import Path

from hbase_schema.layout import DEFAULT_PREFIX, PREFIX
from tinyrec.storage.database.postgresql_url import POSTGRESQL_SCHEME
from tinyrec.storage.database.urls import MYSQL_FORM, MysqlUrl, parse_url
from tinyrec.storage.stores.sqlite_store import SqliteStore
from tinyrec.storage.stores.store import Store

THRIFT_PORT = 9090

_SQLITE = "sqlite:///"
_HBASE = re.compile(r"hbase://([\w.-]+)(?::(\d{1,5}))?(?:/(.*))?", re.ASCII)


def open_store(url: str) -> Store:
    """Raise ValueError for a URL that names no store. It may hold a password, so is not echoed."""
    if url.startswith(_SQLITE) and not url.endswith("/"):
        return SqliteStore(Path(url.removeprefix(_SQLITE)).expanduser())
    if (match := _HBASE.fullmatch(url)) and (port := int(match[2] or THRIFT_PORT)) < 1 << 16:
        from tinyrec.storage.stores.hbase_store import HbaseStore  # Thrift is slow to import

        if not PREFIX.fullmatch(prefix := match[3] or DEFAULT_PREFIX):
            raise ValueError(
                "a table prefix is up to 64 letters, digits, _ and -, with or without NAMESPACE: "
                "in front."
            )
        return HbaseStore(match[1], port, prefix)
    if POSTGRESQL_SCHEME.match(url):
        raise ValueError(
            "PostgreSQL can be the --database, but not the store. Leave the store in its default "
            "SQLite files, or give it MySQL or HBase."
        )
    with suppress(ValueError):
        if isinstance(database := parse_url(url), MysqlUrl):
            from tinyrec.storage.stores.mysql_store import MysqlStore

            return MysqlStore(database)
    raise ValueError(
        "expected sqlite:///DIR/FILE, with four slashes for an absolute path, "
        f"hbase://HOST:PORT[/PREFIX], or {MYSQL_FORM}"
    )
