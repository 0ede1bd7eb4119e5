"""Keep a mixer on the newest version of a document. With the database away, the last one stays."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

from prometheus_client import Gauge

from database.errors import DatabaseError
from database.records import Document, Packed, Record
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
        self._url = url
        self._document = document
        self._arrange = arrange
        self._copy = copy
        self._stamp = ""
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
            try:
                self._take(self._read())
            except (DatabaseError, OSError) as error:
                self._outage.failed(error)
                if self.value is None and self._copy and (packed := self._copy.read()):
                    self._use(packed)
                return
            self._outage.worked()
            _READ_AT.labels(self._document.name).set_to_current_time()

    def _take(self, packed: Packed) -> None:
        if self._stamp and not packed.stamp:  # as while a restore is under way
            raise DatabaseError(f"{self._url}: is missing or empty")
        if self.value is None or packed.stamp != self._stamp:
            self._use(packed)
            if self._copy:
                self._copy.write(packed)

    def _use(self, packed: Packed) -> None:
        self.value = self._arrange(self._document.unpack(packed.parts))
        self._stamp = packed.stamp

    def _read(self) -> Packed:
        if is_absent(self._url):
            return Packed("")
        from database.connections import Database  # slow to import, and large
        from database.documents import read_packed

        self._database = self._database or Database(self._url, _PATIENCE_SECONDS)
        with self._database.visited():
            return read_packed(self._database, self._document.name, self._stamp)
