"""Tables as shops really define them are followed, as sales and as events."""

from uuid import UUID

import pytest

from tests.slow import server_on_release
from tests.tinyrec.events.pipeline import raw_events, total
from tests.tinyrec.sales.shops import NOON, execute, stored
from tests.tinyrec.storage.shop_tables.tables import follow_events, follow_sales

pytestmark = pytest.mark.usefixtures("short_stretches")
CLICKS = {"type": "click"}
KEYS = [UUID(int=n * 0x0123456789ABCDEF0FEDCBA987654321) for n in range(10)]


def assert_counted(shop, url, number, **options):
    for _ in range(2):
        follow_sales(shop, url, **options)
        follow_events(shop, url, CLICKS, **options)
    assert [len(stored(url)), *total(url, "clicks")] == [number, number]


def fill(shop, *definitions):
    rows = ", ".join([f"({NOON}, 'A')"] * 10)
    execute(shop, *definitions, f"INSERT INTO sold (ts, sku) VALUES {rows}")


@pytest.mark.parametrize(
    "server",
    [None, pytest.param("mysql", marks=pytest.mark.servers), server_on_release("postgresql")],
)
def test_an_index_of_an_expression(request, shop, url, server):
    shop = request.getfixturevalue(server).new_database() if server else shop
    fill(
        shop,
        "CREATE TABLE sold (ts BIGINT, sku VARCHAR(9))",
        "CREATE INDEX folded ON sold ((lower(sku)))",
        "CREATE UNIQUE INDEX never ON sold ((nullif(ts, ts)), sku)",
    )
    assert_counted(shop, url, 10)


def test_an_invisible_primary_key(sql_server, url):
    shop, key = sql_server.new_database(), "line INT INVISIBLE AUTO_INCREMENT PRIMARY KEY"
    fill(shop, f"CREATE TABLE sold ({key}, ts BIGINT, sku TEXT)")
    assert_counted(shop, url, 10, cursor="line", item="2")


@pytest.mark.servers
def test_the_primary_key_that_mysql_generates(mysql, url):
    shop = mysql.new_database()
    generating = "SET sql_generate_invisible_primary_key = ON"
    mysql.execute(
        f"USE {shop.rpartition('/')[2]}", generating, "CREATE TABLE sold (ts BIGINT, sku TEXT)"
    )
    fill(shop)
    assert_counted(shop, url, 10)


@pytest.mark.servers
def test_a_table_that_keeps_its_history(mariadb, url):
    shop, key = mariadb.new_database(), "id INT AUTO_INCREMENT PRIMARY KEY"
    fill(shop, f"CREATE TABLE sold ({key}, ts BIGINT, sku TEXT) WITH SYSTEM VERSIONING")
    assert_counted(shop, url, 10)


@pytest.mark.parametrize(
    ("kind", "cursor"),
    [("DATETIME", "ts"), ("TIMESTAMP", "ts"), ("DATE", "id"), ("CHAR(20)", "ts")],
)
def test_a_row_with_a_zero_date_waits_for_a_real_one(new_database, url, kind, cursor):
    shop = new_database()
    lenient = [] if shop.startswith("sqlite") else ["SET sql_mode = ''"]
    zero = "0000-00-00 00:00:00"
    if shop.startswith("postgresql"):
        lenient, zero = [], zero if kind == "CHAR(20)" else "-infinity"
    times = [zero] * 12 + [f"2023-11-{day} 12:00:00" for day in range(10, 20)]
    rows = ", ".join(f"({n}, '{time}', 'A')" for n, time in enumerate(times))
    table = f"CREATE TABLE sold (id INT PRIMARY KEY, ts {kind} NOT NULL, sku TEXT, UNIQUE (ts, id))"
    execute(shop, *lenient, table, f"INSERT INTO sold VALUES {rows}")
    assert_counted(shop, url, 10, cursor=cursor)
    execute(shop, *lenient, "UPDATE sold SET ts = '2023-11-11 13:00:00' WHERE id = 3")
    assert_counted(shop, url, 11, cursor=cursor)


def test_a_line_with_no_time_yet_keeps_its_place_in_its_order(shop, url):
    table = "CREATE TABLE sold (n INT PRIMARY KEY, order_id INT, ts BIGINT, sku TEXT, qty INT)"
    execute(shop, table, f"INSERT INTO sold VALUES (1, 7, NULL, 'A', 1), (2, 7, {NOON}, 'A', 2)")
    follow_sales(shop, url)
    execute(shop, f"UPDATE sold SET ts = {NOON}")
    follow_sales(shop, url)
    assert [quantity for *_, quantity in stored(url)] == [1, 2]


def test_a_date_with_no_day_is_one_bad_row(sql_server, url):
    shop = sql_server.new_database()
    days = ["10-01", "10-02", "10-03", "10-04", "10-05", "11-00", "11-02", "11-03", "12-00"]
    rows = ", ".join(f"({n}, '2023-{day}', 'A')" for n, day in enumerate(days))
    table = "CREATE TABLE sold (id INT PRIMARY KEY, ts DATETIME, sku TEXT)"
    execute(shop, "SET sql_mode = ''", table, f"INSERT INTO sold VALUES {rows}")
    assert "Skipped the row with id '5'" in follow_sales(shop, url)[0]
    assert_counted(shop, url, 7)


def test_binary_ids_are_read_as_uuids_and_padded_text_as_text(new_database, url):
    shop, binary = new_database(), "BINARY(16)"
    columns = f"id {binary} PRIMARY KEY, ts BIGINT, sku {binary}, user_id {binary}, shop BINARY(4)"
    execute(shop, f"CREATE TABLE sold ({columns})")
    rows = [{"id": key.bytes, "ts": NOON + n, "shop": b"s"} for n, key in enumerate(KEYS)]
    execute(shop, "INSERT INTO sold VALUES (:id, :ts, :id, :id, :shop)", rows=rows)
    assert_counted(shop, url, 10)
    assert {sale[1:3] for sale in stored(url)} == {("s", str(key)) for key in KEYS}
    assert {event["userid"] for event in raw_events(url)} == set(map(str, KEYS))


def test_a_key_that_is_longer_than_an_id(shop, url):
    execute(shop, "CREATE TABLE sold (url TEXT PRIMARY KEY, ts BIGINT, sku TEXT)")
    rows = [{"url": "x" * 200 + str(n)} for n in range(10)]
    execute(shop, f"INSERT INTO sold VALUES (:url, {NOON}, 'A')", rows=rows)
    assert_counted(shop, url, 10)


def test_a_bit_says_whether_it_was_clicked(sql_server, url):
    shop = sql_server.new_database()
    table = "CREATE TABLE sold (id INT PRIMARY KEY, ts BIGINT, sku TEXT, clicked BIT(1))"
    execute(shop, table, f"INSERT INTO sold VALUES (1, {NOON}, 'A', 1), (2, {NOON}, 'A', 0)")
    follow_events(shop, url, {})
    assert total(url, "impressions", "clicks") == [2, 1]
