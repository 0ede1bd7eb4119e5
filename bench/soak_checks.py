"""Compare a shop's answers with the tally. Each check gives the differences, in words."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from bench.soak_shop import EXPERIMENT, Shop
from bench.soak_tally import (
    DIMENSIONS,
    FIGURES,
    PERIODS,
    VARIANT_FIGURES,
    Figures,
    Tally,
    differences,
    without_zeros,
)

Check = Callable[[Shop, Tally], list[str]]

_ITEMS_PER_REQUEST = 50
_ALL = "limit=10000"


def check_events(shop: Shop, tally: Tally) -> list[str]:
    status = shop.run("events", "status")
    expected = {"counted": len(tally.events), "waiting": 0, "set_aside": 0}
    return differences("events", expected, {name: status[name] for name in expected})


def check_report(shop: Shop, tally: Tally) -> list[str]:
    by = "minute", *DIMENSIONS
    rows = shop.call("GET", f"/api/v1/reports?by={','.join(by)}")["rows"]
    found = {(*map(row.get, by), name): row[name] for row in rows for name in FIGURES}
    return differences("report", tally.report(), without_zeros(found))


def check_experiment(shop: Shop, tally: Tally) -> list[str]:
    found: Figures = {}
    for variant in shop.call("GET", f"/api/v1/experiments/{EXPERIMENT}")["variants"]:
        found[variant["name"], "users"] = variant["users"]
        found |= {(variant["name"], name): variant["figures"][name] for name in VARIANT_FIGURES}
    return differences("experiment", tally.experiment(), without_zeros(found))


def check_sales(shop: Shop, tally: Tally) -> list[str]:
    """Every item's units in each period, and the whole rank of each category."""
    faults = []
    for period in PERIODS:
        reply = shop.call("GET", f"/admin/v1/top?period={period}&{_ALL}")
        found = {(item["shopid"], item["itemid"]): item["sold"] for item in reply["items"]}
        faults += differences(f"sales of the {period}", +tally.sold(period, _as_of(reply)), found)
    for category in tally.categories():
        reply = shop.call("GET", f"/api/v1/categories/{category}/rank?{_ALL}")
        ranks = {item["rank"]: (item["itemid"], item["sold"]) for item in reply["items"]}
        expected = dict(enumerate(tally.category_rank(category, _as_of(reply)), 1))
        faults += differences(f"rank of {category}", expected, ranks)
    return faults


def check_served_catalog(shop: Shop, tally: Tally) -> list[str]:
    """The titles, prices and availability in the mixer's own copy."""
    keys, expected, found = list(tally.products), tally.catalog(), dict[tuple[str, ...], object]()
    for first in range(0, len(keys), _ITEMS_PER_REQUEST):
        some = keys[first : first + _ITEMS_PER_REQUEST]
        query = urlencode([("item", ":".join(key)) for key in some])
        details = shop.call("GET", f"/admin/v1/details?{query}")["items"]
        for key, item in zip(some, details, strict=True):
            found |= {(*key, name): item[name] for name in item if (*key, name) in expected}
    return differences("catalog", expected, found)


def check_stored_catalog(shop: Shop, tally: Tally) -> list[str]:
    """The stock of every item in the database, and which are withdrawn."""
    expected = {key: (one.stock, not one.is_in_feed) for key, one in tally.products.items()}
    kinds = {itemid.rpartition("-")[0] for _, itemid in tally.products}
    found = {
        (item["shopid"], item["itemid"]): (item["stock"], item["withdrawn"])
        for kind in kinds
        for item in shop.call("GET", f"/admin/v1/items?q={kind}&limit=1000")["items"]
    }
    return differences("stock and withdrawal", expected, found)


CHECKS = (
    check_events,
    check_report,
    check_experiment,
    check_sales,
    check_served_catalog,
    check_stored_catalog,
)


def settled(check: Check, shop: Shop, tally: Tally, seconds: float) -> list[str]:
    """The differences that are still there after the server has had `seconds` to catch up."""
    deadline = time.monotonic() + seconds
    while (faults := check(shop, tally)) and time.monotonic() < deadline:
        time.sleep(3)
    return faults


def _as_of(reply: dict[str, Any]) -> float:
    return datetime.fromisoformat(reply["as_of"]).timestamp()
