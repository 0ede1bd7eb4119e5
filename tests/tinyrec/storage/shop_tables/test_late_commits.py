"""A row that commits after later ones is counted, whatever the cursor holds."""

from datetime import date, timedelta
from hashlib import md5

import pytest

from tests.tinyrec.events.pipeline import total
from tests.tinyrec.sales.shops import NOON, execute, stored, transaction
from tests.tinyrec.storage.shop_tables.tables import (
    LOOKBACK,
    follow_events,
    follow_sales,
    sales_follower,
)
from tinyrec.storage.shop_tables import puller

CURSORS = {
    "ids": ("BIGINT", lambda n: 1000 * n),
    "ids like epochs": ("BIGINT", lambda n: 1_500_000_000 + 1000 * n),
    "snowflakes": ("BIGINT", lambda n: (1 << 60) + n),
    "digits": ("VARCHAR(20)", lambda n: str(10_000 + 1000 * n)),
    "days": ("DATE", lambda n: str(date(2023, 1, 1) + timedelta(n))),
    "random bytes": ("BINARY(16)", lambda n: md5(b"%d" % n, usedforsecurity=False).digest()),
}


def make_table(shop, kind):
    execute(shop, f"CREATE TABLE sold (id INT PRIMARY KEY, seq {kind}, ts BIGINT, sku TEXT)")


def sell(shop, spell, numbers):
    rows = [{"id": n, "seq": spell(n), "sku": str(n)} for n in numbers]
    execute(shop, f"INSERT INTO sold VALUES (:id, :seq, {NOON}, :sku)", rows=rows)


def sold(url):
    return sorted(int(item) for _, _, item, _ in stored(url))


def test_with_default_settings_an_id_that_commits_late_counts(tinyrec, any_sql_server, url):
    shop = any_sql_server.new_database()
    columns = "id INT AUTO_INCREMENT PRIMARY KEY, ts BIGINT, sku VARCHAR(9)"
    execute(shop, f"CREATE TABLE sold ({columns})")
    insert = f"INSERT INTO sold (ts, sku) VALUES ({NOON}, 'A')"
    options = [f"--source={shop}", "--table=sold", "--cursor=id", f"--database={url}", "--once"]
    with transaction(shop) as slow:
        slow(insert)
        execute(shop, insert + f", ({NOON}, 'B')" * 5999)
        tinyrec("sales", "follow", *options)
        follow_events(shop, url, {"type": "click"}, cursor="id")
    assert "Sales added: 1." in tinyrec("sales", "follow", *options).stdout
    follow_events(shop, url, {"type": "click"}, cursor="id")
    assert [len(stored(url)), *total(url, "clicks")] == [6001, 6001]


@pytest.mark.parametrize("cursor", CURSORS)
@pytest.mark.usefixtures("short_stretches")
def test_however_late_it_is_a_restart_finds_it(new_database, url, cursor):
    shop, (kind, spell), now = new_database(), CURSORS[cursor], NOON
    make_table(shop, kind)
    sell(shop, spell, set(range(30)) - {2, 20})
    for late in [], [], [20], [2]:
        for number in late:
            sell(shop, spell, [number])
        now += 10 * LOOKBACK
        follow_sales(shop, url, cursor="seq", clock=lambda now=now: now)
    assert sold(url) == list(range(30))


@pytest.mark.parametrize("cursor", ["ids", "ids like epochs", "snowflakes", "days"])
@pytest.mark.parametrize("restarts", [False, True])
def test_within_the_lookback_not_even_a_deletion_hides_it(shop, url, monkeypatch, cursor, restarts):
    monkeypatch.setattr(puller, "_OPEN_ROWS", 3)
    (kind, spell), now = CURSORS[cursor], [NOON]
    make_table(shop, kind)
    sell(shop, spell, set(range(30)) - {2})
    options = {"cursor": "seq", "clock": lambda: now[0]}
    with sales_follower(shop, url, **options) as running:
        pull = (lambda: follow_sales(shop, url, **options)) if restarts else running
        pull()
        now[0] += 8
        pull()
        sell(shop, spell, [2])
        execute(shop, "DELETE FROM sold WHERE id = 1")
        now[0] += LOOKBACK
        pull()
    assert sold(url) == list(range(30))
    # By now the old rows have settled, so a change to one is not even seen.
    execute(shop, "UPDATE sold SET sku = '' WHERE id = 5")
    assert follow_sales(shop, url, **options) == []


def test_the_checkpoint_of_a_long_table_stays_small_and_misses_nothing(shop, url, monkeypatch):
    monkeypatch.setattr(puller, "_OPEN_ROWS", 1)
    monkeypatch.setattr(puller, "_SETTLED_ROWS", 1)
    monkeypatch.setattr("tinyrec.storage.shop_tables.puller._MOST_SPANS", 4)
    make_table(shop, "BIGINT")
    for numbers in range(0, 40, 2), range(1, 40, 2):
        sell(shop, lambda n: 1000 * n, numbers)
        follow_sales(shop, url, cursor="seq")
    assert sold(url) == list(range(40))


def test_since_takes_an_id_of_any_length(shop, url):
    make_table(shop, "BIGINT")
    sell(shop, int, range(12))
    follow_sales(shop, url, cursor="id", since="9")
    assert sold(url) == [9, 10, 11]
