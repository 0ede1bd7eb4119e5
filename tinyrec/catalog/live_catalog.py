"""The catalog that a mixer serves, kept up with the database by way of its copy on disk.

It imports little until there is a catalog.
"""

import asyncio
import logging
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from functools import partial
from typing import TYPE_CHECKING

from tinyrec.background import Outage, Poller
from tinyrec.catalog.disk_copy import CatalogCopy, DamagedCopyError, Head, check_follows
from tinyrec.catalog.products import decode
from tinyrec.catalog.schema import Schema
from tinyrec.catalog.state import STATE
from tinyrec.storage.database import errors, marks
from tinyrec.storage.database.polled_document import READ_AT
from tinyrec.storage.database.urls import Url, is_absent

if TYPE_CHECKING:
    from tinyrec.catalog.catalog import Catalog
    from tinyrec.storage.database.connections import Database

Commit = Callable[[Callable[[], None]], None]
"""Runs a step in the thread that answers requests, and waits for it."""

_TIMEOUT_SECONDS = 4
_ROWS_INDEXED_HERE = 5_000
"""So few take less time than another process takes to start."""
_SECONDS_BETWEEN_FAILURES = 10

_log = logging.getLogger(__name__)


class LiveCatalog:
    def __init__(self, copy: CatalogCopy, commit: Commit = lambda step: step()) -> None:
        self.value: Catalog | None = None
        """None for a shop that has no catalog."""
        self.is_known = False
        """Whether the database or the copy has been read."""
        self.on_change: Callable[[], None] = lambda: None
        self._copy, self._commit = copy, commit
        self._head = Head()
        self._spare_folder: tempfile.TemporaryDirectory[str] | None = None
        self._database: Database | None = None
        self._indexer: subprocess.Popen[bytes] | None = None
        self._failure, self._failed_at = "", 0.0
        self._is_awaited = False
        self._server = ""
        outage = Outage(
            "cannot read the catalog; the last known stays: {}", "reading the catalog again"
        )
        self.poller = Poller(self._refresh, (errors.DatabaseError, OSError), outage, 0.25)

    @property
    def schema(self) -> Schema:
        return self.value.state.schema if self.value else self._head.moment.state.schema

    @property
    def trouble(self) -> str:
        """Why `value` may be out of date, if it may."""
        return self.poller.outage.cause or ("" if self.is_known else "it is still being read")

    @property
    def needs_mending(self) -> bool:
        return not isinstance(self.poller.error, errors.UnreachableError | None)

    @asynccontextmanager
    async def followed(self) -> AsyncIterator[None]:
        """It is entered once the catalog is known, or has failed to be read."""
        with closing(self):
            async with self.poller.followed():
                while self._is_awaited and not (self.is_known or self.poller.error):
                    await asyncio.sleep(0.05)
                yield

    def close(self) -> None:
        if self._indexer:
            self._indexer.kill()
            self._indexer.communicate()
        if self._database:
            self._database.close()
        if self._spare_folder:
            self._spare_folder.cleanup()

    def _refresh(self) -> None:
        """The copy is used without the database only if the database cannot be read."""
        if self.value and self.value.has_due_price_changes:
            self._commit(self.value.make_due_price_changes)
        try:
            is_current = self._update_copy()
        except errors.DatabaseError:
            self._follow_copy()
            raise
        if is_current or self.is_known:
            self._follow_copy()
        READ_AT.labels(STATE.name).set_to_current_time()

    def _update_copy(self) -> bool:
        url, head = self._copy.url, self._copy.head()
        known = (head or self._head).moment
        if is_absent(url):
            marks.raise_if_file_is_lost(url)
            return self._have_none(known.state.revision > 0)
        from tinyrec.storage.database import documents, versions
        from tinyrec.storage.database.connections import Database
        from tinyrec.storage.database.dialects import dialect_of

        self._database = self._database or Database(url, _TIMEOUT_SECONDS, is_frugal=True)
        database = self._database
        with database.visited():
            if not (version := versions.stored_version(database)):
                return self._have_none(known.state.revision > 0)
            if version < versions.VERSION:
                _migrate(url)
            with database.reading() as connection:
                server = dialect_of(connection).server()
                stamp = documents.stamp_in(connection, STATE.name)
            check_follows(url, known, stamp)
            if self._server not in ("", server) and stamp != known.stamp:
                # A promoted replica may have given the numbers of lost revisions to new ones.
                self._copy.forbid_catching_up()
            self._server = server
            if head and stamp == head.moment.stamp and not head.is_stale:
                return True
            try:
                return self._catch_up(database)
            except OSError as error:
                if not stamp:
                    return self._have_none(had_one=False)
                if self._spare_folder:
                    raise
                self._move_copy(error)
                return self._catch_up(database)

    def _have_none(self, had_one: bool) -> bool:
        if had_one:
            raise marks.lost_error(self._copy.url)
        self.is_known = True
        return True

    def _catch_up(self, database: "Database") -> bool:
        from tinyrec.catalog.stored_catalog import read_state

        is_current = self._copy.catch_up(database)
        if is_current and not (self._copy.head() or Head()).is_stale:
            return True
        if (rows := read_state(database).rows) <= _ROWS_INDEXED_HERE:
            self._copy.reindex(database)
            return True
        if not (is_current or self.is_known or self._is_awaited):
            _log.info(f"indexing the catalog's {rows:,} items, before any request is answered")
            self._is_awaited = True
        self._keep_indexing(is_needed=not is_current)
        return is_current

    def _keep_indexing(self, is_needed: bool) -> None:
        if self._indexer and self._indexer.poll() is not None:
            said, status = self._indexer.communicate()[1], self._indexer.returncode
            cause = said.decode(errors="replace").strip().rpartition("\n")[2] or f"status {status}"
            self._failure = f"cannot index it: {cause}" if status else ""
            self._indexer, self._failed_at = None, time.monotonic()
            if self._failure:
                _log.warning(self._failure)
        if self._failure and time.monotonic() - self._failed_at < _SECONDS_BETWEEN_FAILURES:
            if is_needed:
                raise errors.DatabaseError(self._failure)
        elif not self._indexer and not self._copy.is_being_indexed():
            command = [sys.executable, "-P", "-m", "tinyrec.catalog.indexer"]
            with tempfile.TemporaryFile() as settings:
                pickle.dump(self._copy, settings)
                settings.seek(0)
                self._indexer = subprocess.Popen(command, stdin=settings, stderr=subprocess.PIPE)

    def _move_copy(self, error: OSError) -> None:
        _log.warning(f"cannot keep a copy of the catalog; set --rules-copy: {error}")
        self._copy.discard()
        self._spare_folder = tempfile.TemporaryDirectory(prefix="tinyrec-catalog-")
        self._copy = CatalogCopy(self._copy.url, self._spare_folder.name)

    def _follow_copy(self) -> None:
        if not (head := self._copy.head()) or (self.is_known and head == self._head):
            return
        try:
            if head.index == self._head.index and self.value:
                self._replay(self.value, head, self._head.journal_bytes, self._commit)
            else:
                self._commit(partial(setattr, self, "value", self._opened(head)))
        except (DamagedCopyError, FileNotFoundError) as error:
            if self._copy.head() != head:  # another process has just made a new index
                self._follow_copy()
                return
            _log.warning(f"the catalog's copy must be made anew: {error}")
            self._copy.discard()
            self._is_awaited = True
            self.poller.wake()
            return
        self._head, self.is_known = head, True
        self.on_change()

    def _opened(self, head: Head) -> "Catalog | None":
        if not head.index:
            return None
        from tinyrec.catalog.catalog import Catalog
        from tinyrec.catalog.index_file import IndexFile

        catalog = Catalog(IndexFile(self._copy.folder / head.index))
        self._replay(catalog, head, 0, lambda step: step())
        return catalog

    def _replay(self, catalog: "Catalog", head: Head, start: int, commit: Commit) -> None:
        from tinyrec.readers.trees import Link

        for entry in self._copy.journal(head, start):
            catalog.make_room_for(state := entry.moment.state)
            if entry.rows:
                change = catalog.prepare(list(map(decode, entry.rows)), state)
                commit(partial(catalog.commit, change))
            if entry.is_last:
                tree = None if entry.tree is None else [Link(*link) for link in entry.tree]
                placements = catalog.prepare_placements(state, tree)
                commit(partial(catalog.commit_state, state, placements))


def _migrate(url: Url) -> None:
    """Through a connection of its own, since it may outlast the short timeout of a poll."""
    from tinyrec.storage.database.connections import Database
    from tinyrec.storage.database.versions import migrate

    with closing(Database(url)) as database:
        migrate(database)
