"""Pools, signals and the ranker, against versions with a loop for everything."""

import math
from collections import defaultdict
from statistics import mean

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag

from hbase_schema.learned import LINK, LINK_KINDS
from tinyrec.ranking import pools
from tinyrec.ranking.model import Goal, Model
from tinyrec.ranking.pools import DAY, Past, pool_of
from tinyrec.ranking.ranker import Choices, Ranker, fit, slopes_of
from tinyrec.ranking.signals import FACTS, SIGNALS, ItemFacts, signals_of

_ITEMS = 40
_UNTIL = 300 * DAY


def _build(rng):
    """Items, and each one's links as the strength and the kinds, by other item."""
    items = ItemFacts(
        rng.random((_ITEMS, len(FACTS)), np.float32),
        rng.integers(-20, 20, (_ITEMS, 112), np.int8),
        block_diag(rng.random((64, 64), np.float32), rng.random((48, 48), np.float32)),
        rng.random(_ITEMS, np.float32) + 1,
        rng.permutation(_ITEMS)[:20],
        _UNTIL,
    )
    links = [
        {
            other: (int(rng.integers(1, 256)), rng.integers(256, size=8).tolist())
            for other in rng.permutation(_ITEMS)[: rng.integers(8)].tolist()
        }
        for _ in range(_ITEMS)
    ]
    return items, links


def _packed(row):
    entries = [
        (o << 8 | s, int.from_bytes(bytes(kinds), "little")) for o, (s, kinds) in row.items()
    ]
    return np.array(entries, LINK).tobytes()


def _views(actions):
    times = sorted({time for _, time, _ in actions}, reverse=True)
    views = defaultdict(lambda: defaultdict(float))
    for item, time, kind in actions:
        step = times.index(time)
        views["last"][item] += step == 0
        views["recent"][item] += 0.7**step
        views["all"][item] += 0.97**step
        views["previous"][item] += step == 1
        views["wanted"][item] += (kind in (1, 2)) * 0.5 ** ((times[0] - time) / DAY / 90)
    roots = {name: {item: w**0.5 for item, w in view.items()} for name, view in views.items()}
    return {n: {i: w / (sum(v.values()) or 1) for i, w in v.items()} for n, v in roots.items()}


