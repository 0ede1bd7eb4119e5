import gzip
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.tinyrec.readers.reading import places, read
from tinyrec.readers.errors import InputError

MOMENT = datetime.fromtimestamp(1633000100, UTC)


def _write(path, rows=1, **columns):
    usual = {"user": ["u"] * rows, "item": ["17850"] * rows, "time": [1633000100] * rows}
    pyarrow.parquet.write_table(pa.table(usual | columns), path, row_group_size=10)
    return path


@pytest.mark.parametrize(
    "column",
    [
        {"item": [17850]},
        {"item": [17850.0]},
        {"item": [b"17850"]},
        {"item": [Decimal("17850.00")]},
        {"item": pa.array(["17850"], pa.large_string())},
        {"item": pa.array(["17850"]).dictionary_encode()},
        {"time": [MOMENT]},
        {"time": pa.array([MOMENT], pa.timestamp("ns", "Asia/Singapore"))},
        {"time": [datetime.fromisoformat("2021-09-30 19:08:20")]},
        {"time": [1633000100000.0]},
        {"event": [2]},
    ],
)
def test_any_column_type_gives_the_same_click(tmp_path, column):
    clicks, _ = read(_write(tmp_path / "log", **column), timezone="Asia/Singapore")
    assert clicks == [("u", "0", "17850", 1633000100)]


def test_64_bit_ids_keep_every_digit_and_rounded_ones_are_refused(tmp_path):
    exact = pa.array([2**64 - 1], pa.uint64())
    assert read(_write(tmp_path / "a", item=exact))[0][0][2] == str(2**64 - 1)
    for rounded in (pa.array([2.0**60]), pa.array([2.0**25], pa.float32())):
        assert "lost digits" in next(iter(read(_write(tmp_path / "b", item=rounded))[1].bad))


def test_uuids_are_text_and_other_raw_bytes_are_bad(tmp_path):
    user = UUID(int=2**127 + 1)
    assert read(_write(tmp_path / "a", user=pa.array([user.bytes], pa.uuid())))[0][0][0] == str(
        user
    )
    raw = pa.array([b"\xff\xfe"], pa.binary(2))
    assert "not UTF-8" in next(iter(read(_write(tmp_path / "b", user=raw))[1].bad))


def test_rows_are_numbered_across_pieces(tmp_path):
    path = _write(tmp_path / "log", 95, item=[None if n == 83 else n for n in range(1, 96)])
    clicks, report = read(path, piece_bytes=1000)
    assert len(clicks) == 94
    assert places(report.bad) == {"item is missing": [83]}


def test_a_compressed_file_is_read_and_a_cut_one_is_named(tmp_path):
    content = _write(tmp_path / "log").read_bytes()
    assert len(read(tmp_path / "log.parquet.gz", gzip.compress(content))[0]) == 1
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path / "cut", content[:-20])
