"""The catalog over HTTP: updates, what a page may see, refusals, and the copy on disk."""

import json
import shutil

import pytest

from tests.processes import eventually, run, serving
from tests.tinyrec.catalog.shop import put
from tests.tinyrec.storage.database.faults import lose

ITEMS = [
    {"item": "mug", "title": "Red mug", "price": 4.5, "old_price": 6, "brand": "Acme", "added": 30},
    {"item": "cup", "title": "Red cup", "price": 3, "category": "Home > Cups", "added": 20},
    {"item": "pot", "title": "Red pot", "price": 30, "stock": 2, "added": 10},
]
ITEMS = [one | {"added": f"2025-01-{one['added']}"} for one in ITEMS]
ITEMS[0]["attributes"] = {"margin": 0.1, "colour": "red"}
ITEMS[2]["attributes"] = {"margin": 0.6}


def send(client, records):
    return client.send("PUT", "/api/v1/items", json.dumps(records).encode())


def listed(client, **query):
    return [one["itemid"] for one in client.recommend(**{"strategy": "new"} | query)["items"]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("items")
    put(f"sqlite:///{folder}/tinyrec-data/state.db", ITEMS)
    run(folder, "items", "settings", "--public=colour", "--currency=gbp")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder, "--allow-origin=https://shop.example", "--deadline=20") as running:
        yield running


def test_details_have_prices_and_only_public_attributes(server):
    reply = server.stranger.recommend(strategy="new", details="true", limit=2)
    mug, cup = reply["items"]
    assert (mug["price"], mug["old_price"], mug["brand"], reply["currency"]) == (
        4.5,
        6,
        "Acme",
        "GBP",
    )
    assert (mug["attributes"], cup["category"]) == ({"colour": "red"}, "Home > Cups")
    assert "margin" not in json.dumps(reply)


@pytest.mark.parametrize(
    "query",
    [
        {"filter": "margin > 0.5"},
        {"filter": "price < item.margin"},
        {"filter": "stock > 1"},
        {"boost": "2:margin > 0.5"},
        {"cap": "1:margin"},
    ],
    ids=str,
)
def test_to_a_page_a_private_field_is_one_that_does_not_exist(server, query):
    status, reply = server.stranger.ask(strategy="new", **query)
    known = reply["error"]["message"].partition(", at character")[2]
    assert (status, "colour" in known, "margin" in known) == (400, True, False)
    assert server.shop.ask(strategy="new", **query)[0] == 200


def test_a_slot_may_use_a_private_field_and_a_request_adds_to_it(server, folder):
    options = ["--filter=margin IS NOT NULL", "--boost=100:margin > 0.5", "--strategy=new"]
    run(folder, "slots", "set", "rich", *options)
    eventually(lambda: server.ask(slot="rich")[0] == 200)
    reply = server.stranger.recommend(slot="rich", explain="true")
    assert [one["itemid"] for one in reply["items"]] == ["pot", "mug"]
    assert not any(word in json.dumps(reply) for word in ("margin", "score", "boost"))
    assert listed(server.stranger, slot="rich", filter="price < 5") == ["mug"]
    assert "by 100." in server.shop.recommend(slot="rich", explain="true")["items"][0]["reason"]


def test_an_experiment_s_variant_has_its_own_filter_and_keeps_the_request_s(server, folder):
    run(folder, "slots", "set", "tested", "--strategy=new")
    start = ["experiments", "start", "cheap", "--slot=tested", "--variant=control"]
    wrong = run(folder, *start, "--variant=b:filter=prize < 5", status=2).stderr
    assert "The nearest is price" in wrong
    run(folder, *start, "--variant=b:filter=price IN (3, 4.5),cap=1:brand,boost=99:item = 'cup'")
    eventually(
        lambda: server.ask(slot="tested", visitorid="1")[1].get("tracking", {}).get("variant")
    )
    replies = [server.recommend(slot="tested", visitorid=n, filter="price > 4") for n in range(30)]
    lists = {r["tracking"]["variant"]: [one["itemid"] for one in r["items"]] for r in replies}
    assert lists == {"control": ["mug", "pot"], "b": ["mug"]}


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("filter", "price < 5 AND brnd = 'x'", "'brnd', at character 15. The nearest is brand"),
        ("filter", "price < 'five'", "with a number, not 'five' at character 9"),
        ("filter", "brand = 5", "text, in single quotes, not 5 at character 9"),
        ("filter", "brand = Acme", "'Acme', at character 9"),
        ("filter", "brand < 'x'", "< at character 7 is for numbers"),
        ("filter", "price + brand > 1", "brand at character 9 is not one"),
        ("filter", "added > 'soon'", "is not a date"),
        ("filter", "price <", "ends too soon"),
        ("filter", "price < 5; DROP", "at character 10"),
        ("filter", "__import__('os')", "cannot be read"),
        ("filter", "price", "is not a condition"),
        ("filter", "NOT " * 40 + "price < 5", "32 levels"),
        ("filter", " OR ".join(["price < 5"] * 33), "32 comparisons"),
        ("filter", "price < 5" + " " * 2000, "2,000 characters"),
        ("boost", "brand = 'x'", "FACTOR:FILTER"),
        ("boost", "1e9:price < 5", "FACTOR:FILTER"),
        ("boost", "1.5:brnd = 'x'", "at character 5"),
        ("cap", "0:brand", "N:FIELD"),
        ("cap", "2:brnd", "at character 3"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_pointed_at_in_a_request_and_when_a_slot_is_saved(server, name, text, words):
    options = {name: text if name == "filter" else [text]}
    for status, reply in (
        server.shop.ask(strategy="new", **options),
        server.send("PUT", "/admin/v1/slots/x", options),
    ):
        assert (status, words in reply["error"]["message"]) == (400, True), reply
    assert server.ask(slot="x")[0] == 404


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"title": "No id"}, "`item`"),
        ({"item": "a", "prize": 1}, "The nearest is price"),
        ({"item": "a", "price": -1}, "price is not from 0"),
        ({"item": "a", "price": "3 USD"}, "are in GBP"),
        ({"item": "a", "stock": "many"}, "`$.stock`"),
        ({"item": "a", "link": "javascript:alert(1)"}, "link starts with neither"),
        ({"item": "a", "margin": "high"}, "margin is not a number"),
        ({"item": "a\0"}, "NUL"),
    ],
    ids=str,
)
def test_a_wrong_update_is_named_and_changes_nothing(server, record, words):
    status, reply = send(server.shop, [{"item": "mug", "stock": 0}, record])
    message = reply["error"]["message"]
    assert (status, "item [1]" in message, words in message) == (400, True, True), message
    assert "mug" in listed(server)


