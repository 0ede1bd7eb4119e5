"""The light set-up in real containers: tinyrec and PostgreSQL, against tinyrec on SQLite."""

import json

import pytest

from tests.compose import shop
from tests.compose.deployment import Deployment, removed_afterwards
from tests.processes import Client, eventually
from tests.tinyrec.events.pipeline import EVENTS, served

pytestmark = pytest.mark.release

FILE = "light/compose.yaml"


@pytest.fixture(scope="module")
def light():
    with removed_afterwards(FILE) as light:
        light.compose("up", "--build", "--wait")
        light.admin_token = light.secret("admin-token")
        yield light


@pytest.fixture(scope="module")
def one_machine(light, tmp_path_factory):
    """The light set-up is given the same data."""
    with shop.on_one_machine(tmp_path_factory.mktemp("one-machine"), light.logs) as server:
        shop.upload_catalog_and_orders(light)
        light.compose("cp", light.logs, "mixer:/home/tinyrec/tinyrec-data/logs")
        light.tinyrec("build", *shop.build_arguments("tinyrec-data/logs"))
        yield server


def test_it_has_no_java_no_root_no_known_secret_and_one_open_port(light):
    assert light.published() == [light.address]
    [database] = light.containers("postgresql")
    assert light.inspect(database)["HostConfig"]["NetworkMode"] == "none"
    assert len(light.containers()) == 2
    for container in light.containers():
        light.docker("exec", container, "which", "java", status=1)
    assert Client(light.address).request("/admin/v1/rules")[0].status == 401
    assert light.admin_token not in light.compose("logs")
    assert _sql(light, "SELECT rolsuper FROM pg_roles WHERE rolname = user") == "f"
    light.docker("exec", database, "psql", "--username=postgres", "--command=", status=2)


def _sql(deployment, query):
    return deployment.compose("exec", "-T", "postgresql", "psql", "-At", "-c", query).strip()


def test_it_serves_every_strategy_from_postgresql_and_builds_again(light, one_machine):
    before = shop.wait_for_the_same_answers(light, one_machine)
    assert all(reply["items"] for reply in before)
    assert int(_sql(light, "SELECT count(*) FROM catalog_items")) == len(shop.themed_titles())
    for server in light, one_machine:
        shop.upload_more_orders(server, seed=1)
        shop.build_now(server)
    assert shop.wait_for_the_same_answers(light, one_machine) != before
    assert "failed" not in {check["status"] for check in light.tinyrec("doctor")["checks"]}


def test_the_data_outlives_a_killed_database_and_down(light, one_machine):
    assert light.send("POST", EVENTS, {"type": "view", "platform": "web"})[0] == 202
    light.compose("kill", "postgresql")
    light.compose("up", "--wait", "postgresql")
    eventually(lambda: light.get("/readyz")[0] == 200)
    light.compose("down")
    light.compose("up", "--wait")
    assert light.secret("admin-token") == light.admin_token
    shop.wait_for_the_same_answers(light, one_machine)
    eventually(lambda: served(light)[()]["views"] == 1)


def test_a_backup_serves_again_on_empty_volumes(light, one_machine, tmp_path):
    light.back_up(file := tmp_path / "shop.backup")
    light.compose("down", "--volumes", "--timeout", "0")
    script = "cat >tinyrec-data/backup && tinyrec restore tinyrec-data/backup"
    with file.open("rb") as backup:
        light.compose("run", "--rm", "-T", "mixer", "sh", "-c", script, given=None, stdin=backup)
    light.compose("up", "--wait")
    assert light.secret("admin-token") == light.admin_token
    shop.wait_for_the_same_answers(light, one_machine)


def test_published_beyond_loopback_the_server_is_told_so(light):
    public = Deployment(light.logs, FILE)
    public.settings["MIXER_HOST"] = "0.0.0.0"
    mixer = json.loads(public.compose("config", "--format=json"))["services"]["mixer"]
    assert (
        mixer["environment"]["TINYREC_PUBLISHED_HOST"] == mixer["ports"][0]["host_ip"] == "0.0.0.0"
    )
