"""Every strategy on HBase and MariaDB, through builds, scaling and faults, against one machine.

The tests share one deployment, and run in this order.
"""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from mixer.sources import STRATEGIES
from tests.compose import shop
from tests.compose.deployment import removed_afterwards
from tests.processes import eventually, run, serving
from tests.tinyrec.events.pipeline import EVENTS, served

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def deployment():
    with removed_afterwards("compose.yaml") as deployment:
        deployment.settings |= {
            "COMPOSE_PROFILES": "sales",
            "DATABASE_PASSWORD": "a-1",
            "TINYREC_ALLOW_ORIGIN": "https://shop.example",  # so that callers need the server key
            "TINYREC_DEADLINE": "6",
            "TINYREC_EVENT_RATE": "1",
        }
        deployment.compose("build")
        yield deployment


@pytest.fixture(scope="module")
def one_machine(deployment, tmp_path_factory):
    with shop.on_one_machine(tmp_path_factory.mktemp("one-machine"), deployment.logs) as server:
        yield server


@pytest.fixture(scope="module")
def scaled(deployment, one_machine):
    """It has the one machine's data, built through Hadoop, and several replicas."""
    services = ("recall_item", "recall_user", "mariadb", "redis")
    deployment.compose("up", "--wait", "--scale", "recall_item=3", *services)
    deployment.compose("up", "--wait", "--no-deps", "--scale", "mixer=2", "mixer", "proxy")
    deployment.key, deployment.admin_token = map(deployment.secret, ("server-key", "admin-token"))
    shop.upload_catalog_and_orders(deployment)
    deployment.compose("run", "--rm", "-T", "--no-deps", "build", *shop.build_arguments("/logs"))
    shop.wait_for_the_same_answers(deployment, one_machine)
    return deployment


def test_a_hadoop_build_serves_every_strategy_as_one_machine_does(scaled, one_machine):
    expected = shop.answers_of(one_machine)
    assert {query["strategy"] for query in shop.QUERIES} == set(STRATEGIES)
    assert all(reply["items"] and not reply["degraded"] for reply in expected)
    with shop.under_load(scaled, expected) as load:
        assert set(load.next(500)) == {"good"}
    assert [*map(bool, map(scaled.queries_of, scaled.containers("recall_item")))] == [True] * 3
    assert [*map(scaled.has_given_lists, scaled.containers("mixer"))] == [True] * 2


def test_its_backup_serves_the_same_on_one_machine(scaled, tmp_path):
    scaled.back_up(tmp_path / "shop.backup")
    run(tmp_path, "restore", "shop.backup")
    with serving(tmp_path, "--deadline=20", "--rebuild-every=never") as restored:
        shop.wait_for_the_same_answers(restored, scaled)


@pytest.mark.parametrize("started_by", ["Build now", "the schedule"])
def test_no_strategy_fails_while_uploaded_orders_are_built(scaled, one_machine, started_by):
    for server in scaled, one_machine:
        shop.upload_more_orders(server, seed=started_by)
    before = shop.wait_for_the_same_answers(scaled, one_machine)
    shop.build_now(one_machine)
    after = shop.settled_answers_of(one_machine)
    assert after != before
    with shop.under_load(scaled, before, after) as load, load.watch() as seen:
        if started_by == "Build now":
            shop.build_now(scaled)
        else:
            scaled.settings["REBUILD_EVERY"] = "10s"
            scaled.compose("up", "--detach", "--no-deps", "refresh")
            eventually(lambda: load.next() and ": built" in scaled.compose("logs", "refresh"), 600)
            assert "Writing HFiles" in scaled.compose("logs", "refresh")
            scaled.compose("stop", "--timeout", "0", "refresh")
        assert shop.wait_for_the_same_answers(scaled, one_machine) == after
    assert set(seen) == {"good"}, seen


def test_no_strategy_fails_while_recall_replicas_come_go_and_die(scaled, one_machine):
    def healthy(service):
        return scaled.metric("tinyrec_recall_replicas", service=service)

    with shop.under_load(scaled, shop.answers_of(one_machine)) as load, load.watch() as seen:
        scaled.compose("up", "--wait", "--no-deps", "--scale", "recall_user=2", "recall_user")
        eventually(lambda: healthy("recall_user") == 2)
        load.next()
        scaled.docker("kill", *(scaled.containers(f"recall_{of}")[0] for of in ("item", "user")))
        eventually(lambda: (healthy("recall_item"), healthy("recall_user")) == (2, 1))
        load.next()
        scaled.docker("start", *scaled.containers("recall_item", "recall_user"))
        eventually(lambda: (healthy("recall_item"), healthy("recall_user")) == (3, 2), 60)
        scaled.compose("scale", "--no-deps", "recall_item=1", "recall_user=1")
    assert set(seen) == {"good"}, seen


