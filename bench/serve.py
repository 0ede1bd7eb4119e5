"""`python -m bench.serve cached|session|uncached|memory`: the servers under load."""

import json
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path

import click
import psutil
import uvloop

from bench.grpc_client import call_flat_out
from bench.measure import ITEMS, LINES, UNLEARNED, build, generate, scratch, spread
from bench.servers import Server, cluster, fixed_body, need_wrk, serving
from bench.workload import Workload

_HERE = Path(__file__).absolute().parent
_SECONDS_BETWEEN_CHECKS = 0.2

_Figures = dict[str, float]


@click.group()
def main() -> None:
    """Each builds the usual day in the system's temporary folder. They need `wrk` on PATH."""
    need_wrk()


@main.command()
@click.option("--rounds", default=7)
@click.option("--workers", default=1, help="Mixer processes.")
def cached(rounds: int, workers: int) -> None:
    """With warm caches, taking turns with a Tornado handler that has a fixed body."""
    with _workload(10_000, 5_000) as load, serving(load.folder, f"--workers={workers}") as ours:
        with ThreadPoolExecutor(32) as pool:
            bodies = list(pool.map(partial(load.ask, ours.address), load.items, cycle(load.users)))
        with fixed_body(load.folder, sorted(bodies, key=len)[len(bodies) // 2]) as peer:
            ratios = []
            for _ in range(rounds):
                theirs = _show("fixed body", _wrk(load, peer.address, 64, 5, check=False))
                with _costs(ours) as figures:
                    figures |= _wrk(load, ours.address, 64, 5)
                ratios.append(figures["good_per_second"] / theirs["good_per_second"])
        click.echo(f"Ratio: {spread(ratios)}")
        for _ in range(3):
            _show("1,000 a second", _wrk(load, ours.address, 64, 20, "rate=1000"))


@main.command()
@click.option("--rounds", default=5)
def session(rounds: int) -> None:
    """Visits that never come twice, taking turns with the default request on warm caches."""
    kinds = {"3 recent": "recent=3", "8 recent": "recent=8", "user and item": "session"}
    with _workload(10_000, 5_000) as load, serving(load.folder) as ours:
        for kind in ([], *([argument] for argument in kinds.values())):
            _wrk(load, ours.address, 64, 10, *kind)
        ratios: dict[str, list[float]] = {name: [] for name in kinds}
        for _ in range(rounds):
            usual = _show("default", _wrk(load, ours.address, 64, 5))
            for name, argument in kinds.items():
                with _costs(ours, label=name) as figures:
                    figures |= _wrk(load, ours.address, 64, 5, argument)
                ratios[name].append(figures["good_per_second"] / usual["good_per_second"])
        for name, some in ratios.items():
            click.echo(f"{name}: {spread(some)} times the default")


@main.command()
@click.option("--runs", default=5)
def uncached(runs: int) -> None:
    """With `--cache 0`, on a real HBase that a minute of the same load has warmed."""
    with _workload(10_000, 5_000) as load, cluster(load.folder) as store:
        build(
            load.folder,
            *(log.name for log in load.folder.glob("*.jsonl")),
            UNLEARNED,
            f"--store={store}",
        )
        options = ("--cache=0", f"--store={store}")
        with serving(load.folder, *options) as mixer:
            _show("warming Java", _wrk(load, mixer.address, 32, 60))
            for _ in range(runs):
                with _costs(mixer, load.folder / "cluster") as figures:
                    figures |= _wrk(load, mixer.address, 32, 10)
            _show("500 a second", _wrk(load, mixer.address, 64, 20, "rate=500"))
        for name, ids in {"recall_item": load.items, "recall_user": load.users}.items():
            with serving(load.folder, name, *options) as server:
                for _ in range(runs):
                    calls = call_flat_out(name, server.address, ids, 16, 10, load.check_grpc)
                    _show(name, uvloop.run(calls))


@main.command()
@click.option("--minutes", default=10)
def memory(minutes: int) -> None:
    """Each process's resident MiB by the minute, with a new id in every request."""
    with _workload(90_000, 30_000) as load, serving(load.folder) as ours:
        for minute in range(1, minutes + 1):
            figures = _wrk(load, ours.address, 64, 60, "unseen")
            held = {p.cmdline()[-1]: p.memory_info().rss >> 20 for p in ours.process.children()}
            _show(f"minute {minute}", figures | held)


@contextmanager
def _workload(items: int, users: int) -> Iterator[Workload]:
    with scratch() as folder:
        click.echo("Making up a day and building it ...", err=True)
        build(folder, generate(folder, LINES, ITEMS), UNLEARNED)
        yield (load := Workload(folder, items, users))
        click.echo(f"{load.checked:,} answers were checked under load, and all were right.")


def _wrk(
    load: Workload, url: str, connections: int, seconds: int, *arguments: str, check: bool = True
) -> _Figures:
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", f"{_HERE}/requests.lua"]
    command += [url, "--", "items.csv", "users.txt", *arguments]
    with subprocess.Popen(command, cwd=load.folder, stdout=subprocess.PIPE) as wrk:
        while check and wrk.poll() is None:
            time.sleep(_SECONDS_BETWEEN_CHECKS)
            load.check_http(url)
        return dict(json.loads(wrk.communicate()[0].splitlines()[-1]))


@contextmanager
def _costs(
    server: Server, cluster_home: Path | None = None, label: str = "tinyrec"
) -> Iterator[_Figures]:
    """Show the figures put in the dictionary, and each process's processor time for a request."""
    processes = [(child.cmdline()[-1], child) for child in server.process.children()]
    for pid_file in cluster_home.glob("run/*.pid") if cluster_home else ():
        processes.append((pid_file.stem, psutil.Process(int(pid_file.read_text()))))
    before, started = [sum(p.cpu_times()[:2]) for _, p in processes], time.perf_counter()
    figures: _Figures = {}
    yield figures
    requests = figures["good_per_second"] * (time.perf_counter() - started)
    for (name, process), used in zip(processes, before, strict=True):
        cost = round(1e6 * (sum(process.cpu_times()[:2]) - used) / requests)
        figures[f"{name}_us"] = figures.get(f"{name}_us", 0) + cost
    _show(label, figures)


def _show(label: str, figures: _Figures) -> _Figures:
    click.echo(f"{label:15} " + "  ".join(f"{name} {value:g}" for name, value in figures.items()))
    return figures


if __name__ == "__main__":
    main()
