from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tinyrec.readers.errors import BadValueError
from tinyrec.readers.times import TimeReader
from tinyrec.readers.values import read_id, read_ids


def _one_by_one(convert, texts):
    def attempt(text):
        try:
            return convert(text)
        except BadValueError:
            return None

    return list(map(attempt, texts))


@pytest.mark.parametrize("text", ["007", "007.0", "1.5", "1e5", "85123a", "a ", "1.0.0", "9" * 30])
def test_an_id_is_left_as_it_is(text):
    assert read_id(text) == text


@given(st.lists(st.text("017.-+Ee\0é\n", max_size=7) | st.just("é" * 65), min_size=1, max_size=3))
def test_a_column_of_ids_is_read_as_each_would_be(texts):
    assert read_ids(pa.array(texts)).values.to_pylist() == _one_by_one(read_id, texts)


@pytest.mark.parametrize(
    "text",
    [
        "1633000100",
        " 1633000100.0 ",
        "1633000100000",
        "1.633000100E+09",
        "2021-09-30T11:08:20Z",
        "2021-09-30 11:08:20 UTC",
        "2021-09-30T16:38:20+05:30",
        "2021-09-30T12:08:20+0100",
        "2021-09-30 19:08:20",
        "2021/09/30 19:08:20",
    ],
)
def test_one_moment_has_many_spellings(text):
    column = TimeReader("Asia/Singapore").read_column(pa.array([text]))
    assert column.values.to_pylist() == [1633000100 * 10**6]


def test_a_format_settles_an_ambiguous_date():
    february = datetime(2021, 2, 1, tzinfo=UTC).timestamp()
    assert TimeReader(pattern="%d/%m/%Y").read("01/02/2021") == february * 10**6


_moments = st.integers(-(10**8), 5 * 10**9) | st.integers(1616889600, 1616904000)  # a clock change
_spellings = st.sampled_from(["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.25Z", "%Y-%m-%d"])
_dates = st.builds(
    lambda s, form: datetime.fromtimestamp(s, UTC).strftime(form), _moments, _spellings
)
_numbers = st.builds("{}{}".format, _moments, st.sampled_from(["", ".5", ".123456", "123"]))


@given(
    st.lists(_dates | _numbers, min_size=1, max_size=2), st.sampled_from(["UTC", "Europe/Berlin"])
)
def test_a_column_of_times_is_read_as_each_would_be(texts, zone):
    reader = TimeReader(zone)
    assert reader.read_column(pa.array(texts)).values.to_pylist() == _one_by_one(reader.read, texts)
