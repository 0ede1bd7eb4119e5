"""Which column plays which role, and when the user is asked."""

import json

import pytest

from tests.jobs import log_format
from tests.tinyrec.readers.reading import read
from tests.tinyrec.sales.shops import NOON, load, sold
from tinyrec.readers.errors import InputError


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/state.db"


def sales(tmp_path, column, *cells, name="a.csv"):
    rows = "".join(f"{n},{NOON},i{n},{cell}\n" for n, cell in enumerate(cells))
    (tmp_path / name).write_text(f"id,time,sku,{column}\n{rows}")
    return tmp_path / name


def test_guests_go_by_their_visitor_or_session_and_never_become_a_user(tmp_path):
    rows = ["7,v,s", ",7,s", "NA,,7", f",{'v' * 128},", ",,NA"]
    content = "user,visitorId,session_id,item,time\n" + "".join(f"{r},i,{NOON}\n" for r in rows)
    clicks, report = read(tmp_path / "log", content)
    users = sorted((click[0] for click in clicks), key=len)
    assert (users[:3], len(users[3])) == (["7", "session:7", "visitor:7"], 40)
    assert report.left_out == {"anonymous": 1}
    _, report = read(tmp_path / "log", columns={"visitor": "none", "session": "none"})
    assert report.left_out == {"anonymous": 4}


@pytest.mark.parametrize(("guest", "anonymous"), [(None, ("",)), ("NA", ("NA",)), (0, ("0",))])
def test_a_guest_who_first_appears_after_many_users_goes_by_their_session(
    tmp_path, guest, anonymous
):
    record = {"userid": 1, "sessionid": "s", "itemid": 2, "time": NOON}
    lines = map(json.dumps, [record] * 6000 + [record | {"userid": guest}, record])
    clicks, _ = read(tmp_path / "log", "\n".join(lines), anonymous_users=anonymous)
    assert [click[0] for click in clicks] == ["1"] * 6001 + ["session:s"]


@pytest.mark.parametrize(
    ("column", "cells", "items"),
    [
        ("action", ["view", "purchase"], ["i0"]),
        ("event_name", ["Product Viewed", "x"], ["i0"]),
        ("action", ["purchase", "purchase"], ["i0", "i1"]),
        ("type", ["mobile", "desktop"], ["i0", "i1"]),
        ("status", ["cancelled", "200"], ["i0", "i1"]),
        ("store_id", ["3", "4"], ["i0", "i1"]),
    ],
)
def test_a_log_is_built_whole_unless_a_column_tells_clicks_from_others(
    tmp_path, column, cells, items
):
    clicks, _ = read(sales(tmp_path, column, *cells), columns={"user": "id"})
    assert [click[1:3] for click in clicks] == [("0", item) for item in items]


def test_a_log_with_events_under_an_odd_name_is_asked_about(tmp_path):
    path = sales(tmp_path, "what", "pv", "buy")
    with pytest.raises(InputError, match=r"'what' looks like an event \('pv', 'buy'\).*event=none"):
        read(path, columns={"user": "id"})
    assert len(read(path, columns={"user": "id", "event": "none"})[0]) == 2


def test_a_weight_for_purchase_holds_for_each_of_its_names():
    log = log_format(event_weights={"purchase": 5, "buy": 2}, purchase_events=("kauf", "buy"))
    assert [log.weights[name] for name in ("kauf", "buy", "purchase", "view")] == [5, 2, 5, 1]


@pytest.mark.parametrize(
    ("column", "cells", "units"),
    [
        ("Units Sold", ["3", "4"], {"i0": 3, "i1": 4}),
        ("event", ["view", "Purchase", "refund"], {"i1": 1, "i2": -1}),
        ("type", ["sale", "return"], {"i0": 1, "i1": -1}),
        ("type", ["simple", "bundle"], {"i0": 1, "i1": 1}),
        ("status", ["wc-completed", "Canceled", "failed", ""], {"i0": 1, "i3": 1}),
        ("status,payment_status", ["shipped,paid", "shipped,refunded"], {"i0": 1}),
        ("Shipping Status", ["pending", "returned"], {"i0": 1}),
        ("state", ["Texas", "Ohio"], {"i0": 1, "i1": 1}),
        ("cancelled_at", ["", "2025-03-14", "0000-00-00 00:00:00"], {"i0": 1, "i2": 1}),
        ("cancelled", ["Nein", "Ja", "FALSE"], {"i0": 1, "i2": 1}),
        ("qty,refunded_qty", ["3,1", "2,"], {"i0": 2, "i1": 2}),
        ("unit_price,event_date", ["3,x"], {"i0": 1}),
    ],
)
def test_a_row_is_a_sale_only_if_it_says_so(tmp_path, url, column, cells, units):
    load(url, sales(tmp_path, column, *cells))
    assert sold(url) == units


