"""The HBase store when things go wrong, through a real gateway of these tests' own."""

import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from thriftpy2.thrift import TClient
from thriftpy2.transport import TTransportException

from hbase_schema.bulk_load import BulkLoadError, RowFiles, bulk_load
from hbase_schema.layout import Tables
from hbase_schema.rows import row_key
from tests.batches import batch_of
from tests.brute_force import BruteForce
from tests.clusters import OwnGateway
from tests.jobs import build_into
from tests.logs import WORKED_EXAMPLE, dense_log, write_csv
from tests.processes import eventually, frozen, serving
from tests.tinyrec.storage.stores.test_contract import (
    draft,
    live,
    one,
    publish,
    roll_back,
    value,
    values,
)
from tinyrec.readers.progress import Unwatched
from tinyrec.storage.stores import hbase_store
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.store import within
from tinyrec.storage.stores.urls import open_store

servers = pytest.mark.servers


@pytest.fixture(scope="module")
def gateway(cluster):
    own = OwnGateway(cluster, idle_seconds=1)
    own.start()
    yield own
    own.kill()


@pytest.fixture
def store(gateway):
    return open_store(gateway.new_store())


@pytest.mark.parametrize(
    "url", ["hbase://", "hbase://me:secret@h", "hbase://h:99999", "hbase://h/a.b", "hbase://h/a'"]
)
def test_a_wrong_url_is_refused_without_echoing_it(url):
    with pytest.raises(ValueError, match=r"expected|prefix") as refusal:
        open_store(url)
    assert "secret" not in str(refusal.value)


def test_an_address_where_nothing_listens_is_named(tinyrec):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"hbase://127.0.0.1:{closed.getsockname()[1]}"
        assert f"{url}: cannot connect" in tinyrec("export", f"--store={url}", status=1).stderr


def test_a_server_that_is_no_gateway_is_told_apart(tmp_path, tinyrec):
    with serving(tmp_path, "recall_item") as other:
        error = tinyrec("export", f"--store=hbase://{other.address}", status=1).stderr
    assert "Thrift 1 gateway" in error


@servers
def test_prefixes_that_begin_alike_keep_apart(cluster):
    url = cluster.new_store()
    first, second = open_store(url), open_store(f"{url}_things")
    publish(first, b"first")
    publish(second, b"second")
    assert (value(first), value(second)) == (b"first", b"second")
    assert len(first.stored_ids("things")) == len(second.stored_ids("things")) == 1


@servers
def test_a_read_outlasts_an_idle_connection_and_a_gateway_restart(gateway, store):
    publish(store)
    reader = live(store).snapshot.reader

    def connections():
        return [c for c in gateway.process.net_connections() if c.laddr.port == gateway.port]

    eventually(lambda: len(connections()) == 1)  # only the listener
    assert values(reader, [one(b"v").key]) == [b"v"]
    gateway.kill()
    with pytest.raises(StoreError, match="cannot connect"), within(0.3):
        value(store)
    with ThreadPoolExecutor() as pool:
        during = pool.submit(publish, store, b"during")
        gateway.start()
        during.result()
    assert value(store) == b"during"


@servers
def test_after_a_timeout_no_read_gets_the_late_reply(gateway, store):
    rows = [one(b"%d" % n, row_key(str(n))) for n in range(40)]
    publish(store, batches=[rows])
    reader = live(store).snapshot.reader

    def read(number, seconds=None):
        with within(seconds):
            return values(reader, [rows[number].key])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(read, range(40)))
        with frozen(gateway.process):
            for stalled in [pool.submit(read, number, 0.3) for number in range(8)]:
                assert "no answer in time" in str(stalled.exception(timeout=10))
        assert list(pool.map(read, range(8, 40))) == [[b"%d" % n] for n in range(8, 40)]


