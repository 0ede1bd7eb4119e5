"""`tinyrec items load`, `show`, `search` and `settings`, and `sales catalog` beside them."""

import json

import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.processes import eventually, serving
from tests.tinyrec.catalog.shop import products, put
from tests.tinyrec.sales.shops import NOON

SHOPIFY = """\
Handle,Title,Vendor,Published,Option1 Value,Variant SKU,Variant Inventory Tracker,\
Variant Inventory Qty,Variant Inventory Policy,Variant Price,Variant Compare At Price,Image Src
shirt,Shirt,Acme,true,S,SH-S,shopify,0,deny,20.00,25.00,/s.jpg
shirt,,,,M,SH-M,shopify,2,deny,22.00,,
shirt,,,,,,,,,,,/back.jpg
mug,Mug,Acme,true,One,MUG,shopify,5,deny,4.50,,/m.jpg
cap,Cap,Acme,true,One,CAP,shopify,0,continue,9.00,,/c.jpg
draft,Draft,Acme,false,One,DRAFT,shopify,0,deny,1.00,,/d.jpg
"""


class Shop:
    def __init__(self, folder, tinyrec, url):
        self.folder, self.tinyrec, self.url = folder, tinyrec, url

    def run(self, *arguments, status=0):
        return self.tinyrec(*arguments, f"--database={self.url}", status=status)

    def load(self, text, *options, command="items load", status=0):
        (self.folder / "file").write_text(text)
        done = self.run(*command.split(), "file", *options, "--json", status=status)
        return done.stderr if status else json.loads(done.stdout)

    def field(self, name):
        return {item: getattr(one, name) for item, one in products(self.url).items()}

    def serving(self):
        return serving(self.folder, f"--database={self.url}", f"--now={NOON}", "--deadline=20")


@pytest.fixture
def shop(tmp_path, tinyrec):
    return Shop(tmp_path, tinyrec, f"sqlite:///{tmp_path}/state.db")


@pytest.fixture
def any_shop(tmp_path, tinyrec, new_database):
    return Shop(tmp_path, tinyrec, new_database())


def listed(server, **query):
    return [one["itemid"] for one in server.recommend(**query)["items"]]


def test_one_id_in_two_shops_is_two_items_with_their_own_categories(any_shop):
    sales = f"time,shop,item,qty\n{NOON},3,7,5\n{NOON},4,7,2\n{NOON},5,7,1\n{NOON},3,8,3\n"
    any_shop.load(sales, command="sales load")
    placed = "shop,item,category\n3,7,All > kitchen\n4,7,All > toys\n3,8,All > toys\n"
    assert any_shop.load(placed, command="sales catalog")["items"] == 3
    with any_shop.serving() as server:

        def rank(category):
            reply = server.get(f"/api/v1/categories/{category}/rank")[1]
            return [(one["itemid"], one["sold"]) for one in reply.get("items", ())]

        eventually(lambda: rank("kitchen") == [("7", 5)])
        assert (rank("toys"), rank("All")) == ([("8", 3), ("7", 2)], [("7", 7), ("8", 3)])
        places = server.get("/api/v1/items/7/sales")[1]["ranks"]
        assert [one["rank"] for one in places] == [1, 1, 2]
        toys = server.recommend(strategy="bestsellers", filter="category = 'toys'")["items"]
        assert [(one["shopid"], one["itemid"]) for one in toys] == [("3", "8"), ("4", "7")]
    any_shop.run("sales", "verify", f"--now={NOON}")


def test_a_file_without_shops_reaches_what_a_shop_has_not_changed_and_always_its_stock(shop):
    shop.load("item,title,price,stock\n7,Mug,4,9\n")
    shop.load("shop,item,price,stock\n3,7,5,2\n")
    shop.load("item,title,price,stock\n7,Cup,6,0\n")
    own = products(shop.url)["3:7"]
    assert (own.title, own.price, own.is_available) == ("Cup", 5, False)


@pytest.mark.parametrize(
    ("updates", "is_available"),
    [
        ([{"title": "Mug"}], True),
        ([{"stock": 0}], False),
        ([{"stock": 0, "available": False}, {"stock": 3}], True),
        ([{"stock": 3, "available": True}, {"stock": 0}], False),
        ([{"available": True}, {"stock": 0}], False),
        ([{"stock": 0, "available": True}, {"stock": -1}], True),
        ([{"available": False}, {"stock": 3}], False),
        ([{"stock": 0}, {"price": 3}], False),
        ([{"stock": 0, "price": 1}, {"stock": None}], True),
    ],
)
def test_a_count_and_a_yes_or_no_settle_availability_together(shop, updates, is_available):
    for update in updates:
        put(shop.url, [{"item": "a", **update}])
    assert products(shop.url)["a"].is_available == is_available


