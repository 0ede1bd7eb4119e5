"""Builds from order files, from the database, and from both."""

import json
import random

import pytest

from hbase_schema.rows import ids_in
from tests.jobs import run_raw
from tests.mapreduce.test_strategy_rows import transitions_in
from tests.mixer.strategies.brute_force import Event
from tests.mixer.strategies.shops import write_events
from tests.processes import serving
from tests.slow import on_release
from tests.tinyrec.events.pipeline import count, event
from tests.tinyrec.sales.shops import NOON, write_rows

DAY = 86_400
HEADER = ["order", "user", "shop", "item", "quantity", "time", "status"]
ORDERS = [
    *(("1", "ann", "3", item, 2, NOON - 3 * DAY, "paid") for item in "ABC"),
    *(("2", "", "3", item, 1, NOON - 3 * DAY, "paid") for item in "AB"),
    *(("3", "", "3", item, 1, NOON - 3 * DAY, "paid") for item in "DE"),
    *(("4", "bob", "3", item, 1, NOON - 2 * DAY, "cancelled") for item in "AE"),
    ("C5", "ann", "3", "C", -2, NOON - DAY, "paid"),
    ("C6", "ann", "3", "B", -1, NOON - DAY, "paid"),
]
VIEWS = [
    event("1", time=NOON, items="A", visitorid="phone"),
    event("2", time=NOON + 9, items="D", visitorid="phone", userid="ann"),
    event("3", "cart", NOON + 20, "E", userid="ann"),
    event("4", "order", NOON + 30, "EF", userid="ann", order_id="7"),
]
BOUGHT = {("A", "B"): 2, ("D", "E"): 1}


def degrees(tinyrec, *options):
    rows = (line.split(",") for line in tinyrec("export", *options).stdout.splitlines()[1:])
    return {(item, other): int(degree) for _, item, _, other, degree in rows if item < other}


def built(tinyrec, *arguments):
    return json.loads(tinyrec("build", *arguments, "--json").stdout)


def test_orders_count_less_cancellations_and_returns_and_guests_count_by_order(tmp_path, tinyrec):
    write_rows(tmp_path / "orders.csv", HEADER, ORDERS)
    summary = built(tinyrec, "--orders=orders.csv")
    assert (summary["purchases"], summary["purchases_as_clicks"], degrees(tinyrec)) == (
        6,
        6,
        BOUGHT,
    )
    with serving(tmp_path, "--deadline=20") as server:
        history = server.get("/api/v1/people/ann")[1]["history"]
        assert [(one["kind"], one["itemid"]) for one in history] == [
            ("purchase", "B"),
            ("purchase", "A"),
        ]
        [item] = server.recommend(strategy="session", recent="3:D", exclude="3:D", explain="true")[
            "items"
        ]
        assert (item["itemid"], "together with 3:D" in item["reason"]) == ("E", True)
    assert not (tmp_path / "tinyrec-data/state.db").exists()


def test_columns_are_for_the_orders_unless_there_is_a_log(tmp_path, tinyrec, example_log):
    write_rows(tmp_path / "orders.csv", ["No", "Who", *HEADER[2:]], ORDERS)
    assert "--order-columns order=NAME" in tinyrec("build", "--orders=orders.csv", status=1).stderr
    assert built(tinyrec, "--orders=orders.csv", "--columns=order=No,user=Who")["purchases"] == 6
    assert (
        built(tinyrec, example_log, "--orders=orders.csv", "--order-columns=order=No,user=Who")[
            "purchases"
        ]
        == 6
    )
    assert "role of orders" in tinyrec("build", example_log, "--columns=price=x", status=2).stderr


