"""`python -m bench.catalog`: what a large catalog costs to load, hold, change and filter."""

import csv
import json
import random
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import click
import numpy as np
import psutil

from bench.measure import ITEMS, LINES, TINYREC, UNLEARNED, build, generate, run, scratch
from bench.servers import Server, need_wrk, serving, wrk_paths
from bench.turns import ROUTE, mean_ratio, reply
from hbase_schema import rows
from tinyrec.catalog.disk_copy import CatalogCopy
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.urls import parse_url
from tinyrec_app.cli.inspect import open_live

Name = tuple[str, ...]
"""Shop and item."""

_SLOTS = {
    "no filter": [],
    "a filter that half pass": ["--filter=price < 50 AND brand != 'Brand 1'"],
    "a filter by its price": ["--filter=price < 2 * item.price"],
    "a filter to its category": ["--filter=category = item.category"],
    "a filter that 2% pass": ["--filter=price < 2"],
    "a cap": ["--cap=2:brand"],
    "a boost": ["--boost=1.5:price > 50"],
    "similar": ["--strategy=similar"],
}
_WORDS, _CATEGORIES, _BRANDS = 200_000, 3000, 5000
_CHANGES = 60


@click.command()
@click.option("--items", "sizes", default=[100_000, 1_000_000], multiple=True, help="Repeatable.")
@click.option("--rounds", default=15, help="Of a second for each slot, since the machine drifts.")
def main(sizes: list[int], rounds: int) -> None:
    """It has the standard day's items and more. A tenth are sold out, and a third grouped."""
    need_wrk()
    with scratch() as day:
        build(day, generate(day, LINES, ITEMS), UNLEARNED)
        reader = open_live(f"sqlite:///{day}/tinyrec-data/store.db").reader
        clicked = [tuple(rows.ids_in(key)) for key in reader.keys(rows.ITEMS)]
        for size in sizes:
            with scratch() as folder:
                shutil.copytree(day / "tinyrec-data", folder / "tinyrec-data")
                click.echo(f"{size:,} items")
                _measure(folder, clicked, size, rounds)


def _measure(folder: Path, clicked: list[Name], size: int, rounds: int) -> None:
    names = clicked + [(clicked[n % len(clicked)][0], f"x{n}") for n in range(size - len(clicked))]
    with (folder / "feed.csv").open("w", newline="") as file:
        csv.writer(file).writerows(feed(names))
    load = [*TINYREC, "items", "load", "feed.csv", "--attributes=margin"]
    with serving(folder) as server, serving(folder) as other:
        _say("feed", f"{(folder / 'feed.csv').stat().st_size / size:.0f} bytes an item")
        run([*TINYREC, "slots", "set", "first"], folder)  # so that the mixers have a copy
        time.sleep(2)
        _say("load and index", f"{run(load, folder)[0]:.1f} s")
        _say("served after", f"{_wait(lambda: _has_details(server) and _has_details(other)):.2f} s")
        _say("load again", f"{run(load, folder)[0]:.1f} s")
        _stock_changes(server, other)
        for number, options in enumerate(_SLOTS.values()):
            run([*TINYREC, "slots", "set", f"s{number}", "--fill", *options], folder)
        time.sleep(1)
        _rates(folder, server, clicked, rounds)
        for some in (random.sample(names, 10_000) for _ in range(3)):
            _put(server, [{"shop": shop, "item": item, "stock": 7} for shop, item in some])
        [mixer] = (child for child in server.process.children() if child.cmdline()[-1] == "mixer")
        _say("mixer", f"{mixer.memory_info().rss >> 20} MiB, and {_peak_mib(mixer)} at its peak")
    url = parse_url(f"sqlite:///{folder}/tinyrec-data/state.db")
    with closing(Database(url)) as database:
        started, copy = time.perf_counter(), CatalogCopy(url, f"{folder}/again")
        copy.reindex(database)
        _say("index alone", f"{time.perf_counter() - started:.1f} s")
    _say("index file", f"{sum(p.stat().st_size for p in copy.folder.iterdir()) >> 20} MiB")


