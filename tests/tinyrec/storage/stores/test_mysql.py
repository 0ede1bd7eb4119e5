"""What is particular to the MySQL store, on a real MariaDB and a real MySQL."""

import time
from pathlib import Path

import pytest

from hbase_schema.rows import Row, row_key
from tests.batches import batch_of
from tests.logs import WORKED_EXAMPLE
from tests.processes import frozen
from tests.tinyrec.storage.stores.test_contract import KEY, draft, live, one, publish, value
from tests.tinyrec_app.answers import assert_serves, write_mixed_logs
from tinyrec.storage.stores import mysql_server
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.store import within
from tinyrec.storage.stores.urls import open_store

pytestmark = pytest.mark.servers
RELEASED = sorted(Path(__file__).with_name("released_mysql").iterdir())


@pytest.fixture
def url(sql_server):
    return sql_server.new_database()


@pytest.mark.release
def test_it_serves_items_beside_the_sales_in_one_database(tmp_path, tinyrec, url):
    (tmp_path / "sales.csv").write_text("time,item\n1633000100,7\n")
    log = write_mixed_logs(tmp_path / "logs")
    tinyrec("build", "logs", f"--store={url}")
    tinyrec("sales", "load", "sales.csv", f"--database={url}")
    assert_serves(tmp_path, url, log)
    assert "is live" in tinyrec("doctor", f"--store={url}").stdout


@pytest.mark.parametrize("local_infile", ["ON", "OFF"])
def test_rows_are_bulk_loaded_where_the_server_lets_them_be(sql_server, url, local_infile):
    def inserts_so_far():
        return int(sql_server.execute("SHOW GLOBAL STATUS LIKE 'Com_insert'")[0][1])

    rows = [Row(KEY, b"\\N\t\n\0\xff", b"\\" * (5 << 20)), Row(row_key("z"), b"'", b"")]
    with (
        sql_server.setting("local_infile", local_infile),
        sql_server.setting("max_allowed_packet", 4 << 20),
        sql_server.setting("sql_mode", "'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'"),
    ):
        store, before = open_store(url), inserts_so_far()
        with draft(store) as generation:
            generation.put(batch_of("t", rows))
            generation.publish(1, {}, {})
        assert live(store).snapshot.reader.rows("t", [row.key for row in rows]) == rows
    assert (inserts_so_far() - before == 1) == (local_infile == "ON")  # the one is the catalog's


def test_a_build_that_lost_its_lock_changes_nothing(sql_server, url):
    store = open_store(url)
    publish(store, b"old")
    with draft(store) as generation:
        generation.put(batch_of("t", [one(b"lost")]))
        sql_server.disconnect_clients()
        winner = publish(open_store(url), b"won")
        with pytest.raises(StoreError):
            generation.publish(1, {}, {})
    assert value(store) == b"won"
    assert len(store.stored_ids("things")) == 2
    assert winner in store.stored_ids("things")


def test_a_quiet_build_keeps_its_lock(url, monkeypatch):
    monkeypatch.setattr(mysql_server, "IDLE_SECONDS", 1)
    with draft(store := open_store(url)) as generation:
        time.sleep(2.5)
        generation.put(batch_of("t", [one(b"slow")]))
        generation.publish(1, {}, {})
    assert value(store) == b"slow"


def test_a_frozen_server_fails_a_read_and_its_late_reply_answers_no_other(sql_server, url):
    publish(store := open_store(url), b"v")
    reader = live(store).snapshot.reader
    with (
        frozen(sql_server.process),
        pytest.raises(StoreError, match=r"timed out|in time"),
        within(0.3),
    ):
        reader.heads("t", [KEY])
    assert reader.heads("t", [row_key("other")]) == [b""]


def test_errors_name_the_server_and_not_the_password(tinyrec, url, example_log):
    for wrong, cause in [
        (url.replace("s3cr", "wr0ng"), "Access denied"),
        (f"{url}_absent", "_absent"),
        (f"{url}?ssl_ca=/no/file", "ssl_ca names no file: '/no/file'"),
    ]:
        error = tinyrec("build", example_log, f"--store={wrong}", status=1).stderr
        assert cause in error
        assert "mysql://127.0.0.1" in error
        assert "s3cr" not in error
        assert "wr0ng" not in error


def test_the_database_names_a_missing_certificate_too(tmp_path, tinyrec, url):
    error = tinyrec("sales", "verify", f"--database={url}?ssl_ca=/no/file", status=1).stderr
    assert "/no/file: ssl_ca names no file" in error


def test_a_later_version_is_refused(sql_server, url):
    publish(store := open_store(url))
    sql_server.execute(f"UPDATE {url.rpartition('/')[2]}.tinyrec_catalogs SET version = 2")
    with pytest.raises(StoreError, match="later tinyrec"):
        store.catalog("things")


@pytest.mark.parametrize("dump", RELEASED, ids=lambda path: path.name)
def test_a_store_from_any_release_still_serves(tmp_path, sql_server, url, dump):
    """Each dump holds the worked example as one format wrote it. Never make them again."""
    sql_server.restore(url, dump.read_bytes())
    assert_serves(tmp_path, url, WORKED_EXAMPLE)
