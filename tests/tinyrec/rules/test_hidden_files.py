"""What a file hides, and the shops that it may name."""

import json

import pytest

from tests.processes import eventually, serving
from tinyrec.readers.errors import InputError
from tinyrec.readers.inputs import GivenFiles
from tinyrec.readers.layouts import ReadOptions
from tinyrec.rules.hidden_files import read_items


def hidden(tmp_path, text, **options):
    (tmp_path / "file").write_text(text)
    files = GivenFiles([f"{tmp_path}/file"], ReadOptions(**options))
    return [item.itemid for item in read_items(files).items]


@pytest.mark.parametrize(
    "text",
    [
        "id,availability\nmug,in_stock\ntray,out of stock\nlamp,preorder\n",
        'sku,Stock\nmug,"1,200"\ntray,0\nlamp,\n',
        "sku,qty\nmug,0\ntray,-2\nmug,3\nTotal,1\n",
        "sku,In stock?,stock\nmug,yes,0\ntray,no,5\n",
        "sku,out_of_stock\nmug,\ntray,TRUE\nlamp,0\n",
        "sku,status\nmug,active\ntray,Sold out\n",
        "sku,title,stock\n,,(pcs)\nmug,Total,1\ntray,Total,0\nsku,title,stock\n,Total,1\n",
        '[{"sku": "mug", "available": true}, {"sku": "tray", "available": false}]',
        '{"products": [{"id": "mug", "stock": 1}, {"id": "tray", "stock": 0}], "total": 2}',
        "sku,title\ntray,Tray\n",
        '["tray"]',
        "tray\n",
        "Product Number\ntray\nTotal: 1\n",
        "Artikelnummer\ntray\n",
    ],
)
def test_only_what_is_out_of_stock_is_hidden(tmp_path, text):
    assert hidden(tmp_path, text) == ["tray"]


@pytest.mark.parametrize(
    ("text", "items"),
    [("mug\n7\n", ["mug", "7"]), ("Nimike\n7\n8\n", ["7", "8"]), ("Mug\nTray\n", ["Mug", "Tray"])],
)
def test_a_first_line_is_a_header_only_if_it_is_unlike_the_rest(tmp_path, text, items):
    assert hidden(tmp_path, text) == items


@pytest.mark.parametrize("text", ["sku\n", "sku", "Barcode\n", "[]", "sku,stock\nmug,1\n"])
def test_a_list_with_no_rows_hides_nothing(tmp_path, text):
    assert hidden(tmp_path, text) == []


def test_stock_that_cannot_be_read_is_asked_about(tmp_path):
    with pytest.raises(InputError, match=r"'status' looks like stock.*available=none"):
        hidden(tmp_path, "sku,status\ntray,active\n")
    with pytest.raises(InputError, match="--columns 'stock=Warehouse stock'"):
        hidden(tmp_path, text := "sku,Warehouse stock\nmug,3\ntray,0\n")
    assert hidden(tmp_path, text, columns={"stock": "Warehouse stock"}) == ["tray"]
    assert hidden(tmp_path, text, columns={"available": "none"}) == ["mug", "tray"]
    with pytest.raises(InputError, match=r"neither in stock nor out of stock.*--where"):
        hidden(tmp_path, text := "sku,availability,stock\nmug,green,9\ntray,red,2\n")
    assert hidden(tmp_path, text, where="availability = 'red'") == ["tray"]
    assert hidden(tmp_path, text, where="stock < 5") == ["tray"]
    assert hidden(tmp_path, text, columns={"available": "none"}) == ["mug", "tray"]


def test_a_second_download_replaces_the_first(tmp_path, tinyrec):
    for name, item in (("Out of stock.csv", "mug"), ("Out of stock (1).csv", "tray")):
        (tmp_path / name).write_text(f"sku\n{item}\n")
        done = json.loads(tinyrec("rules", "hide", "--file", name, "--json").stdout)
    assert (done["list"], done["removed"]) == ("Out-of-stock", 1)


def _build(tmp_path, tinyrec, shop_column, *options):
    rows = "".join(f"u,3,{item},2025-03-14 09:0{n}\n" for n, item in enumerate("ABC"))
    (tmp_path / "clicks.csv").write_text(f"user,{shop_column},sku,time\n{rows}")
    return tinyrec("build", "clicks.csv", *options)


def test_one_stores_files_hold_in_a_build_that_has_no_shops(tmp_path, tinyrec):
    assert "--columns shop=store_id" in _build(tmp_path, tinyrec, "store_id").stderr
    (tmp_path / "oos.csv").write_text("store_id,sku\n3,B\n")
    (tmp_path / "items.csv").write_text("store,sku,title\n3,C,Cup\n")
    tinyrec("rules", "hide", "--file=oos.csv")
    tinyrec("items", "load", "items.csv")
    with serving(tmp_path) as server:

        def listed():
            items = server.recommend(itemid="A", details="true")["items"]
            return [(item["itemid"], item["title"]) for item in items]

        eventually(lambda: listed() == [("C", "Cup")])
        status, reply = server.send("PUT", "/admin/v1/lists/x", b"shopid,sku\n3,C\n")
        assert (status, "nothing can match" in reply["error"]["message"]) == (400, True)


@pytest.mark.parametrize(
    ("built_with", "options", "file"),
    [
        ("note", [], "shop_id,sku,title\n3,B,x\n"),
        ("note", [], "store_id,sku,title\n3,B,x\n4,B,x\n"),
        ("shop_id", [], "store,sku,title\nBerlin,B,x\n"),
        ("shop_id", ["--strategies=degree"], "shop,sku,title\n4,B,x\n"),
    ],
)
def test_shops_that_can_match_nothing_are_refused(tmp_path, tinyrec, built_with, options, file):
    _build(tmp_path, tinyrec, built_with, *options)
    (tmp_path / "file.csv").write_text(file)
    for command in (["rules", "hide", "--file"], ["items", "load"]):
        assert "nothing can match" in tinyrec(*command, "file.csv", status=1).stderr
        tinyrec(*command, "file.csv", "--new-shops")
    tinyrec("rules", "hide", "9:B", status=built_with == "note")
