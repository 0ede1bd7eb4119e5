"""`python -m bench.hadoop textbook|path`: the job on real Hadoop, and from log to served."""

import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise, product
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.request import urlopen

import click

from bench.measure import ENVIRONMENT, ITEMS, LINES, TINYREC, generate, scratch, warm
from bench.servers import cluster, serving
from tinyrec_app.demo.logs import FIRST_USER

_TEXTBOOK = Path(__file__).absolute().with_name("peers") / "textbook.py"
_REDUCERS = 2
_STAGE = re.compile(r"(?:Running )?(step \d of \d|[A-Z][\w ]+) ?\.\.\.$")
_SHUFFLED = re.compile(r"Reduce shuffle bytes=(\d+)|shuffled ([\d.]+) MB")


class _Timed(NamedTuple):
    seconds: float
    stages: dict[str, float]
    shuffled_mb: list[float]

    def __str__(self) -> str:
        stages = "".join(f"\n  {seconds:7.1f} s  {name}" for name, seconds in self.stages.items())
        shuffled = " + ".join(f"{megabytes:,.0f}" for megabytes in self.shuffled_mb)
        return f"{self.seconds:.1f} s, {shuffled} MB shuffled{stages}"


@click.group()
def main() -> None:
    """Each starts a cluster of its own, with no YARN, in the system's temporary folder."""


@main.command()
@click.option("--rounds", default=3)
def textbook(rounds: int) -> None:
    """The streaming job beside a textbook mrjob job that writes the same item lists."""
    with scratch() as folder, cluster(folder):
        log = generate(folder, LINES, ITEMS)
        ours = [
            *TINYREC,
            "build",
            log,
            *_on_hadoop(_REDUCERS),
            "--output=ours",
            "--strategies=degree",
        ]
        theirs = [sys.executable, str(_TEXTBOOK), f"file://{folder / log}", "--runner=hadoop"]
        theirs += ["--no-conf", "--no-bootstrap-mrjob", f"--python-bin={sys.executable}"]
        theirs += [f"--hadoop-tmp-dir=file://{folder}/tmp", f"--output-dir=file://{folder}/theirs"]
        theirs += [f"--jobconf=mapreduce.job.reduces={_REDUCERS}"]
        ratios = []
        for _ in range(rounds):
            warm(folder / log)
            times = {"textbook": _time(theirs, folder), "tinyrec": _time(ours, folder)}
            _check_same_lists(folder / "ours", folder / "theirs")
            for name in ("ours", "theirs"):
                shutil.rmtree(folder / name)
            click.echo("\n".join(f"{name}: {timed}" for name, timed in times.items()))
            ratios.append(times["textbook"].seconds / times["tinyrec"].seconds)
        click.echo(f"{median(ratios):.1f} times as fast ({min(ratios):.1f} to {max(ratios):.1f})")


@main.command()
@click.option("--days", default=1, help="The log's length and items, in multiples of the usual.")
@click.option("--reducers", default=[_REDUCERS], multiple=True, help="Repeat it for more runs.")
@click.option("--strategies", default=["degree,session,popular"], multiple=True, help="Likewise.")
def path(days: int, reducers: tuple[int, ...], strategies: tuple[str, ...]) -> None:
    """From a log on disk to the first answer from HBase, with the servers already running."""
    with scratch() as folder, cluster(folder) as store:
        log = generate(folder, days * LINES, days * ITEMS)
        click.echo(f"{log}: {(folder / log).stat().st_size / 1e9:.2f} GB")
        for number, (count, names) in enumerate(product(reducers, strategies)):
            own_store = f"--store={store}/run{number}"
            options = [own_store, f"--strategies={names}", *_on_hadoop(count)]
            with serving(folder, own_store) as server:
                warm(folder / log)
                started = time.perf_counter()
                timed = _time([*TINYREC, "build", log, *options], folder)
                while not _recommends(server.address):
                    time.sleep(0.02)
                served = time.perf_counter() - started
            click.echo(
                f"{count} reducers, {names}: served after {served:.1f} s. The build: {timed}"
            )


def _on_hadoop(reducers: int) -> list[str]:
    return ["--runner=hadoop", f"--reducers={reducers}"]


def _recommends(url: str) -> bool:
    with suppress(HTTPError), urlopen(f"{url}/api/v1/recommend?userid={FIRST_USER}") as reply:
        return bool(json.load(reply)["items"])
    return False


def _time(command: Sequence[str], folder: Path) -> _Timed:
    """A stage lasts from the line that announces it to the next such line."""
    marks, shuffled, said = [("start", time.perf_counter())], [], []
    with subprocess.Popen(
        command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        assert process.stdout
        for line in map(bytes.decode, process.stdout):
            said.append(line)
            if match := _STAGE.match(line):
                marks.append((match[1].strip(), time.perf_counter()))
            elif match := _SHUFFLED.search(line.replace(",", "")):
                shuffled.append(int(match[1]) / 1e6 if match[1] else float(match[2]))
    if process.returncode:
        sys.exit("".join(said))
    marks.append(("end", time.perf_counter()))
    stages = {name: end - start for (name, start), (_, end) in pairwise(marks)}
    return _Timed(marks[-1][1] - marks[0][1], stages, shuffled)


def _check_same_lists(ours: Path, theirs: Path) -> None:
    def rows(folder: Path) -> Iterator[list[str]]:
        for part in folder.glob("part-*"):
            yield from (line.split("\t") for line in part.read_text().splitlines())

    expected = {
        json.loads(item): [
            f"{degree}:{other.replace(' ', ':')}" for other, degree in json.loads(top)
        ]
        for item, top in rows(theirs)
    }
    found = {" ".join(r[1].split(":")[1:]): r[2].split() for r in rows(ours) if r[0] == "items"}
    if not found or found != expected:
        sys.exit("the textbook job's lists differ from tinyrec's")


if __name__ == "__main__":
    main()
