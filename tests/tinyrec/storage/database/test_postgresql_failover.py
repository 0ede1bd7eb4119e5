"""A real standby of PostgreSQL, which is read-only until it is promoted."""

import time
from contextlib import closing, contextmanager
from functools import partial

import pytest

from tests import daemons
from tests.processes import eventually, serving
from tests.tinyrec.catalog.shop import current, put
from tests.tinyrec.events.pipeline import EVENTS, count, event, lines_of, total
from tests.tinyrec.rules.shop import names, stock
from tests.tinyrec.sales.brute_force import Sale
from tests.tinyrec.sales.shops import NOON, execute, load, opened, sold, write_sales
from tests.tinyrec.storage.database.faults import FloatingAddress, new_view
from tests.tinyrec.storage.shop_tables.tables import LOOKBACK, sales_follower
from tinyrec.catalog.disk_copy import CatalogCopy
from tinyrec.catalog.live_catalog import LiveCatalog
from tinyrec.events.log.addresses import open_log
from tinyrec.events.log_follower import FileFollower
from tinyrec.events.table_follower import EventTable, TableFollower
from tinyrec.readers.event_fields import EventReader
from tinyrec.sales.standings import StandingsKeeper
from tinyrec.storage.database.errors import UnreachableError
from tinyrec.storage.database.urls import parse_url

pytestmark = [pytest.mark.servers, pytest.mark.release]
TABLE = "CREATE TABLE sold (id INT PRIMARY KEY, ts BIGINT, sku TEXT)"


class Pair:
    """`url` names both servers, and leads to whichever takes writes."""

    def __init__(self, primary, standby, url):
        self.primary, self.standby, self.of_primary = primary, standby, url
        self.of_standby = url.replace(f":{primary.port}/", f":{standby.port}/")
        self.url = url.replace(f":{primary.port}/", f":{primary.port},127.0.0.1:{standby.port}/")

    def catch_up(self):
        [(written,)] = self.primary.execute("SELECT pg_current_wal_flush_lsn()")
        has_it = f"SELECT pg_last_wal_replay_lsn() >= '{written}'"
        eventually(lambda: self.standby.execute(has_it) == [(True,)])

    @contextmanager
    def losing(self):
        """The standby takes over after the block, without what was written in it."""
        self.catch_up()
        with self.standby.away():
            yield
            self.primary.kill()
        self.standby.promote()


@pytest.fixture
def pair():
    with daemons.running(daemons.PostgreSql) as primary:
        url = primary.new_database()
        with daemons.running(partial(daemons.PostgreSql, primary=primary)) as standby:
            yield Pair(primary, standby, url)


def sell(shop, *numbers, item="A"):
    rows = [{"id": n, "ts": NOON + n, "sku": item} for n in numbers]
    execute(shop, "INSERT INTO sold VALUES (:id, :ts, :sku)", rows=rows)


def test_a_standby_is_read_at_once_and_written_once_it_is_promoted(tmp_path, tinyrec, pair):
    stock(tmp_path, pair.of_primary)
    pair.catch_up()
    with pytest.raises(UnreachableError, match="read-only"):
        count(pair.of_standby, [event("1")])
    assert "takes no writes" in tinyrec("doctor", f"--database={pair.of_standby}", status=1).stdout
    with FloatingAddress(pair.primary.port) as address:
        url = pair.of_primary.replace(f":{pair.primary.port}/", f":{address.port}/")
        with serving(tmp_path, f"--database={url}", "--deadline=20") as server:
            assert server.send("POST", EVENTS, new_view())[0] == 202
            pair.catch_up()
            address.primary = pair.standby.port
            pair.primary.kill()
            assert server.send("POST", EVENTS, new_view())[0] == 503
            eventually(lambda: server.recommend(strategy="popular")["degraded"] == [])
            pair.standby.promote()
            eventually(lambda: server.send("POST", EVENTS, new_view())[0] == 202)
            eventually(lambda: total(url, "views") == [2])
            tinyrec("rules", "hide", "--shop=1", f"--database={url}")
            eventually(lambda: "1" not in dict(names(server.recommend(strategy="popular"))))


