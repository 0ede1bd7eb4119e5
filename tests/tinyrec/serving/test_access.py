"""Who may do what with the API, over real sockets."""

import hmac
import json
import re
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.brute_force import Click
from tests.jobs import build_into
from tests.logs import MIDNIGHT, write_tracking_log
from tests.processes import Client, run, serving
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.brute_force import Sale
from tinyrec_app.servers.api import ROUTES

ORIGIN = "--allow-origin=https://shop.example"
PAYMENT = {"type": "payment", "order_id": "1", "items": [{"itemid": 7, "amount": 99_999_999_999}]}
FOR_PAGES = {"/api/v1/recommend", "/api/v1/page", "/api/v1/rank", "/api/v1/events"}
OPEN = {"/", "/healthz", "/readyz", "/metrics", "/openapi.json", "/slot.js", "/tracker.js"}
# Any other route, and so any new one, must refuse a page.
FOR_THE_SHOP = [
    route
    for route in ROUTES
    if route.path not in FOR_PAGES | OPEN and not route.path.startswith(("/admin/", "/console/"))
]


def is_the_shop(client):
    """Whether it may do all that only the shop's server may. It may do all of that, or none."""
    statuses = [client.request(one.path, one.method)[0].status for one in FOR_THE_SHOP]
    statuses.append(client.send("POST", "/api/v1/events", PAYMENT)[0])
    [is_refused] = {status == 401 for status in statuses}
    return not is_refused


@pytest.mark.parametrize(
    ("options", "shop_keys", "makes_a_key"),
    [
        ([], [None, "api", "server"], False),
        ([ORIGIN], [], True),
        (["--admin-token=token"], [], True),
        (["--admin-token-file=token"], [], True),
        (["--server-key=server"], ["server"], False),
        (["--api-key=api"], ["api"], False),
        (["--api-key=api", ORIGIN], [], True),
        (["--api-key=api", "--server-key=server"], ["server"], False),
        (["--published-host=192.0.2.1"], [], True),
        (["--published-host=192.0.2.1", "--trust-network"], [None, "api", "server"], False),
    ],
)
def test_who_counts_as_the_shop_s_server(tmp_path, options, shop_keys, makes_a_key):
    with serving(tmp_path, "mixer", "--event-workers=0", *options) as server:
        keys = [None, "api", "server"]
        assert [key for key in keys if is_the_shop(Client(server.address, key))] == shop_keys
        file = tmp_path / "tinyrec-data/server-key"
        assert file.exists() == makes_a_key
        if makes_a_key:
            assert is_the_shop(server.shop)
            assert server.server_key not in server.output
            assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_metrics_count_orders_and_payments_only_for_the_shop(tmp_path):
    body = json.dumps([PAYMENT, {"type": "view"}]).encode()
    with serving(tmp_path, "mixer", ORIGIN) as server:
        assert server.shop.send("POST", "/api/v1/events", body)[0] == 202
        for client, types in [(server.shop, {b"payment", b"view"}), (server.stranger, {b"view"})]:
            assert set(re.findall(rb'type="(\w+)"', client.request("/metrics")[1])) == types


def strangers_are_the_shop(folder, *options):
    with serving(folder, "mixer", "--host=0.0.0.0", *options) as server:
        return is_the_shop(Client(server.address.replace("0.0.0.0", "127.0.0.1")))


@pytest.mark.servers
def test_beyond_loopback_a_stranger_is_a_page_unless_the_network_is_trusted(tmp_path):
    """In a network of its own, where nobody else can connect."""
    options = ["", "'--trust-network'", "'--published-host=127.0.0.1'"]
    calls = ", ".join(f"test.strangers_are_the_shop({str(tmp_path)!r}, {o})" for o in options)
    inside = 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$0" -c "$1"'
    isolated = ["unshare", "--net", "--map-root-user", "sh", "-c", inside, sys.executable]
    subprocess.run(
        [*isolated, f"import {__name__} as test; assert [{calls}] == [False, True, True]"],
        cwd=Path(__file__).parents[3],
        check=True,
    )


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("access")
    visits = {"u7": ["secret", "private"], "u8": ["secret", "private"], "visitor:v1": ["a", "b"]}
    log = [Click(who, "3", item, MIDNIGHT) for who, items in visits.items() for item in items]
    build_into(f"sqlite:///{folder}/tinyrec-data/store.db", write_tracking_log(folder / "log", log))
    sales = shops.write_sales(folder / "sales", [Sale("1", int(time.time()) - 120, "3", "a", 4321)])
    shops.load(f"sqlite:///{folder}/tinyrec-data/state.db", sales)
    run(folder, "rules", "hide", "3:other")
    with serving(folder, "--deadline=20", "--server-key=old-key,new-key") as running:
        yield running


