"""Random catalogs and requests under every strategy, on real servers."""

import json
import random

import pytest

from mixer import sources
from tests.jobs import click_job
from tests.processes import serving
from tests.slow import on_release
from tests.tinyrec.catalog import brute_force
from tests.tinyrec.catalog.brute_force import DAY, random_filter, random_item
from tests.tinyrec.rules.shop import LOG, NAMES, NOW, SALES, names, spelled, stock
from tests.tinyrec.sales.shops import NOON

_BUILT = set(click_job().rules.strategies)
STRATEGIES = [name for name, one in sources.STRATEGIES.items() if set(one.built_with) <= _BUILT]
CLICKS = random.Random(0).sample(LOG, 3)
UNCLICKED = [("1", f"new-{n}") for n in range(12)]
# The rest of the log's items stay unknown to the catalog.
KNOWN = sorted({*random.Random(1).sample(NAMES, 190), *(c[1:3] for c in CLICKS), *UNCLICKED})
CAPPED = ["brand", "category", "tags", "shop", "price", "gift", "colour"]


def _put(server, records):
    assert server.send("PUT", "/api/v1/items", json.dumps(records).encode())[0] == 200


def _whole(server, **query):
    """By source, all of its list with the scores."""
    lists = {}
    while True:
        seen = [spelled(name) for entries in lists.values() for name, _ in entries]
        if not (items := server.recommend(**query, exclude=seen)["items"]):
            return lists
        for one in items:
            entry = (one["shopid"], one["itemid"]), one["degree"] or one["score"]
            lists.setdefault(one["source"], []).append(entry)


def _best_sellers():
    shops = {shop for shop, _ in NAMES}
    sold = [((s, i), n) for s in shops for i, n in SALES.sold(NOON, "month", s).items() if n > 0]
    return sorted(sold, key=lambda entry: (-entry[1], entry[0]))


def _query(strategy, click):
    has_shop = strategy not in ("popular", "bestsellers", "new") or click is CLICKS[0]
    about = {"itemid": click.item, "shopid": click.shop} if has_shop else {}
    about |= {"userid": click.user} if strategy == "recently_viewed" else {}
    return {"strategy": strategy, "period": "month", **about}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A server, and its lists from when the catalog had texts and dates but nothing to drop."""
    stock(folder := tmp_path_factory.mktemp("catalog"), with_categories=False)
    rng = random.Random(0)
    items = {name: random_item(rng, name) for name in KNOWN}
    for number, item in enumerate(items.values()):
        item["added"] += number - item["added"] % len(items)  # no two alike
    with serving(folder, "--deadline=20", NOW) as server:
        _put(server, [item | {"stock": None, "group": None} for item in items.values()])
        lists = {
            (strategy, click): _whole(server, **_query(strategy, click))
            for strategy in STRATEGIES
            for click in CLICKS
        }
        assert all(lists.values())
        for click in CLICKS[1:]:  # a filter reaches past the first 250
            lists["bestsellers", click] = {"bestsellers": _best_sellers()}
        yield server, items, lists


def _fill(strategy, asked, items, lists, click):
    newest = sorted(items, key=lambda name: -items[name]["added"])
    top = items[newest[0]]["added"]
    new = [(name, 1 / (1 + (top - items[name]["added"]) / DAY)) for name in newest if name != asked]
    if strategy == "new":
        return [new]
    everyone = lists["popular", CLICKS[1]]["popular"]
    if strategy == "popular":
        return [everyone, new]
    own = lists["popular", click]["shop_popular"] if asked[0] else []
    return [[entry for entry in some if entry[0] != asked] for some in (own, everyone)] + [new]


@pytest.mark.parametrize("seed", [*range(4), *map(on_release, range(4, 8))])
def test_every_strategy_keeps_to_stock_groups_filters_boosts_and_caps(shop, seed):
    server, items, lists = shop
    rng = random.Random(seed)
    for name, item in items.items():
        new = random_item(rng, name)
        item |= {field: new[field] for field in ("stock", "price", "group", "attributes")}
        item["stock"] = 0 if seed % 4 == 0 and rng.random() < 0.85 else item["stock"]
    _put(server, list(items.values()))

    for strategy in STRATEGIES:
        for _ in range(8):
            query = _query(strategy, click := rng.choice(CLICKS))
            asked = query.get("shopid", ""), query.get("itemid", "")
            filters = [random_filter(rng) for _ in range(rng.choice([0, 1, 1, 2]))]
            # The scores of `similar` are rounded, so a boost could turn a near tie either way.
            factors = rng.sample([0, 0.5, 2, 1000], rng.choice([0, 0, 1, 2]))
            factors = [f for f in factors if strategy != "similar" or f in (0, 1000)]
            boosts = [(factor, *random_filter(rng, 1)) for factor in factors]
            caps = [
                (rng.choice([1, 2, 5]), f) for f in rng.sample(CAPPED, rng.choice([0, 0, 1, 2]))
            ]
            options = {
                "filter": [text for text, _ in filters],
                "boost": [f"{factor}:{text}" for factor, text, _ in boosts],
                "cap": [f"{most}:{field}" for most, field in caps],
            }
            cart, pins = rng.sample(KNOWN, rng.choice([0, 0, 3])), []
            own = list(lists[strategy, click].values())
            if len(filters) == 2 or rng.random() < 0.3:
                pins = rng.sample(KNOWN, rng.choice([0, 3]))
                first = {name: some[:1] for name, some in options.items()}
                _set_slot(server, strategy, first | {"filter": "".join(first["filter"])}, pins)
                options = {"slot": "s"} | {name: some[1:] for name, some in options.items()}
                own = [[entry for entry in some if entry[0] != asked] for some in own]
            can_fill = click is CLICKS[0] or not asked[0]
            if fill := can_fill and rng.random() < 0.5:
                own += _fill(strategy, asked, items, lists, click)
            query |= options | {"fill": fill, "limit": rng.choice([4, 10, 50])}
            query |= {"cart": list(map(spelled, cart)), "explain": rng.random() < 0.3}
            assert names(server.recommend(**query)) == brute_force.page(
                items,
                own,
                asked=asked if asked[0] else (None, None),
                cart=cart,
                pins=pins,
                filters=[passes for _, passes in filters],
                boosts=[(factor, passes) for factor, _, passes in boosts],
                caps=caps,
                limit=query["limit"],
            ), query


def _set_slot(server, strategy, options, pins):
    server.send("DELETE", "/admin/v1/slots/s")
    assert server.send("PUT", "/admin/v1/slots/s", {"strategy": strategy, **options})[0] == 200
    rules = [{"kind": "pin", "shopid": shop, "itemid": item, "slot": "s"} for shop, item in pins]
    assert server.send("POST", "/admin/v1/rules", {"add": rules})[0] == 200
