"""The learned lists and the tables of purchases, from real servers, for a shop of known habits."""

import csv
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from protos.recall_pb2 import ItemQuery, StrategyQuery
from protos.recall_pb2_grpc import RecallItemStub, RecallStrategyStub
from tests.logs import MIDNIGHT
from tests.mixer.strategies.brute_force import Event
from tests.mixer.strategies.shops import (
    DAY,
    THEMES,
    themed_shop,
    themed_titles,
    write_events,
    write_themed_items,
)
from tests.processes import eventually, run, serving

_LOG, _TITLES = themed_shop(seed=3), themed_titles()
_ASKED = {
    "for_you": {"userid": "u1"},
    "bought_together": {"cart": "s:tent4"},
    "viewed_then_bought": {"shopid": "s", "itemid": "tent3"},
    "buy_again": {"userid": "u1"},
    "trending": {},
}


def _write(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    run(folder, "items", "load", write_themed_items(folder / "items.csv"))
    said = run(folder, "build", write_events(folder / "log", _LOG)).stdout
    assert "for_you with repeats: kept " in said
    assert "and left out of the lists\n  s:postage" in said
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder, "--deadline=20", "--rebuild-every=never") as server:
        yield server


def _ids(server, strategy=None, **query):
    reply = server.recommend(**query, **({"strategy": strategy} if strategy else {}))
    assert not reply["degraded"]
    return [item["itemid"] for item in reply["items"]]


def _done_by(user, event=None):
    return {e.item for e in _LOG if e.user == user and event in (None, e.event)} - {"postage"}


def test_each_list_finds_its_habit_and_none_has_postage(server):
    for theme in THEMES:
        at = {"shopid": "s", "itemid": f"{theme}0"}
        assert _ids(server, "bought_together", **at)[0] == f"{theme}1"
        assert _ids(server, "bought_together", cart=[f"s:{theme}0", "s:postage"])[0] == f"{theme}1"
        assert _ids(server, "viewed_then_bought", shopid="s", itemid=f"{theme}3")[0] == f"{theme}4"
    assert _ids(server, "trending")[0] == _ids(server, "trending", shopid="s")[0] == "tent7"
    staples = []
    for person in range(0, 200, 5):
        again = _ids(server, "buy_again", userid=f"u{person}")
        assert set(again) == _done_by(f"u{person}", "buy")
        staples.append(f"{THEMES[person % 6]}2" in again[:2])
    assert sum(staples) >= 34
    for strategy, query in _ASKED.items():
        listed = _ids(server, strategy, repeats="true", **query)
        assert listed
        assert "postage" not in listed


def test_for_you_serves_a_stranger_a_click_and_a_customer(server):
    assert len(set(_ids(server, "for_you", limit=20))) == 20
    assert _ids(server, "for_you", recent="s:unheard-of")[0] == _ids(server, "for_you")[0]
    for visit in {"recent": "s:easel5"}, {"shopid": "s", "itemid": "easel5"}:
        listed = _ids(server, "for_you", **visit)
        assert "easel5" not in listed
        assert {item[:-1] for item in listed[:5]} == {"easel"}
    beside_cart = _ids(server, "for_you", cart="s:easel5")
    assert "easel5" not in beside_cart
    assert set(beside_cart[:2]) == {"easel2", "easel4"}  # only those are ever ordered with it
    for user in "u1", "u2", "u3":
        assert _done_by(user).isdisjoint(_ids(server, "for_you", userid=user))
        assert _done_by(user) < set(_ids(server, "for_you", userid=user, repeats="true"))