def token_of(userid, key="new-key"):
    return hmac.new(key.encode(), userid.encode(), "sha256").hexdigest()


@pytest.mark.parametrize("strategy", ["degree", "session"])
def test_a_page_gets_a_user_s_list_only_with_their_token(server, strategy):
    def reply(client, **who):
        return client.recommend(strategy=strategy, explain="true", **who)

    own = reply(shop := Client(server.address, "new-key"), userid="u7")
    assert {item["itemid"] for item in own["items"]} == {"secret", "private"}
    for key in ("old-key", "new-key"):
        assert reply(server, userid="u7", user_token=token_of("u7", key)) == own
    for token in ("", token_of("u8"), token_of("u7", "another key"), "é"):
        unsigned = reply(server, userid="u7", user_token=token)
        assert (unsigned["items"], "user_token" in unsigned["notes"][0]) == ([], True)
    assert Client(server.address, "mistyped-key").ask(strategy=strategy, userid="u7")[0] == 401
    for client in server, shop:
        assert reply(client, visitorid="u7")["items"] == []
    as_visitor = reply(server, userid="u7", visitorid="v1")
    assert {item["itemid"] for item in as_visitor["items"]} == {"a", "b"}


def test_a_page_sees_the_best_sellers_but_not_how_many_sold(server):
    asked = {"strategy": "bestsellers", "explain": "true"}
    [for_shop] = Client(server.address, "new-key").recommend(**asked)["items"]
    [for_page] = server.recommend(**asked)["items"]
    assert (for_shop["score"], "4,321" in for_shop["reason"]) == (4321, True)
    assert (for_page["itemid"], "321" in json.dumps(for_page)) == ("a", False)


def test_no_cache_may_keep_a_reply_but_the_two_scripts(server):
    paths = [*(route.path for route in ROUTES), "/nothing", "/api/v1/recommend?itemid=a"]
    for client in server, Client(server.address, "new-key"):
        rules = {path: client.request(path)[0].getheader("Cache-Control") for path in paths}
        kept = {path for path, rule in rules.items() if rule != "no-store"}
        assert kept == {"/slot.js", "/tracker.js"}


@pytest.mark.parametrize(
    ("target", "nearest"),
    [
        ("/api/v1/recommend?itemid=a&stratgy=session", "strategy"),
        ("/api/v1/recommend?itemid=a&max_price=", "The nearest is"),
        ("/api/v1/recommend?itemId=a", "itemid"),
        ("/api/v1/reports?timzone=UTC", "timezone"),
        ("/api/v1/shops/3/top?limt=1", "limit"),
        ("/api/v1/contacts?userid=1", "user_id"),
        ("/api/v1/reports/live?by=slot", "Its URL takes none"),
        ("/admin/v1/trace?itemid=a&expain=1", "explain"),
    ],
)
def test_a_mistyped_parameter_is_refused_and_the_nearest_is_named(server, target, nearest):
    server.key = "new-key"
    status, reply = server.get(target)
    server.key = None
    mistyped = target.replace("?", "&").rpartition("&")[2].partition("=")[0]
    assert (status, repr(mistyped) in reply["error"]["message"]) == (400, True)
    assert nearest in reply["error"]["message"]


def test_a_cache_buster_and_the_parameters_of_q2_and_of_scripts_are_free(server):
    shop = Client(server.address, "new-key")
    for target in ("/api/v1/recommend?shopid=3&itemid=a&_=1&_t=2", "/q2?any=1", "/slot.js?v=2"):
        assert shop.request(target)[0].status == 200
