"""The whole system in real containers, with whichever `docker` is on PATH.

The tests share one deployment, and each leaves it whole. Run them with -n0 -s to see the seconds.
"""

import json
import socket
import time

import pytest

from tests.brute_force import BruteForce
from tests.compose import shop
from tests.compose.deployment import Deployment, removed_afterwards
from tests.load import under_load
from tests.logs import sparse_log, write_csv
from tests.processes import Client, eventually
from tests.tinyrec.contacts.streams import tweet, write_stream
from tests.tinyrec.events.brute_force import BruteForce as Recount
from tests.tinyrec.events.pipeline import EVENTS, event, lines_of, served
from tests.tinyrec.events.traffic import tangle

pytestmark = pytest.mark.release

LOG, NEXT_LOG = sparse_log(seed=1), sparse_log(seed=2)
QUERY = {"shopid": LOG[0].shop, "itemid": LOG[0].item, "userid": LOG[9].user}
VIEWS = [event(name, "view", items=[name], visitorid="v") for name in ("tent", "stove")]


@pytest.fixture(scope="module")
def deployment():
    with removed_afterwards("compose.yaml") as deployment:
        write_csv(deployment.logs / "day.csv", LOG).chmod(0o644)
        deployment.compose("up", "--build", "--wait")
        yield deployment


@pytest.fixture
def load(deployment):
    with under_load(deployment.address, LOG, NEXT_LOG) as running:
        yield running


def test_it_serves_the_mounted_log_from_hbase(deployment):
    assert deployment.recommend(**QUERY) == BruteForce(LOG).recommend(**QUERY)
    assert {check["status"] for check in deployment.tinyrec("doctor")["checks"]} == {"ok"}
    live = deployment.tinyrec("generations")["live"]
    tables = deployment.compose("exec", "-T", "hbase", "hbase", "shell", "-n", given="list\n")
    assert f"tinyrec.clicks.{live}.items" in tables
    assert "Writing HFiles" in deployment.compose("logs", "build")


def test_nothing_runs_as_root_and_only_the_mixers_port_is_published(deployment):
    assert deployment.published() == [deployment.address]


def test_the_proxy_takes_the_longest_and_oddest_requests_that_a_mixer_does(deployment):
    expected = deployment.recommend(**QUERY)
    unknown = [f"1:{n:0>120}" for n in range(550)]
    assert deployment.recommend(**QUERY, exclude=unknown[:450]) == expected
    padded = json.dumps(QUERY).ljust(500_000).encode()
    assert deployment.send("POST", shop.LISTS, padded) == (200, expected)
    assert deployment.ask(**QUERY, exclude=unknown)[1]["error"]["code"] == "url_too_long"

    [mixer], target = deployment.containers("mixer"), f"{shop.LISTS}?shopid=é&itemid=商品"
    direct = deployment.curl(mixer, f"127.0.0.1:8080{target}")
    assert json.loads(direct)["items"] == []
    assert deployment.curl(mixer, f"proxy:{deployment.settings['MIXER_PORT']}{target}") == direct


def test_with_a_range_of_ports_each_of_them_answers(deployment):
    def is_free(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) != 0

    first = next(port for port in range(18080, 19000) if is_free(port) and is_free(port + 1))
    usual = deployment.settings["MIXER_PORT"]
    try:
        deployment.settings["MIXER_PORT"] = f"{first}-{first + 1}"
        deployment.compose("up", "--wait", "--no-deps", "proxy")
        for port in first, first + 1:
            reply = Client(f"127.0.0.1:{port}").recommend(**QUERY)
            assert reply == BruteForce(LOG).recommend(**QUERY)
    finally:
        deployment.settings["MIXER_PORT"] = usual
        deployment.compose("up", "--wait", "--no-deps", "proxy")


