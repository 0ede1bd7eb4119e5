"""The OpenAPI document, against the standard and against what a real server takes and sends."""

import json
import time

import jsonschema
import msgspec
import openapi_spec_validator
import pytest

from tests.processes import eventually, serving
from tests.tinyrec.rules.shop import CATEGORIES, LOG, NOW, stock
from tinyrec.events.figures import COUNTS, RATES
from tinyrec.events.reports import GROUPS
from tinyrec.serving.access import Role
from tinyrec_app.servers.api import ROUTES, document

DOCUMENT = json.loads(msgspec.json.encode(document()))
CLICK = LOG[0]
ASKED = f"itemid={CLICK.item}&shopid={CLICK.shop}&userid={CLICK.user}"
VARIANTS = [{"name": "control"}, {"name": "filled", "options": {"fill": True}}]
PIN = {"kind": "pin", "itemid": "7", "shopid": "3", "beside": None}
EVENTS = [
    [{"type": "view"}],
    {"type": "View", "time": time.strftime("%FT%TZ", time.gmtime()), "userid": 17, "id": None},
    [{"event": "click", "user_id": "a", "product_id": 7, "colour": ["red"]}],
    [{"click": True, "itemid": 7, "shopid": 3, "timestamp": 1000 * int(time.time())}],
    [{"type": "order", "order_id": 5, "items": [{"itemid": 7, "quantity": "2", "amount": 1.5}]}],
    [{"type": "impression", "items": '[{"itemid": 7}]', "slot": "a", "user_token": "0f"}],
]
# In an order in which each succeeds.
CALLS = [
    ("PUT /admin/v1/slots/{name}", "a", "", {"strategy": "degree"}),
    ("POST /admin/v1/experiments", "", "", {"name": "b", "slot": "a", "variants": VARIANTS}),
    ("POST /admin/v1/rules", "", "", {"add": [PIN, {"kind": "cap", "per_shop": 3}]}),
    ("PUT /admin/v1/lists/{name}", "c", "", b"itemid\n8\n1.5e9\n"),
    *(("POST /api/v1/events", "", "", events) for events in EVENTS),
    ("PUT /api/v1/items", "", "", [{"item": CLICK.item, "title": "Mug", "attributes": {"a": 1}}]),
    ("GET /admin/v1/items", "", "q=mug", None),
    *((f"GET /admin/v1/find/{kind}", "", "", None) for kind in ("items", "shops", "people")),
    ("GET /admin/v1/find/categories", "", "", None),
    ("GET /admin/v1/product", "", f"itemid={CLICK.item}", None),
    ("GET /api/v1/recommend", "", "strategy=new&details=true&filter=a=1&boost=2:a=1", None),
    ("GET /api/v1/recommend", "", ASKED, None),
    ("GET /api/v1/recommend", "", f"{ASKED}&slot=a&explain=true&fill=true", None),
    ("POST /api/v1/recommend", "", "", {"slot": "a", "userid": CLICK.user, "offset": 2}),
    ("GET /api/v1/page", "", f"{ASKED}&slot=a&slot=none", None),
    (
        "POST /api/v1/page",
        "",
        "",
        {"userid": CLICK.user, "slots": ["a", {"slot": "a", "key": "b"}]},
    ),
    ("POST /api/v1/rank", "", "", {"items": ["3:7", "3:none"], "slot": "a", "explain": True}),
    ("GET /admin/v1/trace", "", f"{ASKED}&strategy=session", None),
    ("GET /admin/v1/details", "", "item=3:7", None),
    ("GET /api/v1/shops/{shopid}/top", CLICK.shop, "", None),
    ("GET /api/v1/categories/{category}/rank", CATEGORIES[0], "", None),
    ("GET /api/v1/items/{itemid}/sales", CLICK.item, "", None),
    ("GET /admin/v1/sales/{itemid}", CLICK.item, "", None),
    ("GET /api/v1/experiments/{name}", "b", "", None),
    ("GET /admin/v1/generations/{dataset}", "clicks", "", None),
    *(
        (f"GET {route.path}", "", "", None)
        for route in ROUTES
        if route.method == "GET" and not route.parameters and not isinstance(route.reply, dict)
    ),
    *((f"GET {path}", "", "", None) for path in ("/admin/v1/rules", "/admin/v1/top")),
    *((f"GET {path}", "", "", None) for path in ("/api/v1/categories", "/api/v1/reports")),
    ("POST /admin/v1/experiments/{name}/stop", "b", "", {"promote": "filled"}),
    ("DELETE /admin/v1/lists/{name}", "c", "", None),
    ("DELETE /admin/v1/slots/{name}", "a", "", None),
]


def _check(value, described):
    schema = described["content"]["application/json"]["schema"]
    jsonschema.validate(value, {**schema, "components": DOCUMENT["components"]})


def test_the_document_is_valid_openapi():
    openapi_spec_validator.validate(DOCUMENT)


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: f"{route.method} {route.path}")
def test_every_route_says_what_it_does_and_who_may_call_it(route):
    operation = DOCUMENT["paths"][route.path][route.method.lower()]
    assert operation["summary"].endswith(".")
    assert (operation["security"] == [{"admin": []}]) == route.path.startswith("/admin/")
    assert bool(operation["security"]) == route.path.startswith(("/admin/", "/api/", "/q2"))
    assert ({} in operation["security"]) == (route.role is Role.PAGE or route.collects_events)


def test_a_report_s_row_has_every_group_count_and_rate():
    described = DOCUMENT["components"]["schemas"]["ReportRow"]["properties"]
    assert described.keys() == {*GROUPS, *COUNTS, *RATES}


def test_what_the_server_takes_and_sends_fits_the_document(tmp_path):
    stock(tmp_path)
    with serving(tmp_path, "--deadline=20", NOW) as server:
        assert server.get("/openapi.json")[1] == DOCUMENT
        for name, in_path, query, body in CALLS:
            method, path = name.split()
            operation = DOCUMENT["paths"][path][method.lower()]
            if isinstance(body, dict | list):
                _check(body, operation["requestBody"])
                body = json.dumps(body).encode()
            target = (
                path[: path.find("{")] + in_path + path[path.find("}") + 1 :] if in_path else path
            )
            if path == "/api/v1/reports":
                eventually(lambda: server.get("/api/v1/reports")[1]["rows"][0]["views"])
            status, reply = server.send(method, f"{target}?{query}", body)
            assert status < 300, (name, reply)
            _check(reply, operation["responses"][str(status)])
        _check(server.get("/api/v1/recommend")[1], DOCUMENT["components"]["responses"]["Refused"])
