import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.logs import WORKED_EXAMPLE, awkward_logs, tracking_line
from tests.tinyrec.readers.reading import places, read
from tinyrec.readers.shapes import json_records

LINES = [tracking_line(click) for click in WORKED_EXAMPLE]
CLEAN = "".join(LINES)
RECORDS = list(map(json.loads, LINES))
CLICKS = sorted(WORKED_EXAMPLE)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log"


def _upper_keys(text):
    return re.sub(r'"\w+":', lambda key: key[0].upper(), text)


SAVED_AGAIN = {
    "clean": CLEAN,
    "byte order marks": "\ufeff" + "\ufeff".join(LINES),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + "\n \n".join(LINES),
    "no last line end": CLEAN.rstrip(),
    "numbers as text": re.sub(r": (\d+)", r': "\1"', CLEAN),
    "numbers as decimals": re.sub(r": (\d+)", r": \1.0", CLEAN),
    "keys in upper case": _upper_keys(CLEAN),
    "one line in upper case": CLEAN.replace(LINES[3], _upper_keys(LINES[3])),
    "events in words": CLEAN.replace('"operation": 2', '"event": "Click"'),
    "a comment": "// exported\n" + CLEAN,
    "a value that is not a number": CLEAN.replace('"operation"', '"price": NaN, "operation"'),
    "an array": json.dumps(RECORDS),
    "an indented array": json.dumps(RECORDS, indent=2),
    "an array of lines": "[\n" + ",".join(LINES) + "]",
    "two arrays": f"{json.dumps(RECORDS[:3])}\n{json.dumps(RECORDS[3:])}",
    "indented objects": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "a page of an API": json.dumps({"page": 1, "data": RECORDS, "next": None}),
    "an indented page": json.dumps({"data": RECORDS}, indent=1),
    "flat": re.sub(r'"items": \[\{(.*)\}\]', r"\1", CLEAN),
}


@pytest.mark.parametrize("way", SAVED_AGAIN)
def test_a_file_saved_another_way_gives_the_same_clicks(path, way):
    clicks, report = read(path, SAVED_AGAIN[way])
    assert clicks == CLICKS
    assert (report.records, report.bad, report.left_out) == (7, {}, {})


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (LINES[0][:20], "line is cut short"),
        ('{"userid":', "line is cut short"),
        ("a remark", "line is not valid JSON"),
        ("[1, 2]", "field has the wrong type"),
        (LINES[0].replace('"A"', "true"), "field has the wrong type"),
        (LINES[0].replace('"A"', "null"), "item is missing"),
        (LINES[0].replace('"A"', "1.2345678901234567e19"), "item has lost digits"),
        (LINES[0].replace('"shopid": 3, ', ""), "shop is missing"),
        (LINES[0].replace('"operation": 2, ', ""), "event is missing"),
        (LINES[0].replace("items", "things"), "items is missing"),
        (LINES[0].replace("1633000100", '"soon"'), "time is neither"),
        (LINES[0].replace("}]", '}, {"shopid": 3}, {"shopid": 4}]'), "item is missing"),
        ('{"x": ' + "[" * 100_000, "line is nested too deeply"),
    ],
    ids=lambda value: value[-30:],
)
@pytest.mark.parametrize("at", [0, 3, 7])
def test_a_bad_line_is_placed_and_costs_no_neighbour(path, line, reason, at):
    clicks, report = read(path, "".join([*LINES[:at], line.strip() + "\n", *LINES[at:]]))
    assert clicks == CLICKS
    [(found, lines)] = places(report.bad).items()
    assert found.startswith(reason)
    assert (lines, report.records, report.bad_records) == ([at + 1], 8, 1)


def test_each_entry_of_items_is_a_click_and_other_records_need_none(path):
    entries = [{"itemid": 7, "shopid": 3}, {"itemid": 7, "shopid": 4}]
    records = [
        {"userid": 1, "timestamp": 1633000100, "operation": 2, "items": entries},
        {"userid": 1, "timestamp": 1633000100, "operation": 2, "items": []},
        {"timestamp": 1633000100, "operation": 2, "items": entries},
        {"userid": 1, "operation": 1},
    ]
    clicks, report = read(path, "\n".join(map(json.dumps, records)))
    assert clicks == [("1", "3", "7", 1633000100), ("1", "4", "7", 1633000100)]
    assert report.left_out == {"no items": 1, "anonymous": 1, "not a click": 1}


def test_keys_are_found_past_a_long_run_of_records_without_them(path):
    assert read(path, '{"userid": 1, "operation": 1}\n' * 10_000 + CLEAN)[0] == CLICKS


@pytest.mark.parametrize("way", ["clean", "flat"])
def test_a_shop_that_first_appears_late_is_never_ignored(path, way):
    shopless = SAVED_AGAIN[way].replace('"shopid": 3, ', "").replace('ion": 2', 'ion": 1')
    clicks, report = read(path, shopless * 1000 + SAVED_AGAIN[way])
    [(reason, finding)] = report.bad.items()
    assert (clicks, finding.count, "--columns" in reason) == ([], 7, True)
    assert read(path, columns={"shop": "shopid"})[0] == CLICKS


def test_the_printed_mapping_can_be_passed_back(path):
    assert read(path, CLEAN, columns={"item": "items[].itemid", "user": "userid"})[0] == CLICKS


def test_a_report_shows_the_bad_value_and_nothing_else_of_the_line(path):
    line = LINES[0].replace("1633000100", '"soon\\u001b", "sessionid": "secret"')
    [finding] = read(path, CLEAN + line)[1].bad.values()
    assert str(finding.examples[0]) == "log:8: 'soon\\x1b'"


@given(
    awkward_logs,
    st.sets(st.integers(1, 7), max_size=3),
    st.integers(50, 900),
    st.integers(99, 3000),
)
def test_clicks_and_line_numbers_hold_wherever_blocks_and_pieces_end(
    path, monkeypatch, log, broken, block_bytes, piece_bytes
):
    monkeypatch.setattr(json_records, "BLOCK_BYTES", block_bytes)
    lines = [tracking_line(click, operation) for click in log for operation in (2, 1)]
    for index in sorted(broken):
        lines.insert(2 * index, "{broken\n")
    clicks, report = read(path, "".join(lines), piece_bytes)
    assert clicks == sorted(log)
    assert report.left_out == {"not a click": len(log)}
    found = [line for numbers in places(report.bad).values() for line in numbers]
    assert found == [2 * index + 1 for index in sorted(broken)]
