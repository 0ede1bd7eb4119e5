"""A person's pool: the candidates for their lists, and the links that lead there.

A build makes its examples with this code and a server its lists, so the two cannot drift. Items
are numbers here.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hbase_schema.histories import LATEST_ACTIONS, Kind
from hbase_schema.learned import LINK, LINK_KINDS
from tinyrec.ranking.sorting import Floats, Ints, Mask, changes

POOL = 200
"""How many candidates there are, beside the person's own items."""
_LINKED = 160
"""How many of those may come by links. The rest are popular."""
_OWN = 200
LEADS = 60
"""How many of the person's items offer their links."""

VIEWS = ("last", "recent", "all", "wanted", "previous")
"""Ways to weigh a history: its last step, fading fast, fading slowly, its carts and purchases, and
the step before the last."""
_FADING = np.array([[0.0], [0.7], [0.97]])
_WANTED_HALF_LIFE_DAYS = 90
_VIEW_SHARES = np.array([0.3, 1, 1, 1, 0], np.float32)
DAY = 86_400_000_000

FetchLinks = Callable[[list[int]], list[bytes]]
"""Gives each item's stored row of links."""


class Past(NamedTuple):
    """A person's actions, newest first. There is at least one."""

    item: Ints
    time: Ints
    kind: Ints


class Own(NamedTuple):
    """The distinct items of a past."""

    item: Ints
    of_action: Ints
    """For each action, the index of its item."""
    latest: Ints
    """For each item, the index of its latest action."""
    step: Ints
    """For each action, how many steps ago it was. Actions of one moment are one step."""
    weights: Floats
    """A row for each of `VIEWS`, which adds up to 1 or to 0."""
    is_bought: Mask
    is_had: Mask
    """Bought, or among the latest actions."""

    @classmethod
    def of(cls, past: Past) -> "Own":
        item, latest, of_action = np.unique(past.item, return_index=True, return_inverse=True)
        step, is_bought = changes(past.time).cumsum() - 1, past.kind == Kind.PURCHASE
        half_lives = (past.time[0] - past.time) / (DAY * _WANTED_HALF_LIFE_DAYS)
        wanted = (is_bought | (past.kind == Kind.CART)) * np.exp2(-half_lives)
        sums = [np.bincount(of_action, view) for view in (*_FADING**step, wanted, step == 1)]
        weights = np.sqrt(np.array(sums, np.float32))  # a habit must not drown all else
        weights /= weights.sum(1, keepdims=True) + 1e-9
        is_bought = np.bincount(of_action, is_bought) > 0
        is_had = is_bought | (latest < LATEST_ACTIONS)
        return cls(item, of_action, latest, step, weights, is_bought, is_had)


class Pool(NamedTuple):
    item: Ints
    """The candidates. The first of them are the person's own."""
    own: Own
    own_places: Ints
    """For those first ones, their indexes in `own`."""
    leads: Ints
    """The indexes in `own` of the items that offered links."""
    lead_weights: Floats
    links: Ints
    """The stored bytes, by lead, candidate and kind of link."""
    strength: Floats
    """For each candidate, the weighted sum of its links."""

    def where_own(self, is_so: Mask) -> Mask:
        """Spread a mask over `own` to the candidates."""
        spread = np.zeros(len(self.item), bool)
        spread[: len(self.own_places)] = is_so[self.own_places]
        return spread


def pool_of(past: Past, fetch: FetchLinks, pull: Floats, popular: Ints, with_had: bool) -> Pool:
    """`pull` favours items that people choose lately, and `popular` are the first of those.

    Without `with_had`, what the person has just seen or already bought is no candidate.
    """
    own = Own.of(past)
    weight = _VIEW_SHARES @ own.weights
    by_weight = np.argsort(-weight, kind="stable")
    leads = by_weight[:LEADS]
    rows = fetch(own.item[leads].tolist())
    links = np.frombuffer(b"".join(rows), LINK)
    lead = np.arange(len(rows)).repeat([len(row) // LINK.itemsize for row in rows])
    packed = links["number_and_strength"].astype(np.intp)

    # Each item is known by one of its places in `named`, which takes no sort.
    named = np.concatenate([packed >> 8, popular, own.item])
    place_of = np.empty(len(pull), np.intp)
    place_of[named] = np.arange(len(named))
    places = place_of.take(named)
    of_links, of_own = places[: len(links)], places[-len(own.item) :]
    of_popular = places[len(links) : -len(own.item)]

    strengths = weight[leads].take(lead) * np.square(packed & 255) / 255**2
    strength = np.bincount(of_links, strengths, len(named))
    promise = strength * pull.take(named)
    promise[of_own] = 0
    if len(linked := promise.nonzero()[0]) > _LINKED:
        linked = linked[np.argpartition(promise[linked], -_LINKED)[-_LINKED:]]
    is_free = np.ones(len(named), bool)
    is_free[linked] = is_free[of_own] = False
    own_places = (by_weight if with_had else by_weight[~own.is_had[by_weight]])[:_OWN]
    chosen = np.concatenate(
        [of_own[own_places], linked, of_popular[is_free[of_popular]][: POOL - len(linked)]]
    )

    column = np.full(len(named), len(chosen))  # links to all other items share a spare column
    column[chosen] = np.arange(len(chosen))
    table = np.zeros((len(rows), len(chosen) + 1), LINK["kinds"])
    table[lead, column.take(of_links)] = links["kinds"]
    by_kind = table.view(np.uint8).reshape(len(rows), -1, len(LINK_KINDS))[:, :-1]
    return Pool(named[chosen], own, own_places, leads, weight[leads], by_kind, strength[chosen])
