"""The last known rules on a mixer's own disk, for a start while the database is away."""

import logging
import os
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from database.marks import short_name
from database.records import Packed
from database.urls import DEFAULT_FOLDER, Url
from serving.outages import Outage

_FORMAT = 1

_log = logging.getLogger(__name__)


class Copy:
    def __init__(self, of: Url, folder: str = DEFAULT_FOLDER) -> None:
        self.path = Path(folder, f"rules-{short_name(of)}.v{_FORMAT}")
        self._outage = Outage(
            partial(_log.warning, "cannot keep a copy of the rules; set --rules-copy: %s"),
            partial(_log.info, "keeping a copy of the rules again"),
        )

    def exists(self) -> bool:
        return os.path.lexists(self.path)

    def read(self) -> Packed | None:
        """Nothing, if it is missing or damaged."""
        try:
            return msgspec.msgpack.decode(self.path.read_bytes(), type=Packed)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError):
            return None

    def write(self, packed: Packed) -> None:
        """If that fails, the old copy goes, since it may lack what has been hidden since."""
        draft = self.path.with_name(f".{self.path.name}.{os.urandom(4).hex()}")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(msgspec.msgpack.encode(packed))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        except OSError as error:
            self._outage.failed(OSError(f"{self.path}: {error.strerror}"))
            with suppress(OSError):
                draft.unlink()
            with suppress(OSError):
                if self.read() != packed:
                    self.path.unlink()
        else:
            self._outage.worked()
