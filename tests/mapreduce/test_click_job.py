import gzip
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapreduce import packed_rows
from mapreduce.clicks import neighbours, pairs
from tests.brute_force import BruteForce, Click
from tests.jobs import click_job, run_job, run_locally
from tests.logs import MIDNIGHT, awkward_logs, dense_log, write_csv, write_tracking_log
from tests.simulated import run_simulated
from tests.slow import on_release
from tinyrec.readers.errors import InputError


def test_the_worked_example(example_log):
    rows, summary = run_job(example_log)
    assert rows["items"] == {
        ("3", "A"): [("3", "D", 2), ("3", "B", 1)],
        ("3", "B"): [("3", "A", 1), ("3", "D", 1)],
        ("3", "D"): [("3", "A", 2), ("3", "B", 1)],
    }
    assert (summary.clicks, summary.users, summary.items, summary.pairs) == (7, 2, 4, 3)
    assert [(band.lowest, band.pairs) for band in summary.degree_histogram] == [(1, 2), (2, 1)]


@settings(max_examples=200)
@given(
    awkward_logs,
    st.fixed_dictionaries(
        {
            "window": st.sampled_from([3600, 3600, 1, 1800, 10**9]),
            "timezone": st.sampled_from(["UTC", "UTC", "Asia/Kolkata", "America/New_York"]),
            "max_items": st.sampled_from([None, 2000, 3, 6]),
            "days": st.sampled_from([None, None, 1, 2]),
        }
    ),
    st.sampled_from([1 << 24, 2000, 300]),
    st.sampled_from([1 << 16, 4]),
)
def test_rows_and_summary_equal_brute_force(tmp_path, monkeypatch, log, rules, block_bytes, step):
    monkeypatch.setattr(pairs, "PAIRS_PER_STEP", step)
    expected = BruteForce(log, **rules)
    path = write_tracking_log(tmp_path / "log", log)
    if not expected.clicks:
        with pytest.raises(InputError, match="robot"):
            run_job(path, click_job(**rules), block_bytes)
        return
    rows, summary = run_job(path, click_job(**rules, strategies=("degree",)), block_bytes)
    assert rows == expected.rows()
    kept = [click for clicks in expected.clicks.values() for click in clicks]
    assert (summary.clicks, summary.users) == (len(kept), len(expected.clicks))
    assert summary.items == len({(click.shop, click.item) for click in kept})
    assert summary.pairs == sum(map(len, expected.degrees.values())) // 2
    assert summary.robots.days == expected.robot_days
    assert summary.clicks + summary.robots.clicks + summary.clicks_on_other_days == len(log)


@pytest.mark.parametrize("keep", [3, 50, None])
@pytest.mark.parametrize("block_bytes", [1 << 24, 8000])
def test_long_lists_are_cut_in_the_right_place(tmp_path, monkeypatch, keep, block_bytes):
    monkeypatch.setattr(pairs, "PAIRS_PER_STEP", 500)
    monkeypatch.setattr(neighbours, "BYTES_PACKED_AT_ONCE", 5000)
    monkeypatch.setattr(packed_rows, "_BATCH_BYTES", 1000)
    log = dense_log(seed=1)
    rows, _ = run_job(write_csv(tmp_path / "log", log), click_job(keep=keep), block_bytes)
    assert rows == BruteForce(log).rows(keep)


@pytest.mark.parametrize("rules", [on_release({}), {"days": 1, "max_items": 90, "keep": None}])
def test_mrjob_gives_the_same_rows_and_summary(tmp_path, rules):
    folder = tmp_path / "a log"
    folder.mkdir()
    write_csv(folder / "part one.csv", dense_log(seed=2))
    with write_tracking_log(folder / "two.jsonl", dense_log(seed=3, clicks=12_000)).open(
        "a"
    ) as file:
        file.write("{broken")
    job = click_job(**rules)
    assert run_job(folder, job, 1 << 17, run_simulated) == run_job(folder, job)


@pytest.mark.parametrize("drive", [run_locally, run_simulated])
def test_a_file_that_breaks_halfway_is_named_by_both_drivers(tmp_path, drive):
    whole = write_tracking_log(tmp_path / "log", dense_log(seed=0)).read_bytes()
    (tmp_path / "log.gz").write_bytes(gzip.compress(whole)[:-100])
    with pytest.raises(InputError, match=r"log\.gz: the compressed file is cut short"):
        run_job(tmp_path / "log.gz", drive=drive)


@pytest.mark.parametrize("strategies", [("degree",), ("degree", "session")])
def test_a_user_who_clicks_ten_items_without_end_is_counted_in_full(tmp_path, strategies):
    log = [Click("u", "0", str(n % 10), MIDNIGHT + n % 86_400) for n in range(200_000)]
    rows, _ = run_job(write_csv(tmp_path / "log", log), click_job(strategies=strategies), 1 << 20)
    assert {count for _, _, count in rows["users"]["u",]} == {20_000}
    assert rows["items"]["0", "0"] == [("0", str(n), 1) for n in range(1, 10)]


def test_a_robot_is_named_and_keeps_its_other_days(tmp_path):
    log = [Click("bot", "0", str(n), MIDNIGHT + n) for n in range(2001)]
    log += [Click("bot", "0", item, MIDNIGHT - 10) for item in "ab"]
    rows, summary = run_job(write_csv(tmp_path / "log", log), block_bytes=9000)
    assert set(rows["items"]) == {("0", "a"), ("0", "b")}
    [robot] = summary.robots.busiest
    assert (robot.user, robot.day, robot.clicks) == ("bot", date(2021, 10, 1), 2001)


def test_until_moves_the_last_day(example_log):
    _, summary = run_job(example_log, click_job(days=1, until=date(2021, 9, 30)))
    assert (summary.clicks, summary.clicks_on_other_days) == (6, 1)
    with pytest.raises(InputError, match="--until"):
        run_job(example_log, click_job(days=1, until=date(2021, 9, 29)))


@pytest.mark.parametrize(
    ("hours", "timezone", "hinted"),
    [(24, "UTC", True), (24, "Asia/Singapore", False), (48, "UTC", False)],
)
def test_one_local_day_cut_by_midnight_gets_a_hint(tmp_path, hours, timezone, hinted):
    log = [Click("u", "0", "a", MIDNIGHT - 8 * 3600 + 600 * n) for n in range(6 * hours)]
    _, summary = run_job(write_csv(tmp_path / "log", log), click_job(timezone=timezone))
    assert any("16:00 UTC" in hint and "--timezone" in hint for hint in summary.hints) == hinted
