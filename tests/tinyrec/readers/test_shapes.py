"""Workbooks, archives, XML and nested records."""

import gzip
import io
import json
import zipfile
from datetime import date, datetime, time

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tinyrec.readers.reading import places, read
from tests.tinyrec.readers.samples import NINE, archive, workbook
from tinyrec.readers.errors import InputError
from tinyrec.readers.files import compressed_opener
from tinyrec.readers.shapes import archives, documents

HEADER = ["user", "item", "time"]
CSV = f"user,item,time\n1,mug,{NINE}\n".encode()
MUG = ("1", "0", "mug", NINE)
XML = f"<a><item><user>1</user><sku>mug</sku><time>{NINE}</time></item></a>"


def with_part_changed(book, name, change):
    with zipfile.ZipFile(io.BytesIO(book)) as parts:
        files = {part: parts.read(part) for part in parts.namelist()}
    return archive(files | {name: change(files[name])})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log"


def test_every_sheet_that_has_the_columns_is_read_whatever_is_around_them(path):
    moment = datetime.fromisoformat("2025-03-14 09:00")
    content = workbook(
        Notes=[["Made by hand"]],
        March=[["Clicks"], [], [None, *HEADER], [None, 1, "mug", moment, "a note"], ["Total"]],
        April=[["user", "item", "Date", "Time"], [2.0, 7, date(2025, 3, 14), time(9)], [3]],
    )
    clicks, report = read(path, content)
    assert clicks == [MUG, ("2", "0", "7", NINE)]
    [finding] = report.bad.values()
    assert (report.records, str(finding.examples[0])) == (3, "log[April]:3")


def test_an_id_keeps_the_zeros_that_its_cell_shows(path):
    book = openpyxl.load_workbook(io.BytesIO(workbook(S=[HEADER, [1, 7, NINE]])))
    book.active["B2"].number_format = "00000"
    book.save(path)
    assert read(path)[0][0][2] == "00007"


def test_an_id_that_excel_has_rounded_is_refused(path):
    content = workbook(S=[HEADER, [1, 1234567890123450000, NINE]])
    assert "lost digits" in next(iter(read(path, content)[1].bad))


def test_each_file_of_an_archive_is_read_in_its_own_shape(path):
    line = json.dumps({"user": 2, "sku": "tray", "ts": NINE}).encode()
    files = {"a.csv": CSV, "in/b.jsonl.gz": gzip.compress(line + b"\n{\n"), "c.xml": XML}
    files |= {"__MACOSX/._a.csv": b"\0\5", "README.txt": "Hello", "empty.csv": ""}
    clicks, report = read(path, archive(files))
    assert clicks == [MUG, MUG, ("2", "0", "tray", NINE)]
    assert [f.examples[0].path for f in report.bad.values()] == ["log/in/b.jsonl.gz"]


def test_zstandard_is_read_and_a_cut_or_damaged_file_is_named(tmp_path):
    with compressed_opener(path := tmp_path / "log.csv.zst")(path, "wb") as file:
        file.write(CSV)
    assert read(path)[0] == [MUG]
    with pytest.raises(InputError, match="cut short"):
        read(path, path.read_bytes()[:-5])
    with pytest.raises(InputError, match="damaged"):
        read(path, CSV)


