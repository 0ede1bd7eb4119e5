"""`python -m bench.reading against|memory`: what reading files costs."""

import json
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

import click

from bench.measure import ITEMS, LINES, TINYREC, generate, peak_mib, run, scratch, warm
from bench.sales_data import Market
from bench.turns import mean_ratio

_FEED_ITEMS = 50_000
_DESCRIPTION = "A sturdy thing for the kitchen, in stoneware with a matt glaze. " * 12


@click.group()
def main() -> None:
    """Files are made in the system's temporary folder, which needs 2 GB."""


@main.command()
@click.argument("peer", type=click.Path(exists=True, dir_okay=False, resolve_path=True))
@click.option("--rounds", default=7)
@click.option("--sales", default=2_000_000)
@click.option("--only", type=click.Choice(["build", "sales"]))
def against(peer: str, rounds: int, sales: int, only: str | None) -> None:
    """This tinyrec's time over that of PEER, which is the `tinyrec` command of another checkout."""
    programs = [[peer], [*TINYREC]]
    with scratch() as folder:
        if only != "sales":
            log = generate(folder, LINES, ITEMS)
            for strategies in ("degree", "degree,session,popular"):
                steps = {f"build of {strategies}": ["build", log, f"--strategies={strategies}"]}
                _compare(folder, folder / log, programs, steps, rounds)
        if only != "build":
            Market.make(folder, sales, int(time.time()), scattered=False)
            load = ["sales", "load", "sales.csv"]
            steps = {"load": load, "load again": load, "as many more": [*load, "--id-prefix=b"]}
            _compare(folder, folder / "sales.csv", programs, steps, rounds)


def _compare(
    folder: Path, file: Path, programs: list[list[str]], steps: dict[str, list[str]], rounds: int
) -> None:
    """Turn about, so that a noisy minute slows both alike. Each turn begins with no data."""
    seconds: dict[str, list[list[float]]] = {step: [[], []] for step in steps}
    for turn in range(rounds):
        for number in (turn % 2, 1 - turn % 2):
            shutil.rmtree(folder / "tinyrec-data", ignore_errors=True)
            warm(file)
            for step, arguments in steps.items():
                seconds[step][number].append(run([*programs[number], *arguments], folder)[0])
    for step, (theirs, ours) in seconds.items():
        ratio = mean_ratio([one / other for one, other in zip(ours, theirs, strict=True)])
        click.echo(f"{step}: {min(ours):.2f} s at best, {ratio} times the peer's")


@main.command()
def memory() -> None:
    """Feeds of 100 MB and 1 GB, in which 50,000 items repeat, beside a parser that holds all."""
    shapes: dict[str, tuple[str, Callable[[dict[str, str]], str], str, str, str]] = {
        "feed.xml": (_RSS, _as_xml, "\n", "</channel></rss>", "xml.etree.ElementTree.parse"),
        "feed.json": ("[", json.dumps, ",", "]", "json.load"),
    }
    with scratch() as folder:
        for name, (start, spell, between, end, parse) in shapes.items():
            for size in (10**8, 10**9):
                with (folder / name).open("w") as file:
                    left = size - file.write(start)
                    for number in count():
                        if (
                            left := left - file.write(between * bool(number) + spell(_item(number)))
                        ) < 0:
                            break
                    file.write(end)
                whole = f"import {parse.rpartition('.')[0]}; {parse}(open({name!r}))"
                commands = {
                    "items load": [*TINYREC, "items", "load", name],
                    "rules hide": [*TINYREC, "rules", "hide", "--file", name],
                    **({parse: [sys.executable, "-c", whole]} if size == 10**8 else {}),
                }
                figures = (f"{what} {_cost(one, folder)}" for what, one in commands.items())
                click.echo(f"{name}, {size // 10**6:,} MB: {'; '.join(figures)}")
            (folder / name).unlink()


_RSS = '<rss xmlns:g="http://base.google.com/ns/1.0" version="2.0"><channel>'


def _item(number: int) -> dict[str, str]:
    name = f"SKU-{number % _FEED_ITEMS}"
    return {
        "id": name,
        "title": f"Mug {name}",
        "description": _DESCRIPTION,
        "link": f"https://shop.example/{name}",
        "image_link": f"https://shop.example/{name}.jpg",
        "price": "12.00 USD",
        "availability": "in_stock" if number % 20 else "out_of_stock",
    }


def _as_xml(item: dict[str, str]) -> str:
    return f"<item>{''.join(f'<g:{key}>{value}</g:{key}>' for key, value in item.items())}</item>"


def _cost(command: Sequence[str], folder: Path) -> str:
    shutil.rmtree(folder / "tinyrec-data", ignore_errors=True)
    started = time.perf_counter()
    peak = peak_mib(command, folder)
    return f"{peak:,} MiB in {time.perf_counter() - started:.1f} s"


if __name__ == "__main__":
    main()
