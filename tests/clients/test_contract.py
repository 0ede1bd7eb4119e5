"""What both clients must do, against a real server."""

import hmac
import itertools
import time
from email.utils import formatdate
from urllib.parse import quote

import pytest
from tinyrec_client import Batching, Client, TinyrecError, item_key

from tests.clients.faulty_proxy import DROP, STALL, TRICKLE, Answer, FaultyProxy
from tests.clients.node_client import Node
from tests.clients.shop import ITEMS, KEY, ODD_ITEM, ODD_SHOP, unique
from tests.processes import eventually, free_port

NEVER = 600  # seconds


class Python:
    item_key = staticmethod(item_key)

    @staticmethod
    def connect(url, key, batching, **settings):
        def note(events, error):
            client.lost.extend((event, error) for event in events)

        client = Client(url, key, batching=Batching(on_lost=note, **batching), **settings)
        client.lost = []
        return client


@pytest.fixture(scope="module", params=["python", pytest.param("node", marks=pytest.mark.servers)])
def language(request):
    if request.param == "python":
        yield Python
    else:
        with Node.running() as node:
            yield node


@pytest.fixture
def connect(language, proxy):
    """Gives a client that goes through the proxy. Its `lost` has each event with its error."""
    clients = []

    def connect(url=proxy.url, key=KEY, batching=None, **settings):
        # On a busy machine, the default timeout of a list is too short to rely on.
        clients.append(language.connect(url, key, batching or {}, **{"timeout": 30} | settings))
        return clients[-1]

    yield connect
    for client in clients:
        client.close(timeout=0.01)


@pytest.fixture
def client(connect):
    return connect()


def ids(reply):
    return [item["itemid"] for item in reply["items"]]


def failure(call, *arguments, **keywords):
    with pytest.raises(TinyrecError) as raised:
        call(*arguments, **keywords)
    return raised.value


def impression(slot, **more):
    return {"type": "impression", "slot": slot, **more}


# The operations


def test_a_list_is_the_servers_own_and_can_be_continued(client, shop):
    asked = {"strategy": "popular", "filter": "price < 30", "exclude": ["mug", "0:cup"]}
    first = client.recommend(limit=4, details=True, userid=None, **asked)
    assert first == shop.recommend(limit=4, details="true", **asked)
    more = client.recommend(limit=4, offset=4, **asked)
    assert len(ids(more)) == 4
    assert ids(first) + ids(more) == ids(shop.recommend(limit=8, **asked))


def test_a_page_has_each_slot_or_its_error(client):
    slots = ["product", {"slot": "home", "key": "top", "limit": 3}, "missing"]
    page = client.page(slots, itemid="mug")["slots"]
    assert len({*ids(page["product"]), *ids(page["top"])}) == 4 + 3
    assert page["top"]["tracking"]["slot"] == "home"
    assert page["missing"]["error"]["code"] == "not_found"


def test_a_ranking_gives_back_ids_that_need_escaping(client, language):
    odd, plain = language.item_key(ODD_ITEM, shopid=ODD_SHOP), language.item_key("a:b")
    reply = client.rank([odd, plain, language.item_key("mug")], slot="category")
    pairs = [(item["shopid"], item["itemid"]) for item in reply["items"]]
    assert pairs == [("0", "mug"), (ODD_SHOP, ODD_ITEM), ("0", "a:b")]


def test_items_are_put_and_null_clears_a_field(client):
    item = unique("é")

    def details():
        return client.rank([item], details=True)["items"][0]

    assert client.put_items([{"item": item, "title": "Tea 🍵", "price": 900.5}])["added"] == 1
    eventually(lambda: details().get("price") == 900.5)
    assert client.put_items([{"item": item, "price": None, "stock": 0}])["changed"] == 1
    eventually(lambda: details()["price"] is None)
    assert details()["title"] == "Tea 🍵"


def test_a_person_with_an_awkward_id_is_shown_and_forgotten(client, shop):
    userid = unique("a/../b?c#d%2F é")
    view = {"type": "view", "userid": userid, "itemid": "mug"}
    assert client.send_events([view]) == {"accepted": 1}
    shop.counted(None)
    shown = client.show_person(userid)
    assert (shown["id"], len(shown["events"])) == (userid, 1)
    assert client.forget_person(userid)["events"] == 1
    assert shop.get(f"/api/v1/people/{quote(userid, safe='')}")[1]["forgotten_at"]


