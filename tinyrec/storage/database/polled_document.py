"""A stored document that a server keeps up with, and its copy on the server's own disk."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

import msgspec
from prometheus_client import Gauge

from tinyrec.background import Outage, Poller
from tinyrec.storage.database import errors, marks
from tinyrec.storage.database.marks import short_name
from tinyrec.storage.database.records import Document, Packed, Record, may_follow
from tinyrec.storage.database.urls import DEFAULT_FOLDER, Url, is_absent

if TYPE_CHECKING:
    from tinyrec.storage.database.connections import Database

_FORMAT = 1
_RULES = "rules"

Value = TypeVar("Value")

_TIMEOUT_SECONDS = 4

READ_AT = Gauge(
    "tinyrec_document_read_timestamp_seconds",
    "When each stored document was last read, by the process that is furthest behind",
    ["document"],
    multiprocess_mode="min",
)


def _outage(name: str, warning: str, recovery: str) -> Outage:
    """All documents share a database and a disk, so only the rules tell the log of an outage."""
    return Outage(warning, recovery, None if name == _RULES else logging.getLogger(__name__).debug)


class DiskCopy:
    """A document as last known, on a mixer's own disk, for a start while the database is away."""

    def __init__(self, of: Url, folder: str = DEFAULT_FOLDER, name: str = _RULES) -> None:
        self.path = Path(folder, f"{name}-{short_name(of)}.v{_FORMAT}")
        self._outage = _outage(
            name,
            f"cannot keep a copy of the {name}; set --rules-copy: {{}}",
            f"keeping a copy of the {name} again",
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
            self._outage.failed(f"{self.path}: {error.strerror}")
            with suppress(OSError):
                draft.unlink()
            with suppress(OSError):
                if self.read() != packed:
                    self.path.unlink()
        else:
            self._outage.worked()


class PolledDocument(Generic[Record, Value]):
    """The newest version of a document. With the database away, the last one stays."""

    def __init__(
        self,
        url: Url,
        document: Document[Record],
        arrange: Callable[[list[Record]], Value],
        copy: DiskCopy,
    ) -> None:
        self.value: Value | None = None
        """Nothing until the database, or the copy, has been read."""
        self._url = url
        self._document = document
        self._arrange = arrange
        self._copy = copy
        self._packed = Packed("")
        self._was_read = False
        self._database: Database | None = None
        outage = _outage(
            document.name,
            f"cannot read the {document.name}; the last known stay: {{}}",
            f"reading the {document.name} again",
        )
        self.poller = Poller(self._refresh, (errors.DatabaseError, OSError), outage)

    @property
    def trouble(self) -> str:
        """Why `value` may be out of date, if it may."""
        cause = self.poller.outage.cause
        return cause if cause or self._was_read else "the database has not been read"

    @property
    def needs_mending(self) -> bool:
        """Whether that trouble is more than an outage: a loss, say, or damage."""
        return not isinstance(self.poller.error, errors.UnreachableError | None)

    def _refresh(self) -> None:
        if self.value is None:
            self._start_from_copy()
        self._take(self._read())
        self._was_read = True
        READ_AT.labels(self._document.name).set_to_current_time()

    def _start_from_copy(self) -> None:
        """Before the database is read, since what that holds must follow from the copy."""
        if self._copy.exists():
            marks.mark(self._url)  # even a damaged copy shows that there was a database
            if packed := self._copy.read():
                with suppress(errors.DatabaseError):
                    self._use(packed)

    def _take(self, packed: Packed) -> None:
        if not may_follow(self._packed.stamp, packed.stamp):
            raise errors.LostError(
                f"{self._url} is missing or empty, or was made anew: it lacks the "
                f"{self._document.name} that were there. {errors.WAY_OUT_OF_LOSS}"
            )
        if is_new := self.value is None or packed.stamp != self._packed.stamp:
            self._use(packed)
        # A shop that has no database gets no files.
        if marks.is_marked(self._url) and (is_new or not self._copy.exists()):
            self._copy.write(self._packed)

    def _use(self, packed: Packed) -> None:
        self.value = self._arrange(self._document.unpack(packed.parts))
        self._packed = packed

    def _read(self) -> Packed:
        if is_absent(self._url):
            marks.raise_if_file_is_lost(self._url)
            return Packed("")
        from tinyrec.storage.database.connections import Database  # slow to import, and large
        from tinyrec.storage.database.documents import read_packed
        from tinyrec.storage.database.versions import stored_version

        self._database = self._database or Database(self._url, _TIMEOUT_SECONDS)
        with self._database.visited():
            if stored_version(self._database):
                marks.mark(self._url)
            return read_packed(self._database, self._document.name, self._packed.stamp)
