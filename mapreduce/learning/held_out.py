"""Requests with known answers, and the events from which their links may be built."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hbase_schema.histories import MOST_PURCHASES
from mapreduce.learning.sample import Events
from mapreduce.orders.counts import LARGEST_ORDER
from tinyrec.ranking.pools import CART, PURCHASE, Past
from tinyrec.ranking.sorting import Ints, Mask, changes, run_bounds

_SHARE_BY_TIME, _SHARE_OF_LAST_STEPS = 0.12, 0.15
_OTHER_ACTIONS = 200
_LARGEST_CART, _CARTS_OF_AN_ORDER = 8, 6


class Request(NamedTuple):
    user: int
    past: Past
    answers: Ints
    is_order: bool
    """Whether the answers are a whole order."""
    day: int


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
        self._steps = np.union1d(np.flatnonzero(is_late & has_past), last)
        self._late_orders = np.flatnonzero(is_late & steps.is_purchase)

        # Whatever a user did from a held-out step on could give its answer away.
        is_late[last] = True
        hidden_from = np.full(steps.user.max() + 1, np.iinfo(np.int64).max)
        np.minimum.at(hidden_from, steps.user[is_late], steps.time[is_late])
        self.is_known: Mask = events.time < hidden_from[events.user]
        self._first_of_user = self._bounds[steps.user.searchsorted(steps.user)]

    def requests(self) -> list[Request]:
        user, item, day, _, kind = self._events
        return [
            Request(
                user[start],
                self._before(step),
                np.unique(item[start:stop]),
                kind[start] == PURCHASE,
                int(day[start]),
            )
            for step in self._steps.tolist()
            for start, stop in [self._bounds[step : step + 2]]
        ]

    def carts(self) -> list[Request]:
        """Parts of the latest orders, whose answers are the other items."""
        return [request for _, request in self._carts(self._most_carts)]

    def carts_of_people(self) -> list[Request]:
        """Each cart comes after its person's past. Few logs have carts, but requests do."""
        return [
            request._replace(past=Past(*map(np.append, request.past, self._before(step))))
            for step, request in self._carts(self._most_carts // 2)
        ]

    def _before(self, step: int) -> Past:
        _, item, _, time, kind = self._events
        rows = np.arange(self._bounds[step] - 1, self._first_of_user[step] - 1, -1)
        if len(rows) > _OTHER_ACTIONS:
            is_purchase = kind[rows] == PURCHASE
            kept = rows[is_purchase][:MOST_PURCHASES], rows[~is_purchase][:_OTHER_ACTIONS]
            rows = np.sort(np.concatenate(kept))[::-1]
        return Past(item[rows], time[rows], kind[rows])

    def _carts(self, most: int) -> Iterator[tuple[int, Request]]:
        rng, events = np.random.default_rng(0), self._events
        sizes = np.diff(self._bounds)[self._late_orders]
        orders = self._late_orders[(sizes > 1) & (sizes <= LARGEST_ORDER)]
        for step in np.tile(rng.permutation(orders), _CARTS_OF_AN_ORDER)[:most].tolist():
            start, stop = self._bounds[step : step + 2]
            if len(items := rng.permutation(np.unique(events.item[start:stop]))) > 1:
                size = rng.integers(1, min(_LARGEST_CART + 1, len(items)))
                cart = Past(items[:size], np.full(size, events.time[start]), np.full(size, CART))
                user, day = events.user[start], int(events.day[start])
                yield step, Request(user, cart, items[size:], is_order=False, day=day)