def test_sales_figures(client):
    best = [{"rank": 1, "itemid": "item7", "sold": 5000}]
    assert client.shop_top("0", limit=1)["items"] == best
    assert client.category_rank("Home > Cups", limit=1, offset=0)["items"] == best
    assert [one["label"] for one in client.categories()["categories"]] == ["Home"]
    assert client.item_sales("item7", shopid="0")["lifetime"] == 5000
    assert client.item_sales(ODD_ITEM)["lifetime"] == 0


def test_contacts(client):
    (contact,) = client.contacts(user_id="1", type="both", phrase="a b", hashtag="tag")["contacts"]
    assert (contact["user_id"], contact["phrase_matches"]) == ("2", 1)


def test_reports(client, shop):
    slot = unique("old")
    client.send_events([impression(slot, time="2021-09-01T23:30:00Z"), impression("now")])
    shop.counted(slot)
    days = {"from_": "2021-09-01T00:00+02:00", "to": "2021-09-03", "timezone": "Europe/Berlin"}
    rows = client.report(by="day,slot", **days)["rows"]
    assert [row["day"][:10] for row in rows if row["slot"] == slot] == ["2021-09-02"]
    assert eventually(lambda: client.live_report()["rows"])[-1]["minute"]


def test_a_replys_tracking_is_echoed_and_enters_a_page_in_the_experiment(connect, shop):
    page, server, visitor = connect(key=None), connect(), unique("v")

    def people():
        return sum(variant["users"] for variant in server.experiment_results("aa")["variants"])

    before = people()
    reply = page.rank(ITEMS, slot="tested", visitorid=visitor)
    page.track_assignment(reply, visitorid=visitor)
    page.track_impression(reply, visitorid=visitor)
    page.track_click(reply, reply["items"][55], visitorid=visitor)
    untested = page.recommend(slot="home", visitorid=visitor)
    page.track_assignment(untested, visitorid=visitor)
    page.track_impression(untested | {"items": []}, visitorid=visitor)
    page.flush(timeout=30)
    events = {event["type"]: event for event in shop.events_of(f"visitor:{visitor}")}
    assert events.keys() == {"assignment", "impression", "click"}
    assert all(reply["tracking"].items() <= event.items() for event in events.values())
    assert not any("set_aside" in event for event in events.values())
    assert (ids(events["impression"]), ids(events["click"])) == (ids(reply)[:50], [ids(reply)[55]])
    assert page.lost == []
    eventually(lambda: people() == before + 1)


def test_the_server_accepts_a_user_token_only_for_its_user(connect, shop):
    page, userid = connect(key=None), unique("é")
    token = connect(key=f"{KEY}\n").user_token(userid)
    assert token == hmac.new(KEY.encode(), userid.encode(), "sha256").hexdigest()
    page.send_events([{"type": "view", "itemid": "jug", "userid": userid, "user_token": token}])

    def viewed(token):
        return ids(page.recommend(strategy="recently_viewed", userid=userid, user_token=token))

    assert eventually(lambda: viewed(token)) == ["jug"]
    assert viewed(connect().user_token("another")) == []


# Errors, timeouts and retries


def test_a_refusal_has_the_servers_words_and_is_not_retried(connect, proxy):
    client = connect()
    error = failure(client.recommend, slot="missing")
    assert (error.status, error.code, "missing" in error.message) == (404, "not_found", True)
    proxy.faults.append(Answer(503, body=b'{"error": {"code": "not_built", "message": "no"}}'))
    error = failure(client.recommend, strategy="session")
    assert (error.status, error.code) == (503, "not_built")
    error = failure(connect(key="a-wrong-key").report)
    assert (error.status, error.code) == (401, "unauthenticated")
    assert len(proxy.requests) == 3


def test_a_closed_port_is_unreachable(connect):
    error = failure(connect(f"http://127.0.0.1:{free_port()}", retries=0).live_report)
    assert (error.status, error.code) == (None, "unreachable")


@pytest.mark.parametrize("fault", [STALL, TRICKLE], ids=["stall", "trickle"])
def test_the_timeout_ends_a_slow_reply(connect, proxy, fault):
    proxy.faults.append(fault)
    client, started = connect(timeout=0.15), time.monotonic()
    assert failure(client.recommend, strategy="popular").code == "timeout"
    assert 0.14 <= time.monotonic() - started < 3


