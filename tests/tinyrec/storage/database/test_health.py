"""What /readyz and the doctor say of a full disk and of damage."""

import sqlite3
import subprocess
from contextlib import closing, suppress
from functools import partial

import pytest

from tests import daemons
from tests.processes import TINYREC, eventually, run, serving
from tests.tinyrec.events.pipeline import EVENTS, count, event
from tests.tinyrec.rules.shop import stock
from tests.tinyrec.storage.database.faults import new_view, small_disk


def complaint(server):
    status, reply = server.get("/readyz")
    return "" if status == 200 else reply["error"]["message"]


def test_a_full_disk_is_named_until_there_is_room(tmp_path):
    with small_disk(tmp_path / "tinyrec-data", 16) as disk:
        tinyrec = partial(run, tmp_path, command=(*disk.enter, *TINYREC))
        tinyrec("rules", "hide", "1:7")
        with serving(tmp_path, command=(*disk.enter, *TINYREC, "serve")) as server:
            eventually(lambda: not complaint(server))
            with disk.full():
                assert "the disk of tinyrec-data/state.db is full" in complaint(server)
                assert "the disk of tinyrec-data is full" in tinyrec("doctor", status=1).stdout
            eventually(lambda: not complaint(server))
            tinyrec("doctor")


def test_damage_where_the_rules_are_not_is_named_until_a_restore(tmp_path, tinyrec):
    stock(tmp_path)
    tinyrec("database", "backup", "backup.db")
    with closing(sqlite3.connect(path := tmp_path / "tinyrec-data/state.db")) as connection:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'sales_keys'"
        [page] = connection.execute(query).fetchone()
        [size] = connection.execute("PRAGMA page_size").fetchone()
    with serving(tmp_path) as server:
        eventually(lambda: not complaint(server))
        with path.open("r+b") as file:
            file.seek((page - 1) * size)
            file.write(b"\xa5" * size)
        assert "state.db is damaged" in tinyrec("doctor", status=1).stdout
        assert "state.db is damaged" in eventually(lambda: complaint(server), 60)
        assert server.recommend(strategy="popular")["degraded"] == []
        for file in list(path.parent.glob("state.db*")):
            file.unlink(missing_ok=True)
        tinyrec("database", "restore", "backup.db")
        eventually(lambda: not complaint(server), 60)
        tinyrec("doctor")


def test_the_doctor_finds_altered_bytes_inside_a_block(tmp_path, tinyrec):
    count(f"sqlite:///{(path := tmp_path / 'tinyrec-data/state.db')}", [event("1")])
    with closing(sqlite3.connect(path)) as connection:
        [block] = connection.execute("SELECT data FROM event_blocks").fetchone()
    path.write_bytes(path.read_bytes().replace(block, block[:-8] + bytes(8)))
    assert "damaged: a row of event_blocks" in tinyrec("doctor", status=1).stdout


@pytest.mark.servers
def test_a_server_s_full_disk_is_named(tmp_path, tinyrec):
    with daemons.running(daemons.MariaDb) as mariadb:
        option = f"--database={mariadb.new_database()}"
        tinyrec("rules", "hide", "1:7", option)
        mariadb.kill()
        (data := mariadb.home / "data").rename(installed := mariadb.home / "installed")
        with small_disk(data, 128) as disk:
            subprocess.run([*disk.enter, "cp", "-rT", installed, data], check=True)
            usual = mariadb._command()
            mariadb._command = lambda: [*disk.enter, *usual, "--user=root"]
            mariadb.start()
            tinyrec("doctor", option)
            with serving(tmp_path, option, "--event-workers=0") as server, disk.full():
                assert "is full" in tinyrec("doctor", option, status=1).stdout
                # MariaDB keeps a write waiting, for longer than the client here would.
                with suppress(TimeoutError):
                    eventually(lambda: server.send("POST", EVENTS, new_view() * 100)[0] == 503)
                eventually(lambda: "is full" in complaint(server))


@pytest.mark.servers
def test_a_damaged_table_on_a_server_is_named(tmp_path, tinyrec):
    with daemons.running(daemons.MariaDb) as mariadb:
        stock(tmp_path, url := mariadb.new_database())
        mariadb.process.terminate()  # so that its log holds nothing to mend the table with
        mariadb.process.wait()
        [path] = mariadb.home.glob("data/*/sales_keys.ibd")
        with path.open("r+b") as file:
            file.seek(3 * 16_384 + 200)
            file.write(b"\xa5" * 2000)
        mariadb.start()
        assert "is damaged" in tinyrec("doctor", f"--database={url}", status=1).stdout
