"""docs/one-server.md, followed: the files of deploy/ at their own paths and ports, behind Caddy."""

import hmac
import json
import re
import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest

from tests.deploy.certificates import write_certificate
from tests.deploy.machine import NAME, PAGE, ROOT, empty_machine
from tests.mixer.strategies.shops import themed_shop, write_events
from tests.processes import eventually, is_gone
from tests.tinyrec_app.backups.shop import VERSION_1

pytestmark = [pytest.mark.servers, pytest.mark.release]

CADDYFILE = (ROOT / "deploy/Caddyfile").read_text()
CHECKLIST = re.findall(r"^\| `(\w+)` \|", PAGE.partition("## Checklist")[2], re.MULTILINE)
DATA, FOR_THE_SHOP = "/var/lib/tinyrec/tinyrec-data", "/api/v1/reports/live"
MIXER = "http://127.0.0.1:8080"


@contextmanager
def installed(folder):
    with empty_machine(folder) as machine:
        machine.follow_page("useradd", "install -d", "install .*deploy/")
        yield machine


@contextmanager
def tinyrec_on(machine):
    with machine.running("tinyrec", machine.as_unit("tinyrec.service")) as process:
        eventually(lambda: process.poll() is not None or "Serving" in machine.log("tinyrec"), 180)
        assert process.poll() is None, machine.log("tinyrec")
        eventually(lambda: machine.curl("/readyz", base=MIXER)[0] == 200)
        yield process


@contextmanager
def caddy_on(machine, edit=("", ""), name=NAME, **days):
    """It is given a certificate, so it asks nobody for one."""
    write_certificate(folder := machine.file("/etc/caddy"), name, **days)
    site, own = f"\n{NAME} {{\n", "tls /etc/caddy/site.pem /etc/caddy/site.key\n"
    assert edit[0] in CADDYFILE
    (folder / "Caddyfile").write_text(CADDYFILE.replace(site, site + own).replace(*edit))
    user = "--reuid=caddy --regid=caddy --init-groups"
    port = "--inh-caps=+net_bind_service --ambient-caps=+net_bind_service"
    start = (
        f"HOME=/var/lib/caddy exec setpriv {user} {port} caddy run --config /etc/caddy/Caddyfile"
    )
    with machine.running("caddy", start) as process:
        eventually(lambda: process.poll() is not None or "serving initial" in machine.log("caddy"))
        assert process.poll() is None, machine.log("caddy")
        yield


def secret(machine, name):
    return machine.file(f"{DATA}/{name}").read_text().strip()


def showing(key):
    return "-H", f"Authorization: Bearer {key}"


def checklist(machine, options="", status=1):
    """What is not in order, by check."""
    checks = json.loads(machine.sh(f"tinyrec doctor --json {options}", status).stdout)["checks"]
    assert all(bool(one["advice"]) == (one["status"] != "ok") for one in checks)
    if not status:
        assert [one["subject"] for one in checks[-len(CHECKLIST) :]] == CHECKLIST
    wrong = [one for one in checks if one["status"] != "ok" and one["subject"] in CHECKLIST]
    return {one["subject"]: f"{one['status']}: {one['message']}" for one in wrong}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """With a shop's data and a backup, and tinyrec running."""
    with installed(tmp_path_factory.mktemp("machine")) as machine:
        machine.sh(f"install -o tinyrec {VERSION_1} /var/lib/tinyrec; tinyrec restore backup.zip")
        # That shop's log is gone, and with it the way to build again.
        machine.sh("tinyrec generate log.jsonl --lines 2000; tinyrec build log.jsonl --min-share 0")
        with tinyrec_on(machine):
            machine.sh(machine.as_unit("tinyrec-backup.service"))
            yield machine


def test_systemd_and_caddy_take_the_files_as_they_are(machine):
    units = "/etc/systemd/system/tinyrec*"
    assert machine.sh(f"systemd-analyze verify {units} 2>&1").stdout == ""
    machine.sh(f"systemd-analyze security --offline=yes --threshold=20 {units}.service")
    assert machine.sh("caddy fmt deploy/Caddyfile").stdout == CADDYFILE
    adapted = json.loads(machine.sh("caddy adapt --config deploy/Caddyfile").stdout)
    assert adapted["admin"] == {"disabled": True}


def test_the_checklist_passes_and_a_stranger_is_only_a_page(machine):
    with caddy_on(machine):
        assert checklist(machine, status=0) == {}
        key, token = secret(machine, "server-key"), secret(machine, "admin-token")
        for base in (f"https://{NAME}", MIXER):
            assert machine.curl(FOR_THE_SHOP, base=base)[0] == 401
            assert machine.curl("/admin/v1/rules", *showing(key), base=base)[0] == 401
            assert machine.curl(FOR_THE_SHOP, *showing(key), base=base)[0] == 200
        assert machine.curl("/api/v1/recommend?strategy=popular")[0] == 200
        for path in ("/metrics", "/metrics?a", "//metrics", "/%6detrics", "/readyz"):
            assert machine.curl(path)[0] == 404
        sign_in = ["-i", "--json", json.dumps({"token": token}), "-H", f"Origin: https://{NAME}"]
        status, reply = machine.curl("/console/session", *sign_in)
        assert (status, "; Secure" in reply) == (200, True)
    assert not re.search(f"{key}|{token}|code=", machine.log("tinyrec"))


def test_limits_go_by_the_real_caller_whatever_they_claim(machine):
    def guess(number, source):
        claim = "-H", f"X-Forwarded-For: 203.0.113.{number}"
        return machine.curl(FOR_THE_SHOP, *showing(number), *claim, "--interface", source)

    with caddy_on(machine):
        assert "(forwarded for 127.0.0.2)" in guess(0, "127.0.0.2")[1]
        assert 429 in (guess(number, "127.0.0.2")[0] for number in range(1, 40))
        assert guess(50, "127.0.0.3")[0] == 401


