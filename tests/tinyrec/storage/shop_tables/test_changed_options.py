"""A follower that is started again with other options, or upgraded, counts no row again."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.tinyrec.events.pipeline import count, figures, lines_of, raw_events, total
from tests.tinyrec.sales.shops import NOON, execute, stored
from tests.tinyrec.storage.shop_tables.tables import follow_events, follow_sales
from tinyrec.readers.errors import InputError

RELEASED = Path(__file__).with_name("released")
CLICKS = {"type": "click"}
COLUMNS = "ts BIGINT, paid_at BIGINT, order_id INT, user_id INT, sku TEXT, amount INT, zone TEXT"


def make_table(shop, key="id INT PRIMARY KEY"):
    execute(shop, f"CREATE TABLE sold ({key}, {COLUMNS})")
    sell(shop, 1, 2, 3)


def sell(shop, *numbers):
    row = f":n, {NOON} + :n, {NOON} + 60, :n, 5, 'A', 2, 'top'"
    execute(shop, f"INSERT INTO sold VALUES ({row})", rows=[{"n": n} for n in numbers])


def counted(url):
    return Counter(event["type"] for event in raw_events(url))


def clicks_by_slot(url):
    return {slot: row["clicks"] for (slot,), row in figures(url, ["slot"]).items()}


@pytest.mark.parametrize("work", [True, False], ids=["counted", "still in the log"])
def test_another_set_holds_only_for_new_rows(new_database, work):
    make_table(shop := new_database())
    url = new_database()
    for number, more in enumerate([{"slot": "a"}, {"slot": "b", "shop": "7"}, {"slot": "c"}], 4):
        follow_events(shop, url, CLICKS | more, work=work)
        sell(shop, number)
    count(url)
    assert clicks_by_slot(url) == {"a": 3, "b": 1, "c": 1}


def test_one_table_is_orders_and_payments_whatever_else_is_set(shop, url):
    make_table(shop)
    for more in {}, {"platform": "web"}:
        follow_events(shop, url, {"type": "order"} | more)
        follow_events(shop, url, {"type": "payment"} | more, time="paid_at")
    assert counted(url) == {"order": 3, "payment": 3}


def test_two_shops_with_the_same_table_are_told_apart_by_their_set(tmp_path, url):
    shops = {number: f"sqlite:///{tmp_path}/{number}.db" for number in "12"}
    for more in {}, {"slot": "a"}:
        for number, shop in shops.items():
            if not more:
                make_table(shop)
            follow_events(shop, url, CLICKS | {"shop": number} | more)
    assert total(url, "clicks") == [6]


def test_a_source_at_a_new_address_goes_on(tmp_path, shop, url):
    make_table(shop)
    for more in {}, {"slot": "a"}:
        follow_events(shop, url, CLICKS | more)
    shutil.copy(tmp_path / "shop.db", tmp_path / "moved.db")
    follow_events(f"sqlite:///{tmp_path}/moved.db", url, CLICKS | {"slot": "a"})
    assert total(url, "clicks") == [3]


def test_setting_the_type_that_the_rows_have_anyway(shop, url):
    make_table(shop)
    execute(shop, "ALTER TABLE sold ADD event TEXT DEFAULT 'click'")
    for fixed in {}, CLICKS, {"type": "view"}:
        follow_events(shop, url, fixed, work=False)
    count(url)
    assert total(url, "clicks", "views") == [3, 3]


def test_the_click_of_an_impression_under_another_shop(shop, url):
    make_table(shop)
    execute(shop, "ALTER TABLE sold ADD clicked INT DEFAULT 1")
    for fixed in {}, {"shop": "7"}:
        follow_events(shop, url, fixed)
    assert total(url, "impressions", "clicks") == [3, 3]


def test_with_no_key_one_more_column_changes_nothing(shop, url):
    make_table(shop, key="line INT")
    execute(shop, "ALTER TABLE sold DROP order_id")
    follow_sales(shop, url)
    follow_events(shop, url, CLICKS)
    execute(shop, "ALTER TABLE sold ADD note TEXT")
    follow_sales(shop, url)
    follow_events(shop, url, CLICKS, slot="zone")
    assert [len(stored(url)), *total(url, "clicks")] == [3, 3]


@pytest.mark.parametrize("columns", [{"shop": "zone"}, {"id": "ts"}])
def test_sales_that_would_be_known_by_other_columns_are_refused(shop, url, columns):
    make_table(shop)
    assert follow_sales(shop, url, time="paid_at") == []
    with pytest.raises(InputError, match=r"would count again.*--since"):
        follow_sales(shop, url, time="paid_at", cursor="id", **columns)
    sell(shop, 4)
    for _ in range(2):
        follow_sales(shop, url, time="paid_at", cursor="id", since="4", **columns)
    assert len(stored(url)) == 4


def test_events_that_would_get_other_ids_are_refused(shop, url):
    make_table(shop)
    follow_events(shop, url, CLICKS)
    with pytest.raises(InputError, match="no column as the id, and with 'id'"):
        follow_events(shop, url, CLICKS, id="id")


def test_a_start_that_counted_nothing_binds_to_nothing(shop, url):
    make_table(shop)
    with pytest.raises(InputError, match="3 of 3 rows are bad"):
        follow_sales(shop, url, shop="zone", quantity="sku", item="amount")
    follow_sales(shop, url, item="amount")
    assert len(stored(url)) == 3


def test_a_log_under_one_more_set(tinyrec, tmp_path, url):
    follow = ["events", "follow", "log", "--once", f"--database={url}"]
    (tmp_path / "other").touch()
    for more in ["--set=slot=a"], ["--set=slot=b,platform=web", "other"]:
        with (tmp_path / "log").open("ab") as log:
            log.write(lines_of([{"type": "click", "time": NOON, "item": "A", "uuid": "1"}] * 2))
        tinyrec(*follow, *more)
    assert "would count again" in tinyrec(*follow, "--columns=id=uuid", status=1).stderr
    count(url)
    assert clicks_by_slot(url) == {"a": 2, "b": 2}


@pytest.mark.parametrize(
    ("release", "slot"),
    [("version-1", "home"), ("version-1", "cart"), ("version-2", "home")],
    ids=["as before", "with another set", "version 2"],
)
def test_what_a_release_followed_stays_counted_once(tinyrec, tmp_path, monkeypatch, release, slot):
    """Each folder is as its README says. Never make them again."""
    shutil.copytree(RELEASED / release, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    shop, url = "sqlite:///shop.db", "sqlite:///state.db"
    sell(shop, 1500, 99_000)  # one below the checkpoint, and one above
    follow_sales(shop, url, cursor="id")
    follow_events(shop, url, {"type": "order", "slot": slot}, cursor="id")
    follow_events(shop, url, {"type": "payment"}, time="paid_at")
    tinyrec("events", "follow", "log", "--once", f"--database={url}", f"--set=slot={slot}")
    count(url)
    assert len(stored(url)) == 14
    assert counted(url) == {"order": 14, "payment": 14, "view": 2}
