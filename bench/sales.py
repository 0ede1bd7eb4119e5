"""`python -m bench.sales`: load a week of sales, then page, read and follow them."""

import os
import random
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import click
import duckdb
import pyarrow as pa

from bench.measure import TINYREC, peak_mib, run, scratch, warm
from bench.sales_data import FIRST_ITEM, ITEMS, SHOPS, Market
from bench.sales_stream import RATE, Api, Shop
from bench.servers import Server, fixed_body, need_wrk, serving, wrk_paths
from tinyrec.storage.redis_clients import connect

_HERE = Path(__file__).absolute().parent
_PATHS = 20_000
_GROUP_BY = """
    SELECT itemid, sum(quantity) AS sold FROM sales JOIN members USING (itemid)
    WHERE time // 60 > $minute - 7 * 1440 AND time // 60 <= $minute
    GROUP BY itemid HAVING sold > 0 ORDER BY sold DESC, itemid LIMIT 50 OFFSET $offset
"""


@click.command()
@click.option("--sales", default=10_000_000)
@click.option("--database", default="sqlite:///state.db", help="It must be empty.")
@click.option("--redis", help="Serve with this Redis.")
@click.option("--scattered", is_flag=True, help="Every item sells in any shop.")
@click.option("--minutes", default=6.0, help="How long new sales arrive for.")
@click.option("--rounds", default=5)
def main(
    sales: int, database: str, redis: str | None, scattered: bool, minutes: float, rounds: int
) -> None:
    need_wrk()
    stored = f"--database={database}"
    options = [stored, *([f"--redis={redis}"] if redis else [])]
    with scratch() as folder:
        click.echo("Making up a week ...", err=True)
        market = Market.make(folder, sales, int(time.time()), scattered)
        _load(market, sales, stored)
        with serving(folder, stored, f"--now={market.now}") as pinned:
            _pages(market, Api(pinned.address))
        started = time.perf_counter()
        with serving(folder, *options) as server:
            click.echo(f"Serving after {time.perf_counter() - started:.1f} s")
            while redis and not _is_redis_used(Api(server.address)):
                time.sleep(0.5)
            click.echo(f"Settled after {time.perf_counter() - started:.1f} s, {_memory(server)}")
            _reads(market, server, rounds, "at rest")
            with (shop := Shop(market)).selling(stored):
                _freshness(shop, Api(server.address), minutes)
                _reads(market, server, rounds, "while selling")
            click.echo(f"In the end, {_memory(server)}")
            if redis:
                with connect(redis) as client:
                    click.echo(f"Redis holds {client.info('memory')['used_memory'] >> 20} MiB")
            metrics = Api(server.address).body("/metrics").decode().splitlines()
            click.echo("\n".join(m for m in metrics if m.startswith("tinyrec_sales_rank_reads")))
            seconds, output = run([*TINYREC, "sales", "verify", *options], folder)
            click.echo(f"{output.decode()}That took {seconds:.0f} s.")


def _load(market: Market, sales: int, stored: str) -> None:
    folder, load = market.folder, [*TINYREC, "sales", "load", "sales.csv", stored]
    os.sync()
    warm(folder / "sales.csv")
    plain, _ = run([sys.executable, f"{_HERE}/peers/plain_load.py", "sales.csv", "plain"], folder)
    click.echo(f"Plain SQLite load: {plain:.1f} s")
    for name in ("Load", "Load again"):
        started = time.perf_counter()
        peak = peak_mib(load, folder)
        seconds = time.perf_counter() - started
        click.echo(
            f"{name}: {seconds:.1f} s, {sales / seconds:,.0f} a second, "
            f"{seconds / plain:.2f} times the plain load's time, {peak} MiB"
        )
    seconds, _ = run(
        [*TINYREC, "sales", "catalog", "catalog.csv", "--tree=tree.csv", stored], folder
    )
    click.echo(f"Catalog: {seconds:.1f} s")
    for file in folder.glob("state.db"):
        click.echo(f"On disk: {file.stat().st_size >> 20} MiB")


