"""`python -m bench.quality`: how good the lists are on public data, over HTTP, beside peers.

DATA is the folder that `PUBLIC_DATA` names for the tests. It needs the extra `bench`.
"""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from math import log2
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import click
import numpy as np

from bench import public_data
from bench.measure import TINYREC, build, run, scratch
from bench.peers.recommenders import matrix_of, peers
from bench.public_data import DAY, Event, Question, by_user, write_rows
from bench.servers import serving

Lists = list[list[str]]
Ask = Callable[..., list[dict[str, Any]]]

_K = 10
_AT_ONCE = 1000
_data = click.argument(
    "data", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
)
_validation = click.option("--validation", is_flag=True, help="Use the split that is for tuning.")


@click.group()
def main() -> None:
    pass


@main.command()
@_data
@_validation
def beauty(data: Path, validation: bool) -> None:
    """Leave one out, among all the items that the user does not have."""
    built, questions = public_data.beauty(data, validation)
    with _shop([], built, data / "amazon-beauty/items.csv.gz") as ask:
        lists = {
            "for_you": [
                _ids(ask("for_you", userid=q.user, recent=q.given[-1:])) for q in questions
            ],
            "session": [
                _ids(ask("session", recent=q.given[-50:], exclude=q.given)) for q in questions
            ],
        }
    _report("The last review", questions, lists | _peers(built, questions, ["user"], (1, 0.7)))


@main.command()
@_data
@_validation
def bol(data: Path, validation: bool) -> None:
    """The next click that is new to the visit, in lists of 20."""
    built, questions = public_data.bol(data, validation)
    with _shop([], built) as ask:
        lists = {
            name: [_ids(ask(name, recent=q.given, exclude=q.given, limit=20)) for q in questions]
            for name in ("for_you", "session")
        }
    lists |= _peers(built, questions, ["user"], (1, 0.5), k=20)
    _report("The next new item", questions, lists, k=20)


@main.command()
@_data
@_validation
def retail(data: Path, validation: bool) -> None:
    """The last 14 days of orders: carts, whole next orders, and first purchases in those."""
    built, titles, carts, orders, firsts = public_data.retail(data, validation)
    with scratch() as folder:
        items = Path(write_rows(folder / "items.csv", ["item", "title"], titles.items()))
        with _shop(["--orders"], built, items) as ask:
            of_carts = [_ids(ask("bought_together", cart=q.given)) for q in carts]
            of_orders = [_ids(ask("buy_again", userid=q.user)) for q in orders]
            of_firsts = [_ids(ask("for_you", userid=q.user)) for q in firsts]
    both, end = ["user", "order"], max(line.time for line in built)
    best_sellers = {}
    for days in 7, 14, 30:
        counts = Counter(line.item for line in built if line.time > end - days * DAY)
        ranked = [item for item, _ in counts.most_common(2000)]
        best_sellers[days] = [_without(ranked, set(q.given))[:_K] for q in firsts]
    lists = {"for_you": of_firsts, "recent best sellers": _best(firsts, best_sellers.values())}
    _report("First purchases", firsts, lists | _peers(built, firsts, both, (1, 0.99, 0.95)))
    lists = {"bought_together": of_carts} | _peers(built, carts, both, (1,))
    _report("An item missing from a cart", carts, lists)
    trails = by_user(built)
    fading = ([_faded(trails[q.user], end, days) for q in orders] for days in (30, 60, 120, 240))
    lists = {"buy_again": of_orders, "their own purchases, fading": _best(orders, fading)}
    lists |= _peers(built, orders, both, (1, 0.99, 0.95), allows_given=True)
    _report("The whole next order", orders, lists)


@main.command()
@_data
@_validation
def taobao(data: Path, validation: bool) -> None:
    """What the viewer of an item goes on to buy."""
    built, questions = public_data.taobao(data, validation)
    with _shop([], built) as ask:
        lists = {
            name: [_ids(ask(name, itemid=q.given[0])) for q in questions]
            for name in ("viewed_then_bought", "degree")
        }
    _report("Purchases after a view", questions, lists)
    bought = {event.item for event in built if event.event == "buy"}
    known = sum(not bought.isdisjoint(q.answers) for q in questions)
    click.echo(f"Questions with an answer that anybody had bought before: {known:,}")


