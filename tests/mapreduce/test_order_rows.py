"""The tables that come from purchases, and `trending`, against the slow and obvious way."""

import math
from collections import Counter, defaultdict
from itertools import permutations

import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from hbase_schema.histories import unpack_history
from hbase_schema.rows import entries, ids_in
from hbase_schema.strategies import trending_key
from mapreduce.clicks import pairs
from mapreduce.orders import counts
from mapreduce.orders import pairs as order_pairs
from tests.jobs import click_job, run_raw
from tests.logs import MIDNIGHT
from tests.mixer.strategies.brute_force import Event
from tests.mixer.strategies.shops import DAY, themed_shop, write_events

_JOB = click_job(strategies=("degree", "bought_together", "viewed_then_bought", "buy_again"))

logs = st.lists(
    st.builds(
        Event,
        st.sampled_from(["u", "v", "w", "é"]),
        st.sampled_from(["1", "10"]),
        st.sampled_from(["a", "b", "c", "d:"]),
        st.builds(
            lambda day, second: MIDNIGHT + DAY * day + second,
            st.sampled_from([0, 1, 7, 8]),
            st.integers(0, 3),
        ),
        st.sampled_from(["click", "buy", "buy", "cart"]),
    ),
    min_size=4,
    max_size=60,
)


def _orders(log, largest):
    orders = defaultdict(set)
    for event in log:
        if event.event == "buy":
            orders[event.user, event.time // DAY].add((event.shop, event.item))
    return [order for order in orders.values() if len(order) <= largest]


def _rows(counted, score, length):
    rows = defaultdict(list)
    for (item, other), count in counted.items():
        if (stored := 2 * int(score(item, other, count) * 1e6 // 2)) > 0:
            rows[item].append((*other, stored + (count >= 3)))
    return {item: sorted(row, key=lambda e: (-e[2], e))[:length] for item, row in rows.items()}


def _bought_after_views(log, most):
    viewers = defaultdict(set)
    for view in (event for event in log if event.event == "click"):
        later = [e for e in log if (e.user, e.event) == (view.user, "buy") and e.time > view.time]
        later = [event for event in later if event.time < view.time + 7 * DAY]
        assume(len(later) <= most)
        for bought in later:
            viewers[view[1:3], bought[1:3]].add(view.user)
    return {pair: len(users) for pair, users in viewers.items() if pair[0] != pair[1]}


def _listed(rows):
    return {tuple(ids_in(key)): list(entries(row.head)) for key, row in rows.items()}


@settings(max_examples=40)
@given(logs, st.sampled_from([(100, 100), (3, 2)]), st.sampled_from([(1 << 24, 1 << 16), (400, 4)]))
def test_rows_equal_brute_force(tmp_path, monkeypatch, log, limits, sizes):
    monkeypatch.setattr(counts, "LARGEST_ORDER", limits[0])
    monkeypatch.setattr(order_pairs, "ROW_LENGTH", limits[1])
    monkeypatch.setattr(pairs, "PAIRS_PER_STEP", sizes[1])
    monkeypatch.setattr(counts, "_FEWEST_ORDERS", 1000)
    after_views = _bought_after_views(log, 20)
    rows, _ = run_raw(write_events(tmp_path / "log", log), _JOB, sizes[0])

    orders = _orders(log, limits[0])
    of = Counter(item for order in orders for item in order)
    together = Counter(pair for order in orders for pair in permutations(order, 2))
    assert _listed(rows["bought_together"]) == _rows(
        together,
        lambda a, b, n: (n - of[a] * of[b] / (len(orders) + 10)) / math.sqrt(of[a] * (of[b] + 10)),
        limits[1],
    )
    assert _listed(rows["viewed_then_bought"]) == _rows(
        after_views, lambda _, b, n: n / math.sqrt(math.sqrt(of[b] + 10)), limits[1]
    )
    bought = defaultdict(list)
    for event in (event for event in log if event.event == "buy"):
        bought[event.user].append((event.time * 10**6, event.shop, event.item))
    assert {
        ids_in(key)[0]: sorted((a.time, a.shopid, a.itemid) for a in unpack_history(row.head))
        for key, row in rows["purchases"].items()
    } == {u: sorted(own) for u, own in bought.items() if len({one[1:] for one in own}) < len(own)}


def test_trending_equals_brute_force(tmp_path):
    log = themed_shop(seed=1, people=120)
    rows, _ = run_raw(
        write_events(tmp_path / "log", log), click_job(strategies=("degree", "trending"))
    )
    log = [event for event in log if event.item != "postage"]
    end, people = max(event.time for event in log), defaultdict(set)
    for event in log:
        if (period := (end - event.time) // (7 * DAY)) < 5:
            people[event.item, period == 0].add((event.user, period))
    now, before = (
        Counter({i: len(p) for (i, own), p in people.items() if own == is_last})
        for is_last in (True, False)
    )
    expected = {item: before[item] * now.total() / before.total() for item in now if now[item] >= 3}
    scores = {item: int(1e6 * (now[item] - e) / math.sqrt(e + 1)) for item, e in expected.items()}
    listed = sorted((("s", i, n) for i, n in scores.items() if n > 0), key=lambda e: (-e[2], e))
    assert listed[0][1] == "tent7"
    for shop in "", "s":
        assert list(entries(rows["learned"][trending_key(shop)].head)) == listed


@pytest.mark.parametrize(
    ("item", "title", "orders", "alone", "is_fee"),
    [
        ("7", "Paper bag", 900, 0, True),
        ("7", "Our one book", 900, 500, False),
        ("7", "Coffee beans", 600, 0, False),
        ("POST", "", 5, 0, True),
        ("shipping_fee", "", 5, 0, True),
        ("7", "DOTCOM POSTAGE", 50, 1, True),
        ("7", "Versandkosten", 50, 1, True),
        ("7", "Shipping box", 50, 1, False),
        ("7", "Baby carriage", 50, 1, False),
        ("7", "Special Delivery", 50, 30, False),
    ],
)
def test_what_is_a_fee(item, title, orders, alone, is_fee):
    rows = [("", 1000, 0), (f"s\0{item}", orders, alone), *((f"s\0n{n}", 50, 2) for n in range(9))]
    table = pa.table(list(zip(*rows, strict=True)), ["item", "orders", "alone"])
    catalog = pa.table({"item": [f"\0{item}"], "title": [title]})
    assert counts.OrderCounts.of(table, catalog).fees == [f"s\0{item}"] * is_fee
