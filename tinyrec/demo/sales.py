"""Five weeks of the made-up marketplace's sales, and its categories, as CSV files."""

from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
from pyarrow import csv

from tinyrec.demo.catalogue import AISLES, Catalogue

_SECONDS = 35 * 86_400
_QUANTITIES = {1: 0.8, 2: 0.12, 3: 0.04, -1: 0.04}
_AISLE_NAMES = ("camping", "coffee", "cycling", "photo", "running", "music", "garden", "cats")
_DEPARTMENTS = {
    "outdoors": ("camping", "cycling", "running", "garden"),
    "home": ("coffee", "garden", "cats"),
    "hobbies": ("cycling", "photo", "music"),
}


def write_sales(folder: Path, sales: int, items: int, now: int, seed: int) -> list[str]:
    """Return the items. They and their shops are those of the click log with the same seed."""
    random = np.random.default_rng(seed)
    catalogue = Catalogue.make(items, True, random)
    itemids = [msgspec.json.decode(itemid, type=str) for itemid in catalogue.itemids]
    sold = catalogue.pick_items(catalogue.pick_aisles(sales, random), random)
    aisles = zip(_AISLE_NAMES, AISLES, strict=True)
    aisle_of = {kind: name for name, kinds in aisles for kind in kinds}
    links = [(aisle, parent) for parent, children in _DEPARTMENTS.items() for aisle in children]
    tables = {
        "sales": {
            "id": np.arange(sales),
            "time": now - random.integers(_SECONDS, size=sales),
            "shopid": np.array(catalogue.shopids)[sold],
            "itemid": np.array(itemids)[sold],
            "quantity": random.choice(list(_QUANTITIES), sales, p=list(_QUANTITIES.values())),
        },
        "catalog": {
            "itemid": itemids,
            "category": [aisle_of[itemid.rpartition("-")[0]] for itemid in itemids],
        },
        "tree": dict(zip(("category", "parent"), zip(*links, strict=True), strict=True)),
    }
    for name, columns in tables.items():
        csv.write_csv(pa.table(columns), folder / f"{name}.csv")
    return itemids
