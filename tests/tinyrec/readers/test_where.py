import json
import random
import sqlite3
from contextlib import closing

import pytest

from tests.tinyrec.readers.reading import places, read
from tinyrec.readers.errors import InputError
from tinyrec.readers.filter_language import FilterError, parse_filter

LOG = """user,item,time,Order Status,price,in_stock,notes
u,a,13/03/2025 09:00,Paid ,"$1,200.50",yes,it's
u,b,14/03/2025 09:00,open,3,no,
u,c,01/04/2025 09:00,,,1,x
"""


def _items(path, content, where):
    return "".join(click[2] for click in read(path, content, where=where)[0])


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ("order_status = 'paid'", "a"),
        ("\"Order Status\" != 'paid'", "bc"),
        ("`Order Status` not in ('paid', 'open')", "c"),
        ("price > 1000 OR price IS NULL", "ac"),
        ("price * 2 - 1 = 5", "b"),
        ("in_stock = TRUE and not notes = 'it''s'", "c"),
        ("time <= '2025-03-14' AND time != '2025-03-13'", "b"),
        ("time < '2025-03-14 09:00'", "a"),
        ("time >= '2025-03-14' AND time < '2025-04-01'", "b"),
    ],
)
def test_a_cell_is_read_as_what_it_is_compared_with(tmp_path, where, items):
    assert _items(tmp_path / "log", LOG, where) == items


def test_it_reaches_into_records_and_chooses_among_their_items(tmp_path):
    items = [{"sku": "a", "price": 1}, {"sku": "b", "price": 9}]
    records = [{"user": 1, "time": 1e9, "geo": {"land": land}, "items": items} for land in "xy"]
    content = "\n".join(map(json.dumps, records))
    clicks, report = read(tmp_path / "log", content, where="geo.land = 'x' AND items[].price > 5")
    assert ([click[2] for click in clicks], report.left_out) == (
        ["b"],
        {"not chosen by --where": 1},
    )


def test_a_cell_that_cannot_be_compared_is_bad_and_an_unknown_column_is_named(tmp_path):
    _, report = read(tmp_path / "log", LOG, where="notes < 5")
    assert places(report.bad) == {"notes is not a number": [2, 4]}
    with pytest.raises(InputError, match=r"'paid', which is not among .*'notes'.*single quotes"):
        read(tmp_path / "log", LOG, where="notes = paid")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a = ", "ends too soon"),
        ("Order Status = 'x'", "from \"Status = 'x'\" on"),
        ("a = 1; __import__('os')", "cannot be read from"),
        ("a", "not a condition"),
        ("(a = 1) = 2", "cannot be compared"),
        ("NOT " * 40 + "a = 1", "32 levels"),
        ("a = 1 OR " * 300 + "a = 1", "2,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_filter_is_told_where(text, cause):
    with pytest.raises(FilterError, match=cause):
        parse_filter(text)


@pytest.mark.parametrize("seed", range(5))
def test_random_filters_choose_the_rows_that_sql_does(tmp_path, seed):
    pick = random.Random(seed).choice
    rows = [(chr(97 + n), pick(range(-3, 4)), pick(range(-3, 4))) for n in range(26)]
    content = "user,time,item,x,y\n" + "".join(f"u,1e9,{i},{x},{y}\n" for i, x, y in rows)
    content = content.replace("1e9", "1633000100")

    def value():
        return pick(["x", "y", "2", "-1", "x + y * 2", "(x - 1) * y", "x -1", "y / 2.0"])

    def condition(depth):
        if not depth:
            comparison = f"{value()} {pick(['=', '!=', '<', '<=', '>', '>='])} {value()}"
            return pick([comparison, comparison, f"{value()} {pick(['', 'NOT'])} IN (1, 2, y)"])
        one, other = condition(depth - 1), condition(depth - 1)
        return pick([f"{one} AND {other}", f"{one} OR {other}", f"NOT {one}", f"({one})"])

    with closing(sqlite3.connect(":memory:")) as sql:
        sql.execute("CREATE TABLE t (item, x, y)")
        sql.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        for where in (condition(3) for _ in range(8)):
            expected = "".join(item for (item,) in sql.execute(f"SELECT item FROM t WHERE {where}"))
            assert _items(tmp_path / "log", content, where) == expected, where