def test_the_console_needs_a_token_of_its_own_and_rules_outlive_the_mixer(deployment):
    def admin():
        token = deployment.compose("exec", "-T", "mixer", "cat", "tinyrec-data/admin-token")
        assert token.strip() not in deployment.compose("logs")
        return {"Authorization": f"Bearer {token.strip()}"}

    assert [deployment.request(path)[0].status for path in ("/", "/admin/v1/rules")] == [401, 401]
    before, first = admin(), deployment.recommend(**QUERY)["items"][0]
    hide = {"kind": "hide", "shopid": first["shopid"], "itemid": first["itemid"]}
    assert deployment.send("POST", "/admin/v1/rules", {"add": [hide]}, before)[0] == 200
    deployment.compose("up", "--wait", "--no-deps", "--force-recreate", "mixer")
    assert (admin(), deployment.request("/", headers=before)[0].status) == (before, 200)
    assert first not in deployment.recommend(**QUERY)["items"]
    deployment.tinyrec("rules", "unhide", f"{first['shopid']}:{first['itemid']}")
    eventually(lambda: first in deployment.recommend(**QUERY)["items"], 5)

    (items := deployment.logs / "_items").write_text(f"itemid,title\n{first['itemid']},Mug\n")
    items.chmod(0o644)
    mount = ("--rm", "-T", "--no-deps", "-v", f"{deployment.logs}:/in:ro")
    deployment.compose("run", *mount, "mixer", "tinyrec", "items", "load", "/in/_items")
    eventually(lambda: deployment.recommend(**QUERY, details="true")["items"][0]["title"] == "Mug")


def test_mixers_that_share_a_sqlite_database_follow_the_same_rules(deployment):
    def lists():
        target = f"127.0.0.1:8080{shop.LISTS}?shopid={QUERY['shopid']}&itemid={QUERY['itemid']}"
        return [json.loads(deployment.curl(mixer, target))["items"] for mixer in mixers]

    deployment.compose("up", "--wait", "--no-deps", "--scale", "mixer=2", "mixer")
    mixers = deployment.containers("mixer")
    [first, *rest], other = lists()
    assert other == [first, *rest]
    deployment.tinyrec("rules", "hide", name := f"{first['shopid']}:{first['itemid']}")
    eventually(lambda: lists() == [rest, rest])
    deployment.tinyrec("rules", "unhide", name)
    eventually(lambda: lists() == [other, other])
    deployment.compose("scale", "--no-deps", "mixer=1")


def test_scaling_up_and_down_uses_every_replica_and_fails_no_request(deployment, load):
    with load.watch() as seen:
        deployment.compose("scale", "recall_item=3")
        started, replicas = time.monotonic(), deployment.containers("recall_item")
        assert len(replicas) == 3
        eventually(lambda: all(map(deployment.queries_of, replicas)), 10)
        print(f"\nnew replicas took traffic after {time.monotonic() - started:.1f} s")
        deployment.compose("scale", "recall_item=1")
    assert set(seen) == {"good"}, seen
    assert deployment.metric("tinyrec_recall_replicas", service="recall_item") == 1


@pytest.mark.parametrize(("harm", "mend"), [("kill", "start"), ("pause", "unpause")])
def test_losing_one_replica_of_two_fails_no_request(deployment, load, harm, mend):
    def healthy():
        return deployment.metric("tinyrec_recall_replicas", service="recall_user")

    deployment.compose("scale", "recall_user=2")
    eventually(lambda: healthy() == 2, 10)
    with load.watch() as seen:
        deployment.docker(harm, victim := deployment.containers("recall_user")[0])
        eventually(lambda: healthy() == 1)
        load.next()
        deployment.docker(mend, victim)
        eventually(lambda: healthy() == 2, 15)
        deployment.compose("scale", "recall_user=1")
    assert set(seen) == {"good"}, seen


def test_without_one_service_replies_are_degraded(deployment, load):
    deployment.compose("kill", "recall_user")
    load.next()
    assert set(load.next()) == {"degraded"}
    deployment.docker("start", *deployment.containers("recall_user"))
    print(f"\nrecall_user: recovered {load.recovers():.1f} s after its container started")


@pytest.mark.parametrize(
    ("service", "harm"), [("thrift", "kill"), ("hbase", "kill"), ("hbase", "rm --force")]
)
def test_without_the_store_what_is_cached_is_served(deployment, service, harm):
    deployment.compose("restart", "recall_item", "recall_user")  # to empty their caches
    with under_load(deployment.address, LOG) as load:
        expected = deployment.recommend(**QUERY)
        deployment.docker(*harm.split(), *deployment.containers(service))
        eventually(lambda: deployment.get("/readyz")[0] == 503)
        assert load.next()["failed"]
        assert deployment.recommend(**QUERY) == expected
        since = time.time()
        deployment.compose("up", "--detach", "--no-deps", service)
        eventually(lambda: deployment.is_ready(service, since), 180)
        starting = time.time() - since
        print(f"\n{service}: ready after {starting:.1f} s, recovered {load.recovers():.1f} s later")


