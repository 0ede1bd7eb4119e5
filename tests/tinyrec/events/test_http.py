"""The collector and the reports, on real sockets."""

import csv
import io
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.processes import SERVE_ANEW, eventually, serving
from tests.tinyrec.events.brute_force import DIMENSIONS, BruteForce
from tests.tinyrec.events.pipeline import EVENTS, event, lines_of, raw_events, served
from tests.tinyrec.events.traffic import tangle
from tests.tinyrec.sales.shops import NOON
from tinyrec.serving.rates import Allowance, client_of

SHOP = "https://shop.example"
ORDER = event("o", "order", items="A", order_id="o")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    with serving(folder, "mixer", f"--allow-origin={SHOP}", "--log-requests") as running:
        running.key = running.server_key
        running.database = f"sqlite:///{folder}/tinyrec-data/state.db"
        yield running


def post(server, events, query="", **headers):
    body = events if isinstance(events, bytes) else json.dumps(events).encode()
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return server.send("POST", EVENTS + query, body, named)


def settle(server):
    eventually(lambda: server.get("/admin/v1/events")[1]["waiting"] == 0)


def stored(server, name):
    settle(server)
    return next((one for one in raw_events(server.database) if one["id"] == name), None)


def test_what_many_send_at_once_is_reported_exactly_and_survives_a_kill(tmp_path):
    events, by = tangle(7), ("hour", *DIMENSIONS)
    with serving(tmp_path, "mixer", "--event-workers=0") as server:
        assert (served(server)[()]["clicks"], served(server, by)) == (0, {})
        assert not (tmp_path / "tinyrec-data/state.db").exists()
        bodies = [events[n::20] if n % 2 else lines_of(events[n::20]) for n in range(20)]
        with ThreadPoolExecutor(10) as pool:
            replies = list(pool.map(lambda body: post(server, body), bodies))
        assert replies == [(202, {"accepted": len(events[n::20])}) for n in range(20)]
        assert server.metric("tinyrec_events_collected_total") == len(events)
        for process in (*server.children(), server.process):
            process.kill()
    with serving(tmp_path, "mixer", "--event-workers=2") as server:
        settle(server)
        expected = BruteForce(events).report(by, timezone="Asia/Kolkata")
        assert served(server, by, timezone="Asia/Kolkata", to="9999999999") == expected


def test_a_shop_pays_for_the_large_libraries_only_once_it_sends_events(tmp_path):
    def have_pyarrow():
        maps = [child.memory_maps() for child in server.children()]
        return [any("pyarrow" in mapped.path for mapped in files) for files in maps]

    with serving(tmp_path, "mixer", command=SERVE_ANEW) as server:
        server.request("/readyz")
        server.ask(userid="1")
        assert have_pyarrow() == [False, False]
        assert post(server, [event("1")])[0] == 202
        settle(server)
        assert have_pyarrow() == [True, True]


@pytest.mark.parametrize(
    ("second", "fault"),
    [
        (b"{", "record is not valid JSON"),
        (b"7", "record is not a JSON object"),
        (b'{"id": "\xff"}', "record is not"),
        pytest.param(b'{"a":' * 200_000, "record is nested too deeply", id="deep"),
        (
            event("2", "wish"),
            "type is not one of view, impression, click, cart, order, payment, login, assignment",
        ),
        (event("2", time="yesterday"), "time is neither an epoch number nor a date: 'y"),
        (ORDER | {"type": "payment", "items": [{"itemid": 1, "quantity": -1, "amount": 3}]}, "pay"),
        (event("2", slot="é" * 65), "slot is longer than 128 bytes"),
        (event("2", userid={"a": 1}), "user is neither text nor a number"),
        (event("2", "click"), "click has no items"),
        (event("2", items="A" * 501), "items has more than 500"),
        (event("2") | {"items": [{}]}, "item is missing"),
        (event("2", "order", items="A"), "order has no order_id"),
        (ORDER | {"items": [{"itemid": 1, "amount": "1,500"}]}, "amount has a comma that may mark"),
        (ORDER | {"type": "payment", "items": [{"itemid": 1}]}, "payment has a line with no"),
    ],
)
def test_one_bad_event_is_named_and_none_is_stored(server, second, fault):
    assert post(server, [event("any")])[0] == 202
    body = lines_of([event("refused")]) + (
        second if isinstance(second, bytes) else lines_of([second])
    )
    status, reply = post(server, body)
    assert (status, reply["error"]["code"]) == (400, "invalid_argument")
    assert reply["error"]["message"].startswith(f"event 2: {fault}")
    assert not stored(server, "refused")


