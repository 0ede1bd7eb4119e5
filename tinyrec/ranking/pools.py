"""A person's pool: the candidates for their lists, and the links that lead there.

A build makes its examples with this code and a server its lists, so the two cannot drift. Items
are numbers here. The arrays are small, so the time goes by the number of calls to NumPy.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hbase_schema.histories import LATEST_ACTIONS, Kind
from hbase_schema.learned import LINK, LINK_KINDS
from tinyrec.ranking.sorting import Floats, Ints, Mask

POOL = 200
"""How many candidates there are, beside the person's own items."""
_LINKED = 160
"""How many of those may come by links. The rest are popular."""
_OWN = 200
LEADS = 40
"""How many of the person's items offer their links."""

VIEWS = ("last", "recent", "all", "previous", "wanted")
"""Ways to weigh a history: its last step, fading fast, fading slowly, the step before the last,
and its carts and purchases."""
_STEPS = np.arange(1000)
_BY_STEP = np.array([_STEPS == 0, 0.7**_STEPS, 0.97**_STEPS, _STEPS == 1, 0 * _STEPS])
_VIEW_ROWS = np.arange(len(VIEWS))[:, None]
_VIEW_SHARES = np.array([0.3, 1, 1, 0, 1], np.float32)
DAY = 86_400_000_000
_WANTED_HALF_LIFE = 90 * DAY

# NumPy compares with an enum several times more slowly than with a plain number.
VIEW, CART, PURCHASE = int(Kind.VIEW), int(Kind.CART), int(Kind.PURCHASE)
_IS_WANTED = np.isin(np.arange(256), [CART, PURCHASE])

_STRENGTHS = np.square(np.arange(256) / 255)

FetchLinks = Callable[[list[int]], list[bytes]]
"""Gives each item's stored row of links."""


class Past(NamedTuple):
    """A person's actions, newest first. There is at least one."""

    item: Ints
    time: Ints
    kind: Ints


def steps_in(times: Ints) -> Ints:
    """How often the time has changed, up to each one."""
    steps = np.zeros(len(times), np.intp)
    np.add.accumulate(times[1:] != times[:-1], out=steps[1:], dtype=np.intp)
    return steps


class Own(NamedTuple):
    """The distinct items of a past, latest first."""

    item: Ints
    of_action: Ints
    """For each action, the index of its item."""
    latest: Ints
    """For each item, the index of its latest action."""
    step: Ints
    """For each action, how many steps ago it was. Actions of one moment are one step."""
    weights: Floats
    """A row for each of `VIEWS`, which adds up to 1 or to 0."""
    purchases: Ints
    """The indexes of the actions that are purchases."""
    is_bought: Mask
    is_had: Mask
    """Bought, or among the latest actions."""

    @classmethod
    def of(cls, past: Past, scratch: Ints) -> "Own":
        """`scratch` has room for every item."""
        actions = np.arange(len(past.item))
        scratch[past.item[::-1]] = actions[::-1]  # the last to be written stays
        latest = (scratch[past.item] == actions).nonzero()[0]
        item, size = past.item[latest], len(latest)
        scratch[item] = actions[:size]
        of_action, step = scratch[past.item], steps_in(past.time)

        by_action = _BY_STEP.take(step, 1, mode="clip")
        is_bought, purchases = np.zeros(size, bool), actions[:0]
        if np.count_nonzero(is_wanted := _IS_WANTED[past.kind]):
            by_action[-1] = is_wanted * np.exp2((past.time - past.time[0]) / _WANTED_HALF_LIFE)
            purchases = (past.kind == PURCHASE).nonzero()[0]
            is_bought[of_action[purchases]] = True
        if size < len(actions):
            cells = (_VIEW_ROWS * size + of_action).ravel()
            by_action = np.bincount(cells, by_action.ravel()).reshape(-1, size)
        weights = np.sqrt(by_action, dtype=np.float32)  # a habit must not drown all else
        weights /= np.add.reduce(weights, 1, keepdims=True, initial=1e-9)
        is_had = is_bought | (latest < LATEST_ACTIONS)
        return cls(item, of_action, latest, step, weights, purchases, is_bought, is_had)

    def weighed(self) -> tuple[Floats, Ints]:
        """Each item's weight over all the views, and their indexes, weightiest first."""
        weight = _VIEW_SHARES.dot(self.weights)
        return weight, (-weight).argsort(kind="stable")


def leads_of(past: Past, item_count: int) -> list[int]:
    """The items whose links a pool of this past will fetch, in no promised order."""
    if len(items := set(past.item.tolist())) <= LEADS:
        return list(items)
    own = Own.of(past, np.empty(item_count, np.intp))
    leads: list[int] = own.item[own.weighed()[1][:LEADS]].tolist()
    return leads


