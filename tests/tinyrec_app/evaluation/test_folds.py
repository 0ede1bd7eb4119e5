from collections import defaultdict
from itertools import takewhile

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.jobs import click_job
from tinyrec_app.evaluation import folds
from tinyrec_app.evaluation.questions import TASKS, people_in

events = st.lists(
    st.builds(
        lambda user, item, time, event: {
            "user": user,
            "shop": "0",
            "item": item,
            "time": time,
            "day": time // 5,
            "event": event,
            "is_click": event == "view",
            "is_purchase": event == "buy",
            "is_refund": False,
        },
        st.sampled_from("uvw"),
        st.sampled_from("abcd"),
        st.integers(0, 30),
        st.sampled_from(["view", "view", "buy", "cart"]),
    ),
    min_size=10,
).filter(lambda rows: any(row["is_click"] for row in rows))


def _asked(task, fold):
    table = folds.of_tested_users(fold, fold.test)
    questions = [q for user, own in people_in(table) for q in TASKS[task].ask(user, own)]
    return sorted(questions, key=lambda question: question.user)


def _cut_at(rows, time):
    table = pa.Table.from_pylist(rows)
    is_early = pc.less(table["time"], time)
    return folds.Fold(table.filter(is_early), table.filter(pc.invert(is_early)))


def _of(rows, user):
    return sorted((row for row in rows if row["user"] == user), key=lambda row: row["time"])


def _ids(items):
    return {item.itemid for item in items}


@given(events, st.sampled_from([0.5, 0.8]), st.integers(1, 3))
def test_each_fold_trains_on_all_that_is_earlier_and_on_nothing_else(rows, share, count):
    table = pa.Table.from_pylist(rows)
    assume(cut := list(folds.by_time(table, folds.clicks_in(table), share, count)))
    for fold in cut:
        start = min(fold.test["time"].to_pylist())
        assert fold.train.to_pylist() == [row for row in rows if row["time"] < start]
    assert len(cut[0].train) + sum(len(fold.test) for fold in cut) == len(rows)
    clicks = sum(row["is_click"] for row in rows)
    assert sum(cut[0].train["is_click"].to_pylist()) <= share * clicks + 0.5


@given(events)
def test_a_question_about_a_click_knows_only_what_came_before(rows):
    assume(len((fold := _cut_at(rows, 10)).test))
    next_clicks, new_items = [], []
    for user in "uvw":
        for n, row in enumerate(own := _of(rows, user)):
            if row["is_click"] and row["time"] >= 10:
                to_come = {r["item"] for r in own[n:] if r["is_click"]}
                visit, had = [r for r in own[:n] if r["time"] >= 10], [r["item"] for r in own[:n]]
                if clicks := [r["item"] for r in visit if r["is_click"]]:
                    so_far = [r["item"] for r in visit]
                    next_clicks.append((user, so_far[-50:], clicks[-1], {row["item"]}, to_come))
                if had and row["item"] not in had:
                    new_items.append((user, had[-50:], had[-1], {row["item"]}, to_come - set(had)))
    for task, expected in ("next-click", next_clicks), ("new-item", new_items):
        assert expected == [
            (
                q.user,
                [e.item.itemid for e in q.events],
                q.item.itemid,
                _ids(q.answers),
                _ids(q.to_come),
            )
            for q in _asked(task, fold)
        ]


@given(events)
def test_a_question_about_an_order_knows_only_what_came_before(rows):
    assume(len((fold := _cut_at(rows, 15)).test))
    wholes, firsts, orders = [], [], defaultdict(set)
    for user in "uvw":
        lines = [row for row in _of(rows, user) if row["is_purchase"]]
        bought = {row["item"] for row in lines if row["time"] < 15}
        if tested := [row for row in lines if row["time"] >= 15]:
            for row in tested:
                orders[user, row["day"]].add(row["item"])
            order = orders[user, tested[0]["day"]]
            earlier = list(
                takewhile(
                    lambda row: not (row["is_purchase"] and row["time"] >= 15), _of(rows, user)
                )
            )
            page = {row["item"] for row in earlier[-1:] if not row["is_purchase"]}
            wholes += [(user, order)] * bool(bought)
            firsts += [(user, order - bought - page)] * bool(earlier and order - bought - page)
    for task, expected in ("next-order", wholes), ("new-purchase", firsts):
        assert [(q.user, _ids(q.answers)) for q in _asked(task, fold)] == expected
    large = [order for order in orders.values() if len(order) > 1]
    for question, order in zip(_asked("cart", fold), large, strict=True):
        assert _ids(question.answers) <= order - _ids(question.cart) == _ids(question.to_come)


@given(events)
def test_leaving_one_out_builds_neither_of_the_last_two_clicks(rows):
    fold = folds.last_clicks(pa.Table.from_pylist(rows))
    assert len(fold.train) + len(fold.told) + len(fold.test) == len(rows)
    asked = {q.user: q for q in _asked("next-click", fold)} if len(fold.test) else {}
    for user in "uvw":
        clicks = [n for n, row in enumerate(_of(rows, user)) if row["is_click"]]
        own, trained = _of(rows, user), _of(fold.train.to_pylist(), user)
        assert trained == (own[: clicks[-2]] if len(clicks) > 2 else own)
        assert (user in asked) == (len(clicks) > 2)
        if user in asked:
            assert _ids(asked[user].answers) == {own[clicks[-1]]["item"]}
            assert len(asked[user].events) == min(clicks[-1], 50)


@pytest.mark.parametrize(("max_items", "kept"), [(2, "v"), (3, "uuuv"), (None, "uuuv")])
def test_robots_are_not_tested(max_items, kept):
    columns = {"user": list("uuuv"), "shop": ["0"] * 4, "item": list("abca"), "day": [1] * 4}
    table = pa.table(columns | {"is_click": [True] * 4})
    human = folds.without_robots(table, click_job(max_items=max_items))
    assert human["user"].to_pylist() == list(kept)
