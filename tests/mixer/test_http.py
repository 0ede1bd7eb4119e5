import itertools
import random
import re

import pytest
from hypothesis import given, settings

from tests.brute_force import BruteForce, Click
from tests.jobs import build_into
from tests.logs import MIDNIGHT, WORKED_EXAMPLE, awkward_logs, dense_log, write_tracking_log
from tests.processes import eventually, serving

_markers = itertools.count()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("http")


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder, "--allow-origin=https://shop.example", "--deadline=20") as running:
        running.key = running.server_key
        yield running


@pytest.fixture
def serve_log(folder, server):
    """Build a log, and wait until both recall services have moved to it."""

    def build(log):
        marker, shop = f"marker{next(_markers)}", log[0].shop
        marked = [*log, *(Click(marker, shop, marker + end, MIDNIGHT) for end in ("", "+"))]
        path = write_tracking_log(folder / "log", marked)
        build_into(f"sqlite:///{folder}/tinyrec-data/store.db", path)
        query = {"itemid": marker, "shopid": shop, "userid": marker}
        expected = BruteForce(marked)
        eventually(lambda: server.ask(**query) == (200, expected.recommend(**query)))
        return expected

    return build


def test_the_worked_example(server, serve_log):
    serve_log(WORKED_EXAMPLE)
    assert server.recommend(itemid="A", shopid="3", userid="2") == {
        "items": [
            {"itemid": "D", "shopid": "3", "degree": 2, "source": "item"},
            {"itemid": "B", "shopid": "3", "degree": 1, "source": "item"},
            {"itemid": "A", "shopid": "3", "degree": 2, "source": "user"},
        ],
        "degraded": [],
    }
    for query in ({"itemid": "C", "shopid": "3"}, {"itemid": "A", "shopid": "4"}, {"userid": "9"}):
        assert server.recommend(**query) == {"items": [], "degraded": []}


def _check_answers(server, expected, log):
    rng = random.Random(0)
    for click in log:
        item, user = {"itemid": click.item, "shopid": click.shop}, {"userid": rng.choice(log).user}
        options = {"min_degree": rng.choice([1, 2, 5]), "limit": rng.choice([1, 7, 50, 999])}
        for query in (item, user, item | user, item | user | options):
            assert server.recommend(**query) == expected.recommend(**query)


@settings(max_examples=20)
@given(awkward_logs)
def test_awkward_logs_equal_brute_force(server, serve_log, log):
    _check_answers(server, serve_log(log), log)


def test_long_lists_equal_brute_force(server, serve_log):
    log = dense_log(seed=4)
    _check_answers(server, serve_log(log), log[:150])


def test_shopid_may_be_left_out_only_without_shops(server, serve_log):
    serve_log([click._replace(shop="0") for click in WORKED_EXAMPLE])
    assert len(server.recommend(itemid="A")["items"]) == 2
    serve_log(WORKED_EXAMPLE)
    status, reply = server.ask(itemid="A", userid="1")
    assert (status, reply["error"]["code"]) == (400, "invalid_argument")
    assert "shopid" in reply["error"]["message"]


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("", "itemid"),
        ("shopid=3&userid=", "itemid"),
        ("userid=1&limit=0", "limit"),
        ("userid=1&limit=ten", "limit"),
        ("userid=1&min_degree=-1", "min_degree"),
        ("userid=1&min_degree=" + "9" * 5000, "min_degree"),
        ("userid=1&userid=2", "userid"),
        ("userid=%ff", "userid"),
        ("userid=" + "x" * 129, "userid"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_parameter_is_named(server, query, named):
    status, reply = server.get(f"/api/v1/recommend?{query}")
    assert (status, reply["error"]["code"]) == (400, "invalid_argument")
    assert named in reply["error"]["message"]


def test_wrong_routes_and_methods_get_the_same_error_shape(server):
    status, reply = server.get("/nowhere")
    assert (status, reply["error"]["code"]) == (404, "not_found")
    response, body = server.request("/api/v1/recommend", "PUT")
    assert (response.status, b"method_not_allowed" in body) == (405, True)


def test_every_route_in_the_openapi_document_answers(server, serve_log):
    serve_log(WORKED_EXAMPLE)
    paths = (document := server.get("/openapi.json")[1])["paths"]
    assert paths.pop("/api/v1/items").keys() == {"put"}
    of_sales = {path for path in paths if re.match("/api/v1/(shops|categories|items)", path)}
    of_admins = {path for path in paths if re.match("/(admin|console)/", path)}
    assert paths.pop("/api/v1/events").keys() == paths.pop("/api/v1/rank").keys() == {"post"}
    assert paths.pop("/api/v1/page").keys() == {"get", "post"}
    assert paths.pop("/api/v1/experiments/{name}")
    assert "no experiment 'x'" in server.get("/api/v1/experiments/x")[1]["error"]["message"]
    others = set(paths) - of_sales - of_admins - (of_contacts := {"/q2", "/api/v1/contacts"})
    assert others > {"/api/v1/recommend", "/healthz", "/readyz", "/metrics", "/openapi.json"}
    for path in of_admins - {"/console/{file}"}:
        allowed = set(server.request(path, "PATCH")[0].getheader("Allow").lower().split(", "))
        assert allowed - {"head", "options"} == paths[path].keys()
    for reference in re.findall(r"'#/components/(\w+)/(\w+)'", str(document)):
        assert reference[1] in document["components"][reference[0]]
    targets = others - {"/", "/api/v1/recommend"} | {"/api/v1/recommend?userid=1"}
    assert {server.request(target)[0].status for target in targets} == {200}
    assert [server.get(path)[1]["error"]["code"] for path in of_sales] == ["not_built"] * 4
    for path in of_contacts:
        reply = server.get(f"{path}?user_id=1&type=both&phrase=a&hashtag=b")[1]
        assert reply["error"]["code"] == "not_built"
    assert of_contacts <= paths.keys()


def test_metrics_cover_every_process(server, serve_log):
    serve_log(WORKED_EXAMPLE)
    text = server.request("/metrics")[1].decode()
    assert 'tinyrec_http_request_seconds_count{route="/api/v1/recommend",status="200"}' in text
    assert 'tinyrec_cache_lookups_total{result="miss",service="recall_user"}' in text


@pytest.mark.parametrize(("origin", "allowed"), [("https://shop.example", True), ("null", False)])
def test_only_allowed_origins_may_read(server, origin, allowed):
    response, _ = server.request("/api/v1/recommend", headers={"Origin": origin})
    assert response.getheader("Access-Control-Allow-Origin") == (origin if allowed else None)
