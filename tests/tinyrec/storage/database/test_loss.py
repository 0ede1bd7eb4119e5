"""A database that was lost is never taken for one that was never made."""

import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.processes import eventually, run, serving
from tests.tinyrec.events.pipeline import EVENTS, append, event, lines_of, total
from tests.tinyrec.rules.shop import NOW, names, stock
from tests.tinyrec.sales.shops import opened
from tests.tinyrec.storage.database.faults import ADMIN, TOKEN, lose, new_view, tables_in
from tinyrec.events.log.addresses import open_log
from tinyrec.storage.database.backup import restore
from tinyrec.storage.database.errors import DatabaseError, LostError
from tinyrec.storage.database.versions import VERSION, stored_version

TOP = "/api/v1/shops/1/top"


class Shop:
    """One that hides shop 1."""

    def __init__(self, folder, url):
        self.folder, self.url = folder, url
        stock(folder, url)
        self.run("rules", "hide", "--shop=1")

    def run(self, *arguments, status=0, folder=None):
        return run(folder or self.folder, *arguments, f"--database={self.url}", status=status)

    def serving(self, *options):
        return serving(self.folder, f"--database={self.url}", "--deadline=20", *options, env=TOKEN)


def shown(server):
    """Whether the hidden shop is listed, and what is degraded; or else the status."""
    status, reply = server.ask(strategy="popular")
    return ("1" in dict(names(reply)), reply["degraded"]) if status == 200 else status


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path, f"sqlite:///{tmp_path}/tinyrec-data/state.db")


def test_a_restart_without_the_database_uses_the_copy_or_serves_nothing(shop):
    with shop.serving() as server:
        assert shown(server) == (False, [])
    shop.run("rules", "hide", "--shop=2")
    lose(shop.url)
    [copy] = shop.folder.glob("tinyrec-data/rules-*")
    kept = copy.read_bytes()
    with shop.serving() as server:
        assert shown(server) == (False, ["rules", "catalog"])
        assert "2" not in dict(names(server.recommend(strategy="popular")))
        # Who may be trusted was in the database too, so only the admin and the log are told why.
        assert server.get("/readyz")[1]["error"]["message"] == "not ready"
        for path in ("/readyz", "/api/v1/reports", "/api/v1/reports/live", "/admin/v1/events"):
            status, reply = server.send("GET", path, None, ADMIN)
            assert (status, "missing or empty" in str(reply)) == (503, True), path
    assert copy.read_bytes() == kept
    copy.unlink()
    with shop.serving() as server:
        assert shown(server) == 503
        reply = server.send("GET", "/api/v1/recommend?itemid=7", None, ADMIN)[1]
        assert "start-afresh" in reply["error"]["message"]
        assert "start-afresh" in server.output
        shop.run("database", "start-afresh")
        eventually(lambda: shown(server) == (True, []))
        eventually(lambda: server.get("/readyz")[0] == 200)


@pytest.mark.parametrize("cut", [slice(0), slice(-3)], ids=["the whole", "its rules"])
def test_a_damaged_copy_is_a_sign_of_rules_that_are_not_known(shop, cut):
    with shop.serving():
        pass
    lose(shop.url)
    for mark in shop.folder.glob("tinyrec-data/had-*"):
        mark.unlink()
    [copy] = shop.folder.glob("tinyrec-data/rules-*")
    copy.write_bytes(copy.read_bytes()[cut] + b"bad")
    with shop.serving() as server:
        assert shown(server) == 503