def test_replace_withdraws_what_was_on_sale_until_it_is_described_again(any_shop):
    any_shop.load("item,title,price,category\na,Mug,4,cups\nb,Tray,5,trays\nc,Pot,6,pots\n")
    any_shop.load("item,title\nnote,Note\n")
    too_long = "x" * 2000
    loaded = any_shop.load(f"item,title\na,Mug\nc,{too_long}\n", "--replace", "--max-bad=50%")
    assert any_shop.field("is_available") == {"a": True, "b": False, "c": True}
    assert any_shop.field("category") == {"a": ("cups",), "b": ("trays",), "c": ("pots",)}
    any_shop.load("item,stock\nb,3\n")
    assert not products(any_shop.url)["b"].is_available
    any_shop.run("loads", "undo", loaded["load"])
    assert any_shop.field("price") == {"a": 4, "b": 5, "c": 6, "note": None}
    assert all(any_shop.field("is_available").values())


def test_prices_are_read_as_shops_write_them_and_a_bad_one_keeps_the_stock(shop):
    loaded = shop.load('item;price;stock\na;1.234,50 €;1\nb;"4,99 €";2\nc;Call us;0\n')
    assert shop.field("price") == {"a": 1234.5, "b": 4.99, "c": None}
    assert list(loaded["doubts"]) == ["price is not a number, and is left out"]
    assert loaded["unavailable"] == 1
    assert "catalog's are in EUR" in shop.load("item,price\na,£3\n", status=1)
    assert "one currency" in shop.load("item,price\na,3 USD\nb,4 EUR\n", status=1)
    assert shop.field("price")["a"] == 1234.5


def test_a_sale_price_holds_only_within_its_dates(shop):
    shop.load(
        "ID,Type,SKU,Name,Regular price,Sale price,"
        "Date sale price starts,Date sale price ends,Parent\n"
        "1,variable,,Tee,,,,,\n"
        "2,variation,now,Tee S,20,15,2020-01-01,2100-01-01,id:1\n"
        "3,variation,over,Tee M,20,10,,2020-01-01,id:1\n"
        "4,simple,soon,Cap,9,5,2100-01-01,,\n"
    )
    assert shop.field("price") == {"1": 15, "now": 15, "over": 20, "soon": 9}
    assert shop.field("old_price") == {"1": 20, "now": 20, "over": None, "soon": None}
    assert shop.field("group") == {"1": "1", "now": "1", "over": "1", "soon": ""}


def test_a_key_that_comes_late_is_read_and_a_missing_one_changes_nothing(shop):
    records = [{"id": n, "title": "x" * 200, "price": 9} for n in range(3000)]
    records[-1] |= {"sale_price": 5, "tags": ["it's", "red"], "categories": ["A > B", "C, D"]}
    shop.load(json.dumps(records))
    shop.load('{"id": 2999, "stock": 4}\n{"id": 0, "price": 1}\n')
    last = products(shop.url)["2999"]
    assert (last.price, last.old_price, last.stock, last.tags) == (5, 9, 4, ("it's", "red"))
    assert last.category == ("A > B", "C, D")
    table = pa.table({"item": ["p"], "tags": [["a b", "c"]], "price": [2.5]})
    pyarrow.parquet.write_table(table, shop.folder / "items.parquet")
    shop.run("items", "load", "items.parquet")
    assert (products(shop.url)["p"].tags, products(shop.url)["p"].price) == (("a b", "c"), 2.5)


def test_attributes_are_kept_only_if_asked_for_and_keep_their_kind(shop):
    text = "item,title,Margin,Size,Gift,Code,Other\na,Mug,0.30,38,yes,007,x\nb,Cup,,40,no,12,y\n"
    shop.load(text, "--attributes=margin,size,gift,code", "--public=size")
    shown = json.loads(shop.run("items", "show", "a", "--json").stdout)
    assert shown["attributes"] == {"code": "007", "gift": True, "margin": 0.3, "size": 38}
    assert "'size:text'" in shop.load("item,size\nb,XL\n", "--attributes=size", status=1)
    assert "no file has" in shop.load(text, "--attributes=colour", status=1)
    assert "field of every catalog" in shop.load(text, "--attributes=title", status=1)
    shop.load("item,size\nb,XL\n", "--attributes=size:text")
    changed = shop.run("items", "settings", "--public=gift", "--private=size", "--json")
    settings = json.loads(changed.stdout)
    assert (settings["attributes"]["size"], settings["public"]) == ("text", ["gift"])


