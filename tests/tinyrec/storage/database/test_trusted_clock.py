"""A clock that is wrong for a moment erases nothing, and time that really passes does."""

import json
import time
from pathlib import Path

import pytest
import sqlalchemy as sa
from msgspec.structs import replace

from tests.clocks import Machine, tinyrec_later, work
from tests.tinyrec.events.brute_force import DAY
from tests.tinyrec.events.pipeline import count, raw_events
from tests.tinyrec.events.test_retention import PERSONAL, tables_that_name, visit
from tests.tinyrec.experiments.people import PLAN, assigned, at, order
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.brute_force import Sale
from tests.tinyrec.sales.shops import NOON, execute, opened
from tinyrec.events.state import configure
from tinyrec.experiments.results import live_results
from tinyrec.experiments.summaries import read_summary
from tinyrec.sales.retention import Retention
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.tables import METADATA, event_checkpoints
from tinyrec.storage.database.trusted_clock import ClockReading, TrustedClock, read_clock
from tinyrec.storage.database.versions import migrate

YEAR = 366 * DAY
EVERY_TABLE = {*PERSONAL[1:], "raw"}


@pytest.fixture
def machine(monkeypatch):
    return Machine(monkeypatch)


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/tinyrec-data/state.db"


def live_through(days, url, machine, plans=()):
    """With a look at the start and in each of the last two days, as a rare cron job takes."""
    for seconds in (0, (days - 1) * DAY, DAY):
        machine.passes(seconds)
        work(url, machine, plans)


def results(url, plan=PLAN):
    with opened(url) as database:
        return live_results(plan, *read_summary(database, plan))


def users(url):
    return [variant.users for variant in results(url).variants]


def test_work_once_erases_nothing_during_a_jump_and_all_after_a_real_pause(tinyrec, url):
    tinyrec("slots", "set", "home")
    tinyrec("experiments", "start", "x", "--slot=home", "--variant=a", "--variant=b")
    count(url, visit("first", time.time()))
    tinyrec("events", "work", "--once", command=tinyrec_later(2 * YEAR))
    assert tables_that_name(url, "first") == EVERY_TABLE
    count(url, [assigned("second", "b", time.time())])
    shown = json.loads(tinyrec("experiments", "show", "x", "--json").stdout)
    assert [variant["users"] for variant in shown["variants"]] == [1, 1]
    for pause in (2 * YEAR, 2 * YEAR + DAY):
        tinyrec("events", "work", "--once", command=tinyrec_later(pause, really=True))
    assert (tables_that_name(url, "first"), raw_events(url)) == (set(), [])


@pytest.mark.parametrize("jump", [YEAR, -YEAR])
@pytest.mark.parametrize("is_first_use", [False, True])
def test_what_is_counted_during_a_jump_expires_with_the_rest(
    new_database, machine, jump, is_first_use
):
    url = new_database()
    if not is_first_use:
        count(url, visit("before"), now=machine.now)
    with machine.wrong_by(jump):
        count(url, visit("during"), now=machine.now)
        work(url, machine)
    count(url, visit("after"), now=machine.now)
    names = ["during", "after"] if is_first_use else ["before", "during", "after"]
    live_through(2, url, machine)
    live_through(88, url, machine)
    assert [tables_that_name(url, name) for name in names] == [EVERY_TABLE] * len(names)
    live_through(4, url, machine)
    assert [tables_that_name(url, name) for name in names] == [set()] * len(names)


def test_a_clock_that_leaps_again_and_again_never_confirms_itself(url, machine):
    count(url, visit("first"), now=machine.now)
    for years in (1, 2, 3):
        with machine.wrong_by(years * YEAR):
            work(url, machine)
            machine.passes(3600)
            work(url, machine)
    assert tables_that_name(url, "first") == EVERY_TABLE


def test_a_pause_with_a_reboot_expires_only_what_came_before_it(url, machine, monkeypatch):
    count(url, visit("before"), now=machine.now)
    machine.now += YEAR
    monkeypatch.setattr("tinyrec.storage.database.trusted_clock._boot_id", lambda: "another")
    count(url, visit("after"), now=machine.now)
    live_through(1, url, machine)
    assert (tables_that_name(url, "before"), tables_that_name(url, "after")) == (set(), EVERY_TABLE)


def test_rows_that_are_stored_with_a_far_day_hold_up_no_others(new_database, machine):
    count(url := new_database(), visit("first"), now=machine.now)
    for table in ("event_blocks", *PERSONAL[1:]):
        execute(url, f"UPDATE {table} SET day = day + 5000")
    copy = (
        "INSERT INTO event_blocks SELECT :id, day, size, earliest, latest, data FROM event_blocks"
    )
    execute(url, f"{copy} WHERE id = 1", rows=[{"id": n} for n in range(2, 150)])
    count(url, visit("second"), now=machine.now)
    live_through(90, url, machine)
    assert tables_that_name(url, "first") == EVERY_TABLE
    live_through(3, url, machine)
    assert tables_that_name(url, "first") == tables_that_name(url, "second") == set()