@pytest.mark.parametrize(
    ("column", "cells", "question", "answer", "units"),
    [
        ("Menge", ["3"], "'quantity=Menge'", {"quantity": "Menge"}, {"i0": 3}),
        ("numItemsSold", ["3"], "quantity=none", {"quantity": "none"}, {"i0": 1}),
        ("kind", ["view", "buy"], "'event=kind'", {"event": "kind"}, {"i1": 1}),
        (
            "status,line_status",
            ["paid,x", "paid,cancelled"],
            "line_status",
            {"status": "status"},
            {"i0": 1, "i1": 1},
        ),
        (
            "cancelled",
            ["nie", "1"],
            "cancelled is 'nie'",
            {"cancelled": "none"},
            {"i0": 1, "i1": 1},
        ),
        ("qty,returned", ["5,2"], "'returned=returned'", {"returned": "returned"}, {"i0": 3}),
        (
            "refunded",
            ["true", "false"],
            "'cancelled=refunded'",
            {"cancelled": "refunded"},
            {"i1": 1},
        ),
        ("doc", ["Invoice", "Credit Memo"], "'event=doc'", {"event": "doc"}, {"i0": 1, "i1": -1}),
        (
            "event",
            ["pay", "refund"],
            "--purchase",
            {"options": {"purchase_events": ("pay",)}},
            {"i0": 1, "i1": -1},
        ),
        ("type", ["invoice", "card"], "event=none", {"event": "none"}, {"i0": 1, "i1": 1}),
        ("phase", ["paid", "cancelled"], "'status=phase'", {"status": "phase"}, {"i0": 1}),
        (
            "status",
            ["1", "2"],
            r"a.csv:2: .*--where",
            {"options": {"where": "status=2"}},
            {"i1": 1},
        ),
        (
            "event",
            ["kauf", "x"],
            "--purchase",
            {"options": {"purchase_events": ("kauf",)}},
            {"i0": 1},
        ),
        ("event", ["kauf", "view"], "'kauf'", {"options": {"where": "event != ''"}}, {"i0": 1}),
    ],
)
def test_a_column_that_may_change_the_count_is_asked_about(
    tmp_path, url, column, cells, question, answer, units
):
    with pytest.raises(InputError, match=question):
        load(url, path := sales(tmp_path, column, *cells))
    assert not (tmp_path / "state.db").exists()
    load(url, path, **answer)
    assert sold(url) == units


def test_files_of_different_layouts_go_into_one_command(tmp_path, url):
    (own := tmp_path / "b.csv").write_text(f"Artikel;time\nmug;{NOON}\n")
    (usual := tmp_path / "c.json").write_text(json.dumps([{"sku": "tray", "ts": NOON}]))
    load(url, own, usual, item="Artikel")
    assert sold(url) == {"mug": 1, "tray": 1}
    with pytest.raises(InputError, match="no column for shop=Laden"):
        load(url, own, usual, item="Artikel", shop="Laden")
    with pytest.raises(InputError, match="no column for item=Artikle"):
        load(url, usual, sales(tmp_path, "x", 1), item="Artikle")


def test_one_files_dates_settle_those_of_its_fellows(tmp_path, url):
    for day in (1, 14):
        (tmp_path / f"{day}.csv").write_text(f"sku,date\nmug,{day}/03/2025\n")
    loaded = load(url, tmp_path / "1.csv", tmp_path / "14.csv")
    assert (str(loaded.first.date()), loaded.added) == ("2025-03-01", 2)


def test_files_with_one_header_may_differ_in_their_dates_or_have_no_rows(tmp_path, url):
    many = "2025-03-14,a,buy\n" + "2025-03-14,a,view\n" * 300
    rows = ["", many, "01/03/2025,b,buy\n14/03/2025,b,view\n"]
    for number, text in enumerate([*rows, "2025-03-15,c,view\n"]):
        (tmp_path / f"{number}.csv").write_text(f"date,sku,action\n{text}")
    load(url, tmp_path / "*.csv", max_bad=0)
    assert sold(url) == {"a": 1, "b": 1}


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize("note", ["", "gift"])
def test_an_unused_column_is_looked_at_in_every_file(tmp_path, url, note, rows):
    (tmp_path / "1.csv").write_text("date,sku,note\n" + f"2025-03-14,a,{note}\n" * rows)
    (tmp_path / "2.csv").write_text("date,sku,note\n2025-03-15,a,Cancelled\n")
    with pytest.raises(InputError, match=r"2\.csv: the column 'note' looks like a status"):
        load(url, tmp_path / "*.csv")


@pytest.mark.parametrize("rows", [1, 300])
def test_each_file_shows_how_it_writes_its_numbers(tmp_path, url, rows):
    (tmp_path / "1.csv").write_text("date,sku,quantity\n" + "2025-03-14,a,2.000\n" * rows)
    (tmp_path / "2.csv").write_text('date,sku,quantity\n2025-03-15,b,2.000\n2025-03-15,c,"1,0"\n')
    load(url, tmp_path / "*.csv")
    assert sold(url) == {"a": 2 * rows, "b": 2000, "c": 1}


def test_every_column_is_listed_when_one_is_missing(tmp_path, url):
    names = [f"column {n}" for n in range(300)]
    (path := tmp_path / "a.csv").write_text(",".join(["time", *names, "Artikel"]) + "\n")
    with pytest.raises(InputError, match=r"no column for item among 'time', .*'Artikel'\. Map"):
        load(url, path)
