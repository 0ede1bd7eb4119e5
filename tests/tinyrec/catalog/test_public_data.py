"""Real exports, against a count made with the standard library alone."""

import csv
import json
import time
from collections import defaultdict
from xml.etree import ElementTree

import pytest

from tests.tinyrec.catalog.shop import products
from tests.tinyrec_app.test_public_data import DATA


def _rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _shopify(path):
    def can_be_bought(row):
        is_counted = row["Variant Inventory Tracker"] and row["Variant Inventory Policy"] == "deny"
        return not is_counted or int(row["Variant Inventory Qty"]) > 0

    rows = defaultdict(list)
    for row in _rows(path):
        rows[row["Handle"]] += [row] * bool(row["Variant Price"])
    return {
        handle: (
            min(float(row["Variant Price"]) for row in own),
            own[0]["Published"] == "true" and any(map(can_be_bought, own)),
        )
        for handle, own in rows.items()
    }


def _woocommerce(path):
    def price(row):
        family = [row, *(one for one in rows if one["Parent"] == row["SKU"])]
        prices = filter(None, (one["Sale price"] or one["Regular price"] for one in family))
        return min(map(float, prices), default=None)

    def is_on_sale(row):
        is_shown = row["Published"] == "1" and row["Visibility in catalog"] == "visible"
        return is_shown and row["In stock?"] == "1"

    rows = _rows(path)
    return {row["SKU"]: (price(row), is_on_sale(row)) for row in rows}


def _merchant(path):
    def price(item):
        end = item.findtext("{*}sale_price_effective_date", "9999").rpartition("/")[2]
        sale = end > time.strftime("%F") and item.findtext("{*}sale_price")
        return float((sale or item.findtext("{*}price")).split()[0])

    return {
        item.findtext("{*}id"): (
            price(item),
            item.findtext("{*}availability") != "out of stock",
        )
        for item in ElementTree.parse(path).iter("item")
    }


@pytest.mark.parametrize(
    ("name", "count", "currency"),
    [
        ("shopify-products.csv", _shopify, ""),
        ("woocommerce-products.csv", _woocommerce, ""),
        ("merchant-feed.xml", _merchant, "USD"),
    ],
)
def test_an_export_loads_with_no_flags(tmp_path, tinyrec, name, count, currency):
    if not (path := DATA / "shop-exports" / name).exists():
        pytest.skip(f"{path} is missing; set PUBLIC_DATA")
    loaded = json.loads(tinyrec("items", "load", path, "--json").stdout)
    found = products(f"sqlite:///{tmp_path}/tinyrec-data/state.db")
    assert {item: (one.price, one.is_available) for item, one in found.items()} == count(path)
    assert (loaded["items"], loaded["bad"], loaded["doubts"]) == (len(found), {}, {})
    assert json.loads(tinyrec("items", "settings", "--json").stdout)["currency"] == currency
