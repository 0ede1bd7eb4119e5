"""The pipeline in one process, against the slow definitions and against its own long way."""

import asyncio
import random
from collections import Counter
from urllib.parse import urlencode

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tornado.escape import parse_qs_bytes

from mixer.filters import Filters
from mixer.parameters import RequestContext, parse_request
from mixer.pipeline import Mixer
from protos.columns_pb2 import ColumnResult, Columns
from protos.recall_pb2 import ItemQuery, Recalled, StrategyQuery, UserQuery
from tests.brute_force import BruteForce
from tests.logs import ITEMS, SHOPS
from tinyrec.ranking.lists import merge_by_highest_degree
from tinyrec.rules.active_rules import NO_RULES, ActiveRules, Hidden
from tinyrec.rules.kinds import Cap, Hide, HideShop, Pin, Slot

NAMES = [(shop, item) for shop in SHOPS for item in ITEMS]


def in_order(degrees):
    ranked = sorted(degrees, key=lambda name: (-degrees[name], *(id_.encode() for id_ in name)))
    return [(*name, degrees[name]) for name in ranked[:50]]


@st.composite
def lists(draw):
    names = draw(st.permutations(NAMES))[: draw(st.integers(0, 60))]
    return in_order({name: draw(st.sampled_from([1, 2, 200, 2**32 - 1])) for name in names})


class Answering:
    """A recall service that has one list, and cuts it as the real ones do."""

    name = "recall"

    def __init__(self, listed, measure="degree"):
        self._listed, self._measure = listed, measure

    def ask(self, query, deadline):
        least, length = getattr(query, "min_degree", 0), getattr(query, "limit", None)
        items = [
            {"shopid": s, "itemid": i, self._measure: n} for s, i, n in self._listed if n >= least
        ]
        sent = Recalled(items=items[:length]).SerializeToString()
        (future := asyncio.Future()).set_result(ColumnResult.FromString(sent))
        return future


def recommended(by_item, by_user, rules=NO_RULES, popular=(), **query):
    recalls = {ItemQuery: Answering(by_item), UserQuery: Answering(by_user)}
    mixer = Mixer({**recalls, StrategyQuery: Answering(popular, "score")}, 1)
    query = {"itemid": "asked", "shopid": "3", "userid": "1"} | query
    arguments = parse_qs_bytes(urlencode(query, doseq=True))
    reply = asyncio.run(mixer.recommend(parse_request(arguments, RequestContext("", rules)), 0))
    return msgspec.to_builtins(reply.items)


@given(lists(), lists(), st.integers(1, 50))
def test_mixing_columns_equals_mixing_lists(first, second, limit):
    mixed = recommended(first, second, limit=limit)
    assert msgspec.to_builtins(mixed) == BruteForce.mix(first, second, limit)


@given(lists(), lists(), st.integers(1, 50), st.sets(st.sampled_from(NAMES), max_size=40))
def test_mixing_around_hidden_items_equals_mixing_lists_without_them(first, second, limit, gone):
    hidden = ActiveRules([Hide(item, shop) for shop, item in gone])
    shown = [[entry for entry in one if entry[:2] not in gone] for one in (first, second)]
    for _ in ("new", "remembered"):
        mixed = recommended(first, second, hidden, limit=limit)
        assert msgspec.to_builtins(mixed) == BruteForce.mix(*shown, limit)


@pytest.mark.parametrize("seed", range(4))
def test_the_shortcut_gives_what_the_long_way_gives(seed, monkeypatch):
    rng, first_passing, taken = random.Random(seed), Filters.first_passing, Counter()

    def counted(*arguments):
        taken[(items := first_passing(*arguments)) is not None] += 1
        return items

    def some(most):
        return rng.sample(NAMES, rng.choice([0, 1, most]))

    for _ in range(150):
        by_item, by_user, popular = (
            in_order({name: rng.randint(1, 4) for name in some(60)}) for _ in range(3)
        )
        strategy, (shopid, itemid) = rng.choice(["degree", "session", "popular"]), rng.choice(NAMES)
        rules = [Hide(item, rng.choice([shop, ""])) for shop, item in some(30)]
        rules += [rule for rule in (Cap(2), Pin(itemid="7"), HideShop("10")) if rng.random() < 0.1]
        query = {"strategy": strategy, "shopid": shopid, "itemid": itemid}
        query |= {"limit": rng.choice([1, 10, 50]), "min_degree": rng.choice([1, 3])}
        query |= {"slot": rng.choice(["", "a"]), "fill": rng.choice(["true", "false"])}
        query["exclude"] = list(map(":".join, some(3)))
        active, replies = ActiveRules([Slot("a", strategy=strategy), *rules]), []
        for way in counted, lambda *_: None:
            monkeypatch.setattr(Filters, "first_passing", way)
            replies.append(recommended(by_item, by_user, active, popular, **query))
        assert replies[0] == replies[1], query
    assert min(taken[True], taken[False]) > 10


def test_a_slot_that_is_off_shows_not_even_its_pins():
    rules = ActiveRules([Slot("on"), Slot("off", off=True), Pin(itemid="7")])
    assert [item["itemid"] for item in recommended([], [], rules, slot="on")] == ["7"]
    assert recommended([], [], rules, slot="off") == []


@pytest.mark.parametrize("may_come_again", [True, False])
def test_a_hidden_item_is_found_at_any_place_of_a_long_list(may_come_again):
    columns = Columns(itemids=list(map(str, range(70_000))), shopids=["3"] * 70_000)
    hidden = Hidden([Hide("255"), Hide("256"), Hide("69999")])
    assert list(hidden.places_in(columns, may_come_again)) == [69_999, 256, 255]


@given(st.lists(lists(), max_size=5))
def test_a_lazy_merge_equals_sorting_everything(rows):
    highest = {}
    for shop, item, degree in (entry for row in rows for entry in row):
        highest[shop, item] = max(degree, highest.get((shop, item), 0))
    packed = ["".join(f"{d}\0{s}\0{i}\0" for s, i, d in row).encode() for row in rows]
    assert merge_by_highest_degree(packed) == in_order(highest)
