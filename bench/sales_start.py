"""`python -m bench.sales_start`: a server's start with a short and a long history of sales.

Both databases have the same listings and ten million sales a week, up to the moment they were
filled. Sales go in through the ledger's own `append`, in batches of a load's size, and the snapshot
is written as a load writes it. The sales' keys, which no start reads, are left out. So is a
catalog, which would add the same time to both.

Servers are pinned to a moment with `--now`, so kept databases give the same figures on any day, and
no run changes them.
"""

import shutil
import sqlite3
import time
from collections import defaultdict
from contextlib import closing, nullcontext
from pathlib import Path
from statistics import median
from urllib.error import HTTPError

import click
import msgspec
import numpy as np
import pyarrow as pa

from bench.measure import scratch, spread, warm
from bench.sales_data import FIRST_ITEM, ITEMS, SHOPS, Ints, popular_items
from bench.servers import serving
from bench.turns import reply
from tinyrec.readers.progress import Unwatched
from tinyrec.sales import ledger
from tinyrec.sales.staging import BATCH_ROWS
from tinyrec.sales.stored_snapshot import NAME, StoredSnapshot, most_rows_behind
from tinyrec.sales.windows import DAY, LENGTHS
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.urls import SqliteUrl
from tinyrec.storage.database.versions import migrate

_SALES_A_WEEK = 10_000_000
_SHOP = 0
_FRESH, _STALE, _NONE = "fresh snapshot", "stalest snapshot", "no snapshot"
_CASES = (_FRESH, _STALE, _NONE)


class Filled(msgspec.Struct):
    """The databases of one history, and the right answers for one shop."""

    now: int
    top: list[tuple[str, int]]
    lifetime: int
    """Of the first of those."""


@click.command()
@click.option("--sales", nargs=2, default=(10_000_000, 100_000_000), help="The two histories.")
@click.option("--keep", type=click.Path(path_type=Path), help="Fill this folder, or use it again.")
@click.option("--rounds", default=5)
@click.option("--rounds-without", default=1, help="How many of them also start with no snapshot.")
def main(sales: tuple[int, int], keep: Path | None, rounds: int, rounds_without: int) -> None:
    with nullcontext(keep.absolute()) if keep else scratch() as folder:
        filled = {count: _filled(folder / str(count), count) for count in sales}
        seconds = defaultdict[tuple[str, int], list[float]](list)
        for turn in range(rounds):
            for case in _CASES if turn < rounds_without else (_FRESH, _STALE):
                for count in sales[:: -1 if turn % 2 else 1]:
                    taken, mib = _start(_file(folder / str(count), case), filled[count])
                    seconds[case, count].append(taken)
                    click.echo(f"{count:,} sales, {case}: {taken:.2f} s, {mib} MiB", err=True)
    for case in _CASES:
        if short := seconds[case, sales[0]]:
            long = seconds[case, sales[1]]
            ratios = spread([b / a for a, b in zip(short, long, strict=True)])
            click.echo(f"{case}: {median(short):.2f} s and {median(long):.2f} s, {ratios} times")


def _file(folder: Path, case: str) -> Path:
    return folder / f"{case.split()[0]}.db"


def _filled(folder: Path, sales: int) -> Filled:
    if not (record := folder / "filled.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        record.write_bytes(msgspec.json.encode(_fill(folder, sales)))
    return msgspec.json.decode(record.read_bytes(), type=Filled)


def _fill(folder: Path, sales: int) -> Filled:
    """The stalest snapshot is taken so early that the later sales just about make it due."""
    click.echo(f"Making up {sales:,} sales ...", err=True)
    now, random = int(time.time()) // 60, np.random.default_rng(0)
    minutes = max(1, LENGTHS["week"] * sales // _SALES_A_WEEK)
    # Each sale also leaves the windows that the history is longer than.
    crossings = 1 + sum(minutes > length for length in LENGTHS.values())
    late = min(most_rows_behind(min(ITEMS, sales)) // crossings, sales // 2)
    in_day, ever = np.zeros(ITEMS, np.int64), np.zeros(ITEMS, np.int64)

    def sell(database: Database, first: int, end: int) -> int:
        """Returns the minute of the last sale."""
        for start in range(first, end, BATCH_ROWS):
            numbers = np.arange(start, min(start + BATCH_ROWS, end))
            # The first sales are one of each item, so that both histories have every listing.
            items = np.where(numbers < ITEMS, numbers, popular_items(len(numbers), random))
            when = now - (sales - 1 - numbers) * minutes // sales
            units = random.choice([1, 2, 3, -1], len(numbers), p=[0.8, 0.12, 0.05, 0.03])
            np.add.at(ever, items, units)
            np.add.at(in_day, items, units * (when > now - DAY))
            _append(database, when, items, units)
        return int(when[-1])

    with closing(Database(SqliteUrl(stale := _file(folder, _STALE)))) as database:
        migrate(database)
        then = sell(database, 0, sales - late)
        started = time.perf_counter()
        StoredSnapshot(database).renew_if_due(60 * then, Unwatched())
        click.echo(f"The first snapshot took {time.perf_counter() - started:.1f} s", err=True)
        sell(database, sales - late, sales)
        with database.reading() as connection:
            state = ledger.read_state(connection)
            newest = StoredSnapshot(database).read_at(connection, state, 60 * now, Unwatched())
    assert newest
    shutil.copy(stale, without := _file(folder, _NONE))
    with closing(sqlite3.connect(without)) as plain, plain:
        plain.execute("DELETE FROM document_parts WHERE name = ?", [NAME])
    shutil.copy(without, fresh := _file(folder, _FRESH))
    with closing(Database(SqliteUrl(fresh))) as database:
        started = time.perf_counter()
        StoredSnapshot(database).store_if_due(newest)
        click.echo(f"A mixer's storing took {time.perf_counter() - started:.1f} s", err=True)
    best = sorted(range(_SHOP, ITEMS, SHOPS), key=lambda item: (-in_day[item], item))[:10]
    top = [(str(FIRST_ITEM + item), int(in_day[item])) for item in best if in_day[item] > 0]
    return Filled(60 * now, top, int(ever[best[0]]))


def _append(database: Database, minutes: Ints, items: Ints, units: Ints) -> None:
    shops, itemids = (
        pa.array(ids).cast(pa.string()) for ids in (items % SHOPS, FIRST_ITEM + items)
    )
    rows = pa.table({"minute": minutes, "shop": shops, "item": itemids, "quantity": units})
    with database.writing() as connection:
        ledger.append(connection, ledger.read_state(connection, lock=True), rows, 0, 0)


def _start(file: Path, filled: Filled) -> tuple[float, int]:
    """The seconds from the launch of `serve` to its first rank, and the mixer's memory then."""
    warm(file)
    started = time.perf_counter()
    with serving(file.parent, f"--database=sqlite:///{file}", f"--now={filled.now}") as server:
        while True:
            try:
                top = reply(server, f"/api/v1/shops/{_SHOP}/top?limit=10")["items"]
                break
            except HTTPError as error:
                if error.code != 503:
                    raise
                time.sleep(0.02)
        seconds = time.perf_counter() - started
        assert [(one["itemid"], one["sold"]) for one in top] == filled.top, top
        sold = reply(server, f"/api/v1/items/{filled.top[0][0]}/sales")
        assert sold["lifetime"] == filled.lifetime, sold
        [mixer] = [child for child in server.process.children() if child.cmdline()[-1] == "mixer"]
        return seconds, mixer.memory_info().rss >> 20


if __name__ == "__main__":
    main()
