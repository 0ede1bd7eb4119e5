"""One made-up marketplace with clicks, sales and categories."""

import random

from tests.brute_force import BruteForce, Click
from tests.jobs import build_into
from tests.logs import dense_log, write_tracking_log
from tests.mixer.strategies.shops import habits
from tests.tinyrec.sales import brute_force as sales
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.shops import NOON

LOG = dense_log(seed=3, clicks=2000) + [Click(*e[:4]) for e in habits(3, visits=80, items=150)]
NAMES = sorted({(click.shop, click.item) for click in LOG})
DEGREES = BruteForce(LOG)
NOW = f"--now={NOON}"

_rng = random.Random(0)
SALES = sales.BruteForce()
SALES.load(
    [
        sales.Sale(str(n), NOON - int(_rng.expovariate(1 / 200_000)), *_rng.choice(NAMES), units)
        for n, units in enumerate(_rng.choices([1, 1, 2, 3, -1], k=2500))
    ]
)
SALES.parents = {"tents": ["outdoors"], "boots": ["outdoors", "shoes"], "mugs": []}
CATEGORIES = ["tents", "boots", "mugs", "outdoors", "shoes"]
SALES.placed = {item: _rng.sample(CATEGORIES, _rng.choice([0, 1, 1, 2])) for _, item in NAMES}


def stock(folder, database=None, with_categories=True):
    """Put it all where a command that is run in the folder finds it."""
    database = database or f"sqlite:///{folder}/tinyrec-data/state.db"
    build_into(f"sqlite:///{folder}/tinyrec-data/store.db", write_tracking_log(folder / "log", LOG))
    shops.load(database, shops.write_sales(folder / "sales.csv", SALES.sales))
    if with_categories:
        shops.catalog(database, folder, SALES.placed, SALES.parents)


def names(reply):
    return [(item["shopid"], item["itemid"]) for item in reply["items"]]


def spelled(name):
    return ":".join(name)
