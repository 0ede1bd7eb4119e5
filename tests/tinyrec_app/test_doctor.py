import json
from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.jobs import build_into
from tests.processes import free_port, serving
from tinyrec.storage.stores.urls import open_store


@pytest.fixture
def doctor(tinyrec):
    def findings(*options, status=0, env=None):
        result = json.loads(tinyrec("doctor", "--json", *options, status=status, env=env).stdout)
        assert result["ok"] == (status == 0)
        assert all(bool(check["advice"]) == (check["status"] != "ok") for check in result["checks"])
        return [f"{c['status']} {c['subject']}: {c['message']}" for c in result["checks"]]

    return findings


def test_a_store_from_empty_to_damaged(doctor, tinyrec, tmp_path, store_url, example_log):
    assert doctor() == [
        f"warning store: {tmp_path}/tinyrec-data/store.db does not exist",
        "warning generation: nothing is built yet",
    ]
    assert "tinyrec build" in tinyrec("doctor").stdout
    assert not (tmp_path / "tinyrec-data").exists()

    build_into(store_url, example_log)
    built = open_store(store_url).catalog("clicks").live
    assert doctor()[1] == f"ok generation: {built.id} is live, and 0.0 hours old"

    old = replace(built, built_at=built.built_at - timedelta(days=3))
    open_store(store_url).update_catalog("clicks", lambda now: replace(now, generations=(old,)))
    assert doctor()[1] == f"warning generation: {built.id} is live, and 72.0 hours old"

    next(tmp_path.glob(f"tinyrec-data/*{built.id}")).write_text("damaged" * 100)
    assert doctor(status=1)[1].startswith("failed generation: the live one cannot be read")


def test_the_tables_of_build_and_serve_count_unless_overruled(doctor, tmp_path):
    away = f"hbase://127.0.0.1:{free_port()}"
    (tmp_path / "tinyrec.toml").write_text(f'[serve]\nstore = "{away}"\n[build]\nrunner = "hadoop"')
    found = doctor(status=1, env={"PATH": ""})
    assert found[2].startswith(f"failed store: {away}: cannot connect")
    assert found[3] == "failed hadoop: there is no `hadoop` command"
    assert len(doctor("--store=sqlite:///other.db", "--runner=local")) == 2


def test_each_replica_is_checked(doctor, tmp_path):
    (tmp_path / "bad.db").write_text("not a database" * 100)
    gone = f"127.0.0.1:{free_port()}"
    with (
        serving(tmp_path, "recall_item") as good,
        serving(tmp_path, "recall_item", "--store=sqlite:///bad.db") as bad,
    ):
        items = f"--recall-item={good.address},{bad.address},{gone}"
        assert set(doctor(items, f"--recall-user={good.address}", status=1)[2:]) == {
            f"ok recall_item: {good.address} is serving",
            f"warning recall_item: {bad.address} cannot read its store, or is stopping",
            f"warning recall_item: {gone} takes no gRPC calls",
            f"failed recall_user: {good.address} is some other service",
        }


@pytest.mark.servers
def test_a_real_cluster_passes(doctor, cluster):
    found = doctor("--runner=hadoop", f"--store={cluster.new_store()}", env=cluster.env)
    assert [line.partition(":")[0] for line in found] == [
        *("ok store", "warning generation", "ok hadoop", "ok hadoop", "ok loader")
    ]