@pytest.mark.parametrize("runner", ["local", on_release("mrjob-local")])
def test_stored_and_given_orders_count_once_and_only_where_there_are_no_clicks(
    tmp_path, tinyrec, runner
):
    assert "Give a PATH or --orders" in tinyrec("build", status=2).stderr
    write_rows(tmp_path / "orders.csv", HEADER, ORDERS)
    tinyrec("sales", "load", "orders.csv")
    count(f"sqlite:///{tmp_path}/tinyrec-data/state.db", VIEWS)
    alone = built(tinyrec, f"--runner={runner}", "--columns=user=unused", "--click=tap")
    assert (alone["clicks"], alone["purchases"]) == (8, 8)
    assert degrees(tinyrec) == BOUGHT | {("A", "D"): 1}
    write_events(tmp_path / "log.csv", [Event("cat", "3", item, NOON) for item in "AD"])
    both = built(tinyrec, "log.csv", "--orders=orders.csv", "--stored", f"--runner={runner}")
    assert (both["clicks"], both["purchases"]) == (10, 8)
    assert degrees(tinyrec) == BOUGHT | {("A", "D"): 2}
    assert "was built from files" in tinyrec("build", status=1).stderr
    assert built(tinyrec, "--min-share=0")["clicks"] == 8


@pytest.mark.servers
@pytest.mark.release
def test_hadoop_builds_the_same_rows_from_the_database(tmp_path, tinyrec, cluster):
    tinyrec("sales", "load", write_rows(tmp_path / "orders.csv", HEADER, ORDERS))
    count(f"sqlite:///{tmp_path}/tinyrec-data/state.db", VIEWS)
    tinyrec("build", "--runner=hadoop", "--store=sqlite:///tinyrec-data/store.db", env=cluster.env)
    assert degrees(tinyrec) == BOUGHT | {("A", "D"): 1}


def test_a_log_s_purchases_are_orders_with_their_guests_and_refunds(tmp_path, tinyrec):
    rows = [
        ("ann", "", "view", "A", NOON),
        ("ann", "", "view", "B", NOON),
        ("ann", "", "purchase", "", NOON),
    ]
    rows += [("ann", "1", "purchase", item, NOON + 1) for item in "BC"]
    rows += [("", "2", "purchase", item, NOON - DAY) for item in "DEF"]
    rows += [("", "2", "refund", "F", NOON), ("", "3", "view", "F", NOON)]
    write_rows(tmp_path / "log.csv", ["user", "order_id", "event", "item", "time"], rows)
    summary = built(tinyrec, "log.csv")
    assert (summary["purchases"], summary["bad"]) == (4, {})
    assert degrees(tinyrec) == {("A", "B"): 1, ("D", "E"): 1}


def test_a_json_log_s_order_may_name_no_item(tmp_path, tinyrec):
    view = {"userid": 1, "time": NOON, "event": "view", "items": [{"itemid": 1}, {"itemid": 2}]}
    order = {"userid": 1, "time": NOON, "event": "purchase"}
    (tmp_path / "log.jsonl").write_text(f"{json.dumps(view)}\n{json.dumps(order)}\n")
    assert built(tinyrec, "log.jsonl")["left_out"] == {"not a click": 1}


@pytest.mark.parametrize("kind", ["click", "buy"])
def test_no_link_and_no_weight_comes_from_the_ids_of_one_moment(tmp_path, kind):
    """With the ids renamed, so that they sort in reverse, the build is the same."""
    pick, log = random.Random(0), []
    for user in range(200):
        for item in pick.sample(range(30), pick.choice([2, 3, 12])):
            log.append((f"u{user}", item, NOON + 1000 * user))

    def links(name_of):
        events = [Event(user, "s", name_of[item], time, kind) for user, item, time in log]
        rows, summary = run_raw(write_events(tmp_path / "log", events))
        assert summary.session.clicks == 0
        found = {
            ids_in(key)[1]: dict(transitions_in(row.head)[1])
            for key, row in rows["transitions"].items()
        }
        return {
            (name_of.index(item), name_of.index(other)): shares
            for item, row in found.items()
            for (_, other), shares in row.items()
        }

    names = [f"{n:02}" for n in range(30)]
    assert (found := links(names)) == links(names[::-1])
    assert len(found) > 500
    assert all(
        coming_next == 0 and later == earlier for coming_next, later, earlier in found.values()
    )
