"""What answers the routes of live evaluation. A mixer imports it only once one is called."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tinyrec.events.collector import Collector
from tinyrec.events.log.contract import EventLog
from tinyrec.events.reports import ReportQuery, as_csv, encode, live_rows, report
from tinyrec.events.simulated import any_simulated
from tinyrec.events.state import reading_if_any
from tinyrec.events.status import status
from tinyrec.experiments.metrics import Plans
from tinyrec.experiments.results import live_results
from tinyrec.experiments.summaries import read_summary
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.routes import off_loop
from tinyrec.storage.database.connections import Database

_Result = TypeVar("_Result")


class EventService:
    """Each answer is the body of a reply."""

    def __init__(
        self,
        database: Database,
        log: EventLog,
        published: Callable[[], Awaitable[bytes | None]] | None,
        plans: Plans,
        collector: Collector,
    ) -> None:
        """`published` gives the live figures from Redis, if they are there."""
        self.log = log
        self.collector = collector
        self._database = database
        self._published = published
        self._plans = plans
        # Their own, so that neither many reports nor a silent Kafka holds up a change of the rules.
        self._threads = ThreadPoolExecutor(4, "reports")
        self._status_turn = asyncio.Lock()

    async def report(self, by: str, first: str, end: str, timezone: str, is_csv: bool) -> bytes:
        query = ReportQuery.parse(by, first, end, timezone)

        def answer() -> bytes:
            with reading_if_any(self._database) as connection:
                rows = report(connection, query)
                simulated = any_simulated(connection, query.first, query.end)
            if is_csv:
                return as_csv(query.by, rows)
            return encode({"rows": rows, "simulated": simulated})

        return await self._read(answer)

    async def live_report(self) -> bytes:
        now, source = time.time(), b"redis"

        def from_database() -> bytes:
            with reading_if_any(self._database) as connection:
                return encode(live_rows(connection, now))

        if not (self._published and (rows := await self._published())):
            rows, source = await self._read(from_database), b"database"
        return b'{"rows":%b,"now":%.3f,"source":"%b"}' % (rows, now, source)

    async def experiment_results(self, name: str) -> bytes:
        def answer() -> bytes:
            if not (plan := self._plans().get(name)):
                raise ServiceError(Code.NOT_FOUND, f"there is no experiment {name!r}")
            return encode(live_results(plan, *read_summary(self._database, plan)))

        return await self._read(answer)

    async def status(self) -> bytes:
        async with self._status_turn:  # since each may wait for Kafka
            return await self._read(lambda: encode(status(self._database, self.log)))

    async def _read(self, work: Callable[[], _Result]) -> _Result:
        def visit() -> _Result:
            with self._database.visited():
                return work()

        return await off_loop(visit, self._threads)