def test_every_reason_is_true_and_has_a_title(server):
    orders, choosers = defaultdict(set), defaultdict(set)
    for event in _LOG:
        choosers[event.item].add(event.user)
        orders[event.item] |= {(event.user, event.time)} if event.event == "buy" else set()
    seen = set()
    queries = [{"strategy": "for_you", "userid": f"u{n}", "repeats": "true"} for n in range(12)]
    queries += [{"strategy": "for_you", "recent": "s:tent8"}]
    queries += [{"strategy": name, **query} for name, query in _ASKED.items()]
    for query in queries:
        user = query.get("userid")
        for item in server.recommend(**query, explain="true")["items"]:
            own, origin = item["itemid"], item.get("because", {}).get("itemid")
            words = item["reason"].replace(_TITLES.get(origin, "\0"), "X")
            shared, people = len(orders[own] & orders[origin]), choosers[own] & choosers[origin]
            assert {
                "Often bought with X.": shared >= 3,
                "Also bought with X.": 0 < shared < 3,
                "Chosen by others after X.": people,
                "Chosen by others who chose X.": people,
                "Bought by others after looking at X.": people and orders[own],
                "Similar to X.": origin and (own[-1] == origin[-1] or own[:-1] == origin[:-1]),
                "Related to X.": origin,
                "Popular lately.": choosers[own],
                "On the rise lately.": choosers[own],
                "Yet to be discovered.": not choosers[own],
                "You have bought it before.": own in _done_by(user, "buy"),
                "You looked at it.": own in _done_by(user, "click"),
            }[words], (query, item)
            assert not (user and origin) or origin in _done_by(user)
            seen.add(words)
    assert len(seen) >= 9


def test_new_products_get_one_place_in_ten(server):
    new, shown = {item for item in _TITLES if item not in {e.item for e in _LOG}}, []
    for visitor in range(60):
        listed = _ids(server, "for_you", visitorid=visitor, limit=10)
        assert listed[0] not in new
        [place] = [n for n, item in enumerate(listed) if item in new]
        shown.append((place, listed[place]))
    assert {item for _, item in shown} == new
    assert {place for place, _ in shown} == set(range(1, 10))
    assert {"kayak7", "kayak8"} & set(_ids(server, "for_you", recent="s:kayak1", limit=10))


@pytest.mark.parametrize("strategy", _ASKED)
def test_slots_rules_filters_and_experiments_hold(server, strategy):
    query, slot = _ASKED[strategy], strategy.replace("_", "-")
    whole = _ids(server, strategy, **query)
    cheap = [item for item in whole if int(item[-1]) < 5]
    assert _ids(server, strategy, filter="price < 6", **query)[: len(cheap)] == cheap
    assert _ids(server, strategy, boost=f"0:item = '{whole[0]}'", **query)[0] == whole[1]
    assert (
        server.send("PUT", f"/admin/v1/slots/{slot}", {"strategy": strategy, "limit": 3})[0] < 300
    )
    rules = [
        {"kind": "hide", "slot": slot, "itemid": whole[0]},
        {"kind": "pin", "slot": slot, "shopid": "s", "itemid": "violin6", "position": 2},
    ]
    assert server.send("POST", "/admin/v1/rules", {"add": rules})[0] == 200
    rest = [item for item in whole[1:] if item != "violin6"]
    assert _ids(server, slot=slot, **query) == [rest[0], "violin6", rest[1]]
    variants = [
        {"name": "control"},
        {"name": "other", "options": {"strategy": "for_you", "repeats": True}},
    ]
    design = {"name": slot, "slot": slot, "variants": variants}
    assert (started := server.send("POST", "/admin/v1/experiments", design))[0] < 300, started
    replies = [server.recommend(slot=slot, visitorid=n, **query) for n in range(16)]
    served = {(one["tracking"]["variant"], one["tracking"]["strategy"]) for one in replies}
    assert served == {("control", strategy), ("other", "for_you")}


def test_what_is_missing_is_named(server):
    for strategy, words in (
        ("bought_together", "an itemid or a cart"),
        ("viewed_then_bought", "an itemid"),
    ):
        assert words in server.ask(strategy=strategy)[1]["error"]["message"]
    for strategy in "bought_together", "for_you":
        assert (
            "cart must be SHOP:ITEM"
            in server.ask(strategy=strategy, cart="tent0")[1]["error"]["message"]
        )
    assert "nobody to go by" in server.recommend(strategy="buy_again", explain="true")["notes"][0]
    server.send("PUT", "/admin/v1/slots/cart-page", {"strategy": "bought_together"})
    assert _ids(server, slot="cart-page") == _ids(server, "bought_together", cart="s:none") == []