_PROXY = "lb_try_duration 10s"


@pytest.mark.parametrize(
    ("caddy", "check", "said"),
    [
        ({"days_old": 80, "days_left": 10}, "tls", "is about to be refused"),
        ({"days_old": 91, "days_left": -1}, "tls", "certificate has expired"),
        ({"edit": ("path /metrics", "path /*")}, "tls", "answers 404, and not from tinyrec"),
        ({"edit": ("path /metrics", "path")}, "strangers", "anyone can read /metrics"),
        ({"edit": (_PROXY, "header_up -X-Forwarded-For")}, "addresses", "does not learn"),
        (
            {"edit": (_PROXY, "header_up X-Forwarded-For {header.X-Forwarded-For}")},
            "addresses",
            "does not learn",
        ),
        ({"edit": (_PROXY, "header_up Host other.example")}, "console", "answers 403"),
    ],
)
def test_a_proxy_that_is_set_up_wrongly_fails_its_check(machine, caddy, check, said):
    with caddy_on(machine, **caddy):
        [(subject, finding)] = checklist(machine).items()
    assert (subject, finding.startswith("failed"), said in finding) == (check, True, True), finding


def test_a_short_certificate_passes_and_an_unknown_authority_fails(machine):
    with caddy_on(machine, days_old=3, days_left=3):
        assert checklist(machine, status=0) == {}
        machine.file("/etc/caddy/ca.pem").unlink()
        assert "its certificate is refused" in checklist(machine)["tls"]
    assert "Connection refused" in checklist(machine)["tls"]
    assert "has no TLS" in checklist(machine, f"--public-url {MIXER}")["tls"]


def test_a_proxy_that_adds_a_secret_fails(machine):
    key, token = secret(machine, "server-key"), secret(machine, "admin-token")
    with caddy_on(machine, (_PROXY, f"header_up X-API-Key {key}")):
        assert "act as the shop's server" in checklist(machine)["strangers"]
    for_admin = f"request_header /admin/* X-API-Key {token}\n@private"
    with caddy_on(machine, ("\t@private", for_admin)):
        assert "act as an admin" in checklist(machine)["strangers"]


def test_an_open_port_and_a_shop_that_is_not_allowed_fail(machine):
    listen = "exec /opt/tinyrec/bin/python -m http.server --bind 0.0.0.0 --directory /none 8081"
    with caddy_on(machine), machine.running("other", listen):
        eventually(lambda: ":1F91 " in machine.sh("cat /proc/net/tcp").stdout)
        found = checklist(machine, "--port 8081 --shop-url www.shop.example")
    assert found.keys() == {"port", "ready", "shop"}
    assert "8081 is open on 0.0.0.0" in found["port"]
    assert found["shop"] == "failed: the pages of https://www.shop.example are refused"


def test_a_new_machine_stops_cleanly_and_another_serves_from_its_backup(tmp_path):
    with installed(tmp_path / "old") as old, caddy_on(old):
        write_events(old.file("/var/lib/tinyrec/log.csv"), themed_shop(seed=3, people=60))
        old.sh("tinyrec build log.csv; tinyrec rules hide s:tent1")
        with tinyrec_on(old) as server:
            key, children = secret(old, "server-key"), server.children()
            token = hmac.new(key.encode(), b"u6", "sha256").hexdigest()
            asked = f"/api/v1/recommend?userid=u6&user_token={token}"
            status, before = old.curl(asked)
            assert (status, "tent2" in before, "tent1" in before) == (200, True, False)
            assert {server.uids().effective, server.gids().effective}.isdisjoint({0})
        assert (server.wait(), all(map(is_gone, children))) == (0, True)

        assert old.curl(asked, "-H", f"X-API-Key: {key}")[0] == 502
        assert "connection refused" in old.log("caddy")
        assert not re.search(f"{key}|{token}", old.log("caddy"))
        old.sh(old.as_unit("tinyrec-backup.service"))
        [made] = old.file("/var/backups/tinyrec").iterdir()
        shutil.copy(made, tmp_path / "tinyrec-20270104-033000.zip")

    with installed(tmp_path / "new") as new, caddy_on(new):
        new.follow_page("install .*zip", "tinyrec restore", folder=tmp_path)
        with tinyrec_on(new):
            assert new.curl(asked) == (200, before)
        new.sh("sed -i '1i trust-network = true' /var/lib/tinyrec/tinyrec.toml")
        with tinyrec_on(new):
            assert "act as the shop's server" in checklist(new)["strangers"]


def test_the_follower_s_unit_stores_a_table_s_sales(tmp_path):
    with installed(tmp_path / "machine") as machine:
        with closing(sqlite3.connect(tmp_path / "shop.db")) as shop, shop:
            shop.execute("CREATE TABLE order_lines (id INTEGER PRIMARY KEY, time INT, sku TEXT)")
            shop.execute("INSERT INTO order_lines VALUES (1, 1700000000, 'A')")
        shutil.copy(tmp_path / "shop.db", machine.file("/var/lib/tinyrec"))
        settings = machine.file("/var/lib/tinyrec/tinyrec.toml")
        filled = re.sub(r"(?m)^# (?=\[sales|source|table)", "", settings.read_text())
        settings.write_text(re.sub(r"postgresql://reader.*shop", "sqlite:///shop.db", filled))
        with machine.running("follower", machine.as_unit("tinyrec-follow.service")) as follower:
            eventually(lambda: "Ctrl-C" in machine.log("follower"), 60)
        assert follower.wait() == 0
        assert "Sales in it: 1" in machine.sh("tinyrec doctor || true").stdout
