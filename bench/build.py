"""`python -m bench.build peers|strategies|scale|skew`: the build's speed and memory."""

import sys
from itertools import product
from operator import truediv
from os.path import getmtime
from pathlib import Path
from statistics import median
from typing import Any

import click
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv

from bench.measure import (
    ITEMS,
    LINES,
    TINYREC,
    UNLEARNED,
    build,
    generate,
    peak_mib,
    run,
    scratch,
    spread,
    warm,
)
from hbase_schema.rows import USERS, ids_in
from hbase_schema.strategies import top_clicks
from tinyrec_app.cli.inspect import open_live

_PEER = (sys.executable, str(Path(__file__).absolute().with_name("peers") / "run.py"))
_MIDNIGHT = 1_633_046_400


@click.group()
def main() -> None:
    """Logs are made in the system's temporary folder; `scale` needs 10 GB there."""


@main.command()
@click.option("--rounds", default=7)
def peers(rounds: int) -> None:
    """The build beside two DuckDB self-joins that write the same lists."""
    with scratch() as folder:
        log = generate(folder, LINES, ITEMS)
        _, summary = build(folder, log, UNLEARNED)
        click.echo({name: summary[name] for name in ("records", "clicks", "items", "pairs")})
        commands = {name: [*_PEER, name, log] for name in ("plain", "tuned")}
        for command in commands.values():
            run(command, folder)
            _check_same_lists(folder)
        commands["tinyrec"] = [*TINYREC, "build", log, "--strategies=degree"]
        # Turn about, so that a noisy minute slows all three alike.
        times: list[dict[str, float]] = [{} for _ in range(rounds)]
        for turn, (name, command) in product(times, commands.items()):
            warm(folder / log)
            turn[name] = run(command, folder)[0]
        for name, command in commands.items():
            ratios = [turn[name] / turn["tinyrec"] for turn in times]
            click.echo(
                f"{name:8} {median(turn[name] for turn in times):6.2f} s  "
                f"{median(ratios):.2f} times tinyrec's ({min(ratios):.2f} to {max(ratios):.2f})  "
                f"{peak_mib(command, folder):,} MiB"
            )


@main.command()
@click.option("--rounds", default=7)
@click.option("--log", type=click.Path(exists=True, resolve_path=True), help="In place of the day.")
def strategies(rounds: int, log: str | None) -> None:
    """A build of every strategy, taking turns with one of the degree alone."""
    with scratch() as folder:
        log = log or generate(folder, LINES, ITEMS)
        options = {"degree": ["--strategies=degree"], "unlearned": [UNLEARNED], "all": []}
        times: dict[str, list[float]] = {name: [] for name in options}
        for _, name in product(range(rounds), options):
            times[name].append(_build_warm(folder, log, *options[name])[0])
        for name, own in times.items():
            peak = peak_mib([*TINYREC, "build", log, *options[name]], folder)
            size = max(folder.glob("tinyrec-data/*.clicks.2*"), key=getmtime).stat().st_size
            click.echo(f"{name:8} {spread(own)} s  {peak:,} MiB  {size >> 20:,} MiB stored")
        click.echo(f"Ratio: {spread(list(map(truediv, times['all'], times['degree'])))}")


@main.command()
@click.option("--rounds", default=3)
@click.option("--items", default=ITEMS, help="Products in the larger day.")
def scale(rounds: int, items: int) -> None:
    """A day ten times as long: time per pair, and memory against the limit."""
    with scratch() as folder:
        logs = [generate(folder, LINES, ITEMS), generate(folder, 10 * LINES, items)]
        turns = [[_build_warm(folder, log, UNLEARNED) for log in logs] for _ in range(rounds)]
        for index, log in enumerate(logs):
            seconds = median(turn[index][0] for turn in turns)
            click.echo(f"{log}: {seconds:.1f} s, {turns[0][index][1]['pairs']:,} pairs")
        per_pair = [[seconds / summary["pairs"] for seconds, summary in turn] for turn in turns]
        click.echo(f"time per pair: {median(large / small for small, large in per_pair):.2f} times")
        for limit in ("2GiB", "512MiB", "256MiB"):
            peak = peak_mib([*TINYREC, "build", logs[1], UNLEARNED, f"--memory={limit}"], folder)
            click.echo(f"--memory {limit}: peak {peak:,} MiB")


@main.command()
def skew() -> None:
    """Lopsided logs at two sizes, beside an even one. Linear time grows at most fourfold."""
    with scratch() as folder:
        for shape in ("even", "one hot item", "one user, ten items", "one robot"):
            times = []
            for clicks in (1_000_000, 4_000_000):
                pyarrow.csv.write_csv(_lopsided(shape, clicks), folder / "log.csv")
                times.append(median(build(folder, "log.csv", UNLEARNED)[0] for _ in range(3)))
            peak = peak_mib(
                [*TINYREC, "build", "log.csv", UNLEARNED, "--memory=512MiB", "--min-share=0"],
                folder,
            )
            click.echo(
                f"{shape:20} {times[0]:.2f} s, then {times[1]:.2f} s: "
                f"{times[1] / times[0]:.1f} times; {peak} MiB under --memory 512MiB"
            )


def _build_warm(folder: Path, log: str, *options: str) -> tuple[float, dict[str, Any]]:
    warm(folder / log)
    return build(folder, log, *options)


def _lopsided(shape: str, clicks: int) -> pa.Table:
    """Visits of four clicks on 100,000 items, bent into a shape."""
    random = np.random.default_rng(0)
    row = np.arange(clicks)
    user, item = row // 4, random.integers(ITEMS, size=clicks)
    if shape == "one hot item":
        item[::4] = 0
    elif shape == "one user, ten items":
        user, item = row * 0, item % 10
    elif shape == "one robot":
        user, item = np.where(row < 1000, user + 1, 0), row
    return pa.table({"userid": user, "itemid": item, "time": _MIDNIGHT + row * 86_400 // clicks})


def _check_same_lists(folder: Path) -> None:
    (folder / "items.csv").write_bytes(run([*TINYREC, "export"], folder)[1])
    reader = open_live(f"sqlite:///{folder}/tinyrec-data/store.db").reader
    keys = list(reader.keys(USERS))
    with (folder / "users.csv").open("w") as file:
        for key, head in zip(keys, reader.heads(USERS, keys), strict=True):
            file.writelines(f"{ids_in(key)[0]},{s},{i},{n}\n" for s, i, n in top_clicks(head))
    for table in ("items", "users"):
        ours, theirs = f"FROM '{folder}/{table}.csv'", f"FROM '{folder}/{table}.parquet'"
        differences = f"({ours} EXCEPT ALL {theirs}) UNION ALL ({theirs} EXCEPT ALL {ours}) LIMIT 1"
        if duckdb.connect().execute(differences).fetchall():
            sys.exit(f"the peer's {table} differ from tinyrec's")


if __name__ == "__main__":
    main()
