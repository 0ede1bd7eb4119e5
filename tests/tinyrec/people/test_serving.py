"""Histories on real servers: what they change, how soon, for whom, and their erasure."""

import hmac
import json
import time

import grpc
import pytest

from protos.recall_pb2 import StrategyQuery, UserQuery
from protos.recall_pb2_grpc import RecallStrategyStub, RecallUserStub
from tests.mixer.strategies.brute_force import Event
from tests.mixer.strategies.shops import habits, write_events
from tests.processes import eventually, run, serving
from tests.slow import hbase_and_mysql_on_release, on_mariadb_and_postgresql
from tests.tinyrec.events.pipeline import EVENTS, count, event, lines_of
from tests.tinyrec.sales.shops import NOON

LOG = [
    *habits(seed=0, visits=400, items=80),
    *(Event("busy", "s", f"i{n}", NOON + n) for n in range(30)),
    Event("busy", "s", "i40", NOON + 40, "cart"),
    Event("busy", "s", "i41", NOON + 41, "buy"),
    *(Event("visitor:old", "s", f"i{n}", NOON + n) for n in (50, 51)),
    *(Event("13666", "s", f"i{n}", NOON + n) for n in (60, 61, 62)),
]


def stock(folder, *options):
    run(
        folder,
        "build",
        write_events(folder / "log.csv", LOG),
        "--strategies=session,popular",
        *options,
    )
    return folder


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = stock(tmp_path_factory.mktemp("people"))
    run(folder, "slots", "set", "fresh", "--strategy=session", "--limit=50")
    run(folder, "slots", "set", "seen", "--strategy=recently_viewed")
    for slot in "fresh", "seen":
        run(folder, "rules", "drop-clicked", f"--slot={slot}")
    with serving(
        folder, "--deadline=20", "--workers=2", "--allow-origin=https://shop.example"
    ) as running:
        yield running


def did(client, kind, *items, **who):
    one = {"type": kind, "items": [{"shopid": "s", "itemid": item} for item in items], **who}
    assert client.send("POST", EVENTS, lines_of([one]))[0] == 202


def listed(client, **query):
    reply = client.recommend(**query)
    assert reply["degraded"] == []
    return [item["itemid"] for item in reply["items"]]


def viewed(client, **who):
    return listed(client, strategy="recently_viewed", **who)


def signed(server, userid):
    token = hmac.new(server.server_key.encode(), userid.encode(), "sha256").hexdigest()
    return {"userid": userid, "user_token": token}


def until(condition):
    """Each mixer may hold what it read for a tenth of a second."""
    eventually(condition)
    time.sleep(0.15)


def test_views_carts_and_purchases_shape_session_as_if_they_were_recent(server):
    page, shop = server.stranger, server.shop
    assert listed(page, strategy="session", visitorid="v1") == []
    for kind, item in ("view", "i5"), ("view", "i9"), ("view", "i5"), ("cart", "i20"):
        did(page, kind, item, visitorid="v1")
    did(shop, "order", "i30", visitorid="v1", order_id="1")
    recent = [f"s:i{n}" for n in (5, 9, 5, 20, 30)]
    expected = page.recommend(strategy="session", recent=recent)
    until(lambda: page.recommend(strategy="session", visitorid="v1") == expected)
    assert viewed(page, visitorid="v1") == ["i5", "i9"]
    assert viewed(page, visitorid="v1", itemid="i5", shopid="s", recent="s:i1") == ["i1", "i9"]
    assert listed(page, slot="seen", visitorid="v1") == ["i5", "i9"]
    assert listed(page, strategy="session", visitorid="v1", recent="s:i70") == listed(
        page, strategy="session", recent="s:i70"
    )
    assert listed(page, visitorid="v1") == []


def test_drop_clicked_drops_all_that_the_files_and_the_events_say(server):
    before, degrees = (
        listed(server.shop, slot="fresh", userid="busy"),
        listed(server.shop, userid="busy"),
    )
    assert before
    assert not {f"i{n}" for n in (*range(30), 40, 41)} & set(before)
    did(server.shop, "order", before[0], userid="busy", order_id="2")
    until(lambda: before[0] not in listed(server.shop, slot="fresh", userid="busy"))
    did(server.shop, "view", "i77", userid="busy")
    until(lambda: viewed(server.shop, userid="busy")[:3] == ["i77", "i29", "i28"])
    assert listed(server.shop, userid="busy") == degrees


