"""What becomes of raw events: expiry, forgetting, export, and the sales ranks."""

import json

import sqlalchemy as sa

from tests.clocks import Machine, work
from tests.processes import serving
from tests.tinyrec.events.brute_force import DAY
from tests.tinyrec.events.pipeline import append, count, event, figures, raw_events, total
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.shops import NOON, opened
from tinyrec.events import retention
from tinyrec.events.log.addresses import open_log
from tinyrec.events.state import configure
from tinyrec.people.erasure import Forgotten, forget
from tinyrec.readers.progress import Unwatched
from tinyrec.storage.database.tables import METADATA
from tinyrec.storage.stores.urls import open_store

PERSONAL = [
    "event_log",
    "event_rejects",
    "event_links",
    "event_clicks",
    "event_lines",
    "event_exposures",
    "people_history",
]


def visit(name, time=NOON):
    who, order = {"visitorid": f"{name}-phone"}, {"order_id": f"{name}-order", "userid": name}
    return [
        event(f"{name}1", "click", time, "A", experiment="x", variant="a", **who),
        event(f"{name}2", "view", time, "A", userid=name, **who),
        event(f"{name}3", "order", time, "A", **order),
        event(f"{name}4", "payment", time, "A", **order),
        event(f"{name}5", "unreadable", **who),
    ]


def tables_that_name(url, name):
    with opened(url) as database, database.reading() as connection:
        rows = {t: connection.execute(sa.select(METADATA.tables[t])).all() for t in PERSONAL}
    rows["raw"] = raw_events(url)
    return {table for table, found in rows.items() if name in repr(found)}


def test_raw_events_expire_by_when_they_came_and_the_figures_stay(new_database, monkeypatch):
    machine = Machine(monkeypatch)
    monkeypatch.setattr(retention, "_KEYS_AT_ONCE", 1)
    url = new_database()
    count(url, [*visit("first"), *visit("second")], now=NOON)
    machine.passes(DAY)
    count(url, visit("historic", time=DAY), now=machine.now)
    before = figures(url, ["day"])
    with opened(url) as database:
        configure(database, keep_days=5, feeds_sales=None)
    machine.passes(5 * DAY)
    work(url, machine)
    machine.passes(DAY)
    work(url, machine)
    assert tables_that_name(url, "first") == tables_that_name(url, "second") == set()
    assert tables_that_name(url, "historic") == {*PERSONAL[1:], "raw"}
    count(url, visit("first"))
    assert figures(url, ["day"]) == before


def test_one_user_is_forgotten_and_another_on_their_device_is_not(new_database, store_url):
    url = new_database()
    count(url, [*visit("gone"), *visit("kept"), event("7", userid="kept", visitorid="gone-phone")])
    before = figures(url)
    with opened(url) as database:
        forgotten = forget(database, open_store(store_url), "gone", Unwatched())
    assert forgotten == Forgotten(events=4, visitors=1, set_aside=1, order_lines=1)
    assert sorted(one["id"] for one in raw_events(url)) == ["7", "kept1", "kept2", "kept3", "kept4"]
    as_the_other_s_device = {"event_links", "people_history", "raw"}
    assert tables_that_name(url, "gone") == as_the_other_s_device
    assert tables_that_name(url, "ugone") == tables_that_name(url, "gone-order") == set()
    assert figures(url) == before


def test_forgetting_reaches_what_still_waits_in_the_log(tinyrec, tmp_path):
    url = f"sqlite:///{tmp_path}/tinyrec-data/state.db"
    assert "holds any data" in tinyrec("events", "forget", "gone", status=1).stderr
    with opened(url) as database:
        append(open_log(database, None), [*visit("gone"), event("6", visitorid="stranger")])
    shops.execute(url, "INSERT INTO event_positions VALUES ('kafka x', 0, 1)")
    done = tinyrec("events", "forget", "gone")
    assert ("Events erased: 5." in done.stdout, "give --kafka" in done.stderr) == (True, True)
    assert "Events erased: 1." in tinyrec("events", "forget", "--visitor", "stranger").stdout
    assert (raw_events(url), tables_that_name(url, "gone"), total(url, "orders")) == (
        [],
        set(),
        [1],
    )


def test_an_export_builds_with_no_options_and_knows_a_user_from_before_their_login(
    tinyrec, tmp_path
):
    events = [
        event("1", items="A", visitorid="phone"),
        event("2", items="B", visitorid="phone", userid="7"),
        *(event(item, items=item, visitorid="stranger") for item in "AC"),
        event("3", "order", items="C", order_id="o", userid="7"),
        event("4", "click", items="D", userid="7"),
        event("5", items="E"),
        event("6", time=NOON - 60, items="F", userid="7"),
    ]
    count(f"sqlite:///{tmp_path}/tinyrec-data/state.db", events)
    lines = tinyrec("events", "export", f"--from={NOON}").stdout.splitlines()
    found = sorted((row["userid"], row["event"], row["itemid"]) for row in map(json.loads, lines))
    assert found == [
        *[("7", "order", "C"), ("7", "view", "A"), ("7", "view", "B")],
        *[("visitor:stranger", "view", "A"), ("visitor:stranger", "view", "C")],
    ]
    tinyrec("events", "export", "views.jsonl.gz", f"--from={NOON}")
    assert "File exists" in tinyrec("events", "export", "views.jsonl.gz", status=1).stderr
    tinyrec("build", "views.jsonl.gz")
    with serving(tmp_path, "--deadline=20") as server:
        assert [one["itemid"] for one in server.recommend(shopid=3, itemid="A")["items"]] == [
            "B",
            "C",
        ]
        assert server.recommend(visitorid="stranger") == server.recommend(userid="visitor:stranger")
        assert server.recommend(visitorid="stranger")["items"]


def test_orders_feed_the_sales_ranks_unless_told_not_to(new_database, tmp_path):
    url = new_database()
    with opened(url) as database:
        configure(database, keep_days=None, feeds_sales=False)
        count(url, [event("early", "order", items="X", order_id="0")])
        configure(database, keep_days=None, feeds_sales=True)
    order = event("1", "order", items="AAB", order_id="9")
    returned = event("3", "order", order_id="9") | {"items": [{"itemid": "B", "quantity": -1}]}
    count(url, [order, order | {"id": "2"}, order | {"id": "paid", "type": "payment"}, returned])
    expected = [(NOON, "0", "B", -1), (NOON, "3", "A", 1), (NOON, "3", "A", 1), (NOON, "3", "B", 1)]
    assert shops.stored(url) == expected
    rows = [("9", NOON, "3", item) for item in "AAB"]
    assert not shops.load(
        url, shops.write_rows(tmp_path / "s", ["id", "time", "shop", "item"], rows)
    ).added
