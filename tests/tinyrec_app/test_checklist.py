"""The checks of a production server that need no proxy. tests/deploy has those that do."""

import shutil
import socket
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from tests.processes import free_port, serving
from tests.tinyrec.sales.shops import NOON, load, write_rows
from tests.tinyrec_app.backups.shop import VERSION_1, database_in, restore_into, store_in
from tinyrec.readers.progress import Unwatched
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.stores.generations import Refresh
from tinyrec.storage.stores.urls import open_store
from tinyrec_app import checklist
from tinyrec_app.backups import archive


def said(found):
    assert bool(found.advice) == (found.status != "ok")
    return f"{found.status}: {found.message}"


def test_the_port_is_found_while_it_listens():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert checklist.check_port(port).status == "ok"
    assert said(checklist.check_port(port)) == f"failed: nothing listens on port {port}"


@pytest.mark.release
def test_a_mixer_without_its_recall_services_is_not_ready(tmp_path):
    gone = [f"--recall-{name}=127.0.0.1:{free_port()}" for name in ("item", "user")]
    with serving(tmp_path, "mixer", "--event-workers=0", *gone) as server:
        found = said(checklist.check_ready(int(server.address.rpartition(":")[2])))
        assert found.startswith("failed: /readyz says 503")
        assert "recall_item" in found
        assert checklist.check_strangers(f"http://{server.address}").status == "failed"


@pytest.mark.parametrize(("mode", "status"), [(0o600, "ok"), (0o640, "failed"), (0o602, "failed")])
def test_a_secret_s_file_must_be_private(tmp_path, mode, status):
    (key := tmp_path / "server-key").touch()
    key.chmod(mode)
    assert checklist.check_secrets([tmp_path / "missing", key]).status == status


def test_the_newest_backup_must_be_recent_and_whole(tmp_path):
    def check():
        return said(checklist.check_backup(folder))

    def write(day, hours_old):
        manifest = archive.unpack(VERSION_1, tmp_path, Unwatched())
        manifest = replace(manifest, made_at=datetime.now(UTC) - timedelta(hours=hours_old))
        archive.pack(manifest, tmp_path, file := folder / f"tinyrec-{day}-033000.zip", Unwatched())
        return file

    assert said(checklist.check_backup(None)) == "failed: none is known"
    folder = tmp_path / "backups"
    assert check() == f"failed: {folder}: No such file or directory"
    folder.mkdir()
    assert check() == f"failed: {folder} has none"
    old = write(20250101, hours_old=27)
    assert check() == f"failed: {old} is whole, and 27.0 hours old"
    new = write(20250102, hours_old=25)
    assert check() == f"ok: {new} is whole, and 25.0 hours old"
    whole = new.read_bytes()
    new.write_bytes(whole[:40_000] + bytes(9) + whole[40_009:])
    assert check().startswith(f"failed: {new}: is damaged")


def test_rebuilds_must_be_on_and_work(tmp_path):
    def check(every=3600, **changes):
        store.update_catalog("clicks", lambda catalog: replace(catalog, **changes))
        return said(checklist.check_rebuilds(store, parse_url(database_in(tmp_path)), every))

    restore_into(tmp_path)
    store, now = open_store(store_in(tmp_path)), datetime.now(UTC)
    built = replace(store.catalog("clicks").live, built_at=now - timedelta(days=2))
    assert check(generations=(built,)) == "ok: new data is built every 1:00:00"
    assert check(every=0) == "failed: rebuilds are off"
    order = [["A", "u1", "tent0", NOON]]
    orders = write_rows(tmp_path / "orders.csv", ["order", "user", "item", "time"], order)
    load(database_in(tmp_path), orders)
    assert check().startswith("warning: new events or orders wait")
    beside = Refresh(started_at=now, outcome="built", every=60, has_own_schedule=True)
    assert check(every=0, refresh=beside) == "ok: new data is built every 0:01:00"
    assert check(refresh=replace(beside, outcome="refused")).startswith("failed: the rebuild of")


def test_the_disk_must_have_room_for_more_copies_of_the_data(tmp_path):
    def check():
        places = open_store(store_in(tmp_path)), parse_url(database_in(tmp_path)), None
        return checklist.check_room(*places).status

    (tmp_path / "tinyrec-data").mkdir()
    assert check() == "ok"
    with (tmp_path / "tinyrec-data/state.db").open("wb") as sparse:
        sparse.truncate(shutil.disk_usage(tmp_path).free // 2)
    assert check() == "failed"


def test_a_public_url_must_name_a_site(tinyrec):
    refusal = tinyrec("doctor", "--public-url=ftp://shop.example", status=2).stderr
    assert "expected the address of one site" in refusal
