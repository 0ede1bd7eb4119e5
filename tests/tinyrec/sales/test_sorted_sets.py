"""Several writers and one Redis."""

import pytest

from tests.tinyrec.sales import shops
from tests.tinyrec.sales.brute_force import Sale
from tinyrec.sales import redis_writer
from tinyrec.sales.redis_keys import RedisKeys
from tinyrec.sales.redis_writer import SortedSetWriter
from tinyrec.sales.standings import advance
from tinyrec.storage.redis_clients import connect

pytestmark = pytest.mark.servers

LAYOUT = RedisKeys("ledger", None)


@pytest.fixture
def history(tmp_path):
    """Standings in which the one item has sold 1, 2 and 3."""
    url, steps = f"sqlite:///{tmp_path}/state.db", [None]
    for sale_id in "abc":
        sale = Sale(sale_id, shops.NOON, "s", "i", 1)
        shops.load(url, shops.write_sales(tmp_path / "a.csv", [sale]))
        with shops.opened(url) as database, database.reading() as connection:
            steps.append(advance(connection, steps[-1], None, shops.NOON))
    return steps[1:]


@pytest.fixture
def client(redis_server):
    with connect(redis_server.url) as client:
        yield client


def held(client):
    return client.get(LAYOUT.stamp), -client.zscore(LAYOUT.shop("s"), "i")


def test_a_writer_that_stalled_cannot_undo_the_one_that_took_over(client, history):
    first, second = SortedSetWriter(client, LAYOUT), SortedSetWriter(client, LAYOUT)
    first.publish(history[0])
    second.publish(history[2])
    assert held(client) == (history[0].stamp, 1)
    client.pexpire(LAYOUT.lease, 0)
    second.publish(history[2])
    first.publish(history[1])
    first.publish(history[1])
    first.resign()
    assert held(client) == (history[2].stamp, 3)
    assert client.exists(LAYOUT.lease)


def test_totals_that_were_read_anew_may_number_the_items_otherwise(client, tmp_path):
    """As after a purge of late sales, or a start from the snapshot."""
    url, writer = f"sqlite:///{tmp_path}/state.db", SortedSetWriter(client, LAYOUT)
    later = shops.NOON + 60
    for sale in (Sale("1", later, "s", "j", 1), Sale("2", shops.NOON, "s", "i", 1)):
        shops.load(url, shops.write_sales(tmp_path / "a.csv", [sale]))
    for now in (shops.NOON, later):
        with shops.opened(url) as database, database.reading() as connection:
            writer.publish(advance(connection, None, None, now))
    assert [client.zscore(LAYOUT.shop("s"), item) for item in "ij"] == [-1, -1]


def test_an_evicted_set_that_nothing_changes_is_written_again(client, history, monkeypatch):
    monkeypatch.setattr(redis_writer, "_RENEW_SECONDS", 0)
    client.set("someone else's", 1)
    (only := SortedSetWriter(client, LAYOUT)).publish(history[0])
    client.delete(LAYOUT.shop("s"))
    only.publish(history[0])
    only.publish(history[0])
    assert held(client) == (history[0].stamp, 1)
    assert client.exists("someone else's")
