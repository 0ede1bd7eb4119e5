"""A mixer's watch over rebuilds. When one is due or asked for, it starts `tinyrec build`.

It first claims the rebuild in the store's catalog, so that all mixers together start only one.
"""

import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO

from msgspec.structs import replace
from prometheus_client import Gauge

from hbase_schema.rows import CLICKS
from tinyrec.background import Outage, Poller
from tinyrec.serving.status_routes import FOLDER_VARIABLE
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.urls import is_absent, parse_url
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.generations import Generations, Refresh
from tinyrec.storage.stores.store import Store, within
from tinyrec_app.servers.options import REBUILD_NICENESS, ServeOptions

_STORE_SECONDS = 3
_STOP_SECONDS = 2
_HEARTBEAT_SECONDS = 5
_LATEST_TURN_SECONDS = 60
_FAILED = Gauge(
    "tinyrec_rebuild_failed",
    "1 if the last rebuild failed or was refused",
    ["dataset"],
    multiprocess_mode="mostrecent",
)
_STARTED_AT = Gauge(
    "tinyrec_rebuild_started_timestamp_seconds",
    "When the last rebuild began, on any host",
    ["dataset"],
    multiprocess_mode="max",
)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Run:
    """A build that this mixer has started."""

    process: "subprocess.Popen[bytes]"
    claim: Refresh
    earlier: Refresh | None
    """The record that the claim replaced."""