def test_a_shopify_product_follows_the_stock_of_its_skus(any_shop):
    any_shop.load(SHOPIFY)
    shirt = products(any_shop.url)["shirt"]
    assert (shirt.price, shirt.old_price, shirt.stock, shirt.brand) == (20, 25, 2, "Acme")
    assert any_shop.field("is_available") == {
        "shirt": True,
        "mug": True,
        "cap": True,
        "draft": False,
    }
    any_shop.load("sku,stock\nSH-S,0\nMUG,0\nCAP,0\nDRAFT,7\n")
    assert any_shop.field("is_available") == {
        "shirt": True,
        "mug": False,
        "cap": True,
        "draft": False,
    }
    put(any_shop.url, [{"item": "SH-M", "stock": 0, "price": 18}])
    shirt = products(any_shop.url)["shirt"]
    assert (shirt.is_available, shirt.price) == (False, 18)
    for update, is_available in [
        ({"item": "SH-S", "stock": 4}, True),
        ({"item": "shirt", "available": False}, False),
        ({"item": "SH-S", "stock": 5}, False),
        ({"item": "shirt", "available": True}, True),
    ]:
        put(any_shop.url, [update])
        assert products(any_shop.url)["shirt"].is_available == is_available, update


@pytest.mark.parametrize(("shops", "filled"), [("33", [("3", "c")]), ("34", [])])
def test_a_fill_lists_items_of_every_shop_only_where_there_is_one_shop(shop, shops, filled):
    clicks = f"user,shop,item,time\n1,{shops[0]},a,1\n1,{shops[1]},b,2\n"
    shop.load(clicks, command="build")
    shop.load("item,price\na,9\nb,9\nc,1\n")
    with shop.serving() as server:
        items = server.recommend(strategy="popular", fill="true", filter="price < 5")["items"]
        assert [(one["shopid"], one["itemid"]) for one in items] == filled


@pytest.mark.parametrize("is_built_first", [False, True])
def test_a_sku_names_its_product_in_logs_orders_and_requests(any_shop, is_built_first):
    clicks = "user,item,time\n1,SH-S,1\n1,MUG,2\n1,CAP,3\n2,SH-M,1\n2,MUG,2\n2,DRAFT,3\n"
    steps = [lambda: any_shop.load(SHOPIFY), lambda: any_shop.load(clicks, command="build")]
    for step in steps[:: -1 if is_built_first else 1]:
        step()
    sales = f"time,sku,qty\n{NOON},SH-S,3\n{NOON},SH-M,3\n{NOON},MUG,5\n"
    any_shop.load(sales, command="sales load")
    with any_shop.serving() as server:
        assert sorted(listed(server, itemid="MUG")) == ["cap", "shirt"]
        assert listed(server, itemid="MUG", cart="SH-S") == ["cap"]
        assert listed(server, itemid="MUG", exclude="CAP") == ["shirt"]
        best = server.recommend(strategy="bestsellers", details="true")["items"]
        assert [(one["title"], one["score"]) for one in best] == [("Shirt", 6), ("Mug", 5)]
        body = {"items": ["odd", "DRAFT", "SH-M", "MUG"], "details": True}
        ranked = server.send("POST", "/api/v1/rank", body)[1]["items"]
        assert [one["itemid"] for one in ranked[2:]] == ["DRAFT", "odd"]
        assert {(one["itemid"], one["title"], one["source"]) for one in ranked[:2]} == {
            ("SH-M", "Shirt", "for_you"),
            ("MUG", "Mug", "for_you"),
        }
        if not is_built_first:
            assert server.recommend(itemid="mug")["items"][0]["degree"] == 2
        for hidden, left in (["SH-S", "CAP"], ["shirt"]), (["SH-M"], []):
            rules = [{"kind": "hide", "itemid": sku} for sku in hidden]
            server.send("POST", "/admin/v1/rules", {"add": rules})
            assert listed(server, itemid="MUG") == left


