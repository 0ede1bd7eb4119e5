"""`python -m bench.rules hidden|delay|details`: what they cost, and how soon a rule holds."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from bench.measure import ITEMS, LINES, TINYREC, UNLEARNED, build, generate, run, scratch, spread
from bench.servers import Server, need_wrk, serving
from bench.turns import ROUTE, rate_against, reply
from bench.workload import Workload
from hbase_schema import rows
from tinyrec_app.cli.inspect import open_live

_HIDDEN = 100_000


@click.group()
def main() -> None:
    """Each builds the usual day in the system's temporary folder."""


@main.command()
@click.option("--rounds", default=60, help="Of a second for each server, since the machine drifts.")
@click.option("--share", default=0.1, help="Of the day's items, how many are among the hidden.")
@click.option("--kind", "kinds", multiple=True, help="Only this kind of request.")
def hidden(rounds: int, share: float, kinds: tuple[str, ...]) -> None:
    """Two servers take turns: one with 100,000 hidden items, and one with no rule."""
    need_wrk()
    with _day() as (folder, items), ExitStack() as stack:
        load, gone = Workload(folder, 10_000, 5_000), _to_hide(items, share)
        _write_sales(folder / "sales.csv", items)
        for name in ("plain", "hiding"):
            run([*TINYREC, "sales", "load", "sales.csv", _database(name)], folder)
        _hide(folder, gone, _database("hiding"))
        servers = [stack.enter_context(serving(folder, _database(n))) for n in ("plain", "hiding")]
        for kind, make in _requests(load).items():
            if kinds and kind not in kinds:
                continue
            paths = [ROUTE + make() for _ in range(200)]
            plain, hiding = ([_listed(server, path) for path in paths] for server in servers)
            seen = [not gone.isdisjoint(set().union(*lists)) for lists in (plain, hiding)]
            if seen != [share > 0, False]:
                raise click.ClickException(f"{kind}: the hidden items are not what is missing")
            click.echo(
                f"{kind}: {rate_against(folder, make, servers, rounds)} times no rule's rate"
            )
        for name, server in zip(("no rule", "hiding"), servers, strict=True):
            click.echo(f"{name}: the mixer holds {_mixer_mib(server)} MiB")


@main.command()
@click.option("--rounds", default=20)
@click.option("--hidden", "count", default=_HIDDEN)
def delay(rounds: int, count: int) -> None:
    """From typing `rules hide` or `unhide` until two mixers both follow it."""
    with _day() as (folder, items), serving(folder) as one, serving(folder) as other:
        _hide(folder, _to_hide(items, 0, count))
        path = f"{ROUTE}strategy=popular"
        item, seconds = min(_listed(one, path)), []
        for command in ["hide", "unhide"] * (rounds // 2):
            started = time.perf_counter()
            run([*TINYREC, "rules", command, item], folder)
            while any((item in _listed(s, path)) == (command == "hide") for s in (one, other)):
                time.sleep(0.01)
            seconds.append(time.perf_counter() - started)
        click.echo(f"{spread(seconds)} s")


@contextmanager
def _day() -> Iterator[tuple[Path, list[str]]]:
    with scratch() as folder:
        click.echo("Making up a day and building it ...", err=True)
        build(folder, generate(folder, LINES, ITEMS), UNLEARNED)
        reader = open_live(f"sqlite:///{folder}/tinyrec-data/store.db").reader
        yield folder, [":".join(rows.ids_in(key)) for key in reader.keys(rows.ITEMS)]


def _requests(load: Workload) -> dict[str, Callable[[], str]]:
    def item(form: str) -> str:
        return form.format(*random.choice(load.items).split(","))

    return {
        "default": lambda: item("shopid={}&itemid={}&userid=") + random.choice(load.users),
        "session": lambda: "strategy=session" + "".join(item("&recent={}:{}") for _ in range(3)),
        "popular": lambda: item("strategy=popular&shopid={}"),
        "bestsellers": lambda: item("strategy=bestsellers&shopid={}"),
    }


def _to_hide(items: list[str], share: float, count: int = _HIDDEN) -> set[str]:
    """The rest are of the same shops, and were not clicked that day."""
    clicked = random.Random(0).sample(items, min(count, round(share * len(items))))
    shops = (items[n % len(items)].partition(":")[0] for n in range(count - len(clicked)))
    return {*clicked, *(f"{shop}:{10**10 + n}" for n, shop in enumerate(shops))}


def _hide(folder: Path, items: set[str], *options: str) -> None:
    (folder / "out-of-stock.txt").write_text("\n".join(items))
    run([*TINYREC, "rules", "hide", "--file=out-of-stock.txt", *options], folder)


def _write_sales(path: Path, items: list[str]) -> None:
    now = int(time.time())
    lines = (f"{now},{item.replace(':', ',')},{random.randint(1, 99)}\n" for item in items)
    path.write_text("time,shopid,itemid,quantity\n" + "".join(lines))


def _database(name: str) -> str:
    return f"--database=sqlite:///{name}.db"


def _listed(server: Server, path: str) -> set[str]:
    return {f"{item['shopid']}:{item['itemid']}" for item in reply(server, path)["items"]}


def _mixer_mib(server: Server) -> int:
    [mixer] = (child for child in server.process.children() if child.cmdline()[-1] == "mixer")
    return mixer.memory_info().rss >> 20


if __name__ == "__main__":
    main()