def test_a_sign_in_joins_browsers_and_a_sign_out_leaves_nothing_behind(server):
    page, ann = server.stranger, signed(server, "ann")
    assert listed(page, visitorid="old")
    did(page, "view", "i1", visitorid="old")
    until(lambda: viewed(page, visitorid="old") == ["i1", "i51", "i50"])
    assert viewed(page, visitorid="old", **ann) == ["i1", "i51", "i50"]
    did(page, "view", "i2", visitorid="old", **ann)
    until(lambda: viewed(page, visitorid="other", **ann) == ["i2", "i1", "i51", "i50"])
    for strategy in "degree", "session", "recently_viewed":
        assert listed(page, strategy=strategy, visitorid="old") == []
    did(page, "view", "i3", visitorid="old")
    until(lambda: viewed(page, visitorid="old") == ["i3"])
    assert "i3" not in viewed(page, **ann)


def test_a_page_without_the_token_neither_reads_nor_writes_a_user_s_history(server):
    page = server.stranger
    did(server.shop, "view", "i7", userid="bob")
    did(page, "view", "i8", userid="bob", visitorid="intruder")
    did(page, "view", "i9", visitorid="bob")
    until(lambda: viewed(page, visitorid="bob") == ["i9"] and viewed(page, visitorid="intruder"))
    assert viewed(page, userid="bob", visitorid="intruder") == ["i8"]
    assert viewed(server.shop, userid="bob") == ["i7"]
    assert page.send("DELETE", "/api/v1/people/bob")[0] == page.get("/api/v1/people/bob")[0] == 401


@hbase_and_mysql_on_release
def test_a_forgotten_person_is_gone_from_every_route_command_build_and_rollback(
    tmp_path, tinyrec, any_store
):
    store = f"--store={any_store}"
    stock(stock(tmp_path, store, "--puts"), store, "--puts")
    (tmp_path / "orders.csv").write_text(f"order,user,shop,item,time\n1,13666,s,i63,{NOON}\n")
    tinyrec("sales", "load", "orders.csv")

    def held():
        return json.loads(tinyrec("people", "show", "13666", "--json", store).stdout)

    def is_known(server):
        strategies = "degree", "session", "recently_viewed"
        return [bool(listed(server, strategy=one, userid="13666")) for one in strategies]

    with (
        serving(tmp_path, "--deadline=20", store) as server,
        serving(tmp_path, "recall_user", store) as recall,
    ):
        did(server, "view", "i64", visitorid="phone")
        did(server, "login", userid="13666", visitorid="phone")
        until(lambda: viewed(server, userid="13666") == ["i64", "i62", "i61", "i60"])
        before = held()
        assert before == server.get("/api/v1/people/13666")[1]
        assert [len(before[name]) for name in ("history", "orders", "events", "most_clicked")] == [
            5,
            1,
            2,
            2,
        ]
        assert "i63" in tinyrec("people", "show", "13666", store).stdout
        assert is_known(server) == [True] * 3

        status, gone = server.send("DELETE", "/api/v1/people/13666")
        assert (status, gone["events"], gone["order_lines"], gone["visitors"]) == (200, 2, 1, 1)
        assert any("backups" in place for place in gone["out_of_reach"])
        until(lambda: not any(is_known(server)))
        with grpc.insecure_channel(recall.address) as channel:
            eventually(lambda: not RecallUserStub(channel).Recall(UserQuery(userid="13666")).items)
            for strategy in "session", "clicked":
                query = StrategyQuery(strategy=strategy, userid="13666")
                assert not RecallStrategyStub(channel).Recall(query).items

        tinyrec("rollback", store)
        tinyrec("sales", "load", "orders.csv")
        assert not tinyrec("inspect", "user", "13666", store).stdout
        assert {name for name, value in held().items() if value} == {"id", "forgotten_at"}
        built = json.loads(
            tinyrec("build", "log.csv", "--orders=orders.csv", "--puts", "--json", store).stdout
        )
        assert built["left_out"] == {"of a person who was forgotten": 4}
        assert {name for name, value in held().items() if value} == {"id", "forgotten_at"}
        assert server.get("/api/v1/items/i63/sales")[1]["lifetime"] == 1

        did(server, "view", "i65", userid="13666", time=NOON)
        did(server, "view", "i66", userid="13666")
        until(lambda: viewed(server, userid="13666") == ["i66"])


