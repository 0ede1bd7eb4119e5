"""Who gets into the console and the admin routes, over real sockets."""

import json
import stat
import time
from urllib.parse import urlsplit

import pytest

from tests.processes import serving
from tinyrec.serving.access import Access, Role, WrongGuesses
from tinyrec.serving.admin import Admin, SignInCode
from tinyrec_app.servers.api import ROUTES

TOKEN = "a-token-that-is-far-too-long-to-be-guessed"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
HIDE = {"add": [{"kind": "hide", "itemid": "7"}]}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    options = ("mixer", "--api-key=key", "--allow-origin=*", "--allow-host=rec.shop.example")
    folder, settings = tmp_path_factory.mktemp("guarded"), {"TINYREC_ADMIN_TOKEN": TOKEN}
    with serving(folder, *options, "--log-requests", env=settings) as server:
        yield server


def _private_routes():
    found = [(r.method, r.path) for r in ROUTES if r.path == "/" or r.path.startswith("/admin/")]
    assert len(found) > 10
    return found


def _statuses(server, routes, headers):
    return {server.request(path, method, headers)[0].status for method, path in routes}


@pytest.mark.parametrize(
    "headers",
    [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer key"}, {"X-API-Key": "key"}],
)
def test_with_a_token_set_every_admin_route_needs_it(guarded, headers):
    routes = _private_routes()
    assert _statuses(guarded, routes, headers) == {401}
    assert _statuses(guarded, routes, BEARER).isdisjoint({401, 403, 405, 500})
    assert TOKEN not in guarded.output


@pytest.mark.parametrize(
    "host", ["other.example", "localhost.other.example", "127.0.0.1.example:80"]
)
def test_an_unknown_host_is_refused_whoever_asks(guarded, host):
    routes = [*_private_routes(), ("POST", "/console/session")]
    assert _statuses(guarded, routes, BEARER | {"Host": host}) == {403}
    assert guarded.request("/api/v1/recommend", headers=BEARER | {"Host": host})[0].status == 400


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
def test_another_site_can_neither_write_nor_read(guarded, headers):
    writes = [route for route in _private_routes() if route[0] != "GET"]
    assert _statuses(guarded, writes, BEARER | headers) == {403}
    for method in ("GET", "OPTIONS"):
        response, _ = guarded.request("/admin/v1/rules", method, BEARER | headers)
        assert response.getheader("Access-Control-Allow-Origin") is None
    own = {"Origin": f"http://{guarded.address}", "Sec-Fetch-Site": "same-origin"}
    assert guarded.send("POST", "/admin/v1/rules", HIDE, BEARER | own)[0] == 200


@pytest.mark.parametrize("host", ["LocalHost:1234", "[::1]:8080", "192.0.2.1", "Rec.Shop.Example"])
def test_an_address_or_an_allowed_name_is_a_known_host(guarded, host):
    assert guarded.request("/admin/v1/slots", headers=BEARER | {"Host": host})[0].status == 200


def test_a_server_with_no_settings_makes_a_token_and_prints_a_link_that_signs_in(tmp_path):
    """A plain `proxy_pass` sends just what a caller on this machine does."""
    with serving(tmp_path, "mixer") as server:
        assert _statuses(server.stranger, routes := _private_routes(), {}) == {401}
        assert (tmp_path / "tinyrec-data/admin-token").read_text().strip() == server.admin_token
        assert server.admin_token not in server.output
        wrong, _ = server.request("/?code=wrong")
        assert (wrong.status, wrong.getheader("Set-Cookie")) == (303, None)
        opened, _ = server.request(f"/?{urlsplit(server.sign_in_link).query}")
        assert (opened.status, opened.getheader("Location")) == (303, "./")
        cookie = {"Cookie": opened.getheader("Set-Cookie").partition(";")[0]}
        assert 401 not in _statuses(server.stranger, routes, cookie)


def test_a_log_for_programs_holds_no_link(tmp_path):
    with serving(tmp_path, "mixer", "--log-format=json") as server:
        assert ("code=" in server.output, "tinyrec-data/admin-token" in server.output) == (
            False,
            True,
        )


def test_a_link_ends():
    codes = SignInCode(ends=time.time() + 60), SignInCode(ends=time.time() - 1)
    assert [code.accepts(code.text) for code in codes] == [True, False]


def test_a_server_that_cannot_keep_its_token_still_serves(tmp_path):
    (tmp_path / "tinyrec-data").touch()
    with serving(tmp_path, "mixer") as server:
        assert "Give --admin-token-file" in server.output
        assert (server.get("/healthz")[0], server.get("/admin/v1/slots")[0]) == (200, 401)


@pytest.mark.parametrize(("token", "right_one_gets"), [("short", 429), (TOKEN, 200)])
def test_guessing_is_slowed_down_and_locks_nobody_out_of_a_long_token(
    tmp_path, token, right_one_gets
):
    def by_form(guess):
        return server.request("/console/session", "POST", {}, json.dumps({"token": guess}))[0]

    def by_header(guess, path="/admin/v1/slots", **more):
        return server.request(path, headers={"Authorization": f"Bearer {guess}", **more})[0]

    with serving(tmp_path, "mixer", env={"TINYREC_ADMIN_TOKEN": token}) as server:
        assert {by_header("the same old one").status for _ in range(30)} == {401}
        assert [by_form(f"guess {n}").status for n in range(40)][::39] == [401, 429]
        for last in by_form("another"), by_header("a"), by_header("b", "/api/v1/reports"):
            assert (last.status, int(last.getheader("Retry-After")) > 0) == (429, True)
        assert {by_form(token).status, by_header(token).status} == {right_one_gets}
        assert by_header(token, **{"X-Forwarded-For": "192.0.2.7"}).status == 200


def test_many_addresses_share_a_limit_on_guesses_and_it_comes_back():
    now = [0.0]
    guesses = WrongGuesses(lambda: now[0])
    for number in range(101):
        assert not guesses.seconds_to_wait(f"address {number}")
        guesses.count(f"address {number}", str(number))
    assert guesses.seconds_to_wait("another") == 1
    now[0] = 1
    assert not guesses.seconds_to_wait("another")


def test_a_forged_cookie_is_a_guess_too():
    def role(token):
        return access.role_of({"Cookie": Admin(token).cookie(60, {})}, "192.0.2.1")

    access = Access(Admin("short"))
    assert role("short") is Role.ADMIN
    assert {role(f"guess {number}") for number in range(20)} | {role("short")} == {Role.PAGE}


def test_signing_in_gives_a_cookie_that_also_stands_for_an_api_key(guarded):
    assert guarded.send("POST", "/console/session", {"token": "wrong"})[0] == 401
    body = json.dumps({"token": TOKEN}).encode()
    given = guarded.request("/console/session", "POST", body=body)[0].getheader("Set-Cookie")
    assert ("HttpOnly" in given, TOKEN in given) == (True, False)
    cookie = {"Cookie": f"other=1; {given.partition(';')[0]}"}
    assert guarded.request("/", headers=cookie)[0].status == 200
    assert guarded.request("/api/v1/recommend", headers=cookie)[0].status == 400
    assert guarded.request("/api/v1/recommend")[0].status == 401
    from_a_page = cookie | {"Origin": "https://shop.example"}
    assert guarded.request("/api/v1/reports", headers=from_a_page)[0].status == 401


def test_a_cookie_ends_in_time_and_with_its_token(monkeypatch):
    cookie = Admin(TOKEN).cookie(60, {}).partition(";")[0]
    assert Admin(TOKEN).is_session(cookie)
    assert not Admin(TOKEN).is_session(cookie.replace("=1", "=2"))
    assert not Admin("another").is_session(cookie)
    assert not Admin().is_session(Admin().cookie(60, {}).partition(";")[0])
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert not Admin(TOKEN).is_session(cookie)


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