ENTITIES = '<!DOCTYPE a [<!ENTITY x "mug"><!ENTITY y SYSTEM "secret.txt">]>'
BOOK = workbook(S=[HEADER, [1, "mug", NINE]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BOOK[:-40], "workbook or zip file is cut short"),
        (workbook(S=[["user", "item", "when"]]), "workbook's sheet 'S' has no column for time"),
        (archive({"a.xlsx": BOOK}), "a.xlsx: is a workbook or an archive inside"),
        (archive({"content.xml": ""}), "OpenDocument"),
        (archive({"a.csv": CSV + b"\n" * (40 << 20)}), "200 times its own size"),
        (archive({"xl/workbook.xml": b" " * (40 << 20)}), "the workbook unpacks to 40 MiB"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(99), "old Excel workbook"),
        (b"%PDF-1.7\n", "PDF"),
        (gzip.compress(CSV), r"end its name in \.gz"),
        ("<!DOCTYPE html>\n<html>502</html>", "web page"),
        (ENTITIES + XML.replace("mug", "&x;"), "entity 'x', and entities are never expanded"),
        (
            with_part_changed(
                BOOK, "xl/worksheets/sheet1.xml", lambda old: ENTITIES.encode() + old
            ),
            "workbook cannot be read: EntitiesForbidden",
        ),
        (XML[:-4], "log:1: the XML is cut short"),
        (XML.replace("mug", "a & b"), "log:1: the XML is not well formed"),
        ("<a>" * 200, "100 levels"),
        ("<a><item><sku>" + "x" * (5 << 20), "within 4 MiB"),
        ('[{"user": 1, "sku": "mug", "ts": 1e9},', "cut short, after record 1"),
        ('[{"user": 1, "sku": "mug", "ts": 1e9}, {"user": 1, "s', "record 2 is cut short"),
        (
            '[{"user": 1, "sku": "mug", "ts": 1e9}, {user: 1, "sku": 2}]',
            "record 2 is not valid JSON",
        ),
        ('[{"a": ' + "[" * 100_000, "nested too deeply"),
        ('[{"a": "' + "x" * (9 << 20) + '"}]', "longer than 4 MiB"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_read_is_named_for_what_it_is(path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(path, content)


@pytest.mark.parametrize("limit", ["MAX_MEMBERS", "MAX_ARCHIVE_BYTES"])
def test_an_archive_past_a_limit_is_refused(path, monkeypatch, limit):
    monkeypatch.setattr(archives, limit, 1)
    with pytest.raises(InputError, match="the limit is"):
        read(path, archive({"a.csv": CSV, "b.csv": CSV}))


def test_xml_is_read_in_the_encoding_that_it_declares(path):
    content = '<?xml version="1.0" encoding="windows-1252"?>' + XML.replace("mug", "café &amp; €")
    assert read(path, content.encode("cp1252"))[0][0][2] == "café & €"


@given(
    st.lists(st.text('a"\\]},[{ é\n', min_size=1, max_size=9), min_size=1, max_size=30),
    st.sampled_from([None, 1]),
)
def test_an_array_comes_back_wherever_its_reads_end(path, monkeypatch, items, indent):
    monkeypatch.setattr(documents, "MAX_LINE_BYTES", 120)
    records = [{"user": 1, "item": item, "time": NINE} for item in items]
    clicks, _ = read(path, json.dumps(records, indent=indent, ensure_ascii=False))
    assert [click[2] for click in clicks] == sorted(items)


NESTED = [
    {
        "who": {"id": 1},
        "meta": {"at": {"utc": NINE}},
        "lines": [{"product": {"code": code}, "tags": [{"name": "x"}]} for code in codes],
    }
    for codes in (["mug", "tray"], [], ["lamp", None])
]


@pytest.mark.parametrize("shape", ["jsonl", "json", "parquet"])
@pytest.mark.parametrize("item", ["lines[].product.code", "lines.product.code", "code"])
def test_nested_values_are_found_by_their_paths(path, shape, item):
    if shape == "parquet":
        pyarrow.parquet.write_table(pa.Table.from_pylist(NESTED), path)
    else:
        path.write_text(
            json.dumps(NESTED) if shape == "json" else "\n".join(map(json.dumps, NESTED))
        )
    clicks, report = read(path, columns={"user": "who.id", "time": "meta.at.utc", "item": item})
    assert clicks == [MUG, ("1", "0", "tray", NINE)]
    assert (report.left_out, places(report.bad)) == ({"no items": 1}, {"item is missing": [3]})


def test_a_usual_name_is_found_deeper_only_where_it_is_needed_and_has_one_place(path):
    record = {"user": {"id": 1}, "time": NINE, "data": {"sku": "mug"}, "referrer": {"shop": "x"}}
    assert read(path, json.dumps(record))[0] == [MUG]
    with pytest.raises(InputError, match=r"no column for item among .*'data.sku', .*'last.sku'"):
        read(path, json.dumps(record | {"last": {"sku": "tray"}}))