def test_orders_returns_and_erasures_show_before_the_next_build(tmp_path, tinyrec):
    def load(name, *lines):
        header = "invoice", "user", "item", "quantity", "time"
        rows = [(order, "ann", item, n, MIDNIGHT + DAY * day) for order, item, n, day in lines]
        tinyrec("sales", "load", _write(tmp_path / name, [header, *rows]))

    load(
        "1.csv",
        *((f"o{n}", "tea", 1, n) for n in range(5)),
        ("o4", "mug", 1, 4),
        ("o5", "pot", 1, 5),
    )
    tinyrec("build")
    with serving(tmp_path, "--deadline=20", "--rebuild-every=never") as server:
        assert _ids(server, "buy_again", userid="ann") == ["tea", "pot", "mug"]
        [held] = server.get("/api/v1/people/ann")[1]["purchases"].values()
        assert len(held) == 7
        load("2.csv", ("o5", "pot", -1, 6), ("o6", "jam", 1, 7))
        eventually(lambda: _ids(server, "buy_again", userid="ann") == ["tea", "mug", "jam"])
        assert _ids(server, "for_you", userid="ann") == ["pot"]
        tinyrec("people", "forget", "ann")
        eventually(lambda: _ids(server, "buy_again", userid="ann") == [])
        assert server.get("/api/v1/people/ann")[1]["purchases"] == {}


def test_a_shop_of_orders_alone_with_two_stores(tmp_path, tinyrec):
    orders = [e for e in themed_shop(seed=6, people=60) if e.event == "buy"]
    orders = [e._replace(shop="de") if e.item.startswith("tent") else e for e in orders]
    orders.append(Event("u0", "s", "kayak1", MIDNIGHT, "buy"))
    write_events(tmp_path / "log", orders)
    for second, items in enumerate([["tent0", "tent8"], ["tent9"]]):
        rows = [("de", item, f"Tent {item}", 1_790_000_000 + second) for item in items]
        tinyrec(
            "items",
            "load",
            "--new-shops",
            _write(tmp_path / "items.csv", [("shop", "item", "title", "added"), *rows]),
        )
    tinyrec("build", "log")
    with serving(tmp_path, "--deadline=20", "--rebuild-every=never") as server:
        for strategy in "degree", "session", "popular", "bought_together":
            listed = _ids(server, strategy, shopid="s", itemid="easel0", userid="u2", fill="true")
            assert listed[0].startswith("easel") or strategy == "popular"
            assert "postage" not in listed
        for strategy in "for_you", "buy_again":
            for shop, expected in ("de", {"de"}), ("s", {"s"}), ("", {"de", "s"}), ("xx", set()):
                items = server.recommend(strategy=strategy, shopid=shop, userid="u0")["items"]
                assert {item["shopid"] for item in items} == expected
        assert _ids(server, "for_you", shopid="xx") == []
        items = server.recommend(strategy="for_you", explain="true")["items"]
        others = {i["itemid"]: i["reason"] for i in items if i["reason"] != "Popular lately."}
        assert others == {"tent9": "New in the shop."}


def test_a_history_of_the_longest_ids_fits_in_a_query(tmp_path, tinyrec):

    shop, items = "s" * 128, [f"{n:0128}" for n in range(200)]
    kinds = "click", "cart", "buy"
    log = [
        Event("u", shop, item, MIDNIGHT + n, kind) for n, item in enumerate(items) for kind in kinds
    ]
    tinyrec("build", write_events(tmp_path / "log", log))
    with serving(tmp_path, "--deadline=20") as server, ThreadPoolExecutor(40) as pool:
        lists = pool.map(lambda n: _ids(server, "buy_again", userid="u", limit=n), range(1, 41))
        assert list(map(len, lists)) == list(range(1, 41))


def test_the_recall_services_answer_by_themselves(folder, server):
    with (
        serving(folder, "recall_item") as of_items,
        serving(folder, "recall_user") as of_users,
        grpc.insecure_channel(of_items.address) as item_line,
        grpc.insecure_channel(of_users.address) as user_line,
    ):
        by_item, by_user = RecallItemStub(item_line).Recall, RecallStrategyStub(user_line).Recall
        found = by_item(ItemQuery(strategy="bought_together", shopid="s", itemid="tent0"))
        assert found.items[0].itemid == "tent1"
        found = by_user(StrategyQuery(strategy="for_you", userid="u1"))
        assert [one.itemid for one in found.items] == _ids(server, "for_you", userid="u1")
        for ask, query in [
            (by_item, ItemQuery(strategy="for_you", shopid="s", itemid="tent0")),
            (by_user, StrategyQuery(strategy="for_you", history=b"\x05\x00cut short")),
        ]:
            with pytest.raises(grpc.RpcError) as refused:
                ask(query)
            assert refused.value.code() is grpc.StatusCode.INVALID_ARGUMENT
