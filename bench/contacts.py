"""`python -m bench.contacts etl|celebrity|serve`: the contact job, and /q2 under load."""

import json
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from statistics import mean, median
from urllib.parse import urlencode

import click

from bench.measure import TINYREC, peak_mib, run, scratch, spread, warm
from bench.servers import Server, cluster, fixed_body, need_wrk, serving, wrk_paths
from hbase_schema.contacts import CONTACTS, FORMAT, PAGES
from hbase_schema.rows import ids_in
from tinyrec.storage.stores.live_generation import LiveGeneration
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.demo.products import AISLES

_HERE = Path(__file__).absolute().parent
_BUILD = (*TINYREC, "contacts", "build", "tweets.jsonl")
_WARM_USERS = 20_000
_PATHS = 200_000

_tweets_option = click.option("--tweets", default=1_000_000)


@click.group()
def main() -> None:
    """Each makes up its tweets in the system's temporary folder, at 3.6 GB for a million."""


@main.command()
@_tweets_option
@click.option("--rounds", default=7)
def etl(tweets: int, rounds: int) -> None:
    """A build into SQLite, taking turns with two parsers that keep nothing."""
    parse = [sys.executable, str(_HERE / "peers/parse_tweets.py")]
    commands = {name: [*parse, name, "tweets.jsonl"] for name in ("duckdb", "msgspec")}
    commands["tinyrec"] = list(_BUILD)
    with scratch() as folder:
        _generate(folder, tweets)
        click.echo(run(_BUILD, folder)[1].decode())
        seconds: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(rounds):
            for name, command in commands.items():
                warm(folder / "tweets.jsonl")
                seconds[name].append(run(command, folder)[0])
        ours = seconds.pop("tinyrec")
        click.echo(f"tinyrec  {median(ours):5.1f} s")
        for name, times in seconds.items():
            ratios = [own / theirs for own, theirs in zip(ours, times, strict=True)]
            click.echo(f"{name:8} {median(times):5.1f} s, and tinyrec takes {spread(ratios)} times")
        for memory in ("2GiB", "512MiB", "256MiB"):
            peak = peak_mib([*_BUILD, f"--memory={memory}"], folder)
            click.echo(f"Peak under --memory {memory}: {peak} MiB")


