"""The folder that backups go to: their dated names, their drafts, and the room on its disk."""

import fcntl
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from tinyrec.readers.progress import Progress
from tinyrec_app.backups.errors import BackupError

_DATED = re.compile(r"tinyrec-\d{8}-\d{6}\.zip")
_DRAFT_PREFIX = ".tinyrec-draft-"
_MOST_RESERVED_BYTES = 512 << 20
_RESERVED_SHARE = 0.05


def dated_file(folder: Path) -> Path:
    return folder / f"tinyrec-{datetime.now(UTC):%Y%m%d-%H%M%S}.zip"


def dated_backups(folder: Path) -> list[Path]:
    """Newest first."""
    return sorted((path for path in folder.iterdir() if _DATED.fullmatch(path.name)), reverse=True)


def delete_older(made: Path, keep: int) -> list[Path]:
    """The one just made stays, even if a wrong clock once gave others a later date."""
    older = [path for path in dated_backups(made.parent) if path != made][keep - 1 :]
    for path in older:
        path.unlink(missing_ok=True)
    return older


@contextmanager
def draft_folder(folder: Path) -> Iterator[Path]:
    """A private folder for the block. Any that a killed backup has left is deleted first."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    for left in folder.glob(f"{_DRAFT_PREFIX}*"):
        with suppress(OSError), (left / "lock").open("r+") as lock:  # unless its maker still runs
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(left)
    with (
        tempfile.TemporaryDirectory(prefix=_DRAFT_PREFIX, dir=folder) as name,
        Path(name, "new-lock").open("w") as lock,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        Path(lock.name).rename(Path(name, "lock"))  # so that nobody finds it before it is held
        yield Path(name)


@dataclass(frozen=True)
class DiskGuard:
    """Progress that stops the work before it fills a disk, which the database may be on too."""

    folder: Path
    progress: Progress

    def begin(self, stage: str, total: int) -> None:
        self._check()
        self.progress.begin(stage, total)

    def advance(self, amount: int) -> None:
        self._check()
        self.progress.advance(amount)

    def _check(self) -> None:
        disk = shutil.disk_usage(self.folder)
        if disk.free < min(_MOST_RESERVED_BYTES, _RESERVED_SHARE * disk.total):
            raise BackupError(
                f"{self.folder}: the backup would fill this disk, so none was made. Make room "
                "there, or choose another disk"
            )
