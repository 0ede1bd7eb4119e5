"""Parts die under load, as real processes. `tests/compose` does the same to containers."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import grpc
import psutil
import pytest

from protos.recall_pb2 import ItemQueries, ItemQuery
from protos.recall_pb2_grpc import RecallItemStub
from tests.clusters import OwnGateway
from tests.jobs import build_into
from tests.load import under_load
from tests.logs import sparse_log, write_csv
from tests.processes import Client, eventually, free_port, frozen, is_gone, serving

LOG = sparse_log(seed=1)
QUERY = {"shopid": LOG[0].shop, "itemid": LOG[0].item, "userid": LOG[9].user}


@pytest.fixture
def start(tmp_path, store_url):
    """Start a server on the log's build, until the test ends."""
    build_into(store_url, write_csv(tmp_path / "log", LOG))
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(serving(tmp_path, *arguments))


def start_mixer(start, items, users, *options):
    listed = [",".join(server.address for server in servers) for servers in (items, users)]
    return start("mixer", "--recall-item", listed[0], "--recall-user", listed[1], *options)


def kill(server):
    for process in (server.process, *server.children()):
        process.kill()


def test_no_request_fails_while_one_replica_lives(start):
    ports = [free_port() for _ in range(4)]
    items = [start("recall_item", f"--metrics-port={port}") for port in ports]
    mixer = start_mixer(start, items, [start("recall_user")], "--deadline=4")

    def until_healthy(count):
        eventually(lambda: mixer.metric("tinyrec_recall_replicas", service="recall_item") == count)

    with under_load(mixer.address, LOG) as load, load.watch() as seen:
        until_healthy(4)
        load.next()
        for port in ports:
            assert Client(f"127.0.0.1:{port}").metric("tinyrec_grpc_queries_total") > 0

        items[0].process.terminate()
        assert items[0].process.wait(30) == 0
        assert mixer.metric("tinyrec_recall_retries_total") == 0  # it drained

        with frozen(*items[1].children()):
            until_healthy(2)
        until_healthy(3)
        assert mixer.metric("tinyrec_recall_retries_total") > 0

        kill(items[2])
        kill(items[3])
        until_healthy(1)
    assert set(seen) == {"good"}, seen


def test_without_one_service_replies_are_degraded_until_it_is_back(start):
    users = start("recall_user")
    mixer = start_mixer(start, [start("recall_item")], [users], "--deadline=4")
    with under_load(mixer.address, LOG) as load:
        kill(users)
        load.next(20)
        assert set(load.next()) == {"degraded"}
        assert mixer.metric("tinyrec_degraded_replies_total", service="recall_user") >= 200
        start("recall_user", f"--port={users.address.rpartition(':')[2]}")
        load.recovers()


def test_a_killed_mixer_worker_loses_no_count(start):
    def answered():
        name = "tinyrec_http_request_seconds_count"
        return server.metric(name, route="/api/v1/recommend", status="200")

    server = start("--workers=3", "--deadline=20")
    with ThreadPoolExecutor(8) as pool:
        for total in (100, 200):
            list(pool.map(lambda _: server.recommend(**QUERY), range(100)))
            assert answered() == total
            for worker in (workers := server.children("mixer")):
                worker.kill()
            eventually(lambda: all(map(is_gone, workers)))


def test_a_stopping_server_finishes_its_requests_before_the_recall_services_go(start):
    server = start("--deadline=20")
    [items], [users] = server.children("recall_item"), server.children("recall_user")
    assert server.recommend(**QUERY)["degraded"] == []
    queries = server.metric("tinyrec_grpc_queries_total")
    with ThreadPoolExecutor(1) as pool:
        with frozen(items):
            slow = pool.submit(server.recommend, **QUERY)
            eventually(lambda: server.metric("tinyrec_grpc_queries_total") > queries)
            server.process.terminate()
            assert not psutil.wait_procs([users], timeout=0.3)[0]
        assert slow.result()["degraded"] == []


def test_overload_is_shed_while_health_still_answers(start):
    server = start("--max-requests=3", "--deadline=20")
    with ThreadPoolExecutor(10) as pool:
        with frozen(*server.children("recall_user")):
            asked = [pool.submit(server.request, "/api/v1/recommend?userid=1") for _ in range(10)]
            eventually(lambda: sum(one.done() for one in asked) == 7)
            for response, body in (one.result() for one in asked if one.done()):
                assert (response.status, response.getheader("Retry-After")) == (503, "1")
                assert b'"overloaded"' in body
            assert server.get("/healthz")[0] == 200
        assert sum(one.result()[0].status == 200 for one in asked) == 3
    assert server.recommend(**QUERY)["items"]


@pytest.mark.servers
@pytest.mark.release
def test_without_the_gateway_or_hbase_what_is_cached_is_served(tmp_path, cluster):
    @contextmanager
    def killed_gateway():
        gateway.kill()
        yield
        gateway.start()

    @contextmanager
    def killed_hbase():
        os.kill(cluster.pids["hbase"], signal.SIGKILL)
        try:
            yield
        finally:
            cluster.up()

    gateway = OwnGateway(cluster)
    gateway.start()
    try:
        build_into(url := gateway.new_store(), write_csv(tmp_path / "log", LOG))
        for outage in (frozen(gateway.process), killed_gateway(), killed_hbase()):
            with serving(tmp_path, f"--store={url}", "--deadline=2") as server:
                _check_outage(server, outage)
    finally:
        gateway.kill()


def _check_outage(server, outage):
    def reads():
        return server.metric("tinyrec_store_read_seconds_count")

    with under_load(server.address, LOG) as load:
        expected = server.recommend(**QUERY)
        with outage:
            while server.metric("tinyrec_breaker_open") < 2:
                assert server.recommend(**QUERY) == expected
                load.next(1)
            assert server.get("/readyz")[0] == 503
            _check_grpc_fails_only_what_it_must(server)
            before = reads()
            assert {"degraded", "failed"} <= set(load.next(400))
            assert reads() - before <= 16  # those under way as it opened: two for each client
            assert server.recommend(**QUERY) == expected
        load.recovers()
        eventually(lambda: server.get("/readyz")[0] == 200)


def _check_grpc_fails_only_what_it_must(server):
    [items] = server.children("recall_item")
    [port] = {c.laddr.port for c in items.net_connections() if c.status == psutil.CONN_LISTEN}
    queries = [ItemQuery(shopid=QUERY["shopid"], itemid=name) for name in (QUERY["itemid"], "new")]
    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        recall = RecallItemStub(channel).BatchRecall
        cached, unread = recall(ItemQueries(queries=queries, allow_failures=True)).results
        assert cached.items
        assert (cached.failure, unread.failure) == ("", "the store cannot be read")
        with pytest.raises(grpc.RpcError) as failure:
            recall(ItemQueries(queries=queries))
        assert failure.value.code() is grpc.StatusCode.UNAVAILABLE
