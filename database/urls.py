"""Where a SQL database is. A URL may hold a password, so no message repeats one."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

DEFAULT_URL = "sqlite:///tinyrec-data/state.db"

_SQLITE = "sqlite:///"
_MYSQL_OPTIONS = {"unix_socket", "ssl_ca", "ssl_cert", "ssl_key"}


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


Url = SqliteUrl | MysqlUrl


def parse_url(text: str) -> Url:
    """Raise ValueError for text that names no database."""
    if text.startswith(_SQLITE) and not text.endswith("/"):
        return SqliteUrl(Path(text.removeprefix(_SQLITE)).expanduser())
    with suppress(ValueError):
        parts = urlsplit(text)
        name, options = unquote(parts.path[1:]), dict(parse_qsl(parts.query))
        is_whole = name and "/" not in name and options.keys() <= _MYSQL_OPTIONS
        if parts.scheme in ("mysql", "mariadb") and parts.hostname and is_whole:
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            return MysqlUrl(parts.hostname, parts.port or 3306, name, user, password, options)
    raise ValueError(
        "expected sqlite:///DIR/FILE, with four slashes for an absolute path, or "
        "mysql://USER:PASSWORD@HOST[:PORT]/DATABASE, with any / ? # or % in the password "
        f"percent-encoded. MySQL's options are {', '.join(sorted(_MYSQL_OPTIONS))}."
    )


def is_absent(url: Url) -> bool:
    """Only a file can be known to be missing without asking a server."""
    return isinstance(url, SqliteUrl) and not url.path.exists()
