"""Bring the ranks from one moment to another, reading only what has changed between them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from tinyrec.ranking.lists import DEEPEST_LIST
from tinyrec.sales import ledger
from tinyrec.sales.categories import read_catalog
from tinyrec.sales.members import LOW_HALF, SHIFT, Members
from tinyrec.sales.ranks import Ranks
from tinyrec.sales.retention import Retention
from tinyrec.sales.totals import Totals
from tinyrec.sales.windows import BEFORE_ALL, LENGTHS, Moment
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.urls import Url
from tinyrec.storage.database.versions import migrate, stored_version

Seller = tuple[str, str, int]
"""Shop, item and units."""
Wanted = tuple[frozenset[str], ...]
"""An item must be in some category of each set."""

_PAST_EVERY_KEY = (1 << 63) - 1
_LISTS_KEPT = 1024

_TIMEOUT_SECONDS = 30


class BestSellers:
    """Of one moment. A list is made when it is first asked for."""

    def __init__(self, ranks: Ranks) -> None:
        self.ranks = ranks
        self._lists: dict[tuple[str, str, Wanted], list[Seller]] = {}

    def listed(self, shopid: str, period: str, wanted: Wanted) -> list[Seller]:
        """Most units first; ties go by shop and then by item, as bytes."""
        if (key := (shopid, period, wanted)) not in self._lists:
            if len(self._lists) >= _LISTS_KEPT:
                self._lists.clear()
            self._lists[key] = self._rank(*key)
        return self._lists[key]

    def wanted(self, categories: Sequence[str], beside: str) -> Wanted:
        """An unknown category holds nothing. An item that has none restricts nothing."""
        find = self.ranks.members.categories.find
        named = [frozenset(filter(None, [find(name)])) for name in categories if name]
        own = self._narrowest_of(beside) if "" in categories else None
        return (*named, own) if own else tuple(named)

    def test_of(self, wanted: Wanted) -> Callable[[str], bool]:
        return partial(self._is_in, wanted)

    def _is_in(self, wanted: Wanted, itemid: str) -> bool:
        categories = self.ranks.categories_of(itemid)
        return not any(some.isdisjoint(categories) for some in wanted)

    def _narrowest_of(self, itemid: str) -> frozenset[str]:
        lineages, every = self.ranks.members.categories.lineages, self.ranks.categories_of(itemid)
        return frozenset(every).difference(*(lineages[name][:-1] for name in every))

    def _rank(self, shopid: str, period: str, wanted: Wanted) -> list[Seller]:
        totals, first, end = self.ranks.totals, 0, _PAST_EVERY_KEY
        if shopid:
            if (shop := totals.shops.numbers.get(shopid)) is None:
                return []
            first, end = shop << SHIFT, (shop + 1) << SHIFT
        keys, sold = totals.by_shop.above_zero(first, end, list(LENGTHS).index(period))
        for some in wanted:
            is_member = np.zeros(len(totals.items.ids), bool)
            for category in some:
                is_member[self.ranks.members.items_in(category)] = True
            kept = is_member.take(keys & LOW_HALF)
            keys, sold = keys[kept], sold[kept]
        if len(sold) > DEEPEST_LIST:
            kept = sold >= np.partition(sold, -DEEPEST_LIST)[-DEEPEST_LIST]
            keys, sold = keys[kept], sold[kept]
        shops, shop_of = np.unique(keys >> SHIFT, return_inverse=True)
        shopids = [totals.shops.ids[shop] for shop in shops.tolist()]
        shop_places = np.argsort(sorted(range(len(shopids)), key=shopids.__getitem__))
        items = keys & LOW_HALF
        best = np.lexsort([totals.order.places[items], shop_places[shop_of], -sold])[:DEEPEST_LIST]
        columns = (column[best].tolist() for column in (shop_of, items, sold))
        return [(shopids[s], totals.items.ids[i], n) for s, i, n in zip(*columns, strict=True)]


@dataclass(frozen=True)
class Standings:
    ranks: Ranks
    state: ledger.LedgerState
    moment: Moment
    as_of: datetime
    best_sellers: BestSellers

    @property
    def stamp(self) -> str:
        """Standings of one ledger that have the same stamp give the same answers."""
        return f"{self.moment.minute} {self.moment.batch} {self.state.catalog}"


def advance(
    connection: sa.Connection, old: Standings | None, now: float, batch: int | None = None
) -> Standings:
    """`now` may lie either way. Sales of batches after `batch` are left out."""
    state = ledger.read_state(connection)
    moment = Moment(int(now // 60), state.batch if batch is None else batch)
    check_detail(state, now)
    if old and not _can_go_on(old, state):
        old = None
    totals, start = (old.ranks.totals, old.moment) if old else (Totals(), BEFORE_ALL)
    if old and old.state.catalog == state.catalog:
        members = old.ranks.members
    else:
        members = Members(read_catalog(connection), totals.items)
    totals = totals.moved(start, moment, ledger.read_between(connection, start, moment))
    is_same = old and totals is old.ranks.totals and members is old.ranks.members
    ranks = old.ranks if old and is_same else Ranks(totals, members)
    best_sellers = old.best_sellers if old and is_same else BestSellers(ranks)
    return Standings(ranks, state, moment, datetime.fromtimestamp(int(now), UTC), best_sellers)


def earliest_minute(state: ledger.LedgerState) -> int:
    """Before it, a month would reach into detail that has been purged."""
    return state.purged_before + LENGTHS["month"] - 1 if state.purged_before else 0


def check_detail(state: ledger.LedgerState, now: float) -> None:
    if now < 60 * earliest_minute(state):
        first = datetime.fromtimestamp(60 * earliest_minute(state), UTC)
        raise DatabaseError(f"old sales were purged, so there are no ranks before {first:%FT%RZ}")


def _can_go_on(old: Standings, state: ledger.LedgerState) -> bool:
    """Not after a restore, nor after a purge of anything that was still to be added or retired."""
    return (
        old.state.ledger == state.ledger
        and old.state.batch <= state.batch
        and old.moment.batch >= state.purged_batch
        and old.moment.minute >= earliest_minute(state)
    )


class StandingsKeeper:
    def __init__(
        self, url: Url, retain_days: int | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        self._database = Database(url, _TIMEOUT_SECONDS)
        self._retention = Retention(self._database, retain_days, clock)
        self._clock = clock

    def refresh(self, old: Standings | None) -> Standings | None:
        """Nothing, while the database has no tables."""
        with self._database.visited():
            if not stored_version(self._database):
                return None
            migrate(self._database)
            self._retention.purge_if_due()
            now = self._clock()
            with self._database.reading() as connection:
                new = advance(connection, old, now)
        if old is None or old.moment.minute != new.moment.minute:
            # Arrays that were replaced leave holes in the heap, as much again as is in use.
            pa.default_memory_pool().release_unused()
        return new

    def close(self) -> None:
        self._database.close()