def _own_signals(item, actions, now):
    own = [action for action in actions if action[0] == item]
    if not own:
        return {}
    found = {
        "is_own": 1,
        "steps_ago": math.log1p(len({time for _, time, _ in actions if time > own[0][1]})),
        "views": math.log1p(sum(kind == 0 for *_, kind in own)),
        "carts": math.log1p(sum(kind == 1 for *_, kind in own)),
    }
    days = sorted({time // DAY for _, time, kind in actions if kind == 2}, reverse=True)
    if bought := [time for _, time, kind in own if kind == 2]:
        ago, orders = [(now - t) / DAY for t in bought], [days.index(t // DAY) for t in bought]
        gap = math.log1p(mean(-np.diff(bought)) / DAY if bought[1:] else 0)
        found |= {
            "purchases": math.log1p(len(bought)),
            "faded_month": math.log1p(sum(0.5 ** (one / 30) for one in ago)),
            "faded_season": math.log1p(sum(0.5 ** (one / 120) for one in ago)),
            "faded_orders": sum(0.8**n for n in orders) / sum(0.8**n for n in range(len(days))),
            "share_of_orders": len(bought) / (orders[-1] + 2),
            "days_ago": math.log1p(ago[0]),
            "orders_ago": math.log1p(orders[0]),
            "gap": gap,
            "overdue": math.log1p(ago[0]) - gap if bought[1:] else 0,
        }
    return {f"own:{name}": value for name, value in found.items()}


def _signals(item, actions, views, leads, weight, items, links):
    found, now = dict.fromkeys(SIGNALS, 0), max(_UNTIL, actions[0][1])
    linked = {lead: links[lead][item] for lead in leads if item in links[lead]}
    for name, view in views.items():
        of = {
            kind: sum(view[lead] * (codes[n] / 255) ** 2 for lead, (_, codes) in linked.items())
            for n, kind in enumerate(LINK_KINDS)
        }
        of["near"] = of["after"] + of["before"]
        of["any"] = of["near"] + of["after"] + of["people"] + of["onward"]
        found |= {f"{name}:{kind}": math.log1p(value / 0.01) for kind, value in of.items()}
        for part, columns in ("taste", slice(64)), ("words", slice(64, None)):
            centre = sum(w * items.vectors[own, columns].astype(float) for own, w in view.items())
            length = 127 * (np.linalg.norm(centre) or 1)
            found[f"{name}:{part}"] = centre @ items.vectors[item, columns] / length
            onward = centre @ items.drift[columns, columns]
            found[f"{name}:next_{part}"] = onward @ items.vectors[item, columns] / length
    strength = sum(weight[lead] * (code / 255) ** 2 for lead, (code, _) in linked.items())
    found |= {"links": math.log1p(strength / 0.001), "leads": math.log1p(len(linked))}
    found |= {f"item:{name}": value for name, value in zip(FACTS, items.facts[item], strict=True)}

    def usual(view, fact):
        return sum(w * items.facts[own, FACTS.index(fact)] for own, w in views[view].items())

    bought = [time for _, time, kind in actions if kind == 2]
    person = {
        "actions": math.log(len(actions)),
        "items": math.log(len(weight)),
        "last_step": math.log(sum(time == actions[0][1] for _, time, _ in actions)),
        "last_carted": int(actions[0][2] == 1),
        "last_bought": int(actions[0][2] == 2),
        "returns": 1 - len(weight) / len(actions),
        "orders": math.log1p(len({time // DAY for time in bought})),
        "days_since_order": math.log1p((now - bought[0]) / DAY) if bought else 0,
        "popular": usual("recent", "people"),
        "last_popular": usual("last", "people"),
        "era": usual("recent", "era"),
        "last_seen": usual("last", "last_seen"),
    }
    found["era_apart"] = abs(found["item:era"] - person["era"])
    return found | {f"person:{n}": v for n, v in person.items()} | _own_signals(item, actions, now)


@settings(max_examples=40)
@given(st.integers(0, 10_000), st.sampled_from([1, 2, 9, 70]), st.booleans())
def test_a_pool_and_its_signals_equal_the_naive_ones(monkeypatch, seed, length, with_had):
    for name, value in {"POOL": 10, "_LINKED": 7, "LEADS": 5}.items():
        monkeypatch.setattr(pools, name, value)
    items, links = _build(rng := np.random.default_rng(seed))
    times = np.sort(rng.integers(25, size=length) * 25 * DAY // 2)[::-1]
    past = Past(rng.integers(25, size=length), times, rng.integers(3, size=length))

    def fetch(some):
        assert sorted(some) == sorted(pools.leads_of(past, len(items.pull)))
        return [_packed(links[n]) for n in some]

    pool = pool_of(past, fetch, items.pull, items.popular, with_had)
    given = pools.pool_among(past, fetch, len(items.pull), asked := rng.permutation(25)[:6])

    views = _views(actions := list(zip(*(column.tolist() for column in past), strict=True)))
    weight = {
        item: 0.3 * views["last"][item] + sum(views[n][item] for n in ("recent", "all", "wanted"))
        for item in views["all"]
    }
    leads = sorted(weight, key=lambda item: -round(weight[item], 7))[:5]
    promise = defaultdict(float)
    for lead in leads:
        for other in links[lead].keys() - weight.keys():
            promise[other] += weight[lead] * links[lead][other][0] ** 2 * items.pull[other]
    linked = sorted(promise, key=promise.get)[-7:]
    popular = [item for item in items.popular if item not in (*linked, *weight)]
    had = {item for n, (item, _, kind) in enumerate(actions) if n < 50 or kind == 2}
    expected = {*linked, *popular[: 10 - len(linked)], *weight} - (set() if with_had else had)
    assert sorted(pool.item) == sorted(expected)
    assert set(pool.item[Goal.NEW_ITEM.allowed(pool)]) == expected - had
    assert sorted(given.item) == sorted(asked)
    for one in pool, given:
        for item, found in zip(one.item, signals_of(one, past, items).T, strict=True):
            naive = _signals(item, actions, views, leads, weight, items, links)
            assert dict(zip(SIGNALS, found, strict=True)) == pytest.approx(naive, abs=1e-3)


def test_the_slopes_are_those_of_the_surprise():
    rng = np.random.default_rng(0)
    ranker = Ranker(*(rng.normal(size=shape) for shape in [(3, 4), 3, 3, 4]))
    inputs, wanted = rng.normal(size=(10, 4)), np.array([[1, 0, 0, 0, 0], [0.5, 0.5, 0, 0, 0]])
    floor = np.array([[0, 0, 0, -np.inf, -np.inf], [0] * 5])

    def surprise():
        scores = ranker.scores(inputs.T).reshape(2, 5)
        return (np.log(np.exp(scores + floor).sum(1)) - (wanted * scores).sum(1)).mean()

    for part, slopes in zip(ranker, slopes_of(ranker, inputs, floor, wanted), strict=True):
        for place in np.ndindex(part.shape):
            before = surprise()
            part[place] += 1e-6
            assert (surprise() - before) / 1e-6 == pytest.approx(slopes[place], abs=1e-3)
            part[place] -= 1e-6


def test_a_fit_learns_what_no_weighted_sum_can():
    """The candidate whose signal is nearest to 50 is chosen."""
    signals = np.random.default_rng(0).uniform(0, 100, (900, 6, 2))
    order = np.argsort(abs(signals[:, :, 0] - 50))
    signals = np.take_along_axis(signals, order[:, :, None], 1).astype(np.float16)
    ranker = fit(Choices(signals[:700], np.full(700, 6), np.full(700, 1)))
    assert mean(int(ranker.scores(one.T).argmax() == 0) for one in signals[700:]) > 0.85


def test_a_stored_ranker_gives_no_weight_to_a_signal_that_it_did_not_know():
    items, _ = _build(np.random.default_rng(0))
    model = Model(list(map(str, range(_ITEMS))), items, np.arange(2), True, [], {})
    stored = msgspec.msgpack.decode(model.packed())
    stored["signals"] = ["leads", "links"]
    stored["rankers"] = {"for_you": [[[1, -1]], [0.5], [2], [3, 0]]}
    ranker = Model.unpack(msgspec.msgpack.encode(stored)).rankers[Goal.NEW_ITEM]
    signals = np.full((len(SIGNALS), 1), 9.0)
    signals[[SIGNALS.index("leads"), SIGNALS.index("links")], 0] = 4, 1
    assert ranker.scores(signals) == [2 * (4 - 1 + 0.5) + 3 * 4]
    for later in {"version": 2}, {"signals": ["leads", "moon"]}:
        with pytest.raises(ValueError, match=r"version|not in"):
            Model.unpack(msgspec.msgpack.encode(stored | later))
