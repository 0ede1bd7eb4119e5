"""A start from the stored snapshot gives what reading every sale gives, and reads far less."""

import logging
import random
import sqlite3
import subprocess
import threading
import time
import zlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import sqlalchemy as sa

from tests.processes import TINYREC, eventually, serving
from tests.slow import on_release
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.brute_force import DAY, WINDOWS, Sale
from tests.tinyrec.sales.shops import NOON, opened
from tinyrec.readers.progress import Unwatched
from tinyrec.sales import ledger, snapshot, stored_snapshot, totals
from tinyrec.sales.live_standings import LiveStandings
from tinyrec.sales.retention import Retention, purge
from tinyrec.sales.standings import StandingsKeeper
from tinyrec.sales.stored_snapshot import FEWEST_ROWS, NAME, StoredSnapshot
from tinyrec.sales.verification import verify
from tinyrec.sales.windows import BEFORE_ALL, Moment
from tinyrec.storage.database import arrow_blocks, backup
from tinyrec.storage.database.past_loads import read_loads
from tinyrec.storage.database.tables import document_parts, documents, sales_state
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.database.versions import migrate
from tinyrec_app.doctor import check_database
from tinyrec_app.load_undo import undo_load

SHOPS = ["e", "E", "é", "e "]
ITEMS = [*SHOPS, "10", "9", "007", "\N{TEACUP WITHOUT HANDLE}", *"abcdfghi"]
EDGES = [0, DAY, 7 * DAY, 30 * DAY, 45 * DAY]
OURS = document_parts.c.name == NAME


def on_sqlite_in_ci(test):
    """A release also runs it on each server."""
    servers = ["mariadb", "mysql", "postgresql"]
    marks = [pytest.mark.servers, pytest.mark.release]
    cases = ["sqlite", *(pytest.param(name, marks=marks) for name in servers)]
    return pytest.mark.parametrize("new_database", cases, indirect=True)(test)


