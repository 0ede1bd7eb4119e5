"""Random rules and random requests, on real servers."""

import random
from functools import cache

import pytest

from tests.mixer.strategies.brute_force import Event, Strategies
from tests.processes import serving
from tests.tinyrec.rules import brute_force
from tests.tinyrec.rules.shop import (
    CATEGORIES,
    DEGREES,
    LOG,
    NAMES,
    NOW,
    SALES,
    names,
    spelled,
    stock,
)
from tests.tinyrec.sales.brute_force import DAY
from tests.tinyrec.sales.shops import NOON

POPULAR = cache(Strategies([Event(*click) for click in LOG], {}).popular)
VISITS = [[], [NAMES[3]], [NAMES[40], NAMES[90], NAMES[-1]]]
CLICKS = random.Random(0).sample(LOG, 6)
STRATEGIES = ("degree", "session", "popular", "bestsellers")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    stock(folder := tmp_path_factory.mktemp("rules"))
    with serving(folder, "--deadline=20", NOW) as running:
        yield running


@pytest.fixture(scope="module")
def session_lists(server):
    """Whole, and from before there is any rule."""
    lists = {}
    for click in CLICKS:
        for visit in VISITS:
            query = {"itemid": click.item, "shopid": click.shop, "userid": click.user}
            query |= {"strategy": "session", "recent": list(map(spelled, visit))}
            whole = lists[click, tuple(visit)] = []
            while more := names(server.recommend(**query, exclude=list(map(spelled, whole)))):
                whole += more
    assert max(map(len, lists.values())) > 100
    return lists


def _random_rules(rng, slot, only_hides):
    def item(names=NAMES):
        return dict(zip(("shopid", "itemid"), rng.choice(names), strict=True))

    rules = [{"kind": "hide", **item()} for _ in range(rng.choice([0, 30, 200]))]
    rules += [{"kind": "hide", **item(), "shopid": ""} for _ in range(rng.choice([0, 8]))]
    rules += [{"kind": "hide_shop", "shopid": item()["shopid"]}] * (rng.random() < 0.2)
    if not only_hides:
        others = [
            {"kind": "category", "category": rng.choice([*CATEGORIES, "", ""])},
            {"kind": "cap", "per_shop": rng.choice([1, 3, 20])},
            {"kind": "drop_clicked"},
        ]
        rules += [rule for rule in others if rng.random() < 0.3]
        for shopid, itemid in rng.sample([*NAMES, CLICKS[0][1:3]], rng.choice([0, 2, 5])):
            beside = rng.choice([None, item([click[1:3] for click in CLICKS[:2]])])
            pin = {"shopid": shopid, "itemid": itemid, "position": rng.choice([1, 1, 2, 6, 50])}
            rules.append({"kind": "pin", **pin, "beside": beside})
    return [rule | {"slot": slot} for rule in rules]


def _candidates(query, visit, rules, by_session):
    shop, strategy = query["shopid"], query.get("strategy", "degree")
    if strategy == "degree":
        lists = {
            "item": DEGREES.recall_item(*rules.item),
            "user": DEGREES.recall_user(query["userid"]),
        }
    elif strategy == "session":
        lists = {"session": by_session}
    elif strategy == "bestsellers":
        lists = {strategy: brute_force.best_sellers(shop, query["period"], rules.in_category)}
    else:
        lists = {"shop_popular" if shop else "popular": POPULAR(shop or None)}
    if query.get("fill"):
        skipped = () if strategy == "popular" else {rules.item, *visit}
        shop = shop or (visit[-1][0] if visit and strategy != "popular" else "")
        for source, of in [*[("shop_popular", shop)] * bool(shop), ("popular", None)]:
            lists[source] = [e for e in POPULAR(of)[: brute_force.DEEPEST] if e[:2] not in skipped]
    return [(source, entry[:2]) for source, some in lists.items() for entry in some[:250]]