@pytest.mark.parametrize(
    ("products", "options", "hides"),
    [
        (SHOPIFY, [], True),
        ("item,title,price\nMUG,Mug,4\nCAP,Cap,9\n", ["--replace"], True),
        ("item,title,price\nMUG,Mug,4\nCAP,Cap,9\n", [], False),
        ("item,title\nMUG,Mug\nCAP,Cap\n", ["--replace"], False),
    ],
    ids=["export", "whole", "part", "no prices"],
)
def test_a_deleted_product_is_unlisted_once_the_catalog_has_all_that_is_sold(
    shop, products, options, hides
):
    shop.load(f"time,sku,qty\n{NOON},GONE,9\n{NOON},MUG,5\n", command="sales load")
    shop.load("user,item,time\n1,GONE,1\n1,MUG,2\n1,CAP,3\n", command="build")
    shop.load("item,title\nnote,Note\n")
    with shop.serving() as server:

        def has_it():
            asked = {"itemid": "MUG"}, {"strategy": "bestsellers"}, {"strategy": "for_you"}
            return {"GONE" in listed(server, **query) for query in asked}

        assert has_it() == {True}
        loaded = shop.load(products, *options)
        eventually(lambda: server.recommend(itemid="MUG", details="true")["items"][0]["title"])
        assert has_it() == {not hides}
        notes = server.recommend(itemid="MUG", explain="true")["notes"]
        assert any("catalog lacks 1 item" in note for note in notes) == hides
        shop.run("loads", "undo", loaded["load"])
        eventually(lambda: has_it() == {True})
        shop.run("items", "settings", "--unknown-items=hide")
        eventually(lambda: has_it() == {False})
        shop.run("items", "settings", "--unknown-items=show")
        shop.load(products, *options)
        eventually(lambda: has_it() == {True})


@pytest.mark.parametrize("parent", ["tee,Tee,tee,\n", ""], ids=["an item", "no item"])
def test_a_group_s_id_is_ranked_and_completed_by_its_variants(shop, parent):
    sizes = "".join(f"{size},Tee {size},tee,20\n" for size in "sml")
    shop.load(f"item,title,group,price\n{parent}{sizes}cap,Cap,,9\nmug,Mug,,4\n", "--replace")
    orders = [[size, "mug"] for size in "sml"] + [["s"], ["m"], ["l"]] + [["cap"]] * 5
    lines = [f"{n},u{n},{item},{NOON}\n" for n, order in enumerate(orders) for item in order]
    shop.load("order,user,item,time\n" + "".join(lines), command="sales load")
    shop.run("build")
    with shop.serving() as server:

        def ranked(items, **more):
            body = {"items": items, "explain": True} | more
            reply = server.send("POST", "/api/v1/rank", body)[1]
            return {one["itemid"]: one["score"] for one in reply["items"]}

        apart, summed = ranked(["cap", "mug", *"sml", "tee"]), ranked(["cap", "mug", "tee"])
        assert apart["tee"] == pytest.approx(summed["tee"], rel=0.01)
        assert summed["tee"] == pytest.approx(1 - summed["cap"] - summed["mug"])
        assert list(summed).index("tee") < list(summed).index("mug")
        by_sales = ranked(["mug", "cap", "tee"], strategy="bestsellers")
        assert list(by_sales.items()) == [("tee", 6), ("cap", 5), ("mug", 3)]
        assert listed(server, strategy="bought_together", itemid="tee") == ["mug"]
        put(shop.url, [{"item": "cap", "group": "tee"}])
        eventually(lambda: ranked(["tee"], strategy="bestsellers") == {"tee": 11})


def test_woocommerce_s_products_that_no_shop_page_shows_are_off(shop):
    kinds = "visible", "catalog", "search", "hidden"
    rows = "".join(f"simple,{kind},Name,1,{kind},1,5\n" for kind in kinds)
    shop.load(f"Type,SKU,Name,Published,Visibility in catalog,In stock?,Regular price\n{rows}")
    assert shop.field("is_available") == dict(zip(kinds, [True, True, False, False], strict=True))


def test_variants_can_be_items_and_then_stay_so(shop):
    shop.load(SHOPIFY, "--columns=item=Variant SKU")
    assert shop.load(SHOPIFY)["changed"] == 0
    assert shop.field("group") == {
        **dict.fromkeys(["SH-S", "SH-M"], "shirt"),
        **{sku: sku.lower() for sku in ("MUG", "CAP", "DRAFT")},
    }
    assert [shop.field("is_available")[sku] for sku in ("SH-S", "SH-M")] == [False, True]