def test_losing_one_gateway_of_two_fails_no_request(deployment):
    [first] = deployment.containers("thrift")
    deployment.compose("up", "--wait", "--no-deps", "--scale", "thrift=2", "thrift")
    deployment.compose("restart", "--no-deps", "recall_item", "recall_user")
    with under_load(deployment.address, LOG) as load, load.watch() as seen:
        deployment.docker("rm", "--force", first)
        load.next(1000)
    assert set(seen) == {"good"}, seen


def test_a_new_generation_fails_no_request(deployment, load):
    write_csv(deployment.logs / "next.csv", NEXT_LOG).chmod(0o644)
    with load.watch() as seen:
        deployment.compose("run", "--rm", "-T", "build", "/logs/next.csv")
        eventually(lambda: deployment.recommend(**QUERY) == BruteForce(NEXT_LOG).recommend(**QUERY))
        deployment.tinyrec("rollback")
        eventually(lambda: deployment.recommend(**QUERY) == BruteForce(LOG).recommend(**QUERY))
    assert set(seen) == {"good"}, seen


def test_down_and_up_keeps_the_data_and_builds_nothing(deployment):
    before = deployment.tinyrec("generations") | {"refresh": None}
    deployment.compose("down")
    deployment.compose("up", "--wait")
    assert deployment.tinyrec("generations") | {"refresh": None} == before
    assert deployment.recommend(**QUERY) == BruteForce(LOG).recommend(**QUERY)


def test_tracked_views_are_built_with_the_mounted_log_through_hadoop(deployment):
    def neighbours():
        return [one["itemid"] for one in deployment.ask(shopid="3", itemid="tent")[1]["items"]]

    assert deployment.send("POST", EVENTS, lines_of(VIEWS))[0] == 202
    eventually(lambda: deployment.tinyrec("people", "show", "--visitor", "v")["history"], 30)
    deployment.settings["REBUILD_EVERY"] = "10s"
    deployment.compose("up", "--detach", "--no-deps", "refresh")
    try:
        eventually(lambda: neighbours() == ["stove"], 240)
        assert "Writing HFiles" in deployment.compose("logs", "refresh")
        assert deployment.recommend(**QUERY) == BruteForce(LOG).recommend(**QUERY)
    finally:
        del deployment.settings["REBUILD_EVERY"]
        deployment.compose("up", "--detach", "--no-deps", "refresh")


def test_a_log_that_cannot_be_built_is_reported_and_the_last_build_is_served(deployment):
    (bad := deployment.logs / "bad").mkdir(0o755)
    (bad / "day.csv").write_text("who,what,when\n1,2,3\n")
    deployment.settings |= {"LOGS": str(bad), "TINYREC_DEADLINE": "2"}  # a new mixer too
    deployment.compose("up", "--wait", status=1)
    assert "--columns" in deployment.compose("logs", "build")
    eventually(lambda: deployment.inspect(*deployment.containers("mixer"))["State"]["Running"])
    eventually(lambda: "Serving" in deployment.compose("logs", "mixer"))
    assert deployment.recommend(**QUERY) == BruteForce(LOG).recommend(**QUERY)


def test_contacts_are_built_beside_the_clicks(deployment):
    write_stream(deployment.logs / "_tweets", [tweet(1, 1, "😀", reply=2)]).chmod(0o644)
    command = ("--entrypoint", "tinyrec", "build", "contacts", "build", "/in/_tweets")
    deployment.compose("run", "--rm", "-T", "-v", f"{deployment.logs}:/in:ro", *command)
    target = "/q2?user_id=2&type=reply&phrase=a&hashtag=b"
    eventually(lambda: deployment.request(target)[1].endswith("1\tuser1\tabout\t😀".encode()))
    assert deployment.get("/readyz")[0] == 200


