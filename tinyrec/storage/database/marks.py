"""Marks that a database has existed, by which a lost one is told from one that was never made.

A mark is an empty file: beside a SQLite database, and in the working folder's `tinyrec-data` for a
server's. A process also remembers its marks, since its disk may be read-only, full or wiped.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from tinyrec.storage.database.errors import WAY_OUT_OF_LOSS, LostError
from tinyrec.storage.database.urls import DEFAULT_FOLDER, SqliteUrl, Url, is_absent

_FORMAT = 1
_remembered: set[Path] = set()


def short_name(url: Url) -> str:
    """What stands for the database in the name of a file."""
    return hashlib.sha256(os.fsencode(str(url))).hexdigest()[:16]


def mark(url: Url) -> None:
    _remembered.add(path := _path(url))
    with suppress(OSError):
        if not path.exists():
            if not isinstance(url, SqliteUrl):  # whose folder, if gone, may be a disk to mount
                path.parent.mkdir(exist_ok=True)
            path.touch()


def is_marked(url: Url) -> bool:
    return (path := _path(url)) in _remembered or os.path.lexists(path)


def lost_error(url: Url) -> LostError:
    return LostError(f"{url} is missing or empty, but there was a database. {WAY_OUT_OF_LOSS}")


def raise_if_file_is_lost(url: Url) -> None:
    if is_marked(url) and is_absent(url):  # in this order, since another process may be making it
        raise lost_error(url)


def _path(url: Url) -> Path:
    if isinstance(url, SqliteUrl):
        # Not a suffix, or `rm state.db*` would take the mark too.
        return url.path.absolute().with_name(f"had-{url.path.name}.v{_FORMAT}")
    return Path(DEFAULT_FOLDER, f"had-{short_name(url)}.v{_FORMAT}").absolute()
