"""Run the demo's shop for a long time, with feeds, rebuilds and kills, and check all its counts.

Processes are killed in the first quarter only, since a new process would hide a leak. The second
quarter warms the last ones up, and their memory is judged in the second half.
"""

import csv
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from decimal import Decimal
from pathlib import Path
from random import Random
from typing import Any

import click
import psutil

from bench.measure import scratch
from bench.soak_checks import CHECKS, check_served_catalog, settled
from bench.soak_memory import Growth, Usage
from bench.soak_shop import ITEMS, LONGEST_WAIT_SECONDS, SERVERS, Shop, SoakError, wait_for
from bench.soak_tally import FIGURES, Product, Tally
from tinyrec_app.demo.shoppers import LiveShoppers, on_sale

VICTIMS = (*SERVERS, "follower", "rebuild")
LONG_LIVED = ("serve", *SERVERS, "follower")

_REBUILD_SECONDS = 45
_MEAN_SECONDS_BETWEEN_KILLS = 8
_SECONDS_AT_WORK = {"mixer": 0.008, "events": 0.1, "rebuild": 8}
"""A kill comes within so long of a batch of events, or of the rebuild's start."""
_WARMING_REBUILDS = 2
"""A recall service holds the models of two generations."""
_SAMPLE_SECONDS = 2
_PROGRESS_SECONDS = 30
_CATCH_UP_SECONDS = 120
_SHARE_SENT_TWICE = 0.05
_MOST_FAILED_SHARE = 0.01
_FAULTS_SHOWN = 10


