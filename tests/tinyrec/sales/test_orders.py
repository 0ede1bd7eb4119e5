"""Orders from events, files and tables are one thing."""

import itertools
import random

import pytest

from tests.tinyrec.events.pipeline import count, event
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.shops import NOON, load, opened, sold, write_rows
from tinyrec.people.purchases import without_returns
from tinyrec.readers.progress import Unwatched
from tinyrec.sales.order_lines import all_lines
from tinyrec.sales.verification import verify

LINES = [
    ("o1", "ann", "mug", 2),
    ("o1", "ann", "mug", 1),
    ("o1", "ann", "pen", 1),
    ("o2", "", "mug", 4),
]
COLUMNS = ["user", "shop", "item", "quantity", "time", "price", "status"]


def kept(url):
    """Sorted (order, buyer, item, units), with an order's lines of one item added up."""
    with opened(url) as database:
        assert not any(check.wrong for check in verify(database, NOON, Unwatched())[0].checks)
        with database.reading() as connection:
            lines = without_returns(line for some in all_lines(connection, 9) for line in some)
    names = sorted(
        (line.order.decode(), line.buyer.decode(), line.item.decode(), line.quantity)
        for line in lines
    )
    return [
        (*name, sum(n[3] for n in own)) for name, own in itertools.groupby(names, lambda n: n[:3])
    ]


def by_event(url, _, lines=LINES):
    for order, own in itertools.groupby(lines, lambda line: line[0]):
        own = list(own)
        items = [{"shopid": "3", "itemid": item, "quantity": n} for *_, item, n in own]
        name = f"{order}{own[0][3]}"
        count(url, [event(name, "order", order_id=order, userid=own[0][1]) | {"items": items}])


def _rows(lines, seconds, status):
    return [
        (order, user and f"{user}@example.com", "3", item, n, NOON + seconds, "2.50", status)
        for order, user, item, n in lines
    ]


def by_order_id(url, folder, lines=LINES, status="paid"):
    return load(url, write_rows(folder / "a.csv", ["order_id", *COLUMNS], _rows(lines, 70, status)))


def by_invoice(url, folder, lines=LINES, status="paid"):
    return load(url, write_rows(folder / "b.csv", ["invoice", *COLUMNS], _rows(lines, 0, status)))


def by_line_id(url, folder, lines=LINES, status="paid"):
    rows = [(f"{row[4]}{row[3]}", *row) for row in _rows(lines, 3600, status)]
    return load(url, write_rows(folder / "c.csv", ["id", "order_id", *COLUMNS], rows))


FILES = by_order_id, by_invoice, by_line_id


@pytest.mark.parametrize("seed", range(6))
def test_an_order_counts_once_from_any_sources_in_any_order(new_database, tmp_path, seed):
    url, pick = new_database(), random.Random(seed)
    sources = pick.sample([by_event, *FILES] * 2, 8)
    for number, source in enumerate(sources):
        loaded = source(url, tmp_path)
        assert sold(url) == {"mug": 7, "pen": 1}
        if loaded:
            assert (loaded.added, loaded.taken_back, loaded.conflicts.count) == (
                0 if number else 4,
                0,
                0,
            )
    assert kept(url) == [("o1", "ann", "mug", 3), ("o1", "ann", "pen", 1), ("o2", "", "mug", 4)]


@pytest.mark.parametrize("first", [by_event, *FILES])
@pytest.mark.parametrize("cancelling", FILES)
def test_any_file_cancels_an_order_and_no_source_brings_it_back(tmp_path, first, cancelling):
    first(url := f"sqlite:///{tmp_path}/db", tmp_path)
    by_event(url, tmp_path, [("o1", "", "pen", -1)])
    loaded = cancelling(url, tmp_path, LINES[:3], "cancelled")
    assert loaded.taken_back >= 3
    for source in by_event, *FILES:
        source(url, tmp_path)
        assert (sold(url), kept(url)) == ({"mug": 4}, [("o2", "", "mug", 4)])


@pytest.mark.parametrize("source", FILES)
def test_undoing_a_load_gives_the_events_their_sales_back(new_database, tmp_path, source):
    by_event(url := new_database(), tmp_path, LINES[:3])
    before = sold(url), kept(url)
    loaded = source(url, tmp_path)
    assert (loaded.added, sold(url)) == (1, {"mug": 7, "pen": 1})
    shops.undo(url, loaded.load)
    assert (sold(url), kept(url)) == before


def test_a_return_counts_once_and_finds_its_sale_by_order_or_else_by_buyer(tmp_path):
    by_invoice(url := f"sqlite:///{tmp_path}/db", tmp_path)
    by_invoice(url, tmp_path, [("C9", "ann", "pen", -1), ("o2", "", "mug", -4)])
    by_event(url, tmp_path, [("o2", "", "mug", -4)])
    assert (sold(url), kept(url)) == ({"mug": 3}, [("o1", "ann@example.com", "mug", 3)])


def test_loading_a_file_again_gives_its_sales_their_buyers_and_prices(tmp_path):
    url, rows = (
        f"sqlite:///{tmp_path}/db",
        [(1, NOON, "mug", 2, "ann", "5,00"), (2, NOON, "pen", 1, "NA", "free")],
    )
    path = write_rows(tmp_path / "a.csv", ["id", "time", "item", "quantity", "who", "sum"], rows)
    assert (load(url, path).added, kept(url)) == (2, [])
    loaded = load(url, path, user="who", amount="sum")
    assert (loaded.added, loaded.bad, list(loaded.doubts)) == (
        0,
        {},
        ["amount is not a number, so the sale counts without it"],
    )
    with opened(url) as database, database.reading() as connection:
        [[line]] = all_lines(connection, 9)
    assert (line.buyer, line.item, line.price) == (b"ann", b"mug", 2_500_000)


def test_a_followed_table_and_events_count_an_order_once(tmp_path, tinyrec):
    url, shop = f"sqlite:///{tmp_path}/tinyrec-data/state.db", f"sqlite:///{tmp_path}/shop.db"
    by_event(url, tmp_path, LINES[:3])
    shops.execute(
        shop,
        "CREATE TABLE lines (id INTEGER PRIMARY KEY, order_id, user, shop, sku, qty, created_at)",
    )
    rows = [dict(zip("ouiq", line, strict=True)) for line in LINES]
    shops.execute(
        shop, f"INSERT INTO lines VALUES (NULL, :o, :u, '3', :i, :q, {NOON + 600})", rows=rows
    )
    followed = tinyrec("sales", "follow", f"--source={shop}", "--table=lines", "--once")
    assert "Sales added: 1." in followed.stdout
    by_event(url, tmp_path)
    assert sold(url) == {"mug": 7, "pen": 1}
    assert kept(url) == [("o1", "ann", "mug", 3), ("o1", "ann", "pen", 1), ("o2", "", "mug", 4)]


def test_orders_with_one_number_stay_apart_under_another_prefix_or_a_month_later(tmp_path, tinyrec):
    by_event(url := f"sqlite:///{tmp_path}/tinyrec-data/state.db", tmp_path, LINES[3:])
    for days, options in (0, ["--id-prefix=till"]), (40, []):
        write_rows(
            tmp_path / "a.csv", ["invoice", *COLUMNS], _rows(LINES[3:], -86_400 * days, "paid")
        )
        tinyrec("sales", "load", "a.csv", *options)
    assert sold(url) == {"mug": 12}