def test_a_calls_own_timeout_bounds_all_its_retries(connect, proxy):
    proxy.lasting_fault = DROP
    client, started = connect(timeout=NEVER, retries=1000), time.monotonic()
    assert failure(client.recommend, strategy="popular", timeout=0.5).is_temporary
    assert time.monotonic() - started < 3


def test_retries_are_few_and_back_off(connect, proxy):
    proxy.lasting_fault = Answer(503, body=KEY.encode())
    error = failure(connect().live_report)
    assert (error.status, error.code) == (503, "bad_reply")
    assert KEY not in repr(error)
    first, second = (b.time - a.time for a, b in itertools.pairwise(proxy.requests))
    assert first >= 0.045
    assert second >= 0.095


def test_retry_after_is_waited_for(client, proxy):
    proxy.faults.append(Answer(429, (("Retry-After", "1"),)))
    assert ids(client.recommend(strategy="popular"))
    assert proxy.requests[1].time - proxy.requests[0].time >= 1


@pytest.mark.parametrize("is_date", [False, True])
def test_a_retry_after_beyond_the_timeout_fails_at_once(client, proxy, is_date):
    wait = formatdate(time.time() + NEVER, usegmt=True) if is_date else NEVER
    proxy.faults.append(Answer(429, (("Retry-After", wait),)))
    error = failure(client.live_report)
    assert (error.status, error.retry_after) == (429, pytest.approx(NEVER, abs=30))


def test_a_redirect_is_not_followed(client, proxy, shop):
    with FaultyProxy(shop.address) as elsewhere:
        proxy.faults.append(Answer(307, (("Location", f"{elsewhere.url}/api/v1/reports/live"),)))
        error = failure(client.live_report)
        assert (error.status, error.code, elsewhere.requests) == (307, "bad_reply", [])


def test_another_sites_page_is_no_reply(connect, proxy):
    proxy.faults.append(Answer(200))
    assert failure(connect(f"{proxy.url}/shop/").live_report).code == "bad_reply"
    assert proxy.requests[0].target == "/shop/api/v1/reports/live"


def test_connections_are_reused(client, proxy):
    for _ in range(10):
        client.recommend(strategy="popular", limit=1)
    assert len({request.port for request in proxy.requests}) <= 2


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"key": "SECRET\nmore"}, "key must be"),
        ({"key": "SECRET,NEW"}, "key must be"),
        ({"key": ""}, "key must be"),
        ({"url": "http://user:SECRET@127.0.0.1"}, "url must be"),
        ({"url": "SECRET"}, "url must be"),
        ({"timeout": 0}, "timeout must be"),
        ({"retries": -1}, "retries must be"),
        ({"batching": {"size": 10_001}}, "size must be"),
    ],
)
def test_bad_settings_are_refused_and_not_quoted(connect, settings, words):
    with pytest.raises(ValueError, match=words) as raised:
        connect(**settings)
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize("userid", [None, ""])
def test_nobody_is_not_signed_for_or_forgotten(client, proxy, userid):
    for method in (client.user_token, client.forget_person):
        with pytest.raises(ValueError, match="userid must be text"):
            method(userid)
    assert proxy.requests == []


# Events


def test_events_count_once_though_replies_are_lost(connect, proxy, shop):
    client, slot = connect(batching={"timeout": 0.3}), unique("once")
    proxy.faults += [DROP, DROP]
    assert client.send_events([impression(slot), impression(slot)]) == {"accepted": 2}
    assert [request.body for request in proxy.requests] == [proxy.requests[0].body] * 3
    proxy.faults += [DROP, STALL]
    for _ in range(5):
        client.track(impression(slot))
    client.flush(timeout=30)
    assert len(proxy.requests) >= 6
    assert (shop.counted(slot)["impressions"], client.lost) == (7, [])


def test_a_payment_that_is_reported_twice_counts_once(client, shop):
    slot, line = unique("paid"), {"userid": unique("u"), "itemid": "cup", "order_id": unique("o")}
    client.track({"type": "click", "slot": slot, **line, "time": time.time() - 60})
    payment = {"type": "payment", "amount": "10.10", **line}
    instalments = [payment | {"time": int(time.time()) + n} for n in (1, 2)]
    for event in [{"type": "order", **line}, payment, *instalments] * 2:
        client.track(event)
    client.flush(timeout=30)
    row = shop.counted(slot)
    assert (row["orders"], row["revenue"]) == (1, pytest.approx(30.30))


