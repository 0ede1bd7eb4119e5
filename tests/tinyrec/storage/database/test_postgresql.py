"""What only PostgreSQL has: schemas, sockets with peer authentication, and its own settings."""

import getpass
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import psycopg
import pytest
import sqlalchemy as sa

from tests import daemons
from tests.processes import eventually, serving
from tests.tinyrec.events.pipeline import EVENTS, count, event, total
from tests.tinyrec.sales.shops import NOON, execute, opened, sold
from tests.tinyrec.storage.database.faults import new_view, small_disk
from tests.tinyrec.storage.database.test_backup import unwatched
from tests.tinyrec.storage.database.test_health import complaint
from tests.tinyrec.storage.shop_tables.tables import follow_sales
from tinyrec.events.state import read_state
from tinyrec.storage.database.backup import back_up, restore
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import DatabaseError, UnreachableError
from tinyrec.storage.database.tables import event_state
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.database.versions import migrate, stored_version

pytestmark = [pytest.mark.servers, pytest.mark.release]


def name_of(url):
    return url.rpartition("/")[2]


def is_waiting(server):
    return server.execute("SELECT 1 FROM pg_locks WHERE NOT granted")


def counted(database):
    with database.writing() as connection:
        return read_state(connection, lock=True).counted


def test_a_socket_needs_no_password(tinyrec, postgresql):
    name, user = name_of(postgresql.new_database()), getpass.getuser()
    if user != "root":
        postgresql.execute(f'CREATE ROLE "{user}" LOGIN IN ROLE shop')
    url = f"postgres:///{name}?host={postgresql.home}&port={postgresql.port}"
    tinyrec("rules", "hide", "1:7", f"--database={url}")
    assert "1:7" in tinyrec("rules", "list", f"--database={url}").stdout
    refused = tinyrec("rules", "list", f"--database={url}&user=shop", status=1)
    assert "Peer authentication failed" in refused.stderr


def test_each_schema_is_a_database_and_the_shop_s_is_not_touched(postgresql):
    url = postgresql.new_database()
    execute(url, "CREATE TABLE documents (id INT)", "CREATE TABLE event_state (id INT)")
    count(url, [event("1")])
    count(other := f"{url}?schema=Second%20Shop", [event("2"), event("3")])
    assert (total(url, "views"), total(other, "views")) == ([1], [2])
    listed = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"
    assert postgresql.execute(listed, database=name_of(url)) == [("documents",), ("event_state",)]


def test_a_user_with_few_rights_is_told_what_is_missing(postgresql):
    name = name_of(url := postgresql.new_database())
    postgresql.execute(f"ALTER DATABASE {name} OWNER TO root")
    with opened(url) as database:
        with pytest.raises(DatabaseError, match=r"permission denied.*CREATE SCHEMA"):
            migrate(database)
        postgresql.execute("CREATE SCHEMA tinyrec AUTHORIZATION shop", database=name)
        migrate(database)
    postgresql.execute("ALTER SCHEMA tinyrec OWNER TO root", database=name)
    unmarked = opened(url.replace("127.0.0.1", "localhost"))
    with unmarked as database, pytest.raises(DatabaseError, match="permission denied for schema"):
        stored_version(database)


def test_a_mistake_in_the_url_is_no_outage(postgresql):
    url = postgresql.new_database()
    for wrong, cause in (url.replace("s3cr", "s3cx"), "password auth"), (f"{url}x", "not exist"):
        with opened(wrong) as database, pytest.raises(DatabaseError, match=cause) as refusal:
            stored_version(database)
        assert not isinstance(refusal.value, UnreachableError)
        assert "s3c" not in str(refusal.value)


def test_a_writer_that_waited_sees_the_last_one_and_a_reader_does_not(postgresql):
    with opened(postgresql.new_database()) as database, ThreadPoolExecutor(1) as pool:
        migrate(database)
        with database.reading() as reader:
            assert read_state(reader).counted == 0
            with database.writing() as first:
                first.execute(event_state.update().values(counted=5))
                second = pool.submit(counted, database)
                eventually(lambda: is_waiting(postgresql))
            assert (second.result(), read_state(reader).counted) == (5, 0)


def test_a_writer_that_waited_for_a_restore_goes_on(tmp_path, postgresql):
    count(source := f"sqlite:///{tmp_path}/a.db", [event("1")])
    with opened(source) as database:
        back_up(database, tmp_path / "copy", unwatched)
    with opened(postgresql.new_database()) as database, ThreadPoolExecutor(1) as pool:
        writers = []

        def begin(rows):
            writers.append(pool.submit(counted, database))
            eventually(lambda: is_waiting(postgresql))
            return unwatched(rows)

        restore(tmp_path / "copy", database, begin)
        assert writers[0].result() == 1


def test_the_shop_s_settings_do_not_reach_tinyrec_s_transactions(postgresql):
    name = name_of(url := postgresql.new_database())
    theirs = {
        "statement_timeout": "'500ms'",
        "idle_in_transaction_session_timeout": "'500ms'",
        "synchronous_commit": "off",
        "standard_conforming_strings": "off",
        "bytea_output": "escape",
        "search_path": "elsewhere",
    }
    postgresql.execute(*(f"ALTER DATABASE {name} SET {k} = {v}" for k, v in theirs.items()))
    count(url, [event("1"), event("1")])
    assert total(url, "views") == [1]
    with opened(url) as database, database.writing() as connection:
        connection.execute(sa.select(sa.func.pg_sleep(0.6)))
        time.sleep(0.6)
        assert connection.scalar(sa.text("SHOW synchronous_commit")) == "local"