@pytest.mark.parametrize("jump", [30 * DAY, 2 * YEAR, -YEAR])
def test_an_experiment_is_summed_up_again_after_a_jump(url, machine, jump):
    count(url, [assigned(1, "a")], now=machine.now)
    with machine.wrong_by(jump):
        work(url, machine, [PLAN])
    count(url, [assigned(2, "b")], now=machine.now)
    machine.passes(600)
    work(url, machine, [PLAN])
    assert (users(url), results(url).as_of) == ([1, 1], at(machine.now))


def test_a_running_experiment_keeps_what_it_needs_until_a_week_after_its_stop(
    new_database, machine
):
    with opened(url := new_database()) as database:
        configure(database, keep_days=5, feeds_sales=None)
    count(url, visit("earlier", NOON - DAY)[1:], now=NOON - DAY)
    stranger = assigned("stranger", "a") | {"experiment": "unknown"}
    first = [assigned("phone", "a", userid="first"), *order(1, NOON + 1, userid="first")]
    count(url, [stranger, *first], now=machine.now)
    live_through(20, url, machine, [PLAN])
    assert tables_that_name(url, "earlier") == tables_that_name(url, "stranger") == set()
    assert raw_events(url) == []

    placed, paid = order(2, machine.now, visitorid="2")
    count(url, [assigned(2, "b", machine.now), placed], now=machine.now)
    stopped = replace(PLAN, stopped_at=at(machine.now + 1))
    live_through(6, url, machine, [stopped])
    count(url, [paid], now=machine.now)
    live_through(9, url, machine, [stopped])
    found = [(one.users, one.figures["all_revenue"]) for one in results(url, stopped).variants]
    assert found == [(1, 2.5), (1, 2.5)]
    with opened(url) as database, database.reading() as connection:
        assert not any(connection.execute(METADATA.tables[t].select()).all() for t in PERSONAL)


def test_an_experiment_is_frozen_after_a_year_and_its_results_outlive_its_people(url, machine):
    count(url, [assigned("first", "a")], now=machine.now)
    live_through(364, url, machine, [PLAN])
    count(url, [assigned("second", "b", machine.now)], now=machine.now)
    live_through(3, url, machine, [PLAN])
    count(url, [assigned("third", "b", machine.now)], now=machine.now)
    live_through(1, url, machine, [PLAN])
    assert (users(url), tables_that_name(url, "first")) == ([1, 1], set())
    assert "no longer grow" in results(url).notes[0]


def test_sales_are_purged_after_a_real_pause_and_not_by_a_jump(new_database, machine, tmp_path):
    sales = [Sale(str(n), NOON - n * DAY, "s", "a", 1) for n in range(3)]
    shops.load(url := new_database(), shops.write_sales(tmp_path / "a.csv", sales))
    with opened(url) as database:
        retention = Retention(database, 30, machine.clock)
        with machine.wrong_by(YEAR):
            retention.purge_if_due()
        assert shops.stored(url) == shops.as_stored(sales)
        for seconds in (0, 60 * DAY, DAY):
            machine.passes(seconds)
            retention.purge_if_due()
    assert [row[1:] for row in shops.stored(url)] == [("s", "a", 3)]


def test_a_load_of_sales_during_a_jump_purges_only_what_is_old(tinyrec, tmp_path, url):
    sales = [Sale(str(n), int(time.time()) - n * DAY, "s", "a", 1) for n in (51, 50, 1, 0)]
    path = shops.write_sales(tmp_path / "a.csv", sales)
    tinyrec("sales", "load", path, "--retain=30", command=tinyrec_later(YEAR))
    assert [row[3] for row in shops.stored(url)] == [2, 1, 1]


def test_an_idle_worker_leaves_a_new_database_fit_for_a_restore(url, machine):
    with opened(url) as database:
        migrate(database)
        work(url, machine)
        Retention(database, 30).purge_if_due()
        with database.reading() as connection:
            for name in ("event_checkpoints", "sales_checkpoints"):
                assert connection.execute(sa.select(METADATA.tables[name])).all() == []


def test_the_stored_clock_of_version_1_opens_and_a_later_one_is_refused(url):
    stored = (Path(__file__).with_name("released") / "clock-1/clock.json").read_text()
    with opened(url) as database:
        migrate(database)
        execute(url, "INSERT INTO event_checkpoints VALUES ('clock', :it)", rows={"it": stored})
        with database.reading() as connection:
            assert read_clock(connection, event_checkpoints) == TrustedClock(
                ClockReading(NOON, "2f1c6a52-8d0e-4b7a-9c35-6e41d7b0a9f8", DAY),
                stamp_day=NOON // DAY,
                earlier_stamp_day=NOON // DAY - 1,
                trusted_time=NOON - DAY,
                corrections={NOON // DAY - 365: NOON // DAY - 1},
            )
        later = json.dumps(json.loads(stored) | {"version": 2})
        execute(url, "UPDATE event_checkpoints SET settled = :it", rows={"it": later})
        with database.reading() as connection, pytest.raises(DatabaseError, match="Upgrade"):
            read_clock(connection, event_checkpoints)
