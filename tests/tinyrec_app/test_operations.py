"""What an operator sets and reads: keys, limits, logs and metrics."""

import json
import socket
from contextlib import ExitStack

import pytest

from tests.jobs import build_into
from tests.logs import WORKED_EXAMPLE, write_tracking_log
from tests.processes import SERVE_ANEW, TINYREC, Client, eventually, free_port, serving

TARGET = "/api/v1/recommend?itemid=A&shopid=3&userid=1"
KEY = {"X-API-Key": "first-secret"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operations")
    log = write_tracking_log(folder / "log", WORKED_EXAMPLE)
    build_into(f"sqlite:///{folder}/tinyrec-data/store.db", log)
    return folder


@pytest.fixture(scope="module")
def server(folder):
    options = ("--log-format=json", "--log-requests", "--deadline=20", "--allow-origin=*")
    keys = {"TINYREC_API_KEY": "first-secret,second-secret"}
    with serving(folder, *options, command=SERVE_ANEW, env=keys) as up:
        yield up
        assert "secret" not in up.output


def connect(server):
    host, _, port = server.address.rpartition(":")
    return socket.create_connection((host, port), timeout=30)


def exchange(server, sent):
    """All that the server says until it closes the connection."""
    with connect(server) as line, line.makefile("rb") as replies:
        line.sendall(sent)
        return replies.read()


def logged(server):
    return [json.loads(line) for line in server.output.splitlines()]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer first-secre"}, 401),
        ({"Authorization": "Basic first-secret"}, 401),
        ({"X-API-Key": "s\xe9cret"}, 401),
        ({"Authorization": "bearer  second-secret"}, 200),
        (KEY, 200),
    ],
)
def test_the_api_needs_one_of_the_keys(server, headers, status):
    response, body = server.request(TARGET, headers=headers)
    assert response.status == status
    if status == 401:
        assert json.loads(body)["error"]["code"] == "unauthenticated"
        assert response.getheader("WWW-Authenticate") == "Bearer"


def test_status_routes_and_preflights_need_no_key(server):
    for path in ("/healthz", "/readyz", "/metrics", "/openapi.json"):
        assert server.request(path)[0].status == 200
    response, _ = server.request(TARGET, "OPTIONS")
    assert response.status == 204
    assert "Authorization" in response.getheader("Access-Control-Allow-Headers")


def test_a_key_in_the_wrong_place_reaches_no_log(server, tinyrec):
    server.request("/first-secret?key=first-secret")
    assert b" 400 " in exchange(server, b"GET / HTTP/1.1\r\nX-API-Key: first-secret\0\r\n\r\n")
    assert "secret" not in server.output
    assert "secret" not in tinyrec("serve", "--api-key=a secret", status=2).stderr


@pytest.mark.parametrize("given", ["trace-1", None, 'no "spaces"', "x" * 129])
def test_a_request_id_is_in_the_reply_and_in_every_service_s_log(server, given):
    response, _ = server.request(TARGET, headers=KEY | ({"X-Request-Id": given} if given else {}))
    request_id = response.getheader("X-Request-Id")
    assert request_id == given if given == "trace-1" else len(request_id) == 16
    services = [
        line["service"]
        for line in logged(server)
        if request_id in line.get("request_ids", [line.get("request_id")])
    ]
    assert sorted(services) == ["mixer", "recall_item", "recall_user"]


def test_by_default_only_failures_are_logged_and_only_a_few(folder):
    options = "mixer", "--recall-item=127.0.0.1:1", "--log-format=json"
    with serving(folder, *options, command=SERVE_ANEW) as mixer:
        mixer.get("/healthz")
        for _ in range(200):
            mixer.ask(itemid="A")
        lines = [line for line in logged(mixer) if "request_id" in line]
    assert 10 <= len(lines) < 200
    assert {(line["level"], line["status"]) for line in lines} == {("warning", 503)}


@pytest.mark.parametrize(
    ("request_text", "status", "code"),
    [
        (f"GET /healthz?{'x' * 65_536} HTTP/1.0\r\n\r\n", 414, "url_too_long"),
        (f"GET /healthz?{'x=1&' * 1000}x HTTP/1.0\r\n\r\n", 400, "invalid_argument"),
        ("POST /healthz HTTP/1.1\r\nContent-Length: 65537\r\n\r\n", 413, "body_too_large"),
        (f"GET /healthz HTTP/1.1\r\nContent-Length: {'9' * 5000}\r\n\r\n", 413, "body_too_large"),
    ],
    ids=["url", "parameters", "body", "length"],
)
def test_past_a_limit_the_limit_is_named(server, request_text, status, code):
    head, _, body = exchange(server, request_text.encode()).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 %d " % status)
    assert json.loads(body.partition(b"HTTP/")[0])["error"]["code"] == code
    assert b" may have " in body


def test_requests_follow_one_another_on_a_connection(server):
    replies = exchange(
        server,
        b"HEAD /healthz HTTP/1.1\r\nHost: a\r\n\r\n"
        b"GET /healthz HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nhi"
        b"GET /healthz HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n"
        b"GET /healthz HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n",
    ).split(b"HTTP/1.1 200 OK\r\n")[1:]
    assert [reply.endswith(b'"alive"}') for reply in replies] == [False, True, True, True]
    assert [b"keep-alive" in reply for reply in replies] == [False, False, True, False]
    assert all(b"Content-Length: 18\r\n" in reply for reply in replies)


def test_connections_past_the_limit_on_files_are_turned_away(folder):
    limited = ("sh", "-c", 'ulimit -n 210 && exec "$@"', "-", *TINYREC, "serve")
    with serving(folder, "mixer", "--recall-item=127.0.0.1:1", command=limited) as mixer:
        with ExitStack() as held:
            for _ in range(10):
                held.enter_context(connect(mixer))
            assert exchange(mixer, b"").startswith(b"HTTP/1.1 503 ")
        eventually(lambda: mixer.request("/healthz")[0].status == 200)


def test_workers_share_a_pool_of_connections_whichever_wakes_first(folder):
    def clients_of(worker):
        return sum(c.status == "ESTABLISHED" for c in worker.net_connections())

    with serving(folder, "mixer", "--recall-item=127.0.0.1:1", "--workers=2") as mixer:
        quick, slow = mixer.children("mixer")
        slow.suspend()
        with ExitStack() as held:
            for _ in range(100):
                held.enter_context(connect(mixer))
            eventually(lambda: clients_of(quick) >= 20)
            slow.resume()
            eventually(lambda: clients_of(slow) >= 20)


def test_a_recall_service_run_by_name_has_metrics_and_health(folder):
    port = free_port()
    with serving(folder, "recall_item", "--workers=2", f"--metrics-port={port}"):
        status = Client(f"127.0.0.1:{port}")
        assert status.get("/readyz")[0] == 200
        eventually(lambda: b"age_seconds{" in status.request("/metrics")[1])
        assert 0 < status.metric("tinyrec_generation_age_seconds", service="recall_item") < 3600