@main.command()
@_data
@_validation
def rank(data: Path, validation: bool) -> None:
    """The category of the next review, and a search for a word of the next first purchase."""
    rng, products = random.Random(0), data / "amazon-beauty/items.csv.gz"
    built, questions = public_data.beauty(data, validation)
    groups = {row["item_id"]: [row["category"]] for row in public_data.rows_in(products)}
    with _shop([], built, products) as ask:
        _report_order("A category", ask, built, rng.sample(questions, 5000), groups, 1)
    built, titles, _, _, firsts = public_data.retail(data, validation)
    with scratch() as folder:
        items = Path(write_rows(folder / "items.csv", ["item", "title"], titles.items()))
        with _shop(["--orders"], built, items) as ask:
            words = {item: title.split() for item, title in titles.items()}
            _report_order("A search", ask, built, firsts * 5, words, 0)


def _report_order(
    title: str,
    ask: Ask,
    built: list[Event],
    questions: list[Question],
    groups: dict[str, list[str]],
    unbuilt: int,
) -> None:
    """Each question gets a group of an answer, with 20 to 1,000 items, less what the person has."""
    rng, members = random.Random(0), defaultdict[str, list[str]](list)
    for item, names in sorted(groups.items()):
        for name in set(names):
            members[name].append(item)
    end, asked = max(event.time for event in built), list[tuple[Question, list[str]]]()
    for user, answers, given in questions:
        names = groups[rng.choice(sorted(answers))]
        if usable := [name for name in names if 20 <= len(members[name]) <= 1000]:
            items = _without(members[rng.choice(usable)], set(given))
            asked.append((Question(user, answers & set(items), given), items))
    best_sellers, questions = [], [question for question, _ in asked]
    for days in 7, 30, 120, 365, 10_000:
        counts = Counter(event.item for event in built if event.time > end - days * DAY)
        best_sellers.append([sorted(own, key=lambda i: -counts[i])[:_K] for _, own in asked])
    ranked = [
        _ids(ask("for_you", items=own, userid=q.user, recent=q.given[len(q.given) - unbuilt :]))
        for q, own in asked
    ]
    lists = {"rank": ranked, "best sellers": _best(questions, best_sellers)}
    _report(title, questions, lists | {"by id": [own[:_K] for _, own in asked]})


@main.command()
@_data
def read(data: Path) -> None:
    """Print the lists of 20 products and 10 customers of Online Retail, built from its files."""
    rows, rng = public_data.retail_rows(data), random.Random(0)
    titles = public_data.retail_titles(row for row in rows if row["CustomerID"])
    customers = sorted({row["CustomerID"].removesuffix(".0") for row in rows} - {""})
    with scratch() as folder:
        items = write_rows(folder / "items.csv", ["item", "title"], titles.items())
        run([*TINYREC, "items", "load", items], folder)
        columns = "--columns=order=InvoiceNo,user=CustomerID,item=StockCode,time=InvoiceDate"
        click.echo(build(folder, "--orders", str(data / "online-retail"), columns)[1]["lessons"])
        with _asking(folder) as ask:

            def show(heading: str, strategy: str, **who: str) -> None:
                listed = ask(strategy, limit=5, details="true", explain="true", **who)
                click.echo(
                    "\n    ".join([heading, *("{title}: {reason}".format(**i) for i in listed)])
                )

            for item in rng.sample(sorted(titles), 20):
                show(titles[item], "bought_together", itemid=item)
            for user in rng.sample(customers, 10):
                for strategy in "buy_again", "for_you":
                    show(f"{strategy} of customer {user}", strategy, userid=user)
            show("trending", "trending")


@contextmanager
def _shop(option: list[str], events: list[Event], items: Path | None = None) -> Iterator[Ask]:
    """Built and served with the defaults."""
    with scratch() as folder:
        if items:
            run([*TINYREC, "items", "load", str(items)], folder)
        width = 5 if option else 4
        log = write_rows(folder / "log.csv", Event._fields[:width], (e[:width] for e in events))
        seconds, summary = build(folder, *option, log)
        click.echo(f"Built in {seconds:.1f} s: {summary['lessons']}")
        with _asking(folder) as ask:
            yield ask


