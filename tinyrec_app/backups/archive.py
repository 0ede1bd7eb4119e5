"""A backup's file: a ZIP archive of a manifest, the database and each live generation.

The database and the generations are SQLite files, in the formats that they have outside a backup.
"""

import errno
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated

import msgspec
from msgspec import Meta, Struct

from tinyrec.readers.progress import Progress
from tinyrec.storage.stores.generations import Generation
from tinyrec_app.backups.errors import BackupError
from tinyrec_app.datasets import CLICK_DATA, CONTACT_DATA

VERSION = 1
DATASETS = {dataset.name: dataset for dataset in (CLICK_DATA, CONTACT_DATA)}
DATABASE = "database.db"

_MANIFEST = "tinyrec-backup.json"
_FIRST_NAME_AT = 30
"""Where a ZIP file has its first member's name, even if its end is missing."""
_CHUNK_BYTES = 1 << 20
_GENERATION_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}", re.ASCII)
_TABLE = re.compile(r"\w+", re.ASCII)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError)
"""What `zipfile` and msgspec raise for bytes that are not as they were written."""


class Manifest(Struct, frozen=True, kw_only=True):
    version: int
    made_at: Annotated[datetime, Meta(tz=True)]
    has_database: bool
    generations: tuple[Generation, ...]
    """The live one of each data set that has one."""
    forgotten: dict[str, int]
    """The store's erasures."""
    secrets: dict[str, str]
    """By the usual name of their file."""
    settings: str | None
    """The text of `tinyrec.toml`."""

    def __post_init__(self) -> None:
        """These become the names of files and tables."""
        names = [one.dataset for one in self.generations]
        if len(DATASETS.keys() & names) != len(names):
            raise ValueError("it lists an unknown data set, or one twice")
        for one in self.generations:
            if not (_GENERATION_ID.fullmatch(one.id) and all(map(_TABLE.fullmatch, one.rows))):
                raise ValueError("it lists a generation or a table that tinyrec would not name so")

    @property
    def members(self) -> list[str]:
        return [DATABASE] * self.has_database + [member_of(one) for one in self.generations]


class _Versioned(Struct):
    version: int


def member_of(generation: Generation) -> str:
    return f"{generation.dataset}.db"


def pack(manifest: Manifest, folder: Path, file: Path, progress: Progress) -> None:
    """Move the members from `folder` into a new file, which only its owner may read."""
    paths = [folder / name for name in manifest.members]
    progress.begin("Packing", sum(path.stat().st_size for path in paths))
    file.touch(0o600, exist_ok=False)
    with file.open("wb") as output:
        with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_MANIFEST, msgspec.json.encode(manifest))
            for path in paths:
                with path.open("rb") as part, archive.open(path.name, "w", force_zip64=True) as to:
                    for chunk in _chunks(part, progress):
                        to.write(chunk)
                path.unlink()
        output.flush()
        os.fsync(output.fileno())


def unpack(file: Path, folder: Path | None, progress: Progress) -> Manifest:
    """Read it all, and raise BackupError unless it is whole. With no folder, nothing is kept."""
    with _opened(file) as archive:
        document = archive.read(_MANIFEST)
        if (version := msgspec.json.decode(document, type=_Versioned).version) > VERSION:
            raise BackupError(
                f"{file}: is a backup of version {version}, and this tinyrec reads up to "
                f"{VERSION}. Upgrade tinyrec"
            )
        manifest = msgspec.json.decode(document, type=Manifest)
        size = sum(archive.getinfo(name).file_size for name in manifest.members)
        progress.begin("Checking the backup", size)
        for name in manifest.members:
            target = folder / name if folder else Path(os.devnull)
            with archive.open(name) as part, target.open("wb") as output:
                output.writelines(_chunks(part, progress))
    return manifest


@contextmanager
def _opened(file: Path) -> Iterator[zipfile.ZipFile]:
    with file.open("rb") as source:
        start = source.read(_FIRST_NAME_AT + len(_MANIFEST))
        if start.startswith(b"SQLite format 3"):
            raise BackupError(
                f"{file}: is a SQLite file. If `tinyrec database backup` made it, run "
                "`tinyrec database restore`"
            )
        if start[_FIRST_NAME_AT:] != _MANIFEST.encode():
            raise BackupError(f"{file}: is not a file that `tinyrec backup` made")
        damaged = f"{file}: is damaged or cut short"
        try:
            with zipfile.ZipFile(source) as archive:
                yield archive
        except _DAMAGE as error:
            raise BackupError(f"{damaged} ({str(error)[:200]})") from None
        except OSError as error:
            if error.errno not in (None, errno.EINVAL):  # which a damaged method or offset gives
                raise
            raise BackupError(damaged) from None


def _chunks(source: IO[bytes], progress: Progress) -> Iterator[bytes]:
    while chunk := source.read(_CHUNK_BYTES):
        yield chunk
        progress.advance(len(chunk))
