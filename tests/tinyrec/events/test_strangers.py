"""What a stranger at the collector can and cannot do, with a server key set."""

import hmac
import json
import time
from collections import Counter
from itertools import count

import pytest

from tests.processes import Client, eventually, run, serving
from tests.tinyrec.events.pipeline import EVENTS, raw_events, served
from tinyrec.events.page_screen import is_robot

KEY = "the-server-key"
_ADDRESSES = (f"198.18.{number // 250}.{number % 250}" for number in count())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strangers")
    (folder / "log.csv").write_text("user,item,time\n1,A,1700000000\n1,B,1700000001\n")
    run(folder, "build", "log.csv")
    with serving(folder, "--deadline=20", f"--server-key={KEY}") as running:
        running.folder, running.own = folder, Client(running.address, KEY)
        running.database = f"sqlite:///{folder}/tinyrec-data/state.db"
        yield running


def send(client, events, address=None, status=202, **headers):
    """From an address of its own, unless one is given, and in bodies that a page may send."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers["X-Forwarded-For"] = address or next(_ADDRESSES)
    for first in range(0, len(events), 250):
        body = json.dumps(events[first : first + 250]).encode()
        answered, reply = client.send("POST", EVENTS, body, headers)
        assert answered == status, reply
    return reply


def set_aside(server):
    """By reason, once all is counted."""
    eventually(lambda: server.get("/admin/v1/events")[1]["waiting"] == 0)
    found = server.get("/admin/v1/events")[1].get("from_pages", [])
    return Counter({one["reason"]: one["events"] for one in found})


def start(server, name, people=0):
    """An even test on clicks, in which one in ten has clicked."""
    server.send("PUT", f"/admin/v1/slots/{name}", {})
    variants = [{"name": "a"}, {"name": "b", "options": {"limit": 4}}]
    design = {"name": name, "slot": name, "metric": "clicks", "variants": variants}
    assert server.send("POST", "/admin/v1/experiments", design)[0] in (200, 201)
    for first in range(0, people, 2000):
        events = []
        for person in range(first, first + 2000):
            marks = {
                "visitorid": f"{name}{person}",
                "experiment": name,
                "variant": "ab"[person % 2],
            }
            events += [{"type": "assignment", **marks}, *[click(**marks)] * (person % 20 < 2)]
        send(server.own, events)


def click(**fields):
    return {"type": "click", "items": [{"itemid": "B"}], **fields}


def echo(client, slot, **who):
    """The fields with which a page reports on the list that it was given."""
    return {**client.recommend(slot=slot, itemid="A", **who)["tracking"], **who}


def results(server, name):
    set_aside(server)
    return json.loads(run(server.folder, "experiments", "show", name, "--json").stdout)


def figures(found):
    return [(one["users"], one["figures"]["clicks"]) for one in found["variants"]]


def test_invented_clicks_and_assignments_neither_decide_a_test_nor_void_it(server):
    start(server, "invented", people=4000)
    marks = {"experiment": "invented", "variant": "b", "request_id": "7c1f0b52a9e3d614"}
    send(server, [click(visitorid=f"é{n}", **marks) for n in range(300)])
    send(server, [{"type": "assignment", "visitorid": f"y{n}", **marks} for n in range(300)])
    found = results(server, "invented")
    assert (figures(found), found["winner"]) == ([(2000, 200), (2000, 200)], None)
    assert "set aside" in found["notes"][0]
    assert found["notes"][0].endswith(": 600.")
    assert served(server.own, ["experiment", "variant"])["invented", "b"]["clicks"] == 200


def test_a_reply_counts_only_for_its_own_visitor_and_in_their_true_variant(server):
    start(server, "echoed")
    start(server, "elsewhere")
    own = echo(server, "echoed", visitorid="v1")
    other_variant = {"a": "b", "b": "a"}[own["variant"]]
    forged = [
        own | {"visitorid": "v2"},
        own | {"experiment": "elsewhere"},
        own | {"request_id": "x" + own["request_id"][1:]},
        own | {"experiment": "unknown"},
    ]
    before = set_aside(server)
    send(server, [click(**one) for one in (own, own | {"variant": other_variant}, *forged)])
    counted = dict(zip("ab", figures(results(server, "echoed")), strict=True))
    assert counted == {own["variant"]: (1, 2), other_variant: (0, 0)}
    assert figures(results(server, "elsewhere")) == [(0, 0), (0, 0)]
    assert set_aside(server) - before == {"no_receipt": 4}


def test_a_list_that_the_shop_s_server_asked_for_counts_for_its_signed_user(server):
    start(server, "rendered")
    token = hmac.new(KEY.encode(), b"u7", "sha256").hexdigest()
    marks = echo(server.own, "rendered", userid="u7") | {"visitorid": "browser"}
    as_visitor = echo(server, "rendered", visitorid="u7")["request_id"]
    send(server, [click(**marks), click(**marks | {"request_id": as_visitor}, user_token=token)])
    assert figures(results(server, "rendered")) == [(0, 0), (0, 0)]
    send(server, [click(**marks, user_token=token)])
    assert sorted(figures(results(server, "rendered"))) == [(0, 0), (1, 1)]


def test_one_address_with_real_replies_cannot_decide_a_test(server):
    start(server, "asked", people=4000)
    replies = (echo(server, "asked", visitorid=f"bot{n}") for n in range(300))
    in_b = [one for one in replies if one["variant"] == "b"]
    send(server, [click(**one) for _ in range(8) for one in in_b], "203.0.113.77")
    found = results(server, "asked")
    assert (figures(found), found["outcome"]) == ([(2000, 200), (2010, 250)], "undecided")
    for one in in_b[-20:]:
        send(server, [click(**one)])
    assert figures(results(server, "asked"))[1] == (2030, 270)


def test_one_address_cannot_put_an_item_first(server):
    def views(visitor, *items):
        return [{"type": "view", "visitorid": visitor, "items": [{"itemid": i}]} for i in items]

    for person in range(8):
        send(server, views(f"shopper{person}", "tent", "stove"))
    flood = [view for n in range(1000) for view in views(f"bot{n}", "tent", "spam")]
    send(server, flood, "203.0.113.78")
    assert set_aside(server)["build_limit"] == 1990
    exported = run(server.folder, "events", "export", "views.jsonl")
    assert "1,990" in exported.stderr
    store = f"--store=sqlite:///{server.folder}/other.db"
    run(server.folder, "build", "views.jsonl", store)
    degrees = run(server.folder, "export", store).stdout.splitlines()
    assert [line for line in degrees if line.startswith("0,tent")] == [
        "0,tent,0,stove,8",
        "0,tent,0,spam,5",
    ]
    assert "1,990  from pages: kept out of builds" in run(server.folder, "events", "status").stdout
    assert run(server.folder, "events", "export", "--all").stdout.count('"spam"') == 1000
    assert "203.0.113.78" not in f"{raw_events(server.database)}{server.output}"


def test_a_page_writes_to_no_user_without_their_token(server):
    token = hmac.new(KEY.encode(), b"u9", "sha256").hexdigest()
    people = {
        "unsigned": {"userid": "u9", "visitorid": "v9"},
        "spelt": {"visitorid": "u9"},
        "signed": {"userid": "u9", "user_token": token},
    }
    before = set_aside(server)
    send(server, [{"type": "view", "items": [{"itemid": i}], **who} for i, who in people.items()])
    assert set_aside(server) - before == {"no_user_token": 1}
    lines = map(json.loads, run(server.folder, "events", "export").stdout.splitlines())
    assert {line["itemid"]: line["userid"] for line in lines if line["itemid"] in people} == {
        "unsigned": "visitor:v9",
        "spelt": "visitor:u9",
        "signed": "u9",
    }
    assert token not in str(raw_events(server.database))


@pytest.mark.parametrize(
    "seconds", [1, 4_102_444_000, pytest.param(time.time() - 4 * 86_400, id="4 days ago")]
)
def test_only_the_shop_s_server_may_date_an_event_far_from_now(server, seconds):
    reply = send(server, [{"type": "login", "time": seconds}], status=400)
    assert reply["error"]["message"].startswith("event 1: time is over 3 days old or a day ahead")
    send(server.own, [{"type": "login", "time": seconds}])


def test_a_page_s_clock_that_is_ahead_gives_the_time_of_arrival(server):
    send(server, [{"id": "ahead", "type": "view", "time": (before := time.time()) + 3600}])
    set_aside(server)
    [stored] = [one for one in raw_events(server.database) if one["id"] == "ahead"]
    assert before < stored["time"] < time.time()


@pytest.mark.parametrize(
    "headers",
    [
        {"User_Agent": "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"},
        {"Sec_Purpose": "prefetch;prerender"},
    ],
)
def test_a_crawler_or_an_unopened_page_is_not_counted(server, headers):
    before, views = set_aside(server), served(server.own)[()]["views"]
    send(server, [{"type": "view", "visitorid": "robot", "items": [{"itemid": "A"}]}], **headers)
    assert set_aside(server) - before == {"robot": 1}
    assert served(server.own)[()]["views"] == views


@pytest.mark.parametrize(
    ("agent", "is_crawler"),
    [
        ("Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; bingbot/2.0)", True),
        ("Mozilla/5.0 (X11; Linux x86_64; Storebot-Google/1.0) Chrome/79.0.3945.88", True),
        ("Mozilla/5.0 (compatible; Google-InspectionTool/1.0;)", True),
        ("Mozilla/5.0 (compatible; Baiduspider-render/2.0)", True),
        ("Mozilla/5.0 (Linux; Android 11) Chrome/109.0.0.0 Mobile Chrome-Lighthouse", True),
        ("Mozilla/5.0 (Linux; Android 10; CUBOT X30) Chrome/120.0.0.0 Mobile Safari/537.36", False),
        ("Mozilla/5.0 (Linux; Android 14; Pixel 8) Instagram 300.0 (Google/google; shiba)", False),
        ("Mozilla/5.0 (iPhone) AppleWebKit/605.1.15 Mobile/15E148 [FBAN/FBIOS] MetaIAB", False),
        ("Mozilla/5.0 (Windows NT 10.0) Chrome/120.0.0.0 YaBrowser/24.1 Safari/537.36", False),
        ("okhttp/4.12.0", False),
        ("curl/8.5.0", False),
    ],
)
def test_crawlers_are_told_from_shoppers_and_apps(agent, is_crawler):
    assert is_robot({"User-Agent": agent}) == is_crawler


def test_invented_names_are_bounded_and_the_shop_s_own_still_count(server):
    before = served(server.own)[()]["views"]
    for address in range(51):
        names = [f"{address}-{n}" for n in range(1000)]
        send(server, [{"type": "view", "slot": name, "platform": name} for name in names])
    server.send("PUT", "/admin/v1/slots/made-later", {})
    send(server, [click(slot="made-later", platform="web", strategy="session")])
    assert set_aside(server)["name_limit"] > 50_000
    rows = served(server.own, ["platform", "slot", "strategy"])
    assert len(rows) < 600
    assert sum(row["views"] for row in rows.values()) == before + 51_000
    assert rows["web", "made-later", "session"]["clicks"] == 1
    assert server.own.get("/api/v1/reports/live")[0] == 200
