"""`python -m bench.events`: count a backlog of events with one worker, then ask for reports."""

import secrets
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import click
import duckdb
import psutil

from bench.event_data import traffic
from bench.measure import ENVIRONMENT, TINYREC, run, scratch
from bench.sales_stream import Api
from bench.servers import serving
from tinyrec.events import raw_events
from tinyrec.events.log.addresses import open_log
from tinyrec.events.log.contract import EventLog
from tinyrec.events.log.positions import waiting
from tinyrec.events.records import records_of
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.database.versions import migrate

_HERE = Path(__file__).absolute().parent
_MONTH = 30 * 86_400
_REPORTS = {  # with the peer's GROUP BY
    "by=platform,slot,strategy": "platform, slot, strategy",
    "by=day,slot&timezone=Asia/Kolkata": "(time + 19800) // 86400, slot",
    "by=hour": "time // 3600",
    "by=hour&timezone=Asia/Kolkata": "(time + 19800) // 3600",
    "by=day,platform,slot,strategy,variant": "time // 86400, platform, slot, strategy, variant",
}


@click.command()
@click.option("--kafka", metavar="HOST:PORT", help="A new topic is made there, and left.")
@click.option("--database", "url", help="It must be empty. The default is SQLite.")
@click.option("--events", default=1_000_000, help="In each round.")
@click.option("--rounds", default=3)
def main(kafka: str | None, url: str | None, events: int, rounds: int) -> None:
    with scratch() as folder:
        url, now = url or f"sqlite:///{folder}/state.db", time.time()
        with closing(Database(parse_url(url))) as database:
            migrate(database)
            stretches = [("A month", now - _MONTH, _MONTH)]
            stretches += [("An hour", now - 3600 * (rounds - n), 3600) for n in range(rounds)]
            for seed, (name, first, seconds) in enumerate(stretches):
                topic = kafka and f"{kafka}/bench-{secrets.token_hex(4)}"
                log = open_log(database, topic)
                count = _fill(log, folder / f"{seed}.jsonl", events, first, seconds, seed)
                options = [f"--database={url}", *([f"--kafka={topic}"] if topic else [])]
                took, mib = _work(folder, options, partial(waiting, database, log))
                line = f"{name}: {count / took:,.0f} events a second, in {mib} MiB"
                if topic:
                    peer = [sys.executable, f"{_HERE}/peers/plain_consumer.py", *topic.split("/")]
                    plain, _ = run([*peer, str(count)], folder)
                    line += f". The plain consumer: {count / plain:,.0f}, so {plain / took:.2f}"
                click.echo(line)
        _reports(folder, url, now)


def _fill(log: EventLog, copy: Path, events: int, first: float, seconds: float, seed: int) -> int:
    count, made = 0, traffic(events, first, seconds, seed)
    with copy.open("wb") as file:
        while some := list(islice(made, 20_000)):
            log.append(records_of(some))
            file.write(raw_events.encode_lines(some))
            count += len(some)
        click.echo(f"{count:,} events of {file.tell() // count} bytes are in the log", err=True)
    return count


def _work(folder: Path, options: list[str], left: Callable[[], int]) -> tuple[float, int]:
    """From the start of the process until the last event is committed."""
    started, peak = time.perf_counter(), 0
    command = [*TINYREC, "events", "work", *options]
    with psutil.Popen(command, cwd=folder, env=ENVIRONMENT, stderr=subprocess.DEVNULL) as worker:
        while left():
            if worker.poll() is not None:
                sys.exit("the worker failed")
            peak = max(peak, worker.memory_info().rss)
            time.sleep(0.25)
        took = time.perf_counter() - started
        worker.terminate()
    return took, peak >> 20


def _reports(folder: Path, url: str, now: float) -> None:
    peer = duckdb.connect()
    peer.execute(
        "CREATE TABLE events AS SELECT time::BIGINT AS time, type, platform, slot, strategy, "
        f"variant, len(items) AS items FROM read_json('{folder}/*.jsonl')"
    )
    with serving(folder, "mixer", f"--database={url}") as server:
        api = Api(server.address)
        for query, groups in _REPORTS.items():
            path = f"/api/v1/reports?from={now - _MONTH:.0f}&to={now:.0f}&{query}"
            group_by = f"SELECT {groups}, type, count(*), sum(items) FROM events GROUP BY ALL"
            ours = _milliseconds(partial(api.body, path))
            theirs = _milliseconds(partial(_ask, peer, group_by))
            click.echo(
                f"{query}: {api.body(path).count(b'views'):,} rows in {median(ours):.0f} ms, at "
                f"worst {max(ours):.0f}. DuckDB: {median(theirs):.0f} ms"
            )


def _ask(peer: duckdb.DuckDBPyConnection, query: str) -> object:
    return peer.execute(query).fetchall()


def _milliseconds(call: Callable[[], object]) -> list[float]:
    times = []
    for _ in range(21):
        started = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - started))
    return times


if __name__ == "__main__":
    main()
