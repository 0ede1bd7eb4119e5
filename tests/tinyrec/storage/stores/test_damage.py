"""A generation that is damaged or missing gives no wrong row, and does not go live."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from hbase_schema.rows import FORMAT, row_key
from tests.brute_force import BruteForce
from tests.jobs import build_into, click_job
from tests.logs import WORKED_EXAMPLE, write_csv
from tests.processes import eventually, serving
from tests.tinyrec.storage.stores.test_contract import live, one, publish
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.generations import Generations
from tinyrec.storage.stores.hbase_gateway import Gateway
from tinyrec.storage.stores.live_generation import LiveGeneration
from tinyrec.storage.stores.urls import open_store

QUERY = {"itemid": "A", "shopid": "3"}
ADMIN = {"TINYREC_ADMIN_TOKEN": "a-token-that-is-long-enough"}


def file_of(store_url, generation_id):
    [path] = open_store(store_url).local_folder.glob(f"*.{generation_id}")
    return path


def overwrite(path, old, new):
    """In place, as a bad disk would."""
    with path.open("r+b") as file:
        content = file.read()
        assert old in content
        file.seek(0)
        file.write(content.replace(old, new))


def raise_a_degree(store_url, generation_id):
    overwrite(file_of(store_url, generation_id), b"2\x003\x00D\x00", b"9\x003\x00D\x00")


def hbase_table(url, generation_id, work):
    address, prefix = url.removeprefix("hbase://").split("/")
    host, port = address.split(":")
    name = f"{prefix}.clicks.{generation_id}.items"
    Gateway(host, int(port)).call(lambda hbase: work(hbase.table(name)))


@pytest.fixture
def remove_a_row(any_store):
    def remove(generation_id):
        if any_store.startswith("hbase"):
            hbase_table(any_store, generation_id, lambda table: table.delete(b"f3dd:3:A"))
        elif any_store.startswith("mysql"):
            table = f"tinyrec_clicks_{generation_id.replace('-', '_')}_items"
            server = open_store(any_store)._server
            server.call(lambda mysql: mysql.ask(f"DELETE FROM {table} LIMIT 1"))
        else:
            with closing(sqlite3.connect(file_of(any_store, generation_id))) as connection:
                connection.executescript("DELETE FROM items WHERE rowid = 1")

    return remove


def test_rows_that_have_gone_are_noticed_in_any_store(
    tinyrec, any_store, example_log, remove_a_row
):
    store, job = f"--store={any_store}", click_job(strategies=("degree",))
    first, second = (build_into(any_store, example_log, job) for _ in range(2))
    remove_a_row(first)
    assert "is damaged" in tinyrec("rollback", store, status=1).stderr
    assert open_store(any_store).catalog("clicks").live_id == second
    remove_a_row(second)
    assert "is damaged" in tinyrec("doctor", store, status=1).stdout
    assert "is damaged" in tinyrec("export", store, status=1).stderr


def test_rollback_refuses_a_generation_that_is_missing(tmp_path, tinyrec, any_store, example_log):
    store, job = open_store(any_store), click_job(strategies=("degree",))
    first, second = (build_into(any_store, example_log, job) for _ in range(2))
    with store.build_lock("clicks", print):
        listed = store.catalog("clicks")
        store.update_catalog("clicks", lambda _: Generations())  # only what is unlisted is dropped
        store.drop("clicks", first)
        store.update_catalog("clicks", lambda _: listed)
    assert first in tinyrec("rollback", f"--store={any_store}", status=1).stderr
    with serving(tmp_path, "mixer", f"--store={any_store}", env=ADMIN) as server:
        headers = {"Authorization": f"Bearer {ADMIN['TINYREC_ADMIN_TOKEN']}"}
        status, reply = server.send("POST", "/admin/v1/rollback/clicks", {}, headers)
    assert (status, store.catalog("clicks").live_id) == (503, second)
    assert "cannot be read whole" in reply["error"]["message"]


def test_altered_bytes_fail_every_command_that_reads_them(tinyrec, store_url, example_log):
    for generation_id in [build_into(store_url, example_log) for _ in range(2)]:
        raise_a_degree(store_url, generation_id)
    for command in ("export", "rollback", "doctor"):
        done = tinyrec(command, status=1)
        assert "is damaged" in done.stdout + done.stderr
        assert ",9" not in done.stdout


def test_a_server_keeps_its_good_generation_and_a_new_one_gives_no_rows(tmp_path, store_url):
    log = write_csv(tmp_path / "log", WORKED_EXAMPLE)
    bad, _ = (build_into(store_url, log) for _ in range(2))
    raise_a_degree(store_url, bad)
    with serving(tmp_path, "--cache=0", "--deadline=20") as server:
        open_store(store_url).update_catalog("clicks", lambda catalog: catalog.rolled_back())
        eventually(lambda: "is damaged" in server.output or f"generation {bad}" in server.output)
        assert server.recommend(**QUERY) == BruteForce(WORKED_EXAMPLE).recommend(**QUERY)
    with serving(tmp_path, "--deadline=20") as server:
        assert server.ask(**QUERY)[0] == 503


def test_no_altered_byte_gives_a_wrong_row_or_hides_one(store_url):
    """The reader is opened past any check of the whole, as one is that was open before."""
    store, rng = open_store(store_url), random.Random(0)
    rows = sorted(one(b"value %d" % n, row_key(str(n))) for n in range(300))
    path = file_of(store_url, publish(store, batches=[rows]))
    generation, whole = live(store).snapshot.generation, path.read_bytes()
    used, some = [place for place, byte in enumerate(whole) if byte], rows[::10]
    # Headers, pointers and the index lie at the two ends of SQLite's pages.
    edges = [place for place in used if not 120 < place % 16384 < 16384 - 300]
    refused = 0
    for place in rng.sample(used, 200) + rng.sample(edges, 600):
        path.write_bytes(whole[:place] + bytes([rng.randrange(256)]) + whole[place + 1 :])
        try:
            assert store.open(generation).rows("t", [row.key for row in some]) == some, place
        except StoreError:
            refused += 1
    assert refused > 200


def test_another_generations_file_is_refused(store_url):
    store = open_store(store_url)
    shutil.copy(*(file_of(store_url, publish(store, value)) for value in (b"old", b"new")))
    with pytest.raises(StoreError, match="is damaged"):
        live(store)


def test_a_released_generation_has_its_shape_checked(tmp_path, store_url):
    shutil.copytree(Path(__file__).with_name("released") / "format-1", tmp_path / "tinyrec-data")
    store = open_store(store_url)
    with closing(sqlite3.connect(file_of(store_url, store.catalog("clicks").live_id))) as file:
        file.executescript("UPDATE items SET data = substr(data, 2)")
    with pytest.raises(StoreError, match="is damaged"):
        LiveGeneration(store, "clicks", FORMAT).refresh()


def test_load_refuses_rows_with_an_altered_byte(tmp_path, tinyrec, example_log):
    tinyrec("build", example_log, "--output=rows")
    overwrite(tmp_path / "rows/part-00000", b"2:3:D", b"9:3:D")
    assert "is damaged" in tinyrec("load", "rows", status=1).stderr
    assert json.loads(tinyrec("generations", "--json").stdout)["live"] is None


@pytest.mark.servers
def test_hbase_gives_no_altered_cell(tmp_path, tinyrec, cluster):
    """On plain files, HBase itself hands over a block that has failed its checksum."""
    url, job = cluster.new_store(), click_job(strategies=("degree",), keep=None)
    log = WORKED_EXAMPLE + [WORKED_EXAMPLE[0]._replace(user="9", item=str(n)) for n in range(60)]
    built = build_into(url, write_csv(tmp_path / "log", log), job)
    reader = LiveGeneration(open_store(url), "clicks", FORMAT).refresh().snapshot.reader

    def alter(table):
        table.put(b"f3dd:3:A", {b"p:head": b"9\x003\x00D\x00"})
        key, stored = next(row for row in table.scan() if row[0].endswith(b":3:0"))
        table.put(key, {max(stored): b"9"})

    hbase_table(url, built, alter)
    with pytest.raises(StoreError, match="is damaged"):
        reader.heads("items", [row_key("3", "A")])
    with pytest.raises(StoreError, match="is damaged"):
        reader.row("items", row_key("3", "0"))
    assert "is damaged" in tinyrec("doctor", f"--store={url}", status=1).stdout
