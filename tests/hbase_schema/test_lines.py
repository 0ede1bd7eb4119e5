from urllib.parse import quote

from hypothesis import given
from hypothesis import strategies as st

from hbase_schema.layout import cells, key_from, printable_key, row_from
from hbase_schema.lines import as_lines, batches_in
from hbase_schema.rows import Row, row_key, unpack
from tests.batches import batch_of, row_of
from tests.logs import ITEMS


def _rows(ids):
    entries = st.lists(st.tuples(ids, ids), min_size=1, max_size=4)
    lists = st.builds(
        lambda some, length: [(*some[n % len(some)], 99 - n) for n in range(length)],
        entries,
        st.sampled_from([1, 2, 49, 50, 51, 70]),
    )
    rows = st.dictionaries(st.builds(row_key, ids, ids), lists, min_size=1, max_size=4)
    return rows.map(lambda by_key: [row_of(*pair) for pair in by_key.items()])


_any_ids = st.sampled_from([*ITEMS, "a\nb", "%41", "end"]) | st.text(
    st.characters(codec="utf-8", exclude_characters="\0"), min_size=1
)
rows = _rows(_any_ids) | _rows(st.sampled_from(["1", "a-b", "A_.~"]))


@given(rows)
def test_lines_are_those_written_one_entry_at_a_time(rows):
    def line(row):
        entries = unpack(row.head + row.tail)
        spelled = [f"{n}:{quote(shop, '')}:{quote(item, '')}" for shop, item, n in entries]
        return f"t\t{printable_key(row.key)}\t{' '.join(spelled)}\n"

    assert as_lines(batch_of("t", rows)).decode() == "".join(map(line, sorted(rows))) + "end\tt\n"


@given(st.lists(rows, max_size=3))
def test_batches_come_back_from_their_lines(groups):
    batches = [batch_of(f"t{number}", rows) for number, rows in enumerate(groups)]
    assert list(batches_in(b"".join(map(as_lines, batches)).splitlines(keepends=True))) == batches


@given(st.dictionaries(st.builds(row_key, _any_ids), st.binary(min_size=1), min_size=1), rows)
def test_opaque_rows_come_back_from_their_lines_beside_others(heads, ranked):
    opaque = batch_of("o", [Row(key, head, b"") for key, head in heads.items()])
    batches = [opaque._replace(is_opaque=True), batch_of("t", ranked)]
    assert list(batches_in(b"".join(map(as_lines, batches)).splitlines(keepends=True))) == batches


@given(rows)
def test_a_row_comes_back_from_its_cells_in_any_order(rows):
    for row in rows:
        stored = {name.encode(): value for name, value in reversed(cells(row).items())}
        assert row_from(key_from(printable_key(row.key).encode()), stored) == row