def _send_view(deployment):
    """It has no id, so it would count twice if it were sent twice."""
    return deployment.send("POST", EVENTS, {"type": "view", "platform": "web"})[0]


def _counted_views(deployment):
    eventually(lambda: deployment.tinyrec("events", "status")["waiting"] == 0, 60)
    return served(deployment)[()]["views"]


def test_scaling_the_mixer_fails_no_list_and_no_event(scaled, one_machine):
    def scale():
        scaled.compose("scale", "--no-deps", "mixer=3")
        mixers = scaled.containers("mixer")
        eventually(lambda: load.next(20) and all(map(scaled.has_given_lists, mixers)), 90)
        mounts = [mount for mixer in mixers for mount in scaled.inspect(mixer)["Mounts"]]
        assert len({one["Name"] for one in mounts if one["Destination"].endswith("copies")}) == 3
        for mixer in mixers:
            assert "catalog-" in scaled.docker("exec", mixer, "ls", "copies")
            secret = ("-H", f"Authorization: Bearer {scaled.admin_token}")
            assert json.loads(scaled.curl(mixer, *secret, "127.0.0.1:8080/admin/v1/loads"))["loads"]
        scaled.compose("scale", "--no-deps", "mixer=1")

    earlier, statuses = _counted_views(scaled), Counter()
    with shop.under_load(scaled, shop.answers_of(one_machine)) as load, load.watch() as seen:
        with ThreadPoolExecutor() as threads:
            scaling = threads.submit(scale)
            while not scaling.done():
                statuses[_send_view(scaled)] += 1
                time.sleep(0.01)
        scaling.result()
    assert (set(seen), set(statuses)) == ({"good"}, {202}), (seen, statuses)
    assert _counted_views(scaled) == earlier + statuses[202]


def test_a_mixer_that_freezes_and_dies_fails_no_list_and_has_no_event_sent_twice(
    scaled, one_machine
):
    def times_down():
        return scaled.compose("logs", "proxy").count("is DOWN, reason: Layer7 timeout")

    scaled.compose("up", "--wait", "--no-deps", "--scale", "mixer=2", "mixer")
    mixers, earlier = scaled.containers("mixer"), _counted_views(scaled)
    with shop.under_load(scaled, shop.answers_of(one_machine)) as load, load.watch() as seen:
        eventually(lambda: all(map(scaled.has_given_lists, mixers)))
        was_down = times_down()
        with ThreadPoolExecutor(16) as threads:
            scaled.docker("pause", mixers[0])
            sent = threads.map(_send_view, [scaled] * 8)
            lists = threads.map(lambda query: scaled.ask(**query)[0], shop.QUERIES[:8])
            assert list(lists) == [200] * 8  # while it is still frozen
            eventually(lambda: times_down() > was_down)
            load.next()
            scaled.docker("kill", mixers[0])
        load.next()
        scaled.docker("start", mixers[0])
        eventually(lambda: load.next(20) and scaled.has_given_lists(mixers[0]), 90)
        scaled.docker("kill", mixers[1])
        load.next()
        scaled.docker("rm", "--volumes", mixers[1])
    statuses = Counter(sent)
    assert (set(seen), set(statuses)) == ({"good"}, {202, 502}), (seen, statuses)
    assert _counted_views(scaled) == earlier + statuses[202]


def test_behind_the_proxy_each_client_has_its_own_rate_limit(scaled):
    def send_from(service):
        url = f"proxy:{scaled.settings['MIXER_PORT']}{EVENTS}"
        return json.loads(scaled.curl(scaled.containers(service)[0], url, "-d", view))

    view = json.dumps({"type": "view", "platform": "web"})
    eventually(lambda: send_from("recall_item").get("error", {}).get("code") == "rate_limited", 60)
    assert send_from("recall_user") == {"accepted": 1}


def test_with_no_mixer_the_proxy_answers_in_the_apis_own_form(scaled):
    scaled.compose("stop", "mixer")
    response, body = scaled.request(shop.LISTS)
    assert (response.status, response.getheader("Retry-After")) == (503, "1")
    assert json.loads(body)["error"]["code"] == "unavailable"
