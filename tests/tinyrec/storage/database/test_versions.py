"""Migrations, and databases that earlier releases wrote."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.processes import serving
from tests.tinyrec.catalog.shop import products, tree
from tests.tinyrec.events.pipeline import count, figures, raw_events, total
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.shops import execute, load, opened, stored
from tinyrec.storage.database import backup
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.tables import METADATA, sales_state
from tinyrec.storage.database.versions import VERSION, VERSION_TABLE, migrate, stored_version

RELEASED = Path(__file__).with_name("released")


def test_many_at_once_make_the_tables_once(new_database):
    url, together = new_database(), threading.Barrier(6)

    def start(_):
        with opened(url) as database:
            together.wait()
            migrate(database)
            return stored_version(database)

    with ThreadPoolExecutor(together.parties) as pool:
        assert set(pool.map(start, range(together.parties))) == {VERSION}
    with opened(url) as database, database.reading() as connection:
        assert len(connection.execute(sales_state.select()).all()) == 1
        inspector = sa.inspect(connection)
        assert set(inspector.get_table_names()) == {*METADATA.tables, VERSION_TABLE}
        for name, table in METADATA.tables.items():
            assert [column["name"] for column in inspector.get_columns(name)] == table.c.keys()
            key = inspector.get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()


def test_a_migration_that_was_cut_short_is_finished(new_database):
    with opened(url := new_database()) as database:
        migrate(database)
        execute(url, f"DELETE FROM {VERSION_TABLE}", "DROP TABLE catalog_items")
        with database.replacing_what_was_lost():  # a real one would have left no mark
            migrate(database)
        with database.reading() as connection:
            assert sa.inspect(connection).has_table("catalog_items")
            assert len(connection.execute(sales_state.select()).all()) == 1


def test_another_program_s_table_is_not_taken_for_tinyrec_s(new_database):
    url = new_database()
    execute(url, "CREATE TABLE documents (name VARCHAR(9), owner INT)")
    with opened(f"{url}?schema=public" if url.startswith("postgresql") else url) as database:
        with pytest.raises(DatabaseError, match="table documents, which is another program's"):
            migrate(database)
        with database.reading() as connection:
            assert sa.inspect(connection).get_table_names() == ["documents"]


def test_a_later_release_s_database_is_left_alone(new_database):
    with opened(url := new_database()) as database:
        migrate(database)
        execute(url, f"UPDATE {VERSION_TABLE} SET version_num = '99'")
        with pytest.raises(DatabaseError, match=r"version 99.*Upgrade tinyrec"):
            migrate(database)


def test_version_1_opens_whole_and_knows_its_sales_again(tmp_path, tinyrec, new_database):
    """The keys in it pin what a sale is known by, in each kind of file."""
    shutil.copytree(RELEASED / "version-1", folder := tmp_path / "released")
    url = new_database()
    tinyrec("database", "restore", folder / "state.db", f"--database={url}")
    assert (folder / "state.db").read_bytes() == (RELEASED / "version-1/state.db").read_bytes()
    for path in (folder / "sales").iterdir():
        loaded = load(url, path)
        assert (loaded.sales > 0, loaded.added) == (True, 0), path
    with serving(tmp_path, "mixer", f"--database={url}", "--now=2023-11-15T12:00Z") as server:
        assert server.get("/api/v1/items/caf%C3%A9/sales")[1] == {
            "day": 5,
            "week": 8,
            "month": 8,
            "lifetime": 108,
            "ranks": [
                {"category": "1", "rank": 1, "label": "Food"},
                {"category": "2", "rank": 1, "label": "Drinks"},
            ],
        }


def test_version_1_is_backed_up_as_it_is_and_migrated_by_its_first_rule(tmp_path, tinyrec):
    shutil.copy(RELEASED / "version-1/state.db", tmp_path)
    url, copy = (f"sqlite:///{tmp_path}/{name}.db" for name in ("state", "copy"))
    tinyrec("database", "backup", "copy.db", f"--database={url}")
    tinyrec("rules", "hide", "3:7", f"--database={url}")
    with opened(url) as migrated, opened(copy) as backup:
        assert (stored_version(migrated), stored_version(backup)) == (VERSION, 1)
    assert stored(url) == stored(copy) != []


def test_version_2_opens_with_every_kind_of_rule_and_its_details(tmp_path, tinyrec, new_database):
    folder, database = RELEASED / "version-2", f"--database={new_database()}"
    tinyrec("database", "restore", folder / "state.db", database)
    _check_answers(tmp_path, folder, database)


def _check_answers(tmp_path, folder, database):
    with serving(tmp_path, "mixer", database) as server:
        for target, reply in json.loads((folder / "answers.json").read_text()).items():
            assert _holds(server.get(target)[1], reply), target


def _holds(new, old):
    """A reply may have gained fields."""
    if isinstance(old, dict):
        return all(_holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(_holds, new, old))
    return new == old


def test_version_3_knows_its_events_again_and_goes_on_crediting(tmp_path, tinyrec, new_database):
    """It has a click and a payment, and the login and the order that join them wait in its log."""
    folder, url = RELEASED / "version-3", new_database()
    tinyrec("database", "restore", folder / "state.db", f"--database={url}")
    again = tinyrec("events", "load", folder / "events", f"--database={url}", "--json")
    assert (json.loads(again.stdout)["events"], json.loads(again.stdout)["added"]) == (6, 0)
    assert total(url, "views", "delivered", "clicks", "orders") == [1, 2, 2, 0]
    count(url)
    credited = figures(url, ["minute", "slot"])["2023-11-15T12:00:00+00:00", "café"]
    assert (credited["orders"], credited["payments"], credited["revenue"]) == (1, 1, 2.5)
    assert len(raw_events(url)) == 8


def test_version_4_keeps_people_in_their_variants_and_its_results(tmp_path, tinyrec, new_database):
    folder, database = RELEASED / "version-4", f"--database={new_database()}"
    answers = json.loads((folder / "answers.json").read_text())
    tinyrec("database", "restore", folder / "state.db", database)
    with serving(tmp_path, "mixer", database) as server:
        for person, variant in answers["people"].items():
            assert server.recommend(slot="home", visitorid=person)["tracking"]["variant"] == variant
        variants = server.get("/api/v1/experiments/x")[1]["variants"]
        assert [[one["users"], one["mean"], one["figures"]] for one in variants] == answers[
            "variants"
        ]


def test_version_5_knows_events_that_share_an_id_and_what_was_set_aside(tinyrec, new_database):
    """The keys in it pin what an event is known by."""
    folder, url = RELEASED / "version-5", new_database()
    tinyrec("database", "restore", folder / "state.db", f"--database={url}")
    again = tinyrec("events", "load", folder / "events.jsonl", f"--database={url}", "--json")
    assert (json.loads(again.stdout)["events"], json.loads(again.stdout)["added"]) == (6, 0)
    assert total(url, "views", "clicks", "orders", "payments", "revenue") == [2, 1, 1, 1, 7.5]
    status = json.loads(tinyrec("events", "status", f"--database={url}", "--json").stdout)
    assert [(one["reason"], one["events"]) for one in status["from_pages"]] == [("robot", 1)]


def test_details_and_categories_become_one_catalog_in_place(tinyrec, new_database):
    """It was written at version 4, with details by shop, and categories that had no shop."""
    url = new_database()
    with opened(f"sqlite:///{RELEASED}/version-4-items/state.db") as old, opened(url) as new:
        migrate(new, 4)
        backup._copy(old, new, lambda _: lambda _: None)
    assert "Crème mug" in tinyrec("items", "search", "creme", f"--database={url}").stdout
    assert {item: (one.title, one.link, one.category) for item, one in products(url).items()} == {
        "3:7": ("Crème mug", "/3/7", ("cups", "gifts")),
        "4:7": ("Toy", "", ("cups", "gifts")),
        "7": ("", "", ("cups", "gifts")),
        "8": ("Tray", "", ()),
        "9": ("", "", ("Home > Pans",)),
    }
    assert tree(url) == [("cups", "kitchen", "Cups")]


def test_version_7_opens_with_every_field_and_undoes_its_loads(tmp_path, tinyrec, new_database):
    folder, database = RELEASED / "version-7", f"--database={(url := new_database())}"
    tinyrec("database", "restore", folder / "state.db", database)
    _check_answers(tmp_path, folder, database)
    assert "feed.csv was last read" in tinyrec("doctor", database).stdout
    for one in json.loads(tinyrec("loads", "list", database, "--json").stdout)["loads"]:
        tinyrec("loads", "undo", one["id"], database)
    assert (products(url), tree(url)) == ({}, [])


def test_version_6_knows_each_kind_of_sale_again_and_undoes_each_kind_of_load(
    tinyrec, new_database
):
    """The keys and facts in it pin what a sale is known by."""
    folder, database = RELEASED / "version-6", f"--database={(url := new_database())}"
    tinyrec("database", "restore", folder / "state.db", database)
    again = json.loads(tinyrec("sales", "load", folder / "sales.csv", database, "--json").stdout)
    assert (again["sales"], again["added"], again["conflicts"]["count"]) == (4, 0, 0)
    assert shops.sold(url) == {"mug": 4, "pen": 2}
    loads = json.loads(tinyrec("loads", "list", database, "--json").stdout)["loads"]
    assert [load["kind"] for load in loads] == ["sales", "list", "categories", "items", "sales"]
    undone = (tinyrec("loads", "undo", load["id"], database, "--json").stdout for load in loads)
    assert [json.loads(reply)["undone"] for reply in undone] == [0, 1, 2, 4, 5]
    assert shops.sold(url) == {}
    tinyrec("sales", "verify", database)


def test_version_8_opens_with_histories_orders_and_erasures(tmp_path, tinyrec, new_database):
    folder, database = RELEASED / "version-8", f"--database={(url := new_database())}"
    tinyrec("database", "restore", folder / "state.db", database)
    _check_answers(tmp_path, folder, database)
    again = json.loads(tinyrec("sales", "load", folder / "orders.csv", database, "--json").stdout)
    assert (again["added"], shops.sold(url)) == (0, {"mug": 2, "pen": 1, "tray": 1})
    assert "Nothing is held" in tinyrec("people", "show", "gone", database).stdout


@pytest.mark.parametrize("has_other_sales", [False, True])
def test_events_from_before_version_8_become_histories_and_sales(
    tinyrec, new_database, has_other_sales
):
    """Where other sales may be the same orders, the events stay out of the sales."""
    url = new_database()
    with opened(f"sqlite:///{RELEASED}/version-7-events/state.db") as old, opened(url) as new:
        migrate(new, 7)
        backup._copy(old, new, lambda _: lambda _: None)
    if has_other_sales:
        execute(url, f"INSERT INTO sales_keys VALUES (x'{'ab' * 16}', NULL)")
    assert total(url, "views", "carts") == [2, 0]
    shown = json.loads(tinyrec("people", "show", "ann", f"--database={url}", "--json").stdout)
    history = [(one["kind"], one["itemid"]) for one in shown["history"]]
    assert (
        history
        == [("purchase", "mug"), ("cart", "mug"), ("view", "mug"), ("view", "tent")][
            has_other_sales:
        ]
    )
    assert shops.sold(url) == ({} if has_other_sales else {"mug": 2})
