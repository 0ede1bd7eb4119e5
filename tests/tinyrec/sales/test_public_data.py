"""A real shop's year of sales, against plain SQL. Set PUBLIC_DATA to the folder that holds it."""

import csv
import gzip
import json
import random
import sqlite3
from contextlib import closing
from urllib.parse import quote

import pytest

from tests.processes import serving
from tests.tinyrec.sales.shops import write_rows
from tests.tinyrec_app.test_public_data import DATA

RETAIL, TAXONOMY = DATA / "online-retail", DATA / "google-taxonomy.txt"
TIMES = [
    "2010-12-01 08:26:00",
    "2011-01-18 10:01:30",
    "2011-06-15 12:00:00",
    "2011-11-14 15:27:00",
    "2011-12-10 09:15:00",
]
WINDOWS = {"day": "-1 days", "week": "-7 days", "month": "-30 days", "lifetime": "-99 years"}
IN_WINDOW = "time > datetime(:now, :back) AND time <= :now"
RANK = f"""
    SELECT row_number() OVER (ORDER BY sum(quantity) DESC, item), item, sum(quantity) FROM sales
    WHERE {IN_WINDOW} AND %s GROUP BY item HAVING sum(quantity) > 0 ORDER BY 1
"""
IN_CATEGORY = "item IN (SELECT item FROM placed WHERE instr(path || ' > ', :of || ' > ') = 1)"

pytestmark = pytest.mark.skipif(
    not (RETAIL.exists() and TAXONOMY.exists()), reason=f"the sales are not in {DATA}"
)


@pytest.fixture(scope="module")
def paths():
    lines = TAXONOMY.read_text("utf-8").splitlines()[1:]
    return dict(line.split(" - ", 1) for line in lines)


@pytest.fixture(scope="module")
def sql(paths):
    """The data has no categories, so each item is put in two at random."""
    with closing(sqlite3.connect(":memory:")) as sql:
        sql.execute("CREATE TABLE sales (time, shop, item, quantity INTEGER)")
        for path in RETAIL.iterdir():
            with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
                insert = "INSERT INTO sales VALUES (:InvoiceDate, :Country, :StockCode, :Quantity)"
                sql.executemany(insert, csv.DictReader(file))
        sql.executescript("CREATE INDEX t ON sales (time); CREATE INDEX i ON sales (item)")
        sql.execute("CREATE TABLE placed (item, category, path)")
        draw, every = random.Random(0), list(paths.items())
        items = sql.execute("SELECT DISTINCT item FROM sales ORDER BY 1").fetchall()
        rows = [(item, *category) for [item] in items for category in draw.sample(every, 2)]
        sql.executemany("INSERT INTO placed VALUES (?, ?, ?)", rows)
        yield sql


@pytest.mark.release
@pytest.mark.parametrize(
    "sale_id",
    ["id=InvoiceNo,order=none,user=none,", "order=none,user=none,"],
    ids=["by id", "with no id"],
)
def test_online_retail_agrees_with_plain_sql(tmp_path, tinyrec, sql, paths, sale_id):
    load = [
        "sales",
        "load",
        "--json",
        f"--columns={sale_id}time=InvoiceDate,item=StockCode,shop=Country",
    ]
    added = [json.loads(tinyrec(*load, p).stdout)["added"] for p in (RETAIL / "2011-1*", RETAIL)]
    assert sum(added) == 541_909
    placed = sql.execute("SELECT item, category FROM placed")
    items = write_rows(tmp_path / "items.csv", ["item", "category"], placed)
    stored = tinyrec("sales", "catalog", items, "--tree", TAXONOMY, "--json")
    assert json.loads(stored.stdout)["categories"] == 5595
    for now in TIMES:
        with serving(tmp_path, "mixer", f"--now={now}") as server:
            assert _compare_ranks(server, sql, paths, now) > 20
            _compare_items(server, sql, now)


def _compare_ranks(server, sql, paths, now):
    shops = [shop for [shop] in sql.execute("SELECT DISTINCT shop FROM sales")]
    asked = [(f"shops/{quote(shop)}/top", "shop = :of", shop, "day") for shop in shops]
    asked += [
        (f"categories/{category}/rank", IN_CATEGORY, path, "week")
        for n, (category, path) in enumerate(paths.items())
        if ">" not in path or n % 200 == 0
    ]
    compared = 0
    for route, condition, of, window in asked:
        expected = sql.execute(RANK % condition, {"now": now, "back": WINDOWS[window], "of": of})
        served = server.get(f"/api/v1/{route}?limit=10000")[1]["items"]
        assert [tuple(entry.values()) for entry in served] == expected.fetchall(), (route, now)
        compared += len(served)
    return compared


def _compare_items(server, sql, now):
    total = f"SELECT total(quantity) FROM sales WHERE item = :item AND {IN_WINDOW}"
    total += " AND :shop IN ('', shop)"
    for item in ["85123A", "85123a", "22423", "23166", "POST", "BANK CHARGES", "M", "m"]:
        for shop in ["", "United Kingdom", "EIRE"]:
            served = server.get(f"/api/v1/items/{quote(item)}/sales?shopid={quote(shop)}")[1]
            for window, back in WINDOWS.items():
                given = {"item": item, "shop": shop, "now": now, "back": back}
                assert (served[window],) == sql.execute(total, given).fetchone(), given
