"""The signals by which a ranker orders a pool. A stored ranker knows them by name."""

from typing import NamedTuple

import numpy as np

from hbase_schema.histories import Kind
from hbase_schema.learned import LINK_KINDS
from tinyrec.ranking.pools import DAY, VIEWS, Own, Past, Pool
from tinyrec.ranking.sorting import Floats, Ints, changes

FACTS = (
    "people",
    "lately",
    "just_now",
    "rising",
    "purchases",
    "bought_lately",
    "bought_again",
    "era",
    "first_seen",
    "last_seen",
)
"""What is known of each item. The last three are places in the sample, from 0 to 1."""
_PEOPLE, _ERA, _LAST_SEEN = map(FACTS.index, ("people", "era", "last_seen"))
VECTORS = {"taste": slice(0, 64), "words": slice(64, 112)}
"""The parts of an item's vector: by who chose it, and by its text. Each has the length `UNIT`."""
UNIT = 127

_OF_PERSON = (
    "actions",
    "items",
    "last_step",
    "last_wanted",
    "returns",
    "orders",
    "days_since_order",
    "popular",
    "last_popular",
    "era",
    "last_seen",
)
_OF_OWN = ("is_own", "steps_ago", "views", "carts")
_OF_BOUGHT = (
    "purchases",
    "faded_month",
    "faded_season",
    "faded_orders",
    "share_of_orders",
    "days_ago",
    "orders_ago",
    "gap",
    "overdue",
)
_SUMS = {
    "near": {"after": 1, "before": 1},
    "any": {"after": 2, "before": 1, "people": 1, "onward": 1},
}
"""Rare links say more together than apart, and a ranker cannot add what it gets as logarithms."""
_KINDS_AND_SUMS = np.vstack(
    [
        np.eye(len(LINK_KINDS)),
        [[one.get(kind, 0) for kind in LINK_KINDS] for one in _SUMS.values()],
    ],
    dtype=np.float32,
)
SIGNALS = (
    *(f"{view}:{kind}" for view in VIEWS for kind in (*LINK_KINDS, *_SUMS)),
    *(f"{view}:{part}" for part in VECTORS for view in VIEWS),
    "links",
    "leads",
    "era_apart",
    *(f"item:{name}" for name in FACTS),
    *(f"person:{name}" for name in _OF_PERSON),
    *(f"own:{name}" for name in (*_OF_OWN, *_OF_BOUGHT)),
)

_FAINT = 0.01
"""A link's signal grows in proportion up to about this strength, and then as its logarithm."""
_FAINT_SUM = 0.001
_ORDER_FADING = 0.8


class ItemFacts(NamedTuple):
    """What a build knows of the items, by their numbers."""

    facts: Floats
    vectors: Ints
    pull: Floats
    popular: Ints
    """The most chosen lately, best first."""
    until: int
    """The time of the build's last event. It stands for now, so a list depends on no clock."""


def signals_of(pool: Pool, past: Past, items: ItemFacts) -> Floats:
    """A row for each of `SIGNALS`, and a column for each candidate."""
    own, size = pool.own, len(pool.item)
    links = pool.links.astype(np.float32).reshape(len(pool.leads), -1)
    links *= links
    weights = own.weights.take(pool.leads, 1) / (255**2 * _FAINT)
    by_view = (weights @ links).reshape(len(VIEWS), size, len(LINK_KINDS))
    rows = [np.log1p(_KINDS_AND_SUMS @ by_view.transpose(0, 2, 1)).reshape(-1, size)]

    centres = own.weights @ items.vectors.take(own.item, 0).astype(np.float32)
    vectors = items.vectors.take(pool.item, 0).astype(np.float32)
    for part in VECTORS.values():
        centre = centres[:, part]
        lengths = np.sqrt((centre * centre).sum(1, keepdims=True))
        rows.append(centre / (UNIT * lengths + 1e-6) @ vectors[:, part].T)

    facts = items.facts.take(pool.item, 0).T
    last, recent = own.weights[:2] @ items.facts.take(own.item, 0)
    leads = np.count_nonzero(pool.links.view(np.uint64)[:, :, 0], 0)
    strength = np.log1p(pool.strength / _FAINT_SUM)
    rows += [np.array([strength, np.log1p(leads), abs(facts[_ERA] - recent[_ERA])]), facts]

    bought = np.flatnonzero(past.kind == Kind.PURCHASE)
    orders_ago = changes(past.time[bought] // DAY).cumsum() - 1
    days_ago = (max(items.until, past.time[0]) - past.time[bought]) / DAY
    of_person = [
        *np.log([len(own.step), len(own.item), int(own.step.searchsorted(1))]),
        past.kind[0] in (Kind.CART, Kind.PURCHASE),
        1 - len(own.item) / len(own.step),
        *(np.log1p([orders_ago[-1] + 1, days_ago[0]]) if len(bought) else (0, 0)),
        recent[_PEOPLE],
        last[_PEOPLE],
        recent[_ERA],
        last[_LAST_SEEN],
    ]
    rows.append(np.array(of_person, np.float32)[:, None].repeat(size, 1))

    of_own = np.zeros((len(_OF_OWN) + len(_OF_BOUGHT), size), np.float32)
    if count := len(pool.own_places):
        of_own[: len(_OF_OWN), :count] = _of_own(own, past)[:, pool.own_places]
        if len(bought):
            of_bought = _of_bought(own, own.of_action[bought], days_ago, orders_ago)
            of_own[len(_OF_OWN) :, :count] = of_bought[:, pool.own_places]
    return np.concatenate([*rows, of_own], dtype=np.float32)


def _of_own(own: Own, past: Past) -> Floats:
    views, carts = (np.bincount(own.of_action, past.kind == k) for k in (Kind.VIEW, Kind.CART))
    return np.array([np.ones(len(views)), *np.log1p([own.step[own.latest], views, carts])])


def _of_bought(own: Own, item: Ints, days_ago: Floats, orders_ago: Ints) -> Floats:
    """The arguments have a number for each purchase, newest first."""

    def summed(values: Floats | None) -> Floats:
        return np.bincount(item, values, len(own.item)).astype(float)

    first, last = np.zeros((2, len(own.item)), np.intp)
    first[item], last[item[::-1]] = np.arange(len(item)), np.arange(len(item))[::-1]
    count = summed(None)
    gap = np.log1p((days_ago[first] - days_ago[last]) / (count - 1).clip(1))
    waited = np.log1p(days_ago[last])
    every_order = (1 - _ORDER_FADING ** (orders_ago[-1] + 1)) / (1 - _ORDER_FADING)
    signals = [
        *np.log1p([count, summed(np.exp2(-days_ago / 30)), summed(np.exp2(-days_ago / 120))]),
        summed(_ORDER_FADING**orders_ago) / every_order,
        count / (orders_ago[first] + 2),
        waited,
        np.log1p(orders_ago[last]),
        gap,
        (waited - gap) * (count > 1),
    ]
    return np.where(own.is_bought, np.array(signals), 0)
