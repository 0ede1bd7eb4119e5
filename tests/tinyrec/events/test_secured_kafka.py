"""Kafka with TLS, logins and ACLs, on one real broker."""

import json
import shutil
import time
from contextlib import closing, suppress

import psutil
import pytest

from tests import daemons
from tests.processes import eventually, serving
from tests.secured_daemons import RIGHTS, SecuredKafka, SecuredRedis
from tests.tinyrec.events.pipeline import EVENTS, append, event
from tests.tinyrec.sales.shops import opened
from tinyrec.events.batches import EventCounter
from tinyrec.events.log.addresses import KafkaAddress, open_log
from tinyrec.events.log.kafka import check_rights
from tinyrec.events.state import read_state
from tinyrec.events.worker import Intake
from tinyrec.storage.database.errors import UnreachableError
from tinyrec.storage.database.versions import migrate

pytestmark = [pytest.mark.servers, pytest.mark.release]

USUAL = "kafkas://{login}@{sasl}?{ca}"
WRONG_PASSWORD = "kafkas://shop:s3cret@{sasl}?{ca}"
WAYS_IN = [
    "{plain}",
    "kafkas://{tls}?{ca}",
    "kafkas://{mutual}?{ca}&ssl_cert={pems}/shop.pem&ssl_key={pems}/shop.key",
    USUAL,
    "kafkas://{login}@{scram256}?{ca}&sasl=scram-sha-256",
    "kafkas://{login}@{sasl}?{ca}&sasl=plain",
    "kafka://{login}@{clear}?allow_cleartext=true",
]


@pytest.fixture(scope="module")
def broker():
    with daemons.running(SecuredKafka) as daemon:
        yield daemon


@pytest.fixture
def database(tmp_path):
    with opened(f"sqlite:///{tmp_path}/db") as database:
        migrate(database)
        yield database


def views(*ids):
    now = time.time()
    return "\n".join(
        json.dumps({"id": id, "type": "view", "visitorid": "v", "time": now}) for id in ids
    )


def test_each_way_in_goes_on_from_where_the_last_one_stopped(broker, database, caplog):
    topic = broker.topic_with(RIGHTS)
    for number, way in enumerate([USUAL, *WAYS_IN], 1):
        log = open_log(database, address := broker.address(way, topic))
        check_rights(KafkaAddress.parse(address))
        append(log, [event(f"e{number}")])
        with closing(Intake(log, EventCounter(database))) as intake:
            assert eventually(intake.step) == 1, way
        with database.reading() as connection:
            assert read_state(connection).counted == number
    assert not caplog.text


@pytest.mark.parametrize(
    ("way", "cause"),
    [
        (WRONG_PASSWORD, "refuses the user name or the password"),
        (f"{WRONG_PASSWORD}&sasl=plain", "refuses the user name or the password"),
        ("kafkas://{login}@{scram256}?{ca}", "not offer SCRAM-SHA-512.* to scram-sha-256$"),
        ("kafkas://{sasl}?{ca}", "wants a login"),
        ("{clear}", "wants a login"),
        ("kafkas://{login}@{tls}?{ca}", "takes no password"),
        ("kafkas://{login}@{sasl}", "certificate is not trusted"),
        ("kafkas://{login}@{sasl}?ssl_ca={pems}/unrelated.pem", "certificate is not trusted"),
        ("kafkas://{login}@{clear}?{ca}", "has no TLS"),
        ("{tls}", "wants TLS"),
        ("127.0.0.1:1,{tls}", "wants TLS"),
        ("kafkas://{mutual}?{ca}", "wants a client certificate"),
        (
            "kafkas://{mutual}?{ca}&ssl_cert={pems}/unrelated.pem&ssl_key={pems}/unrelated.key",
            "refuses the client certificate",
        ),
        ("kafkas://{tls}?ssl_ca=", "ssl_ca names no file"),
        (
            "kafkas://{mutual}?{ca}&ssl_cert={pems}/shop.pem&ssl_key={pems}/locked.key",
            "with no passphrase",
        ),
    ],
)
def test_a_refusal_names_its_cause(broker, database, monkeypatch, way, cause):
    monkeypatch.setattr("tinyrec.events.log.kafka._ASK_SECONDS", 3600)  # which is not waited for
    log = open_log(database, broker.address(way, broker.topic_with(RIGHTS)))
    with pytest.raises(UnreachableError, match=cause) as refusal:
        append(log, [event("1")])
    assert "s3cr" not in str(refusal.value)


def test_a_certificate_must_name_the_host_that_is_given(broker, database):
    address = broker.address(USUAL, "any").replace("127.0.0.1", "localhost")
    with pytest.raises(UnreachableError, match=r"for another host.*'localhost'"):
        open_log(database, address).ends()


def test_a_certificate_must_name_the_host_that_a_broker_advertises(broker, database):
    address = broker.address("kafkas://{misnamed}?{ca}", "any")
    with pytest.raises(UnreachableError, match=r"broker localhost:\d+: .* for another host"):
        open_log(database, address).ends()


def test_the_systems_cas_count_only_without_ssl_ca(broker, tinyrec, tmp_path):
    (tmp_path / "events.jsonl").write_text(views("1"))
    address = broker.address("kafkas://{tls}", broker.topic_with(RIGHTS))
    system = {"SSL_CERT_FILE": str(broker.home / "ca.pem")}
    tinyrec("events", "load", "events.jsonl", f"--kafka={address}", env=system)
    other = f"--kafka={address}?ssl_ca={broker.home}/unrelated.pem"
    done = tinyrec("events", "load", "events.jsonl", other, env=system, status=1)
    assert "not trusted" in done.stderr


