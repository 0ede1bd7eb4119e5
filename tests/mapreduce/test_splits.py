"""Wherever Hadoop cuts a file, the mappers together read what one reader would."""

import gzip
import io
import json
from functools import reduce
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapreduce.arrays import BUCKETS
from mapreduce.hadoop.splits import InputSplit, pieces_of
from mapreduce.hadoop.streaming import partition_keys
from tests.jobs import log_format
from tests.logs import dense_log, tracking_line
from tests.tinyrec.readers.reading import read
from tests.tinyrec.readers.samples import archive, ga4, workbook
from tinyrec.readers.clicks import read_clicks
from tinyrec.readers.errors import InputError
from tinyrec.readers.report import PieceReport, merge_reports

LOG = dense_log(seed=7, clicks=60)
_LINES = [tracking_line(click) for click in LOG]
_JSON = "".join([*_LINES[:20], "{broken\n", "\n", *_LINES[20:], '{"userid": 1, "ti'])
_CSV = "user,item,time,note\n" + "".join(
    f'u{n % 3},i{n},{click.time},"two\n1,2,1633000100,lines"\n' for n, click in enumerate(LOG)
)


def _parquet():
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pylist([c._asdict() for c in LOG]), file)
    return file.getvalue()


FILES = {
    "log.jsonl": _JSON.encode(),
    "windows.jsonl": _JSON.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac.jsonl": _JSON.replace("\n", "\r").encode(),
    "log.gz": gzip.compress(_JSON.encode(), mtime=0),
    "quoted.csv": f"{_CSV}too,few\n".encode(),
    "log.parquet": _parquet(),
    "array.json": f"[\n{','.join(_LINES)}]".encode(),
    "log.zip": archive({"a.jsonl": _JSON}),
    "log.xlsx": workbook(S=[LOG[0]._fields, *LOG]),
}


def _read_split(path, start, text, folder):
    clicks, reports = [], []
    lines, log = io.BytesIO(text), log_format()
    with pieces_of(InputSplit(f"file:{path}", start, lines), log, folder) as (pieces, offset):
        for piece in pieces:
            name = piece.path.removeprefix(f"{path.parent}/")
            assert name.startswith(path.name)
            reports.append(PieceReport(path=name, start=piece.start + offset))
            tables = read_clicks(piece, log, reports[-1], lambda _: None)
            rows = [row for table in tables for row in table.to_pylist()]
            clicks += [(r["user"], r.get("shop", "0"), r["item"], r["time"] / 1e6) for r in rows]
    assert not lines.read()
    return clicks, reports


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=15)
@given(st.sets(st.integers(1, 200), max_size=5))
def test_clicks_and_line_numbers_do_not_depend_on_the_cuts(tmp_path, name, cuts):
    path = tmp_path / name
    expected = read(path, FILES[name])
    lines = FILES[name].splitlines(keepends=True)
    bounds = [0, *sorted(cut for cut in cuts if cut < len(lines)), len(lines)]
    splits = [_read_split(path, a, b"".join(lines[a:b]), tmp_path) for a, b in pairwise(bounds)]
    clicks = sorted(click for some, _ in splits for click in some)
    assert (clicks, merge_reports(report for _, some in splits for report in some)) == expected
    assert len(clicks) == len(LOG)


def test_an_error_names_the_file_and_not_the_mappers_copy(tmp_path):
    (path := tmp_path / "odd.jsonl").write_text('{"userid": 1}\n')
    with pytest.raises(InputError, match=r"odd\.jsonl: .*item"):
        _read_split(path, 0, path.read_bytes(), tmp_path)


@pytest.mark.parametrize("reducers", [1, 3, 20, 31, 961, 10_000])
def test_partitions_cover_every_bucket_once_and_get_a_reducer_each(reducers):
    spans = partition_keys(reducers)
    text_hashes = (reduce(lambda hashed, byte: 31 * hashed + byte, key, 1) for key in spans)
    assert sorted(hashed % 2**31 % reducers for hashed in text_hashes) == list(range(reducers))
    assert [bucket for span in spans.values() for bucket in span] == list(range(BUCKETS))


def test_an_unfinished_upload_is_passed_over(tmp_path):
    (path := tmp_path / "log.jsonl._COPYING_").write_text(_JSON)
    assert _read_split(path, 0, path.read_bytes(), tmp_path) == ([], [])


def test_the_shipped_job_reads_exports_and_filters_as_one_machine_does(tmp_path, tinyrec):
    views = [ga4(number, "view", None, {item: 1}) for number, item in enumerate("ABX")]
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/ga4.zip").write_bytes(archive({"a.json": json.dumps(views)}))
    rows = [["user", "item_id", "date"], *(["u", item, "14/03/2025 9:00"] for item in "ABX")]
    (tmp_path / "logs/book.xlsx").write_bytes(workbook(S=rows))
    for runner in ("local", "mrjob-local"):
        tinyrec("build", "logs", "--where=item_id != 'X'", f"--runner={runner}")
        assert tinyrec("export").stdout.split()[1:] == ["0,A,0,B,2", "0,B,0,A,2"]
