"""From a `--store` URL to a store."""

from pathlib import Path

from stores.sqlite_store import SqliteStore
from stores.store import Store

_SQLITE = "sqlite:///"


def open_store(url: str) -> Store:
    """Raise ValueError for a URL that names no store. It may hold a password, so is not echoed."""
    if not url.startswith(_SQLITE) or url.endswith("/"):
        raise ValueError(
            "expected sqlite:///DIR/FILE, with four slashes for an absolute path. "
            "SQLite is the only store in this release."
        )
    return SqliteStore(Path(url.removeprefix(_SQLITE)).expanduser())
