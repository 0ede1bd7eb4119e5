"""What the console's pickers and its Best sellers page are told, by real servers."""

import json
from urllib.parse import urlencode

import pytest

from tests.processes import eventually, run, serving
from tests.tinyrec.catalog.shop import put
from tests.tinyrec.catalog.test_search import load_with_skus
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.brute_force import DAY
from tests.tinyrec.sales.shops import NOON, write_rows

GID = "gid://shopify/Product/"
ITEMS = [
    {"item": "mug", "title": "Red  Mug", "price": 4.5, "brand": "Acme", "category": "Home > Cups"},
    {"item": "pot", "title": "Mug tree", "stock": 0, "category": "Home > Pots"},
    {"item": "new", "title": "Mug warmer: large", "category": "Garden > Pots"},
    {"item": "55", "title": "Kettle"},
    {"item": "66", "title": "Fork"},
    {"item": f"{GID}66", "title": "Spoon"},
    {"item": "cup", "shop": "North", "title": "Cup"},
]
SALES = [
    ("1", NOON - 60, "3", "mug", 2, "ann"),
    ("2", NOON - 60, "4", "pot", 7, "anna"),
    ("3", NOON - 3 * DAY, "3", "mug", 9, "anna"),
    ("4", NOON - 20 * DAY, "4", "sold-only", 30, "annex"),
    ("5", NOON - 60, "4", "TS-1", 1, "walt"),
    ("6", NOON - 60, "4", "TS-2", 2, ""),
]
CLICKS = [
    (user, shop, item, NOON - 600 + n)
    for user in ("andy", "anton", "visitor:v1")
    for n, (shop, item) in enumerate([("3", "mug"), ("5", "mug"), ("5", "seen-only")])
]


def url_in(folder):
    return f"sqlite:///{folder}/tinyrec-data/state.db"


def add_catalog(folder, url=None, items=ITEMS):
    put(url or url_in(folder), items)
    skus = [("shirt", "Shirt", "TS-1"), ("shirt", "", "TS-2")]
    load_with_skus(url or url_in(folder), folder, skus)


def add_sales(folder, url=None, **columns):
    header = ["order", "time", "shop", "item", "quantity", "user"]
    shops.load(url or url_in(folder), write_rows(folder / "sales.csv", header, SALES), **columns)


def add_build(folder, *options):
    write_rows(folder / "clicks.csv", ["user", "shop", "item", "time"], CLICKS)
    run(folder, "build", "clicks.csv", "--strategies=degree,popular", *options)


def mixer(folder, *options):
    return serving(folder, "mixer", "--now=2023-11-15 12:00Z", *options)


def ask(server, path, **query):
    status, reply = server.get(f"/admin/v1/{path}?{urlencode(query)}")
    assert status == 200, reply
    return reply


def marked(name, one):
    return name + "!" * one["exact"]


def items(server, q="", **query):
    """An exact one ends with `!`."""
    found = ask(server, "find/items", q=q, **query)["items"]
    return [marked(f"{one['shopid']}:{one['itemid']}", one) for one in found]


def names(server, kind, q="", **query):
    field = {"shops": "shopid", "categories": "path", "people": "userid"}[kind]
    return [marked(one[field], one) for one in ask(server, f"find/{kind}", q=q, **query)[kind]]


def refusal(server, **query):
    status, reply = server.get(f"/admin/v1/top?{urlencode(query)}")
    return status, reply["error"]["code"], reply["error"]["message"]


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    folder = tmp_path_factory.mktemp("market")
    add_build(folder)
    add_catalog(folder)
    add_sales(folder)
    run(folder, "items", "settings", "--unknown-items=show")
    with mixer(folder) as server:
        eventually(lambda: server.get("/admin/v1/top")[0] == 200)
        yield server