def feed(names: list[Name]) -> Iterator[list[object]]:
    """Words follow Zipf's law, and each category has words of its own."""
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z"), (_WORDS, 9), np.uint8)
    words = [bytes(own[: 3 + n % 7]).decode() for n, own in enumerate(letters)]
    fields = "title description picture link brand category tags group price stock margin"
    yield ["shopid", "itemid", *fields.split()]
    for number, (shop, item) in enumerate(names):
        category, drawn = int(_CATEGORIES * rng.random() ** 2), _WORDS ** rng.random(42) - 1
        drawn[::3] += category * 61
        text = [words[n] for n in (drawn.astype(int) % _WORDS).tolist()]
        yield [
            *(shop, item, " ".join(text[:9]).capitalize(), " ".join(text[9:39])),
            *(f"https://cdn.shop.example/{item}.jpg", f"/products/{item}"),
            f"Brand {int(_BRANDS * rng.random() ** 3)}",
            f"Top {category % 20} > Middle {category % 300} > Leaf {category}",
            ",".join(text[39:]),
            f"g{number // 9}" if number % 3 == 0 else "",
            *(round(100 * rng.random(), 2), int(10 * rng.random()), round(rng.random(), 2)),
        ]


def _stock_changes(server: Server, other: Server) -> None:
    """Each is of the most popular item, so that it shows."""
    path = f"{ROUTE}strategy=popular&limit=1"
    [top], calls, delays = reply(server, path)["items"], [], []
    for stock in [0, 5] * (_CHANGES // 2):
        started = time.perf_counter()
        _put(server, [{"shop": top["shopid"], "item": top["itemid"], "stock": stock}])
        calls.append(time.perf_counter() - started)
        while (reply(other, path)["items"] == [top]) != bool(stock):
            time.sleep(0.005)
        delays.append(time.perf_counter() - started)
        time.sleep(random.random() / 4)
    _say("one stock change", f"{1000 * median(calls):.1f} ms")
    _say("on another mixer", f"{median(delays):.2f} s, and {max(delays):.2f} at most")


def _rates(folder: Path, server: Server, clicked: list[Name], rounds: int) -> None:
    rates: dict[str, list[float]] = {name: [] for name in _SLOTS}
    for number in range(len(_SLOTS)):
        queries = (urlencode({"slot": f"s{number}", "shopid": s, "itemid": i}) for s, i in clicked)
        (folder / f"paths-{number}").write_text("\n".join(ROUTE + query for query in queries))
    for turn in range(-3, rounds):
        for number, name in random.sample(list(enumerate(_SLOTS)), len(_SLOTS)):
            if (figures := wrk_paths(folder / f"paths-{number}", server, 1))["failed"]:
                raise click.ClickException(f"{name}: requests failed: {figures}")
            rates[name] += [figures["per_second"]] * (turn >= 0)
    for name, own in rates.items():
        ratios = [a / b for a, b in zip(own, rates["no filter"], strict=True)]
        _say(name, f"{median(own):,.0f} a second, {mean_ratio(ratios)}")


def _has_details(server: Server) -> bool:
    return bool(reply(server, f"{ROUTE}strategy=popular&details=true")["items"][0]["title"])


def _put(server: Server, records: list[dict[str, object]]) -> None:
    body = json.dumps(records).encode()
    urlopen(Request(f"{server.address}/api/v1/items", body, method="PUT"), timeout=60).close()


def _wait(condition: Callable[[], bool]) -> float:
    started = time.perf_counter()
    while not condition():
        time.sleep(0.02)
    return time.perf_counter() - started


def _peak_mib(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) >> 10


def _say(what: str, figure: str) -> None:
    click.echo(f"  {what:26}{figure}")


if __name__ == "__main__":
    main()
