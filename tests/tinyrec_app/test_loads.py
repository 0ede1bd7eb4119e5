"""`tinyrec loads`."""

import json
import time

import pytest

from tests.processes import eventually, serving
from tests.tinyrec.catalog.shop import products, tree
from tests.tinyrec.sales.shops import NOON, opened, sold
from tinyrec.sales import recording
from tinyrec.sales.retention import purge
from tinyrec.storage.database import load_log
from tinyrec.storage.database.past_loads import read_loads


class Shop:
    def __init__(self, folder, tinyrec, url):
        self.folder, self.tinyrec, self.url = folder, tinyrec, url

    def run(self, *arguments, status=0):
        return self.tinyrec(*arguments, f"--database={self.url}", status=status)

    def load(self, command, text, *options):
        (self.folder / "file.csv").write_text(text)
        return json.loads(self.run(*command.split(), "file.csv", *options, "--json").stdout)["load"]

    def listed(self):
        return json.loads(self.run("loads", "list", "--json").stdout)["loads"]


@pytest.fixture
def shop(tmp_path, tinyrec, new_database):
    return Shop(tmp_path, tinyrec, new_database())


def test_a_running_server_follows_each_undo_and_the_mended_file_loads(shop, example_log):
    shop.tinyrec("build", example_log)
    sales = f"id,time,shop,sku,qty\n1,{NOON},3,D,200\n"
    shop.load("sales load", f"id,time,shop,sku,qty\n2,{NOON},3,B,1\n")
    loads = [
        shop.load("sales load", sales),
        shop.load("items load", "sku,title\nD,Wrong\n"),
        shop.load("rules hide --file", "sku\nB\n"),
    ]
    with serving(shop.folder, f"--database={shop.url}", f"--now={NOON}") as server:

        def served():
            items = server.recommend(itemid="A", shopid="3", details="true")["items"]
            top = server.get("/api/v1/shops/3/top")[1]["items"]
            return {i["itemid"]: i["title"] for i in items}, [i["sold"] for i in top]

        eventually(lambda: served() == ({"D": "Wrong"}, [200, 1]))
        for load in loads:
            shop.run("loads", "undo", load)
        eventually(lambda: served() == ({"D": None, "B": None}, [1]))
        shop.load("sales load", sales.replace("200", "2"))
        eventually(lambda: served()[1] == [2, 1])
        server.send("PUT", "/admin/v1/lists/up", b"sku\nD\n")
    states = [(load["kind"], load["state"]) for load in shop.listed()]
    assert states[:3] == [("list", "done"), ("sales", "done"), ("list", "undone")]
    assert "list file  undone  1 hidden, 0 shown again" in shop.run("loads", "list").stdout
    shop.run("sales", "verify")


def test_one_loads_details_are_undone_beneath_anothers(shop):
    def details():
        return {item: (one.title, one.picture) for item, one in products(shop.url).items()}

    shop.load("items load", "sku,title\na,Mug\nb,Tray\nc,Cup\n")
    wrong = shop.load("items load", "sku,title\na,X\nb,X\nd,X\n", "--replace")
    later = shop.load("items load", "sku,title,image\na,X,/a.jpg\nb,Big tray,\n")
    assert "stay as they are: 1." in shop.run("loads", "undo", wrong).stderr
    assert details() == {"a": ("Mug", "/a.jpg"), "b": ("Big tray", ""), "c": ("Cup", "")}
    shop.run("loads", "undo", later)
    assert details() == {"a": ("Mug", ""), "b": ("Tray", ""), "c": ("Cup", "")}


def test_categories_and_their_tree_are_undone(shop):
    def catalog():
        return products(shop.url), tree(shop.url)

    shop.load("sales catalog", "sku,category\na,cups\na,gifts\nb,cups\n")
    before = catalog()
    (shop.folder / "tree.csv").write_text("category,parent\ntoys,all\n")
    wrong = shop.load("sales catalog", "sku,category\na,toys\nc,toys\n", "--tree=tree.csv")
    assert catalog() != before
    shop.run("loads", "undo", wrong)
    assert catalog() == before


def test_a_list_goes_back_one_load_at_a_time(shop):
    first, second = (shop.load("rules hide --file", f"sku\n{item}\n") for item in "ab")
    shop.load("rules hide --file", "sku\nb\n", "--list=other")
    assert f"Undo load {second} first" in shop.run("loads", "undo", first, status=1).stderr
    shop.run("loads", "undo", second)
    assert shop.run("rules", "list", "a").stdout == "hide a in every shop, by the list file\n"
    shop.run("loads", "undo", first)
    assert shop.run("rules", "list").stdout == "hide the list other, of 1\n"
    assert "undone already" in shop.run("loads", "undo", first, status=1).stderr
    assert "has no load 99" in shop.run("loads", "undo", 99, status=1).stderr


def test_an_undo_that_was_cut_short_is_finished_by_running_it_again(shop):
    rows = "".join(f"{n},{NOON},a\n" for n in range(20_000))
    load = shop.load("sales load", f"id,time,sku\n{rows}")

    def stop(_):
        raise KeyboardInterrupt

    with opened(shop.url) as database, pytest.raises(KeyboardInterrupt):
        load_log.undo(database, *read_loads(database), recording.revert, 1, lambda _: stop)
    assert (0 < sold(shop.url)["a"] < 20_000, shop.listed()[0]["state"]) == (True, "partly undone")
    shop.run("loads", "undo", load)
    assert sold(shop.url) == {}
    shop.run("sales", "verify")


def test_purged_sales_are_undone_until_the_load_itself_is_that_old(shop):
    loads = [shop.load("sales load", f"id,time,sku\n1,{NOON},{item}\n") for item in "ab"]
    with opened(shop.url) as database:
        assert purge(database, 30, time.time()) == 2
        shop.run("loads", "undo", loads[0])
        purge(database, 30, time.time() + 40 * 86_400)
    assert "older than --retain" in shop.run("loads", "undo", loads[1], status=1).stderr
    assert sold(shop.url) == {"b": 1}
