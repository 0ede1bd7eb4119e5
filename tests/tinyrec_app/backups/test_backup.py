"""`tinyrec backup` and `tinyrec restore`, on real stores, databases and servers."""

import json
import multiprocessing
import os
import random
import shutil
import signal
import stat
import zipfile

import pytest
from msgspec.structs import replace

from tests.brute_force import Click
from tests.jobs import build_into, click_job
from tests.logs import MIDNIGHT, dense_log, write_tracking_log
from tests.processes import TINYREC, eventually, run
from tests.slow import on_release, server_on_release
from tests.tinyrec.sales.shops import sold
from tests.tinyrec.storage.database.faults import small_disk
from tests.tinyrec_app.backups.shop import (
    SETTINGS,
    VERSION_1,
    answers,
    back_up_from,
    database_in,
    list_on_page,
    make_shop,
    restore_into,
    served,
    store_in,
)
from tinyrec.readers.progress import Unwatched
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.backups import archive
from tinyrec_app.backups.errors import BackupError
from tinyrec_app.backups.folder import draft_folder

KEY = "the-server-key-of-a-made-up-shop-for-tests"
RELEASED_ANSWERS = json.loads(VERSION_1.with_name("answers.json").read_text())


def rows_of(url, dataset="clicks"):
    """Every row of the live generation, read one by one."""
    live = (store := open_store(url)).catalog(dataset).live
    reader = store.open(live)
    return {table: {k: reader.row(table, k) for k in reader.keys(table)} for table in live.rows}


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


class During(Unwatched):
    """Does something once, when a stage has begun its work."""

    def __init__(self, stage, action):
        self._stage, self._action, self._is_there, self.is_done = stage, action, False, False

    def begin(self, stage, total):
        self._is_there = stage == self._stage

    def advance(self, amount):
        if self._is_there and not self.is_done:
            self.is_done = True
            self._action()


def without_scores(replies):
    """Another kind of processor may round them differently."""
    return json.loads(json.dumps(replies), object_hook=lambda found: found | {"score": None})


def assert_serves_as_released(folder, *options):
    with served(folder, "--allow-origin=https://shop.example", *options) as server:
        found = answers(server, RELEASED_ANSWERS.keys() - {"forgotten", "contacts"})
        assert without_scores(found) == without_scores(RELEASED_ANSWERS)
        assert list_on_page(server, KEY)
        assert not list_on_page(server, "another key")


def test_a_backup_of_version_1_serves_again_with_no_build(tinyrec, tmp_path):
    said = tinyrec("restore", VERSION_1)
    assert "Restoring the database ..." in said.stderr
    assert KEY not in said.stdout + said.stderr
    assert (tmp_path / "tinyrec.restored.toml").read_text() == SETTINGS
    private = ["tinyrec.restored.toml", "tinyrec-data/server-key", "tinyrec-data/admin-token"]
    assert [mode_of(tmp_path / name) for name in private] == [0o600] * 3
    assert_serves_as_released(tmp_path)


