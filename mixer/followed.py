"""Keep a mixer on the newest version of a document. With the database away, the last one stays."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

from prometheus_client import Gauge

from database import marks
from database.errors import WAY_OUT_OF_LOSS, DatabaseError, LostError, UnreachableError
from database.records import Document, Packed, Record, may_follow
from database.urls import Url, is_absent
from mixer.copies import Copy
from serving.background import Repeating
from serving.outages import Outage

if TYPE_CHECKING:
    from database.connections import Database

Value = TypeVar("Value")

_PAUSE_SECONDS = 0.5
_PATIENCE_SECONDS = 4

_READ_AT = Gauge(
    "tinyrec_document_read_timestamp_seconds",
    "When the rules or the details were last read, by the process that is furthest behind",
    ["document"],
    multiprocess_mode="min",
)
_log = logging.getLogger(__name__)


class Followed(Generic[Record, Value]):
    def __init__(
        self,
        url: Url,
        document: Document[Record],
        arrange: Callable[[list[Record]], Value],
        copy: Copy | None = None,
    ) -> None:
        self.value: Value | None = None
        """Nothing until the database, or the copy, has been read."""
        self.trouble = ""
        """Why the last reading failed, if it did. `value` may then be out of date."""
        self.needs_mending = False
        """Whether that trouble is more than an outage: a loss, say, or damage."""
        self._url = url
        self._document = document
        self._arrange = arrange
        self._copy = copy
        self._packed = Packed("")
        self._outage = Outage(
            partial(_log.warning, "cannot read the %s; the last known stay: %s", document.name),
            partial(_log.info, "reading the %s again", document.name),
        )
        self._lock = threading.Lock()
        self._database: Database | None = None

    @asynccontextmanager
    async def followed(self) -> AsyncIterator[None]:
        """It is entered once the database has been read, or has failed to be."""
        with Repeating(self.refresh, _PAUSE_SECONDS) as refreshing:
            await asyncio.to_thread(refreshing.has_run.wait)
            yield

    def refresh(self) -> None:
        with self._lock:
            if self.value is None:
                self._start_from_copy()
            try:
                self._take(self._read())
            except (DatabaseError, OSError) as error:
                self.trouble = str(error)
                self.needs_mending = not isinstance(error, UnreachableError)
                self._outage.failed(error)
                return
            self.trouble, self.needs_mending = "", False
            self._outage.worked()
            _READ_AT.labels(self._document.name).set_to_current_time()

    def _start_from_copy(self) -> None:
        """Before the database is read, since what that holds must follow from the copy."""
        if self._copy and self._copy.exists():
            marks.mark(self._url)  # even a damaged copy shows that there was a database
            if packed := self._copy.read():
                self.trouble = self.trouble or "the database has not been read"
                with suppress(DatabaseError):
                    self._use(packed)

    def _take(self, packed: Packed) -> None:
        if not may_follow(self._packed.stamp, packed.stamp):
            raise LostError(
                f"{self._url} is missing or empty, or was made anew: it lacks the "
                f"{self._document.name} that were there. {WAY_OUT_OF_LOSS}"
            )
        if is_new := self.value is None or packed.stamp != self._packed.stamp:
            self._use(packed)
        # A shop that has no database gets no files.
        if self._copy and marks.is_marked(self._url) and (is_new or not self._copy.exists()):
            self._copy.write(self._packed)

    def _use(self, packed: Packed) -> None:
        self.value = self._arrange(self._document.unpack(packed.parts))
        self._packed = packed if self._copy else Packed(packed.stamp)

    def _read(self) -> Packed:
        if is_absent(self._url):
            marks.raise_if_file_is_lost(self._url)
            return Packed("")
        from database.connections import Database  # slow to import, and large
        from database.documents import read_packed
        from database.versions import stored_version

        self._database = self._database or Database(self._url, _PATIENCE_SECONDS)
        with self._database.visited():
            if stored_version(self._database):
                marks.mark(self._url)
            return read_packed(self._database, self._document.name, self._packed.stamp)
