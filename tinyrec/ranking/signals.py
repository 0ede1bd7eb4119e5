"""The signals by which a ranker orders a pool. A stored ranker knows them by name."""

from math import log, log1p
from typing import NamedTuple

import numpy as np

from hbase_schema.learned import LINK_KINDS
from tinyrec.ranking.pools import CART, DAY, PURCHASE, VIEW, VIEWS, Own, Past, Pool, steps_in
from tinyrec.ranking.sorting import Floats, Ints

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
_LATELY, _JUST_NOW = map(FACTS.index, ("lately", "just_now"))
JUST_NOW_COUNTS = 10
"""In an item's popularity, a choice made just now counts this many times more."""
VECTORS = {"taste": slice(0, 64), "words": slice(64, 112)}
"""The parts of an item's vector: by who chose it, and by its text. Each has the length `UNIT`."""
UNIT = 127

_OF_PERSON = (
    "actions",
    "items",
    "last_step",
    "last_carted",
    "last_bought",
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
SIGNALS = (
    *(f"{view}:{kind}" for view in VIEWS for kind in (*LINK_KINDS, *_SUMS)),
    "links",
    "leads",
    *(f"{view}:{part}" for part in VECTORS for view in VIEWS),
    *(f"{view}:next_{part}" for part in VECTORS for view in VIEWS),
    "era_apart",
    *(f"item:{name}" for name in FACTS),
    *(f"person:{name}" for name in _OF_PERSON),
    *(f"own:{name}" for name in (*_OF_OWN, *_OF_BOUGHT)),
)

_FAINT = 0.01
"""A link's signal grows in proportion up to about this strength, and then as its logarithm."""
_FAINT_SUM = 0.001
_ORDER_FADING = 0.8
_ROW = {name: row for row, name in enumerate(SIGNALS)}
_KINDS_AND_SUMS = np.vstack(
    [
        np.eye(len(LINK_KINDS)),
        [[one.get(kind, 0) for kind in LINK_KINDS] for one in _SUMS.values()],
    ],
    dtype=np.float32,
) / (255**2 * _FAINT)
_PARTS = np.zeros((len(VECTORS), 1, VECTORS["words"].stop), np.float32)
_PARTS[0, :, VECTORS["taste"]] = _PARTS[1, :, VECTORS["words"]] = 1


class ItemFacts(NamedTuple):
    """What a build knows of the items, by their numbers."""

    facts: Floats
    vectors: Ints
    drift: Floats
    """Turns an item's vector toward those of what people choose after such items."""
    pull: Floats
    popular: Ints
    """The most chosen lately, best first."""
    until: int
    """The time of the build's last event. It stands for now, so a list depends on no clock."""

    def popularity_of(self, items: Ints) -> Floats:
        """By which `popular` is ordered."""
        choices: Floats = np.expm1(self.facts[items].astype(float))
        return choices[:, _LATELY] + JUST_NOW_COUNTS * choices[:, _JUST_NOW]


def signals_of(pool: Pool, past: Past, items: ItemFacts) -> Floats:
    """A row for each of `SIGNALS`, and a column for each candidate."""
    own, size = pool.own, len(pool.item)
    signals = np.zeros((len(SIGNALS), size), np.float32)
    links = pool.links.astype(np.float32).reshape(len(pool.leads), -1)
    links *= links
    by_view = own.weights.take(pool.leads, 1).dot(links).reshape(len(VIEWS), size, -1)
    counted = signals[: _ROW["last:taste"]]
    of_links = counted[:-2].reshape(len(VIEWS), -1, size)
    np.matmul(_KINDS_AND_SUMS, by_view.transpose(0, 2, 1), out=of_links)
    counted[-2], counted[-1] = pool.strength / _FAINT_SUM, pool.lead_counts
    counted += 1
    np.log(counted, out=counted)

    # A row for each part and view, which is 0 outside its part.
    centres = own.weights.dot(items.vectors.take(own.item, 0).astype(np.float32)) * _PARTS
    centres /= UNIT * np.sqrt(np.add.reduce(centres * centres, 2, keepdims=True, initial=1e-6))
    vectors = items.vectors.take(pool.item, 0).astype(np.float32)
    cosines = signals[_ROW["last:taste"] : _ROW["era_apart"]]
    centres = centres.reshape(-1, len(items.drift))
    np.dot(np.concatenate([centres, centres.dot(items.drift)]), vectors.T, out=cosines)

    last, recent = own.weights[:2].dot(items.facts.take(own.item, 0)).tolist()
    signals[_ROW["item:people"] : _ROW["person:actions"]] = items.facts.take(pool.item, 0).T
    signals[_ROW["era_apart"]] = abs(signals[_ROW["item:era"]] - recent[_ERA])

    orders = days_since_order = 0.0
    if len(own.purchases):
        times = past.time[own.purchases]
        orders_ago, days_ago = (
            steps_in(times // DAY),
            (max(items.until, past.time[0]) - times) / DAY,
        )
        orders, days_since_order = orders_ago.item(-1) + 1, days_ago.item(0)
    actions, distinct = len(own.step), len(own.item)
    of_person = [
        *map(log, (actions, distinct, int(own.step.searchsorted(1)))),
        past.kind.item(0) == CART,
        past.kind.item(0) == PURCHASE,
        1 - distinct / actions,
        log1p(orders),
        log1p(days_since_order),
        recent[_PEOPLE],
        last[_PEOPLE],
        recent[_ERA],
        last[_LAST_SEEN],
    ]
    signals[_ROW["person:actions"] : _ROW["own:is_own"]] = np.array(of_person, np.float32)[:, None]

    if count := len(pool.own_places):
        of_own, of_bought = np.split(signals[_ROW["own:is_own"] :, :count], [len(_OF_OWN)])
        of_own[:] = _of_own(own, past)[:, pool.own_places]
        if orders:
            of_bought[:] = _of_bought(own, days_ago, orders_ago)[:, pool.own_places]
    return signals


def _of_own(own: Own, past: Past) -> Floats:
    views, carts = (np.bincount(own.of_action, past.kind == kind) for kind in (VIEW, CART))
    return np.array([np.ones(len(views)), *np.log1p([own.step[own.latest], views, carts])])


def _of_bought(own: Own, days_ago: Floats, orders_ago: Ints) -> Floats:
    """The arguments have a number for each purchase, newest first."""
    item = own.of_action[own.purchases]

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
