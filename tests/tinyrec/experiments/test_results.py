"""From events to an experiment's results."""

import random

import numpy as np
import pytest
from msgspec.structs import replace

from tests.tinyrec.events.brute_force import DAY
from tests.tinyrec.events.pipeline import count, event
from tests.tinyrec.events.traffic import CLOCKS_GO_BACK, crowd, tangle
from tests.tinyrec.experiments.brute_force import people_of
from tests.tinyrec.experiments.people import PLAN, assigned, at, order
from tests.tinyrec.sales.shops import NOON, opened
from tinyrec.experiments.inference import estimate
from tinyrec.experiments.metrics import METRICS
from tinyrec.experiments.results import live_results
from tinyrec.experiments.summaries import read_summary, refresh


def summary(url, plan=PLAN, now=NOON, at_once=True):
    with opened(url) as database:
        refresh(database, [plan], at_once, clock=lambda: now)
        return read_summary(database, plan)


def results(url, plan=PLAN, **options):
    return live_results(plan, *summary(url, plan, **options))


@pytest.mark.parametrize("seed", range(6))
def test_every_figure_is_the_brute_force_one(new_database, seed):
    if seed < 4:  # few ids are shared, or all would be one person
        pick = random.Random(seed)
        events = {one["id"]: one for one in tangle(seed, 300)}.values()
        events = [
            {name: value for name, value in one.items() if name != "userid" or pick.random() < 0.1}
            for one in events
        ]
    else:
        events = crowd(seed, 3000, CLOCKS_GO_BACK - 2 * DAY, 4 * DAY)
    end = CLOCKS_GO_BACK + 1000 if seed % 2 else 2**40
    plan = replace(
        PLAN, started_at=at(CLOCKS_GO_BACK - 3 * DAY), stopped_at=at(end) if seed % 2 else None
    )
    url = new_database()
    for part in range(3):
        count(url, events[part::3])
    found, people = summary(url, plan).summary, list(people_of(events, "x", ["a", "b"], end))
    assert len(people) > 3
    for number, variant in enumerate("ab"):
        own = [figures for name, figures in people if name == variant]
        columns = {name: np.array([one[name] for one in own], float) for name in found.totals}
        for name, totals in found.totals.items():
            assert totals[number] == pytest.approx(columns[name].sum()), name
        for name, metric in METRICS.items():
            slow = estimate(columns[metric.figure], columns.get(metric.per))
            fast = found.estimates[name][number]
            assert (fast.users, fast.mean) == (len(own), slow.mean and pytest.approx(slow.mean)), (
                name
            )
            assert fast.variance == pytest.approx(slow.variance), name
    assert found.looks[-1].estimates == found.estimates["all_orders"]


@pytest.mark.parametrize(("more_buyers", "winner"), [(0, None), (0.1, "b")])
def test_a_variant_that_only_diverts_purchases_does_not_win(tmp_path, more_buyers, winner):
    """In b, every buyer goes through the list. In a, which is a holdout, there is none."""
    pick, events = random.Random(0), []
    for person in range(4000):
        variant, time, who = "ab"[person % 2], NOON + 100 * person, {"visitorid": str(person)}
        events.append(assigned(person, variant, time))
        if pick.random() < 0.2 + more_buyers * (variant == "b"):
            events += order(person, time + 9, **who)
            if variant == "b":
                events.append(
                    event(f"c{person}", "click", time, "A", experiment="x", variant="b", **who)
                )
    count(url := f"sqlite:///{tmp_path}/db", events)
    found = results(url)
    assert [variant.figures["orders"] > 300 for variant in found.variants] == [False, True]
    assert found.winner == winner
    assert ("those may have come anyway" in found.verdict) == (not winner)
    widths = [day.variants[1].interval[1] - day.variants[1].interval[0] for day in found.history]
    assert widths == sorted(widths, reverse=True)
    assert len(widths) == 6


def test_one_person_is_followed_through_a_login_and_onto_another_device(new_database):
    count(
        url := new_database(),
        [
            *order("before", NOON - 1, userid="7"),
            assigned("phone", "b"),
            event("login", "login", NOON + 1, visitorid="phone", userid="7"),
            assigned("laptop", "a", NOON + 2, userid="7"),
            *order("after", NOON + 3, userid="7"),
            assigned("stray", "c"),
        ],
    )
    found = results(url)
    assert [(one.users, one.figures["all_revenue"]) for one in found.variants] == [(0, 0), (1, 2.5)]
    assert [note[-4:] for note in found.notes] == [": 1.", ": 1."]


@pytest.mark.parametrize("has_orders", [False, True])
def test_clicks_alone_win_only_in_a_shop_that_sends_no_orders(tmp_path, has_orders):
    events = order(1, NOON + 1, userid="never linked") if has_orders else []
    for person in range(600):
        events.append(one := assigned(person, "ab"[person % 2]))
        if person % 10 in (0, 1, 3, 5):
            events.append(one | event(f"c{person}", "click", NOON, "A"))
    count(url := f"sqlite:///{tmp_path}/db", events)
    found = results(url, replace(PLAN, metric="clicks"))
    assert found.outcome == ("clicks_only" if has_orders else "winner")
    assert ("none by its people" in "".join(found.notes)) == has_orders


def test_orders_with_no_payment_are_pointed_out(tmp_path):
    count(url := f"sqlite:///{tmp_path}/db", [assigned(1, "a"), order(1, NOON, visitorid="1")[0]])
    assert "no payment has come" in results(url).notes[0]


def test_a_stop_shuts_out_later_people_and_orders_but_not_a_late_refund(new_database):
    url, stopped = new_database(), replace(PLAN, stopped_at=at(NOON + 10))
    count(url, [assigned(1, "a"), *order(1, NOON, visitorid="1"), assigned(2, "a", NOON + 10)])
    count(url, order(2, NOON + 10, visitorid="1"))
    assert results(url).variants[0].figures["all_orders"] == 2
    control = results(url, stopped, at_once=False).variants[0]
    assert (control.users, control.figures["all_revenue"]) == (1, 2.5)
    refund = event("refund", "payment", NOON + DAY, order_id="1")
    count(url, [refund | {"items": [{"itemid": "A", "shopid": "3", "amount": -1}]}])
    assert results(url, stopped).variants[0].figures["all_revenue"] == 1.5


def test_events_dated_before_the_start_are_left_out(tmp_path):
    early = NOON - 30 * DAY
    events = [assigned(person, "ab"[person % 2], early) for person in range(400)]
    events += [line for n in range(1, 400, 2) for line in order(n, early + 9, visitorid=str(n))]
    count(url := f"sqlite:///{tmp_path}/db", [*events, assigned(1, "a", NOON) | {"id": "later"}])
    found = results(url, replace(PLAN, started_at=at(NOON + 0.5)))
    assert [(one.users, one.figures["all_orders"]) for one in found.variants] == [(1, 0), (0, 0)]
    assert "from before it began are left out: 400." in "".join(found.notes)
