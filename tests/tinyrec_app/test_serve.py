"""The servers as processes: starting, failing, switching and stopping."""

import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests import processes
from tests.brute_force import BruteForce
from tests.jobs import build_into
from tests.logs import WORKED_EXAMPLE, write_csv
from tests.processes import SERVE_ANEW, TINYREC, eventually, frozen, is_gone
from tinyrec_app.demo.products import NEW_ITEM
from tinyrec_app.demo.slots import SLOTS

QUERY = {"itemid": "A", "shopid": "3", "userid": "1"}
EXPECTED = BruteForce(WORKED_EXAMPLE)

serving = partial(processes.serving, command=SERVE_ANEW)


@pytest.fixture
def built(tmp_path, store_url, example_log):
    build_into(store_url, example_log)
    return tmp_path


def test_an_empty_store_is_ready_and_says_not_built_until_it_is(tmp_path, store_url, example_log):
    with serving(tmp_path) as server:
        assert server.get("/readyz")[0] == 200
        assert f"nothing is built in {tmp_path}" in server.output
        status, reply = server.ask(**QUERY)
        assert (status, reply["error"]["code"]) == (503, "not_built")
        build_into(store_url, example_log)
        eventually(lambda: server.ask(**QUERY) == (200, EXPECTED.recommend(**QUERY)))


def test_an_unreadable_store_is_not_ready(tmp_path):
    (tmp_path / "store.db").write_text("not a database, but long enough to be looked at" * 9)
    with serving(tmp_path, "--store=sqlite:///store.db") as server:
        assert (server.get("/healthz")[0], server.get("/readyz")[0]) == (200, 503)
        assert server.ask(**QUERY)[1]["error"]["code"] == "unavailable"
        assert "store.db: file is not a database" in server.output


def test_builds_pruning_and_rollback_fail_no_request(built, store_url, tinyrec):
    logs = [
        [c._replace(item=c.item.replace("D", f"D{n}")) for c in WORKED_EXAMPLE] for n in range(4)
    ]
    answers = [BruteForce(log).recommend(itemid="A", shopid="3") for log in [WORKED_EXAMPLE, *logs]]
    done = threading.Event()

    def answer():
        return server.recommend(itemid="A", shopid="3")

    def keep_asking():
        asked = 0
        while not done.is_set() and asked < 100_000:
            assert answer() in answers
            assert server.recommend(userid="1")["items"]
            asked += 1
        return asked

    with serving(built, "--workers=2", "--deadline=20") as server, ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep_asking) for _ in range(3)]
        try:
            for log in logs:
                build_into(store_url, write_csv(built / "next.csv", log))
            eventually(lambda: answer() == answers[-1])
            tinyrec("rollback")
            eventually(lambda: answer() == answers[-2])
        finally:
            done.set()
        assert all(client.result() for client in clients)


@pytest.mark.parametrize("name", ["recall_item", "recall_user", "mixer"])
def test_a_killed_server_is_started_again(built, name):
    with serving(built) as server:
        [victim] = server.children(name)
        victim.kill()
        eventually(lambda: is_gone(victim))
        eventually(lambda: server.ask(**QUERY) == (200, EXPECTED.recommend(**QUERY)))


def test_a_frozen_service_degrades_the_answer_until_it_thaws(built):
    with serving(built, "--deadline=0.5") as server:
        with frozen(*server.children("recall_item")):
            only_user = EXPECTED.recommend(userid="1") | {"degraded": ["recall_item"]}
            assert server.recommend(**QUERY) == only_user
            assert server.recommend(userid="1")["degraded"] == []
            status, reply = server.ask(itemid="A", shopid="3")
            assert (status, reply["error"]["code"]) == (503, "unavailable")
        eventually(lambda: server.recommend(**QUERY) == EXPECTED.recommend(**QUERY))


