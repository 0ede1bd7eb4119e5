"""What only the Python client has: threads, forks, TLS, Python's values and its package."""

import ast
import pickle
import socket
import ssl
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import msgspec
import pytest
from tinyrec_client import Batching, Client, TinyrecError, types

from tests.clients.faulty_proxy import HANG_UP, FaultyProxy
from tests.clients.shop import ITEMS, KEY, unique
from tests.processes import ENVIRONMENT
from tests.slow import on_release

PACKAGE = Path(__file__).parents[2] / "clients/python"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done


def test_threads_share_a_client(proxy, shop):
    slot = unique("threads")

    def work(item):
        client.track({"type": "impression", "slot": slot})
        return client.rank([item])["items"][0]["itemid"]

    with Client(proxy.url, KEY, timeout=30, batching=Batching(size=7)) as client:
        with ThreadPoolExecutor(8) as threads:
            assert list(threads.map(work, ITEMS)) == ITEMS
        client.flush(30)
    assert len({request.port for request in proxy.requests}) <= 8 + 1
    assert shop.counted(slot)["impressions"] == len(ITEMS)


def test_a_fork_sends_only_its_own_events_and_both_flush_as_they_exit(proxy):
    program = f"""
        import os
        from tinyrec_client import Batching, Client
        client = Client("{proxy.url}", "{KEY}", batching=Batching(interval=600))
        client.categories()
        client.track({{"type": "view", "id": "parent"}})
        if os.fork():
            os.wait()
        else:
            client.track({{"type": "view", "id": "child"}})
        client.categories()
    """
    run(sys.executable, "-c", textwrap.dedent(program), cwd=PACKAGE)
    first, child, child_events, parent, parent_events = proxy.requests
    assert first.port == parent.port != child.port
    assert [event["id"] for event in child_events.json + parent_events.json] == ["child", "parent"]


def test_a_connection_that_ended_while_idle_costs_no_retry(proxy):
    proxy.faults.append(HANG_UP)
    with Client(proxy.url, KEY, retries=0) as client:
        first = client.categories()
        assert proxy.hung_up.wait(30)
        assert client.categories() == first


def test_the_timeout_covers_looking_up_the_name(shop, monkeypatch):
    answered = threading.Event()

    def hang(*_):
        answered.wait(30)
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", hang)
    started = time.monotonic()
    with Client(shop.url, timeout=0.05) as client, pytest.raises(TinyrecError, match="timeout"):
        client.recommend()
    answered.set()
    assert time.monotonic() - started < 10


@pytest.mark.servers
def test_tls_is_verified_and_its_connections_are_reused(shop, tmp_path):
    certificate = tmp_path / "both.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = "-addext subjectAltName=IP:127.0.0.1 -keyout - -out -"
    certificate.write_text(run("openssl", *request.split(), *names.split()).stdout)
    served = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    served.load_cert_chain(certificate)
    with FaultyProxy(shop.address, served) as proxy:
        with pytest.raises(TinyrecError, match="CERTIFICATE_VERIFY_FAILED"):
            Client(proxy.url, KEY, retries=0).categories()
        trusting = ssl.create_default_context(cafile=certificate)
        with Client(proxy.url, KEY, ssl_context=trusting) as client:
            assert client.categories() == client.categories()
    assert [request.port for request in proxy.requests] == [proxy.requests[0].port] * 2


def test_decimals_and_times_arrive_exactly(shop):
    userid, when = unique("u"), datetime(2024, 5, 6, 7, 8, 9, 250_000, UTC)
    order = {"type": "order", "order_id": userid, "userid": userid, "itemid": "mug", "time": when}
    with Client(shop.url, KEY) as client:
        client.send_events([order | {"amount": Decimal("99999999999.000001")}])
        with pytest.raises(ValueError, match="needs a time zone"):
            client.track(order | {"time": when.replace(tzinfo=None)})
        with pytest.raises(ValueError, match="not JSON compliant"):
            client.put_items([{"item": "mug", "price": float("nan")}])
    (event,) = shop.events_of(userid)
    assert (event["time"], event["items"][0]["amount"]) == (when.timestamp(), "99999999999.000001")
    assert "id" not in order


def test_replies_have_their_types(shop):
    with Client(shop.url, KEY, timeout=30) as client:
        replies = {
            types.PageReply: client.page(["home", "missing"], userid="u1", explain=True),
            types.Traces: client.show_person("u1"),
            types.Forgotten: client.forget_person("nobody"),
            types.LiveResults: client.experiment_results("aa"),
        }
    for kind, reply in replies.items():
        assert msgspec.convert(reply, kind) == reply


def test_a_loss_is_logged_by_default_and_a_failing_handler_stops_nothing(shop, caplog):
    slot = unique("after")
    for batching in (Batching(), Batching(on_lost=lambda *_: 1 / 0)):
        with Client(shop.url, KEY, batching=batching) as client:
            client.track({"type": "click"})
            client.track({"type": "impression", "slot": slot})
            client.flush(30)
    lost, failed = caplog.messages
    assert "click has no items" in lost
    assert "on_lost failed" in failed
    assert shop.counted(slot)["impressions"] == 2


def test_a_client_shows_no_key_and_an_error_crosses_processes():
    assert repr(Client("http://127.0.0.1:8080", KEY)) == "Client('http://127.0.0.1:8080')"
    error = pickle.loads(pickle.dumps(TinyrecError("rate_limited", "wait", 429, 3)))
    assert (str(error), error.retry_after) == ("429 rate_limited: wait", 3)


@pytest.mark.servers
@pytest.mark.parametrize("version", ["", on_release("3.10")])
def test_it_installs_alone_and_runs_the_manuals_example(shop, tmp_path, version):
    base, python = sys.executable, tmp_path / "env/bin/python"
    if version:
        channel = ("--override-channels", "-c", "conda-forge")
        run("micromamba", "create", "-yq", "-p", tmp_path / "base", *channel, f"python={version}")
        base = tmp_path / "base/bin/python"
    run(base, "-m", "venv", "--without-pip", tmp_path / "env")
    run(sys.executable, "-m", "pip", "--python", python, "install", PACKAGE)
    (packages,) = tmp_path.glob("env/lib/python3.1[0-9]/site-packages")
    installed = {path.name.partition("-")[0] for path in packages.glob("*.dist-info")}
    assert installed == {"tinyrec_client", *(["typing_extensions"] if version else [])}
    assert (packages / "tinyrec_client/py.typed").exists()

    (example,) = shop.manual_examples("python")
    environment = ENVIRONMENT | {"TINYREC_SERVER_KEY": KEY}
    done = run(python, "-I", "-Werror", "-c", example, cwd=tmp_path, env=environment)
    product, cart, _ = map(ast.literal_eval, done.stdout.splitlines())
    assert (len({*product, *cart}), done.stderr) == (8, "")
    assert {event["type"] for event in shop.events_of("17")} >= {"impression", "order"}
