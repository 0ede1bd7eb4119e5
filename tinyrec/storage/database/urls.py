"""Where a SQL database is. A URL may hold a password, so no message repeats one."""

import errno
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from tinyrec.storage.database.postgresql_url import (
    POSTGRESQL_SCHEME,
    PostgresqlUrl,
    parse_postgresql_url,
)

DEFAULT_FOLDER = "tinyrec-data"
DEFAULT_URL = f"sqlite:///{DEFAULT_FOLDER}/state.db"

_SQLITE = "sqlite:///"
_MYSQL_OPTIONS = {"unix_socket", "ssl_ca", "ssl_cert", "ssl_key"}
MYSQL_FORM = (
    "mysql://USER:PASSWORD@HOST[:PORT]/DATABASE, with any / ? # or % in the password "
    f"percent-encoded. MySQL's options are {', '.join(sorted(_MYSQL_OPTIONS))}."
)


@dataclass(frozen=True)
class SqliteUrl:
    path: Path

    def __str__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class MysqlUrl:
    host: str
    port: int
    database: str
    user: str
    password: str = field(repr=False)
    options: dict[str, str]

    def __str__(self) -> str:
        return f"mysql://{self.host}:{self.port}/{self.database}"

    def with_password(self, password: str) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        place = f"{host}:{self.port}/{quote(self.database, safe='')}"
        query = f"?{urlencode(self.options, safe='/')}" if self.options else ""
        return f"mysql://{quote(self.user, safe='')}:{password}@{place}{query}"

    def check_files(self) -> None:
        """The driver's own error does not say which is missing."""
        for option, name in self.options.items():
            if option.startswith("ssl_") and not Path(name).is_file():
                raise FileNotFoundError(errno.ENOENT, f"{option} names no file", name)

    def driver_options(self) -> dict[str, Any]:
        """The options as PyMySQL takes them. Given `ssl_ca` itself, it would verify nothing."""
        self.check_files()
        given: dict[str, Any] = {"unix_socket": self.options.get("unix_socket")}
        return given | ({"ssl": self._tls()} if self.options.keys() - given.keys() else {})

    def _tls(self) -> ssl.SSLContext:
        """With `ssl_ca`, the server's certificate must come from that CA and name the host."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        authority, certificate, key = map(self.options.get, ("ssl_ca", "ssl_cert", "ssl_key"))
        if authority:
            with _naming("ssl_ca holds no certificate in PEM form", authority):
                context.load_verify_locations(authority)
        else:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if own := certificate or key:
            with _naming("ssl_cert and ssl_key must be a certificate and its plain key", own):
                context.load_cert_chain(own, key, password="")  # or OpenSSL would prompt for one
        return context


@contextmanager
def _naming(problem: str, file: str) -> Iterator[None]:
    try:
        yield
    except ssl.SSLError:
        raise OSError(errno.EINVAL, problem, file) from None


ServerUrl = MysqlUrl | PostgresqlUrl
Url = SqliteUrl | ServerUrl


def parse_url(text: str) -> Url:
    """Raise ValueError for text that names no database."""
    if text.startswith(_SQLITE) and not text.endswith("/"):
        return SqliteUrl(Path(text.removeprefix(_SQLITE)).expanduser())
    if POSTGRESQL_SCHEME.match(text):
        return parse_postgresql_url(text)
    with suppress(ValueError):
        parts = urlsplit(text)
        name = unquote(parts.path[1:])
        options = dict(parse_qsl(parts.query, strict_parsing=True, keep_blank_values=True))
        # What looks like a fragment or a bare query is the rest of a password that was not encoded.
        is_whole = name and "/" not in name and not parts.fragment
        is_whole = is_whole and options.keys() <= _MYSQL_OPTIONS
        if parts.scheme in ("mysql", "mariadb") and parts.hostname and is_whole:
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            return MysqlUrl(parts.hostname, parts.port or 3306, name, user, password, options)
    raise ValueError(
        "expected sqlite:///DIR/FILE, with four slashes for an absolute path, "
        f"postgresql://USER:PASSWORD@HOST[:PORT]/DATABASE, or {MYSQL_FORM}"
    )


def is_absent(url: Url) -> bool:
    """Only a file can be known to be missing without asking a server."""
    return isinstance(url, SqliteUrl) and not url.path.exists()