def test_search_finds_parts_of_words_and_puts_the_nearest_first(any_shop):
    any_shop.load(
        "item,title,brand\n1,Smuggler's chest,\n2,Mugwort tea,\n3,Big red MUG of stone,Acme\n"
        "mug,Saucer,\n5,Crème brûlée 100%,\n6,赤いマグカップ,\n"
    )

    def found(*words):
        done = any_shop.run("items", "search", *words, "--json")
        return [one["itemid"] for one in json.loads(done.stdout)["items"]]

    assert found("mug") == ["mug", "3", "2", "1"]
    assert [found("acme", "red"), found("CREME"), found("%"), found("マグ")] == [
        *(["3"], ["5"], ["5"], ["6"])
    ]
    assert found("' OR 1=1 --") == []
    assert "no item 9" in any_shop.run("items", "show", "9", status=1).stderr


def test_a_shop_s_own_row_leaves_the_item_in_the_other_shops(shop):
    shop.load("item,title,stock\nmug,Stone mug,5\ncup,Stone cup,5\n")
    shop.load("shop,item,stock\nde,cup,0\nde,mug,4\n")
    with shop.serving() as server:
        for shopid, left in ("uk", ["cup", "mug"]), ("de", ["mug"]):
            assert sorted(listed(server, strategy="new", shopid=shopid)) == left
        query = {"strategy": "similar", "itemid": "mug", "filter": "shop = item.shop"}
        assert [listed(server, **query, shopid=one) for one in ("uk", "de")] == [["cup"], []]


def test_a_sku_s_price_leaves_its_product_s_stock_alone(shop):
    shop.load(SHOPIFY)
    put(shop.url, [{"item": "mug", "stock": 0}])
    put(shop.url, [{"item": "MUG", "price": 7}])
    assert (products(shop.url)["mug"].price, products(shop.url)["mug"].is_available) == (7, False)


def test_a_parent_follows_its_variations_and_turns_them_off(shop):
    export = (
        "Type,SKU,Name,Published,In stock?,Stock,Regular price,Parent\n"
        "variable,tee,Tee,1,1,,,\nvariation,s,S,1,1,2,20,tee\nvariation,m,M,1,1,,22,tee\n"
    )
    shop.load(export)
    for update, on_sale in [
        ({"item": "s", "stock": 0}, ["m", "tee"]),
        ({"item": "m", "stock": 0}, []),
        ({"item": "s", "stock": "3"}, ["s", "tee"]),
        ({"item": "tee", "available": False}, []),
        ({"item": "m", "stock": 1}, []),
        ({"item": "tee", "available": True}, ["m", "s", "tee"]),
    ]:
        put(shop.url, [update])
        assert (
            sorted(item for item, is_on in shop.field("is_available").items() if is_on) == on_sale
        )
    shop.load(export.replace("Tee,1", "Tee,0"))
    assert not any(shop.field("is_available").values())
    shop.load(export)
    assert all(shop.field("is_available").values())


def test_a_sale_price_alone_starts_and_ends_a_sale(shop):
    shop.load("item,title,price,sale_price\na,A,10,8\nb,B,5,\n")
    shop.load("item,sale_price\na,\nb,4\n")
    assert (shop.field("price"), shop.field("old_price")) == (
        {"a": 10, "b": 4},
        {"a": None, "b": 5},
    )
    put(shop.url, [{"item": "b", "sale_price": None}])
    assert shop.field("price")["b"] == 5


def test_doubtful_values_do_no_harm(shop):
    shop.load('{"id": "a", "price": {"amount": 4.5}, "Units left": 0}\n', "--currency=GBP")
    shop.load("item,stock\na,N/A\n")
    assert "in $, and the catalog's are in GBP" in shop.load("item,price\na,$3\n", status=1)
    assert (shop.field("price"), shop.field("is_available")) == ({"a": 4.5}, {"a": False})


def test_an_attribute_s_kind_cannot_change_under_a_slot(shop):
    shop.load(text := "item,margin\na,0.3\n", "--attributes=margin")
    shop.run("slots", "set", "rich", "--filter=margin > 0.2")
    assert "the slot rich a wrong filter" in shop.load(text, "--attributes=margin:text", status=1)