def test_numbers_become_ids_and_nothing_else_of_the_sender_is_kept(server):
    sent = b"""{"id": 18446744073709551615, "time": 1700049600500, "type": "payment", "userid": 7.0,
        "order_id": 1, "platform": "iOS", "ip": "203.0.113.9",
        "items": [{"itemid": "007", "amount": 12345678901.123456}]}"""
    assert post(server, sent, X_Forwarded_For="203.0.113.9") == (202, {"accepted": 1})
    assert stored(server, "18446744073709551615") == {
        "id": "18446744073709551615",
        "time": NOON + 0.5,
        "type": "payment",
        "userid": "7",
        "order_id": "1",
        "platform": "ios",
        "items": [{"itemid": "007", "amount": "12345678901.123456"}],
        "via_http": True,
    }
    assert "203.0.113.9" not in server.output


def test_a_wrong_clock_is_corrected_and_a_missing_time_is_now(server):
    before = time.time()
    post(server, [event("skewed", time=NOON - 30), event("timeless", time=None)], f"?sent={NOON}")
    assert before < stored(server, "skewed")["time"] + 30 < time.time()
    assert before < stored(server, "timeless")["time"] < time.time()
    live = server.get("/api/v1/reports/live")[1]
    assert (live["source"], sum(row["views"] for row in live["rows"])) == ("database", 2)


def test_only_pages_of_an_allowed_origin_may_send(server):
    for origin in ("https://other.example", "null"):
        assert post(server, [event("foreign")], Origin=origin)[1]["error"]["code"] == "forbidden"
    for origin in (SHOP, f"http://{server.address}"):
        assert post(server, [event("ours")], Origin=origin)[0] == 202
    assert stored(server, "ours")
    assert not stored(server, "foreign")
    asked, _ = server.request(EVENTS, "OPTIONS", {"Origin": SHOP})
    assert asked.getheader("Access-Control-Allow-Methods") == "POST"


def test_size_is_limited(server):
    assert post(server, b"{}\n" * 10_001)[1]["error"]["code"] == "body_too_large"
    response, _ = server.request(EVENTS, "POST", {"Content-Length": str((2 << 20) + 1)})
    assert response.status == 413


@pytest.mark.parametrize(
    "keys", [["--api-key=private"], ["--api-key=page", "--server-key=private"]]
)
def test_orders_and_reports_need_a_key_and_a_flood_is_refused(tmp_path, keys):
    with serving(tmp_path, "mixer", "--event-rate=1", "--event-workers=0", *keys) as server:
        assert post(server, [event("1", time=None)])[0] == 202
        assert post(server, [ORDER], X_API_Key="page")[0] == 401
        assert post(server, [ORDER], X_API_Key="private")[0] == 202
        for path in ("/api/v1/reports", "/api/v1/reports/live"):
            answers = [
                server.send("GET", path, None, {"X-API-Key": k})[0] for k in ("page", "private")
            ]
            assert answers == [401, 200]
        assert server.request(EVENTS, "POST", {"Content-Length": "70000"})[0].status == 413

        assert post(server, [event(str(n), time=None) for n in range(200)])[0] == 202
        response, _ = server.request(EVENTS, "POST", body=b"[]")
        assert (response.status, int(response.getheader("Retry-After")) > 60) == (429, True)
        assert post(server, [], X_Forwarded_For="203.0.113.9")[0] == 202
        assert post(server, [], X_API_Key="private")[0] == 202


