"""A shop that keeps selling, and how long one of its sales takes to reach every rank."""

import http.client
import json
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from bench.measure import TINYREC
from bench.sales_data import FIRST_ITEM, ITEMS, SHOPS, Market, popular_items
from bench.servers import serving

RATE = 1000
_COMMITS_A_SECOND = 10
_INSERT = "INSERT INTO sales (time, shopid, itemid, quantity) VALUES (?, ?, ?, ?)"


class Api:
    def __init__(self, url: str) -> None:
        self._connection = http.client.HTTPConnection(url.removeprefix("http://"))

    def body(self, path: str) -> bytes:
        self._connection.request("GET", path)
        response = self._connection.getresponse()
        body = response.read()
        assert response.status == 200, body
        return body

    def get(self, path: str) -> Any:
        return json.loads(self.body(f"/api/v1/{path}"))


class Shop:
    def __init__(self, market: Market) -> None:
        self._market = market
        self._markers = 0
        with closing(self._connect()) as database:
            database.executescript(
                "PRAGMA journal_mode = WAL;"
                "CREATE TABLE sales (id INTEGER PRIMARY KEY, time, shopid, itemid, quantity);"
                "CREATE INDEX by_time ON sales (time)"
            )

    @contextmanager
    def selling(self, *options: str) -> Iterator[None]:
        command = (*TINYREC, "sales", "follow", "--source=sqlite:///shop.db", "--table=sales")
        stop = threading.Event()
        seller = threading.Thread(target=self._sell, args=[stop])
        with serving(self._market.folder, *options, command=command, sign=r"Following (.*)\."):
            seller.start()
            try:
                yield
            finally:
                stop.set()
                seller.join()

    def seconds_to_show(self, api: Api) -> float:
        """Sell more of one item than any other has sold, and wait until it leads everywhere."""
        self._markers += 1
        item, units = ITEMS - self._markers, 10**6 * self._markers
        itemid, shop = str(FIRST_ITEM + item), item % SHOPS
        lineage = self._market.lineage(int(self._market.placed_in[item]))
        ranks = [f"shops/{shop}/top", *(f"categories/{category}/rank" for category in lineage)]
        with closing(self._connect()) as database, database:
            database.execute(_INSERT, (int(time.time()), shop, itemid, units))
        started = time.perf_counter()
        for path in ranks:
            while api.get(path)["items"][0]["itemid"] != itemid:
                time.sleep(0.02)
        sold = api.get(f"items/{itemid}/sales")
        assert [place["rank"] for place in sold["ranks"]] == [1] * len(lineage), sold
        return time.perf_counter() - started

    def _sell(self, stop: threading.Event) -> None:
        random, due = np.random.default_rng(), time.monotonic()
        with closing(self._connect()) as database:
            while not stop.wait((due := due + 1 / _COMMITS_A_SECOND) - time.monotonic()):
                items, now = popular_items(RATE // _COMMITS_A_SECOND, random), int(time.time())
                rows = [(now, item % SHOPS, FIRST_ITEM + item, 1) for item in items.tolist()]
                with database:
                    database.executemany(_INSERT, rows)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._market.folder / "shop.db", timeout=60)