class Rebuilds:
    def __init__(self, store: Store, options: ServeOptions, keeps_schedule: bool) -> None:
        """Without the schedule, it starts only the rebuilds that are asked for."""
        self._store, self._options, self._keeps_schedule = store, options, keeps_schedule
        self._run: _Run | None = None
        self._turn = threading.Lock()
        self._output: IO[bytes] = tempfile.TemporaryFile(prefix="tinyrec-rebuild-")  # noqa: SIM115
        self._next_look = 0.0
        self._has_reported = False
        self._seen: object = None
        # The mixer's other pollers tell of a store or a database that is away.
        outage = Outage("{}", "", say=_log.debug)
        self._poller = Poller(self._look, (DatabaseError, StoreError, OSError), outage, 1)

    @contextmanager
    def watched(self) -> Iterator[None]:
        with self._output:
            try:
                with self._poller.running():
                    yield
            finally:
                if run := self._run:
                    run.process.terminate()
                    with suppress(subprocess.TimeoutExpired):
                        run.process.wait(_STOP_SECONDS)
                    with suppress(StoreError):  # a stop is no failure, and leaves the rebuild due
                        self._change_claim(run.claim, lambda _: run.earlier, _STOP_SECONDS / 2)

    def catalog(self) -> Generations:
        with within(_STORE_SECONDS):
            return self._store.catalog(CLICKS)

    def interval(self, catalog: Generations) -> int:
        """The seconds between rebuilds, by this server or a `build --every`. 0 is never."""
        return self._options.rebuild_seconds or _interval_beside(catalog.refresh)

    def start_now(self, may_shrink: bool) -> None:
        """It does nothing while a rebuild runs, on any host."""
        with self._turn:
            last = (catalog := self.catalog()).refresh
            if self._run and not (last and last.outcome == "running"):
                self._run.process.kill()  # it has recorded its outcome, and is only slow to exit
                self._run.process.wait()
            if self._run:
                self._follow(self._run, catalog)
            if not self._run:
                self._start(is_asked_for=True, may_shrink=may_shrink)

    def _look(self) -> None:
        with self._turn:
            catalog = self.catalog()
            if self._run:
                catalog = self._follow(self._run, catalog)
            # While one runs, the last outcome stands.
            is_running = (refresh := catalog.refresh) and refresh.outcome == "running"
            if not (is_running and self._has_reported):
                _FAILED.labels(CLICKS).set(catalog.has_failed_refresh)
                self._has_reported = True
            if refresh:
                _STARTED_AT.labels(CLICKS).set(refresh.started_at.timestamp())
        is_our_turn = self._keeps_schedule and not self._run and self._is_due(catalog)
        if is_our_turn and time.monotonic() >= self._next_look and self._may_have_news(catalog):
            with self._turn:
                if not self._run:
                    self._start(is_asked_for=False)

    def _is_due(self, catalog: Generations) -> bool:
        every, last = self._options.rebuild_seconds, catalog.refresh
        is_busy = last is not None and last.is_running
        return bool(every) and not is_busy and catalog.seconds_until_refresh(every) <= 0

    def _may_have_news(self, catalog: Generations) -> bool:
        """It saves starting a process, which decides for itself."""
        if is_absent(url := parse_url(self._options.database_url)):
            return False
        from tinyrec.people.build_input import stored_position  # slow to import

        pause = catalog.seconds_until_next_look(self._options.rebuild_seconds)
        self._next_look = time.monotonic() + pause
        position, seen = stored_position(url), self._seen
        self._seen = position, catalog.live_id, catalog.forgotten
        has_data = any(position) or catalog.forgotten
        is_unfinished = catalog.refresh and catalog.refresh.outcome == "running"
        is_owed = catalog.has_failed_refresh or is_unfinished
        return bool(has_data and (self._seen != seen or is_owed))

    def _start(self, is_asked_for: bool, may_shrink: bool = False) -> None:
        now, earlier = datetime.now(UTC), None

        def claim(catalog: Generations) -> Generations:
            nonlocal earlier
            earlier = catalog.refresh
            if (earlier and earlier.is_running) or not (is_asked_for or self._is_due(catalog)):
                return catalog
            ours = Refresh(
                started_at=now,
                alive_at=now,
                outcome="running",
                every=_interval_beside(earlier) or self._options.rebuild_seconds,
                is_asked_for=is_asked_for,
                has_own_schedule=is_asked_for and bool(_interval_beside(earlier)),
            )
            return replace(catalog, refresh=ours)

        with within(_STORE_SECONDS):
            claimed = self._store.update_catalog(CLICKS, claim).refresh
        if claimed and claimed.started_at == now:
            self._run = _Run(self._spawn(may_shrink), claimed, earlier)

    def _spawn(self, may_shrink: bool) -> "subprocess.Popen[bytes]":
        """Addresses may hold passwords, so they are not on the command line."""
        environment = {name: value for name, value in os.environ.items() if name != FOLDER_VARIABLE}
        environment["TINYREC_STORE"] = self._options.store_url
        environment["TINYREC_DATABASE"] = self._options.database_url
        # The interval does not matter to a round that is claimed already.
        words = ["build", "--every=1h", "--once", "--claimed", *["--min-share=0"] * may_shrink]
        self._output.seek(0)
        self._output.truncate()
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tinyrec_app", *words],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
        )
        with suppress(OSError):  # if it is lower already. Its imports must not slow requests either
            os.setpriority(os.PRIO_PROCESS, process.pid, REBUILD_NICENESS)
        return process

    def _follow(self, run: _Run, catalog: Generations) -> Generations:
        """Say that it still runs, or see to its end."""
        now = datetime.now(UTC)
        if (status := run.process.poll()) is None:
            said_at = catalog.refresh and catalog.refresh.alive_at
            if said_at and abs((now - said_at).total_seconds()) >= _HEARTBEAT_SECONDS:
                return self._change_claim(run.claim, lambda ours: replace(ours, alive_at=now))
            return catalog
        # A build that was killed, or could not begin, has recorded nothing of that itself.
        self._output.seek(0)
        last_line = self._output.read().decode(errors="replace").strip().rpartition("\n")[2]
        cause = f"was killed by signal {-status}" if status < 0 else f"ended with: {last_line}"
        failed = replace(run.claim, outcome="failed", message=f"the build {cause}", ended_at=now)
        self._run = None
        try:
            catalog = self._change_claim(run.claim, lambda _: failed) if status else self.catalog()
        except StoreError:
            catalog = replace(catalog, refresh=failed) if status else catalog
        if (ended := catalog.refresh) and ended.started_at == run.claim.started_at:
            if ended.has_failed:
                self._seen = None
                _log.warning("%s", ended)
            elif ended.outcome == "built":
                _log.info("%s", ended)
        return catalog

    def _change_claim(
        self,
        claim: Refresh,
        change: Callable[[Refresh], Refresh | None],
        seconds: float = _STORE_SECONDS,
    ) -> Generations:
        """Unless the build has recorded its outcome, or another has taken its place."""

        def changed(catalog: Generations) -> Generations:
            last = catalog.refresh
            if last and last.outcome == "running" and last.started_at == claim.started_at:
                return replace(catalog, refresh=change(last))
            return catalog

        with within(seconds):
            return self._store.update_catalog(CLICKS, changed)


def _interval_beside(last: Refresh | None) -> int:
    """That of a `build --every` beside the servers. One that has missed its turn has stopped."""
    if not (last and last.has_own_schedule):
        return 0
    waited = (datetime.now(UTC) - (last.ended_at or last.started_at)).total_seconds()
    return last.every if waited < last.every + _LATEST_TURN_SECONDS else 0
