"""A mixer's watch over rebuilds. When one is due, it starts `tinyrec build` in another process."""

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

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
from tinyrec_app.servers.options import ServeOptions

_STORE_SECONDS = 3
_STOP_SECONDS = 2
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


class Rebuilds:
    """With no `rebuild_seconds`, it only reports on those that others run."""

    def __init__(self, store: Store, options: ServeOptions) -> None:
        self._store, self._options = store, options
        self._process: subprocess.Popen[bytes] | None = None
        self._output = tempfile.TemporaryFile(prefix="tinyrec-rebuild-")  # noqa: SIM115
        self._started_at = datetime.min.replace(tzinfo=UTC)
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
                if self._process:
                    self._process.terminate()
                    with suppress(subprocess.TimeoutExpired):
                        self._process.wait(_STOP_SECONDS)

    def _look(self) -> None:
        has_ended = self._process is not None and self._process.poll() is not None
        with within(_STORE_SECONDS):
            catalog = self._store.catalog(CLICKS)
        if has_ended:
            catalog = self._after_end(catalog)
        if not (refresh := catalog.refresh) or refresh.outcome != "running":
            _FAILED.labels(CLICKS).set(catalog.has_failed_refresh)
        if refresh:
            _STARTED_AT.labels(CLICKS).set(refresh.started_at.timestamp())
        if not self._process and (every := self._options.rebuild_seconds):
            waited = (datetime.now(UTC) - self._started_at).total_seconds()
            is_due = catalog.seconds_until_refresh(every) <= 0
            if (
                is_due
                and abs(waited) >= catalog.refresh_pause(every)
                and self._may_have_news(catalog)
            ):
                self._start(every)

    def _may_have_news(self, catalog: Generations) -> bool:
        """It saves starting a process, which decides for itself."""
        if is_absent(url := parse_url(self._options.database_url)):
            return False
        from tinyrec.people.build_input import stored_position  # slow to import

        self._started_at = datetime.now(UTC)
        position, seen = stored_position(url), self._seen
        self._seen = position, catalog.live_id, catalog.forgotten
        has_data = any(position) or catalog.forgotten
        is_unfinished = catalog.refresh and catalog.refresh.outcome == "running"
        is_owed = catalog.has_failed_refresh or is_unfinished
        return bool(has_data and (self._seen != seen or is_owed))

    def _start(self, every: int) -> None:
        """Addresses may hold passwords, so they are not on the command line."""
        environment = {name: value for name, value in os.environ.items() if name != FOLDER_VARIABLE}
        environment["TINYREC_STORE"] = self._options.store_url
        environment["TINYREC_DATABASE"] = self._options.database_url
        self._output.seek(0)
        self._output.truncate()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tinyrec_app", "build", f"--every={every}", "--once"],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
        )

    def _after_end(self, catalog: Generations) -> Generations:
        """A build that was killed, or could not begin, has recorded nothing of that itself."""
        assert self._process
        status, self._process, refresh = self._process.returncode, None, catalog.refresh
        is_ours = refresh is not None and refresh.started_at >= self._started_at
        if status and not (is_ours and refresh and refresh.has_failed):
            self._output.seek(0)
            last_line = self._output.read().decode(errors="replace").strip().rpartition("\n")[2]
            cause = f"was killed by signal {-status}" if status < 0 else f"ended with: {last_line}"
            every = self._options.rebuild_seconds or 0
            refresh = Refresh(
                started_at=self._started_at,
                outcome="failed",
                message=f"the build {cause}",
                every=every,
            )
            is_ours, self._seen = True, None
            with suppress(StoreError), within(_STORE_SECONDS):
                self._store.update_catalog(CLICKS, lambda stored: replace(stored, refresh=refresh))
        if refresh and is_ours and (refresh.has_failed or refresh.outcome == "built"):
            _log.log(logging.WARNING if refresh.has_failed else logging.INFO, "%s", refresh)
        return replace(catalog, refresh=refresh)