@pytest.mark.parametrize("seed", range(12))
def test_every_strategy_and_the_fill_keep_to_the_rules(server, session_lists, seed):
    rng = random.Random(seed)
    for strategy in STRATEGIES:
        assert server.send("PUT", f"/admin/v1/slots/{strategy}", {"strategy": strategy})[0] == 200
    rules = [r for slot in ("", *STRATEGIES) for r in _random_rules(rng, slot, seed % 3 == 0)]
    old = server.get("/admin/v1/rules?limit=9999")[1]["rules"]
    assert server.send("POST", "/admin/v1/rules", {"remove": old})[0] == 200
    assert server.send("POST", "/admin/v1/rules", {"add": rules})[0] == 200

    for _ in range(30):
        click, visit, strategy = rng.choice(CLICKS), [], rng.choice(STRATEGIES)
        query = {"itemid": click.item, "shopid": click.shop, "userid": click.user}
        query |= {"limit": rng.choice([1, 6, 50])}
        exclude = []
        if strategy != "degree" or rng.random() < 0.5:
            visit, exclude = rng.choice(VISITS), rng.sample(NAMES, rng.choice([0, 0, 30]))
            query |= {"recent": list(map(spelled, visit)), "exclude": list(map(spelled, exclude))}
            query |= {"strategy": strategy, "period": rng.choice(["day", "week", "month"])}
            query |= {"slot": rng.choice(["", strategy]), "explain": rng.choice(["", "", "true"])}
            query |= {"fill": rng.choice(["", "true"])}
        if strategy in ("popular", "bestsellers") and rng.random() < 0.5:
            query |= {"itemid": "", "shopid": ""}
        item = query["shopid"], query["itemid"]
        holding = brute_force.Rules(rules, query.get("slot", ""), item, click.user, visit)
        candidates = _candidates(query, visit, holding, session_lists[click, tuple(visit)])
        reply = server.recommend(**query)
        found = [(one["source"], (one["shopid"], one["itemid"])) for one in reply["items"]]
        assert found == holding.apply(candidates, exclude, query["limit"]), query


@pytest.mark.parametrize("seed", range(4))
def test_a_preview_is_what_the_slot_serves_once_it_is_saved(server, seed):
    rng, route = random.Random(seed), f"/admin/v1/slots/edited{seed}"
    server.send("POST", "/admin/v1/rules", {"add": _random_rules(rng, "", only_hides=False)})
    was, positions = None, []
    for _ in range(8):
        rules = [rule for _ in range(3) for rule in _random_rules(rng, "", only_hides=False)]
        pins = {(r["shopid"], r["itemid"]): r for r in rules if r["kind"] == "pin"}
        options = {"strategy": rng.choice(STRATEGIES), "limit": rng.choice([2, 8]), "fill": True}
        new, click = {"options": options, "pins": list(pins.values())}, rng.choice(CLICKS[:2])
        query = f"slot=edited{seed}&shopid={click.shop}&itemid={click.item}&userid={click.user}"
        preview = server.send("POST", f"/admin/v1/trace?{query}", new)[1]
        assert server.get(route)[1] == was if was else server.get(route)[0] == 404

        was = server.send("POST", route, {"was": was, "new": new})[1]
        assert preview["items"] == server.get(f"/api/v1/recommend?{query}&explain=true")[1]["items"]
        for pin in preview["pins"]:
            positions.append(pin["position"])
            assert bool(pin["position"]) != bool(pin["left_out"])
            assert (
                not pin["position"]
                or names(preview)[pin["position"] - 1] == names({"items": [pin["item"]]})[0]
            )
    assert None in positions
    assert any(positions)


def test_an_item_s_days_are_spans_of_24_hours_that_add_up_to_its_month(server):
    for shop in ("", "10"):
        days = server.get(f"/admin/v1/sales/7?shopid={shop}")[1]["days"]
        ends = range(NOON - 29 * DAY, NOON + 1, DAY)
        expected = [SALES.sold(end, "day", shop or None)["7"] for end in ends]
        assert [day["sold"] for day in days] == expected
        assert sum(expected) == server.get(f"/api/v1/items/7/sales?shopid={shop}")[1]["month"] > 0
    assert days[-1]["until"] == "2023-11-15T12:00:00Z"
