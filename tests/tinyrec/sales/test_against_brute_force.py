"""Random histories of a shop, with every answer checked after every event."""

import asyncio
import random
from itertools import cycle
from types import SimpleNamespace

import msgspec
import pytest

from tests.slow import mysql_on_release
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.brute_force import DAY, BruteForce, Sale, with_ranks_by_name
from tinyrec.catalog.disk_copy import CatalogCopy
from tinyrec.catalog.live_catalog import LiveCatalog
from tinyrec.readers.progress import Unwatched
from tinyrec.sales import keys, ledger, redis_writer, staging, totals
from tinyrec.sales.live_standings import LiveStandings
from tinyrec.sales.redis_mirror import Mirror
from tinyrec.sales.retention import purge
from tinyrec.sales.service import SalesRanks
from tinyrec.sales.verification import check_sorted_sets, verify
from tinyrec.storage.database import arrow_blocks
from tinyrec.storage.database.urls import parse_url

ALIKE = ["e", "E", "é", "e\N{COMBINING ACUTE ACCENT}", "e "]
ITEMS = [*ALIKE, "10", "9", "007", "\N{REPLACEMENT CHARACTER}", "\N{TEACUP WITHOUT HANDLE}", "a:*"]
CATEGORIES = [*ALIKE, "top", "x/y"]
EDGES = [0, DAY, 7 * DAY, 30 * DAY]


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    """So that a few sales cross every boundary that millions would."""
    monkeypatch.setattr(arrow_blocks, "BLOCK_ROWS", 5)
    monkeypatch.setattr(ledger, "_SMALL_BLOCK", 3)
    monkeypatch.setattr(ledger, "_CHUNK_ROWS", 20)
    monkeypatch.setattr(keys, "_AT_ONCE", 7)
    monkeypatch.setattr(keys, "_RANGES_AT_ONCE", 2)
    # Sales before the first day go into blocks of a week, and the rest into blocks of an hour.
    monkeypatch.setattr(ledger, "time", SimpleNamespace(time=lambda: shops.NOON + 30 * DAY))
    monkeypatch.setattr(staging, "_HELD_ROWS", 10)
    monkeypatch.setattr(staging, "BATCH_ROWS", 12)
    monkeypatch.setattr(totals, "_FEWEST_TO_MERGE", 9)
    monkeypatch.setattr(redis_writer, "AT_ONCE", 4)
    monkeypatch.setattr("tinyrec.sales.redis_mirror._READ_SECONDS", 20)


