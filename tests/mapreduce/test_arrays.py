import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from hbase_schema.rows import Row, row_key
from mapreduce.budget import Budget, partitions
from mapreduce.packed_rows import RowPacker
from tests.batches import batch_of
from tinyrec.ranking.sorting import (
    best_in_groups,
    changes,
    left_in_runs,
    number_pairs,
    order_by,
    ties,
)

_keys = st.integers(0, 3) | st.integers(0, 2**62)


@given(st.lists(st.tuples(_keys, _keys, _keys), min_size=1, max_size=40))
def test_order_by_is_a_stable_sort_however_wide_the_keys(rows):
    assert order_by(*np.array(rows).T).tolist() == sorted(range(len(rows)), key=rows.__getitem__)


@given(st.lists(st.sampled_from([0, 1, 2, 1000]), min_size=1, max_size=30), st.integers(2, 6))
def test_partitions_hold_each_filled_bucket_once_and_always_divide(weights, count):
    parts = partitions(np.array(weights), count)
    filled = np.flatnonzero(weights).tolist()
    buckets = range(len(weights))
    assert [bucket for part in parts for bucket in buckets[part] if weights[bucket]] == filled
    assert len(parts) >= min(2, len(filled))


def test_scarce_memory_means_fewer_workers():
    assert Budget.within(256 << 20, workers=64).workers == 1
    assert 1 < Budget.within(2 << 30, workers=64).workers < 64
    assert Budget.within(2 << 30, workers=2).workers == 2


ITEMS = ["1\0a", "10\0商品", "2\0" + "x" * 128]
_entries = st.tuples(st.integers(0, 2), st.sampled_from([1, 4095, 4096, 10**9]))


@given(
    st.dictionaries(
        st.text("aé1", min_size=1), st.lists(_entries, min_size=1, max_size=3), min_size=1
    ),
    st.sampled_from([1, 25, 51]),
)
def test_packing_many_rows_equals_packing_each(short_lists, repeats):
    lists = {name: entries * repeats for name, entries in short_lists.items()}

    def packed(entries):
        return "".join(f"{score}\0{ITEMS[item]}\0" for item, score in entries).encode()

    expected = [Row(row_key(name), packed(e[:50]), packed(e[50:])) for name, e in lists.items()]
    items, scores = np.array([entry for entries in lists.values() for entry in entries]).T
    lengths = np.array([len(entries) for entries in lists.values()])
    batches = RowPacker("t", pa.array(ITEMS)).pack(pa.array(list(lists)), lengths, items, scores)
    assert list(batches) == [batch_of("t", expected)]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1), st.integers(1, 3))
def test_numbering_and_choosing_in_groups_equal_plain_python(pairs, most):
    group, value = np.array(pairs).T
    distinct = list(dict.fromkeys(pairs))
    numbers, firsts = number_pairs(group, value)
    assert numbers.tolist() == list(map(distinct.index, pairs))
    assert firsts.tolist() == list(map(pairs.index, distinct))
    in_order = sorted(range(len(pairs)), key=lambda n: -pairs[n][1])
    best = [[n for n in in_order if pairs[n][0] == wanted][:most] for wanted in range(4)]
    assert best_in_groups(group, value - 2.5, most).tolist() == [n for some in best for n in some]


@given(st.lists(st.integers(0, 9), min_size=1).map(sorted))
def test_runs_equal_plain_python(keys):
    after = [keys[n + 1 :].count(key) for n, key in enumerate(keys)]
    assert left_in_runs(np.array(keys)).tolist() == after
    repeated = sorted({key for key in keys if keys.count(key) > 1})
    expected = [(n, repeated.index(key) + 1) for n, key in enumerate(keys) if key in repeated]
    assert list(zip(*ties(changes(np.array(keys))), strict=True)) == expected
