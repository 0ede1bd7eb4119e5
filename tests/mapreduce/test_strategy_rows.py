import struct

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

from hbase_schema.histories import unpack_history
from hbase_schema.rows import entries, ids_in
from hbase_schema.strategies import EVERYONE, LATELY
from mapreduce.clicks import outputs, pairs, transitions
from tests.brute_force import BruteForce, Click
from tests.jobs import click_job, degree_rows, run_raw
from tests.logs import MIDNIGHT, awkward_logs
from tests.mixer.strategies.brute_force import Event, Strategies
from tests.mixer.strategies.shops import WEIGHTS, busy_shop, habits, with_events, write_events
from tests.simulated import run_simulated


def transitions_in(row):
    evidence, count = struct.unpack_from("<fB", row)
    shares = map(list, struct.iter_unpack("<3H", row[5 : 5 + 6 * count]))
    ids = [tuple(one.decode().split("\0")) for one in row[5 + 6 * count :].split(b"\xff")[:-1]]
    return evidence, list(zip(ids, shares, strict=True))


def _assert_equal(rows, expected):
    assert {
        tuple(ids_in(k)): transitions_in(row.head) for k, row in rows["transitions"].items()
    } == {item: expected.transitions(item) for item in expected.links}
    assert {
        ids_in(key)[0]: [astuple(action)[:5] for action in unpack_history(row.head)]
        for key, row in rows["histories"].items()
    } == {user: expected.history(user) for user, trail in expected.trails.items() if trail}
    lists = {key: list(entries(row.head)) for key, row in rows["popular"].items()}
    lately = [{(shop, item): n for shop, item, n in lists.pop(key, [])} for key in LATELY]
    assert lately == (expected.lately() if any(expected.trails.values()) else [{}, {}])
    assert lists.pop(EVERYONE) == expected.popular()
    assert {ids_in(key)[0]: listed for key, listed in lists.items()} == {
        shop: expected.popular(shop) for shop, _ in expected.visitors
    }


@settings(max_examples=120)
@given(
    awkward_logs.map(with_events),
    st.sampled_from([{}, WEIGHTS, {"click": 0.5, "cart": 1}]),
    st.fixed_dictionaries(
        {"window": st.sampled_from([3600, 1, 7200]), "max_items": st.sampled_from([2000, 5])}
    ),
    st.sampled_from([5000, 6]),
    st.sampled_from([(1 << 24, 1 << 16), (2000, 4), (400, 20)]),
)
def test_rows_equal_brute_force(tmp_path, monkeypatch, log, weights, rules, longest_day, sizes):
    monkeypatch.setattr(transitions, "LONGEST_DAY", longest_day)
    monkeypatch.setattr(pairs, "PAIRS_PER_STEP", sizes[1])
    expected = Strategies(log, weights, longest_day=longest_day, **rules)
    assume(expected.visitors)
    job = click_job(event_weights=weights, **rules)
    rows, _ = run_raw(write_events(tmp_path / "log", log), job, sizes[0])
    _assert_equal(rows, expected)
    clicks = [Click(*event[:4]) for event in expected.clicks]
    assert degree_rows(rows) == BruteForce(clicks, **rules).rows()


def test_long_rows_are_cut_in_the_right_place(tmp_path, monkeypatch):
    monkeypatch.setattr(pairs, "PAIRS_PER_STEP", 500)
    monkeypatch.setattr(transitions, "BYTES_PACKED_AT_ONCE", 5000)
    log = busy_shop(seed=1)
    expected = Strategies(log, WEIGHTS)
    assert len(expected.visitors) > 250
    assert max(map(len, expected.links.values())) > 50
    job = click_job(event_weights=WEIGHTS)
    _assert_equal(run_raw(write_events(tmp_path / "log", log), job, 30_000)[0], expected)


def test_neither_the_runner_nor_the_order_of_the_log_changes_a_row_or_a_weight(tmp_path):
    log, job = busy_shop(seed=2), click_job(event_weights=WEIGHTS)
    rows, summary = run_raw(write_events(tmp_path / "log", log), job)
    assert summary.session.clicks > 100
    reversed_log = write_events(tmp_path / "log", log[::-1])
    other_rows, other_summary = run_raw(reversed_log, job, 1 << 15, run_simulated)
    assert (other_rows, other_summary.session) == (rows, summary.session)


def test_the_tail_is_the_same_however_the_job_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "TAIL_EVENTS", 1500)
    log = [e._replace(time=e.time + 86_400 * (int(e.user[1:]) % 8)) for e in habits(seed=3)]
    rows, summary = run_raw(write_events(tmp_path / "log", log))
    assert 1000 < sum(n for *_, n in entries(rows["popular"][LATELY[0]].head)) <= 1510
    assert run_raw(tmp_path / "log", block_bytes=20_000) == (rows, summary)


@pytest.mark.parametrize(
    ("strategies", "tables"),
    [
        (("degree",), {"items", "users"}),
        (("degree", "popular"), {"items", "users", "popular"}),
        (("degree", "session"), {"items", "users", "popular", "transitions", "histories"}),
    ],
)
def test_only_what_was_asked_for_is_built(example_log, strategies, tables):
    rows, _ = run_raw(example_log, click_job(strategies=strategies))
    assert {table for table in rows if rows[table]} == tables
    assert (EVERYONE in rows["popular"]) == ("popular" in strategies)
    latest = [one for row in rows["histories"].values() for one in unpack_history(row.head)]
    assert len(latest) == (7 if "session" in strategies else 0)


def test_a_late_order_does_not_move_the_days_that_are_kept(tmp_path):
    log = [Event("u", "s", "a", MIDNIGHT), Event("u", "s", "b", MIDNIGHT + 86_400, "buy")]
    job = click_job(event_weights=WEIGHTS, days=1)
    assert run_raw(write_events(tmp_path / "log", log), job)[1].clicks == 1


@pytest.mark.parametrize("runner", [(), (1 << 15, run_simulated)])
def test_each_weight_that_matches_no_event_gets_a_warning(tmp_path, runner):
    log = [Event("u", "s", "a", MIDNIGHT), Event("u", "s", "b", MIDNIGHT + 1, "cart")]
    job = click_job(event_weights={"Cart": 3, "bye": 3, "click": 2})
    _, summary = run_raw(write_events(tmp_path / "log", log), job, *runner)
    assert summary.hints == ["--event-weights names 'bye', but the build met no such event."]
