"""Where a SQL database is. A URL may hold a password, so no message repeats one."""

import errno
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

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

    def check_files(self) -> None:
        """The driver's own error does not say which is missing."""
        for option, name in self.options.items():
            if option.startswith("ssl_") and not Path(name).is_file():
                raise FileNotFoundError(errno.ENOENT, f"{option} names no file", name)


Url = SqliteUrl | MysqlUrl


def parse_url(text: str) -> Url:
    """Raise ValueError for text that names no database."""
    if text.startswith(_SQLITE) and not text.endswith("/"):
        return SqliteUrl(Path(text.removeprefix(_SQLITE)).expanduser())
    with suppress(ValueError):
        parts = urlsplit(text)
        name = unquote(parts.path[1:])
        options = dict(parse_qsl(parts.query, strict_parsing=True))
        # What looks like a fragment or a bare query is the rest of a password that was not encoded.
        is_whole = name and "/" not in name and not parts.fragment
        is_whole = is_whole and options.keys() <= _MYSQL_OPTIONS
        if parts.scheme in ("mysql", "mariadb") and parts.hostname and is_whole:
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            return MysqlUrl(parts.hostname, parts.port or 3306, name, user, password, options)
    raise ValueError(
        f"expected sqlite:///DIR/FILE, with four slashes for an absolute path, or {MYSQL_FORM}"
    )


def is_absent(url: Url) -> bool:
    """Only a file can be known to be missing without asking a server."""
    return isinstance(url, SqliteUrl) and not url.path.exists()
