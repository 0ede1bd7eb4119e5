"""Redis with TLS, for the client that writes and the one on the event loop."""

import asyncio
import json
import shutil

import psutil
import pytest
import redis

from tests import daemons
from tests.secured_daemons import SecuredRedis
from tinyrec.storage.redis_clients import check_url, connect, connect_async

OWN = "ssl_cert={pems}/shop.pem&ssl_key={pems}/shop.key"


@pytest.fixture(scope="module")
def server():
    with daemons.running(SecuredRedis) as daemon:
        yield daemon


def ping(url, seconds=10):
    with connect(url, seconds) as client:
        return client.ping()


def ping_on_loop(url, seconds=10):
    async def ask():
        open_files = psutil.Process().num_fds
        before = open_files()
        try:
            async with connect_async(url, seconds) as client:
                return await client.ping()
        finally:
            # A failed connection closes in the background, which needs the loop.
            async with asyncio.timeout(10):
                while open_files() > before:
                    await asyncio.sleep(0.005)

    return asyncio.run(ask())


def assert_accepted(url):
    check_url(url)
    assert ping(url)
    assert ping_on_loop(url)


def assert_refused(url, cause, seconds=10):
    check_url(url)
    with pytest.raises(redis.RedisError, match=cause) as named:
        ping(url, seconds)
    with pytest.raises(redis.RedisError) as other:
        ping_on_loop(url, seconds)
    assert "s3cr" not in f"{named.value} {other.value}"


@pytest.mark.servers
def test_a_private_ca_is_trusted(server):
    assert_accepted(server.address("rediss://{login}@{tls}?{ca}"))


@pytest.mark.servers
@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("rediss://{login}@{tls}", "certificate is not trusted"),
        ("rediss://{login}@{tls}?ssl_ca={pems}/unrelated.pem", "certificate is not trusted"),
        ("rediss://:s3cret@{tls}?{ca}", "invalid username-password pair"),
        ("redis://:s3cret@{plain}", "invalid username-password pair"),
        ("redis://{login}@{tls}", "use rediss://"),
        ("rediss://{login}@{tls}?ssl_ca=", "ssl_ca names no file"),
        ("rediss://{login}@{tls}?ssl_ca={pems}/ca.key", "ssl_ca must be .* in PEM form"),
        (
            "rediss://{login}@{tls}?{ca}&ssl_cert={pems}/shop.pem&ssl_key={pems}/locked.key",
            "with no passphrase",
        ),
    ],
)
def test_a_refusal_names_its_cause(server, url, cause):
    assert_refused(server.address(url), cause)


@pytest.mark.servers
def test_tls_to_a_plain_port_is_named(server):
    assert_refused(server.address("rediss://{login}@{plain}?{ca}"), "not answer in TLS", 0.5)


@pytest.mark.servers
def test_the_systems_cas_count_only_without_ssl_ca_and_the_name_always_does(server, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.home / "ca.pem"))
    # A context is kept for each set of options, and this one has not been used yet.
    url = server.address("rediss://{login}@{tls}?ssl_ciphers=HIGH")
    assert_accepted(url)
    assert_refused(f"{url}&ssl_ca={server.home}/unrelated.pem", "not trusted")
    for trusting in url, f"{url}&ssl_ca={server.home}/ca.pem":
        assert_refused(trusting.replace("127.0.0.1", "localhost"), "for another host")


@pytest.mark.servers
def test_a_client_certificate_is_sent_and_may_be_renewed(server, tmp_path):
    def install(name):
        for ending in "pem", "key":
            shutil.copy(server.home / f"{name}.{ending}", tmp_path / f"shop.{ending}")

    url = server.address("rediss://{login}@{tls}?{ca}")
    with_own = f"{url}&{OWN.format(pems=tmp_path)}"
    server.call("CONFIG", "SET", "tls-auth-clients", "yes")
    try:
        assert_refused(url, "client certificate")
        install("unrelated")
        assert_refused(with_own, "client certificate")
        install("shop")
        assert_accepted(with_own)
    finally:
        server.call("CONFIG", "SET", "tls-auth-clients", "no")


@pytest.mark.servers
@pytest.mark.release
def test_doctor_names_the_cause(server, tinyrec):
    settings = {"TINYREC_REDIS": server.address("rediss://{login}@{tls}")}
    shown = tinyrec("doctor", "--json", env=settings).stdout
    [found] = [check for check in json.loads(shown)["checks"] if check["subject"] == "redis"]
    assert "certificate is not trusted" in found["message"]
    assert "s3cr" not in shown


@pytest.mark.parametrize(
    "url",
    [
        "rediss://:12/secret@host",
        "rediss://:12?secret@host",
        "rediss://:12#secret@host",
        "redis://:secret@host?ssl_ca=ca.pem",
        "redis://:secret@host?ssl_ca=",
    ],
)
def test_a_url_that_would_give_its_password_away_is_refused(url):
    with pytest.raises(ValueError, match="expected") as refusal:
        check_url(url)
    assert "secret" not in str(refusal.value)