def test_only_the_shop_changes_items_and_only_an_admin_searches(server):
    assert send(server.stranger, [{"item": "mug", "stock": 0}])[0] == 401
    assert send(server.shop, [{"item": n} for n in range(10_001)])[0] == 400
    assert server.shop.request("/admin/v1/items?q=mug", headers={"X-API-Key": "x"})[0].status == 401
    [found] = server.get("/admin/v1/items?q=red+MU")[1]["items"]
    assert (found["itemid"], found["attributes"]["margin"]) == ("mug", 0.1)


def test_an_update_reaches_another_mixer_and_outlasts_the_database(tmp_path, new_database):
    put(url := new_database(), ITEMS)
    options = f"--database={url}", "--deadline=20", "--event-workers=0"
    with (
        serving(tmp_path, "mixer", *options, "--rules-copy=other") as other,
        serving(tmp_path, *options, "--workers=2") as server,
    ):
        updates = [{"item": "cup", "stock": 0}, {"itemid": "jug", "title": "Red jug"}]
        assert send(other, updates) == (200, {"added": 1, "changed": 1, "items": 4})
        assert listed(other) == ["jug", "mug", "pot"]
        eventually(lambda: listed(server) == ["jug", "mug", "pot"])
        eventually(
            lambda: sorted(listed(server, strategy="similar", itemid="jug")) == ["mug", "pot"]
        )
    (tmp_path / "stock.csv").write_text("item,stock\nmug,0\n")
    run(tmp_path, "items", "load", "stock.csv", f"--database={url}")
    lose(url)
    with serving(tmp_path, "mixer", *options) as server:
        assert listed(server) == ["jug", "pot"]
        assert "catalog" in server.recommend(strategy="new")["degraded"]
    shutil.rmtree(*tmp_path.glob("tinyrec-data/catalog-*"))
    with serving(tmp_path, "mixer", *options) as server:
        status, reply = server.ask(strategy="popular")
        assert (status, "any item may be sold out" in reply["error"]["message"]) == (503, True)


def test_a_large_catalog_is_indexed_before_the_first_answer_and_again_if_damaged(tmp_path):
    items = [
        {"item": n, "title": f"Word{n % 70} thing{n % 9}", "stock": n % 2} for n in range(6000)
    ]
    put(f"sqlite:///{tmp_path}/tinyrec-data/state.db", items)
    for pattern in ("", "*.index", "*.journal"):
        for path in tmp_path.glob(f"tinyrec-data/catalog-*/{pattern}") if pattern else ():
            path.write_bytes(path.read_bytes()[:20] + b"?" + path.read_bytes()[21:])
        with serving(tmp_path, "mixer", "--event-workers=0") as server:
            assert ("must be made anew" in server.output) == bool(pattern)
            assert [int(item) % 2 for item in listed(server, limit=50)] == [1] * 50
            send(server, [{"item": 1, "price": len(pattern)}])


def test_a_mixer_that_cannot_keep_a_copy_serves_all_the_same(tmp_path):
    put(f"sqlite:///{tmp_path}/tinyrec-data/state.db", ITEMS)
    (tmp_path / "file").touch()
    with serving(tmp_path, "mixer", "--rules-copy=file") as server:
        send(server, [{"item": "mug", "available": False}])
        assert listed(server) == ["cup", "pot"]
        assert "cannot keep a copy of the catalog" in server.output


def test_lists_stay_full_far_past_the_newest_and_under_caps(tmp_path):
    """Only the oldest items are cheap, and only the very oldest have brands of their own."""
    items = [
        {
            "item": n,
            "title": "Mug",
            "added": 1_700_000_000 + n,
            "price": n,
            "brand": f"b{min(n, 9)}",
        }
        for n in range(5000)
    ]
    put(f"sqlite:///{tmp_path}/tinyrec-data/state.db", items)
    with serving(tmp_path, "--deadline=20") as server:
        assert listed(server, filter="price < 5") == list("43210")
        assert listed(server, cap="1:brand") == ["4999", *"876543210"]
        found = listed(server, strategy="similar", itemid="77", filter="price < 5")
        assert sorted(found) == list("01234")
