import re
from urllib.parse import quote

from hypothesis import given
from hypothesis import strategies as st

from hbase_schema.layout import cells, printable_key, qualifier
from hbase_schema.rows import Entry, Row, ids_in, row_key
from tests.logs import ITEMS, SHOPS

_ids = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1)


def test_the_documented_row():
    row = Row(row_key("3", "A"), b"2\x003\x00D\x00", b"1\x003\x00B\x00")
    assert printable_key(row.key) == "f3dd:3:A"
    assert cells(row) == {
        "p:head": row.head,
        "r:9999999997:00000001:3:D": b"2",
        "r:9999999998:00000002:3:B": b"1",
    }


@given(
    st.sets(st.builds(Entry, st.sampled_from(SHOPS), st.sampled_from(ITEMS), st.integers(1, 11)))
)
def test_the_byte_order_of_qualifiers_is_the_ranking(entries):
    ranked = sorted(entries, key=lambda e: (-e.score, e.shop.encode(), e.item.encode()))
    names = [qualifier(entry, rank) for rank, entry in enumerate(ranked, 1)]
    assert names == sorted(names)


@given(_ids, _ids)
def test_any_ids_make_a_plain_key_and_come_back(shop, item):
    assert ids_in(row_key(shop, item)) == [shop, item]
    assert re.fullmatch(r"[0-9a-f]{4}(:[\w.~%-]+){2}", printable_key(row_key(shop, item)), re.ASCII)


@given(st.lists(_ids | st.text("az09_.-~:% ", min_size=1), min_size=1, max_size=2))
def test_a_key_is_escaped_as_a_url_is(ids):
    assert printable_key(row_key(*ids)).split(":")[1:] == [quote(one, safe="") for one in ids]