class Soak:
    """Shoppers, the catalog's changes, the kills and the sampling each have a thread."""

    def __init__(self, shop: Shop, tally: Tally, seconds: float, shoppers: int, seed: int) -> None:
        self._shop, self._tally = shop, tally
        self._seconds, self._shoppers, self._seed = seconds, shoppers, seed
        self._stop, self._is_sending = threading.Event(), threading.Event()
        self._began = time.monotonic()
        self._judged_from = float("inf")
        self._feeds = 0
        self._kills = Counter[str]()
        self._pages: list[tuple[float, bool]] = []
        """When each was asked for, and whether all its lists came whole."""
        self._rebuilds: dict[str, tuple[float, dict[str, Any]]] = {}
        """By its start: when it was first seen to have ended, and how."""
        self._samples: dict[str, list[tuple[float, int, Usage]]] = defaultdict(list)
        """By process: the time, its id and what it held."""

    def run(self) -> None:
        jobs: list[Callable[[Random], None]]
        jobs = [self._shop_on, self._change_catalog, self._kill_and_time]
        with ThreadPoolExecutor(len(jobs) + 1) as pool:
            running = [pool.submit(job, Random(f"{self._seed} {job.__name__}")) for job in jobs]
            running.append(pool.submit(self._watch))
            try:
                while not self._stop.is_set():
                    ended, _ = wait(running, _PROGRESS_SECONDS, FIRST_EXCEPTION)
                    for job in ended:
                        job.result()
                    click.echo(self._progress(), err=True)
            finally:
                self._stop.set()
        for job in running:
            job.result()

    def _now(self) -> float:
        return time.monotonic() - self._began

    def _shop_on(self, random: Random) -> None:
        shoppers = LiveShoppers(self._ask, on_sale(ITEMS, seed=0), self._shoppers, random)
        while not self._stop.wait(0.5):
            if due := shoppers.due_events():
                self._is_sending.set()
                self._shop.call("POST", "/api/v1/events", due)
                self._tally.events += due
                if random.random() < _SHARE_SENT_TWICE:  # as if the reply had been lost
                    self._shop.call("POST", "/api/v1/events", due)

    def _ask(self, target: str, body: object) -> dict[str, Any]:
        """A page does without the lists that fail."""
        reply: dict[str, Any] = self._shop.call_once("POST", target, body) or {}
        lists = reply["slots"].values() if "slots" in reply else [reply]
        is_whole = all("items" in one and not one.get("degraded") for one in lists)
        self._pages.append((self._now(), is_whole))
        return reply

    def _change_catalog(self, random: Random) -> None:
        """Stock changes while a feed is read. Each round is checked, or the next would hide it."""
        products = self._tally.products
        while not self._stop.is_set():
            known = list(products)
            self._change_feed(random)
            for _ in range(10):
                counts = {key: random.randrange(12) for key in random.sample(known, 20)}
                body = [{"shop": s, "item": i, "stock": count} for (s, i), count in counts.items()]
                self._shop.call("PUT", "/api/v1/items", body)
                for key, count in counts.items():
                    products[key].stock = count
                self._stop.wait(1.5)
            if faults := settled(check_served_catalog, self._shop, self._tally, _CATCH_UP_SECONDS):
                raise SoakError("\n".join(_first_few(faults)))
            self._feeds += 1

    def _change_feed(self, random: Random) -> None:
        """Prices and titles change, some items leave, some return, and one is new."""
        products = self._tally.products
        every = list(products.values())
        for product in random.sample(every, 100):
            product.row["price"] = str(Decimal(random.randrange(500, 12_000)) / 100)
        for product in random.sample(every, 20):
            product.row["title"] = f"{product.row['title'].partition(' (')[0]} ({self._feeds})"
        for product in every:
            product.is_in_feed = random.random() < (0.99 if product.is_in_feed else 0.3)
        model = random.choice(every).row
        itemid = f"{model['itemid'].rpartition('-')[0]}-new{self._feeds}"
        row = model | {"itemid": itemid, "group": "", "added": str(int(time.time()))}
        products[row["shopid"], itemid] = Product(row, stock=5)
        self._shop.call(
            "PUT", "/api/v1/items", [{"shop": row["shopid"], "item": itemid, "stock": 5}]
        )
        self._shop.publish_feed(self._tally)

    def _kill_and_time(self, random: Random) -> None:
        """Kill every kind at least once, and then leave the rest of the run in peace."""
        victims: list[str] = []
        while self._now() < self._seconds / 4 or len(self._kills) < len(VICTIMS):
            if self._stop.wait(random.uniform(0, 2 * _MEAN_SECONDS_BETWEEN_KILLS)):
                return
            victims = victims or random.sample(VICTIMS, len(VICTIMS))
            self._kill(victims.pop(), random)
        calm = self._now()
        self._stop.wait(self._seconds / 4)
        latest = self._now() + LONGEST_WAIT_SECONDS
        while self._built_since(calm) < _WARMING_REBUILDS and self._now() < latest:
            if self._stop.wait(1):
                return
        self._judged_from = self._now()
        self._stop.wait(self._seconds / 2)
        self._stop.set()

    def _kill(self, name: str, random: Random) -> None:
        def attempt() -> bool:
            if not (process := self._shop.processes().get(name)):
                if name == "rebuild":
                    self._shop.call_once("POST", "/admin/v1/rebuild", {})
                return self._stop.is_set()
            if name in ("mixer", "events"):
                self._is_sending.clear()
                self._is_sending.wait(_MEAN_SECONDS_BETWEEN_KILLS)
            self._stop.wait(random.uniform(0, _SECONDS_AT_WORK.get(name, 0)))
            with suppress(psutil.NoSuchProcess):
                if process.status() != psutil.STATUS_ZOMBIE:
                    process.kill()
                    self._kills[name] += 1
                    return True
            return False

        wait_for(f"a running {name}", attempt, pause=1)
        if name == "follower":
            self._shop.start_follower()

    def _watch(self) -> None:
        while not self._stop.wait(_SAMPLE_SECONDS):
            for name, process in self._shop.processes().items():
                with suppress(psutil.NoSuchProcess, psutil.AccessDenied):  # it has just been killed
                    self._samples[name].append((self._now(), process.pid, Usage.of(process)))
            listed = self._shop.call_once("GET", "/admin/v1/generations/clicks") or {}
            if (rebuild := listed.get("refresh")) and rebuild["outcome"] != "running":
                self._rebuilds.setdefault(rebuild["started_at"], (self._now(), rebuild))

    def _built_since(self, first: float) -> int:
        ended = list(self._rebuilds.values())
        return sum(when >= first and one["outcome"] == "built" for when, one in ended)

    def _progress(self) -> str:
        latest = {name: self._samples[name][-1][2] for name in LONG_LIVED if self._samples[name]}
        return (
            f"{self._now() / 60:4.1f} min: {len(self._tally.events):,} events, "
            f"{self._feeds} feeds, {self._built_since(0)} rebuilds, "
            f"{self._kills.total()} kills. MiB: "
            + ", ".join(f"{name} {usage.mib:.0f}" for name, usage in latest.items())
        )

    def summary(self) -> str:
        totals = Counter[str]()
        for key, amount in self._tally.report().items():
            totals[key[-1]] += amount
        failed = [when for when, is_whole in self._pages if not is_whole]
        return (
            f"{len(self._pages):,} pages and {len(self._tally.events):,} events, "
            f"with {self._feeds} feeds and {self._built_since(0)} rebuilds\n"
            f"Kills: {', '.join(f'{name} {self._kills[name]}' for name in VICTIMS)}\n"
            f"{self._shop.resent} requests were sent again. {len(failed)} pages lacked a list, "
            f"{sum(when >= self._judged_from for when in failed)} of them in the second half\n"
            f"Tallied: {', '.join(f'{name} {totals[name]:,}' for name in FIGURES)}"
        )

    def faults_of_serving(self) -> list[str]:
        """What went wrong with no kill to explain it, or was never put to the test."""
        faults = [
            f"a rebuild {one['outcome']}: {one['message']}"
            for _, one in self._rebuilds.values()
            if one["outcome"] in ("failed", "refused") and "signal 9" not in one["message"]
        ]
        if not self._built_since(self._judged_from):
            faults.append("no rebuild ended in the second half")
        if not any(key[-1] == "revenue" for key in self._tally.report()):
            faults.append("no click led to a payment")
        pages = [is_whole for when, is_whole in self._pages if when >= self._judged_from]
        if not pages or pages.count(False) > _MOST_FAILED_SHARE * len(pages):
            faults.append(f"{pages.count(False)} of the last {len(pages)} pages lacked a list")
        for name in SERVERS:
            ends = self._shop.log("serve").count(f"{name} ended with status")
            if ends != self._kills[name]:
                faults.append(
                    f"{name} was killed {self._kills[name]} times, but ended {ends} times"
                )
        if "follower" not in self._shop.processes():
            faults.append("the follower has ended")
        logs = [name for name in ("serve", "follower") if "Traceback" in self._shop.log(name)]
        return faults + [f"{name}.log has a traceback" for name in logs]

    def growth(self) -> dict[str, Growth]:
        return {
            name: Growth.of([use for at, _, use in self._samples[name] if at >= self._judged_from])
            for name in LONG_LIVED
        }

    def write_samples(self, path: Path) -> None:
        with path.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["process", "seconds", "pid", *Usage._fields])
            for name, samples in self._samples.items():
                writer.writerows([name, round(at), pid, *use] for at, pid, use in samples)


