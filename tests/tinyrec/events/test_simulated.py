"""Which figures are said to include made-up shoppers."""

import random

from tests.tinyrec.events.pipeline import count, event, figures
from tests.tinyrec.experiments.people import assigned
from tests.tinyrec.experiments.test_results import results
from tests.tinyrec.sales.shops import NOON, opened
from tinyrec.events.simulated import SIMULATED, any_simulated


def test_a_range_is_marked_exactly_if_made_up_shoppers_change_its_figures(new_database):
    pick, events = random.Random(0), []
    for n in range(60):
        kind = pick.choice(["view", "impression", "click", "cart", "order"])
        visitorid = pick.choice([f"{SIMULATED}1", "real", f"not-{SIMULATED}"])
        time = NOON + pick.randrange(3600)
        events.append(event(str(n), kind, time, "A", visitorid=visitorid, order_id=str(n)))
    mixed, real = new_database(), new_database()
    for part in range(3):
        count(mixed, events[part::3])
    count(real, [one for one in events if not one["visitorid"].startswith(SIMULATED)])
    answers = set()
    with opened(mixed) as database:
        for _ in range(25):
            first = NOON // 60 + pick.randrange(-3, 60)
            end = first + pick.randrange(1, 6)
            of_all, of_real = (figures(url, (), 60 * first, 60 * end) for url in (mixed, real))
            with database.reading() as connection:
                assert any_simulated(connection, first, end) == (of_all != of_real)
            answers.add(of_all != of_real)
    assert answers == {False, True}


def test_an_experiment_is_marked_only_by_its_own_people(store_url):
    elsewhere = assigned(f"{SIMULATED}1", "a") | {"experiment": "other"}
    count(store_url, [elsewhere, assigned(f"{SIMULATED}2", "a", NOON - 60), assigned("real", "b")])
    assert not results(store_url).simulated
    count(store_url, [assigned(f"{SIMULATED}3", "a")])
    assert results(store_url).simulated
