"""A mixer's reads of histories. They are the only reads of the database on a request's path."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from cachetools import TTLCache

from tinyrec.background import Outage
from tinyrec.people.history import Person, Tracked, untracked
from tinyrec.serving.batcher import Batcher
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.marks import raise_if_file_is_lost
from tinyrec.storage.database.urls import Url, is_absent

if TYPE_CHECKING:
    from tinyrec.storage.database.connections import Database

_CACHE_SECONDS = 0.1
"""Long enough for the slots of one page to share a read."""
_CACHED_PEOPLE = 2000
_PEOPLE_AT_ONCE = 64
_TIMEOUT_SECONDS = 4
_LET_GO_SECONDS = 0.5


class LiveHistory:
    """Make it inside the running loop. It imports little until there is a database."""

    def __init__(self, url: Url) -> None:
        self._url = url
        self._database: Database | None = None
        self._has_tables = self._is_overdue = False
        self._cache = TTLCache[Person, Tracked](_CACHED_PEOPLE, _CACHE_SECONDS)
        self._batcher = Batcher[Person, Tracked | None](self._call, _PEOPLE_AT_ONCE, _CACHE_SECONDS)
        self._thread = ThreadPoolExecutor(1, "history")
        self._letting_go: asyncio.TimerHandle | None = None
        self._outage = Outage("answering without histories: {}", "reading histories again")

    async def read(self, person: Person, deadline: float) -> Tracked | None:
        """Nothing, if the database does not answer by `deadline`, which is on `time.monotonic`."""
        return self._cache.get(person) or await self._batcher.ask(person, deadline)

    async def _call(self, people: list[Person], deadline: float) -> list[Tracked | None]:
        """While one read is overdue, no request waits for another."""
        if self._is_overdue:
            return [None] * len(people)
        loop = asyncio.get_running_loop()
        reading = loop.run_in_executor(self._thread, self._read, people)
        await asyncio.wait([reading], timeout=deadline - time.monotonic())
        if not reading.done():
            self._is_overdue = True
            self._outage.failed(f"{self._url} is slow to answer")
            reading.add_done_callback(lambda _: setattr(self, "_is_overdue", False))
            return [None] * len(people)
        self._letting_go = self._letting_go or loop.call_later(_LET_GO_SECONDS, self._let_go)
        if isinstance(found := reading.result(), Exception):
            self._outage.failed(found)
            return [None] * len(people)
        self._outage.worked()
        self._cache.update(zip(people, found, strict=True))
        return list(found)

    def _read(self, people: list[Person]) -> list[Tracked] | Exception:
        try:
            if is_absent(self._url):
                raise_if_file_is_lost(self._url)
                return list(map(untracked, people))
            return self._read_stored(people)
        except (DatabaseError, OSError) as error:
            self._has_tables = False
            return error.with_traceback(None)

    def _read_stored(self, people: list[Person]) -> list[Tracked]:
        from tinyrec.people.stored_history import FIRST_VERSION, read_tracked
        from tinyrec.storage.database.connections import Database
        from tinyrec.storage.database.versions import stored_version

        self._database = self._database or Database(self._url, _TIMEOUT_SECONDS, is_frugal=True)
        self._has_tables = self._has_tables or stored_version(self._database) >= FIRST_VERSION
        if not self._has_tables:
            return list(map(untracked, people))
        with self._database.reading() as connection:
            return read_tracked(connection, people)

    def _let_go(self) -> None:
        """Of a SQLite file, so that one which is put in its place is read."""
        self._letting_go = None
        if self._database:
            self._thread.submit(self._database.let_go)