def test_a_renewed_client_certificate_needs_no_restart(broker, database, tmp_path):
    def install(name):
        for ending in "pem", "key":
            shutil.copy(broker.home / f"{name}.{ending}", tmp_path / ending)

    way = f"kafkas://{{mutual}}?{{ca}}&ssl_cert={tmp_path}/pem&ssl_key={tmp_path}/key"
    log = open_log(database, broker.address(way, broker.topic_with(RIGHTS)))
    install("unrelated")
    with pytest.raises(UnreachableError, match="refuses the client certificate"):
        append(log, [event("1")])
    install("shop")
    append(log, [event("1")])
    assert sum(log.ends()[1].values()) == 1


@pytest.mark.parametrize(
    ("missing", "named"),
    [
        (RIGHTS, "Read and Write on the topic"),
        ({("TOPIC", "CREATE")}, "Create on the topic"),
        ({("TOPIC", "WRITE")}, "user Write on the topic"),
        ({("TOPIC", "READ")}, "user Read on the topic"),
        ({("GROUP", "READ")}, "Read on the group"),
    ],
)
def test_a_missing_acl_is_named_and_works_once_given(broker, database, missing, named):
    address = broker.address(USUAL, topic := broker.topic_with(RIGHTS - missing))
    log = open_log(database, address)
    with closing(Intake(log, EventCounter(database))) as intake:

        def send_and_count():
            append(log, [event("1")])
            return intake.step()

        for attempt in send_and_count, lambda: check_rights(KafkaAddress.parse(address)):
            with pytest.raises(UnreachableError, match=f"an ACL must allow .*{named} {topic}"):
                attempt()
        broker.allow(topic, missing)

        def is_counted():
            with suppress(UnreachableError):
                return send_and_count()

        eventually(is_counted)


def test_a_user_who_may_not_set_segments_is_only_warned(broker, database, caplog):
    address = broker.address(USUAL, broker.topic_with(RIGHTS - {("TOPIC", "ALTER_CONFIGS")}))
    append(open_log(database, address), [event("1")])
    assert "an ACL must allow this user AlterConfigs" in caplog.text


def test_commands_and_a_servers_log_name_a_wrong_password(broker, tinyrec, tmp_path):
    cause = "refuses the user name or the password"
    settings = {"TINYREC_KAFKA": broker.address(WRONG_PASSWORD, "any")}
    (tmp_path / "events.jsonl").write_text(views("1"))
    shown = []
    for command in ["events", "load", "events.jsonl"], ["events", "work", "--once"], ["doctor"]:
        done = tinyrec(*command, env=settings, status=1)
        shown.append(done.stdout + done.stderr)
    with serving(tmp_path, env=settings) as server:
        status, reply = server.send("POST", EVENTS, views("1").encode())
        assert status == 503
        eventually(lambda: cause in server.output)
        shown += [str(reply), str(server.get("/admin/v1/events")), server.output]
    assert all(cause in text and "s3cr" not in text for text in shown), shown


def test_events_are_counted_through_both_and_no_password_is_anywhere(broker, tinyrec, tmp_path):
    (tmp_path / "events.jsonl").write_text(views("1", "2"))
    (tmp_path / "more.jsonl").write_text(views("3") + "\n")
    with daemons.running(SecuredRedis) as cache:
        settings = {
            "TINYREC_KAFKA": broker.address(USUAL, broker.topic_with(RIGHTS)),
            "TINYREC_REDIS": cache.address("rediss://{login}@{tls}?{ca}"),
        }
        with serving(tmp_path, env=settings) as server:
            assert server.send("POST", EVENTS, views("4", "5").encode())[0] == 202
            shown = []
            for command in [
                "events load events.jsonl",
                "events load events.jsonl --json",
                "events follow more.jsonl --once",
                "events status --json",
                "doctor --json",
            ]:
                done = tinyrec(*command.split(), env=settings)
                shown += [done.stdout, done.stderr]
            eventually(lambda: server.get("/admin/v1/events")[1]["counted"] == 5, 60)
            eventually(lambda: server.get("/api/v1/reports/live")[1]["source"] == "redis")
            for path in "/admin/v1/events", "/readyz", "/metrics":
                shown.append(server.request(path)[1].decode())
            processes = psutil.Process(server.process.pid).children(recursive=True)
            shown += [server.output, *(str(process.cmdline()) for process in processes)]
    shown += [file.read_text("latin-1") for file in tmp_path.rglob("*") if file.is_file()]
    assert not [text for text in shown if "s3cr" in text]


def test_doctor_and_a_lone_mixer_name_a_missing_acl(broker, tinyrec, tmp_path):
    settings = {"TINYREC_KAFKA": broker.address(USUAL, broker.topic_with(set()))}
    assert "an ACL must allow" in tinyrec("doctor", env=settings, status=1).stdout
    with serving(tmp_path, "mixer", "--event-workers=0", env=settings) as server:
        assert server.send("POST", EVENTS, views("1").encode())[0] == 503
        assert server.request("/readyz")[0].status == 503
        for start in "cannot store events", "not ready":
            eventually(lambda start=start: f"{start}: Kafka at" in server.output)
