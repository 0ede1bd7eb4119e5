"""The sites whose pages called the API without being allowed.

Anyone can make one up, so only a few are kept, and they are written only now and then. They go to
the database, where every host sees them. While there is none, they go to the server's temporary
folder, where its workers do.
"""

import fcntl
import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from tinyrec.background import Outage, Poller
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.records import Document
from tinyrec.storage.database.urls import Url, is_absent
from tinyrec_app.servers.allowed_origins import is_origin

if TYPE_CHECKING:
    from tinyrec.storage.database.connections import Database

MOST_KEPT = 20
KEPT_SECONDS = 7 * 86_400

_MOST_WAITING = 200
_WRITE_PAUSE_SECONDS = 2
_TIMEOUT_SECONDS = 4


class RefusedOrigin(Struct, frozen=True):
    origin: str
    requests: int
    last_time: int
    """In epoch seconds."""
    version: int = 1


REFUSED_ORIGINS = Document[RefusedOrigin]("refused_origins", RefusedOrigin)


def merged(counts: Iterable[RefusedOrigin], now: float) -> list[RefusedOrigin]:
    """One count for each site, most requests first.

    Half of the room is for the most frequent and half for the latest, so that neither a burst of
    made-up sites nor their old counts keep the shop's own site out.
    """
    sums: dict[str, RefusedOrigin] = {}
    for one in counts:
        if now - one.last_time < KEPT_SECONDS:
            old = sums.get(one.origin, RefusedOrigin(one.origin, 0, 0))
            last_time = max(old.last_time, one.last_time)
            sums[one.origin] = RefusedOrigin(one.origin, old.requests + one.requests, last_time)
    ranked = sorted(sums.values(), key=lambda one: (-one.requests, -one.last_time))
    half = MOST_KEPT // 2
    latest = sorted(ranked[half:], key=lambda one: -one.last_time)[:half]
    return ranked[:half] + [one for one in ranked[half:] if one in latest]


class RefusedOrigins:
    def __init__(self, database: Url, shared_folder: Path) -> None:
        self._url = database
        self._file = shared_folder / "refused-origins"
        self._waiting: dict[str, RefusedOrigin] = {}
        self._turn = threading.Lock()
        outage = Outage("{}", "", say=logging.getLogger(__name__).debug)
        self._poller = Poller(self.write, (DatabaseError, OSError), outage, _WRITE_PAUSE_SECONDS)

    def kept(self) -> AbstractContextManager[None]:
        """In this block, what is counted is written."""
        return self._poller.running()

    def count(self, origin: str) -> None:
        with self._turn:
            old = self._waiting.get(origin)
            if old or (len(self._waiting) < _MOST_WAITING and is_origin(origin)):
                requests = old.requests + 1 if old else 1
                self._waiting[origin] = RefusedOrigin(origin, requests, int(time.time()))

    def read(self) -> list[RefusedOrigin]:
        """What all mixers have written."""
        found = []
        with suppress(FileNotFoundError), self._file.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            found = _unpacked(file.read())
        with self._database() as database:
            if database:
                from tinyrec.storage.database.documents import read

                found += read(database, REFUSED_ORIGINS)
        return merged(found, time.time())

    def write(self) -> None:
        with self._turn:
            new, self._waiting = list(self._waiting.values()), {}
        if new and not self._add_to_database(new):
            with self._file.open("a+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                file.seek(0)
                counts = merged([*_unpacked(file.read()), *new], time.time())
                file.truncate(0)
                file.writelines(REFUSED_ORIGINS.pack(counts))

    def _add_to_database(self, new: list[RefusedOrigin]) -> bool:
        with suppress(DatabaseError), self._database() as database:
            if database:
                from tinyrec.storage.database.documents import changing

                with database.writing() as connection, changing(connection, REFUSED_ORIGINS) as old:
                    old[:] = merged([*old, *new], time.time())
                return True
        return False

    @contextmanager
    def _database(self) -> Iterator["Database | None"]:
        """Nothing unless it has this release's tables, which a stranger's request must not make."""
        if is_absent(self._url):
            yield None
            return
        from tinyrec.storage.database.connections import Database  # slow to import, and large
        from tinyrec.storage.database.versions import VERSION, stored_version

        with closing(Database(self._url, _TIMEOUT_SECONDS, is_frugal=True)) as database:
            yield database if stored_version(database) == VERSION else None


def _unpacked(data: bytes) -> list[RefusedOrigin]:
    with suppress(DatabaseError):  # the file is empty, or was cut short
        return REFUSED_ORIGINS.unpack([data])
    return []