@main.command()
@click.option("--fans", default=1_000_000)
def celebrity(fans: int) -> None:
    """Every tweet is a retweet of one user, beside as many that are spread evenly."""
    for shape, stars in {"even": fans // 2, "celebrity": 1}.items():
        with scratch() as folder:
            _write_fans(folder / "tweets.jsonl", fans, stars)
            seconds = median(run(_BUILD, folder)[0] for _ in range(3))
            click.echo(f"{shape}: {seconds:.1f} s, peak {peak_mib(_BUILD, folder)} MiB")
            if stars == 1:
                with serving(folder) as server:
                    _ask_beside_the_star(server)


@main.command()
@_tweets_option
@click.option("--store", default="sqlite:///store.db", help="A URL, or hbase to start a cluster.")
@click.option("--rounds", default=5)
def serve(tweets: int, store: str, rounds: int) -> None:
    """/q2 with a warm cache and with none, taking turns with a handler that has a fixed body."""
    need_wrk()
    with scratch() as folder, ExitStack() as stack:
        _generate(folder, tweets)
        store = store.replace("sqlite:///store.db", f"sqlite:///{folder}/store.db")
        store = stack.enter_context(cluster(folder)) if store == "hbase" else store
        click.echo(f"Built in {run([*_BUILD, f'--store={store}'], folder)[0]:.1f} s")
        (folder / "tweets.jsonl").unlink()
        reader = LiveGeneration(open_store(store), CONTACTS, FORMAT).refresh().snapshot.reader
        users = sorted({int(ids_in(key)[0]) for key in reader.keys(PAGES)})
        some = random.Random(0).sample(users, min(_WARM_USERS, len(users)))
        for cache, asked in [("64MiB", some), ("0", users)]:
            options = (f"--store={store}", f"--cache={cache}", "--workers=2")
            with serving(folder, *options) as server:
                click.echo(f"--cache {cache}, {len(asked):,} users")
                _take_turns(folder, server, _paths(asked), rounds)


def _generate(folder: Path, tweets: int) -> None:
    click.echo("Making up tweets ...", err=True)
    run([*TINYREC, "contacts", "generate", "tweets.jsonl", f"--tweets={tweets}"], folder)
    os.sync()  # or the first runs would compete with the file being written back


def _write_fans(path: Path, fans: int, stars: int) -> None:
    """Star 0 has used 1,000 hashtags, and each fan uses one of them."""

    def line(number: int, hashtags: range, **more: object) -> str:
        user = {"id": number, "screen_name": f"user{number}", "description": "about " * 15}
        entities = {"hashtags": [{"text": f"tag{hashtag}"} for hashtag in hashtags]}
        tweet = {"id": number, "created_at": "Fri Mar 14 12:00:00 +0000 2025", "lang": "en"}
        return json.dumps(
            tweet | {"text": "so good " * 15, "user": user, "entities": entities} | more
        )

    with path.open("w") as file:
        print(line(0, range(1000)), file=file)
        for fan in range(stars, stars + fans):
            star = {
                "user": {"id": fan % stars, "screen_name": "star", "description": "about " * 15}
            }
            print(line(fan, range(fan % 1000, fan % 1000 + 1), retweeted_status=star), file=file)
    os.sync()


def _ask_beside_the_star(server: Server) -> None:
    def timed(user: int) -> tuple[float, int]:
        started = time.perf_counter()
        body = _get(server, f"/q2?user_id={user}&type=both&phrase=good&hashtag=tag7")
        return time.perf_counter() - started, len(body)

    with ThreadPoolExecutor(1) as pool:
        star, others = pool.submit(timed, 0), list[float]()
        while not star.done():
            others.append(timed(len(others) + 1)[0])
    seconds, size = star.result()
    click.echo(f"The star's reply: {size / 1e6:.0f} MB in {seconds:.1f} s")
    click.echo(
        f"{len(others):,} others meanwhile: {1000 * median(others):.0f} ms at the median, "
        f"{1000 * max(others):.0f} at most"
    )


def _paths(users: list[int]) -> list[str]:
    rng, names = random.Random(0), [name for aisle in AISLES for name in aisle]
    phrases = ["the", "a", "haha", "really good", "😀", *(name.replace("-", " ") for name in names)]
    queries = (
        {
            "user_id": rng.choice(users),
            "type": rng.choice(["reply", "retweet", "both"]),
            "phrase": rng.choice(phrases),
            "hashtag": rng.choice(names).replace("-", "").title(),
        }
        for _ in range(_PATHS)
    )
    return [f"/q2?{urlencode(query)}" for query in queries]


def _get(server: Server, path: str) -> bytes:
    connection = HTTPConnection(server.address.removeprefix("http://"))
    connection.request("GET", path)
    response = connection.getresponse()
    body = response.read()
    connection.close()
    if response.status != 200 or body.endswith(b"\nINVALID"):
        sys.exit(f"{path}: {response.status} {body!r}")
    return body


def _take_turns(folder: Path, server: Server, paths: list[str], rounds: int) -> None:
    (listed := folder / "paths.txt").write_text("\n".join(paths))
    wrk_paths(listed, server, 30)  # fills the caches, and lets Java compile
    bodies = sorted((_get(server, path) for path in paths[:2000]), key=len)
    with fixed_body(folder, body := bodies[len(bodies) // 2]) as peer:
        turns = [(wrk_paths(listed, peer, 5), wrk_paths(listed, server, 5)) for _ in range(rounds)]
    fixed, ours = (median(turn[side]["per_second"] for turn in turns) for side in (0, 1))
    click.echo(
        f"  {ours:,.0f} a second, and {min(b['per_second'] for _, b in turns):,.0f} at worst, "
        f"against {fixed:,.0f}: "
        f"{spread([b['per_second'] / a['per_second'] for a, b in turns])} times. "
        f"p99 {median(b['p99_ms'] for _, b in turns):.0f} ms, "
        f"{sum(b['failed'] for _, b in turns):.0f} failed. "
        f"Replies of {len(body)} bytes at the median and {mean(map(len, bodies)):.0f} on average"
    )


if __name__ == "__main__":
    main()