@servers
@pytest.mark.release
def test_requests_through_forced_timeouts_get_their_own_answer_or_none(tmp_path, gateway):
    log, url = dense_log(seed=11), gateway.new_store()
    build_into(url, write_csv(tmp_path / "log", log))
    expected, done = BruteForce(log), threading.Event()

    def keep_asking(clicks):
        statuses = []
        while not done.is_set() and len(statuses) < 20_000:
            click = clicks[len(statuses) % len(clicks)]
            item, user = {"itemid": click.item, "shopid": click.shop}, {"userid": click.user}
            status, reply = server.ask(**(query := item if len(statuses) % 2 else user))
            assert status == 503 or reply == expected.recommend(**query)
            statuses.append(status)
        return statuses

    options = (f"--store={url}", "--cache=0", "--deadline=0.3")
    with serving(tmp_path, *options) as server, ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep_asking, log[n::4]) for n in range(4)]
        try:
            for stop in [signal.SIGCONT, signal.SIGSTOP] * 3:
                gateway.process.send_signal(stop)
                time.sleep(0.8)
        finally:
            gateway.process.send_signal(signal.SIGCONT)
            time.sleep(1.5)
            done.set()
        for statuses in (client.result() for client in clients):
            assert 200 in statuses[statuses.index(503) :]
        assert server.output.count("cannot read the store") <= 4


@servers
def test_a_rollback_whose_reply_is_lost_happens_once(store, monkeypatch):
    for name in (b"0", b"1", b"2"):
        publish(store, name)
    receive, lost = TClient._recv, []

    def lose_one_reply(client, call):
        reply = receive(client, call)
        if call == "checkAndPut" and not lost:
            lost.append(reply)
            raise TTransportException(TTransportException.END_OF_FILE)
        return reply

    monkeypatch.setattr(TClient, "_recv", lose_one_reply)
    roll_back(store)
    assert (lost, value(store)) == ([True], b"1")


@servers
def test_a_live_builder_keeps_its_lease(cluster, monkeypatch):
    monkeypatch.setattr(hbase_store, "LEASE_SECONDS", 2)
    url = cluster.new_store()
    with ThreadPoolExecutor() as pool, draft(open_store(url)) as first:
        second = pool.submit(publish, open_store(url), b"second")
        time.sleep(5)
        first.put(batch_of("t", [one(b"first")]))
        first.publish(1, {}, {})
    assert open_store(url).catalog("things").live_id == second.result()


@servers
def test_a_builder_that_stalls_is_replaced_and_can_change_nothing(cluster, monkeypatch):
    monkeypatch.setattr(hbase_store, "LEASE_SECONDS", 1)
    monkeypatch.setattr(hbase_store.HbaseCatalog, "_keep_renewing", lambda *_: None)
    url = cluster.new_store()
    stalled_store, store = open_store(url), open_store(url)
    with draft(stalled_store) as stalled, draft(store) as second:
        second.put(batch_of("t", [one(b"second")]))
        [unlisted] = store.stored_ids("things")
        with pytest.raises(StoreError, match="another took over"):
            stalled_store.drop("things", unlisted)
        with pytest.raises(StoreError, match="another took over"):
            stalled.publish(1, {}, {})
        second.publish(1, {}, {})
    assert (value(store), store.stored_ids("things")) == (b"second", [unlisted])


@servers
def test_the_loader_refuses_a_cluster_that_does_not_hold_its_lease(cluster, monkeypatch):
    monkeypatch.setenv("PATH", cluster.env["PATH"])
    rows, tables = RowFiles("file:///nowhere", 0, {}), Tables("elsewhere", "things")
    with pytest.raises(BulkLoadError, match="another cluster"):
        bulk_load(rows, tables, "20260101-000000-abcdef", ["t"], "lease", Unwatched())
    assert cluster.tables(f"{cluster.url}/elsewhere") == []


@servers
@pytest.mark.parametrize(
    "release",
    sorted(Path(__file__).with_name("released_hbase").iterdir()),
    ids=lambda script: script.stem,
)
def test_tables_from_any_release_still_serve(tmp_path, cluster, release):
    """Each script puts the worked example's cells as one format had them. Never make them again."""
    cluster.shell(release.read_text())
    query = {"itemid": "B", "shopid": "3", "userid": "1"}
    with serving(tmp_path, f"--store={cluster.url}/released:{release.stem}") as server:
        assert server.recommend(**query) == BruteForce(WORKED_EXAMPLE).recommend(**query)
