"""A generation's model in memory, and the rows of links that have been read for it."""

import threading
from collections.abc import Iterable
from contextvars import Context
from functools import cached_property
from itertools import count, repeat

import numpy as np

from hbase_schema.learned import PAGE_BYTES, page_key
from hbase_schema.rows import SEPARATOR, row_key
from hbase_schema.strategies import LEARNED
from tinyrec.ranking.lists import DEEPEST_LIST
from tinyrec.ranking.model import Model
from tinyrec.ranking.pools import FetchLinks
from tinyrec.ranking.sorting import Ints, Mask, best_in_groups
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.live_generation import Snapshot
from tinyrec.storage.stores.store import GenerationReader

_PAGES_AT_ONCE = 8
_BYTES_FOR_A_ROW = 150
"""Python's own cost for it and its bookkeeping."""


class OpenModel:
    """Safe to share among threads."""

    def __init__(self, model: Model, reader: GenerationReader, row_cache_bytes: int) -> None:
        self.model = model
        self.is_new: Mask = np.isin(np.arange(len(model.ids)), model.new)
        self._numbers = dict(zip(model.ids, count()))
        shops = [name.partition(SEPARATOR)[0] for name in model.ids]
        self._shops = {shop: number for number, shop in enumerate(dict.fromkeys(shops))}
        self._shop_of = np.fromiter(map(self._shops.get, shops), np.int32)
        self._reader, self._most_bytes = reader, row_cache_bytes
        self._rows, self._bytes = dict[int, bytes](), 0

    def numbers(self, ids: Iterable[str]) -> Ints:
        """-1 for an item that it does not know."""
        return np.fromiter(map(self._numbers.get, ids, repeat(-1)), np.intp)

    def read_links(self, items: set[int]) -> FetchLinks:
        """What it returns has these items' rows, even if the cache has no room for them.

        All rows are forgotten at once: to keep the last used would cost more than it saves.
        """
        rows = self._rows
        if lacking := [item for item in items if item not in rows]:
            found = self._reader.heads(LEARNED, [row_key(self.model.ids[n]) for n in lacking])
            rows.update(zip(lacking, found, strict=True))
            self._bytes += sum(map(len, found)) + _BYTES_FOR_A_ROW * len(found)
            if self._bytes > self._most_bytes:
                self._rows, self._bytes = {}, 0
        return lambda some: [rows[item] for item in some]

    def popular_in(self, shopid: str) -> Ints:
        """An empty shop stands for all."""
        if not shopid or (len(self._shops) == 1 and shopid in self._shops):
            return self.model.items.popular
        return self._popular_by_shop.get(shopid, self.model.new[:0])

    def are_in(self, shopid: str, items: Ints) -> Mask:
        if not shopid:
            return np.ones(len(items), bool)
        are: Mask = self._shop_of[items] == self._shops.get(shopid, -1)
        return are

    @cached_property
    def _popular_by_shop(self) -> dict[str, Ints]:
        pull = self.model.items.pull
        chosen = np.flatnonzero(pull > 1)
        best = chosen[best_in_groups(self._shop_of[chosen], pull[chosen], DEEPEST_LIST)]
        bounds = self._shop_of[best].searchsorted(np.arange(1, len(self._shops)))
        return dict(zip(self._shops, np.split(best, bounds), strict=True))


class Models:
    """Those of the last two generations, since one is opened while the other still serves."""

    def __init__(self, row_cache_bytes: int) -> None:
        self._row_cache_bytes = row_cache_bytes
        self._open: dict[str, OpenModel | None] = {}
        self._lock = threading.Lock()

    def of(self, snapshot: Snapshot) -> OpenModel | None:
        """Nothing, if the build had no event to learn from."""
        name = snapshot.generation.id
        if name not in (known := self._open):
            with self._lock:
                if name not in (known := self._open):
                    # A model may take longer to read than the caller's deadline allows.
                    opened = Context().run(self._read, snapshot)
                    known = self._open = dict(list(known.items())[-1:]) | {name: opened}
        return known[name]

    def _read(self, snapshot: Snapshot) -> OpenModel | None:
        if not snapshot.generation.rows.get(LEARNED):
            return None
        pages: list[bytes] = []
        while not pages or len(pages[-1]) == PAGE_BYTES:
            keys = [page_key(len(pages) + n) for n in range(_PAGES_AT_ONCE)]
            pages += snapshot.reader.heads(LEARNED, keys)
        if not pages[0]:
            return None
        try:
            model = Model.unpack(b"".join(pages))
        except ValueError as error:  # a later version, or a signal that this release lacks
            message = f"a later tinyrec built the model of {snapshot.generation.id} ({error})"
            raise StoreError(f"{message}; upgrade") from None
        return OpenModel(model, snapshot.reader, self._row_cache_bytes)