def _pages(market: Market, api: Api) -> None:
    """The peer is given the category's items, and has all its tables in memory."""
    category, items = market.largest_category()
    sql = duckdb.connect()
    sql.execute("SET enable_progress_bar = false")
    sql.execute("CREATE TABLE sales AS FROM read_csv(?)", [str(market.folder / "sales.csv")])
    sql.from_arrow(pa.table({"itemid": items})).create("members")
    started = time.perf_counter()
    total = api.get(f"categories/{category}/rank")["total"]
    first = time.perf_counter() - started
    click.echo(f"The largest category ranks {total:,} items. First request: {1e3 * first:.1f} ms")

    def group_by(offset: int) -> list[tuple[int, int]]:
        return sql.execute(_GROUP_BY, {"minute": market.now // 60, "offset": offset}).fetchall()

    for offset in (0, total // 2, total - 50):
        path = f"categories/{category}/rank?offset={offset}"
        assert [(int(e["itemid"]), e["sold"]) for e in api.get(path)["items"]] == group_by(offset)
        ours, theirs = _seconds(partial(api.get, path), 501), _seconds(partial(group_by, offset), 7)
        click.echo(
            f"Page at {offset:,}: {1e3 * ours:.2f} ms, GROUP BY {1e3 * theirs:.0f} ms, "
            f"{theirs / ours:.0f} times"
        )


def _reads(market: Market, server: Server, rounds: int, when: str) -> None:
    draw, api, folder = random.Random(0).randrange, Api(server.address), market.folder
    routes: dict[str, Callable[[], str]] = {
        "top": lambda: f"shops/{draw(SHOPS)}/top",
        "rank": lambda: f"categories/{draw(len(market.parents))}/rank?offset={50 * draw(2)}",
        "item": lambda: f"items/{FIRST_ITEM + draw(ITEMS)}/sales",
    }
    for name, route in routes.items():
        paths = [f"/api/v1/{route()}" for _ in range(_PATHS)]
        (folder / "paths").write_text("\n".join(paths))
        with fixed_body(folder, sorted(map(api.body, paths[:101]), key=len)[50]) as peer:
            runs = [(_wrk(folder, server), _wrk(folder, peer)) for _ in range(rounds)]
        ratios = sorted(ours["per_second"] / theirs["per_second"] for ours, theirs in runs)
        rate, p99 = (
            median(ours[figure] for ours, _ in runs) for figure in ("per_second", "p99_ms")
        )
        click.echo(
            f"{name} {when}: {rate:,.0f} a second, p99 {p99:.0f} ms, {median(ratios):.2f} times "
            f"the fixed body's ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        )


def _freshness(shop: Shop, api: Api, minutes: float) -> None:
    end, waits = time.monotonic() + 60 * minutes, []
    while time.monotonic() < end:
        time.sleep(random.random())
        waits.append(shop.seconds_to_show(api))
    click.echo(
        f"At {RATE:,} a second, {len(waits)} sales showed in every rank after "
        f"{median(waits):.2f} s at the median and {max(waits):.2f} s at most"
    )


def _wrk(folder: Path, server: Server) -> dict[str, float]:
    figures = wrk_paths(folder / "paths", server, 4)
    assert not figures["failed"], figures
    return figures


def _seconds(call: Callable[[], object], times: int) -> float:
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        call()
        taken.append(time.perf_counter() - started)
    return median(taken)


def _is_redis_used(api: Api) -> bool:
    api.get("shops/0/top")
    return b'source="redis"} 0.0' not in api.body("/metrics")


def _memory(server: Server) -> str:
    [mixer] = [child for child in server.process.children() if child.cmdline()[-1] == "mixer"]
    return f"the mixer holds {mixer.memory_info().rss >> 20} MiB"


if __name__ == "__main__":
    main()
