"""Public data sets, each cut into what is built and the questions that are then asked."""

import csv
import gzip
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

DAY = 86_400
_TESTED_DAYS = 14
_CARTS_OF_AN_ORDER = 5


class Event(NamedTuple):
    user: str
    item: str
    time: float
    event: str = "view"
    order: str = ""


class Question(NamedTuple):
    user: str
    answers: set[str]
    given: list[str]
    """The items that led up to it, oldest first: a history, a visit or a cart."""


def rows_in(path: Path) -> Iterator[dict[str, str]]:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        yield from csv.DictReader(file)


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return str(path)


def by_user(events: Iterable[Event]) -> dict[str, list[Event]]:
    trails = defaultdict[str, list[Event]](list)
    for event in sorted(events, key=lambda event: event.time):
        trails[event.user].append(event)
    return trails


def beauty_reviews(folder: Path) -> list[Event]:
    rows = rows_in(folder / "amazon-beauty/reviews.csv.gz")
    return [Event(row["user_id"], row["item_id"], int(row["timestamp"])) for row in rows]


def beauty(folder: Path, validation: bool) -> tuple[list[Event], list[Question]]:
    """All but each user's last two are built, and the last is asked for, given all the others."""
    trails = [own[:-1] if validation else own for own in by_user(beauty_reviews(folder)).values()]
    questions = [Question(t[0].user, {t[-1].item}, [e.item for e in t[:-1]]) for t in trails]
    return [event for trail in trails for event in trail[:-2]], questions


def bol(folder: Path, validation: bool) -> tuple[list[Event], list[Question]]:
    """Each click on an item that is new to its visit, given the clicks before it."""

    def clicks(name: str) -> list[Event]:
        with (folder / "bol-clicks" / name).open() as file:
            return [Event(u, i, float(t)) for u, i, t in list(csv.reader(file, delimiter="\t"))[1:]]

    questions = [
        Question(user, {click.item}, so_far)
        for user, visit in by_user(clicks("valid.txt" if validation else "test.txt")).items()
        for n, click in enumerate(visit)
        if (so_far := [earlier.item for earlier in visit[:n]]) and click.item not in so_far
    ]
    return clicks("train.txt"), questions


def taobao(folder: Path, validation: bool) -> tuple[list[Event], list[Question]]:
    """The last fifth is tested: what each viewer of an item went on to buy, other than it."""
    with gzip.open(folder / "taobao-events/UserBehavior.csv.gz", "rt") as file:
        events = [Event(u, i, int(t), kind) for u, i, _, kind, t in csv.reader(file)]
    events.sort(key=lambda event: event.time)
    events = events[: len(events) * 4 // 5] if validation else events
    cut = events[len(events) * 4 // 5].time
    questions = [
        Question(user, bought, [view.item])
        for user, own in by_user(event for event in events if event.time >= cut).items()
        for view in own
        if view.event == "pv"
        if (
            bought := {e.item for e in own if e.event == "buy" and e.time > view.time} - {view.item}
        )
    ]
    return [event for event in events if event.time < cut], questions


class Retail(NamedTuple):
    """All but the last days of Online Retail, and the questions about those days."""

    built: list[Event]
    titles: dict[str, str]
    carts: list[Question]
    next_orders: list[Question]
    first_purchases: list[Question]


def retail_titles(rows: Iterable[dict[str, str]]) -> dict[str, str]:
    titles = defaultdict[str, Counter[str]](Counter)
    for row in rows:
        titles[row["StockCode"]][row["Description"].strip()] += 1
    return {item: own.most_common(1)[0][0] for item, own in titles.items()}


def retail_rows(folder: Path) -> list[dict[str, str]]:
    return [row for path in sorted((folder / "online-retail").iterdir()) for row in rows_in(path)]


def retail_lines(rows: Iterable[dict[str, str]]) -> list[Event]:
    """Customers' lines of a positive quantity and a numbered stock code."""
    return [
        Event(
            row["CustomerID"].removesuffix(".0"),
            row["StockCode"],
            datetime.fromisoformat(row["InvoiceDate"]).replace(tzinfo=UTC).timestamp(),
            "purchase",
            row["InvoiceNo"],
        )
        for row in rows
        if row["CustomerID"] and int(row["Quantity"]) > 0 and row["StockCode"][0].isdigit()
    ]


def retail(folder: Path, validation: bool) -> Retail:
    lines = retail_lines(rows := retail_rows(folder))
    items = {line.item for line in lines}
    titles = retail_titles(row for row in rows if row["CustomerID"] and row["StockCode"] in items)
    end = max(line.time for line in lines) - validation * _TESTED_DAYS * DAY
    cut, rng = end - _TESTED_DAYS * DAY, random.Random(0)
    found = Retail([line for line in lines if line.time < cut], titles, [], [], [])
    for user, own in by_user(line for line in lines if line.time <= end).items():
        bought = [line.item for line in own if line.time < cut]
        tested = groupby(own[len(bought) :], lambda line: line.order)
        orders = [sorted({line.item for line in order}) for _, order in tested]
        for order in [order for order in orders if len(order) > 1] * _CARTS_OF_AN_ORDER:
            missing, *cart = rng.sample(order, 1 + rng.randint(1, min(5, len(order) - 1)))
            found.carts.append(Question(user, {missing}, cart))
        if bought and orders:
            found.next_orders.append(Question(user, set(orders[0]), bought))
            if new := set(orders[0]) - set(bought):
                found.first_purchases.append(Question(user, new, bought))
    return found