class Shop:
    """A database, and every sale that it was given."""

    def __init__(self, url, seed=0):
        self.url, self.random, self.now, self.sales = url, random.Random(seed), NOON, []
        with opened(url) as database:
            migrate(database)

    def sell(self, count=30, ages=EDGES):
        pick, draw = self.random.choice, self.random.randint
        times = [self.now - pick(ages) + draw(-1, 1) * draw(0, 7200) for _ in range(count)]
        units = [1, 1, 2, 0, -1, 10**9]
        self.append([Sale("", one, pick(SHOPS), pick(ITEMS), pick(units)) for one in times])

    def append(self, sales):
        self.sales += sales
        _, times, shopids, itemids, units = zip(*sales, strict=True)
        columns = [[one // 60 for one in times], shopids, itemids, units]
        rows = pa.table(list(map(list, columns)), ["minute", "shop", "item", "quantity"])
        with opened(self.url) as database, database.writing() as connection:
            ledger.append(connection, ledger.read_state(connection, lock=True), rows, 0, 0)

    def keeper(self):
        return closing(StandingsKeeper(parse_url(self.url), clock=lambda: self.now))

    def start(self):
        with self.keeper() as keeper:
            return self.checked(keeper.refresh(None, None))

    def renew(self):
        with opened(self.url) as database:
            StoredSnapshot(database).renew_if_due(self.now, Unwatched())

    def checked(self, standings):
        expected = defaultdict(lambda: [0] * len(WINDOWS))
        for sale in self.sales:
            for column, length in enumerate(WINDOWS.values()):
                if 0 <= self.now // 60 - sale.time // 60 < length / 60:
                    expected[sale.shop, sale.item][column] += sale.quantity
                    expected["", sale.item][column] += sale.quantity
        ranks = standings.ranks
        for shop in ["", *SHOPS]:
            assert [ranks.sales(i, shop) for i in ITEMS] == [expected[shop, i] for i in ITEMS]
        for shop in SHOPS:
            best = sorted((-expected[shop, i][0], i) for i in ITEMS if expected[shop, i][0] > 0)
            assert [(-one.sold, one.itemid) for one in ranks.top(shop, 99)] == best
        return standings

    def execute(self, *statements):
        with opened(self.url) as database, database.writing() as connection:
            for statement in statements:
                connection.execute(statement)


def parts_of(url):
    query = sa.select(document_parts.c.data).where(OURS).order_by(document_parts.c.part)
    with opened(url) as database, database.reading() as connection:
        return connection.scalars(query).all()


def stamp_of(url):
    with opened(url) as database, database.reading() as connection:
        return connection.scalar(sa.select(documents.c.stamp).where(documents.c.name == NAME))


def with_data(part, data):
    return document_parts.update().where(OURS, document_parts.c.part == part).values(data=data)


def copied(shop, target, file):
    with opened(shop.url) as database:
        backup.back_up(database, file, lambda _: lambda _: None)
    with opened(target) as database:
        backup.restore(file, database, lambda _: lambda _: None)
    return target


@pytest.fixture
def small_sizes(monkeypatch):
    """So that a few sales cross every boundary that millions would."""
    monkeypatch.setattr(stored_snapshot, "FEWEST_ROWS", 20)
    monkeypatch.setattr(snapshot, "_IDS_IN_A_PART", 3)
    monkeypatch.setattr(snapshot, "_LISTINGS_IN_A_PART", 11)
    monkeypatch.setattr(arrow_blocks, "BLOCK_ROWS", 8)
    monkeypatch.setattr(ledger, "_SMALL_BLOCK", 3)
    monkeypatch.setattr(ledger, "_CHUNK_ROWS", 40)
    monkeypatch.setattr(ledger, "time", SimpleNamespace(time=lambda: NOON))
    monkeypatch.setattr(totals, "_FEWEST_TO_MERGE", 9)


@pytest.fixture
def full_reads(monkeypatch):
    """Grows by one whenever every sale is read."""
    reads, read = [], snapshot.Snapshot.of_every_sale
    monkeypatch.setattr(snapshot.Snapshot, "of_every_sale", lambda *a: reads.append(1) or read(*a))
    return reads


@pytest.fixture
def shop(new_database, small_sizes):
    """With a snapshot that is up to date."""
    shop = Shop(new_database())
    shop.sell(60)
    shop.renew()
    return shop


@on_sqlite_in_ci
@pytest.mark.parametrize("seed", [0, *map(on_release, range(1, 4))])
def test_any_history_starts_right_and_never_reads_every_sale_again(
    new_database, small_sizes, full_reads, tmp_path, seed, caplog
):
    shop, earliest, stamps = Shop(new_database(), seed), 0, set()
    shop.sell()
    shop.renew()
    draw, running, restores = shop.random, None, iter(range(2))
    for _ in range(30):
        for event in draw.choices(["sell", "clock", "renew", "purge", "restore"], k=2):
            if event == "sell":
                shop.sell(draw.randint(1, 25))
            elif event == "clock":
                step = draw.choice([1, 1, -1]) * draw.choice([1, 60, 3600, *EDGES])
                shop.now = max(earliest, shop.now + step)
            elif event == "renew":
                shop.renew()
            elif event == "purge":
                with opened(shop.url) as database:
                    if Retention(database, 30, lambda: shop.now).purge(shop.now):
                        earliest = max(earliest, shop.now - 3600)
            elif (number := next(restores, None)) is not None:
                shop.url = copied(shop, new_database(), tmp_path / f"backup-{number}")
        shop.start()
        with shop.keeper() as keeper:
            running = shop.checked(keeper.refresh(running, None))
            if draw.random() < 0.5:
                keeper.store_snapshot_if_due(running)
        stamps.add(stamp_of(shop.url))
    assert (len(full_reads), caplog.messages) == (1, [])
    assert len(stamps) > 5


@on_sqlite_in_ci
def test_a_start_reads_only_new_sales_and_the_edges(shop, monkeypatch):
    shop.sell(500, ages=[3 * DAY, 20 * DAY, 60 * DAY])
    shop.renew()
    shop.now += 600
    shop.sell(5, ages=[0])
    read, unpack = [], arrow_blocks.unpack
    monkeypatch.setattr(arrow_blocks, "unpack", lambda data: read.append(unpack(data)) or read[-1])
    shop.start()
    assert 5 <= sum(map(len, read)) <= 65


@on_sqlite_in_ci
def test_it_is_written_only_when_sales_or_time_have_left_it_far_behind(shop):
    def is_rewritten():
        before = stamp_of(shop.url)
        with shop.keeper() as keeper:
            keeper.store_snapshot_if_due(keeper.refresh(None, None))
        shop.renew()
        return stamp_of(shop.url) != before

    shop.now += 400 * DAY
    assert [is_rewritten(), is_rewritten()] == [True, False]
    shop.now += 400 * DAY  # and no sale crosses an edge
    assert not is_rewritten()
    shop.sell(10, ages=[DAY // 2])
    assert not is_rewritten()
    shop.sell(40, ages=[DAY // 2])
    assert [is_rewritten(), is_rewritten()] == [True, False]
    shop.now += 60
    assert not is_rewritten()
    shop.now += DAY
    assert is_rewritten()


def test_a_few_sales_get_no_snapshot(tmp_path):
    shop = Shop(f"sqlite:///{tmp_path}/state.db")
    shop.sell()
    shop.renew()
    with shop.keeper() as keeper:
        keeper.store_snapshot_if_due(shop.start())
    assert stamp_of(shop.url) is None


def _later_version(parts):
    return [with_data(0, zlib.compress(b'{"version": 2, "minute": "soon"}'))]


def _lost(part):
    return [document_parts.delete().where(OURS, document_parts.c.part == part)]


DAMAGE = {
    "a later version": _later_version,
    "a torn head": lambda parts: [with_data(0, parts[0][:-3])],
    "no head": lambda parts: _lost(0),
    "no last part": lambda parts: _lost(len(parts) - 1),
    "a changed part": lambda parts: [with_data(3, parts[3][:-1] + b"\0")],
    "swapped parts": lambda parts: [with_data(3, parts[4]), with_data(4, parts[3])],
}


@on_sqlite_in_ci
@pytest.mark.parametrize("damage", DAMAGE)
def test_an_unusable_snapshot_is_ignored_and_replaced(shop, full_reads, caplog, damage):
    shop.execute(*DAMAGE[damage](parts_of(shop.url)))
    assert next(check_database(parse_url(shop.url))).status == "ok"
    with shop.keeper() as keeper:
        standings = shop.checked(keeper.refresh(None, None))
        keeper.store_snapshot_if_due(standings)
        stamp = stamp_of(shop.url)
        keeper.store_snapshot_if_due(standings)
    shop.start()
    what = "of a later tinyrec" if damage == "a later version" else "damaged"
    assert caplog.messages == [f"the snapshot of the sales is {what}, so every sale is read"]
    assert (len(full_reads), stamp_of(shop.url)) == (1, stamp)


def test_batches_that_the_database_lost_reach_no_rank_and_no_snapshot(tmp_path, small_sizes):
    """As in a failover: the ledger keeps its name, and then numbers other batches alike."""

    def copy(source, target):
        with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
            old.backup(new)

    shop = Shop(f"sqlite:///{tmp_path}/state.db")
    shop.sell()
    copy(tmp_path / "state.db", tmp_path / "replica.db")
    replicated = list(shop.sales)
    shop.sell()
    shop.renew()
    of_lost_sales, old = parts_of(shop.url), shop.start()
    copy(tmp_path / "replica.db", tmp_path / "state.db")
    shop.sales = replicated
    for _ in range(2):
        shop.sell()
        with shop.keeper() as keeper:
            shop.checked(keeper.refresh(old, None))
    rows = [{"name": NAME, "part": n, "data": data} for n, data in enumerate(of_lost_sales)]
    shop.execute(document_parts.insert().values(rows))
    shop.start()


@on_sqlite_in_ci
def test_the_totals_of_a_replaced_database_are_not_stored_in_the_new_one(shop, new_database):
    standings, other = shop.start(), Shop(new_database(), seed=1)
    other.sell(60)
    with other.keeper() as keeper:
        keeper.store_snapshot_if_due(standings)
    assert parts_of(other.url) == []


@on_sqlite_in_ci
def test_of_several_that_find_it_due_one_writes(shop, monkeypatch):
    shop.sell(60)
    together, pack, writes = threading.Barrier(4), stored_snapshot.pack, []
    monkeypatch.setattr(stored_snapshot, "pack", lambda one: (together.wait(30), pack(one))[1])
    monkeypatch.setattr(stored_snapshot, "next_stamp", lambda _: writes.append(1) or "new")
    with ThreadPoolExecutor(together.parties) as threads:
        list(threads.map(lambda _: shop.renew(), range(together.parties)))
    assert (writes, stamp_of(shop.url)) == ([1], "new")
    shop.start()


@pytest.mark.servers
@pytest.mark.release
@pytest.mark.parametrize("new_database", ["mariadb", "mysql", "postgresql"], indirect=True)
def test_on_a_server_it_is_written_while_a_writer_of_sales_holds_the_ledger(shop):
    shop.sell(60)
    before = stamp_of(shop.url)
    with opened(shop.url) as database, database.writing() as connection:
        connection.execute(sales_state.update().values(spare_keys=1))
        shop.renew()
        assert stamp_of(shop.url) != before


@on_sqlite_in_ci
def test_a_purge_that_passed_it_by_costs_one_reading(shop, full_reads):
    """As by an earlier release, which knows of no snapshot."""
    shop.now += 3 * DAY
    with opened(shop.url) as database:
        assert purge(database, 30, shop.now)
    with shop.keeper() as keeper:
        keeper.store_snapshot_if_due(shop.checked(keeper.refresh(None, None)))
    shop.start()
    assert len(full_reads) == 1


@on_sqlite_in_ci
def test_an_undone_load_leaves_the_snapshot_too(shop, tmp_path, full_reads):
    sales = [Sale(str(n), NOON - n * DAY // 2, SHOPS[0], ITEMS[n % 9], 1 + n) for n in range(70)]
    loaded = shops.load(shop.url, shops.write_sales(tmp_path / "sales.csv", sales))
    shop.renew()
    assert snapshot.unpack_head(parts_of(shop.url)[0]).rows == 130
    with opened(shop.url) as database:
        undo_load(database, read_loads(database, since=loaded.load)[-1], Unwatched())
    assert snapshot.unpack_head(parts_of(shop.url)[0]).rows == 200
    shop.start()
    assert not full_reads


def test_verify_checks_the_snapshot_against_every_sale(tmp_path, small_sizes):
    def wrong():
        with opened(url) as database:
            return {one.subject: one.wrong for one in verify(database, NOON, Unwatched())[0].checks}

    shop = Shop(url := f"sqlite:///{tmp_path}/state.db")
    sales = [Sale(str(n), NOON - n * DAY, "s", ITEMS[n % 9], 1) for n in range(40)]
    shops.load(url, shops.write_sales(tmp_path / "sales.csv", sales))
    shop.renew()
    assert wrong()["the stored snapshot"] == sum(wrong().values()) == 0
    with shop.keeper() as keeper:
        stored = keeper.refresh(None, None).snapshot
    stored.totals.by_shop.between(0, totals.PAST_EVERY_KEY).rows[0, 0] += 1
    shop.execute(*(with_data(n, data) for n, data in enumerate(snapshot.pack(stored))))
    assert wrong()["the stored snapshot"] == sum(wrong().values()) > 0


@pytest.mark.servers
@pytest.mark.release
def test_a_database_that_takes_no_writes_still_gives_ranks(mariadb, small_sizes, caplog):
    shop = Shop(mariadb.new_database())
    shop.sell()
    with closing(LiveStandings(parse_url(shop.url), lambda: NOON, None, lambda: None)) as live:
        with mariadb.setting("read_only", 1), caplog.at_level(logging.WARNING):
            for poller in (live.poller, live.snapshot_poller) * 2:
                poller.poll()
        shop.checked(live.standings)
        [warning] = caplog.messages
        assert warning.startswith("cannot store a snapshot of the sales")
        assert (live.trouble, parts_of(shop.url)) == ("", [])
        live.snapshot_poller.poll()
    assert parts_of(shop.url)


def test_no_part_is_too_large_for_a_packet():
    random_numbers, count = np.random.default_rng(0), 40_000
    longest = [random_numbers.bytes(64).hex() for _ in range(count)]
    columns = {"minute": [1] * count, "batch": [1] * count, "shop": longest, "item": longest}
    sales = pa.table(columns | {"quantity": random_numbers.integers(1 << 62, size=count)})
    position = snapshot.Position("", Moment(1, 1), count, 0)
    held = totals.Totals().moved(BEFORE_ALL, position.moment, [sales])
    assert max(map(len, snapshot.pack(snapshot.Snapshot(held, position)))) < 1 << 20


def test_the_released_format_gives_the_same_totals(tmp_path, full_reads, caplog):
    shop = Shop(f"sqlite:///{tmp_path}/state.db")
    shop.append(RELEASED_SALES)
    lines = (Path(__file__).with_name("released") / "snapshot-1.hex").read_text().split()
    rows = [{"name": NAME, "part": n, "data": bytes.fromhex(one)} for n, one in enumerate(lines)]
    shop.execute(document_parts.insert().values(rows))
    for shop.now in (NOON, NOON + 2 * DAY):
        shop.start()
    assert (full_reads, caplog.messages) == ([], [])


RELEASED_SALES = [
    Sale("", NOON + DAY - n * n * 3600, SHOPS[n % 3], ITEMS[n * 7 % 11], n - 3) for n in range(40)
]


def test_real_commands_and_mixers_store_it_but_not_under_a_pinned_clock(tmp_path, tinyrec):
    url, now = f"sqlite:///{tmp_path}/tinyrec-data/state.db", int(time.time())
    shop, top = Shop(url), "/api/v1/shops/s/top"
    shop.append([Sale("", now - 600, "s", "a", 1)] * FEWEST_ROWS)  # as an earlier release left it
    with serving(tmp_path, "mixer", f"--now={now}") as server:
        assert server.get(top)[1]["items"][0]["sold"] == FEWEST_ROWS
    assert stamp_of(url) is None
    with serving(tmp_path, "mixer") as server:
        eventually(lambda: parts_of(url))
        assert "for want of a snapshot" in server.output

    shop.append([Sale("", now - 600, "s", "a", 1)] * FEWEST_ROWS)
    shops.write_sales(tmp_path / "sales.csv", [Sale("1", now - 600, "s", "a", 1)])
    stamp = stamp_of(url)
    tinyrec("sales", "load", "sales.csv", "--dry-run")
    assert stamp_of(url) == stamp
    tinyrec("sales", "load", "sales.csv")
    assert snapshot.unpack_head(parts_of(url)[0]).rows == 2 * FEWEST_ROWS + 1
    with serving(tmp_path, "mixer") as server:
        assert server.get(top)[1]["items"][0]["sold"] == 2 * FEWEST_ROWS + 1
        assert "snapshot" not in server.output


@pytest.mark.release
@pytest.mark.parametrize("once", [["--once"], []])
def test_a_follower_stores_it(tmp_path, once):
    shop = Shop(f"sqlite:///{tmp_path}/tinyrec-data/state.db")
    shop.append([Sale("", NOON, "s", "a", 1)] * FEWEST_ROWS)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as source, source:
        source.execute("CREATE TABLE sales (id INTEGER PRIMARY KEY, time, itemid)")
        source.execute("INSERT INTO sales VALUES (1, ?, 'a')", [NOON])
    follow = ["sales", "follow", "--source=sqlite:///shop.db", "--table=sales", *once]
    with subprocess.Popen([*TINYREC, *follow], cwd=tmp_path) as follower:
        try:
            eventually(lambda: parts_of(shop.url))
        finally:
            follower.terminate()
    assert snapshot.unpack_head(parts_of(shop.url)[0]).rows == FEWEST_ROWS + 1
