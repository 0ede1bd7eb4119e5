"""`ssl_ca` means one thing to --store, --database and --source, on real servers."""

import subprocess
from contextlib import closing

import pytest

from tests import daemons
from tests.tinyrec.storage.stores.test_contract import publish, value
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.urls import open_store

pytestmark = pytest.mark.servers


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")

    def make(name, *more):
        key = ["-newkey", "rsa:2048", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-out", f"{name}.pem", "-subj", f"/CN={name}"]
        subprocess.run([*command, *more], cwd=folder, check=True, capture_output=True)

    make("ca")
    make("unrelated")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    make("server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    make("client", *signed)
    return folder


@pytest.fixture(scope="module", params=[daemons.MariaDb, daemons.MySql])
def server(request, pems):
    def with_tls(home):
        daemon = request.param(home)
        files = {"ca": "ca.pem", "cert": "server.pem", "key": "server.key"}
        daemon.options = [f"--ssl-{option}={pems / name}" for option, name in files.items()]
        return daemon

    with daemons.running(with_tls) as daemon:
        yield daemon


def read_store(url):
    open_store(url).catalog("things")


def build(url):
    with open_store(url).build_lock("things", lambda: None):
        pass


def read_database(url):
    """As --database and --source do."""
    with closing(Database(parse_url(url))) as database, database.reading():
        pass


def assert_refused(url, cause):
    for use in read_store, build, read_database:
        with pytest.raises((StoreError, DatabaseError, OSError), match=cause):
            use(url)


def test_the_right_ca_is_accepted_and_a_client_certificate_is_sent(server, pems):
    url = f"{server.new_database()}?ssl_ca={pems}/ca.pem"
    publish(store := open_store(url), b"v")
    assert value(store) == b"v"
    server.execute("ALTER USER shop@localhost REQUIRE X509")
    try:
        assert_refused(url, "Access denied")
        for use in read_store, build, read_database:
            use(f"{url}&ssl_cert={pems}/client.pem&ssl_key={pems}/client.key")
    finally:
        server.execute("ALTER USER shop@localhost REQUIRE NONE")


def test_an_unrelated_ca_is_refused(server, pems):
    assert_refused(f"{server.new_database()}?ssl_ca={pems}/unrelated.pem", "verify failed")


def test_a_certificate_for_another_host_is_refused(server, pems):
    url = server.new_database().replace("127.0.0.1", "localhost")
    assert_refused(f"{url}?ssl_ca={pems}/ca.pem", "not valid for 'localhost'")


def test_a_server_without_tls_is_refused(mariadb, pems):
    assert_refused(f"{mariadb.new_database()}?ssl_ca={pems}/ca.pem", "SSL is required")


def test_an_empty_ssl_ca_is_not_taken_for_none(mariadb):
    assert_refused(f"{mariadb.new_database()}?ssl_ca=", "ssl_ca names no file")


def test_every_option_refuses_in_plain_words(tinyrec, server, pems, example_log):
    url = f"{server.new_database()}?ssl_ca={pems}/unrelated.pem"
    for command in [
        ["build", example_log, f"--store={url}"],
        ["sales", "verify", f"--database={url}"],
        ["sales", "follow", "--table=sold", f"--source={url}"],
    ]:
        error = tinyrec(*command, status=1).stderr
        assert "certificate verify failed" in error
        assert "s3cr" not in error


def test_a_file_that_is_no_certificate_is_named(mariadb, pems):
    with pytest.raises(StoreError, match=r"ssl_ca holds no certificate.*ca\.key"):
        read_store(f"{mariadb.new_database()}?ssl_ca={pems}/ca.key")
