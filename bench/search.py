"""`python -m bench.search`: how soon the console's picker finds a product in a large catalog."""

import csv
import http.client
import json
import os
import random
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Sized
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median
from urllib.parse import urlencode, urlsplit

import click
import psutil

from bench.catalog import feed
from bench.measure import TINYREC, run, scratch
from bench.servers import Server, serving
from tinyrec.catalog.search import search
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.urls import parse_url

_LIMIT = 8
_SHOPS = 50
_SAMPLED = 2000
_SHORTEST_FOR_THE_PEER = 3
_PEER = "SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY rank LIMIT ?"


@click.command()
@click.option("--items", "size", default=1_000_000)
@click.option("--queries", default=30, help="Of each kind.")
@click.option("--keep", type=click.Path(path_type=Path), help="A folder to load once and reuse.")
def main(size: int, queries: int, keep: Path | None) -> None:
    """The peer is SQLite's FTS5 with trigrams, which is asked in this process, without HTTP."""
    with scratch() as temporary:
        (folder := (keep or temporary).absolute()).mkdir(exist_ok=True)
        if not (folder / "peer.db").exists():
            _load(folder, size)
        with serving(folder) as server, closing(sqlite3.connect(folder / "peer.db")) as peer:
            _measure(folder, server, peer, queries)


def _load(folder: Path, size: int) -> None:
    click.echo(f"Loading {size:,} items")
    with (folder / "feed.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            feed([(str(n % _SHOPS + 1), f"SKU-{n:07}") for n in range(size)])
        )
    run([*TINYREC, "items", "load", "feed.csv", "--attributes=margin"], folder)
    with (folder / "feed.csv").open() as file, closing(sqlite3.connect(folder / "peer.db")) as peer:
        peer.execute("CREATE VIRTUAL TABLE texts USING fts5(id, title, brand, tokenize=trigram)")
        texts = ((one["itemid"], one["title"], one["brand"]) for one in csv.DictReader(file))
        peer.executemany("INSERT INTO texts VALUES (?, ?, ?)", texts)
        peer.execute("INSERT INTO texts(texts) VALUES ('optimize')")
        peer.commit()
    os.sync()


def _queries(peer: sqlite3.Connection, count: int) -> dict[str, list[str]]:
    """They are cut from real items, so a word is drawn as often as titles have it."""
    rng, [[size]] = random.Random(0), peer.execute("SELECT max(rowid) FROM texts")
    query = "SELECT id, title FROM texts WHERE rowid = ?"
    items = [peer.execute(query, [rng.randint(1, size)]).fetchone() for _ in range(_SAMPLED)]
    words = Counter(word for _, title in items for word in title.lower().split())
    by_use, letters = [word for word, _ in words.most_common()], "abcdefghijklmnopqrstuvwxyz0"
    ids, titles = zip(*items[:count], strict=True)
    return {
        "nothing": [""] * count,
        "one letter": [letters[-n % len(letters)] for n in range(count)],
        "two letters": [title[:2] for title in titles],
        "common word": ["brand", *by_use[: count - 1]],
        "rare word": by_use[-count:],
        "several words": [" ".join(rng.sample(title.split(), 3)) for title in titles],
        "whole title": list(titles),
        "part of a word": [max(title.split(), key=len)[1:5] for title in titles],
        "id": list(ids),
        "start of an id": [itemid[: rng.randint(4, 9)] for itemid in ids],
        "no match": [f"{title.split()[0]}zq" for title in titles],
    }


def _measure(folder: Path, server: Server, peer: sqlite3.Connection, count: int) -> None:
    [mixer] = (child for child in server.process.children() if child.cmdline()[-1] == "mixer")
    token = (folder / "tinyrec-data/admin-token").read_text().strip()
    with closing(http.client.HTTPConnection(urlsplit(server.address).netloc)) as connection:

        def find(typed: str) -> list[object]:
            path = f"/admin/v1/find/items?{urlencode({'q': typed, 'limit': _LIMIT})}"
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
            return list(json.load(connection.getresponse())["items"])

        before, kinds = _memory(mixer), _queries(peer, count)
        click.echo(f"The first search of all: {_timed(partial(find, 'first'))[0]:.0f} ms")
        click.echo(f"{'ms, median and worst':22}{'tinyrec':>14}{'FTS5':>16}{'ratio':>8}")
        for kind, queries in kinds.items():
            ours, theirs = [], []
            for typed in queries:
                milliseconds, found = _timed(partial(find, typed))
                ours.append(milliseconds)
                if min(map(len, typed.split()), default=0) >= _SHORTEST_FOR_THE_PEER:
                    phrases = " ".join(f'"{word}"' for word in typed.split())
                    milliseconds, same = _timed(partial(_ask_peer, peer, phrases))
                    theirs.append(milliseconds)
                    if same != found:
                        raise click.ClickException(f"{typed!r} finds {found}, and {same} in FTS5")
            ratio = f"{median(ours) / median(theirs):8.2f}" if theirs else ""
            click.echo(f"{kind:22}{_figures(ours):>14}{_figures(theirs):>16}{ratio}")
    click.echo(f"The mixer held {before}, and now holds {_memory(mixer)}")
    with closing(Database(parse_url(f"sqlite:///{folder}/tinyrec-data/state.db"))) as database:
        for kind in "one letter", "rare word":
            milliseconds, _ = _timed(partial(search, database, kinds[kind][-1], _LIMIT))
            click.echo(f"The command's scan, for {kind}: {milliseconds:,.0f} ms")
    click.echo(f"The load average is {os.getloadavg()[0]:.1f}")


def _ask_peer(peer: sqlite3.Connection, phrases: str) -> list[object]:
    return peer.execute(_PEER, [phrases, _LIMIT]).fetchall()


def _timed(ask: Callable[[], Sized]) -> tuple[float, int]:
    """Milliseconds, and how many were found."""
    started = time.perf_counter()
    found = ask()
    return 1000 * (time.perf_counter() - started), len(found)


def _memory(process: psutil.Process) -> str:
    held = process.memory_info()
    return f"{held.rss >> 20} MiB ({held.shared >> 20} of them pages of files)"


def _figures(times: list[float]) -> str:
    return f"{median(times):.1f}, {max(times):.1f}" if times else ""


if __name__ == "__main__":
    main()
