"""Who gets into the console and the admin routes, over real sockets."""

import json
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from serving.admin import Admin
from tests.processes import serving

TOKEN = "a-token-that-is-long-enough"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
HIDE = {"add": [{"kind": "hide", "itemid": "7"}]}


@pytest.fixture(scope="module")
def open_mixer(tmp_path_factory):
    options = ("mixer", "--allow-origin=*", "--allow-host=rec.shop.example")
    with serving(tmp_path_factory.mktemp("open"), *options) as server:
        yield server


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    options = ("mixer", "--api-key=key", "--allow-host=rec.shop.example", "--log-requests")
    folder, settings = tmp_path_factory.mktemp("guarded"), {"TINYREC_ADMIN_TOKEN": TOKEN}
    with serving(folder, *options, env=settings) as server:
        yield server


@pytest.fixture(params=["open_mixer", "guarded"])
def mixer(request):
    return request.getfixturevalue(request.param)


def _private_routes(server):
    paths = server.get("/openapi.json")[1]["paths"]
    routes = [(method.upper(), path) for path in paths for method in paths[path]]
    found = [(method, path) for method, path in routes if path == "/" or path.startswith("/admin/")]
    assert len(found) > 10
    return found


def _statuses(server, routes, headers):
    return {server.request(path, method, headers)[0].status for method, path in routes}


@pytest.mark.parametrize(
    "headers",
    [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer key"}, {"X-API-Key": "key"}],
)
def test_with_a_token_set_every_admin_route_needs_it(guarded, headers):
    routes = _private_routes(guarded)
    assert _statuses(guarded, routes, headers) == {401}
    assert _statuses(guarded, routes, BEARER).isdisjoint({401, 403, 405, 500})
    assert TOKEN not in guarded.output


@pytest.mark.parametrize(
    "host", ["other.example", "localhost.other.example", "127.0.0.1.example:80"]
)
def test_an_unknown_host_is_refused_whoever_asks(mixer, host):
    routes = [*_private_routes(mixer), ("POST", "/console/session")]
    assert _statuses(mixer, routes, BEARER | {"Host": host}) == {403}
    assert mixer.request("/api/v1/recommend", headers=BEARER | {"Host": host})[0].status == 400


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://shop.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "http://["},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_site_can_neither_write_nor_read(mixer, headers):
    writes = [route for route in _private_routes(mixer) if route[0] != "GET"]
    assert _statuses(mixer, writes, BEARER | headers) == {403}
    for method in ("GET", "OPTIONS"):
        response, _ = mixer.request("/admin/v1/rules", method, BEARER | headers)
        assert response.getheader("Access-Control-Allow-Origin") is None
    own = {"Origin": f"http://{mixer.address}", "Sec-Fetch-Site": "same-origin"}
    assert mixer.send("POST", "/admin/v1/rules", HIDE, BEARER | own)[0] == 200


@pytest.mark.parametrize(
    ("headers", "without_token"),
    [
        ({"Host": "LocalHost:1234"}, 200),
        ({"Host": "[::1]:8080"}, 200),
        ({"Host": "192.0.2.1"}, 401),
        ({"Host": "Rec.Shop.Example"}, 401),
        ({"X-Forwarded-For": "192.0.2.1"}, 401),
    ],
)
def test_what_may_have_come_through_a_proxy_needs_a_token(
    open_mixer, guarded, headers, without_token
):
    assert open_mixer.request("/admin/v1/slots", headers=headers)[0].status == without_token
    assert guarded.request("/admin/v1/slots", headers=BEARER | headers)[0].status == 200


def test_signing_in_gives_a_cookie_that_also_stands_for_an_api_key(guarded):
    assert guarded.send("POST", "/console/session", {"token": "wrong"})[0] == 401
    body = json.dumps({"token": TOKEN}).encode()
    given = guarded.request("/console/session", "POST", body=body)[0].getheader("Set-Cookie")
    assert ("HttpOnly" in given, TOKEN in given) == (True, False)
    cookie = {"Cookie": f"other=1; {given.partition(';')[0]}"}
    assert guarded.request("/", headers=cookie)[0].status == 200
    assert guarded.request("/api/v1/recommend", headers=cookie)[0].status == 400
    assert guarded.request("/api/v1/recommend")[0].status == 401


def test_a_cookie_ends_in_time_and_with_its_token(monkeypatch):
    cookie = Admin(TOKEN).cookie(60, {}).partition(";")[0]
    assert Admin(TOKEN).is_signed_in({"Cookie": cookie})
    assert not Admin(TOKEN).is_signed_in({"Cookie": cookie.replace("=1", "=2")})
    assert not Admin("another").is_signed_in({"Cookie": cookie})
    assert not Admin().is_signed_in({"Cookie": Admin().cookie(60, {})})
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert not Admin(TOKEN).is_signed_in({"Cookie": cookie})


def test_only_an_admin_may_announce_a_large_body(guarded):
    def status(megabytes, headers):
        length = {"Content-Length": str(megabytes << 20)}
        return guarded.request("/admin/v1/lists/a", "PUT", headers | length)[0].status

    assert (status(1, {}), status(65, BEARER)) == (401, 413)


def test_a_token_file_is_made_once_for_its_owner_alone(tmp_path):
    tokens = []
    for _ in range(2):
        with serving(tmp_path, "mixer", "--admin-token-file=keys/token") as server:
            tokens.append(token := (tmp_path / "keys/token").read_text().strip())
            assert server.request("/")[0].status == 401
            assert (
                server.request("/", headers={"Authorization": f"Bearer {token}"})[0].status == 200
            )
            assert token not in server.output
    assert (len(set(tokens)), len(token)) == (1, 48)
    assert stat.S_IMODE((tmp_path / "keys/token").stat().st_mode) == 0o600


def is_closed_without_a_token(folder, *options):
    with serving(folder, "mixer", *options) as server:
        server.address = server.address.replace("0.0.0.0", "127.0.0.1")
        for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": "Bearer key"}):
            assert _statuses(server, _private_routes(server), headers) == {401}
        assert server.send("POST", "/console/session", {"token": ""})[0] == 401
        assert server.get("/healthz")[0] == 200
        return "The console is closed" in server.output


def test_api_keys_close_the_console(tmp_path):
    assert is_closed_without_a_token(tmp_path, "--api-key=key")


@pytest.mark.servers
def test_listening_beyond_loopback_closes_the_console(tmp_path):
    """In a network of its own, where nobody else can connect."""
    check = f"assert test.is_closed_without_a_token({str(tmp_path)!r}, '--host=0.0.0.0')"
    inside = 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$0" -c "$1"'
    isolated = ["unshare", "--net", "--map-root-user", "sh", "-c", inside, sys.executable]
    subprocess.run(
        [*isolated, f"import {__name__} as test; {check}"],
        cwd=Path(__file__).parents[2],
        check=True,
    )
