"""The fast paths from stored rows to a reply, against the slow definitions."""

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from hbase_schema.rows import entries
from mixer.mixing import mix
from protos.columns_pb2 import ColumnResult
from protos.recall_pb2 import Recalled
from tests.brute_force import BruteForce
from tests.logs import ITEMS, SHOPS
from tinyrec.ranking.lists import merge_by_highest_degree
from tinyrec.rules.active_rules import Hidden
from tinyrec.rules.kinds import Hide

NAMES = [(shop, item) for shop in SHOPS for item in ITEMS]


def in_order(degrees):
    ranked = sorted(degrees, key=lambda name: (-degrees[name], *(id_.encode() for id_ in name)))
    return [(*name, degrees[name]) for name in ranked[:50]]


@st.composite
def lists(draw):
    names = draw(st.permutations(NAMES))[: draw(st.integers(0, 60))]
    return in_order({name: draw(st.sampled_from([1, 2, 200, 2**32 - 1])) for name in names})


def as_columns(listed):
    sent = Recalled(items=[{"shopid": s, "itemid": i, "degree": d} for s, i, d in listed])
    return ColumnResult.FromString(sent.SerializeToString()).items


@given(lists(), lists(), st.integers(1, 50))
def test_mixing_columns_equals_mixing_lists(first, second, limit):
    mixed = mix(as_columns(first), as_columns(second), limit)
    assert msgspec.to_builtins(mixed) == BruteForce.mix(first, second, limit)


@given(lists(), lists(), st.integers(1, 50), st.sets(st.sampled_from(NAMES), max_size=40))
def test_mixing_around_hidden_items_equals_mixing_lists_without_them(first, second, limit, gone):
    hidden = Hidden(Hide(item, shop) for shop, item in gone)
    shown = [[entry for entry in one if entry[:2] not in gone] for one in (first, second)]
    for _ in ("new", "remembered"):
        mixed = mix(as_columns(first), as_columns(second), limit, hidden)
        assert msgspec.to_builtins(mixed) == BruteForce.mix(*shown, limit)


@given(st.lists(lists(), max_size=5))
def test_a_lazy_merge_equals_sorting_everything(rows):
    highest = {}
    for shop, item, degree in (entry for row in rows for entry in row):
        highest[shop, item] = max(degree, highest.get((shop, item), 0))
    packed = ["".join(f"{d}\0{s}\0{i}\0" for s, i, d in row).encode() for row in rows]
    assert merge_by_highest_degree(map(entries, packed)) == in_order(highest)
