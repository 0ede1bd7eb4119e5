"""`sslrootcert` is as strict as MySQL's `ssl_ca`, whatever `sslmode` a host's URL came with."""

import shutil
import subprocess

import pytest

from tests import daemons
from tests.tinyrec.storage.database.test_tls import pems as pems
from tests.tinyrec.storage.database.test_tls import read_database
from tinyrec.storage.database.errors import DatabaseError

pytestmark = [pytest.mark.servers, pytest.mark.release]
MODES = ["", "&sslmode=prefer", "&sslmode=require", "&sslmode=verify-full"]


@pytest.fixture(scope="module")
def server(pems):
    """The user `careful` needs a certificate too."""

    def with_tls(home):
        daemon = daemons.PostgreSql(home)
        daemon.options = ["ssl=on"]
        for option, name in {"ca": "ca.pem", "cert": "server.pem", "key": "server.key"}.items():
            daemon.own(shutil.copy(pems / name, home))
            daemon.options.append(f"ssl_{option}_file={home / name}")
        daemon.let_in(
            "hostssl all careful 127.0.0.1/32 trust clientcert=verify-ca\n"
            "hostssl all shop 127.0.0.1/32 scram-sha-256"
        )
        return daemon

    with daemons.running(with_tls) as daemon:
        daemon.execute("CREATE ROLE careful LOGIN")
        yield daemon


def assert_refused(url, cause):
    with pytest.raises((DatabaseError, OSError), match=cause):
        read_database(url)


@pytest.mark.parametrize("mode", MODES)
def test_only_a_certificate_from_the_ca_and_for_the_host_is_accepted(server, pems, mode):
    url = server.new_database()
    read_database(right := f"{url}?sslrootcert={pems}/ca.pem{mode}")
    assert_refused(f"{url}?sslrootcert={pems}/unrelated.pem{mode}", "verify failed")
    assert_refused(right.replace("127.0.0.1", "localhost"), 'not match host name "localhost"')


def test_the_host_s_name_can_be_waived_and_the_ca_cannot(server, pems):
    url = f"{server.new_database().replace('127.0.0.1', 'localhost')}?sslmode=verify-ca"
    read_database(f"{url}&sslrootcert={pems}/ca.pem")
    assert_refused(f"{url}&sslrootcert={pems}/unrelated.pem", "verify failed")


def test_the_system_s_authorities_are_those_of_python(server, pems, monkeypatch):
    assert_refused(url := f"{server.new_database()}?sslrootcert=system", "verify failed")
    monkeypatch.setenv("SSL_CERT_FILE", str(pems / "ca.pem"))
    read_database(url)


def test_a_client_certificate_is_sent_and_nobody_is_asked_for_a_passphrase(tmp_path, server, pems):
    url = f"{server.new_database()}?user=careful"
    assert_refused(url, "valid client certificate")
    read_database(f"{url}&sslcert={pems}/client.pem&sslkey={pems}/client.key")
    locked = ["-in", pems / "client.key", "-aes128", "-passout", "pass:abcd"]
    subprocess.run(["openssl", "pkey", *locked, "-out", tmp_path / "key"], check=True)
    assert_refused(f"{url}&sslcert={pems}/client.pem&sslkey={tmp_path}/key", "private key")


def test_a_server_without_tls_is_refused(postgresql, pems):
    url = postgresql.new_database()
    for query in f"sslrootcert={pems}/ca.pem", f"sslcert={pems}/client.pem", "sslmode=require":
        assert_refused(f"{url}?{query}", "SSL was required")


def test_a_file_that_is_missing_or_no_certificate_is_named(server, pems):
    url = f"{server.new_database()}?sslmode=require"
    for option in "sslrootcert=", "sslrootcert=gone.pem", "sslcert=gone.pem":
        assert_refused(f"{url}&{option}", f"{option.partition('=')[0]} names no file")
    assert_refused(f"{url}&sslrootcert={pems}/ca.key", r"root certificate.*ca\.key")


def test_every_option_refuses_in_plain_words(tinyrec, server, pems):
    url = f"{server.new_database()}?sslrootcert={pems}/unrelated.pem"
    for command in ["verify", f"--database={url}"], ["follow", "--table=sold", f"--source={url}"]:
        error = tinyrec("sales", *command, status=1).stderr
        assert "certificate verify failed" in error
        assert "s3cr" not in error
    assert "gone.pem" in tinyrec("doctor", f"--database={url}&sslcert=gone.pem", status=1).stderr
