"""Dated sales start and end with no further load, in a running mixer and in a new one."""

import random
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.processes import run
from tests.tinyrec.catalog.shop import put
from tests.tinyrec.sales import shops
from tests.tinyrec.storage.database.faults import lose
from tinyrec.catalog import disk_copy
from tinyrec.catalog.disk_copy import CatalogCopy
from tinyrec.catalog.file_loads import load_items
from tinyrec.catalog.live_catalog import LiveCatalog
from tinyrec.catalog.prices import prices_at
from tinyrec.catalog.product_files import ProductFiles
from tinyrec.catalog.products import decode
from tinyrec.catalog.search import look_up
from tinyrec.readers.inputs import GivenFiles
from tinyrec.storage.database.urls import parse_url

MIDNIGHT, DAY = 1_900_800_000, 86_400
WOOCOMMERCE = ["ID", "Type", "SKU", "Name", "Regular price", "Sale price"]
WOOCOMMERCE += ["Date sale price starts", "Date sale price ends", "Parent"]


class Shop:
    """With a mixer's catalog, and a clock that the test sets."""

    def __init__(self, folder):
        self.folder, self.url, self.day = folder, f"sqlite:///{folder}/state.db", 0
        self.live = self.mixer("running")

    def mixer(self, name):
        return LiveCatalog(CatalogCopy(parse_url(self.url), str(self.folder / name)))

    def load(self, header, rows):
        path = shops.write_rows(self.folder / "items.csv", header, rows)
        with shops.opened(self.url) as database:
            files = GivenFiles([str(path)])
            return load_items(files, ProductFiles(files), database).load

    def prices(self, item, shop="", live=None):
        (live := live or self.live).poller.poll()
        return live.value.details(live.value.row_of(shop, item))[3:5]


@pytest.fixture
def shop(tmp_path, monkeypatch):
    shop = Shop(tmp_path)
    monkeypatch.setattr(time, "time", lambda: MIDNIGHT + shop.day * DAY + 60)
    monkeypatch.setattr(disk_copy, "_STALE_SHARE", 10_000)
    with closing(shop.live):
        yield shop


def date(day):
    return "" if day is None else f"{datetime.fromtimestamp(MIDNIGHT + day * DAY, UTC):%F}"


@pytest.mark.parametrize("seed", range(3))
def test_every_day_has_the_price_that_the_file_gives_it(shop, seed):
    rng, days = random.Random(seed), [None, *range(-2, 7)]
    put(shop.url, [{"item": "first", "title": "First"}])
    shop.prices("first")  # so the sales reach the running mixer by its journal
    offers = {
        f"v{n}": (20 + n, rng.choice([n + 1, n + 1, 99]), rng.choice(days), rng.choice(days))
        for n in range(12)
    }
    rows = [(100 + n, "variable", f"p{n}", "Tee", "", "", "", "", "") for n in range(4)]
    for n, (item, (regular, sale, start, end)) in enumerate(offers.items()):
        rows.append((n, "variation", item, "T", regular, sale, date(start), date(end), f"p{n % 4}"))
    shop.load(WOOCOMMERCE, rows)

    def price(regular, sale, start, end):
        holds = (start is None or start <= shop.day) and (end is None or shop.day <= end)
        return (sale, regular) if holds and sale < regular else (regular, None)

    seen = set()
    for shop.day in (0, 1, 2, 5, 6, 8):
        put(shop.url, [{"item": rng.choice(list(offers)), "stock": shop.day + 1}])
        expected = {item: price(*offer) for item, offer in offers.items()}
        expected |= {f"p{n}": min(list(expected.values())[n::4]) for n in range(4)}
        seen.add(tuple(expected.values()))
        with closing(shop.mixer(f"day {shop.day}")) as new, shops.opened(shop.url) as database:
            for item, prices in expected.items():
                [shown] = look_up(database, "", item)
                assert shop.prices(item) == shop.prices(item, live=new) == prices
                assert (shown.price, shown.old_price) == prices
    assert len(seen) > 1


def test_a_dated_sale_stored_by_version_7_still_opens():
    row = b'{"shopid":"","itemid":"a","price":10.0,"later_prices":[[5,8.0,10.0],[9,10.0,null]]}'
    expected = {"price": 8, "old_price": 10, "later_prices": ((9, 10, None),)}
    assert prices_at(decode(row), 5) == expected


def load_sale(shop, *items):
    rows = [(n, "simple", one, "Mug", 10, 8, date(1), date(2), "") for n, one in enumerate(items)]
    shop.load(WOOCOMMERCE, rows)


def test_a_sale_starts_and_ends_while_the_database_is_away(shop):
    load_sale(shop, "mug")
    assert shop.prices("mug") == (10, None)
    lose(shop.url)
    for shop.day, prices in (1, (8, 10)), (3, (10, None)):
        with closing(shop.mixer("running")) as restarted:
            assert shop.prices("mug") == shop.prices("mug", live=restarted) == prices


def test_a_new_price_or_sale_takes_the_place_of_a_dated_one(shop):
    put(shop.url, [{"item": "own", "shop": "1", "price": 30}])
    load_sale(shop, "repriced", "ended", "open", "late", "own")
    put(shop.url, [{"item": "repriced", "price": 12}])
    shop.day = 1
    put(shop.url, [{"item": "ended", "sale_price": None}, {"item": "open", "sale_price": 7}])
    assert (shop.prices("repriced"), shop.prices("ended")) == ((12, None), (10, None))
    assert (shop.prices("own", "1"), shop.prices("own", "2")) == ((30, None), (8, 10))
    shop.day = 3
    put(shop.url, [{"item": "late", "price": 11}])
    assert (shop.prices("open"), shop.prices("late")) == ((7, 10), (11, None))


def test_an_undo_brings_back_a_dated_sale_only_with_its_price(shop):
    load_sale(shop, "restored", "repriced")
    load = shop.load(["item", "price"], [("restored", 12), ("repriced", 12)])
    put(shop.url, [{"item": "repriced", "price": 13}])
    run(shop.folder, "loads", "undo", load, f"--database={shop.url}")
    for shop.day, prices in (0, (10, None)), (1, (8, 10)), (3, (10, None)):
        assert (shop.prices("restored"), shop.prices("repriced")) == (prices, (13, None))


def test_a_merchant_feed_has_both_dates_in_one_cell(shop):
    header = ["id", "title", "image_link", "link", "availability", "price", "sale_price"]
    period = f"{date(1)}T13:00-0800/{date(2)}T18:30-0800"
    rows = [
        (item, "Mug", "/m.jpg", "/m", "in stock", "10.00 USD", "8.00 USD", dates)
        for item, dates in {"dated": period, "open": "", "unreadable": "soon"}.items()
    ]
    shop.load([*header, "sale_price_effective_date"], rows)
    for shop.day, price in enumerate([10, 10, 8, 8, 10]):
        assert [shop.prices(item)[0] for item, *_ in rows] == [price, 8, 10]


@pytest.mark.parametrize("has_price", [True, False])
def test_any_file_may_date_its_sales(shop, has_price):
    put(shop.url, [{"item": "mug", "price": 10}])
    day = "28/03/2030"  # tomorrow
    row = {"sku": "mug", "special_price": 8, "special_from_date": day, "special_to_date": day}
    row |= {"price": 10} if has_price else {}
    shop.load(list(row), [list(row.values())])
    for shop.day, price in enumerate([10, 8, 10]):
        assert shop.prices("mug")[0] == price
