"""The plain list that the rankers are compared with: the recent best sellers of any day."""

from functools import lru_cache

import numpy as np

from hbase_schema.histories import LATEST_ACTIONS, MOST_PURCHASES
from mapreduce.learning.sample import Events
from tinyrec.ranking.sorting import Ints, changes, number_pairs

_RECENT_DAYS = 30
_LENGTH = 10 + MOST_PURCHASES + LATEST_ACTIONS
"""Enough for ten, after all that a person has is left out."""
_DAYS_CACHED = 400


class BestSellers:
    """Items by their buyers in the 30 days up to a day, then by buyers ever, then by visitors ever.

    Without any purchase, visitors stand for buyers. Some held-out requests are months old, and the
    best sellers of another season would be too easy to beat.
    """

    def __init__(self, events: Events, size: int) -> None:
        sold = events.take(events.is_purchase) if events.is_purchase.any() else events
        visitors, buyers = (
            np.bincount(own.item[number_pairs(own.user, own.item)[1]], minlength=size)
            for own in (events, sold)
        )
        self._by_place = np.lexsort((-visitors, -buyers))[: np.count_nonzero(visitors)]
        """The chosen items, in the order that breaks ties."""
        places = np.zeros(size, np.intp)
        places[self._by_place] = np.arange(len(self._by_place))

        by_pair = np.argsort(number_pairs(sold.user, sold.item)[0], kind="stable")
        user, item, day = (column[by_pair] for column in (sold.user, sold.item, sold.day))
        previous = np.where(changes(user, item), day.min() - _RECENT_DAYS, np.roll(day, 1))
        by_day = np.argsort(day, kind="stable")
        self._day, self._place = day[by_day], places[item[by_day]]
        self._previous_day = previous[by_day]
        """When the same person last chose the same item, or else before any period."""
        self._cached = lru_cache(_DAYS_CACHED)(self._ranked)

    def on(self, day: int) -> Ints:
        """The first of them. A day after the last sale has the list of that sale's day."""
        return self._cached(min(day, self._day[-1].item()))

    def _ranked(self, day: int) -> Ints:
        count, before = len(self._by_place), day - _RECENT_DAYS
        recent = slice(*self._day.searchsorted([before, day], side="right"))
        is_first = self._previous_day[recent] <= before
        keys = np.arange(count) - count * np.bincount(self._place[recent][is_first], None, count)
        first = np.partition(keys, min(_LENGTH, count) - 1)[:_LENGTH]
        ranked: Ints = self._by_place[np.sort(first) % count]
        return ranked
