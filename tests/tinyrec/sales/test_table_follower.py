"""Following a shop's table, in SQLite, MariaDB, MySQL and PostgreSQL."""

import json
import random
import subprocess
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.processes import ENVIRONMENT, TINYREC, eventually
from tests.slow import on_mariadb_and_postgresql
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.brute_force import Sale
from tests.tinyrec.sales.shops import NOON, as_stored, execute, stored
from tinyrec.readers.errors import InputError
from tinyrec.readers.times import TimeReader
from tinyrec.sales.table_follower import SalesFollower, SalesTable
from tinyrec.storage.shop_tables import puller

LOOKBACK = 60
IDS = ["e", "E", "é", "e "]
CURSORS = {
    "BIGINT": lambda seconds: seconds * 1000,
    "DECIMAL(16, 3)": lambda seconds: seconds + 0.125,
    "DATETIME": lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%F %T}",
    "VARCHAR(30)": lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%FT%TZ}",
}


class Shop:
    """Its table's name and one column's are reserved words."""

    def __init__(self, new_database, kind="BIGINT", key="line INTEGER PRIMARY KEY"):
        self.url, self.ledger = new_database(), new_database()
        self.spell, self.sales, self.now = CURSORS.get(kind, CURSORS["DATETIME"]), [], NOON
        text = "VARCHAR(40)"
        columns = f"{key}, `order` {text}, time {kind} NULL, shop {text}, item {text}, qty {text}"
        execute(self.url, f"CREATE TABLE `group` ({columns})", "CREATE INDEX t ON `group` (time)")

    def insert(self, run, sales):
        names = ["line", *Sale._fields]
        rows = [
            dict(zip(names, [line, *sale._replace(time=self.spell(sale.time))], strict=True))
            for line, sale in enumerate(sales, len(self.sales))
        ]
        run(f"INSERT INTO `group` VALUES (:{', :'.join(names)})", rows)
        self.sales += sales

    def sell(self, *sales):
        with shops.transaction(self.url) as run:
            self.insert(run, sales)

    @contextmanager
    def followed(self, zone="UTC", since=None, lookback=LOOKBACK, **columns):
        with shops.opened(self.url) as shop, shops.opened(self.ledger) as ledger:
            source = SalesTable(shop, "group", columns, None, since)
            follower = SalesFollower(
                source, ledger, TimeReader(zone), "", lookback, 0.05, lambda: self.now
            )
            yield follower.pull

    def pull(self, **settings):
        with self.followed(**settings) as pull:
            return list(pull())

    @property
    def options(self):
        return [f"--source={self.url}", "--table=group", f"--database={self.ledger}"]


@pytest.fixture
def short_stretches(monkeypatch):
    monkeypatch.setattr(puller, "_OPEN_ROWS", 3)
    monkeypatch.setattr(puller, "_SETTLED_ROWS", 8)


@pytest.mark.parametrize(
    ("kind", "key", "columns"),
    [
        ("BIGINT", "line INTEGER PRIMARY KEY", {}),
        ("DATETIME", "line INTEGER PRIMARY KEY", {"id": "order"}),
        ("VARCHAR(30)", "line INTEGER", {}),
        ("DECIMAL(16, 3)", "line INTEGER PRIMARY KEY", {"id": "order"}),
    ],
)
def test_every_row_counts_once_however_pulls_overlap_and_stop(
    new_database, short_stretches, kind, key, columns
):
    shop, pick = Shop(new_database, kind, key), random.Random(kind).choice
    for _ in range(3):
        with shop.followed(**columns) as pull:
            for _ in range(4):
                shop.now += pick([0, 1, 20, 100])
                lateness = [0, 0, 0, 1, 30, LOOKBACK, -500]
                shop.sell(
                    *(
                        Sale(pick(IDS), shop.now - pick(lateness), "s", pick(IDS), pick([1, 2, -1]))
                        for _ in range(pick([1, 2, 12]))
                    )
                )
                with closing(pull()) as cut_short:
                    if pick([True, False]):
                        next(cut_short)
                list(pull())
                assert stored(shop.ledger) == as_stored(shop.sales)


def test_the_checkpoint_spares_settled_rows_and_a_later_commit_is_found_among_them(
    new_database, short_stretches
):
    shop = Shop(new_database)
    shop.sell(*(Sale("", NOON - 10 * age, "s", "i", 1) for age in range(100)))
    assert len(shop.pull()) > 10
    assert len(shop.pull()) < 6
    shop.sell(Sale("", NOON - 500, "s", "while it was stopped", 1))
    with shop.followed() as pull:
        again = list(pull())
        assert sum(pulled.added for pulled in again) == 1
        assert sum(pulled.known for pulled in again) < 30
        shop.sell(Sale("", NOON - 700, "s", "while it runs", 1))
        assert sum(pulled.added for _ in range(75) for pulled in pull()) == 1
    assert stored(shop.ledger) == as_stored(shop.sales)


