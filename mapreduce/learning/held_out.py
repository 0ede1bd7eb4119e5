"""Requests with known answers, and the events from which their links may be built."""

from typing import NamedTuple

import numpy as np

from hbase_schema.histories import MOST_PURCHASES, Kind
from mapreduce.learning.sample import Events
from mapreduce.orders.counts import LARGEST_ORDER
from tinyrec.ranking.pools import Past
from tinyrec.ranking.sorting import Ints, Mask, changes, run_bounds

_SHARE_BY_TIME, _SHARE_OF_LAST_STEPS = 0.12, 0.15
_OTHER_ACTIONS = 200
_LARGEST_CART, _CARTS_OF_AN_ORDER = 8, 6


class Request(NamedTuple):
    user: int
    past: Past
    answers: Ints
    is_order: bool


class HeldOut:
    """A step is what a user did at one moment. It is asked for with all of theirs before it.

    The latest steps are held out, because a list is asked for after its build. So is the last step
    of other people, because in a short time few of them come. Purchases have a time of their own,
    since they may be rare beside clicks.
    """

    def __init__(self, events: Events, most: int) -> None:
        self._events, self._most_carts = events, most // 4
        self._bounds = run_bounds(events.user, events.time)
        steps = events.take(self._bounds[:-1])
        has_past, is_late = ~changes(steps.user), np.zeros(len(steps.user), bool)
        for alike in steps.is_purchase, ~steps.is_purchase:
            if len(times := np.sort(steps.time[alike])):
                asked = np.sort(steps.time[alike & has_past])[: -(most // 4)]
                cut = max([times[int((1 - _SHARE_BY_TIME) * (len(times) - 1))], *asked[-1:]])
                is_late |= alike & (steps.time > cut)
        last = np.flatnonzero(has_past & ~is_late & np.roll(~has_past, -1))
        last = last[np.argsort(-steps.time[last], kind="stable")]
        last = last[: min(3 * most // 4, int(_SHARE_OF_LAST_STEPS * has_past.sum()))]
        self.steps: Ints = np.union1d(np.flatnonzero(is_late & has_past), last)
        self._late_orders = np.flatnonzero(is_late & steps.is_purchase)

        # Whatever a user did from a held-out step on could give its answer away.
        is_late[last] = True
        hidden_from = np.full(steps.user.max() + 1, np.iinfo(np.int64).max)
        np.minimum.at(hidden_from, steps.user[is_late], steps.time[is_late])
        self.is_known: Mask = events.time < hidden_from[events.user]
        self._first_of_user = self._bounds[steps.user.searchsorted(steps.user[self.steps])]

    def requests(self) -> list[Request]:
        user, item, _, time, kind = self._events
        requests = []
        for first, step in zip(self._first_of_user.tolist(), self.steps.tolist(), strict=True):
            start, stop = self._bounds[step : step + 2]
            rows: Ints | slice = slice(start - 1, first - 1 if first else None, -1)
            if start - first > _OTHER_ACTIONS:
                rows = np.arange(first, start)[::-1]
                is_purchase = kind[rows] == Kind.PURCHASE
                kept = rows[is_purchase][:MOST_PURCHASES], rows[~is_purchase][:_OTHER_ACTIONS]
                rows = np.sort(np.concatenate(kept))[::-1]
            past, is_order = Past(item[rows], time[rows], kind[rows]), kind[start] == Kind.PURCHASE
            requests.append(Request(user[start], past, np.unique(item[start:stop]), is_order))
        return requests

    def carts(self, now: int) -> list[Request]:
        """Parts of the latest orders, whose answers are the other items."""
        rng, requests = np.random.default_rng(0), []
        sizes = np.diff(self._bounds)[self._late_orders]
        orders = self._late_orders[(sizes > 1) & (sizes <= LARGEST_ORDER)]
        for step in np.tile(rng.permutation(orders), _CARTS_OF_AN_ORDER)[: self._most_carts]:
            start, stop = self._bounds[step : step + 2]
            if len(items := rng.permutation(np.unique(self._events.item[start:stop]))) > 1:
                size = rng.integers(1, min(_LARGEST_CART + 1, len(items)))
                past = Past(items[:size], np.full(size, now), np.full(size, Kind.CART))
                requests.append(Request(self._events.user[start], past, items[size:], True))
        return requests