def test_services_run_apart_and_the_mixer_outlives_them(built):
    with serving(built, "recall_item") as items, serving(built, "recall_user") as users:
        addresses = f"--recall-item={items.address}", f"--recall-user={users.address}"
        with serving(built, "mixer", *addresses) as mixer:
            assert mixer.recommend(**QUERY) == EXPECTED.recommend(**QUERY)
            users.process.terminate()
            users.process.wait(30)
            assert mixer.recommend(**QUERY)["degraded"] == ["recall_user"]
            assert mixer.get("/readyz")[1]["error"]["message"] == "not ready: recall_user"


def test_a_mixer_pointed_at_the_wrong_service_is_not_ready(built):
    with serving(built, "recall_item") as items:
        addresses = f"--recall-item={items.address}", f"--recall-user={items.address}"
        with serving(built, "mixer", *addresses) as mixer:
            assert mixer.get("/readyz")[1]["error"]["message"] == "not ready: recall_user"
            eventually(lambda: f"user at {items.address} is some other service" in mixer.output)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_is_left_behind(built, stop):
    with serving(built, "--workers=2") as server:
        children = server.children()
        assert len(children) == 5
        server.process.send_signal(stop)
        if stop == signal.SIGKILL:
            eventually(lambda: all(map(is_gone, children)))
        else:
            assert server.process.wait(30) == 0
            assert all(map(is_gone, children))


@pytest.mark.parametrize("name", ["mixer", "recall_item"])
def test_a_taken_port_is_named(built, tinyrec, name):
    with serving(built, name) as server:
        port = server.address.rpartition(":")[2]
        assert f"port {port}" in tinyrec("serve", name, f"--port={port}", status=1).stderr


def test_the_demo_answers_what_it_suggests_and_touches_nothing(tmp_path):
    (tmp_path / "tinyrec.toml").write_text(
        'store = "sqlite:///a"\ndatabase = "sqlite:///b"\nclick = "x"'
    )
    with serving(tmp_path, "--shoppers=300", command=(*TINYREC, "demo")) as server:
        suggested = [line for line in server.output.splitlines() if "curl" in line]
        targets = [line.partition(server.address)[2].rstrip("'") for line in suggested]
        assert len(targets) == 18
        for target in targets:
            if target.startswith("/q2"):
                assert b"\t" in server.request(target)[1]
            else:
                reply = server.get(target)[1]
                for part in reply.get("slots", {"": reply}).values():
                    assert any(map(part.get, ("items", "ranks", "contacts", "rows", "history")))
        [new] = server.recommend(strategy="new", limit=1, details="true")["items"]
        assert (new["itemid"], new["price"] > 0, bool(new["brand"])) == (NEW_ITEM, True, True)
        about = {"itemid": NEW_ITEM, "shopid": new["shopid"]}
        assert server.recommend(**about)["items"] == []
        assert len(server.recommend(slot="similar", **about)["items"]) == 4

        known = server.recommend(strategy="popular", limit=1)["items"][0]
        about = {"itemid": known["itemid"], "shopid": known["shopid"]}
        for slot, query, source in [
            ("home", {"userid": 10000001}, "for_you"),
            ("product", about, "bought_together"),
            ("cart", {"cart": "{shopid}:{itemid}".format(**about)}, "cart"),
        ]:
            assert server.recommend(slot=slot, **query)["items"][0]["source"] == source

        rows = server.get("/api/v1/reports?by=slot")[1]["rows"]
        assert {row["slot"] for row in rows if row["orders"]} == set(SLOTS)

        def answered(route, status):
            sample = rf'_count{{route="/api/v1/{route}",status="{status}"}} (\d+)'
            found = re.search(sample, server.request("/metrics")[1].decode())
            return int(found[1]) if found else 0

        # This test has asked for one page. The rest are the live shoppers'.
        eventually(lambda: answered("page", 200) > 1 and answered("rank", 200))
        eventually(lambda: answered("events", 202))
    assert [path.name for path in tmp_path.iterdir()] == ["tinyrec.toml"]
