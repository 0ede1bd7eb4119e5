"""Keep the sorted sets equal to the standings, if this process holds the lease.

Every write is a transaction that finds the lease as the last one left it, and gives it a new
value. So a writer that stalled cannot write, and a flush or a restart from an older snapshot is
noticed at the next write. Then all is written anew.
"""

import logging
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import redis
from redis.client import Pipeline

from tinyrec.sales.ranks import Ranks
from tinyrec.sales.redis_keys import HEAD, RedisKeys
from tinyrec.sales.standings import Standings
from tinyrec.sales.totals import LOW_HALF, SHIFT
from tinyrec.sales.windows import IN_DAY, IN_WEEK, Ints

Sold = dict[str, int]
"""By item."""

AT_ONCE = 5000

LEASE_SECONDS = 5
_KEEP_SECONDS = 600
_RENEW_SECONDS = 60
_MOST_CHANGES = 50_000

_log = logging.getLogger(__name__)


def every_score(ranks: Ranks, layout: RedisKeys) -> Iterator[tuple[str, Sold]]:
    """A long set comes in several parts, and an empty one not at all."""
    ids = ranks.totals.items.ids
    for shop, shopid in enumerate(list(ranks.totals.shops.ids)):
        yield from _parts(layout.shop(shopid), ids, *ranks.sold_in_shop(shop))
    for category in ranks.members.categories.labels:
        yield from _parts(layout.category(category), ids, *ranks.sold_in_category(category))


def changed_scores(old: Ranks, new: Ranks, layout: RedisKeys, most: int) -> dict[str, Sold] | None:
    """Nothing, if the catalog or the numbering is another, or over `most` totals have changed."""
    if new.members.placed_at != old.members.placed_at or new.totals.items is not old.totals.items:
        return None
    before, now = old.totals, new.totals
    listings = now.by_shop.changed_since(before.by_shop, IN_DAY)
    change = now.by_item[IN_WEEK].copy()
    change[: before.by_item.shape[1]] -= before.by_item[IN_WEEK]
    if new.members.has_split_items:  # one shop's gain may hide another's loss
        change[now.by_shop.changed_since(before.by_shop, IN_WEEK) & LOW_HALF] = 1
    if len(listings) + len(items := np.flatnonzero(change)) > most:
        return None
    ids, changes = now.items.ids, defaultdict[str, Sold](dict)
    in_day = now.by_shop.at(listings)[:, IN_DAY]
    for listing, sold in zip(listings.tolist(), in_day.tolist(), strict=True):
        changes[layout.shop(now.shops.ids[listing >> SHIFT])][ids[listing & LOW_HALF]] = sold
    for item in items.tolist():
        for category, sold in new.sold_by_category(item).items():
            changes[layout.category(category)][ids[item]] = sold
    return changes


def _parts(key: str, ids: list[str], items: Ints, sold: Ints) -> Iterator[tuple[str, Sold]]:
    items, sold = items[sold > 0], sold[sold > 0]
    for start in range(0, len(items), AT_ONCE):
        some = slice(start, start + AT_ONCE)
        itemids = map(ids.__getitem__, items[some].tolist())
        yield key, dict(zip(itemids, sold[some].tolist(), strict=True))


class _LostError(Exception):
    """The sets may not be as this writer left them."""


class SortedSetWriter:
    def __init__(self, client: redis.Redis, layout: RedisKeys) -> None:
        self.layout = layout
        self._client = client
        self._lease = ""
        self._written: Standings | None = None
        self._keys: set[str] = set()
        self._renewed = 0.0

    def publish(self, standings: Standings) -> None:
        """It may raise RedisError, and can be called again after that."""
        written, self._written = self._written, None
        with suppress(_LostError, redis.WatchError):
            if written or self._take_lease():
                self._write(written, standings)
                self._written = standings

    def resign(self) -> None:
        """Let the next writer start at once."""
        with suppress(_LostError, redis.RedisError), self._client.pipeline() as transaction:
            self._begin(transaction)
            transaction.delete(self.layout.lease)
            transaction.execute()

    def _take_lease(self) -> bool:
        offer = secrets.token_hex(8)
        if self._client.set(self.layout.lease, offer, nx=True, ex=LEASE_SECONDS):
            self._lease = offer
        return self._client.get(self.layout.lease) == self._lease

    def _write(self, old: Standings | None, new: Standings) -> None:
        changes: dict[str, Sold] | None = {} if old else None
        if old and old.ranks is not new.ranks:
            changes = changed_scores(old.ranks, new.ranks, self.layout, _MOST_CHANGES)
        if changes is None:
            self._rebuild(new)
        elif time.monotonic() - self._renewed > _RENEW_SECONDS:
            self._renew()
        self._apply(list((changes or {}).items()), new.stamp)

    def _rebuild(self, standings: Standings) -> None:
        _log.info("writing the ranks to Redis")
        self._clear()
        self._keys, self._renewed = set(), time.monotonic()
        held: list[tuple[str, Sold]] = []
        size = 0
        for key, sold in every_score(standings.ranks, self.layout):
            held.append((key, sold))
            if (size := size + len(sold)) >= AT_ONCE:
                self._apply(held, stamp="")
                held, size = [], 0
        self._apply(held, stamp="")

    def _clear(self) -> None:
        cursor = 0
        while True:
            cursor, keys = self._client.scan(cursor, f"{self.layout.prefix}*", AT_ONCE)
            with self._fenced() as transaction:
                transaction.unlink(self.layout.stamp, *(set(keys) - {self.layout.lease}))
                transaction.execute()
            if not cursor:
                return

    def _apply(self, changes: list[tuple[str, Sold]], stamp: str) -> None:
        known = self._keys.intersection(key for key, _ in changes)
        with self._fenced() as transaction:
            transaction.exists(self.layout.lease, *known)
            for key, sold in changes:
                if key not in self._keys:
                    self._keys.add(key)
                    transaction.zadd(key, {HEAD: "-inf"})
                    transaction.expire(key, _KEEP_SECONDS)
                if scores := {item: -units for item, units in sold.items() if units > 0}:
                    transaction.zadd(key, scores)
                if len(scores) < len(sold):
                    transaction.zrem(key, *(item for item, units in sold.items() if units <= 0))
            transaction.set(self.layout.stamp, stamp, ex=_KEEP_SECONDS)
            if transaction.execute()[1] <= len(known):
                raise _LostError

    def _renew(self) -> None:
        """Sets expire, so that nothing stays in Redis once no server wants it."""
        self._renewed, keys = time.monotonic(), list(self._keys)
        for start in range(0, len(keys), AT_ONCE):
            with self._fenced() as transaction:
                for key in keys[start : start + AT_ONCE]:
                    transaction.expire(key, _KEEP_SECONDS)
                if not all(transaction.execute()):
                    raise _LostError

    @contextmanager
    def _fenced(self) -> Iterator[Pipeline]:
        with self._client.pipeline() as transaction:
            self._begin(transaction)
            self._lease = secrets.token_hex(8)
            transaction.set(self.layout.lease, self._lease, ex=LEASE_SECONDS)
            yield transaction

    def _begin(self, transaction: Pipeline) -> None:
        transaction.watch(self.layout.lease)  # type: ignore[no-untyped-call]
        if transaction.get(self.layout.lease) != self._lease:
            raise _LostError
        transaction.multi()
