"""`python -m bench.people`: what histories cost a worker and a slot, and a rebuild under load."""

import json
import random
import re
import secrets
import shlex
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from statistics import median
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import click

from bench.event_data import traffic
from bench.measure import TINYREC, UNLEARNED, build, run, scratch, spread
from bench.servers import Server, need_wrk, serving, wrk_paths
from bench.turns import ROUTE, mean_ratio, reply
from hbase_schema.rows import CLICKS, VISITOR_PREFIX
from tinyrec.events.log.addresses import open_log
from tinyrec.events.records import records_of
from tinyrec.ids import Item
from tinyrec.people.history import Person, visit_in
from tinyrec.people.stored_history import read_tracked
from tinyrec.readers.events import Event, EventItem
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.urls import SqliteUrl
from tinyrec.storage.stores.urls import open_store

_STATE = "tinyrec-data/state.db"
_EVENTS_A_PERSON = 4
_EVENTS_A_ROUND = 200_000
_REGULARS, _REGULARS_VIEWS, _REGULARS_ORDERS = 10_000, 60, 4
_PATHS = 4_000
_WARMING = 3


@click.group()
def main() -> None:
    pass


@main.command()
@click.option("--kafka", metavar="HOST:PORT", help="A new topic is made there, and left.")
@click.option("--rounds", default=100)
def delay(kafka: str | None, rounds: int) -> None:
    """From sending a view to one mixer until another lists it for that visitor."""
    options = [f"--kafka={kafka}/bench-{secrets.token_hex(4)}"] if kafka else []
    with scratch() as folder, serving(folder, *options) as one, serving(folder, *options) as other:
        seconds = []
        for visitor in map(str, range(_WARMING + rounds)):
            time.sleep(random.random() / 2)
            started = time.perf_counter()
            _view(one, visitor)
            while not reply(other, f"{ROUTE}strategy=recently_viewed&visitorid={visitor}")["items"]:
                time.sleep(0.01)
            seconds.append(time.perf_counter() - started)
        click.echo(f"{spread(seconds[_WARMING:])} s")


def _view(server: Server, visitor: str) -> None:
    view = json.dumps({"type": "view", "visitorid": visitor, "shopid": "1", "itemid": "1"})
    urlopen(Request(f"{server.address}/api/v1/events", view.encode()), timeout=30).close()


@main.command()
@click.option("--people", default=100_000)
@click.option("--rounds", default=10, help="Of a second for each kind of request.")
@click.option("--other", metavar="COMMAND", help="The `tinyrec` of a checkout without histories.")
def load(people: int, rounds: int, other: str | None) -> None:
    """A worker's rate, a slot's rate, and a rebuild while requests come."""
    need_wrk()
    with scratch() as folder:
        workers = {"ours": TINYREC} | ({"other": tuple(shlex.split(other))} if other else {})
        for name, command in workers.items():
            (folder / name).mkdir()
            run([*command, "events", "configure", "--keep-days=90"], folder / name)
        now = time.time()
        month = traffic(_EVENTS_A_PERSON * people, now - 30 * 86_400, 29 * 86_400, 0, people)
        click.echo(f"A month: {_count(folder, workers, month)}")
        for seed in 1, 2, 3:
            hour = traffic(_EVENTS_A_ROUND, now - 3600 * (4 - seed), 3600, seed, people)
            click.echo(f"An hour: {_count(folder, workers, hour)}")
        _count(folder, {"ours": TINYREC}, _regulars(now))
        _serve(folder / "ours", rounds)


def _count(folder: Path, workers: dict[str, tuple[str, ...]], events: Iterable[Event]) -> str:
    """Each worker counts the same backlog into its own SQLite database."""
    count, events = 0, iter(events)
    with closing(Database(SqliteUrl(folder / "ours" / _STATE))) as database:
        while some := list(islice(events, 20_000)):
            open_log(database, None).append(records_of(some))
            count += len(some)
    if "other" in workers:
        with closing(sqlite3.connect(folder / "other" / _STATE)) as copy, copy:
            copy.execute("ATTACH ? AS ours", [str(folder / "ours" / _STATE)])
            for table in "event_log", "event_log_ends":
                copy.execute(f"REPLACE INTO main.{table} SELECT * FROM ours.{table}")
    rates = {
        name: count / run([*command, "events", "work", "--once"], folder / name)[0]
        for name, command in workers.items()
    }
    ratio = f", so {rates['ours'] / rates['other']:.2f}" if "other" in rates else ""
    return ", ".join(f"{name} {rate:,.0f} events a second" for name, rate in rates.items()) + ratio


