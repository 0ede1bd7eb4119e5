"""The routes of live evaluation."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from typing import TypeVar

from tinyrec.events import paths
from tinyrec.events.collector import Collector
from tinyrec.events.log.contract import EventLog
from tinyrec.events.reports import ReportQuery, as_csv, encode, live_rows, report
from tinyrec.events.state import reading_if_any
from tinyrec.events.status import status
from tinyrec.experiments.metrics import Plans
from tinyrec.experiments.results import live_results
from tinyrec.experiments.summaries import read_summary
from tinyrec.serving.admin_threads import off_loop
from tinyrec.serving.arguments import invalid, text_argument
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest, Response, Route, always
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import DatabaseError

_Result = TypeVar("_Result")
_CSV = {
    "Content-Type": "text/csv; charset=utf-8",
    "Content-Disposition": 'attachment; filename="tinyrec-report.csv"',
}
_SCRIPT = {"Content-Type": "text/javascript; charset=utf-8", "Cache-Control": "max-age=300"}


def routes(
    database: Database,
    log: EventLog,
    published: Callable[[], Awaitable[bytes | None]] | None,
    plans: Plans,
    collector: Collector,
) -> dict[str, Route]:
    """`published` gives the live figures from Redis, if they are there."""
    tracker = Response(files("tinyrec.events").joinpath("tracker.js").read_bytes(), headers=_SCRIPT)
    # Their own, so that neither many reports nor a silent Kafka holds up a change of the rules.
    threads = ThreadPoolExecutor(4, "reports")

    async def looking(work: Callable[[], _Result]) -> _Result:
        return await off_loop(work, DatabaseError, threads=threads)

    async def reports(http: HttpRequest) -> Response:
        by, first, end, timezone, form = (
            text_argument(http.arguments, name, 200)
            for name in ("by", "from", "to", "timezone", "format")
        )
        question = ReportQuery.parse(by, first, end, timezone)
        if form not in ("", "json", "csv"):
            raise invalid("format must be json or csv")

        def answer() -> Response:
            with database.visited(), reading_if_any(database) as connection:
                rows = report(connection, question)
            if form == "csv":
                return Response(as_csv(question.by, rows), headers=_CSV)
            return Response(encode({"rows": rows}))

        return await looking(answer)

    async def live(http: HttpRequest) -> Response:
        now, source = time.time(), b"redis"

        def from_database() -> bytes:
            with database.visited(), reading_if_any(database) as connection:
                return encode(live_rows(connection, now))

        if not (published and (rows := await published())):
            rows, source = await looking(from_database), b"database"
        return Response(b'{"rows":%b,"now":%.3f,"source":"%b"}' % (rows, now, source))

    async def experiment(http: HttpRequest) -> Response:
        name = text_argument(http.arguments, "name", 200)

        def answer() -> Response:
            with database.visited():
                if not (plan := plans().get(name)):
                    raise ServiceError(Code.NOT_FOUND, f"there is no experiment {name!r}")
                return Response(encode(live_results(plan, *read_summary(database, plan))))

        return await looking(answer)

    async def pipeline(_: HttpRequest) -> Response:
        def answer() -> Response:
            with database.visited():
                return Response(encode(status(database, log)))

        async with one_at_a_time:  # since each may wait for Kafka
            return await looking(answer)

    one_at_a_time = asyncio.Lock()
    return {
        paths.COLLECT: collector.collect,
        paths.REPORTS: reports,
        paths.LIVE: live,
        paths.EXPERIMENT: experiment,
        paths.PIPELINE: pipeline,
        paths.TRACKER: always(tracker),
    }
