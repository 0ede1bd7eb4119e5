"""What is particular to the MySQL store, on a real MariaDB."""

import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from hbase_schema.rows import Row, row_key
from stores import mysql_lock
from stores.deadline import within
from stores.errors import StoreError
from stores.urls import open_store
from tests.batches import batch_of
from tests.logs import WORKED_EXAMPLE
from tests.processes import frozen
from tests.stores.test_contract import KEY, draft, live, one, publish, value
from tests.tinyrec.answers import assert_serves, write_mixed_logs

pytestmark = pytest.mark.servers
RELEASED = sorted(Path(__file__).with_name("released_mysql").iterdir())


@pytest.fixture
def url(mariadb):
    return mariadb.new_database()


def sql(mariadb, statement):
    return mariadb.client("mariadb", "--skip-column-names", "--execute", statement).decode()


@contextmanager
def server_setting(mariadb, name, setting):
    sql(mariadb, f"SET GLOBAL {name} = {setting}")
    try:
        yield
    finally:
        sql(mariadb, f"SET GLOBAL {name} = DEFAULT")


def test_it_serves_items_beside_the_sales_in_one_database(tmp_path, tinyrec, url):
    (tmp_path / "sales.csv").write_text("time,item\n1633000100,7\n")
    log = write_mixed_logs(tmp_path / "logs")
    tinyrec("build", "logs", f"--store={url}")
    tinyrec("sales", "load", "sales.csv", f"--database={url}")
    assert_serves(tmp_path, url, log)
    assert "is live" in tinyrec("doctor", f"--store={url}").stdout


@pytest.mark.parametrize("local_infile", ["ON", "OFF"])
def test_rows_are_bulk_loaded_where_the_server_lets_them_be(mariadb, url, local_infile):
    def inserts_so_far():
        return int(sql(mariadb, "SHOW GLOBAL STATUS LIKE 'Com_insert'").split()[1])

    rows = [Row(KEY, b"\\N\t\n\0\xff", b"\\" * (5 << 20)), Row(row_key("z"), b"'", b"")]
    with (
        server_setting(mariadb, "local_infile", local_infile),
        server_setting(mariadb, "max_allowed_packet", 4 << 20),
        server_setting(mariadb, "sql_mode", "'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'"),
    ):
        store, before = open_store(url), inserts_so_far()
        with draft(store) as generation:
            generation.put(batch_of("t", rows))
            generation.publish(1, {}, {})
        assert live(store).snapshot.reader.rows("t", [row.key for row in rows]) == rows
    assert (inserts_so_far() - before == 1) == (local_infile == "ON")  # the one is the catalog's


def test_a_build_that_lost_its_lock_changes_nothing(mariadb, url):
    store = open_store(url)
    publish(store, b"old")
    with draft(store) as generation:
        generation.put(batch_of("t", [one(b"lost")]))
        sql(mariadb, "KILL USER shop")
        winner = publish(open_store(url), b"won")
        with pytest.raises(StoreError):
            generation.publish(1, {}, {})
    assert value(store) == b"won"
    assert len(store.stored_ids("things")) == 2
    assert winner in store.stored_ids("things")


def test_a_quiet_build_keeps_its_lock(url, monkeypatch):
    monkeypatch.setattr(mysql_lock, "IDLE_SECONDS", 1)
    with draft(store := open_store(url)) as generation:
        time.sleep(2.5)
        generation.put(batch_of("t", [one(b"slow")]))
        generation.publish(1, {}, {})
    assert value(store) == b"slow"


def test_a_frozen_server_fails_a_read_and_its_late_reply_answers_no_other(mariadb, url):
    publish(store := open_store(url), b"v")
    reader = live(store).snapshot.reader
    with (
        frozen(mariadb.process),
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


def test_a_later_version_is_refused(mariadb, url):
    publish(store := open_store(url))
    sql(mariadb, f"UPDATE {url.rpartition('/')[2]}.tinyrec_catalogs SET version = 2")
    with pytest.raises(StoreError, match="later tinyrec"):
        store.catalog("things")


@pytest.mark.parametrize("dump", RELEASED, ids=lambda path: path.name)
def test_a_store_from_any_release_still_serves(tmp_path, mariadb, url, dump):
    """Each dump holds the worked example as one format wrote it. Never make them again."""
    mariadb.client("mariadb", url.rpartition("/")[2], given=dump.read_bytes())
    assert_serves(tmp_path, url, WORKED_EXAMPLE)
