"""The items, shops and customers of the live build, for the console's pickers.

A store finds a row only by its whole key. So a list of keys is read when it is first needed, and
kept for as long as that build is live.
"""

import heapq
import re
import threading
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from hbase_schema.histories import HISTORIES
from hbase_schema.rows import (
    CLICKS,
    HASH_BYTES,
    ITEMS,
    NO_SHOP,
    USERS,
    entries,
    ids_in,
    row_key,
)
from hbase_schema.strategies import (
    BOUGHT_AFTER,
    EVERYONE,
    ORDERED_WITH,
    POPULAR_ITEMS,
    TRANSITIONS,
)
from tinyrec.catalog.columns import id_hash
from tinyrec.catalog.products import Key
from tinyrec.people.search import NOT_CUSTOMERS
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.generations import Generation
from tinyrec.storage.stores.store import Store, within

MOST_CUSTOMERS = 1_000_000
"""Of a build that has more, the others are found only by their whole ids."""

_TIMEOUT_SECONDS = 2
_SHOPS_AT_ONCE = 500


class BuiltIds:
    """Those of one build. Any thread may ask."""

    def __init__(self, store: Store, generation: Generation) -> None:
        self.generation = generation
        self._reader = store.open(generation)
        self._item_tables = self._filled(ITEMS, TRANSITIONS, ORDERED_WITH, BOUGHT_AFTER)
        self._people_tables = self._filled(HISTORIES, USERS)
        self._customers: bytes | None = None
        self._turn = threading.Lock()
        self._has_shops = bool(generation.summary.get("has_shops"))
        hashes, shops, numbers = array("Q"), array("I"), dict[str, int]()
        for shopid, itemid in self._listed_items():
            hashes.append(id_hash(itemid))
            shops.append(numbers.setdefault(shopid, len(numbers)))
        order = np.lexsort([shops, hashes])
        by_item, shop_of = np.asarray(hashes)[order], np.asarray(shops)[order]
        is_first = np.ones(len(order), bool)
        is_first[1:] = (by_item[1:] != by_item[:-1]) | (shop_of[1:] != shop_of[:-1])
        self._hashes, self._shop_of = by_item[is_first], shop_of[is_first]
        self._shopids = list(numbers)
        self.shops = Counter(dict(zip(numbers, np.bincount(self._shop_of).tolist(), strict=True)))
        """How many items each has. Without shops, only the most visited are counted."""

    def shops_of(self, itemids: Sequence[str]) -> list[str]:
        """The shops that have any of these items."""
        wanted = np.fromiter(map(id_hash, itemids), np.uint64)
        starts, stops = (self._hashes.searchsorted(wanted, side) for side in ("left", "right"))
        numbers = {
            n for a, b in zip(starts, stops, strict=True) for n in self._shop_of[a:b].tolist()
        }
        if numbers or self._has_shops:
            return sorted(self._shopids[number] for number in numbers)
        keys = [row_key(NO_SHOP, itemid) for itemid in itemids]
        return [NO_SHOP] if self._has_any(self._item_tables, keys) else []

    def most_visited(self, shopid: str) -> list[Key]:
        """In every shop, if none is given."""
        with suppress(StoreError), within(_TIMEOUT_SECONDS):
            for table in self._filled(POPULAR_ITEMS):
                [head] = self._reader.heads(table, [row_key(shopid) if shopid else EVERYONE])
                return [(shop, item) for shop, item, _ in entries(head)]
        return []

    def has_person(self, userid: str) -> bool:
        return self._has_any(self._people_tables, [row_key(userid)])

    def customers_from(self, start: str, limit: int) -> list[str]:
        """Those whose ids start so in any case, in order."""
        with self._turn, suppress(StoreError):
            if self._customers is None:
                self._customers = self._read_customers()
        pattern = re.compile(b"\0(%b[^\0]*)" % re.escape(start.encode()), re.IGNORECASE)
        found = (match[1] for match in pattern.finditer(self._customers or b""))
        return [userid.decode() for userid in heapq.nsmallest(limit, found)]

    def _read_customers(self) -> bytes:
        """Each id comes after a NUL. That takes a fifth of the memory that a list would."""
        joined = bytearray()
        for table in self._people_tables[:1]:
            userids = (key[HASH_BYTES:] for key in self._reader.keys(table))
            customers = (userid for userid in userids if not userid.startswith(NOT_CUSTOMERS))
            for userid in islice(customers, MOST_CUSTOMERS):
                joined += b"\0" + userid
        return bytes(joined)

    def _listed_items(self) -> Iterator[Sequence[str]]:
        """Without shops, an item's key follows from its id, so those tables need not be read."""
        for table in self._item_tables if self._has_shops else ():
            yield from map(ids_in, self._reader.keys(table))
        # An item that was never clicked beside another has no row of its own.
        for table in self._filled(POPULAR_ITEMS):
            keys = (key for key in self._reader.keys(table) if ids_in(key)[0])
            while some := list(islice(keys, _SHOPS_AT_ONCE)):
                for head in self._reader.heads(table, some):
                    yield from (entry[:2] for entry in entries(head))

    def _has_any(self, tables: list[str], keys: list[bytes]) -> bool:
        with suppress(StoreError), within(_TIMEOUT_SECONDS):
            return any(any(self._reader.heads(table, keys)) for table in tables)
        return False

    def _filled(self, *tables: str) -> list[str]:
        return [table for table in tables if self.generation.rows.get(table)]


class LiveIds:
    """Follows the live build. A store that is away must not keep an item from being picked."""

    def __init__(self, store: Store) -> None:
        self.forgotten: dict[str, int] = {}
        """By `erasure_digest`, as the store had them at the last `current`."""
        self._store = store
        self._built: BuiltIds | None = None
        self._turn = threading.Lock()

    def current(self) -> BuiltIds | None:
        with suppress(StoreError):
            with within(_TIMEOUT_SECONDS):
                generations = self._store.catalog(CLICKS)
            live, self.forgotten = generations.live, generations.forgotten
            with self._turn:
                if not (live and self._built and self._built.generation.id == live.id):
                    self._built = BuiltIds(self._store, live) if live else None
        return self._built
