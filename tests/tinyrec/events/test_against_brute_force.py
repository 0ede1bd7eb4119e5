"""Every figure, whatever the order and the batches in which events come."""

import random

import pytest

from tests.tinyrec.events.brute_force import DAY, DIMENSIONS, BruteForce
from tests.tinyrec.events.pipeline import count, event, figures, raw_events, total
from tests.tinyrec.events.traffic import CLOCKS_GO_BACK, tangle
from tests.tinyrec.sales.shops import NOON
from tinyrec.events import counts
from tinyrec.events import raw_events as raw
from tinyrec.storage.database import dialects

ZONES = ["UTC", "Europe/London", "Asia/Kathmandu", "America/St_Johns", "Pacific/Kiritimati"]


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr(dialects, "_VALUES_AT_ONCE", 5)
    monkeypatch.setattr(dialects, "_ROWS_AT_ONCE", 30)
    monkeypatch.setattr(dialects, "_ARRAY_LENGTH", 30)
    monkeypatch.setattr(counts, "_RUNS_AT_ONCE", 20)
    monkeypatch.setattr(raw, "_BLOCK_BYTES", 3000)
    monkeypatch.setattr(raw, "_SMALL_BLOCK", 10)


@pytest.mark.parametrize("seed", [1, 2, 3, 4, 7, 9])  # in which a list earns a payment
def test_the_figures_are_right_after_every_batch(new_database, seed):
    url, events, pick, done = new_database(), tangle(seed), random.Random(seed), 0
    by = ("minute", *DIMENSIONS)
    while done < len(events):
        count(url, events[done : (done := done + pick.choice([1, 3, 10, 25]))])
        assert figures(url, by) == BruteForce(events[:done]).report(by)
    expected = BruteForce(events)
    assert expected.report()[()]["payments"]
    assert expected.report()[()]["carts"]
    assert sorted(one["id"] for one in raw_events(url)) == sorted(e["id"] for e in expected.events)
    for zone in ZONES:
        for period in (), ("minute",), ("hour",), ("day",):
            by = (*period, *pick.sample([*DIMENSIONS, "channel"], pick.randrange(3)))
            first, end = sorted(CLOCKS_GO_BACK + 60 * pick.randint(-2400, 2400) for _ in "ab")
            assert figures(url, by, timezone=zone) == expected.report(by, timezone=zone)
            assert figures(url, by, first, end, zone) == expected.report(by, first, end, zone)


CATALOGS = {
    "a group": "item,title,group\ne,Small,tee\né,Large,tee\nE,Cap,cap\n",
    "a handle and its SKU": "Handle,Title,Variant SKU,Variant Price\ne,Tee,é,5\nE,Cap,,5\n",
}


@pytest.mark.parametrize("catalog", CATALOGS)
def test_a_click_on_one_variant_earns_an_order_of_another(new_database, tinyrec, tmp_path, catalog):
    url, events, by = new_database(), tangle(2, count=200), ("minute", *DIMENSIONS)
    (tmp_path / "items.csv").write_text(CATALOGS[catalog], "utf-8")
    tinyrec("items", "load", "items.csv", f"--database={url}")
    for first in range(0, len(events), 20):
        count(url, events[first : first + 20])
    expected = BruteForce(events, products={"é": "e"}).report(by)
    assert figures(url, by) == expected != BruteForce(events).report(by)


@pytest.mark.parametrize(
    ("clicker", "buyer", "seconds", "is_credited"),
    [
        ({"userid": "1"}, {"userid": "1"}, 0, True),
        ({"userid": "1"}, {"userid": "1"}, DAY - 0.001, True),
        ({"userid": "1"}, {"userid": "1"}, DAY, False),
        ({"userid": "1"}, {"userid": "1"}, -0.001, False),
        ({"visitorid": "phone"}, {"userid": "1"}, 9, True),
        ({"userid": "1"}, {"visitorid": "phone"}, 9, True),
        ({"visitorid": "phone"}, {"visitorid": "desk"}, 9, True),
        ({"visitorid": "desk"}, {"userid": "2"}, 9, True),
        ({"visitorid": "phone"}, {"userid": "2"}, 9, False),
        ({"userid": "1", "visitorid": "desk"}, {"userid": "2", "visitorid": "desk"}, 9, False),
        ({"visitorid": "1"}, {"userid": "1"}, 9, False),
        ({}, {}, 9, False),
    ],
)
def test_whose_click_earns_an_order(tmp_path, clicker, buyer, seconds, is_credited):
    """The payment comes first, then the order, its click, and last the logins that link them."""
    url, logins = f"sqlite:///{tmp_path}/db", [("1", "phone"), ("1", "desk"), ("2", "desk")]
    count(url, [event("p", "payment", items="A", order_id="o")])
    count(url, [event("o", "order", NOON + seconds, "AB", order_id="o", **buyer)])
    count(url, [event("c", "click", NOON, "A", **clicker)])
    for user, visitor in logins:
        count(url, [event(user + visitor, userid=user, visitorid=visitor)])
    assert total(url, "orders", "payments", "revenue") == ([1, 1, 2.5] if is_credited else [0] * 3)


def test_a_late_click_takes_the_credit_to_its_own_day_and_slot(tmp_path):
    url, order = f"sqlite:///{tmp_path}/db", {"items": "A", "order_id": "o", "userid": "1"}
    count(url, [event("1", "click", NOON - DAY + 60, "A", userid="1", slot="old")])
    count(url, [event("2", "order", **order), event("3", "payment", NOON + 3 * DAY, **order)])
    count(url, [event("4", "click", NOON - 60, "A", userid="1", slot="new")])
    revenue = {key: row["revenue"] for key, row in figures(url, ["day", "slot"]).items()}
    assert revenue == {
        ("2023-11-14T00:00:00+00:00", "old"): 0,
        ("2023-11-15T00:00:00+00:00", "new"): 2.5,
    }


def test_no_sum_of_revenue_overflows(new_database):
    url, most = new_database(), [{"itemid": "A", "shopid": "3", "amount": 10**11}] * 500
    paid = event("p", "payment", order_id="o") | {"items": most}
    sale = [
        event("c", "click", items="A", userid="1"),
        event("o", "order", items="A", order_id="o", userid="1"),
    ]
    count(url, [*sale, paid])
    count(url, [paid | {"id": "again"}])
    assert total(url, "revenue") == [10**14]
