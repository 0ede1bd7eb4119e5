"""What is wrong with a database that may still answer: a full disk, or damage."""

import math
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from tinyrec.storage.database.urls import ServerUrl, SqliteUrl

_LEAST_FREE_BYTES = 4 << 20
"""What SQLite's write-ahead log grows to in ordinary use."""
_REMEMBERED_SECONDS = 60
_DAMAGE_CODES = ("SQLITE_CORRUPT", "SQLITE_NOTADB")

_write_failed_at: dict[str, float] = {}
_damage: dict[str, tuple[float, str]] = {}


def full_disk(path: Path) -> str:
    """Says so if the disk on which `path` is, or would be, has no room. Otherwise it is empty."""
    try:
        folder = next(one for one in (path, *path.absolute().parents) if one.is_dir())
        disk = os.statvfs(folder)
    except OSError:
        return ""
    if disk.f_flag & os.ST_RDONLY or not disk.f_blocks:  # the latter does not tell its size
        return ""
    if (free := disk.f_bavail * disk.f_frsize) < _LEAST_FREE_BYTES:
        return f"the disk of {path} is full: {free >> 10:,} KiB are free"
    if disk.f_files and not disk.f_favail:
        return f"the disk of {path} is full: it has no free inodes"
    return ""


def damage_in_file(url: SqliteUrl, with_indexes: bool = False) -> str:
    """Reads every page, and names the first damage. A file that cannot be opened shows none."""
    check = "integrity_check" if with_indexes else "quick_check"
    try:
        with closing(sqlite3.connect(existing_file_uri(url), uri=True)) as connection:
            [found] = connection.execute(f"PRAGMA {check}(1)").fetchone()
    except sqlite3.Error as error:
        is_damage = getattr(error, "sqlite_errorname", "").startswith(_DAMAGE_CODES)
        found = str(error) if is_damage else "ok"
    except UnicodeDecodeError:  # SQLite's message quotes the damaged schema
        found = "its schema cannot be read"
    return "" if found == "ok" else f"{url} is damaged: {found.splitlines()[-1]}"


def existing_file_uri(url: SqliteUrl) -> str:
    """By which SQLite opens the file, and never makes it."""
    return f"{url.path.absolute().as_uri()}?mode=rw"


def note_failed_write(url: ServerUrl) -> None:
    _write_failed_at[str(url)] = time.monotonic()


def has_failed_write(url: ServerUrl) -> bool:
    """Whether one of this process has failed lately. A full server may just keep it waiting."""
    return _is_recent(_write_failed_at.get(str(url), -math.inf))


def note_damage(url: ServerUrl, message: str) -> None:
    _damage[str(url)] = time.monotonic(), message


def damage_met(url: ServerUrl) -> str:
    """What this process has lately been told of a damaged table, if anything."""
    met_at, message = _damage.get(str(url), (-math.inf, ""))
    return message if _is_recent(met_at) else ""


def _is_recent(moment: float) -> bool:
    return time.monotonic() - moment < _REMEMBERED_SECONDS
