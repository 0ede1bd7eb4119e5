"""What `--kafka` takes, and that its password stays unseen."""

import pytest

from tinyrec.events.log.addresses import DEFAULT_TOPIC, KafkaAddress
from tinyrec.storage.tls import TlsFiles
from tinyrec_app.servers.options import ServeOptions


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a:1, b:2", KafkaAddress("a:1,b:2", DEFAULT_TOPIC)),
        ("kafka://a:1/t", KafkaAddress("a:1", "t")),
        ("kafkas://[::1]:1,b/t", KafkaAddress("[::1]:1,b", "t", TlsFiles())),
        (
            "kafkas://m%3Ae:p%2F@: +%C3%A4@a:1?ssl_ca=/my ca.pem&ssl_cert=c&ssl_key=k",
            KafkaAddress("a:1", DEFAULT_TOPIC, TlsFiles("/my ca.pem", "c", "k"), "m:e", "p/@: +ä"),
        ),
        (
            "kafka://me:p@a:1/t?sasl=plain&allow_cleartext=true",
            KafkaAddress("a:1", "t", None, "me", "p", "PLAIN"),
        ),
    ],
)
def test_an_address_is_read(text, expected):
    assert KafkaAddress.parse(text) == expected


def test_each_host_has_a_port():
    assert KafkaAddress.parse("[::1]:1,b").servers == [("::1", 1), ("b", 9092)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kafka://me:secret@a:1", "could learn the password"),
        ("kafka://me:secret@a:1?allow_cleartext=false", "could learn the password"),
        ("kafka://a:1?ssl_ca=ca.pem", "has no TLS"),
        ("kafkas://me:secret@a:1?sasl=secret", "sasl must be one of"),
        ("kafkas://a:1?sasl=plain", "needs USER:PASSWORD@"),
        ("me:secret@a:1", "expected"),
        ("https://me:secret@a:1", "expected"),
        ("kafkas://secret@a:1", "expected"),
        ("kafkas://me:@a:1", "expected"),
        ("kafkas://me:secret@a:99999", "expected"),
        ("kafkas://me:12/secret@a:1", "expected"),
        ("kafkas://me:12?secret@a:1", "expected"),
        ("kafkas://me:12#secret@a:1", "expected"),
        ("kafkas://me:secret%ff@a:1", "expected"),
        ("kafkas://me:secret%00@a:1", "expected"),
        ("kafkas://a:1?password=secret", "expected"),
        ("kafkas://a:1?ssl_ca=one&ssl_ca=two", "expected"),
    ],
)
def test_a_wrong_address_is_refused_and_not_repeated(text, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        KafkaAddress.parse(text)
    assert "secret" not in str(refusal.value)


def test_no_text_of_an_address_has_its_login():
    address = KafkaAddress.parse(text := "kafkas://secret:secret@a:1/t")
    assert str(address) == "a:1/t"
    assert "secret" not in repr(address) + repr(ServeOptions(store_url="", kafka=text))


def test_help_shows_nothing_from_the_settings_file(tinyrec, tmp_path):
    (tmp_path / "tinyrec.toml").write_text("""
        kafka = "kafkas://me:s3cret@a:1"
        redis = "rediss://:s3cret@a"
        database = "mysql://me:s3cret@a/shop"
        admin-token = "s3cret"
    """)
    shown = tinyrec("serve", "--help").stdout
    assert "s3cret" not in shown
    assert "sqlite:///tinyrec-data/state.db" in shown
