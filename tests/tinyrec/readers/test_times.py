import pyarrow as pa
import pytest

from tests.tinyrec.readers.reading import read
from tests.tinyrec.readers.samples import NINE
from tinyrec.readers.errors import BadValueError
from tinyrec.readers.times import SECOND, TimeReader

DAY = 86_400


@pytest.mark.parametrize(
    "text",
    [
        *(f"{NINE}{zeros}" for zeros in ("", "000", "000000", "000000000", ",0")),
        *("45730.375", "45730,375", "45730.37499999", "202503140900", "20250314090000"),
        *("20250314 09:00", "20250314T090000Z", "45730 0.375", "2025-3-14 9:00"),
        *("14/03/2025 09:00", "3/14/2025 9:00 AM", "14.03.2025, 09:00:00", "3/14/25 9:00"),
        *(
            "14 Mar 2025 09:00",
            "14-Mar-25 9:00",
            "March 14th, 2025 at 9:00 a.m.",
            "2025年3月14日 9:00",
        ),
        "Fri, 14 Mar 2025 10:00:00 +0100",
        "Fri Mar 14 2025 05:00:00 GMT-0400 (Eastern Daylight Time)",
        "2025-03-14 05:00:00 -0400",
    ],
)
def test_one_moment_as_shops_and_spreadsheets_write_it(text):
    assert TimeReader().read_column(pa.array([text])).values.to_pylist() == [NINE * SECOND]


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_an_integer_is_read_in_its_own_unit(scale):
    assert TimeReader().read_column(pa.array([NINE * scale])).values.to_pylist() == [NINE * SECOND]


@pytest.mark.parametrize(
    ("text", "hour"), [("12:00 AM", 0), ("12:00 PM", 12), ("1:00 pm", 13), ("0.5", 12)]
)
def test_the_halves_of_a_day(text, hour):
    assert TimeReader().read(f"3/14/2025 {text}") == (NINE + (hour - 9) * 3600) * SECOND


@pytest.mark.parametrize("text", ["45730.375", "20250314090000", "14/03/2025 09:00"])
def test_a_date_that_is_a_number_is_in_the_shops_zone(text):
    assert TimeReader("Europe/Berlin").read(text) == (NINE - 3600) * SECOND


@pytest.mark.parametrize(
    "text",
    ["09:00:00", "31/02/2025", "14/03/2025 25:00", "14/03/2025 09:00 EST", "Mar 2025", "1/2"],
)
def test_what_is_no_whole_moment_is_refused(text):
    with pytest.raises(BadValueError):
        TimeReader().read(text)


def _times(tmp_path, cells, header="time", **settings):
    rows = "".join(f"u{n:06},i,{cell}\n" for n, cell in enumerate(cells))
    clicks, report = read(tmp_path / "log.csv", f"user,item,{header}\n{rows}", 4096, **settings)
    return [click[-1] for click in clicks], report


@pytest.mark.parametrize(("last", "days"), [("14/03/2025", -41), ("03/14/2025", -71)])
def test_one_date_far_down_a_column_settles_the_order_of_all(tmp_path, last, days):
    times, report = _times(tmp_path, ["01/02/2025 09:00"] * 5000 + [f"{last} 09:00"])
    assert (set(times), report.bad) == ({NINE + days * DAY, NINE}, {})


@pytest.mark.parametrize("cell", ["01/02/2025 09:00", "1.2.2025 9:00 PM", "01-02-2025"])
def test_a_column_with_two_readings_names_both_and_formats_that_work(tmp_path, cell):
    [(reason, finding)] = _times(tmp_path, [cell])[1].bad.items()
    assert "1 February 2025 or 2 January 2025" in finding.examples[0].detail
    day_first, month_first = (
        _times(tmp_path, [cell], time_format=pattern)[0][0] for pattern in reason.split("'")[1::2]
    )
    assert day_first - month_first == 30 * DAY


def test_dates_that_contradict_each_other_settle_nothing(tmp_path):
    times, report = _times(tmp_path, ["14/03/2025 9:00", "03/14/2025 9:00", "01/02/2025 9:00"])
    assert (times, report.bad_records) == ([NINE, NINE], 1)


def test_a_log_that_counts_seconds_from_its_start_has_no_serial_days(tmp_path):
    seconds = list(range(40_000, 100_000, 5))
    assert _times(tmp_path, seconds)[0] == seconds


@pytest.mark.parametrize(
    ("header", "cells", "columns"),
    [
        ("Date,Time", "2025-03-14,09:00:00", {}),
        ("Order Time,Order Date", "9:00 AM,3/14/2025", {}),
        ("sale_date,sale_time", "45730,09:00", {}),
        ("Tag,Uhr", "14.03.2025,09:00", {"time": "Tag+Uhr"}),
        ("Tag,Uhr", "2025-03-14 00:00:00,09:00", {"time": "3+4"}),
    ],
)
def test_a_date_and_a_time_in_two_columns(tmp_path, header, cells, columns):
    assert _times(tmp_path, [cells], header, columns=columns)[0] == [NINE]