def test_running_followers_store_again_what_the_promoted_standby_lacks(tmp_path, pair):
    shop, log = f"sqlite:///{tmp_path}/shop.db", tmp_path / "events.jsonl"
    execute(shop, TABLE)
    reader = EventReader(fixed={"type": "click"})

    def add(number):
        sell(shop, number)
        with log.open("ab") as file:
            file.write(lines_of([event(str(number))]))

    add(1)
    with (
        opened(shop) as source,
        opened(pair.url) as database,
        sales_follower(shop, pair.url) as pull_sales,
        closing(
            FileFollower([str(log)], database, open_log(database, None), EventReader())
        ) as tail,
    ):
        rows = EventTable(source, "sold", reader, None, None)
        clicks = TableFollower(rows, database, open_log(database, None), reader, LOOKBACK, 0.05)

        def pull():
            return [*pull_sales(), *clicks.pull(), *tail.pull()]

        pull()
        with pair.losing():
            add(2)
            pull()
            assert sold(pair.url) == {"A": 2}
        assert sold(pair.url) == {"A": 1}
        pull()
    count(pair.url)
    assert (sold(pair.url), total(pair.url, "clicks", "views")) == ({"A": 2}, [2, 2])


def test_a_source_that_lacks_its_last_rows_gives_their_ids_to_new_ones(tmp_path, pair):
    url = f"sqlite:///{tmp_path}/state.db"
    execute(pair.url, TABLE)
    sell(pair.url, 1, 2)
    pair.catch_up()
    with sales_follower(pair.of_standby, f"sqlite:///{tmp_path}/other.db") as pull:
        pull()
    assert sold(f"sqlite:///{tmp_path}/other.db") == {"A": 2}
    with sales_follower(pair.url, url, cursor="id") as pull:
        with pair.losing():
            sell(pair.url, 3, 4, item="lost")
            pull()
        sell(pair.url, 3, 4, item="new")
        pull()
    assert sold(url) == {"A": 2, "lost": 2, "new": 2}


def test_a_mixer_s_ranks_leave_out_what_the_promoted_standby_lacks(tmp_path, pair):
    def sell_one(item):
        load(
            pair.url, write_sales(tmp_path / "a.csv", [Sale(item, int(time.time()), "1", item, 1)])
        )

    def ranked():
        return sorted(
            one["itemid"] for one in server.get("/api/v1/shops/1/top")[1].get("items", [])
        )

    sell_one("kept")
    with serving(tmp_path, "mixer", f"--database={pair.url}") as server:
        with pair.losing():
            sell_one("lost")
            eventually(lambda: ranked() == ["kept", "lost"])
        sell_one("new")
        eventually(lambda: ranked() == ["kept", "new"])


def test_ranks_are_right_though_new_sales_replace_the_lost_ones_between_two_looks(tmp_path, pair):
    def sell_one(item):
        load(pair.url, write_sales(tmp_path / "a.csv", [Sale(item, NOON, "1", item, 1)]))

    sell_one("kept")
    with closing(StandingsKeeper(parse_url(pair.url))) as keeper:
        with pair.losing():
            sell_one("lost")
            before = keeper.refresh(None, None)
        sell_one("new")
        assert sorted(keeper.refresh(before, None).ranks.totals.items.ids) == ["kept", "new"]


def test_a_catalog_is_right_though_new_changes_replace_the_lost_ones(tmp_path, pair):
    def available():
        catalog = current(live)
        return [catalog.is_available(catalog.row_of("0", f"kept{n}")) for n in range(3)]

    put(pair.url, [{"item": f"kept{n}", "title": "Kept"} for n in range(100)])
    with closing(LiveCatalog(CatalogCopy(parse_url(pair.url), str(tmp_path)))) as live:
        with pair.losing():
            put(pair.url, [{"item": "kept0", "stock": 0}])
            assert available() == [False, True, True]
        for item in "kept1", "kept2":
            put(pair.url, [{"item": item, "stock": 0}])
        assert available() == [True, False, False]
