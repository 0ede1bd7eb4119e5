"""Histories, whatever the order and the batches in which events come."""

import random

import pytest

from hbase_schema.histories import Action
from tests.tinyrec.events.pipeline import count, event
from tests.tinyrec.people.brute_force import People, capped
from tests.tinyrec.sales.shops import NOON, opened
from tinyrec.people import history, purchases
from tinyrec.people.erasure import forget
from tinyrec.people.history import Person, Record
from tinyrec.people.stored_history import read_tracked
from tinyrec.readers.progress import Unwatched
from tinyrec.storage.stores.urls import open_store

USERS, VISITORS = ["ann", "Ann", "é"], ["phone", "shared", "ann", "'\\%", "guest"]
ASKERS = [(user, visitor) for user in ["", *USERS] for visitor in ["", *VISITORS]][1:]


def histories(url, askers=ASKERS):
    people = [Person(user, visitor and f"visitor:{visitor}") for user, visitor in askers]
    with opened(url) as database, database.reading() as connection:
        found = [tracked.history({}) for tracked in read_tracked(connection, people)]
    return [[(a.time, a.kind, a.shopid, a.itemid) for a in actions] for actions in found]


def shopping(pick, size=110):
    """Few people on shared browsers. Events are late, repeated and shuffled, and many are tied."""
    events = []
    for number in range(size):
        kind = pick.choice(["view"] * 5 + ["cart", "cart", "order", "login", "payment"])
        who = {"visitorid": pick.choice(VISITORS)} if pick.random() < 0.85 else {}
        if who.get("visitorid") != "guest" and (kind == "login" or pick.random() < 0.2):
            who["userid"] = pick.choice(USERS)
        time, items = (
            NOON + pick.randrange(150) / 2,
            pick.sample("ABCDEFGHé", pick.choice([1, 1, 3])),
        )
        events.append(one := event(f"e{number}", kind, time, items, order_id=f"o{number}", **who))
        one["items"] = [line | {"quantity": 2} for line in one["items"]]
        if kind == "order" and pick.random() < 0.5:
            returned = [one["items"][0] | {"quantity": -pick.choice([1, 2])}]
            events.append(one | {"id": f"r{number}", "items": returned})
    events += pick.sample(events, size // 5)
    pick.shuffle(events)
    return events


@pytest.mark.parametrize("seed", range(5))
def test_every_history_is_right_after_every_batch_and_every_erasure(
    new_database, store_url, monkeypatch, seed
):
    cap = (50, 200) if seed % 2 else (4, 3)
    monkeypatch.setattr(history, "LATEST_ACTIONS", cap[0])
    monkeypatch.setattr(history, "ITEMS_OF_A_KIND", cap[1])
    url, pick, expected = new_database(), random.Random(seed), People(*cap)
    events, done, longest = shopping(pick), 0, 0
    while done < len(events):
        count(url, batch := events[done : (done := done + pick.choice([1, 5, 25]))])
        expected.add(batch)
        if seed and done > 60 and pick.random() < 0.25:
            with opened(url) as database:
                forget(database, open_store(store_url), user := pick.choice(USERS), Unwatched())
            expected.forget(user)
        for asker, actions in zip(ASKERS, found := histories(url), strict=True):
            assert actions == expected.history(*asker), asker
        longest = max(longest, *map(len, found))
    assert longest > 8


def test_a_history_keeps_the_latest_actions_and_the_last_on_so_many_items():
    pick, record, every = random.Random(0), Record(), []
    for _ in range(30):
        some = [
            (pick.randrange(10**6), pick.choice([0, 0, 0, 1]), "s", str(pick.randrange(400)))
            for _ in range(25)
        ]
        record.add(Record([Action(*one) for one in some * 2]))
        every += some
    assert [(a.time, a.kind, a.shopid, a.itemid) for a in record.actions] == capped(every, 50, 200)
    assert len({a.itemid for a in record.actions if a.kind == 0}) == 200


def test_a_busy_browser_keeps_few_sign_ins_and_gives_nobody_another_s_views():
    record, users = Record(), ["ann"] * 300 + ["bob"] * 300 + ["ann", "cat"] * 70
    for time, user in enumerate(users[:600]):
        record.add(Record(sign_ins=[(time, user)]))
    assert [record.owner_at(time) for time in range(601)] == [*users[:600], ""]
    assert len(record.sign_ins) == 21
    record.add(Record(sign_ins=list(enumerate(users))[600:]))
    assert len(record.sign_ins) == 100
    assert all(record.owner_at(time) in (user, history.NOBODY) for time, user in enumerate(users))


def test_a_buyer_of_many_lines_has_the_latest_beside_others(new_database, monkeypatch):
    for name, value in {"LATEST_LINES": 3, "_LINES_AT_ONCE": 12, "_BUYERS_AT_ONCE": 5}.items():
        monkeypatch.setattr(purchases, name, value)
    url, rng = new_database(), random.Random(0)
    sizes = {f"buyer {n}": rng.choice([0, 1, 1, 2, 5, 12, 15]) for n in range(30)}
    orders = [
        event(f"{user}{n}", "order", NOON + n, [str(n)], order_id=f"{user}{n}", userid=user)
        for user, size in sizes.items()
        for n in range(size)
    ]
    count(url, orders)
    for users in (rng.sample(list(sizes), number) for number in (1, 2, 7, 12, 30)):
        found = histories(url, [(user, "") for user in users])
        latest = [list(map(str, range(sizes[user])))[:-4:-1] for user in users]
        assert [[action[3] for action in one] for one in found] == latest
