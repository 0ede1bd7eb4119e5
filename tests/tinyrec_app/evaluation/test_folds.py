import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.jobs import click_job
from tinyrec.readers.errors import InputError
from tinyrec_app.evaluation import folds
from tinyrec_app.evaluation.questions import count_questions, questions_in

events = st.lists(
    st.fixed_dictionaries(
        {
            "user": st.sampled_from("uvw"),
            "shop": st.just("0"),
            "item": st.sampled_from("abcd"),
            "time": st.integers(0, 30),
            "event": st.just("any"),
            "is_click": st.sampled_from([True, True, False]),
        }
    ),
    min_size=10,
).filter(lambda rows: any(row["is_click"] for row in rows))


@given(events, st.sampled_from([0.5, 0.8]), st.integers(1, 3))
def test_each_fold_trains_on_all_that_is_earlier_and_on_nothing_else(rows, share, count):
    try:
        cut = list(folds.by_time(pa.Table.from_pylist(rows), share, count))
    except InputError as error:
        assert "too few" in str(error)  # noqa: PT017
        return
    for fold in cut:
        start = min(fold.test["time"].to_pylist())
        assert fold.train.to_pylist() == [row for row in rows if row["time"] < start]
    assert len(cut[0].train) + sum(len(fold.test) for fold in cut) == len(rows)
    clicks = sum(row["is_click"] for row in rows)
    assert sum(cut[0].train["is_click"].to_pylist()) <= share * clicks + 0.5


@given(events)
def test_a_question_knows_only_what_came_before(rows):
    table = folds.by_user(pa.Table.from_pylist(rows), None)
    expected = []
    for user in dict.fromkeys(row["user"] for row in rows):
        own = sorted((row for row in rows if row["user"] == user), key=lambda row: row["time"])
        for n, row in enumerate(own):
            if row["is_click"] and (clicks := [r["item"] for r in own[:n] if r["is_click"]]):
                to_come = {r["item"] for r in own[n:] if r["is_click"]}
                recent = [f"0:{r['item']}" for r in own[:n]][-50:]
                expected.append((user, recent, clicks[-1], row["item"], len(to_come)))
    assert count_questions(table) == len(expected)
    assert expected == [
        (q.user, [item for item, _ in q.recent], q.last_click.itemid, q.answer.itemid, q.to_come)
        for q in questions_in(table)
    ]


@given(events, st.integers(1, 3))
def test_a_sample_is_of_users_with_a_click_to_predict_whatever_else_they_did(rows, count):
    clicks = [row for row in rows if row["is_click"]]
    askable = {user for user in "uvw" if sum(row["user"] == user for row in clicks) > 1}
    with_events, without = (
        {q.user for q in questions_in(folds.by_user(pa.Table.from_pylist(log), count))}
        for log in (rows, clicks[::-1])
    )
    assert with_events == without <= askable
    assert len(without) == min(count, len(askable))


@pytest.mark.parametrize(("max_items", "kept"), [(2, "v"), (3, "uuuv"), (None, "uuuv")])
def test_robots_are_not_tested(max_items, kept):
    columns = {"user": list("uuuv"), "shop": ["0"] * 4, "item": list("abca"), "time": [1] * 4}
    table = pa.table(columns | {"is_click": [True] * 4})
    human = folds.without_robots(table, click_job(max_items=max_items))
    assert human["user"].to_pylist() == list(kept)
