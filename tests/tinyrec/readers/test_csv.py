import bz2
import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tinyrec.readers.reading import places, read
from tinyrec.readers.errors import InputError
from tinyrec.readers.shapes import csv_records

HEADER = "userid,itemid,note,timestamp\n"
CLEAN = f"{HEADER}17850,85123A,a,1633000100\n17850,007,b,1633000200\n2,é,c,1633000300\n"
CLICKS = [
    ("17850", "0", "007", 1633000200),
    ("17850", "0", "85123A", 1633000100),
    ("2", "0", "é", 1633000300),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.csv"


SAVED_AGAIN = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";")
    .replace("17850", "17850,00")
    .replace("00\n", "00,0\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "a total": CLEAN + "Total,,,3\n",
    "a short total": CLEAN + "Grand total: 3 rows\n",
    "a row of units": CLEAN.replace(HEADER, HEADER + "(id),(id),,[s]\n"),
    "the header again": CLEAN.replace("2,é", HEADER + "2,é"),
    "names of groups": "Who,Product,,When\n" + CLEAN,
    "a code fence": f"```csv\n{CLEAN}```",
    "title": "Clicks, September 2021\n\n" + CLEAN,
    "title in cells": "Clicks,,,\n,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "header in words": CLEAN.replace(HEADER, "User ID,PRODUCT_ID,Note,Event Time\n"),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"').removesuffix('"'),
    "space after commas": CLEAN.replace(",", ", "),
    "space at line ends": CLEAN.replace("\n", " \n"),
    "comma at line ends": CLEAN.replace("\n", ",\n"),
    "comma at row ends": CLEAN.replace("0\n", "0,\n"),
    "comma at header end": CLEAN.replace("timestamp", "timestamp,"),
    "ids as decimals": CLEAN.replace("17850", "17850.0"),
    "ids with an exponent": CLEAN.replace("17850", "1.7850E+04"),
    "milliseconds": CLEAN.replace("00\n", "00000\n"),
    "a date among numbers": CLEAN.replace("1633000100", "2021-09-30 19:08:20+08:00"),
    "line break in a note": CLEAN.replace(",a,", ',"one,\n""two""\n1,2,3,4\n",'),
    "inch mark in a note": CLEAN.replace(",a,", ',5" pipe,'),
    "unclosed quote in a note": CLEAN.replace(",a,", ',"oops,'),
    "Latin-1 in a note": CLEAN.encode().replace(b",a,", b",caf\xe9,"),
}


