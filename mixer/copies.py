"""The last known rules on a mixer's own disk, for a start while the database is away."""

import hashlib
import logging
import os
from pathlib import Path

import msgspec

from database.records import Packed
from database.urls import DEFAULT_FOLDER, Url

_FORMAT = 1

_log = logging.getLogger(__name__)


class Copy:
    def __init__(self, of: Url, folder: str = DEFAULT_FOLDER) -> None:
        database = hashlib.sha256(os.fsencode(str(of))).hexdigest()[:16]
        self.path = Path(folder, f"rules-{database}.v{_FORMAT}")

    def read(self) -> Packed | None:
        try:
            return msgspec.msgpack.decode(self.path.read_bytes(), type=Packed)
        except (OSError, msgspec.DecodeError):
            return None

    def write(self, packed: Packed) -> None:
        draft = self.path.with_name(f".{self.path.name}.{os.urandom(4).hex()}")
        try:
            if not packed.stamp:
                self.path.unlink(missing_ok=True)
                return
            self.path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(msgspec.msgpack.encode(packed))
            draft.replace(self.path)
        except OSError as error:
            _log.warning("cannot keep a copy of the rules; set --rules-copy: %s", error)