def _first_few(faults: list[str]) -> list[str]:
    more = len(faults) - _FAULTS_SHOWN
    return faults[:_FAULTS_SHOWN] + [f"and {more:,} more"] * (more > 0)


def _judge(soak: Soak, shop: Shop, tally: Tally) -> list[str]:
    """Print the findings, and return the faults."""
    click.echo(f"\n{soak.summary()}\n")
    faults, deadline = [], time.monotonic() + _CATCH_UP_SECONDS
    for check in CHECKS:
        found = settled(check, shop, tally, deadline - time.monotonic())
        subject = check.__name__.removeprefix("check_").replace("_", " ")
        click.echo(f"{subject:16}{f'{len(found):,} differences' if found else 'exact'}")
        faults += _first_few(found)
    click.echo(f"\n{'In the second half':20}{'MiB':>14}{'open files':>14}{'threads':>14}")
    for name, growth in soak.growth().items():
        cells = (f"{round(a, 1):g} to {round(b, 1):g}" for a, b in zip(*growth, strict=True))
        click.echo(f"{name:20}" + "".join(f"{cell:>14}" for cell in cells))
        faults += [f"{name} {fault}" for fault in growth.faults()]
    return faults + soak.faults_of_serving()


@click.command(help=__doc__)
@click.option("--minutes", type=click.FloatRange(min=2), default=30, show_default=True)
@click.option("--database", metavar="URL", help="An empty database. By default it is SQLite.")
@click.option("--shoppers", type=click.IntRange(1, 6000), default=240, help="Each minute.")
@click.option("--seed", default=0, help="Of the shoppers, the feeds and the kills.")
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder, which keeps the data, the logs and memory.csv.",
)
def main(minutes: float, database: str | None, shoppers: int, seed: int, keep: Path | None) -> None:
    if keep and keep.exists():
        raise click.BadParameter(f"{keep} exists already", param_hint="--keep")
    try:
        with ExitStack() as stack:
            folder = keep.absolute() if keep else stack.enter_context(scratch())
            folder.mkdir(parents=True, exist_ok=True)
            click.echo("Loading and building the demo's shop ...", err=True)
            tally = (shop := Shop(folder, database)).load()
            stack.enter_context(shop.open(tally, _REBUILD_SECONDS))
            soak = Soak(shop, tally, minutes * 60, shoppers, seed)
            stack.callback(soak.write_samples, folder / "memory.csv")
            soak.run()
            faults = _judge(soak, shop, tally)
    except SoakError as error:
        faults = [str(error)]
    if faults:
        sys.exit("\nFAILED\n" + "\n".join(faults))
    click.echo("\nEvery count is exact, and memory is flat.")


if __name__ == "__main__":
    main()