def test_it_works_through_a_pooler_and_leaves_no_setting_behind(postgresql):
    pooler = partial(daemons.PgBouncer, postgresql=postgresql, url=postgresql.new_database())
    with daemons.running(pooler) as pgbouncer, ThreadPoolExecutor(3) as pool:
        url, batches = pgbouncer.url, [[event(f"{n} {m}") for m in range(9)] for n in range(12)]
        list(pool.map(partial(count, url), batches))
        execute(url, "CREATE TABLE sold (ts BIGINT, sku TEXT)")
        execute(url, f"INSERT INTO sold VALUES ({NOON}, 'A')")
        follow_sales(url, url)
        assert (total(url, "views"), sold(url)) == ([108], {"A": 1})
        with psycopg.connect(url, autocommit=True) as of_the_shop:
            for _ in range(4):
                assert of_the_shop.execute("SHOW search_path").fetchall() == [('"$user", public',)]


def test_a_frozen_server_counts_as_unreachable_until_it_thaws(postgresql):
    url = f"{postgresql.new_database()}?connect_timeout=2"
    with closing(Database(parse_url(url), timeout_seconds=2)) as database:
        migrate(database)

        def freeze_in_a_transaction():
            with database.reading() as connection, postgresql.frozen():
                read_state(connection)

        with pytest.raises(UnreachableError, match="no answer in 2 s"):
            freeze_in_a_transaction()
        assert counted(database) == 0
        with postgresql.frozen(), pytest.raises(UnreachableError, match="timeout"):
            counted(database)
        assert counted(database) == 0


def test_a_write_that_is_cut_off_is_an_outage_and_stores_nothing(postgresql):
    with opened(postgresql.new_database()) as database:
        migrate(database)

        def write():
            with database.writing() as connection:
                connection.execute(event_state.update().values(counted=5))
                postgresql.disconnect_clients()

        with pytest.raises(UnreachableError):
            write()
        assert counted(database) == 0


def test_a_restore_that_is_cut_off_says_so_and_can_run_again(tmp_path, postgresql):
    count(source := f"sqlite:///{tmp_path}/a.db", [event("1")])
    with opened(source) as old, opened(url := postgresql.new_database()) as new:
        back_up(old, tmp_path / "copy", unwatched)
        with pytest.raises(UnreachableError):
            restore(tmp_path / "copy", new, lambda _: lambda _: postgresql.disconnect_clients())
        restore(tmp_path / "copy", new, unwatched)
    assert total(url, "views") == [1]


def test_a_full_disk_is_named(tmp_path, tinyrec):
    """The tables are on the small disk, and the write-ahead log is not."""
    with daemons.running(daemons.PostgreSql) as postgresql:
        postgresql.kill()
        with small_disk(folder := postgresql.home / "small", 24, **postgresql.AS_USER) as disk:
            # The disk's namespace calls the server's user root, so it gets its own id back.
            owner = ["unshare", f"--map-user={postgresql.home.stat().st_uid}"]
            usual = postgresql._command()
            postgresql._command = lambda: [*disk.enter, *owner, *usual]
            postgresql.start()
            name = name_of(url := postgresql.new_database())
            postgresql.execute(
                f"CREATE TABLESPACE small LOCATION '{folder}'",
                f"ALTER DATABASE {name} SET TABLESPACE small",
            )
            tinyrec("rules", "hide", "1:7", option := f"--database={url}")
            with serving(tmp_path, option, "--event-workers=0") as server:
                fill = [*disk.enter, "cp", "/dev/zero", folder / "filler"]
                subprocess.run(fill, capture_output=True, **postgresql.AS_USER)
                assert "is full" in tinyrec("doctor", option, status=1).stdout
                eventually(lambda: server.send("POST", EVENTS, new_view() * 100)[0] == 503)
                eventually(lambda: "is full" in complaint(server))


def test_a_damaged_table_is_named(tinyrec):
    with daemons.running(daemons.PostgreSql) as server:
        count(url := server.new_database(), [event("1")])
        where = "SELECT pg_relation_filepath('tinyrec.event_blocks')"
        [(path,)] = server.execute("CHECKPOINT", where, database=name_of(url))
        with server.away(), (server.home / "data" / path).open("r+b") as file:
            file.seek(8000)
            file.write(b"\xa5" * 100)
        assert "is damaged" in tinyrec("doctor", f"--database={url}", status=1).stdout


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.1:{port},127.0.0.1"])
def test_a_wrong_password_is_said_once(postgresql, tinyrec, host):
    place = f"{host.format(port=postgresql.port)}:{postgresql.port}"
    url = f"postgresql://shop:wrong@{place}/{name_of(postgresql.new_database())}"
    said = tinyrec("slots", "list", f"--database={url}", status=1).stderr
    assert said.endswith(': password authentication failed for user "shop"\n')
    assert said.count("failed") == 1
