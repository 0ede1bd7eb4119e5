"""`python -m bench.pages`: what whole pages, ordered categories and mailings cost."""

import json
import random
from collections.abc import Iterator
from itertools import count, cycle, islice
from pathlib import Path
from statistics import mean, median

import click

from bench import public_data
from bench.measure import TINYREC, build, peak_mib, run, scratch
from bench.public_data import rows_in, write_rows
from bench.servers import Server, need_wrk, serving, wrk_paths
from bench.turns import ROUTE, mean_ratio

_SLOTS = ("for_you", "bought_together", "similar", "degree", "trending", "new")
_PAGES = {
    "product": ("bought_together", "similar", "for_you"),
    "home": ("for_you", "trending", "new"),
    "three stored lists": ("bought_together", "degree", "trending"),
}
_RANKED = 100
_WARMING = 2
_REQUESTS_A_TURN = 8000
_ORDER = ("order", "user", "item", "time")
_data = click.argument(
    "data", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
)


@click.group()
def main() -> None:
    pass


@main.command()
@_data
@click.option("--rounds", default=10, help="Of a second for each kind of request.")
@click.option("--connections", default=64, help="With 1, it compares a lone request's wait.")
def serve(data: Path, rounds: int, connections: int) -> None:
    """Pages of three slots against their slots alone, and a ranking against a `for_you` list."""
    need_wrk()
    with scratch() as folder:
        users, items = load_retail(data, folder)
        kinds = _requests(users, items)
        with serving(folder, "--rebuild-every=never", "--deadline=10") as server:
            seconds = {name: list[float]() for name in kinds}
            for number in range(-_WARMING, rounds):
                for name in random.sample(list(kinds), len(kinds)):
                    rate = _rate(folder, server, kinds[name], connections)
                    seconds[name] += [1 / rate] * (number >= 0)
    for name, own in seconds.items():
        click.echo(f"{name}: {1 / median(own):,.0f} a second")
    for page, slots in _PAGES.items():
        alone = list(zip(*(seconds[f"{slot} ({page})"] for slot in slots), strict=True))
        of_mean, of_dearest = (
            mean_ratio(
                [whole / one(each) for whole, each in zip(seconds[page], alone, strict=True)]
            )
            for one in (mean, max)
        )
        click.echo(f"{page}: {of_mean} times its mean slot, {of_dearest} times its dearest")
    pairs = zip(seconds["rank"], seconds["for_you (home)"], strict=True)
    click.echo(f"Ranking {_RANKED} items: {mean_ratio([a / b for a, b in pairs])} times for_you")


@main.command()
@_data
@click.option("--rounds", default=3)
def mailing(data: Path, rounds: int) -> None:
    """`tinyrec recommend` for every customer, against a server that `wrk` asks for the same."""
    need_wrk()
    for customers in 10_000, 100_000, None:
        with scratch() as folder:
            users = (
                load_buyers(data, folder, customers) if customers else load_retail(data, folder)[0]
            )
            command = [*TINYREC, "recommend", "--slot=for_you", "--users=all"]
            paths = (f"{ROUTE}slot=for_you&userid={user}" for user in cycle(users))
            ours, served = [], []
            for _ in range(rounds):
                seconds, _ = run([*command, "--output=lists.csv"], folder)
                if (folder / "lists.csv").read_bytes().count(b"\r\n") != 10 * len(users) + 1:
                    raise click.ClickException("a customer has no full list")
                (folder / "lists.csv").unlink()
                with serving(folder, "--rebuild-every=never", "--deadline=10") as server:
                    served.append([_rate(folder, server, paths) for _ in range(2)][-1])
                ours.append(len(users) / seconds)
            capped, _ = run([*command, f"--max-per-item={len(users) // 100}"], folder)
            ratio = median(a / b for a, b in zip(ours, served, strict=True))
            click.echo(
                f"{len(users):,} customers: {median(ours):,.0f} lists a second, {ratio:.1f} times "
                f"the server's rate, {peak_mib(command, folder)} MiB. "
                f"With each item for 1% of them: {len(users) / capped:,.0f} a second"
            )


def load_retail(data: Path, folder: Path) -> tuple[list[str], list[str]]:
    """Online Retail's customers and products. One product in 20 is sold out."""
    lines = public_data.retail_lines(rows := public_data.retail_rows(data))
    titles, items = public_data.retail_titles(rows), sorted({line.item for line in lines})
    products = [(item, titles[item], n % 20) for n, item in enumerate(items)]
    _load(folder, products, [(e.order, e.user, e.item, int(e.time)) for e in lines])
    return sorted({line.user for line in lines}), items


def load_buyers(data: Path, folder: Path, customers: int) -> list[str]:
    """Amazon Beauty's reviewers as buyers, and copies of them, all in one shop."""
    trails = list(public_data.by_user(public_data.beauty_reviews(data)).values())
    lines = [
        (f"{number}-{event.time}", f"customer-{number}", event.item, event.time)
        for number, trail in zip(range(customers), cycle(trails), strict=False)
        for event in trail
    ]
    rows = rows_in(data / "amazon-beauty/items.csv.gz")
    _load(folder, [(row["item_id"], row["title"], n % 20) for n, row in enumerate(rows)], lines)
    return [f"customer-{number}" for number in range(customers)]


def _load(
    folder: Path, products: list[tuple[str, str, int]], lines: list[tuple[str, str, str, float]]
) -> None:
    """As a shop does it: the orders are in the database, so each history is read from there."""
    header = "item", "title", "stock", "price", "link", "picture"
    rows = ((*one, 9.5, f"/products/{one[0]}", f"/pictures/{one[0]}.jpg") for one in products)
    run([*TINYREC, "items", "load", write_rows(folder / "items.csv", header, rows)], folder)
    run([*TINYREC, "sales", "load", write_rows(folder / "orders.csv", _ORDER, lines)], folder)
    build(folder)
    for name in _SLOTS:
        run([*TINYREC, "slots", "set", name, f"--strategy={name}", "--fill"], folder)


def _requests(users: list[str], items: list[str]) -> dict[str, Iterator[str]]:
    """Each has another customer and another visit, so that no personal list comes from a cache."""

    def gets(route: str, has_item: bool) -> Iterator[str]:
        for _ in count():
            who = f"userid={random.choice(users)}&recent={random.choice(items)}"
            yield f"{route}&{who}" + f"&itemid={random.choice(items)}" * has_item

    def rankings() -> Iterator[str]:
        for _ in count():
            who = {"userid": random.choice(users), "recent": [random.choice(items)]}
            body = who | {
                "slot": "for_you",
                "details": False,
                "items": random.sample(items, _RANKED),
            }
            yield f"/api/v1/rank\t{json.dumps(body)}"

    kinds = {"rank": rankings()}
    for page, slots in _PAGES.items():
        has_item = page != "home"
        kinds[page] = gets("/api/v1/page?" + "&".join(f"slot={slot}" for slot in slots), has_item)
        kinds |= {f"{slot} ({page})": gets(f"{ROUTE}slot={slot}", has_item) for slot in slots}
    return kinds


def _rate(folder: Path, server: Server, requests: Iterator[str], connections: int = 64) -> float:
    (file := folder / "requests").write_text("\n".join(islice(requests, _REQUESTS_A_TURN)))
    if (figures := wrk_paths(file, server, 1, in_order=True, connections=connections))["failed"]:
        raise click.ClickException(f"requests failed: {figures}")
    return figures["per_second"]


if __name__ == "__main__":
    main()