@pytest.mark.parametrize(
    ("q", "shopid", "expected"),
    [
        (" mug ", "", ["3:mug!", "5:mug!", "4:pot", ":new"]),
        ("red MUG", "", ["3:mug!", "5:mug!"]),
        ("mug red", "", ["3:mug", "5:mug"]),
        ("Mug warmer: large", "", [":new!"]),
        ("3:mug", "", ["3:mug!", "5:mug"]),
        ("4:mug", "", ["3:mug", "5:mug"]),
        ("4:new", "", ["4:new!", ":new"]),
        ("typo:new", "", [":new"]),
        ("North:cup", "", ["North:cup!"]),
        ("TS-2", "", ["4:shirt!"]),
        ("4:TS-2", "", ["4:shirt!"]),
        ("ts-", "", ["4:shirt"]),
        ("sold-only", "", ["4:sold-only!"]),
        ("seen-only", "", ["5:seen-only!"]),
        ("seen", "", []),
        (f"{GID}55", "", [":55!"]),
        ("gid://shopify/ProductVariant/55", "", [":55!"]),
        (f"{GID}66", "", [f":{GID}66!"]),
        (f"{GID}77", "", []),
        ("mug", "4", ["4:pot", "4:new"]),
        ("mug", "5", ["5:mug!", "5:new"]),
        ("3:mug", "5", ["5:mug"]),
        ("cup", "4", []),
        ("3:", "", []),
        ("x" * 300 + ":\0(", "", []),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_item_is_exact_only_if_the_text_names_it_in_a_shop_that_has_it(
    market, q, shopid, expected
):
    assert items(market, q, shopid=shopid) == expected


def test_a_match_has_what_a_picker_shows(market):
    reply = ask(market, "find/items", q="mug", limit=3)
    mug, _, pot = reply["items"]
    assert (mug["title"], mug["price"], mug["brand"]) == ("Red  Mug", 4.5, "Acme")
    assert (mug["available"], pot["available"], reply["has_shops"]) == (True, False, True)
    assert ask(market, "find/items", q="sold-only")["items"][0]["title"] is None


def test_first_choices_are_best_sellers_then_the_most_visited_then_the_newest(market):
    found = items(market, limit=100)
    assert found[:6] == ["4:sold-only", "3:mug", "4:pot", "4:shirt", "5:mug", "5:seen-only"]
    assert sorted(found[6:]) == [":55", ":66", f":{GID}66", ":new", "North:cup"]
    assert items(market, shopid="5", limit=2) == ["5:mug", "5:seen-only"]


@pytest.mark.parametrize(
    ("kind", "q", "expected"),
    [
        ("shops", "", ["4", "3", "5", "North"]),
        ("shops", "north ", ["North!"]),
        ("shops", "ORT", ["North"]),
        ("shops", "6", []),
        ("categories", "", ["Garden", "Home"]),
        ("categories", "home", ["Home!", "Home > Cups", "Home > Pots"]),
        ("categories", "POTS", ["Home > Pots!", "Garden > Pots!"]),
        ("categories", "home>pots", ["Home > Pots!"]),
        ("categories", "pot gard", ["Garden > Pots"]),
        ("people", "", ["anna", "ann", "annex", "walt", "andy", "anton"]),
        ("people", "an", ["andy", "ann", "anna", "annex", "anton"]),
        ("people", "ann ", ["ann!", "anna", "annex"]),
        ("people", "anton", ["anton!"]),
        ("people", "v", []),
        ("people", "visitor:", []),
        ("people", "visitor:v1", ["visitor:v1!"]),
    ],
    ids=str,
)
def test_shops_categories_and_people_are_found(market, kind, q, expected):
    assert names(market, kind, q) == expected
    assert names(market, kind, q, limit=1) == expected[:1]


@pytest.mark.parametrize(
    ("shopid", "itemid", "expected"),
    [
        ("3", "mug", ("3", "mug", True, True, "Red  Mug")),
        ("", "mug", ("3", "mug", True, True, "Red  Mug")),
        ("4", "pot", ("4", "pot", True, False, "Mug tree")),
        ("4", "TS-1", ("4", "shirt", True, True, "Shirt")),
        ("", "new", ("", "new", True, True, "Mug warmer: large")),
        ("5", "seen-only", ("5", "seen-only", True, True, None)),
        ("4", "seen-only", ("4", "seen-only", False, True, None)),
        ("4", "cup", ("4", "cup", False, True, None)),
    ],
    ids=str,
)
def test_a_product_is_described(market, shopid, itemid, expected):
    reply = ask(market, "product", shopid=shopid, itemid=itemid)
    facts = [reply[name] for name in ("shopid", "itemid", "known", "listable")]
    assert (*facts, reply["record"] and reply["record"]["title"]) == expected


def test_a_product_and_its_ranks_name_their_categories(market):
    [cups] = ask(market, "product", shopid="3", itemid="mug")["categories"]
    assert (cups["label"], cups["path"]) == ("Cups", "Home > Cups")
    way = ask(market, "top", category=cups["category"])["way"]
    ranks = market.get("/api/v1/items/mug/sales")[1]["ranks"]
    assert [step["label"] for step in way] == ["Home", "Cups"]
    assert [step | {"rank": 1} for step in way] == ranks


@pytest.mark.parametrize(
    ("query", "expected", "total"),
    [
        ({}, ["1 4 pot 7", "2 4 shirt 3", "3 3 mug 2"], 3),
        ({"period": "week", "limit": 1}, ["1 3 mug 11"], 3),
        ({"period": "month", "shopid": 4, "offset": 1}, ["2 4 pot 7", "3 4 shirt 3"], 3),
        ({"period": "month", "category": "Home"}, ["1 3 mug 11", "2 4 pot 7"], 2),
        ({"period": "month", "category": "Home", "shopid": 4}, ["1 4 pot 7"], 1),
        ({"category": "Garden"}, [], 0),
        ({"offset": 10**20}, [], 3),
        ({"shopid": "typo"}, [], 0),
    ],
    ids=str,
)
def test_best_sellers_combine_shop_category_period_and_offset(market, query, expected, total):
    reply = ask(market, "top", **query)
    listed = ["{rank} {shopid} {itemid} {sold}".format(**one) for one in reply["items"]]
    assert (listed, reply["total"]) == (expected, total)


def test_an_unknown_category_is_named(market):
    assert refusal(market, category="Hom") == (404, "not_found", "there is no category 'Hom'")


def test_an_empty_server_finds_nothing_and_makes_no_file_and_then_follows_each_part(tmp_path):
    with mixer(tmp_path) as server:
        files = sorted(tmp_path.rglob("*"))
        for q in "", "a:b":
            assert items(server, q) == []
            assert not any(names(server, kind, q) for kind in ("shops", "categories", "people"))
        assert not ask(server, "product", itemid="mug")["known"]
        no_sales = refusal(server, category="Home")
        assert sorted(tmp_path.rglob("*")) == files

        add_build(tmp_path, "--columns=shop=none")
        assert items(server) == ["0:mug", "0:seen-only"]
        assert items(server, "0:mug") == ["0:mug!"]
        assert items(server, "4:mug") == ["0:mug"]
        assert names(server, "people") == ["andy", "anton"]
        assert ask(server, "find/shops") == {"shops": [], "has_shops": False}

        add_sales(tmp_path, shop="none")
        eventually(lambda: items(server, "sold-only") == ["0:sold-only!"])
        no_catalog = refusal(server, category="Home")
        assert no_sales[1] == no_catalog[1] == "not_built"
        assert "no sales" in no_sales[2]
        assert "no catalog of categories" in no_catalog[2]


def test_a_catalog_alone_is_searched_and_a_change_is_found_at_once(tmp_path):
    add_catalog(tmp_path, items=ITEMS[:3])
    with mixer(tmp_path) as server:
        assert items(server, "mug") == ["0:mug!", "0:pot", "0:new"]
        assert items(server)[-1] == "0:pot"  # it is out of stock
        changes = [{"item": "pot", "title": "Teapot"}, {"item": "jug", "title": "Tea jug"}]
        assert server.send("PUT", "/api/v1/items", json.dumps(changes).encode())[0] == 200
        assert (items(server, "tea"), items(server, "tree")) == (["0:jug", "0:pot"], [])
        assert not ask(server, "product", itemid="other")["listable"]  # as a Shopify export settles


def test_tracked_people_and_buyers_are_found_until_they_are_forgotten(tmp_path, new_database):
    add_build(tmp_path, f"--database={(url := new_database())}")
    add_sales(tmp_path, url)
    add_catalog(tmp_path, url)
    with serving(tmp_path, f"--database={url}") as server:
        people = [
            {"userid": "vic"},
            {"userid": "vito"},
            {"userid": "Zoe@X.com"},
            {"visitorid": "v2"},
        ]
        views = [{"type": "view", "shopid": "3", "itemid": "mug"} | who for who in people]
        assert server.send("POST", "/api/v1/events", json.dumps(views).encode())[0] == 202
        eventually(lambda: names(server, "people", "vi") == ["vic", "vito"])
        assert names(server, "people", "VI") == ["vic", "vito"]
        assert names(server, "people", "zoe@x.COM") == ["Zoe@X.com!"]
        assert names(server, "people", "visitor:v2") == ["visitor:v2!"]
        for userid in "andy", "ann", "vic", "Zoe@X.com":
            assert server.send("DELETE", f"/api/v1/people/{userid}")[0] == 200
            assert f"{userid}!" not in names(server, "people", userid)
        assert names(server, "people") == ["anna", "annex", "walt", "anton", "vito"]
        scanned = json.loads(
            run(tmp_path, "items", "search", "s", f"--database={url}", "--json").stdout
        )
        assert scanned == ask(server, "items", q="s")
        assert len(scanned["items"]) == 2