class Pool(NamedTuple):
    item: Ints
    """The candidates. The first of them are the person's own."""
    own: Own
    own_places: Ints
    """For those first ones, their indexes in `own`."""
    leads: Ints
    """The indexes in `own` of the items that offered links, weightiest first."""
    lead_weights: Floats
    links: Ints
    """The stored bytes, by lead, candidate and kind of link."""
    strength: Floats
    """For each candidate, the weighted sum of its links."""
    lead_counts: Ints
    """For each candidate, how many leads link to it."""

    def where_own(self, is_so: Mask) -> Mask:
        """Spread a mask over `own` to the candidates."""
        spread = np.zeros(len(self.item), bool)
        spread[: len(self.own_places)] = is_so[self.own_places]
        return spread


class _Reach(NamedTuple):
    """What a past's links lead to. Each item is known by its last place in `named`."""

    own: Own
    by_weight: Ints
    """The indexes of `own`, weightiest first."""
    lead_weights: Floats
    kinds: Ints
    """Each link's stored bytes."""
    lengths: Ints
    """How many of the links each lead has."""
    named: Ints
    """The links' items, some others, and then the person's own."""
    of_links: Ints
    of_others: Ints
    strength: Floats
    """By place."""

    @classmethod
    def of(cls, past: Past, fetch: FetchLinks, item_count: int, others: Ints) -> "_Reach":
        own = Own.of(past, scratch := np.empty(item_count, np.intp))
        weight, by_weight = own.weighed()
        leads = by_weight[:LEADS]
        rows, lead_weights = fetch(own.item[leads].tolist()), weight[leads]
        links = np.frombuffer(b"".join(rows), LINK)
        lengths = np.array([len(row) // LINK.itemsize for row in rows])
        packed, kinds = links["number_and_strength"].astype(np.intp), links["kinds"]

        named = np.concatenate([packed >> 8, others, own.item])
        scratch[named] = np.arange(len(named))  # which takes no sort
        places = scratch[named[: len(named) - len(own.item)]]
        of_links, of_others = places[: len(links)], places[len(links) :]
        strengths = _STRENGTHS[packed & 255] * lead_weights.repeat(lengths)
        strength = np.bincount(of_links, strengths, len(named)).astype(float, copy=False)
        return cls(
            own, by_weight, lead_weights, kinds, lengths, named, of_links, of_others, strength
        )

    @property
    def first_own(self) -> int:
        return len(self.named) - len(self.own.item)

    def pool(self, own_places: Ints, *places: Ints) -> Pool:
        """Of some of the person's own items, and then the items at those places."""
        chosen = np.concatenate([self.first_own + own_places, *places])
        column = np.zeros(len(self.named), np.intp)  # links to all other items share a spare column
        column[chosen] = np.arange(1, width := len(chosen) + 1)
        columns, leads = column[self.of_links], self.by_weight[:LEADS]
        table = np.zeros(len(leads) * width, np.uint64)
        table[np.arange(0, len(table), width).repeat(self.lengths) + columns] = self.kinds
        return Pool(
            self.named[chosen],
            self.own,
            own_places,
            leads,
            self.lead_weights,
            table.view(np.uint8).reshape(len(leads), width, len(LINK_KINDS))[:, 1:],
            self.strength[chosen],
            np.bincount(columns, minlength=width)[1:],
        )


def pool_of(past: Past, fetch: FetchLinks, pull: Floats, popular: Ints, with_had: bool) -> Pool:
    """`pull` favours items that people choose lately, and `popular` are the first of those.

    Without `with_had`, what the person has just seen or already bought is no candidate.
    """
    reach = _Reach.of(past, fetch, len(pull), popular)
    first_own, by_weight, of_popular = reach.first_own, reach.by_weight, reach.of_others
    linked = (reach.strength[:first_own] > 0).nonzero()[0]
    if len(linked) > _LINKED:
        promise = reach.strength[linked] * pull[reach.named[linked]]
        linked = linked[promise.argpartition(-_LINKED)[-_LINKED:]]
    is_taken = np.zeros(len(reach.named), bool)
    is_taken[linked] = is_taken[first_own:] = True
    own_places = (by_weight if with_had else by_weight[~reach.own.is_had[by_weight]])[:_OWN]
    return reach.pool(own_places, linked, of_popular[~is_taken[of_popular]][: POOL - len(linked)])


def pool_among(past: Past, fetch: FetchLinks, item_count: int, candidates: Ints) -> Pool:
    """Of just these candidates, which are distinct. The person's own come first."""
    reach = _Reach.of(past, fetch, item_count, candidates)
    is_own = reach.of_others >= reach.first_own
    return reach.pool(reach.of_others[is_own] - reach.first_own, reach.of_others[~is_own])