@contextmanager
def _asking(folder: Path) -> Iterator[Ask]:
    with serving(folder) as server, closing(HTTPConnection(server.address[7:])) as connection:

        def ask(strategy: str, **more: object) -> list[dict[str, Any]]:
            query = {"strategy": strategy, "limit": _K} | more
            route = "/api/v1/rank" if "items" in query else "/api/v1/recommend"
            connection.request("POST", route, json.dumps(query).encode())
            if (reply := json.load(connection.getresponse())).get("degraded") != []:
                raise click.ClickException(f"{query}: {reply}")
            return list(reply["items"])

        yield ask


def _ids(items: list[dict[str, Any]]) -> list[str]:
    return [item["itemid"] for item in items]


def _without(items: Iterable[str], unwanted: set[str]) -> list[str]:
    return [item for item in items if item not in unwanted]


def _faded(lines: list[Event], now: float, half_life_days: int) -> list[str]:
    weights = defaultdict[str, float](float)
    for _, item, time in {(line.order, line.item, line.time) for line in lines}:
        weights[item] += 0.5 ** ((now - time) / DAY / half_life_days)
    return sorted(weights, key=lambda item: (-round(weights[item], 9), item))[:_K]


def _peers(
    built: list[Event],
    questions: list[Question],
    rows_by: Sequence[str],
    fadings: Sequence[float],
    k: int = _K,
    allows_given: bool = False,
) -> dict[str, Lists]:
    """Each peer at its best setting for these very questions, which favours the peers."""
    ids = sorted({event.item for event in built})
    numbers = {item: n for n, item in enumerate(ids)}
    given = [[numbers[item] for item in q.given if item in numbers] for q in questions]
    weighed = [matrix_of(given, len(ids), fading) for fading in fadings]
    tried = defaultdict[str, list[Lists]](list)
    for field in rows_by:
        rows = defaultdict[str, list[int]](list)
        for event in built:
            rows[getattr(event, field)].append(numbers[event.item])
        for name, scores_of in peers(matrix_of(list(rows.values()), len(ids))):
            for matrix in weighed:
                tried[name].append(lists := [])
                for start in range(0, len(given), _AT_ONCE):
                    scores = scores_of(matrix[start : start + _AT_ONCE])
                    for row, own in zip(scores, given[start:], strict=False):
                        row[[] if allows_given else own] = -np.inf
                        best = np.argpartition(-row, k)[:k]
                        lists.append([ids[n] for n in best[np.argsort(-row[best])]])
    return {name: _best(questions, own, k) for name, own in tried.items()}


def _best(questions: list[Question], tried: Iterable[Lists], k: int = _K) -> Lists:
    return max(tried, key=lambda lists: mean(_ndcgs(questions, lists, k)))


def _ndcgs(questions: list[Question], lists: Lists, k: int) -> list[float]:
    gains = [1 / log2(rank + 2) for rank in range(k)]
    return [
        sum(gain for gain, item in zip(gains, listed, strict=False) if item in question.answers)
        / sum(gains[: len(question.answers)])
        for question, listed in zip(questions, lists, strict=True)
    ]


def _report(title: str, questions: list[Question], lists: dict[str, Lists], k: int = _K) -> None:
    """With the first's NDCG over each other's, and two standard errors of that, by user."""
    click.echo(f"{title}: {len(questions):,} questions, lists of {k}")
    ours = _ndcgs(questions, next(iter(lists.values())), k)
    for name, own in lists.items():
        ranks = [
            next((rank for rank, item in enumerate(listed, 1) if item in question.answers), 0)
            for question, listed in zip(questions, own, strict=True)
        ]
        ndcgs, mrr = _ndcgs(questions, own, k), mean(1 / rank if rank else 0 for rank in ranks)
        line = f"  {name:28}HR {mean(map(bool, ranks)):.4f}  NDCG {mean(ndcgs):.4f}  MRR {mrr:.4f}"
        if ndcgs != ours and any(ndcgs):
            ratio, residuals = sum(ours) / sum(ndcgs), defaultdict[str, float](float)
            for question, first, other in zip(questions, ours, ndcgs, strict=True):
                residuals[question.user] += first - ratio * other
            error = 2 * stdev(residuals.values()) * len(residuals) ** 0.5 / sum(ndcgs)
            line += f"  beaten {ratio:.2f} ± {error:.2f} times"
        click.echo(f"{line}  empty {sum(not listed for listed in own):,}")


if __name__ == "__main__":
    main()
