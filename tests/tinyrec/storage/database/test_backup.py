"""Backups, restored into each kind of database."""

import threading
from itertools import permutations

import pytest
import sqlalchemy as sa

from tests.slow import postgresql_in_ci
from tests.tinyrec.events.pipeline import append, count, event
from tests.tinyrec.events.traffic import tangle
from tests.tinyrec.experiments.people import PLAN
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.brute_force import Sale
from tests.tinyrec.sales.shops import NOON, load, opened, stored, write_sales
from tinyrec.events.log.addresses import open_log
from tinyrec.experiments.summaries import refresh
from tinyrec.readers.progress import Unwatched
from tinyrec.rules.kinds import Hide
from tinyrec.rules.stored_rules import editing
from tinyrec.sales.verification import verify
from tinyrec.storage.database.backup import back_up, restore
from tinyrec.storage.database.documents import changing
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.past_loads import read_loads
from tinyrec.storage.database.records import Document
from tinyrec.storage.database.tables import METADATA
from tinyrec.storage.database.versions import migrate

SALES = [Sale(str(n), NOON - 500 * n, "é ", f"i{n % 7}", n % 5 - 1) for n in range(300)]


def unwatched(_):
    return lambda _: None


def filled(url, folder):
    load(url, write_sales(folder / "a.csv", SALES))
    shops.catalog(url, folder, {"i1": ["x"]}, {"x": ["top"]})
    shops.execute(url, "INSERT INTO sales_checkpoints VALUES ('source', '17')")
    with opened(url) as database, editing(database) as rulebook:
        rulebook.change(add=[Hide("i1")])
    count(url, [*tangle(0), {"id": "unreadable"}, event("robot", set_aside=["robot"])])
    shops.execute(url, f"INSERT INTO event_ids VALUES (x'{'ab' * 16}')")
    shops.execute(url, "INSERT INTO event_checkpoints VALUES ('source', '17')")
    shops.execute(url, f"INSERT INTO people_forgotten VALUES (x'{'ab' * 16}', 1)")
    with opened(url) as database:
        refresh(database, [PLAN])
        append(open_log(database, None), [event("waiting")])
    put_in_document(url, "allowed_origins")
    return url


def put_in_document(url, name):
    with opened(url) as database:
        migrate(database)
        with database.writing() as connection, changing(connection, Document(name, int)) as records:
            records.append(1)


def everything(url):
    with opened(url) as database, database.reading() as connection:
        return {
            name: sorted(connection.execute(sa.select(*columns)))
            for name, table in METADATA.tables.items()
            if (columns := [column for column in table.c if column.name not in ("ledger", "stamp")])
        }


@postgresql_in_ci
def test_a_restored_database_has_every_row(tmp_path, tinyrec, new_database):
    source, target = filled(new_database(), tmp_path), new_database()
    tinyrec("database", "backup", "backups/today", f"--database={source}")
    assert [path.name for path in (tmp_path / "backups").iterdir()] == ["today"]
    for name in ("slot_fills", "refused_origins"):  # which a server counts by itself
        put_in_document(target, name)
    tinyrec("database", "restore", "backups/today", f"--database={target}")
    assert everything(target) == everything(source)
    assert all(everything(target).values())
    assert load(target, tmp_path / "a.csv").added == 0


@pytest.mark.servers
@pytest.mark.release
@pytest.mark.parametrize(
    "kinds", list(permutations(["sqlite", "mariadb", "postgresql"], 2)), ids="-".join
)
def test_a_restore_moves_a_database_to_another_kind(request, tmp_path, kinds):
    source, target = (
        f"sqlite:///{tmp_path}/a.db"
        if kind == "sqlite"
        else request.getfixturevalue(kind).new_database()
        for kind in kinds
    )
    with opened(filled(source, tmp_path)) as old, opened(target) as new:
        back_up(old, tmp_path / "copy", unwatched)
        restore(tmp_path / "copy", new, unwatched)
        assert everything(target) == everything(source)
        before = [one.id for one in read_loads(new)]
        assert (
            load(target, write_sales(tmp_path / "b.csv", [SALES[4]._replace(id="new")])).added == 1
        )
        assert [one.id for one in read_loads(new)] == [before[0] + 1, *before]


def test_the_shop_s_own_tables_are_left_alone(tmp_path, new_database):
    source, target = new_database(), new_database()
    for url in source, target:
        shops.execute(url, "CREATE TABLE orders (id INT)", "INSERT INTO orders VALUES (7)")
    with opened(filled(source, tmp_path)) as old, opened(target) as new:
        assert "orders" not in back_up(old, tmp_path / "copy", unwatched)
        restore(tmp_path / "copy", new, unwatched)
    with shops.transaction(target) as run:
        assert run("SELECT id FROM orders").all() == [(7,)]


def test_a_backup_is_of_one_moment_while_sales_arrive(tmp_path, new_database):
    url, more = filled(new_database(), tmp_path), iter(range(1000, 2000))

    def sell(_):
        path = write_sales(tmp_path / "b.csv", [SALES[0]._replace(id=str(next(more)))])
        (loading := threading.Thread(target=load, args=[url, path])).start()
        loading.join()

    before = stored(url)
    with opened(url) as database:
        back_up(database, tmp_path / "copy", lambda _: sell)
    copy = f"sqlite:///{tmp_path}/copy"
    assert len(stored(url)) > len(before)
    assert stored(copy) == before
    with opened(copy) as database:
        assert not any(check.wrong for check in verify(database, NOON, Unwatched())[0].checks)


def test_nothing_is_replaced_and_a_failed_restore_can_run_again(tmp_path, new_database):
    source, target, file = filled(new_database(), tmp_path), new_database(), tmp_path / "copy"
    with opened(source) as full, opened(target) as empty:
        back_up(full, file, unwatched)
        with pytest.raises(DatabaseError, match="exists already"):
            back_up(full, file, unwatched)
        with pytest.raises(DatabaseError, match="holds data already"):
            restore(file, full, unwatched)
        with pytest.raises(DatabaseError, match="not a database"):
            restore(tmp_path / "a.csv", empty, unwatched)
        with pytest.raises(ZeroDivisionError):
            restore(file, empty, lambda _: lambda _: 1 / 0)
        assert stored(target) == []
        restore(file, empty, unwatched)
    assert everything(target) == everything(source)


def test_the_server_s_own_dump_restores_too(tmp_path, any_sql_server):
    source, target = filled(any_sql_server.new_database(), tmp_path), any_sql_server.new_database()
    any_sql_server.restore(target, any_sql_server.dump(source))
    assert everything(target) == everything(source)


def test_a_backup_whose_data_looks_like_the_end_of_a_zip_file_is_restored(tinyrec, tmp_path):
    tinyrec("slots", "init")
    tinyrec("database", "backup", "backup.db")
    with (tmp_path / "backup.db").open("ab") as file:
        file.write(b"PK\x05\x06" + bytes(18))
    tinyrec("database", "restore", "backup.db", "--database=sqlite:///restored.db")
    assert "home" in tinyrec("slots", "list", "--database=sqlite:///restored.db").stdout
