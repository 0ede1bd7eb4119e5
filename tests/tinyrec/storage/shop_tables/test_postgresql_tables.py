"""Tables as shops define them in PostgreSQL."""

import pytest

from tests.tinyrec.events.pipeline import total
from tests.tinyrec.sales.shops import NOON, execute, stored
from tests.tinyrec.storage.shop_tables.tables import follow_events, follow_sales
from tests.tinyrec.storage.shop_tables.test_table_kinds import KEYS, assert_counted, fill

pytestmark = [pytest.mark.servers, pytest.mark.usefixtures("short_stretches")]


@pytest.fixture
def shop(postgresql):
    return postgresql.new_database()


def test_a_table_as_an_orm_makes_it_shares_its_database_with_tinyrec(tinyrec, shop):
    columns = """id uuid PRIMARY KEY, "createdAt" timestamptz, "productId" uuid,
        quantity numeric(9, 3), price money, extra json"""
    rows = [{"id": key, "at": f"2023-11-15 14:0{n}:00.5+02"} for n, key in enumerate(KEYS)]
    execute(shop, f'CREATE TABLE "OrderLine" ({columns})')
    execute(shop, """INSERT INTO "OrderLine" VALUES (:id, :at, :id, 2, 1500, '{}')""", rows=rows)
    options = [f"--source={shop}", f"--database={shop}", "--timezone=America/Lima", "--once"]
    tinyrec("sales", "follow", "--table=OrderLine", *options)
    assert stored(shop) == [(NOON + 60 * n, "0", str(key), 2) for n, key in enumerate(KEYS)]


@pytest.mark.release
def test_a_time_with_no_zone_is_in_the_shop_s_and_not_the_server_s(tinyrec, shop, url):
    table = "CREATE TABLE sold (id serial PRIMARY KEY, ts timestamp, sku TEXT)"
    execute(shop, table, "INSERT INTO sold VALUES (1, '2023-11-15 07:00', 'A')")
    options = [f"--source={shop}", f"--database={url}", "--timezone=America/Lima", "--once"]
    tinyrec("sales", "follow", "--table=sold", *options)
    assert stored(url) == [(NOON, "0", "A", 1)]


@pytest.mark.release
def test_a_table_is_the_same_one_however_it_is_named(tinyrec, shop, url):
    execute(shop, 'CREATE SCHEMA "Store"')
    for table in "sold", '"Store".sold':
        create = f"CREATE TABLE {table} (id serial PRIMARY KEY, ts BIGINT, sku TEXT)"
        execute(shop, create, f"INSERT INTO {table} VALUES (1, {NOON}, 'A')")
    options = ["events", "follow", f"--database={url}", "--set=type=click", "--once"]
    for query, table, clicks in [
        ("", "sold", 1),
        ("?schema=Store", "public.sold", 1),
        ("", "Store.sold", 2),
        ("?schema=Store", "sold", 2),
        ("", '"Store"."sold"', 2),
    ]:
        tinyrec(*options, f"--source={shop}{query}", f"--table={table}")
        tinyrec("events", "work", f"--database={url}", "--once")
        assert total(url, "clicks") == [clicks], table
    wrong = tinyrec(*options, f"--source={shop}", "--table=store.sold", status=1)
    assert "Its tables: 'sold', 'Store.sold'" in wrong.stderr


@pytest.mark.release
@pytest.mark.parametrize(
    "made",
    [
        "uuid DEFAULT gen_random_uuid()",
        "numeric DEFAULT nextval('n') / 3.0",
        "real DEFAULT nextval('n') / 3.0",
        "smallint DEFAULT nextval('n')",
        "timestamptz DEFAULT clock_timestamp()",
        "TEXT DEFAULT chr((nextval('n') * 7 % 26 + 65 + currval('n') % 2 * 32)::int)",
    ],
    ids=lambda made: made.split()[0],
)
def test_a_cursor_of_any_type(shop, url, made):
    table = f"CREATE TABLE sold (id serial PRIMARY KEY, seq {made}, ts BIGINT, sku TEXT)"
    fill(shop, "CREATE SEQUENCE n", table)
    assert_counted(shop, url, 10, cursor="seq")
    fill(shop)
    assert_counted(shop, url, 20, cursor="seq")


@pytest.mark.release
def test_with_no_key_a_row_is_known_by_columns_of_any_type(shop, url):
    odd = """until date DEFAULT 'infinity', extra json DEFAULT '{}', tags TEXT[] DEFAULT '{a}',
        took interval DEFAULT '1 year', feeling mood DEFAULT 'glad', spot point, "%s" INT"""
    table = f"CREATE TABLE sold (ts BIGINT, sku char(9), {odd})"
    fill(shop, "CREATE TYPE mood AS ENUM ('glad')", table)
    assert_counted(shop, url, 10)
    assert {sale[2] for sale in stored(url)} == {"A"}


@pytest.mark.release
def test_a_partitioned_table_with_a_key_of_two_columns(shop, url):
    columns = "n serial, ts BIGINT, sku TEXT, PRIMARY KEY (ts, n) INCLUDE (sku)"
    table = f"CREATE TABLE sold ({columns}) PARTITION BY RANGE (ts)"
    fill(shop, table, "CREATE TABLE rest PARTITION OF sold DEFAULT")
    assert_counted(shop, url, 10)


@pytest.mark.release
def test_lines_of_one_order_and_time_with_no_key_may_move_on_the_disk(shop, url):
    execute(shop, "CREATE TABLE sold (order_id INT, ts BIGINT, sku TEXT, qty INT, note TEXT)")
    for quantity in 3, 1, 2:
        execute(shop, f"INSERT INTO sold VALUES (7, {NOON}, 'A', {quantity})")
        execute(shop, "UPDATE sold SET note = 'moved' WHERE qty = 3")
        assert follow_sales(shop, url) == []
    assert [sale[3] for sale in stored(url)] == [1, 2, 3]


@pytest.mark.release
@pytest.mark.parametrize("kind", ["boolean", "bit(1)"])
def test_a_truth_value_says_whether_it_was_clicked(shop, url, kind):
    table = f"CREATE TABLE sold (id INT PRIMARY KEY, ts BIGINT, sku TEXT, clicked {kind})"
    execute(shop, table, f"INSERT INTO sold VALUES (1, {NOON}, 'A', '1'), (2, {NOON}, 'A', '0')")
    follow_events(shop, url, {})
    assert total(url, "impressions", "clicks") == [2, 1]


@pytest.mark.release
def test_select_is_enough_and_hidden_rows_are_warned_of(tinyrec, postgresql, shop, url):
    fill(shop, "CREATE TABLE sold (id serial PRIMARY KEY, ts BIGINT, sku TEXT)")
    postgresql.execute("CREATE ROLE reader LOGIN PASSWORD 'r'")
    execute(shop, "GRANT SELECT ON sold TO reader")
    source = f"--source=postgres://reader:r@{shop.partition('@')[2]}"
    command = ["sales", "follow", source, "--table=sold", f"--database={url}", "--once"]
    assert "row-level" not in tinyrec(*command).stderr
    assert len(stored(url)) == 10
    execute(shop, "ALTER TABLE sold ENABLE ROW LEVEL SECURITY")
    assert "row-level security" in tinyrec(*command).stderr