def test_a_batch_goes_when_it_is_full(connect, proxy):
    client = connect(batching={"size": 3, "interval": NEVER})
    for _ in range(7):
        client.track(impression("full"))
    eventually(lambda: len(proxy.requests) == 2)
    client.close(timeout=30)
    assert [len(request.json) for request in proxy.requests] == [3, 3, 1]


def test_a_batch_goes_when_it_is_old(connect, proxy):
    client, started = connect(batching={"interval": 0.1}), time.monotonic()
    client.track(impression("old"))
    assert eventually(lambda: proxy.requests)[0].time - started >= 0.095


def test_a_pages_batches_stay_within_its_limit_in_bytes(connect, proxy, shop):
    page, visitor = connect(key=None, batching={"interval": NEVER}), unique("v")
    for _ in range(12):
        page.track(impression("home", visitorid=visitor, items=[{"itemid": "商" * 40}] * 50))
    eventually(lambda: proxy.requests)
    page.flush(timeout=30)
    sizes = [len(request.body) for request in proxy.requests]
    assert max(sizes) <= 65_536 < sum(sizes)
    assert len(shop.events_of(f"visitor:{visitor}")) == 12


def test_a_large_order_goes_alone_and_a_huge_event_is_reported(client, shop):
    slot = unique("large")
    client.track(impression(slot, items=[{"itemid": "i" * 128, "shopid": "s" * 128}] * 500))
    client.track(impression(slot, platform="p" * 2_100_000))
    client.flush(timeout=30)
    assert [error.code for _, error in client.lost] == ["body_too_large"]
    assert shop.counted(slot)["delivered"] == 500


def test_a_body_that_is_too_large_for_the_server_blocks_nothing(connect, shop):
    """It goes with no proxy, since a server may end the connection while a body still arrives."""
    client, slot = connect(shop.url, key="a-wrong-key"), unique("after")
    client.track(impression(slot, platform="p" * 1_900_000))
    client.track(impression("home", visitorid=slot))
    client.flush(timeout=10)
    assert [error.status for _, error in client.lost] == [413]
    assert len(shop.events_of(f"visitor:{slot}")) == 1
    assert failure(connect(shop.url).put_items, [{"item": "i" * 9_000_000}]).status == 413


def test_bad_events_are_reported_and_the_rest_are_stored(connect, shop):
    page, visitor = connect(key=None, batching={"interval": NEVER}), unique("v")
    bad = {3: {"type": "click"}, 11: {"type": "order", "itemid": "mug", "order_id": "1"}}
    for number in range(20):
        page.track(bad.get(number, {"type": "view"}) | {"visitorid": visitor})
    page.flush(timeout=30)
    lost = [(event["type"], error.status) for event, error in page.lost]
    assert lost == [("click", 400), ("order", 401)]
    assert len(shop.events_of(f"visitor:{visitor}")) == 18


def test_an_outage_fills_a_bounded_queue_and_the_overflow_can_be_sent_later(connect, proxy, shop):
    client, slot = connect(batching={"queue_bytes": 1000}), unique("held")
    proxy.lasting_fault = Answer(503)
    for _ in range(20):
        client.track(impression(slot))
    assert failure(client.flush, timeout=0.1).code == "timeout"
    overflow = [event for event, error in client.lost if error.code == "queue_full"]
    assert 10 <= len(overflow) == len(client.lost) < 20
    proxy.lasting_fault = None
    client.flush(timeout=30)
    client.send_events(overflow + overflow)
    assert shop.counted(slot)["impressions"] == 20


def test_closing_honours_retry_after_and_reports_what_is_unsent(connect, proxy):
    client = connect(batching={"size": 1})
    proxy.faults.append(Answer(429, (("Retry-After", NEVER),)))
    client.track(impression("first"))
    eventually(lambda: proxy.requests)
    client.close(timeout=0.25)
    client.track(impression("late"))
    lost = [(event["slot"], error.code) for event, error in client.lost]
    assert (lost, len(proxy.requests)) == ([("first", "timeout"), ("late", "closed")], 1)