def test_an_allowance_comes_back():
    now = [0.0]
    allowance = Allowance(10, burst_seconds=3, clock=lambda: now[0])
    allowance.spend("a", 50)
    assert (allowance.seconds_to_wait("a"), allowance.seconds_to_wait("b")) == (2, 0)
    now[0] = 1000
    allowance.spend("a", 40)
    assert allowance.seconds_to_wait("a") == 1


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("10.0.0.1", "1.1.1.1, 2001:db8::7", "2001:db8::/64"),
        ("9.9.9.9", "1.1.1.1", "9.9.9.9"),
        ("10.0.0.1", "junk", "10.0.0.1"),
        ("10.0.0.1", "203.0.113.9:51234", "203.0.113.9"),
        ("::1", "[2001:db8::7]:443", "2001:db8::/64"),
        ("100.64.3.4", "203.0.113.9", "203.0.113.9"),
        ("::ffff:127.0.0.1", "1.1.1.1, 203.0.113.9, 10.0.0.5", "203.0.113.9"),
    ],
)
def test_only_a_proxy_is_believed_about_its_client(peer, forwarded, client):
    assert client_of(peer, {"X-Forwarded-For": forwarded}) == client


def test_shoppers_behind_a_proxy_that_adds_ports_have_a_rate_each(tmp_path):
    with serving(tmp_path, "mixer", "--event-rate=1", "--event-workers=0") as server:
        flood = [event(str(n), time=None) for n in range(200)]
        assert post(server, flood, X_Forwarded_For="203.0.113.1:1000")[0] == 202
        assert post(server, [], X_Forwarded_For="203.0.113.1:1001")[0] == 429
        assert post(server, [], X_Forwarded_For="203.0.113.2:1000")[0] == 202


def test_nothing_is_acknowledged_while_the_database_is_away(tmp_path):
    with serving(tmp_path, "mixer", "--database=mysql://shop:secret@127.0.0.1:1/none") as server:
        for status, reply in post(server, [event("1")]), server.get("/api/v1/reports"):
            assert (status, reply["error"]["code"]) == (503, "unavailable")
        assert "secret" not in server.output


def test_the_csv_holds_no_formula(server):
    slots = ["=1+1", " @SUM(A1)", "a;-2+3", 'é,"x"', "-1"]
    post(server, [event(f"csv{slot}", "click", 86_400, "A", slot=slot) for slot in slots])
    settle(server)
    response, body = server.request("/api/v1/reports?by=day,slot&to=1970-02-01&format=csv")
    rows = list(csv.DictReader(io.StringIO(body.decode("utf-8-sig"))))
    assert response.getheader("Content-Type") == "text/csv; charset=utf-8"
    assert [row["slot"] for row in rows] == ["' @SUM(A1)", "-1", "'=1+1", "a;'-2+3", 'é,"x"']
    assert {(row["clicks"], row["item_ctr"], row["order_rate"]) for row in rows} == {
        ("1", "", "0.0")
    }


@pytest.mark.parametrize(
    "query",
    [
        "by=userid",
        "by=hour,day",
        "by=minute",
        "from=x",
        "from=9&to=9",
        "from=20210930",
        "slot=home",
        "timezone=../x",
        "format=x",
    ],
)
def test_a_report_that_cannot_be_given_says_why(server, query):
    post(server, [event("early", time=1), event("late")])
    settle(server)
    status, reply = server.get(f"/api/v1/reports?{query}")
    assert status == 400
    assert query.partition("=")[0] in reply["error"]["message"].replace("minutes", "by")


@pytest.mark.servers
def test_live_figures_come_from_redis_while_it_is_there(tmp_path, redis_server):
    def shows(source, clicks):
        reply = server.get("/api/v1/reports/live")[1]
        return (reply["source"], sum(row["clicks"] for row in reply["rows"])) == (source, clicks)

    with serving(tmp_path, "mixer", f"--redis={redis_server.url}") as server:
        post(server, [event("1", "click", None, "AB")])
        eventually(lambda: shows("redis", 2))
        with redis_server.away():
            post(server, [event("2", "click", None, "A")])
            eventually(lambda: shows("database", 3))
        eventually(lambda: shows("redis", 3))