@pytest.mark.parametrize("way", SAVED_AGAIN)
def test_a_file_saved_another_way_gives_the_same_clicks(path, way):
    clicks, report = read(path, SAVED_AGAIN[way])
    assert clicks == CLICKS
    assert (report.records, report.bad, report.doubts) == (3, {}, {})


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".GZ", gzip)])
def test_compressed_files_are_read_and_cut_ones_are_named(tmp_path, suffix, module):
    path = tmp_path / f"log.csv{suffix}"
    assert read(path, module.compress(CLEAN.encode()))[0] == CLICKS
    with pytest.raises(InputError, match="cut short"):
        read(path, module.compress(CLEAN.encode())[:-9])


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_named_and_then_read_on_request(path, encoding):
    path.write_text(CLEAN, encoding)
    try:
        message = " ".join(read(path)[1].bad)
    except InputError as error:
        message = str(error)
    assert "--encoding" in message
    assert read(path, encoding=encoding)[0] == CLICKS


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("9,9,1633000100", "row has too few fields"),
        ("9,9,a,b,1633000100", "row has too many fields"),
        ('9,"9,a,1633000100', "line has an unclosed quote or a stray line break"),
        ("9,,a,1633000100", "item is missing"),
        (f"9,{'x' * 129},a,1633000100", "item is longer than 128 bytes"),
        ("9,a\0b,a,1633000100", "item holds a NUL character"),
        ("9,6.79E+09,a,1633000100", "item has lost digits"),
        ("9,9,a,1.63E+09", "time has lost digits"),
        ("9,9,a,NaN", "time is neither"),
        ("9,9,a,-5", "time is not between"),
        ("9,9,a,01/02/2021 10:00", "time may be day first or month first"),
        ("9,9," + "x" * (5 << 20), "line is longer than 4 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_line_is_placed_and_costs_no_neighbour(path, line, reason):
    clicks, report = read(path, CLEAN.replace("2,é", f"{line}\n2,é"))
    assert clicks == CLICKS
    [(found, lines)] = places(report.bad).items()
    assert found.startswith(reason)
    assert (lines, report.records, report.bad_records) == ([4], 4, 1)


def test_two_stray_quotes_do_not_swallow_the_lines_between(path):
    stray = '9,"9,a,1633000100\n'
    clicks, report = read(path, CLEAN.replace(HEADER, HEADER + stray) + stray)
    assert clicks == CLICKS
    assert list(places(report.bad).values()) == [[2, 6]]


@pytest.mark.parametrize("cut_at", range(1, len("9,9,a,1633000100")))
def test_a_last_line_cut_anywhere_is_bad(path, cut_at):
    clicks, report = read(path, CLEAN + "9,9,a,1633000100"[:cut_at])
    assert clicks == CLICKS
    assert list(places(report.bad).values()) == [[5]]


def test_a_last_id_that_may_be_cut_is_pointed_out(path):
    _, report = read(path, "time,user,item\n1633000100,1,12345\n1633000100,1,123")
    assert list(places(report.doubts).values()) == [[3]]


def test_a_space_stays_in_an_id_and_is_pointed_out(path):
    clicks, report = read(path, CLEAN.replace("007", "007 "))
    assert clicks[0][2] == "007 "
    assert list(places(report.doubts).values()) == [[3]]


def test_a_word_for_nothing_is_pointed_out(path):
    _, report = read(path, CLEAN.replace("2,é", "n/a,é"))
    assert "--anonymous" in next(iter(report.doubts))


@pytest.mark.parametrize("event", ["CLICK", " click ", "click.", "\uff43lick", "2.0"])
def test_an_event_may_be_typed_loosely(path, event):
    assert read(path, f"user,item,event,time\n1,2,{event},1633000100\n")[0]


@pytest.mark.parametrize(
    ("cell", "written", "doubt"),
    [
        ("1633000100", "4446", "before 1990"),
        ("1633000100", "2021-09-30", "no time of day"),
        ("85123A", '="85123"', "formula"),
    ],
)
def test_a_value_that_may_be_misread_is_pointed_out(path, cell, written, doubt):
    [(reason, lines)] = places(read(path, CLEAN.replace(cell, written))[1].doubts).items()
    assert (doubt in reason, lines) == (True, [2])


@pytest.mark.parametrize("top", ["", HEADER, "a,b,c,d\n", "Export of 2021\n", "Export 2021,,,\n"])
def test_columns_by_position_work_with_or_without_a_header(path, top):
    columns = {"user": "1", "item": "2", "time": "4"}
    clicks, report = read(path, top + CLEAN.removeprefix(HEADER), columns=columns)
    assert (clicks, report.bad) == (CLICKS, {})


def test_a_missing_column_is_named_beside_those_found(path):
    with pytest.raises(InputError, match=r"no column for time among 'userid', 'itemid'.*--columns"):
        read(path, "A title\n" + CLEAN.replace("timestamp", "when"))
    with pytest.raises(InputError, match="no column for shop=store"):
        read(path, CLEAN, columns={"shop": "store"})


def test_braces_do_not_make_a_file_json(path):
    clicks, _ = read(path, 'user,item,note,time\n{3F25-04},i,"\n{""a"": 1}",1633000100\n')
    assert clicks == [("{3F25-04}", "0", "i", 1633000100)]


def test_userid_outranks_sessionid(path):
    clicks, _ = read(path, "SessionId,user_id,ItemId,Time\ns,u,i,1633000100\n")
    assert clicks[0][0] == "u"


def test_anonymous_rows_and_other_events_are_left_out_but_not_bad(path):
    rows = ["1,v,View", ",v,view", "NA,w,pv", "NULL,,2.0", "1,v,fav"]
    content = "user,cookie,event,item,time\n" + "".join(f"{r},i,1633000100\n" for r in rows)
    clicks, report = read(path, content)
    assert [click[0] for click in clicks] == ["1"]
    assert (report.left_out, report.bad) == ({"anonymous": 3, "not a click": 1}, {})
    clicks, report = read(path, columns={"visitor": "cookie"})
    assert [click[0] for click in clicks] == ["1", "visitor:v", "visitor:w"]
    assert report.left_out["anonymous"] == 1


@given(
    st.lists(
        st.tuples(*[st.text('ab,"\n\r é', min_size=1, max_size=6)] * 2), min_size=1, max_size=30
    ),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(30, 300),
    st.integers(20, 300),
)
def test_what_a_csv_writer_wrote_comes_back_wherever_blocks_and_pieces_end(
    path, monkeypatch, cells, quoting, block_bytes, piece_bytes
):
    monkeypatch.setattr(csv_records, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(csv_records, "MAX_SPANNING_BYTES", 80)
    rows = [(f"u{n}", item, note, 1633000100 + n) for n, (item, note) in enumerate(cells)]
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows(rows)
    clicks, report = read(path, HEADER + text.getvalue(), piece_bytes)
    assert clicks == sorted((user, "0", item, time) for user, item, _, time in rows)
    assert (report.records, report.bad) == (len(rows), {})


@pytest.mark.parametrize("piece_bytes", [40, 1 << 30])
def test_a_mark_at_the_start_of_any_line_is_no_part_of_an_id(path, piece_bytes):
    clicks, report = read(path, CLEAN.replace("\n", "\n\ufeff"), piece_bytes)
    assert (clicks, report.bad) == (CLICKS, {})