def test_nothing_makes_a_new_database_in_place_of_a_lost_one(tmp_path, new_database):
    shop = Shop(tmp_path, new_database())
    (tmp_path / "events.jsonl").write_bytes(lines_of([event("1")]))
    shop.run("database", "backup", "backup.db")
    with shop.serving(NOW) as server:
        ranks = server.get(TOP)
        lose(shop.url)
        assert server.send("POST", EVENTS, new_view())[0] == 503
        assert server.send("POST", "/admin/v1/rules", {"add": []}, ADMIN)[0] == 503
        eventually(lambda: shown(server) == (False, ["rules", "catalog"]))
        eventually(lambda: "cannot read sales" in server.output)
        assert server.get(TOP) == ranks
        for command in ("sales load sales.csv", "events load events.jsonl", "rules list"):
            assert "database start-afresh" in shop.run(*command.split(), status=1).stderr
        assert "missing or empty" in shop.run("doctor", status=1).stdout
        assert tables_in(shop.url) == []

        shop.run("database", "restore", "backup.db")
        eventually(lambda: shown(server) == (False, []))
        assert server.send("POST", EVENTS, new_view())[0] == 202
        eventually(lambda: server.get("/readyz")[0] == 200)


def test_rules_outlive_a_database_made_anew_by_one_who_knew_of_none(tmp_path, new_database):
    shop = Shop(tmp_path, new_database())
    (elsewhere := tmp_path / "another host").mkdir()
    with shop.serving() as server:
        lose(shop.url)
        if shop.url.startswith("sqlite"):
            shutil.rmtree(tmp_path / "data")
        assert "Made a new database" in shop.run("rules", "hide", "2:7", folder=elsewhere).stderr
        eventually(lambda: server.output.count("made anew") == 2 or shown(server)[0])
        assert shown(server) == (False, ["rules", "catalog"])
    with shop.serving() as server:
        assert shown(server) == (False, ["rules", "catalog"])
        shop.run("database", "start-afresh")
        eventually(lambda: shown(server) == (True, []))
    assert "2:7" in shop.run("rules", "list").stdout


def test_a_lost_database_has_no_version_at_any_step_of_its_restore(
    tmp_path, new_database, monkeypatch
):
    """A server that saw one would migrate it too, or write to it."""
    shop = Shop(tmp_path, new_database())
    shop.run("database", "backup", "backup.db")
    lose(shop.url)
    monkeypatch.chdir(tmp_path)
    refusals = []

    def look(_connection, _cursor, statement, *_):
        if statement.lstrip().startswith(("CREATE", "DROP", "INSERT", "DELETE")):
            with pytest.raises(LostError):
                stored_version(of_a_server)
            refusals.append(statement)

    with opened(shop.url) as database, opened(shop.url) as of_a_server:
        sa.event.listen(database._engine, "before_cursor_execute", look)
        restore(tmp_path / "backup.db", database, lambda _: lambda _: None)
        assert (stored_version(of_a_server), len(refusals) > 20) == (VERSION, True)


def test_a_restore_that_fails_leaves_the_database_lost(tmp_path, new_database, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop = Shop(tmp_path, new_database())
    shop.run("database", "backup", "backup.db")
    lose(shop.url)
    with opened(shop.url) as database, pytest.raises(ZeroDivisionError):
        restore(tmp_path / "backup.db", database, lambda _: lambda _: 1 / 0)
    assert "missing or empty" in shop.run("sales", "load", "sales.csv", status=1).stderr
    shop.run("database", "restore", "backup.db")
    shop.run("sales", "verify")


def test_a_long_running_writer_never_writes_to_a_file_that_was_deleted(shop):
    shop.run("database", "backup", "backup.db")
    with opened(shop.url) as database:
        append(log := open_log(database, None), [event("1")])
        lose(shop.url)
        with pytest.raises(DatabaseError, match="missing or empty"):
            append(log, [event("2")])
        shop.run("database", "restore", "backup.db")
        append(log, [event("3")])
    shop.run("events", "work", "--once")
    assert total(shop.url, "views") == [1]


def test_a_shop_that_never_had_a_database_is_served_and_gets_one_when_needed(shop):
    lose(shop.url)
    for mark in shop.folder.glob("tinyrec-data/had-*"):
        mark.unlink()
    before = sorted(shop.folder.glob("tinyrec-data/[hr]*"))
    with shop.serving() as server:
        assert (shown(server), server.get("/readyz")[0]) == ((True, []), 200)
        assert sorted(shop.folder.glob("tinyrec-data/[hr]*")) == before
        assert server.send("POST", EVENTS, new_view())[0] == 202
    assert Path(shop.url.removeprefix("sqlite:///")).exists()