class History:
    def __init__(self, seed, folder, url, redis_server):
        self.random = random.Random(seed)
        self.folder, self.url, self.redis_server = folder, url, redis_server
        self.now, self.earliest = shops.NOON, 0
        self.expected, self.files = BruteForce(), []
        self.live = self.mirror = None

    async def run(self, steps):
        await self.restart()
        await self.change_tree()
        await self.sell()
        events = [self.sell, self.move_clock] * 4
        events += [self.restart, self.change_tree, self.move_items, self.purge, self.flush]
        for _ in range(steps):
            for event in self.random.choices(events, k=self.random.randint(1, 3)):
                await event()
            await self.check()
        with shops.opened(self.url) as database:
            verified, standings = verify(database, self.now, Unwatched())
            if self.mirror:
                url = self.redis_server.url
                in_redis = check_sorted_sets(url, database, standings, None, Unwatched())
                verified.checks.append(in_redis)
                await self.mirror.close()
        assert [check.examples for check in verified.checks if check.wrong] == []
        self.live.close()
        self.catalog.close()

    def some_sales(self):
        pick, sales = self.random.choice, []
        for _ in range(self.random.randint(1, 20)):
            age = pick([pick(EDGES) + self.random.randint(-90, 90), self.random.randint(-DAY, DAY)])
            sale_id = pick(["", *ALIKE, str(self.random.random())])
            quantity = pick([1, 1, 1, 2, 3, 0, -1, -2, 10**9])
            sales += [Sale(sale_id, self.now - age, pick(ALIKE), pick(ITEMS), quantity)] * pick(
                [1, 1, 2]
            )
        return sales

    async def sell(self):
        """A new file, or an old one grown, and sometimes another old one beside it."""
        earlier = self.random.choice([[], [], *self.files[-2:]])
        self.files.append(earlier + self.some_sales())
        files = [self.files[-1], *self.random.sample(self.files, self.random.randint(0, 1))]
        paths = [shops.write_sales(self.folder / f"{n}.csv", file) for n, file in enumerate(files)]
        known = len(self.expected.sales)
        self.expected.load(*files)
        loaded = shops.load(self.url, *paths)
        assert loaded.added == len(self.expected.sales) - known
        if self.random.random() < 0.2:
            await self.check()
            shops.undo(self.url, loaded.load)
            del self.expected.sales[known:]

    async def move_clock(self):
        step = self.random.choice([1, 59, 60, 61, 3600, *EDGES, 40 * DAY])
        self.now = max(self.earliest, self.now + self.random.choice([1, 1, 1, -1]) * step)

    async def change_tree(self):
        order = self.random.sample(CATEGORIES, len(CATEGORIES))
        self.expected.parents = {
            category: self.random.sample(order[:n], self.random.randint(0, min(n, 3)))
            for n, category in enumerate(order)
        }
        shops.catalog(self.url, self.folder, parents=self.expected.parents)
        await self.move_items()

    async def move_items(self):
        items, replace = self.random.sample(ITEMS, 7), self.random.random() < 0.2
        placed = {item: self.random.sample(CATEGORIES, self.random.randint(0, 3)) for item in items}
        self.expected.placed = placed if replace else self.expected.placed | placed
        shops.catalog(self.url, self.folder, placed, replace=replace)

    async def purge(self):
        with shops.opened(self.url) as database:
            if purge(database, 30, self.now):
                self.earliest = max(self.earliest, self.now - 3600)

    async def restart(self):
        if self.mirror:
            await self.mirror.close()
        if self.live:
            self.live.close()
            self.catalog.close()
        url = parse_url(self.url)
        self.catalog = LiveCatalog(CatalogCopy(url, str(self.folder)))
        self.live = LiveStandings(url, lambda: self.now, None, lambda: self.catalog.value)
        self.mirror = self.redis_server and Mirror(self.redis_server.url, None)

    async def flush(self):
        if self.redis_server:
            self.redis_server.call("FLUSHALL")

    async def check(self):
        self.catalog.poller.poll()
        self.live.poller.poll()
        assert not self.live.trouble
        await self.check_answers()  # while Redis is behind, or empty
        if self.mirror:
            publisher = self.mirror.publisher_of(lambda: self.live.standings)
            publisher.poll()
            publisher.poll()  # the first may only have found it flushed
            await self.check_answers()
            for shop in filter(lambda shop: self.expected.top(self.now, shop), ALIKE):
                assert await self.mirror.top(self.live.standings, shop, 1)
            for category in filter(lambda name: self.expected.rank(self.now, name), CATEGORIES):
                assert await self.mirror.page(self.live.standings, category, 0, 1)

    async def check_answers(self):
        ranks, expected, now = SalesRanks(self.live, self.mirror), self.expected, self.now
        offset, limit = self.random.choice([0, 0, 1, 4]), self.random.choice([1, 3, 50, 50])
        for shop in ALIKE:
            top = msgspec.to_builtins(await ranks.top(shop, limit))
            assert top["items"] == expected.top(now, shop)[:limit]
        for category in CATEGORIES:
            page = msgspec.to_builtins(await ranks.page(category, offset, limit))
            whole = expected.rank(now, category)
            assert (page["items"], page["total"]) == (whole[offset : offset + limit], len(whole))
        for item in ITEMS:
            shop = self.random.choice([None, None, *ALIKE])
            sold = msgspec.to_builtins(await ranks.sales(item, shop or ""))
            assert with_ranks_by_name(sold) == expected.item(now, item, shop)
        shops_and_categories = zip(["", "", *ALIKE], ["", *CATEGORIES[:5], ""], strict=True)
        for (shop, category), period in zip(shops_and_categories, cycle(["month", "week", "day"])):
            best = ranks.top_of_all(shop, category, period, offset, limit)
            whole = expected.best_sellers(now, period, shop, category)
            listed = [(one.shopid, one.itemid, one.sold) for one in best.items]
            assert (listed, best.total) == (whole[offset : offset + limit], len(whole))


@pytest.mark.parametrize("seed", range(5))
def test_on_sqlite(tmp_path, seed):
    asyncio.run(History(seed, tmp_path, f"sqlite:///{tmp_path}/state.db", None).run(15))


@pytest.mark.servers
@pytest.mark.parametrize("seed", range(10, 13))
@mysql_on_release
def test_on_a_sql_server_with_redis(tmp_path, any_sql_server, redis_server, seed):
    asyncio.run(History(seed, tmp_path, any_sql_server.new_database(), redis_server).run(15))