@pytest.mark.release
def test_an_empty_machine_answers_exactly_as_the_running_server_did(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir(), new.mkdir()
    make_shop(old, people=700)
    with served(old) as server:
        view = {"type": "view", "userid": "u5", "items": [{"shopid": "s", "itemid": "kayak8"}]}
        assert server.shop.send("POST", "/api/v1/events", view)[0] == 202
        eventually(lambda: "kayak8" in str(answers(server, ["recently_viewed"])))
        before, on_page = answers(server), list_on_page(server, server.server_key)
        run(old, "backup", file := tmp_path / "shop.zip")
    assert [name for name, reply in before.items() if reply.get("items") == []] == ["forgotten"]
    shutil.rmtree(old)
    run(new, "restore", file)
    (new / "tinyrec.restored.toml").rename(new / "tinyrec.toml")
    with served(new) as again:
        assert answers(again) == before
        assert list_on_page(again, server.server_key) == on_page != []
        assert again.admin_token == server.admin_token


@pytest.mark.parametrize("kind", list(map(server_on_release, ["mariadb", "mysql", "postgresql"])))
def test_a_shop_moves_to_a_database_server_and_back(request, tmp_path, kind):
    url = request.getfixturevalue(kind).new_database()
    options = [f"--database={url}", *[f"--store={url}"] * (kind != "postgresql")]
    run(tmp_path, "restore", VERSION_1, *options)
    assert_serves_as_released(tmp_path, *options)
    run(tmp_path, "backup", file := tmp_path / "moved.zip", *options)
    (home := tmp_path / "home").mkdir()
    run(home, "restore", file)
    assert_serves_as_released(home)


_EVERY_STORE = [on_release("sqlite"), *map(server_on_release, ["hbase", "mariadb", "mysql"])]


@pytest.mark.parametrize("any_store", _EVERY_STORE, indirect=True)
def test_every_row_goes_into_any_store_and_comes_out_again(tmp_path, any_store):
    first, middle, last = (tmp_path / name for name in ("first", "middle", "last"))
    restore_into(first)
    long_rows = [Click("u", "s", f"i:{n}", MIDNIGHT + n) for n in range(80)]
    log = write_tracking_log(tmp_path / "log", dense_log(1, clicks=300) + long_rows)
    build_into(store_in(first), log, click_job(keep=None))
    assert any(row.tail for row in rows_of(store_in(first))["items"].values())
    back_up_from(first, tmp_path / "1.zip")
    restore_into(middle, tmp_path / "1.zip", store=any_store)
    back_up_from(middle, tmp_path / "2.zip", store=any_store)
    restore_into(last, tmp_path / "2.zip")
    for dataset in ("clicks", "contacts"):
        assert rows_of(store_in(last), dataset) == rows_of(store_in(first), dataset)
        old, new = (open_store(store_in(one)).catalog(dataset) for one in (first, last))
        assert (new.live, new.forgotten) == (replace(old.live, replaced=None), old.forgotten)


@pytest.mark.parametrize("released", ["format-1", on_release("format-2"), on_release("format-3")])
def test_a_store_of_an_earlier_release_with_no_database(tmp_path, released):
    stores = VERSION_1.parents[4] / "tinyrec/storage/stores/released"
    shutil.copytree(stores / released, tmp_path / "old/tinyrec-data")
    assert not back_up_from(tmp_path / "old", tmp_path / "1.zip").has_database
    restore_into(tmp_path / "new", tmp_path / "1.zip")
    assert rows_of(store_in(tmp_path / "new")) == rows_of(store_in(tmp_path / "old"))
    assert not (tmp_path / "new/tinyrec-data/state.db").exists()


@pytest.mark.release
@pytest.mark.parametrize("any_store", ["sqlite", server_on_release("mariadb")], indirect=True)
def test_builds_and_an_erasure_may_overtake_a_backup(tmp_path, any_store, example_log):
    restore_into(tmp_path, store=any_store)
    store, old_rows = open_store(any_store), rows_of(any_store)
    old = store.catalog("clicks").live

    def overtake():
        while store.catalog("clicks").find(old.id):
            build_into(any_store, example_log)
        store.update_catalog("clicks", lambda now: now.having_forgotten({"ab": 7}))

    during = During("Copying the clicks build", overtake)
    back_up_from(tmp_path, tmp_path / "1.zip", during, any_store)
    assert old.id not in store.stored_ids("clicks")
    restore_into(tmp_path / "new", tmp_path / "1.zip")
    # A file that is open outlives its name, and a server's table does not.
    assert rows_of(store_in(tmp_path / "new")) == (
        old_rows if store.local_folder else rows_of(any_store)
    )
    assert open_store(store_in(tmp_path / "new")).catalog("clicks").forgotten["ab"] == 7


def _with_manifest(file, change):
    with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(file, "w") as new:
        first, *others = old.namelist()
        change(manifest := json.loads(old.read(first)))
        new.writestr(first, json.dumps(manifest))
        for name in others:
            new.writestr(name, old.read(name))


def _with_bytes(file, change):
    file.write_bytes(change(VERSION_1.read_bytes()))


@pytest.mark.parametrize(
    ("write", "change", "said"),
    [
        (_with_bytes, lambda data: data[:-1], "is damaged or cut short"),
        (_with_bytes, lambda data: data[:40_000] + b"?" + data[40_001:], "is damaged or cut short"),
        (_with_bytes, lambda _: b"", "is not a file that `tinyrec backup` made"),
        (_with_bytes, lambda _: b"SQLite format 3\0", "run `tinyrec database restore`"),
        (_with_manifest, lambda m: m.update(version=2, secrets=[]), "version 2, and this tinyrec"),
        (_with_manifest, lambda m: m["generations"][1].update(format=99), "a later tinyrec built"),
        (_with_manifest, lambda m: m["generations"][0].update(id="../x"), "would not name so"),
        (_with_manifest, lambda m: m["generations"][0].update(dataset="x"), "an unknown data set"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_changes(tinyrec, tmp_path, write, change, said):
    write(file := tmp_path / "bad.zip", change)
    assert said in tinyrec("restore", file, status=1).stderr
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.release
def test_no_changed_byte_or_missing_end_passes_for_a_whole_backup(tmp_path):
    def content(file):
        return archive.unpack(file, folder, Unwatched()), files_in(folder)

    (folder := tmp_path / "unpacked").mkdir()
    whole, expected, rng = VERSION_1.read_bytes(), content(VERSION_1), random.Random(0)
    file, refused = tmp_path / "bad.zip", 0
    places = [*range(50), *rng.sample(range(len(whole)), 30), *range(len(whole) - 300, len(whole))]
    for place in places:
        file.write_bytes(whole[:place])
        with pytest.raises(BackupError):
            content(file)
        changed = whole[place] ^ 1 << rng.randrange(8)
        file.write_bytes(whole[:place] + bytes([changed]) + whole[place + 1 :])
        try:
            assert content(file) == expected  # as when only a member's date has changed
        except BackupError:
            refused += 1
    assert refused > len(places) / 2


def test_a_database_with_data_is_refused_before_anything_is_written(tinyrec, tmp_path):
    tinyrec("rules", "hide", "s:other")
    before = files_in(tmp_path)
    assert "holds data already" in tinyrec("restore", VERSION_1, status=1).stderr
    assert files_in(tmp_path) == before


def test_a_restore_that_fails_at_its_end_leaves_the_store_as_it_was(tmp_path, example_log):
    for _ in range(3):
        build_into(store_in(tmp_path), example_log)
    store = open_store(store_in(tmp_path))
    before, rows = store.catalog("clicks"), rows_of(store_in(tmp_path))

    def interrupt():
        assert store.catalog("clicks") != before
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        restore_into(tmp_path, progress=During("Restoring the database", interrupt))
    assert (store.catalog("clicks"), rows_of(store_in(tmp_path))) == (before, rows)
    assert set(store.stored_ids("clicks")) == {one.id for one in before.generations}
    assert (store.catalog("contacts").live, store.stored_ids("contacts")) == (None, [])
    assert not [*tmp_path.glob("*.toml"), *tmp_path.glob("*/*-key"), *tmp_path.glob("*/*-token")]
    assert not sold(database_in(tmp_path))


def _be_killed_restoring(folder, stage):
    os.environ["TMPDIR"] = str(folder)
    restore_into(folder, progress=During(stage, lambda: os.kill(os.getpid(), signal.SIGKILL)))


@pytest.mark.release
@pytest.mark.parametrize("stage", ["Restoring the contacts build", "Restoring the database"])
def test_a_restore_that_was_killed_is_run_again(tinyrec, tmp_path, stage):
    spawning = multiprocessing.get_context("spawn")
    (killed := spawning.Process(target=_be_killed_restoring, args=(tmp_path, stage))).start()
    killed.join()
    assert killed.exitcode == -signal.SIGKILL
    tinyrec("restore", VERSION_1)
    assert_serves_as_released(tmp_path)


@pytest.mark.release
def test_a_lost_database_comes_back_beside_later_secrets_and_erasures(tinyrec, tmp_path):
    restore_into(tmp_path)
    store, key = open_store(store_in(tmp_path)), tmp_path / "tinyrec-data/server-key"
    sales, rows = sold(database_in(tmp_path)), rows_of(store_in(tmp_path))
    store.update_catalog("clicks", lambda now: now.having_forgotten({"ab": 7}))
    key.write_text("a later key")
    for file in tmp_path.glob("tinyrec-data/state.db*"):
        file.unlink()
    assert "there was a database" in tinyrec("backup", "1.zip", status=1).stderr

    before = files_in(tmp_path)
    refusal = tinyrec("restore", VERSION_1, status=1).stderr
    assert "server-key: the backup has another secret" in refusal
    assert files_in(tmp_path) == before
    assert "run `tinyrec restore`" in tinyrec("database", "restore", VERSION_1, status=1).stderr
    restored = tinyrec("restore", VERSION_1, "--keep-secrets").stdout
    assert ("admin-token" in restored, "server-key" in restored) == (True, False)
    assert (key.read_text(), store.catalog("clicks").forgotten["ab"]) == ("a later key", 7)
    assert (sold(database_in(tmp_path)), rows_of(store_in(tmp_path))) == (sales, rows)


@pytest.mark.release
def test_it_finds_the_data_and_the_secrets_where_serve_does(tinyrec, tmp_path):
    assert "nothing to back up" in tinyrec("backup", "1.zip", status=1).stderr
    places = 'store = "sqlite:///a/s.db"\ndatabase = "sqlite:///a/d.db"\nserver-key-file = "a/key"'
    (tmp_path / "tinyrec.toml").write_text(f"[serve]\n{places}")
    tinyrec("restore", VERSION_1)
    assert (tmp_path / "a/key").read_text().strip() == KEY
    made = json.loads(tinyrec("backup", "1.zip", "--json").stdout)
    assert (made["database"], list(made["generations"])) == (True, ["clicks", "contacts"])
    assert (made["secrets"], mode_of(tmp_path / "1.zip")) == (["admin-token", "server-key"], 0o600)
    assert "exists already" in tinyrec("backup", "1.zip", status=1).stderr


def test_a_folder_keeps_the_newest_and_loses_none_to_a_backup_that_fails(tinyrec, tmp_path):
    restore_into(tmp_path)
    assert "--keep needs a folder" in tinyrec("backup", "nightly", "--keep=2", status=2).stderr
    (left := tmp_path / "nightly/.tinyrec-draft-killed").mkdir(parents=True)
    (left / "lock").touch()
    folder, dated = left.parent, [f"tinyrec-{year}0101-033000.zip" for year in (2020, 2998, 2999)]
    for name in (*dated, "mine.zip"):
        (folder / name).touch()
    with draft_folder(folder) as under_way:
        made = json.loads(tinyrec("backup", folder, "--keep=2", "--json").stdout)["file"]
        assert under_way.exists()
    kept = files_in(folder)
    assert set(map(str, kept)) == {made, f"{folder}/{dated[2]}", f"{folder}/mine.zip"}

    next(tmp_path.glob("tinyrec-data/store.db.clicks.2*")).write_text("damaged" * 100)
    (folder / made).rename(folder / dated[0])  # or a backup within the second would find its name
    kept = files_in(folder)
    assert "cannot be copied" in tinyrec("backup", folder, "--keep=1", status=1).stderr
    assert files_in(folder) == kept


@pytest.mark.release
def test_a_backup_stops_before_it_fills_the_disk(tmp_path):
    restore_into(tmp_path)
    with small_disk(tmp_path / "small", mebibytes=20) as disk:
        (filler := disk.from_outside / "filler").write_bytes(bytes((19 << 20) - 300_000))
        said = run(tmp_path, "backup", "small", status=1, command=[*disk.enter, *TINYREC]).stderr
        assert "Copying the clicks build" in said
        assert "the backup would fill this disk" in said
        assert list(disk.from_outside.iterdir()) == [filler]
