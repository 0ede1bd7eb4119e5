"""The database's part of /readyz."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from tinyrec.storage.database import health
from tinyrec.storage.database.urls import ServerUrl, SqliteUrl, Url

_WAIT_SECONDS = 0.5
_LEAST_PAUSE_SECONDS = 1
_PAUSE_PER_CHECK = 50
"""A check is followed by a pause this many times as long, however often /readyz is asked."""


class Readiness:
    """Checks the database in a thread, when asked. What a slow check finds is in a later answer."""

    def __init__(self, url: Url) -> None:
        self._url = url
        self._found = ""
        self._inode = 0
        self._due = 0.0
        self._check: asyncio.Future[None] | None = None

    async def faults(self) -> list[str]:
        url = self._url
        found = await (self._of_file(url) if isinstance(url, SqliteUrl) else self._of_server(url))
        return [fault for fault in found if fault]

    async def _of_file(self, url: SqliteUrl) -> list[str]:
        inode = 0
        with suppress(OSError):
            inode = url.path.stat().st_ino
        if inode != self._inode:  # as after a restore
            self._inode, self._found, self._due = inode, "", 0
        if inode:
            await self._check_if_due(partial(health.damage_in_file, url))
        return [health.full_disk(url.path), self._found]

    async def _of_server(self, url: ServerUrl) -> list[str]:
        # Only on suspicion, since each probe goes to the server's binary log and its replicas.
        if self._found or health.has_failed_write(url):
            from tinyrec.storage.database.room_probe import full_server  # slow to import, and large

            await self._check_if_due(partial(full_server, url))
        return [self._found, health.damage_met(url)]

    async def _check_if_due(self, check: Callable[[], str]) -> None:
        if time.monotonic() >= self._due and (not self._check or self._check.done()):
            self._check = asyncio.wrap_future(ended := Future[None]())
            # A daemon, so that a long check cannot hold up the end of the process.
            threading.Thread(target=self._run, args=(check, ended), daemon=True).start()
            await asyncio.wait([self._check], timeout=_WAIT_SECONDS)

    def _run(self, check: Callable[[], str], ended: Future[None]) -> None:
        started = time.monotonic()
        try:
            self._found = check()
        finally:
            now = time.monotonic()
            self._due = now + max(_LEAST_PAUSE_SECONDS, _PAUSE_PER_CHECK * (now - started))
            ended.set_result(None)