def test_a_shared_browser_neither_shows_nor_loses_what_is_another_customer_s(tmp_path, tinyrec):
    def held(*who):
        found = json.loads(tinyrec("people", "show", *who, "--json").stdout)
        items = [[one["itemid"] for one in found[part]] for part in ("history", "orders")]
        return [*items, sorted(one["id"] for one in found["events"])]

    steps = [
        ("view", "A", {}),
        ("login", "", {"userid": "ann"}),
        ("order", "B", {"order_id": "1"}),
        ("login", "", {"userid": "ben"}),
        ("order", "C", {"order_id": "2"}),
    ]
    events = [
        event(str(n), kind, NOON + n, items, visitorid="pc", **more)
        for n, (kind, items, more) in enumerate(steps)
    ]
    count(f"sqlite:///{tmp_path}/tinyrec-data/state.db", events)
    assert held("ann") == [["A"], [], ["0", "1"]]
    assert held("ben") == (before := [["B"], ["B"], ["2", "3"]])
    for _ in "first", "again":
        tinyrec("people", "forget", "ann")
        assert [held("ann"), held("ben")] == [[[], [], []], before]
    assert held("pc", "--visitor") == [[], ["B"], ["2"]]
    tinyrec("people", "forget", "ben")
    assert held("pc", "--visitor") == [[], [], []]


def test_an_order_in_local_time_does_not_bring_a_forgotten_buyer_back(tmp_path, tinyrec):
    rows = [f"{who},{who},{item},{time.time() + 13 * 3600}" for who in "ab" for item in "xy"]
    (tmp_path / "orders.csv").write_text("\n".join(["order,user,item,time", *rows]))
    tinyrec("sales", "load", "orders.csv")
    tinyrec("people", "forget", "a")
    tinyrec("sales", "load", "orders.csv")
    tinyrec("build", "--orders=orders.csv")
    assert "Nothing is held" in tinyrec("people", "show", "a").stdout
    assert "Most clicked" in tinyrec("people", "show", "b").stdout


def test_a_wrong_id_or_folder_is_not_taken_for_an_erasure(tmp_path, tinyrec):
    assert "Check --database" in tinyrec("people", "show", "13666", status=1).stderr
    stock(tmp_path)
    assert "nothing was found" in tinyrec("people", "forget", "13667").stderr
    assert "nothing was found" not in tinyrec("people", "forget", "13666").stderr


def test_the_files_histories_come_once_a_build_has_files(tmp_path, tinyrec):
    count(f"sqlite:///{tmp_path}/tinyrec-data/state.db", [event("1", items="AB", userid="ann")])
    tinyrec("build")
    with serving(tmp_path, "--deadline=20", "--rebuild-every=never") as server:
        assert [sorted(viewed(server, userid=one)) for one in ("ann", "13666")] == [["A", "B"], []]
        stock(tmp_path, "--stored")
        eventually(lambda: viewed(server, userid="13666") == ["i62", "i61", "i60"])


def test_a_new_store_learns_of_erasures_from_the_database(tmp_path, tinyrec):
    stock(tmp_path)
    assert "cannot reach" in tinyrec("people", "forget", "13666").stdout
    stock(tmp_path, other := "--store=sqlite:///other/store.db")
    assert not tinyrec("inspect", "user", "13666", other).stdout
    assert tinyrec("inspect", "user", "busy", other).stdout


@on_mariadb_and_postgresql
def test_a_history_comes_through_kafka_and_a_frozen_database_costs_only_that(
    tmp_path, any_sql_server, kafka
):
    options = f"--database={any_sql_server.new_database()}", f"--kafka={kafka.new_topic()}"
    stock(tmp_path)
    with serving(tmp_path, *options, "--deadline=3") as server:
        did(server, "view", "i70", userid="busy")
        eventually(
            lambda: (
                server.recommend(strategy="recently_viewed", userid="busy")["items"][0]["itemid"]
                == "i70"
            ),
            60,
        )
        time.sleep(0.2)
        with any_sql_server.frozen():
            # A request that ran out of time would have no list from recall_user.
            for _ in range(3):
                reply = server.recommend(strategy="session", userid="busy", itemid="i5", shopid="s")
                assert reply["items"]
                assert set(reply["degraded"]) - {"rules"} == {"history"}
            assert (
                server.recommend(strategy="recently_viewed", userid="busy")["items"][0]["itemid"]
                == "i29"
            )
            assert server.recommend(strategy="recently_viewed", visitorid="old")["items"] == []
            assert "history" not in server.recommend(strategy="session", recent="s:i5")["degraded"]
        eventually(lambda: not server.recommend(strategy="session", userid="busy")["degraded"])
        assert server.metric("tinyrec_degraded_replies_total", service="history") >= 5