def test_an_unchanged_table_is_not_read_again(new_database, short_stretches):
    shop = Shop(new_database)
    shop.sell(*(Sale("", NOON - age, "s", "i", 1) for age in range(20)))
    with shop.followed() as pull:
        assert list(pull())
        assert not list(pull())


def test_a_transaction_that_began_first_and_commits_last_is_caught(any_sql_server, short_stretches):
    shop = Shop(any_sql_server.new_database, "DATETIME")
    with shop.followed() as pull:
        with shops.transaction(shop.url) as slow:
            shop.insert(slow, [Sale("", NOON - 50, "s", "slow", 1)])
            shop.sell(*(Sale("", NOON - age, "s", "quick", 1) for age in range(20)))
            assert sum(pulled.added for pulled in pull()) == 20
        assert sum(pulled.added for pulled in pull()) == 1


def test_a_timestamp_column_is_an_instant_whatever_the_zones(any_sql_server):
    shop = Shop(any_sql_server.new_database, "TIMESTAMP")
    shop.sell(Sale("", NOON, "s", "i", 1))
    shop.pull(zone="America/Lima")
    assert stored(shop.ledger) == [(NOON, "s", "i", 1)]


def test_the_hour_that_a_local_clock_repeats_loses_no_row(new_database, short_stretches):
    shop, zone = Shop(new_database, "DATETIME"), "Europe/Berlin"
    shop.spell = lambda seconds: f"{datetime.fromtimestamp(seconds, ZoneInfo(zone)):%F %T}"
    change = int(datetime(2023, 10, 29, 1, tzinfo=UTC).timestamp())
    with shop.followed(zone) as pull:
        for shop.now in range(change - 5400, change + 5400, 600):
            shop.sell(Sale("", shop.now, "s", "i", 1))
            list(pull())
    assert len(stored(shop.ledger)) == len(shop.sales)


def test_an_export_and_the_table_it_came_from_overlap_safely(tmp_path, new_database):
    shop = Shop(new_database)
    shop.sell(*[Sale("A1", NOON - 9, "s", "i", 2)] * 2)
    shops.load(shop.ledger, shops.write_sales(tmp_path / "export.csv", shop.sales))
    shop.sell(Sale("A1", NOON, "s", "i", -1))
    shop.pull(id="order")
    assert stored(shop.ledger) == as_stored(shop.sales)


def test_since_leaves_out_earlier_rows_even_of_the_same_order(new_database):
    shop = Shop(new_database, "DATETIME")
    shop.sell(Sale("A1", NOON - 1, "s", "i", 2), Sale("A1", NOON, "s", "i", 3))
    shop.pull(id="order", since=shop.spell(NOON))
    assert stored(shop.ledger) == [(NOON, "s", "i", 3)]


@pytest.mark.parametrize(
    ("kind", "since"),
    [
        ("DATETIME", "2023-11-15T00:00"),
        ("DATETIME", "today"),
        ("BIGINT", "2023-11-15"),
        ("BIGINT", "1700000000"),
    ],
)
def test_a_since_that_sql_would_misread_is_refused(tmp_path, kind, since):
    shop = Shop(lambda: f"sqlite:///{tmp_path}/both.db", kind)
    shop.sell(Sale("", NOON, "s", "i", 1))
    with pytest.raises(InputError, match=f"such as '{shop.spell(NOON)}'"):
        shop.pull(since=since)


def test_a_view_with_the_ids_of_another_table_adds_refunds_and_reports_the_rest(
    tinyrec, new_database
):
    shop = Shop(new_database)
    shop.sell(Sale("", NOON, "s", "i", 3))
    shop.pull()
    execute(
        shop.url, "CREATE VIEW refunds AS SELECT line id, time, shop, item, -1 qty FROM `group`"
    )
    command = ["sales", "follow", *shop.options, "--table=refunds", "--once"]
    tinyrec(*command)
    assert stored(shop.ledger) == [(NOON, "s", "i", -1), (NOON, "s", "i", 3)]
    execute(shop.url, "CREATE VIEW till AS SELECT line id, time, shop, item, 5 qty FROM `group`")
    command[-2] = "--table=till"
    assert "'i' is stored as 3 at 2023-11-15 12:00 UTC, and here is 5" in tinyrec(*command).stderr
    tinyrec(*command, "--id-prefix=till-")
    assert [sale[-1] for sale in stored(shop.ledger)] == [-1, 3, 5]


