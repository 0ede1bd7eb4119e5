"""`python -m bench.learning`: what the learned lists cost to build and to serve."""

import asyncio
import random
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles

import click

from bench import public_data
from bench.measure import TINYREC, build, peak_mib, run, scratch
from bench.public_data import Event, rows_in, write_rows
from bench.servers import Server, cluster, need_wrk, serving, wrk_paths
from bench.turns import ROUTE, mean_ratio, reply

_WARMING, _WARMING_JAVA = 3, 20
_PATHS_A_TURN = 6000
_RATE, _CONNECTIONS = 500, 64
_data = click.argument(
    "data", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
)


@click.group()
def main() -> None:
    pass


@main.command()
@_data
def scale(data: Path) -> None:
    """A whole build of Amazon Beauty, and of ten copies of it with their own people and items."""
    figures = []
    for copies in 1, 10:
        with scratch() as folder:
            _load_beauty(data, folder, copies)
            seconds, summary = build(folder, "log.csv")
            figures.append((seconds, peak_mib([*TINYREC, "build", "log.csv"], folder)))
            learned = summary["lessons"]["events"]
            click.echo(f"{learned:,} events learned from: {seconds:.1f} s, {figures[-1][1]} MiB")
    time_ratio, memory_ratio = (large / small for small, large in zip(*figures, strict=True))
    click.echo(
        f"Ten times the data: {time_ratio:.1f} times the time, {memory_ratio:.1f} the memory"
    )


@main.command()
@_data
@click.option("--shop", type=click.Choice(["beauty", "retail"]), default="beauty")
@click.option("--copies", default=1, help="Of Amazon Beauty.")
@click.option("--rounds", default=15, help="Of a second for each slot.")
@click.option("--uncached", is_flag=True, help="With `--cache 0`, on a real HBase.")
def serve(data: Path, shop: str, copies: int, rounds: int, uncached: bool) -> None:
    """A `for_you` slot against a `session` slot, each with another person in every request."""
    need_wrk()
    with scratch() as folder, ExitStack() as stack:
        store = [f"--store={stack.enter_context(cluster(folder))}"] if uncached else []
        if shop == "beauty":
            users = _load_beauty(data, folder, copies)
            build(folder, "log.csv", *store)
        else:
            lines, titles, *_ = public_data.retail(data, validation=False)
            items = write_rows(folder / "items.csv", ["item", "title"], titles.items())
            run([*TINYREC, "items", "load", items], folder)
            build(folder, "--orders", write_rows(folder / "log.csv", Event._fields, lines), *store)
            users = sorted({line.user for line in lines})
        paths = {name: _paths(name, users) for name in ("for_you", "session")}
        for name in paths:
            run([*TINYREC, "slots", "set", name, f"--strategy={name}"], folder)
        with serving(folder, *store, *["--cache=0"] * uncached) as server:
            rates: dict[str, list[float]] = {name: [] for name in paths}
            for number in range(-(_WARMING_JAVA if uncached else _WARMING), rounds):
                for name in random.sample(list(paths), 2):
                    rate = _rate(folder, server, paths[name])
                    rates[name] += [rate] * (number >= 0)
            ratio = mean_ratio([ours / peer for ours, peer in zip(*rates.values(), strict=True)])
            each = ", ".join(
                f"{name} {median(own):,.0f} ({min(own):,.0f} at worst)"
                for name, own in rates.items()
            )
            click.echo(f"Requests a second: {each}, so {ratio}")
            for name, own in () if uncached else paths.items():
                waits = asyncio.run(_waits(server, list(islice(own, 30 * _RATE))))
                p50, p99 = (1000 * quantiles(waits, n=100)[n - 1] for n in (50, 99))
                click.echo(f"{name} at {_RATE} a second: p50 {p50:.1f} ms, p99 {p99:.1f} ms")


def _load_beauty(data: Path, folder: Path, copies: int) -> list[str]:
    """Write the log and load the catalog. Each copy's texts also have words of their own."""
    reviews = public_data.beauty_reviews(data)
    events = [(f"{e.user}-{n}", f"{e.item}-{n}", e.time) for n in range(copies) for e in reviews]
    write_rows(folder / "log.csv", Event._fields[:3], events)
    items = [
        (f"{row['item_id']}-{n}", re.sub(r"\w{7,}", rf"\g<0>{n}", row["title"]), row["category"])
        for row in rows_in(data / "amazon-beauty/items.csv.gz")
        for n in range(copies)
    ]
    path = write_rows(folder / "items.csv", ["item", "title", "category"], items)
    run([*TINYREC, "items", "load", path], folder)
    return sorted({user for user, _, _ in events})


def _paths(slot: str, users: list[str]) -> Iterator[str]:
    """A person who comes again asks for another length, so that no list comes from the cache."""
    for limit in cycle(range(8, 13)):
        for user in random.sample(users, len(users)):
            yield f"{ROUTE}slot={slot}&limit={limit}&userid={user}"


def _rate(folder: Path, server: Server, paths: Iterator[str]) -> float:
    if not reply(server, next(paths))["items"]:
        raise click.ClickException("a person with a history got no list")
    (file := folder / "paths").write_text("\n".join(islice(paths, _PATHS_A_TURN)))
    if (figures := wrk_paths(file, server, 1, in_order=True))["failed"]:
        raise click.ClickException(f"requests failed: {figures}")
    return figures["per_second"]


async def _waits(server: Server, paths: list[str]) -> list[float]:
    """Each request's wait from when it was due, so that a stall counts in all that it delays."""
    host, port = server.address.removeprefix("http://").split(":")
    start, waits = time.perf_counter() + 0.5, []

    async def ask_in_turn(first: int) -> None:
        reader, writer = await asyncio.open_connection(host, port)
        for number in range(first, len(paths), _CONNECTIONS):
            await asyncio.sleep((due := start + number / _RATE) - time.perf_counter())
            writer.write(f"GET {paths[number]} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
            size = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
            if not (size and b'"degraded":[]' in await reader.readexactly(int(size[1]))):
                raise click.ClickException(f"{paths[number]} failed")
            waits.append(time.perf_counter() - due)
        writer.close()

    await asyncio.gather(*map(ask_in_turn, range(_CONNECTIONS)))
    return waits


if __name__ == "__main__":
    main()
