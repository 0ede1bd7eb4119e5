"""Slots, best sellers, details and the admin routes, one example at a time."""

import json

import pytest

from tests.jobs import build_into
from tests.logs import WORKED_EXAMPLE, write_tracking_log
from tests.processes import eventually, run, serving
from tests.tinyrec.rules.shop import NOW, names, stock
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.brute_force import Sale

ITEM = {"shopid": "1", "itemid": "7"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("slots")


@pytest.fixture(scope="module")
def server(folder):
    stock(folder)
    with serving(folder, "--deadline=20", NOW) as running:
        yield running


def _slot(server, name, rules=(), **options):
    assert server.send("PUT", f"/admin/v1/slots/{name}", options)[0] == 200
    added = [rule | {"slot": name} for rule in rules]
    assert server.send("POST", "/admin/v1/rules", {"add": added})[0] == 200


def test_a_slot_has_its_own_options_and_says_what_to_track(server):
    _slot(server, "next", strategy="session", limit=3)
    target = "/api/v1/recommend?slot=next&shopid=1&itemid=7&limit="
    reply = json.loads(server.request(target, headers={"X-Request-Id": "r1"})[1])
    assert reply["tracking"] == {
        "request_id": "r1",
        "slot": "next",
        "strategy": "session",
        "experiment": None,
        "variant": None,
    }
    whole = names(server.recommend(strategy="session", **ITEM))
    whole.remove(("1", "7"))
    assert names(reply) == whole[:3]
    assert names(server.recommend(slot="next", limit=5, **ITEM)) == whole[:5]
    assert "title" in reply["items"][0]
    assert "title" not in server.recommend(slot="next", details="false", **ITEM)["items"][0]
    assert server.ask(slot="next", strategy="popular")[0] == 400
    assert server.ask(slot="Next")[1]["error"]["code"] == "not_found"


def test_a_slot_that_fills_has_a_list_for_a_stranger(server):
    _slot(server, "for-you", fill=True)
    assert (
        names(server.recommend(slot="for-you")) == names(server.recommend(strategy="popular"))[:10]
    )
    assert server.ask(slot="for-you", fill="false")[0] == 400


def test_an_item_without_its_shop_is_refused_where_it_would_be_listed(server):
    _slot(server, "top", strategy="bestsellers")
    assert "itemid needs a shopid" in server.ask(slot="top", itemid="7")[1]["error"]["message"]


def test_a_shop_s_best_sellers_are_its_top(server):
    top = server.get("/api/v1/shops/10/top?limit=50")[1]["items"]
    reply = server.recommend(strategy="bestsellers", shopid="10", explain="true")
    assert [(i["itemid"], i["score"]) for i in reply["items"]] == [
        (t["itemid"], t["sold"]) for t in top
    ]
    assert f"{top[0]['sold']} units in the last 24 hours" in reply["items"][0]["reason"]


def test_best_sellers_need_sales_and_no_clicks(tmp_path):
    with serving(tmp_path, NOW, "--deadline=20") as server:
        assert server.ask(strategy="bestsellers")[1]["error"]["code"] == "not_built"
        sales = shops.write_sales(tmp_path / "sales", [Sale("1", shops.NOON, "0", "mug", 2)])
        shops.load(f"sqlite:///{tmp_path}/tinyrec-data/state.db", sales)
        _slot(server, "top", [{"kind": "drop_clicked"}], strategy="bestsellers", fill=True)
        eventually(lambda: server.ask(slot="top")[0] == 200)
        reply = server.recommend(slot="top", userid="1")
        assert (names(reply), reply["degraded"]) == ([("0", "mug")], [])


def test_a_trace_shows_both_lists_and_what_became_of_each_item(server):
    first, second, third = names(server.recommend(**ITEM))[:3]
    hide = {"kind": "hide", "shopid": first[0], "itemid": first[1]}
    _slot(server, "traced", [hide, {"kind": "pin", "shopid": "x", "itemid": "y"}], limit=3)
    query = "slot=traced&shopid=1&itemid=7&userid=user3"
    trace = server.get(f"/admin/v1/trace?{query}")[1]
    assert trace["items"] == server.get(f"/api/v1/recommend?{query}&explain=true")[1]["items"]
    assert names(trace) == [("x", "y"), second, third]
    fates = [(one["position"], one["left_out"]) for one in trace["lists"]["item"][:4]]
    assert fates == [(None, "hidden"), (2, None), (3, None), (None, None)]
    by_user = {"items": [one["item"] for one in trace["lists"]["user"]]}
    assert names(by_user) == names(server.recommend(userid="user3"))


def test_a_list_that_the_rules_made_short_says_so(server):
    _slot(server, "few", [{"kind": "cap", "per_shop": 1}, {"kind": "hide_shop", "shopid": "10"}])
    notes = " ".join(server.recommend(slot="few", explain="true", **ITEM)["notes"])
    assert "The rules hide" in notes
    assert "The cap of 1 for each shop" in notes


def test_details_are_added_when_asked_for_and_follow_each_load(folder, server):
    def details():
        items = server.recommend(**ITEM, limit=3, details="true")["items"]
        return [(item["title"], item["picture"], item["link"]) for item in items]

    def load(header, *rows, options=()):
        path = shops.write_rows(folder / "items.csv", header, rows)
        return json.loads(run(folder, "items", "load", path, "--json", *options).stdout)

    first, second, _ = names(server.recommend(**ITEM, limit=3))
    assert details() == [(None, None, None)] * 3
    loaded = load(
        ["shopid", "itemid", "Name", "image_link", "URL"],
        [*first, ' <b>"Two"\r\nlines ', "https://a.example/1.jpg", "/p/1"],
        [*second, "Bad", "ftp://a.example/2", " JavaScript:alert(1)"],
        [*second, "", "", ""],
    )
    assert [finding["examples"][0]["line"] for finding in loaded["doubts"].values()] == [4, 4]
    whole = ('<b>"Two" lines', "https://a.example/1.jpg", "/p/1")
    eventually(lambda: details() == [whole, ("Bad", None, None), (None, None, None)])
    assert "title" not in server.recommend(**ITEM)["items"][0]

    assert load(["shopid", "itemid", "title"], [*first, "New"])["changed"] == 1
    eventually(lambda: details()[:2] == [("New", *whole[1:]), ("Bad", None, None)])
    assert load(["sku", "title"], [second[1], "Anywhere"], options=["--replace"])["removed"] == 1
    eventually(lambda: details()[1] == ("Anywhere", None, None))
    (folder / "weights.csv").write_text("itemid,weight\n7,1\n")
    assert "no title" in run(folder, "items", "load", "weights.csv", status=1).stderr


def test_a_long_list_is_uploaded_and_removed(server):
    _slot(server, "stocked", strategy="popular")
    [first] = names(server.recommend(slot="stocked", limit=1))
    lines = "\n".join([":".join(first), *(f"shop:item-{n}" for n in range(20_000))]).encode()
    status, reply = server.send("PUT", "/admin/v1/lists/gone?slot=stocked", lines)
    assert (status, reply["items"]) == (200, 20_001)
    assert first not in names(server.recommend(slot="stocked"))
    assert server.get("/admin/v1/rules")[1]["lists"] == [
        {"name": "gone", "slot": "stocked", "items": 20_001}
    ]
    assert server.send("DELETE", "/admin/v1/lists/gone?slot=stocked")[1]["removed"] == 20_001
    assert first in names(server.recommend(slot="stocked"))


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("POST rules", b"{", 400, "not the JSON"),
        ("POST rules", b"[" * 100_000, 400, "not the JSON"),
        ("POST rules", {"add": [{"kind": "hide", "item": "7"}]}, 400, "unknown field `item`"),
        ("POST rules", {"add": [{"kind": "hide", "itemid": ""}]}, 400, "itemid must be"),
        ("POST rules", {"add": [{"kind": "cap", "per_shop": 0}]}, 400, "per_shop"),
        ("POST rules", {"add": [{"kind": "category", "category": "hats"}]}, 400, "no category"),
        ("POST rules", {"add": [{"kind": "drop_clicked", "slot": "none"}]}, 404, "no slot"),
        ("PUT slots/a%20b", {}, 400, "cannot name a slot"),
        ("PUT slots/a", {"strategy": "best"}, 400, "strategy"),
        ("POST slots/a", {"was": {"options": {}}, "new": {"options": {}}}, 400, "has removed"),
        ("POST slots/a", {"was": None, "new": {"options": {"filter": "?"}}}, 400, "filter"),
        ("POST slots/a", {"new": {"options": {}}}, 400, "`was`"),
        ("POST trace", {"options": {}}, 400, "slot is missing"),
        ("POST trace?slot=a", {"options": {"strategy": "best"}}, 400, "strategy must be"),
        ("POST trace?slot=a", {"options": {"cap": ["brand"]}}, 400, "cap"),
        ("PUT lists/a", b"", 400, "no usable item in list"),
        ("PUT lists/a", b"a,b\n1,2\n", 400, "list: no column is named for “Product id”"),
        ("DELETE slots/none", None, 404, "no slot"),
        ("DELETE rules", None, 405, "GET or POST"),
        ("POST rollback/clicks", None, 404, "no earlier generation"),
        ("POST rollback/contacts", None, 503, "tinyrec contacts build"),
        ("POST rollback/other", None, 400, "clicks, contacts"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_change_is_named_and_changes_nothing(server, route, body, status, cause):
    before = server.get("/admin/v1/rules"), server.get("/admin/v1/slots")
    method, path = route.split()
    answered, reply = server.send(method, f"/admin/v1/{path}", body)
    assert (answered, cause in reply["error"]["message"]) == (status, True), reply
    assert (server.get("/admin/v1/rules"), server.get("/admin/v1/slots")) == before


def test_generations_are_listed_and_rolled_back_in_any_store(tmp_path, any_store):
    for log in (WORKED_EXAMPLE, WORKED_EXAMPLE[:2]):
        build_into(any_store, write_tracking_log(tmp_path / "log", log))
    with serving(tmp_path, f"--store={any_store}", "--deadline=20") as server:
        listed = server.get("/admin/v1/generations/clicks")[1]
        assert listed == json.loads(
            run(tmp_path, "generations", f"--store={any_store}", "--json").stdout
        )
        assert server.get("/admin/v1/samples")[1]["users"] == ["1"]
        earlier = listed["generations"][1]["id"]
        assert server.send("POST", "/admin/v1/rollback/clicks") == (200, {"live": earlier})
        eventually(lambda: len(server.recommend(shopid="3", itemid="A")["items"]) == 2)