def test_a_table_gives_no_sale_for_a_view_or_a_cancelled_order(tinyrec, new_database):
    shop, ledger = new_database(), new_database()
    rows = [("buy", "paid"), ("view", ""), ("buy", "cancelled"), ("refund", ""), ("own", "unpaid")]
    values = ",".join(f"({n}, {NOON}, 'i{n}', 2, '{e}', '{s}')" for n, (e, s) in enumerate(rows))
    execute(
        shop,
        "CREATE TABLE t (id INT, time INT, sku TEXT, num_units INT, event TEXT, status TEXT)",
        f"INSERT INTO t VALUES {values}",
    )
    command = ["sales", "follow", f"--source={shop}", f"--database={ledger}", "--table=t", "--once"]
    assert "--columns 'quantity=num_units'" in tinyrec(*command, status=1).stderr
    tinyrec(*command, "--columns=quantity=num_units")
    assert [sale[2:] for sale in stored(ledger)] == [("i0", 2), ("i3", -2), ("i4", 2)]


def test_the_right_to_select_from_a_view_is_enough(tinyrec, sql_server):
    shop = Shop(sql_server.new_database, "TIMESTAMP")
    shop.sell(Sale("", NOON, "s", "i", 3))
    execute(shop.url, "CREATE VIEW paid AS SELECT * FROM `group`")
    place = shop.url.partition("@")[2]
    sql_server.execute(
        "CREATE USER reader@localhost IDENTIFIED BY 'r'",
        f"GRANT SELECT ON {place.partition('/')[2]}.paid TO reader@localhost",
    )
    options = [f"--source=mysql://reader:r@{place}", "--table=paid", "--timezone=Asia/Tokyo"]
    tinyrec("sales", "follow", *shop.options, *options, "--once")
    assert stored(shop.ledger) == [(NOON, "s", "i", 3)]


def test_a_bad_row_is_named_and_many_stop_it_with_nothing_lost(new_database):
    shop = Shop(new_database)
    shop.sell(*[Sale("", NOON, "s", "i", 1)] * 30, Sale("", NOON, "s", "i", "two"))
    [pulled] = shop.pull()
    assert pulled.added == 30
    [complaint] = pulled.complaints
    assert "line '30'" in complaint
    assert "'two'" in complaint
    shop.sell(*[Sale("", NOON, "s", "", 1)] * 200)
    with pytest.raises(InputError, match="201 of 231 rows are bad"):
        shop.pull()
    execute(shop.url, "UPDATE `group` SET item = 'i', qty = '1'")
    assert [pulled.added for pulled in shop.pull()] == [201]


@pytest.mark.parametrize(
    ("option", "named"),
    [("--table=sails", "'group'"), ("--columns=item=sku", "item=sku"), ("--cursor=paid", "'paid'")],
)
def test_a_wrong_name_is_refused(tinyrec, new_database, option, named):
    options = Shop(new_database).options
    assert named in tinyrec("sales", "follow", *options, option, status=1).stderr


def test_killed_at_any_moment_it_counts_each_row_once(tinyrec, new_database):
    shop, pause = Shop(new_database), random.Random(0).random
    command = [*TINYREC, "sales", "follow", *shop.options, "--interval=0.01", "--lookback=1"]
    for _ in range(2):
        with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE) as follower:
            assert any(line.startswith(b"Following") for line in follower.stderr)
            for _ in range(2):
                first = NOON + len(shop.sales)
                shop.sell(*(Sale("", first + n, "s", f"i{n % 9}", 1) for n in range(4000)))
                time.sleep(0.3 * pause())
            follower.kill()
    missing = len(shop.sales) - len(stored(shop.ledger))
    done = tinyrec("sales", "follow", *shop.options, "--lookback=1", "--once", "--json")
    assert json.loads(done.stdout) == {"added": missing}
    assert stored(shop.ledger) == as_stored(shop.sales)


@on_mariadb_and_postgresql
def test_it_outlasts_a_crash_of_both_databases(tmp_path, any_sql_server):
    shop, log = Shop(any_sql_server.new_database), tmp_path / "log"
    shop.sell(Sale("", NOON, "s", "before", 1))
    command = [*TINYREC, "sales", "follow", *shop.options, "--interval=0.1"]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as follower:
        try:
            eventually(lambda: "Following" in log.read_text())
            with any_sql_server.away():
                eventually(lambda: "Trying again" in log.read_text())
            shop.sell(Sale("", NOON, "s", "after", 1))
            eventually(lambda: stored(shop.ledger) == as_stored(shop.sales))
        finally:
            follower.terminate()
    assert follower.returncode == 0
    assert "s3cr" not in log.read_text()
