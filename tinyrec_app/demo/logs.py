"""The made-up marketplace's files: a day of visits and orders, weeks of sales, and categories."""

import base64
import hashlib
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
from pyarrow import csv

from tinyrec_app.demo.products import ITEMS_PER_AISLE, KINDS_PER_AISLE, Catalogue, Ints

FIRST_USER = 10_000_001

_DAY = 86_400
_LINES_PER_SLICE = 100_000
_LINES_PER_VISIT = 35
_LINES_PER_USER = 14
_MEAN_SECONDS_BETWEEN_LINES = 35
_OPERATIONS = {1: 0.45, 2: 0.5, 3: 0.05}  # shown, clicked, put in the cart
_VISITS_BY_HOUR = (3, 2, 1, 1, 1, 1, 2, 4, 5, 6, 6, 7, 8, 7, 6, 6, 6, 7, 8, 10, 11, 10, 8, 5)

_ORDER_SIZES = {1: 0.1, 2: 0.3, 3: 0.35, 4: 0.25}
_OF_THE_SAME_MODEL = 0.7

_SECONDS = 35 * 86_400
_QUANTITIES = {1: 0.8, 2: 0.12, 3: 0.04, -1: 0.04}
_DEPARTMENTS = {
    "outdoors": ("camping", "cycling", "running", "garden"),
    "home": ("coffee", "garden", "cats"),
    "hobbies": ("cycling", "photo", "music"),
}


def generate_day(lines: int, items: int, day: date, seed: int, named: bool) -> Iterator[list[str]]:
    """Yield the lines a slice at a time, in about the order of time. A seed fixes the result."""
    random = np.random.default_rng(seed)
    catalogue = Catalogue.make(items, named, random)
    midnight = (day - date(1970, 1, 1)).days * _DAY
    users = max(1, lines // _LINES_PER_USER)
    for done in range(0, lines, _LINES_PER_SLICE):
        count = min(_LINES_PER_SLICE, lines - done)
        lengths = random.geometric(1 / _LINES_PER_VISIT, count)
        visits = int(np.searchsorted(np.cumsum(lengths), count)) + 1
        visit = np.repeat(np.arange(visits), lengths[:visits])[:count]
        share_of_day = (done + count * random.random(visits)) / lines
        time = midnight + _seconds(visit, share_of_day, random)
        item = catalogue.pick_items(catalogue.pick_aisles(visits, random)[visit], random)
        operation = random.choice(list(_OPERATIONS), count, p=list(_OPERATIONS.values()))
        visitors = FIRST_USER + (users * random.random(visits) ** 1.3).astype(np.int64)
        openings = [_opening(user, done + n) for n, user in enumerate(visitors.tolist())]

        order = np.argsort(time, kind="stable")
        columns = (column[order].tolist() for column in (visit, time, operation, item))
        yield [
            f'{openings[v]},"timestamp":{t},"operation":{o},"items":[{{'
            f'"itemid":{catalogue.itemids[i]},"shopid":{catalogue.shopids[i]},'
            f'"discount":{i % 4 * 5},"free_shipping":false,"is_prefered":false,'
            f'"location":{i % 9}}}]}}\n'
            for v, t, o, i in zip(*columns, strict=True)
        ]


def _seconds(visit: Ints, share_of_day: np.ndarray, random: np.random.Generator) -> Ints:
    """Each line's second of the day. A visit starts once that share of the day's visits has."""
    by_hour = np.append(0, np.cumsum(_VISITS_BY_HOUR)) / sum(_VISITS_BY_HOUR)
    start = np.interp(share_of_day, by_hour, np.arange(25) * 3600)
    clock = np.cumsum(random.exponential(_MEAN_SECONDS_BETWEEN_LINES, len(visit)))
    since_start = clock - clock[np.searchsorted(visit, visit)]
    seconds: Ints = np.minimum(start[visit] + since_start, _DAY - 1).astype(np.int64)
    return seconds


def _opening(user: int, visit: int) -> str:
    """The fields that stay the same through a visit. The addresses are reserved for examples."""
    session = base64.b64encode(hashlib.shake_128(b"%d" % visit).digest(84)).decode()
    device = hashlib.shake_128(b"device %d" % user).hexdigest(16).upper()
    return (
        f'{{"userid":{user},"sessionid":"{session}","deviceid":"{device}",'
        f'"client_ip":"203.0.113.{user % 250},192.0.2.{visit % 250}","platform":{user % 3 + 1}'
    )


def write_orders(path: Path, orders: int, items: int, day: date, seed: int) -> None:
    """Guests' orders, each of things that go together, such as a tent and a stove.

    The items are those of the click log with the same seed.
    """
    random = np.random.default_rng(seed)
    catalogue = Catalogue.make(items, True, random)
    sizes = random.choice(list(_ORDER_SIZES), orders, p=list(_ORDER_SIZES.values()))
    order = np.repeat(np.arange(orders), sizes)
    first = random.integers(items, size=orders)[order]
    kind = (first + np.arange(len(order))) % KINDS_PER_AISLE
    aisle = first // ITEMS_PER_AISLE
    is_same_model = random.random(len(order)) < _OF_THE_SAME_MODEL
    near = np.where(is_same_model, first, catalogue.pick_in_aisles(aisle, random))
    sold = np.minimum(near - near % KINDS_PER_AISLE + kind, items - 1)
    midnight = (day - date(1970, 1, 1)).days * _DAY
    columns = {
        "order": order,
        "time": midnight + random.integers(_DAY, size=orders)[order],
        "shopid": np.array(catalogue.shopids)[sold],
        "itemid": np.array([msgspec.json.decode(itemid) for itemid in catalogue.itemids])[sold],
    }
    csv.write_csv(pa.table(columns), path)


def write_sales(folder: Path, sales: int, items: int, now: int, seed: int) -> list[tuple[str, str]]:
    """Return the shops and items. They are those of the click log with the same seed."""
    random = np.random.default_rng(seed)
    catalogue = Catalogue.make(items, True, random)
    itemids = [msgspec.json.decode(itemid, type=str) for itemid in catalogue.itemids]
    sold = catalogue.pick_items(catalogue.pick_aisles(sales, random), random)
    links = [(aisle, parent) for parent, children in _DEPARTMENTS.items() for aisle in children]
    tables = {
        "sales": {
            "id": np.arange(sales),
            "time": now - random.integers(_SECONDS, size=sales),
            "shopid": np.array(catalogue.shopids)[sold],
            "itemid": np.array(itemids)[sold],
            "quantity": random.choice(list(_QUANTITIES), sales, p=list(_QUANTITIES.values())),
        },
        "tree": dict(zip(("category", "parent"), zip(*links, strict=True), strict=True)),
    }
    for name, columns in tables.items():
        csv.write_csv(pa.table(columns), folder / f"{name}.csv")
    return list(zip(catalogue.shopids, itemids, strict=True))
