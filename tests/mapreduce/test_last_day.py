"""A few clicks from a wrong clock do not decide where a log ends."""

import json
import random
import time
from datetime import UTC, date, datetime

import pytest

from hbase_schema.strategies import LATELY
from tests.brute_force import Click
from tests.jobs import click_job, run_locally, run_raw
from tests.logs import MIDNIGHT, write_csv
from tests.simulated import run_simulated

DAY = 86_400


def days_of_clicks(counts, first=MIDNIGHT):
    """`counts` has the number of clicks by day, from 0."""
    rng = random.Random(0)
    return [
        Click(f"{day}-{n // 4}", "1", str(rng.randrange(40)), first + day * DAY + n)
        for day, count in counts.items()
        for n in range(count)
    ]


TEN_DAYS = dict.fromkeys(range(10), 200)
STRAYS = [Click(f"stray{day}", "1", "odd", MIDNIGHT + day * DAY) for day in (12, 400, 28_000)]


@pytest.mark.parametrize("drive", [run_locally, run_simulated])
def test_strays_move_neither_the_days_kept_nor_any_row(tmp_path, drive):
    log, job = days_of_clicks(TEN_DAYS), click_job(days=7)
    expected, _ = run_raw(write_csv(tmp_path / "clean", log), job)
    rows, summary = run_raw(write_csv(tmp_path / "log", log + STRAYS), job, 1 << 15, drive)
    assert (summary.clicks, summary.last_day) == (1400, date(2021, 10, 10))
    assert rows == expected
    assert any("3, from 2021-10-13" in hint for hint in summary.hints)


@pytest.mark.parametrize("drive", [run_locally, run_simulated])
def test_strays_count_but_are_not_what_session_learns_from(tmp_path, drive):
    log = days_of_clicks(TEN_DAYS)
    expected, clean = run_raw(write_csv(tmp_path / "clean", log))
    rows, summary = run_raw(write_csv(tmp_path / "log", log + STRAYS), drive=drive)
    assert [rows["popular"][key] for key in LATELY] == [expected["popular"][key] for key in LATELY]
    assert (summary.clicks, summary.session) == (2003, clean.session)


@pytest.mark.parametrize(
    ("counts", "kept"),
    [
        ({0: 7, 400: 1}, 7),
        ({0: 200, 1: 1}, 200),
        ({0: 200, 1: 1, 400: 50}, 200),
        ({0: 200} | dict.fromkeys(range(100, 130), 1), 200),
        ({-9000: 1, 0: 200, 400: 1}, 200),
        ({0: 200, 1: 10}, 10),  # a day that has begun
        (TEN_DAYS | {40: 150}, 150),  # a shop that was closed for a month
        ({0: 2000} | dict.fromkeys(range(1, 30), 9), 9),  # quiet weeks after a rush
        (dict.fromkeys(range(0, 300, 30), 2), 2),
    ],
)
def test_which_day_is_the_last(tmp_path, counts, kept):
    log = write_csv(tmp_path / "log", days_of_clicks(counts))
    assert run_raw(log, click_job(days=1))[1].clicks == kept


@pytest.mark.parametrize(("counts", "day"), [({-1: 90, 2: 80}, -1), ({2: 90, 3: 80}, 3)])
def test_days_to_come_are_not_the_last_unless_most_clicks_are_on_them(tmp_path, counts, day):
    midnight = int(time.time()) // DAY * DAY
    log = write_csv(tmp_path / "log", days_of_clicks(counts, midnight))
    last_day = run_raw(log, click_job(days=1))[1].last_day
    assert last_day == datetime.fromtimestamp(midnight + day * DAY, UTC).date()


def test_strays_do_not_move_the_split_of_an_evaluation(tmp_path, tinyrec):
    def evaluation(log):
        path = write_csv(tmp_path / "log", log)
        result = json.loads(tinyrec("evaluate", path, "--strategy=degree", "--json").stdout)
        return result["folds"], result["strategies"]

    log = days_of_clicks(TEN_DAYS)
    assert evaluation(log + STRAYS) == evaluation(log)
