"""Which events are repeats, and which only share an id."""

import json
import random
import shutil
import time
from decimal import Decimal
from pathlib import Path

import pytest

from tests.processes import eventually, serving
from tests.tinyrec.events.brute_force import BruteForce
from tests.tinyrec.events.pipeline import EVENTS, count, event, figures, lines_of, raw_events, total
from tests.tinyrec.events.traffic import tangle
from tests.tinyrec.sales.shops import NOON, opened
from tinyrec.storage.database.versions import stored_version

VERSION_4 = Path(__file__).parents[1] / "storage/database/released/version-4/state.db"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repeats")
    with serving(folder, "mixer") as running:
        running.database = f"sqlite:///{folder}/tinyrec-data/state.db"
        yield running


def sold(server, slot, *requests):
    """The orders, payments and revenue of one click, after each request is sent twice."""
    clicked = event(slot, "click", time.time() - 60, "AB", userid=slot, slot=slot)
    for events in [[clicked], *requests] * 2:
        body = lines_of({"userid": slot, "order_id": slot, **one} for one in events)
        assert server.send("POST", EVENTS, body)[0] == 202
    eventually(lambda: server.get("/admin/v1/events")[1]["waiting"] == 0)
    row = figures(server.database, ["slot"])[slot,]
    return row["orders"], row["payments"], row["revenue"]


def money(kind, amount=10, item="A", **fields):
    return {"type": kind, "items": [{"shopid": "3", "itemid": item, "amount": amount}], **fields}


def test_an_order_its_payments_and_its_refund_may_share_an_id(server):
    amounts = [("order", 10), ("payment", 7), ("payment", 3), ("payment", "7.00"), ("payment", -2)]
    requests = [[money(*one, id="A1", time=int(time.time()))] for one in amounts]
    assert sold(server, "shared", *requests) == (1, 1, 8)


def test_orders_may_be_numbered_like_earlier_views(server):
    views = [{"id": n, "type": "view"} for n in range(5)]
    assert sold(server, "alike", views, [money("order", id=1), money("payment", id=2)]) == (
        1,
        1,
        10,
    )


def test_a_payment_that_is_sent_again_with_another_line_adds_only_that_line(server):
    orders = [money("order", id="o"), money("order", id="o", item="B")]
    first, second = money("payment", id="p"), money("payment", 5, "B", id="p")
    both = first | {"items": first["items"] + second["items"]}
    assert sold(server, "grown", orders, [first], [both]) == (2, 2, 15)


def test_an_order_or_payment_with_no_id_counts_once_however_often_it_is_sent(server):
    instalments = [money("payment", 4), money("payment", 4)]
    later = [money("payment", 4, time=int(time.time()))]
    assert sold(server, "no-id", [money("order")], instalments, later) == (1, 1, 12)
    stored = raw_events(server.database)
    assert [one["type"] for one in stored if one.get("order_id") == "no-id"].count("order") == 1


def test_views_of_two_people_may_share_an_id(server):
    for visitor in "aabba":
        view = event("one id", items="A", visitorid=visitor, slot="two")
        assert server.send("POST", EVENTS, view)[0] == 202
    eventually(lambda: server.get("/admin/v1/events")[1]["waiting"] == 0)
    assert figures(server.database, ["slot"])["two",]["views"] == 2


@pytest.mark.parametrize("seed", range(3))
def test_numbering_each_type_by_itself_changes_no_figure(new_database, seed):
    events, numbers = tangle(seed), {}
    for one in events:
        own = numbers.setdefault(one["type"], {})
        own.setdefault(one["id"], len(own))
    renumbered = [one | {"id": str(numbers[one["type"]][one["id"]])} for one in events] * 2
    random.Random(seed).shuffle(renumbered)
    url = new_database()
    for part in range(3):
        count(url, renumbered[part::3])
    assert figures(url, ["minute", "slot"]) == BruteForce(events).report(["minute", "slot"])


def test_a_file_that_is_read_again_with_other_settings_adds_nothing(tmp_path, tinyrec):
    def added(name, *options):
        return json.loads(tinyrec("events", "load", name, "--json", *options).stdout)["added"]

    header = "id,time,type,who,item\n"
    (tmp_path / "web.csv").write_text(f"{header}1,2025-03-14 09:00,view,7,A\n")
    (tmp_path / "app.csv").write_text(f"{header}1,2025-03-14 10:00,view,8,A\n")
    assert added("web.csv") == 1
    for option in "--columns=user=who", "--timezone=Asia/Singapore", "--set=platform=web":
        assert added("web.csv", option) == 0
    assert added("app.csv", "--columns=user=who") == 1


def test_events_that_schema_4_knew_by_id_stay_known_and_keep_out_no_later_ones(
    tinyrec, new_database
):
    tinyrec("database", "restore", VERSION_4, f"--database={(url := new_database())}")
    old, names = raw_events(url), ("views", "clicks", "orders", "payments", "revenue")
    before, later = total(url, *names), 2 * NOON
    payments = [one | {"time": later} for one in old if one["type"] == "payment"]
    assert payments
    undated = [one | {"time": later, "undated": True} for one in old if "order_id" not in one]
    count(url, [*old, *payments, *undated])
    assert (total(url, *names), raw_events(url)) == (before, old)
    sale = [
        event(one["id"], kind, later, "Z", userid="new", order_id="new")
        for one, kind in zip(old, ("click", "order", "payment"), strict=False)
    ]
    count(url, sale)
    count(url, [*old, *sale])
    gained = [now - then for now, then in zip(total(url, *names), before, strict=True)]
    assert gained == [0, 1, 1, 1, Decimal("2.5")]


def test_a_dry_run_leaves_a_database_of_schema_4_as_it_is(tmp_path, tinyrec):
    old = raw_events(f"sqlite:///{shutil.copy(VERSION_4, tmp_path / 'read.db')}")
    url = f"sqlite:///{shutil.copy(VERSION_4, tmp_path / 'state.db')}"
    (tmp_path / "events.jsonl").write_bytes(lines_of([*old, event("new", "view", 2 * NOON, "Z")]))
    command = "events", "load", "events.jsonl", "--json", f"--database={url}"
    assert json.loads(tinyrec(*command, "--dry-run").stdout)["added"] == 1
    with opened(url) as database:
        assert stored_version(database) == 4
    assert json.loads(tinyrec(*command).stdout)["added"] == 1
