"""`tinyrec events load`, on files as people save them."""

import gzip
import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.tinyrec.events.brute_force import DIMENSIONS, BruteForce
from tests.tinyrec.events.pipeline import event, figures, lines_of, raw_events, total
from tests.tinyrec.events.traffic import tangle
from tests.tinyrec.sales.shops import opened
from tests.tinyrec_app.test_public_data import DATA
from tinyrec.events.batches import EventBatch, EventCounter
from tinyrec.events.file_loads import load_events
from tinyrec.readers.errors import InputError
from tinyrec.readers.event_fields import EventReader
from tinyrec.readers.event_files import EventFiles
from tinyrec.readers.inputs import GivenFiles
from tinyrec.readers.layouts import ReadOptions
from tinyrec.storage.database.versions import migrate

SHOWN = "time,user_id,item_id,click\n1700049600,1,A,0\n1700049600,1,A,0\n1700049601,1,B,1\n"


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/tinyrec-data/state.db"


@pytest.fixture
def load(tmp_path, url):
    def load(content, name="events", max_bad=0, encoding=None, **how):
        (path := tmp_path / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        reader = EventReader(**how)
        options = ReadOptions(
            columns=dict(reader.columns),
            encoding=encoding,
            timezone=reader.times.timezone,
            time_format=reader.times.pattern,
        )
        files = EventFiles(GivenFiles([str(path)], options, max_bad), reader)
        with opened(url) as database:

            def store(events):
                migrate(database)
                return EventCounter(database).count(EventBatch(events))

            return load_events(files, store)

    return load


@pytest.mark.parametrize("form", ["lines", "windows", "array", "utf-16"])
def test_json_in_any_form_gives_the_same_figures(load, url, form):
    events = tangle(3)
    forms = {
        "lines": lines_of(events),
        "windows": b"\xef\xbb\xbf" + lines_of(events).replace(b"\n", b"\r\n\r\n"),
        "array": json.dumps(events, indent=2),
        "utf-16": json.dumps(events, ensure_ascii=False).encode("utf-16"),
    }
    loaded = load(forms[form], encoding="utf-16" if form == "utf-16" else None)
    assert (loaded.records, loaded.added) == (132, 120)
    assert figures(url, DIMENSIONS) == BruteForce(events).report(DIMENSIONS)


def test_a_row_is_an_impression_and_a_file_adds_only_its_new_rows(load, url):
    assert Counter(load(SHOWN).types) == Counter(impression=3, click=1)
    again = SHOWN.replace(",1,", ",1.0,").replace("\n", "\r\n") + "1700049600,1,A,0"
    assert load(gzip.compress(again.encode()), "renamed.gz").added == 1
    assert total(url, "impressions", "delivered", "clicks") == [4, 4, 1]
    assert load(SHOWN, fixed={"strategy": "other"}).added == 4


def test_neighbouring_rows_with_one_id_are_one_event(load, url, tmp_path):
    load("id,time,user,item,clicked\nx,9,1,A,TRUE\nx,9,1,B,no\nx,9,1,C,yes\nx,9,1,C,yes\n")
    assert total(url, "impressions", "delivered", "clicks") == [1, 3, 2]
    lines = {"id": [1, 1], "time": [10, 10], "user": [1.0, 1.0], "order_id": [5, 5]}
    lines |= {"sku": ["A", "C"], "amount": [0.1, 0.2]}
    pyarrow.parquet.write_table(pa.table(lines), file := tmp_path / "lines")
    for kind in ("order", "payment"):
        load(file.read_bytes(), fixed={"type": kind}, id_prefix=kind)
    assert list(map(str, total(url, "orders", "payments", "revenue"))) == ["2", "2", "0.3"]


def test_flat_json_is_joined_as_rows_are_and_an_order_of_nobody_is_pointed_out(load, url):
    line = {"id": "1", "time": 9, "type": "order", "order_id": "o"}
    lists = [line | {"id": "2", "userid": 1, "items": [{"itemid": item}]} for item in "CD"]
    loaded = load(lines_of([line | {"sku": "A", "amount": "19,9"}, line | {"sku": "B"}, *lists]))
    assert [one["items"] for one in raw_events(url)] == [
        [{"itemid": "A", "amount": "19.9"}, {"itemid": "B"}],
        [{"itemid": "C"}],
        [{"itemid": "D"}],
    ]
    assert [finding.count for finding in loaded.doubts.values()] == [2]


def test_keys_of_json_can_be_mapped(load, url):
    line = '{"at": 9, "id": 1, "type": "order", "no": 5, "items": [{"code": "A", "sum": 2}]}'
    load(line, columns={"time": "at", "order": "no", "item": "items[].code", "amount": "sum"})
    assert raw_events(url)[0]["items"] == [{"itemid": "A", "amount": "2"}]


def test_bad_records_are_shown_with_their_place_and_too_many_change_nothing(load, tmp_path):
    content = lines_of([event("1"), event("2", "wish")]) + b"\n{\n"
    with pytest.raises(InputError, match=r"(?s)2 of 3 records.*events:4.*events:2: 'wish'"):
        load(content)
    with pytest.raises(InputError, match="--set type=order"):
        load("time,item\n1,A\n")
    with pytest.raises(InputError, match="the JSON array is cut short"):
        load('[{"id": 1}')
    with pytest.raises(InputError, match="no usable event"):
        load("[]")
    assert not (tmp_path / "tinyrec-data").exists()
    assert load(content, max_bad=1).added == 1


def test_the_command_loads_and_reports(tinyrec, tmp_path):
    (tmp_path / "shown.csv").write_text(SHOWN.replace("item_id", "code"))
    load = ["events", "load", "shown.csv", "--columns=itemid=code", "--set=slot=home,shopid=3"]
    assert "nothing was stored. New: 4." in tinyrec(*load, "--dry-run").stdout
    assert "Events added: 4. Known already: 0." in tinyrec(*load).stdout
    again = tinyrec(*load, "--dry-run")
    assert ("Known already: 4." in again.stdout, "--id-prefix" in again.stderr) == (True, True)
    row = tinyrec("events", "report", "--by=slot").stdout.splitlines()[1].split()
    assert row[:9] == ["home", "0", "3", "3", "1", "0", "0", "0.00", "33.33%"]
    assert "type is not one of" in tinyrec(*load, "--set=type=wish", status=2).stderr


@pytest.mark.skipif(not (DATA / "open-bandit-men").exists(), reason="PUBLIC_DATA lacks it")
def test_the_open_bandit_data_has_its_known_clicks(tinyrec, url):
    for policy in ("random", "bts", "random"):
        file = DATA / f"open-bandit-men/{policy}.csv.gz"
        tinyrec("events", "load", file, f"--set=strategy={policy}")
    found = figures(url, ["strategy"])
    assert {key: (row["impressions"], row["clicks"]) for key, row in found.items()} == {
        ("random",): (10_000, 46),
        ("bts",): (10_000, 69),
    }


def test_a_shops_own_names_for_its_events(tmp_path, tinyrec):
    rows = [("seen", ""), ("tapped", ""), ("basket", ""), ("kauf", "paid"), ("kauf", "cancelled")]
    text = "".join(f"170004960{n},u,{name},a,{status}\n" for n, (name, status) in enumerate(rows))
    (tmp_path / "log.csv").write_text(f"time,user,event,sku,status\n{text}1700049609,u,x,a,\n")
    assert "--purchase" in tinyrec("events", "load", "log.csv", status=1).stderr
    names = ["--view=seen", "--click=tapped", "--cart=basket", "--purchase=kauf"]
    loaded = json.loads(tinyrec("events", "load", "log.csv", *names, "--json").stdout)
    assert [kind for kind, n in loaded["types"].items() if n == 1] == [
        "view",
        "click",
        "cart",
        "order",
    ]
    assert loaded["left_out"] == {"cancelled or not paid": 1, "another kind of event": 1}


def test_nested_events_are_read_by_path_and_chosen_by_where(tmp_path, tinyrec):
    lines = [{"code": "a", "qty": 2, "amount": "6,795"}, {"code": "b", "amount": "1"}]
    common = {"time": 1700049600, "who": {"id": "u"}, "order_id": "A", "lines": lines}
    records = [common | {"type": kind, "site": "live"} for kind in ("click", "order", "payment")]
    (tmp_path / "log.json").write_text(json.dumps([*records, records[0] | {"site": "test"}]))
    options = ["--columns=user=who.id,item=lines[].code", "--where=site = 'live'"]
    refusal = tinyrec("events", "load", "log.json", *options, status=1).stderr
    assert "is 6795 with point, and 6.795 with comma" in refusal
    tinyrec("events", "load", "log.json", *options, "--decimal-mark=point")
    url = f"sqlite:///{tmp_path}/tinyrec-data/state.db"
    assert total(url, "clicks", "orders", "revenue") == [2, 2, 6796]