def test_the_sales_profile_loads_follows_and_keeps_its_data(deployment):
    def top():
        return [
            (entry["itemid"], entry["sold"]) for entry in deployment.get(route)[1].get("items", [])
        ]

    def tinyrec(*arguments):
        return deployment.compose("run", "--rm", "-T", *mount, "tinyrec", *arguments)

    route, mount = "/api/v1/shops/0/top", ["-v", f"{deployment.logs}:/in:ro"]
    assert deployment.get(route)[1]["error"]["code"] == "not_built"
    deployment.tinyrec("slots", "set", "kept", "--fill")
    (sales := deployment.logs / "sales").write_text(f"time,item,qty\n{time.time()},é,3\n")
    sales.chmod(0o644)
    deployment.settings |= {"LOGS": "", "COMPOSE_PROFILES": "sales", "DATABASE_PASSWORD": "a-1"}
    deployment.compose("up", "--build", "--wait")
    deployment.tinyrec("database", "restore", "tinyrec-data/state.db")
    eventually(lambda: deployment.ask(slot="kept")[0] == 200)
    tinyrec("sales", "load", "/in/sales")
    eventually(lambda: top() == [("é", 3)])
    eventually(
        lambda: top() and deployment.metric("tinyrec_sales_rank_reads_total", source="redis")
    )

    deployment.compose("down")
    deployment.settings["DATABASE_PASSWORD"] = "changed"
    deployment.compose("up", "--wait")
    table = "CREATE TABLE sold (id SERIAL, time DATETIME, item TEXT)"
    sql = f"{table}; INSERT INTO sold VALUES (1, UTC_TIMESTAMP(), 'e')"
    client = ["mariadb", "--socket=/tmp/mariadb.sock", "-utinyrec", "-pchanged", "-h127.0.0.1"]
    deployment.compose("exec", "-T", "mariadb", *client, "tinyrec", given=sql)
    source = [
        "-e",
        "TINYREC_SOURCE=mysql://tinyrec:changed@mariadb/tinyrec",
        "-e",
        "TINYREC_TABLE=sold",
    ]
    follower = deployment.compose("run", "--detach", *source, "follow").strip()
    eventually(lambda: top() == [("é", 3), ("e", 1)])
    deployment.docker("rm", "--force", follower)
    assert "All agrees" in tinyrec("sales", "verify")


def test_the_events_profile_counts_through_kafka_and_loses_nothing_in_a_restart(deployment):
    def send(some):
        eventually(lambda: deployment.send("POST", EVENTS, lines_of(some))[0] == 202, 60)

    events, by = tangle(1) + VIEWS, ("day", "slot")  # an earlier test may have sent those
    deployment.settings |= {"COMPOSE_PROFILES": "events", "TINYREC_KAFKA": "kafka:9092"}
    deployment.settings |= {"TINYREC_EVENT_WORKERS": "0", "TINYREC_DEMO_SHOP": "true"}
    deployment.settings.setdefault("DATABASE_PASSWORD", "a-1")
    deployment.compose("up", "--build", "--wait")
    assert deployment.request("/shop")[0].status == 200
    deployment.compose("stop", "worker")
    send(events[:60])
    assert deployment.tinyrec("events", "status")["waiting"] == 60
    deployment.compose("kill", "kafka")
    deployment.compose("up", "--wait", "--scale", "worker=2", "kafka", "worker")
    send(events[60:])
    eventually(lambda: served(deployment, by) == Recount(events).report(by), 90)
    eventually(lambda: deployment.get("/api/v1/reports/live")[1]["source"] == "redis")
    assert {check["status"] for check in deployment.tinyrec("doctor")["checks"]} == {"ok"}


def test_published_beyond_loopback_it_makes_a_key_and_needs_it(deployment):
    """The mixer is only told so, since its port must stay on loopback here."""
    public = Deployment(deployment.logs)
    public.settings["MIXER_HOST"] = "0.0.0.0"
    mixer = json.loads(public.compose("config", "--format=json"))["services"]["mixer"]
    told = f"TINYREC_PUBLISHED_HOST={mixer['environment']['TINYREC_PUBLISHED_HOST']}"
    name = deployment.compose("run", "--detach", "--no-deps", "-e", told, "mixer").split()[-1]
    ask = "curl --noproxy '*' -so /dev/null -w '%{http_code} ' 127.0.0.1:8080/api/v1/reports"
    script = f'{ask}; {ask} -H "X-API-Key: $(cat tinyrec-data/server-key)"; true'
    try:
        eventually(lambda: deployment.docker("exec", name, "sh", "-c", script) == "401 200 ", 90)
    finally:
        deployment.docker("rm", "--force", name)


def test_with_no_log_and_no_data_it_serves_the_demo_day(deployment):
    deployment.compose("down", "--volumes", "--timeout", "0")
    deployment.settings |= {"LOGS": "", "TINYREC_API_KEY": "key"}
    deployment.compose("up", "--wait")
    assert deployment.ask(userid="10000001")[0] == 401
    asked = deployment.request("/api/v1/recommend?userid=10000001", headers={"X-API-Key": "key"})
    assert json.loads(asked[1])["items"]