def _regulars(now: float) -> Iterator[Event]:
    """Customers with two browsers, more views than a visit holds, and some small orders."""
    pick = random.Random(0)
    items = [EventItem(str(10**9 + 7919 * n), str(n % 500)) for n in range(5000)]
    for person in range(_REGULARS):
        userid = f"regular-{person}"
        for n in range(_REGULARS_VIEWS):
            name, who = f"{userid}-{n}", (userid * bool(n % 5), f"{userid}-{n % 2}")
            yield Event(name, now - 86_400 + 60 * n, "view", *who, items=(pick.choice(items),))
        for n in range(_REGULARS_ORDERS):
            name, lines = f"{userid}-order-{n}", tuple(pick.sample(items, 3))
            yield Event(name, now - 86_400 * (n + 2), "order", userid, order_id=name, items=lines)


def _serve(folder: Path, rounds: int) -> None:
    seconds, summary = build(folder, UNLEARNED)
    click.echo(f"A build of {summary['records']:,} stored events and lines: {seconds:.1f} s")
    run([*TINYREC, "slots", "set", "next", "--strategy=session"], folder)
    with closing(sqlite3.connect(folder / _STATE)) as connection:
        names = [
            name.decode() for (name,) in connection.execute("SELECT person FROM people_history")
        ]
    regulars = [name for name in names if name.startswith("regular-")]
    crowds = {"Anyone": [name for name in names if "regular-" not in name], "Regulars": regulars}
    with serving(folder, "--rebuild-every=never") as server:
        for title, crowd in crowds.items():
            turns = [_turn(folder, server, crowd) for _ in range(_WARMING + rounds)][_WARMING:]
            own, given = (median(rates) for rates in zip(*turns, strict=True))
            ratio = mean_ratio([history / recent for history, recent in turns])
            click.echo(
                f"{title}: {own:,.0f} a second with history, {given:,.0f} with recent, so {ratio}"
            )
        click.echo(f"Replies without history: {_degraded(server):,.0f}")
    _rebuild_under_load(folder, crowds["Anyone"])


def _requests(folder: Path, crowd: Sequence[str]) -> dict[str, Path]:
    """Paths that name some people, and paths that give the same visits as `recent`."""
    people = [
        Person("", name) if name.startswith(VISITOR_PREFIX) else Person(name)
        for name in random.sample(crowd, min(_PATHS, len(crowd)))
    ]
    with closing(Database(SqliteUrl(folder / _STATE))) as database, database.reading() as reading:
        visits = [visit_in(tracked.history({})) for tracked in read_tracked(reading, people)]
    queries: dict[str, list[list[tuple[str, str]]]] = {"history": [], "recent": []}
    for (userid, visitor), visit in zip(people, visits, strict=True):
        if visit:
            who = ("userid", userid) if userid else ("visitorid", visitor[len(VISITOR_PREFIX) :])
            queries["history"].append([who])
            queries["recent"].append([("recent", str(Item(a.shopid, a.itemid))) for a in visit])
    for (kind, own), limit in zip(queries.items(), random.sample([9, 10], 2), strict=True):
        # Another limit is another list, so neither kind finds the other's in the cache.
        paths = (f"{ROUTE}slot=next&limit={limit}&{urlencode(query)}" for query in own)
        (folder / kind).write_text("\n".join(paths))
    return {kind: folder / kind for kind in queries}


def _turn(folder: Path, server: Server, crowd: Sequence[str]) -> tuple[float, float]:
    """Each kind has its own draw of people, or the second would find its items' rows cached."""
    runs = {}
    for kind in random.sample(["history", "recent"], 2):
        paths = _requests(folder, crowd)[kind]
        if not reply(server, paths.read_text().partition("\n")[0])["items"]:
            raise click.ClickException("a person with a history got no list")
        runs[kind] = wrk_paths(paths, server, 1)
    if any(figures["failed"] for figures in runs.values()):
        raise click.ClickException(f"requests failed: {runs}")
    return runs["history"]["per_second"], runs["recent"]["per_second"]


def _rebuild_under_load(folder: Path, crowd: Sequence[str]) -> None:
    store, paths = open_store(f"sqlite:///{folder}/tinyrec-data/store.db"), _requests(folder, crowd)
    first, runs = store.catalog(CLICKS).live_id, []
    with serving(folder, "--rebuild-every=1s") as server:
        _view(server, "new")
        while (catalog := store.catalog(CLICKS)).live_id == first:
            if catalog.has_failed_refresh:
                raise click.ClickException(str(catalog.refresh))
            runs.append(wrk_paths(paths["history"], server, 2))
        runs.append(wrk_paths(paths["history"], server, 5))  # while the servers move to it
        failed, rate = sum(one["failed"] for one in runs), median(r["per_second"] for r in runs)
        click.echo(
            f"A rebuild under full load: {2 * len(runs) - 2} s, at {rate:,.0f} requests a second. "
            f"Failed: {failed:,.0f}. Without history: {_degraded(server):,.0f}"
        )


def _degraded(server: Server) -> float:
    with urlopen(f"{server.address}/metrics", timeout=30) as response:
        counts = re.findall(rb"^tinyrec_degraded_replies_total\S* (\S+)", response.read(), re.M)
    return sum(map(float, counts))


if __name__ == "__main__":
    main()
