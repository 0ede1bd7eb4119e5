"""`python -m bench.slots LOG`: a slot's rate of requests, against a plain request's."""

import random
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import click

from bench.measure import TINYREC, build, run, scratch
from bench.servers import Server, need_wrk, serving, wrk_paths
from bench.turns import ROUTE, mean_ratio, reply
from hbase_schema.rows import ITEMS, ids_in
from tinyrec_app.cli.inspect import open_live

_QUERIES = {
    "plain": "",
    "plain, limit=10": "&limit=10",
    "slot": "&slot=ten",
    "slot that fills": "&slot=filled",
}
_WARMING = 3


@click.command()
@click.argument("log", type=click.Path(exists=True, resolve_path=True))
@click.option("--rounds", default=30, help="Of a second for each kind, since the machine drifts.")
@click.option("--other", metavar="COMMAND", help="Another checkout's `tinyrec`, to take turns too.")
def main(log: str, rounds: int, other: str | None) -> None:
    """Each slot has 10 items with their details. Requests are for items drawn evenly from LOG."""
    need_wrk()
    with scratch() as folder, ExitStack() as stack:
        asked = _stock(folder, log)
        servers = {"": stack.enter_context(serving(folder))}
        if other:
            command = [other, "serve", "--port=0"]
            servers["other: "] = stack.enter_context(serving(folder, command=command))
        turns: dict[str, tuple[Path, Server]] = {}
        for kind, query in _QUERIES.items():
            (paths := folder / kind).write_text("\n".join(path + query for path in asked))
            turns |= {whose + kind: (paths, server) for whose, server in servers.items()}
        for server in servers.values():
            if not all(one["title"] for one in reply(server, f"{asked[0]}&slot=filled")["items"]):
                raise click.ClickException("the slot's items have no details")
        rates: dict[str, list[float]] = {name: [] for name in turns}
        for number in range(-_WARMING, rounds):
            for name in random.sample(list(turns), len(turns)):
                if (figures := wrk_paths(*turns[name], 1))["failed"]:
                    raise click.ClickException(f"{name}: requests failed: {figures}")
                rates[name] += [figures["per_second"]] * (number >= 0)
    for name, own in rates.items():
        whose = "other: " * name.startswith("other: ")
        peers = {f"{whose}plain", f"{whose}plain, limit=10", f"other: {name}"} & rates.keys()
        ratios = (
            f"{mean_ratio([a / b for a, b in zip(own, rates[peer], strict=True)])} of {peer}"
            for peer in sorted(peers - {name})
        )
        click.echo(f"{name}: {median(own):,.0f} a second; {'; '.join(ratios)}")


def _stock(folder: Path, log: str) -> list[str]:
    """Build, load details of about 150 bytes an item, and give a request for each item."""
    build(folder, log)
    reader = open_live(f"sqlite:///{folder}/tinyrec-data/store.db").reader
    items = list(map(ids_in, reader.keys(ITEMS)))
    rows = (
        f"{shop},{item},Product {item} {'of a kind ' * 7},"
        f"https://cdn.shop.example/{item}.jpg,/products/{item}\n"
        for shop, item in items
    )
    (folder / "details.csv").write_text("shopid,itemid,title,picture,link\n" + "".join(rows))
    run([*TINYREC, "items", "load", "details.csv"], folder)
    run([*TINYREC, "slots", "set", "ten"], folder)
    run([*TINYREC, "slots", "set", "filled", "--fill"], folder)
    return [f"{ROUTE}shopid={shop}&itemid={item}" for shop, item in items]


if __name__ == "__main__":
    main()
