"""Stored rows of transitions, as the arrays that the session score takes."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from itertools import count, repeat
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from hbase_schema.rows import SEPARATOR, entries, row_key
from hbase_schema.strategies import (
    END,
    HEADER,
    LATELY,
    POPULAR_ITEMS,
    SHARES_BYTES,
    TRANSITIONS,
    WHOLE_SHARE,
)
from ranking.candidates import Transitions
from ranking.sorting import Ints
from serving.cache import ENTRY_OVERHEAD
from stores.live import Snapshot

_NO_ROW = HEADER.pack(0, 0)


class _Lately(NamedTuple):
    generation: str
    places: dict[bytes, int]
    visitors: Ints
    """By an item's place. Place 0 is for the items that have none."""

    @classmethod
    def read(cls, snapshot: Snapshot) -> "_Lately":
        places: dict[bytes, int] = defaultdict(count(1).__next__)
        rows = [
            {places[f"{shop}{SEPARATOR}{item}".encode()]: n for shop, item, n in entries(row)}
            for row in snapshot.reader.heads(POPULAR_ITEMS, LATELY)
        ]
        visitors = [[row.get(place, 0) for place in range(len(places) + 1)] for row in rows]
        return cls(snapshot.generation.id, places, np.array(visitors))


class RowCache:
    """Visits differ, but their items come again and again. Safe to share among threads."""

    def __init__(self, max_bytes: int) -> None:
        self._rows = LRUCache[tuple[str, bytes], bytes](max_bytes, _size)
        self._lock = threading.Lock()
        self._lately: _Lately | None = None

    def rows(self, snapshot: Snapshot, ids: Sequence[bytes]) -> list[bytes]:
        generation = snapshot.generation.id
        with self._lock:
            found = {item: self._rows.get((generation, item), b"") for item in set(ids)}
        if missing := [item for item, row in found.items() if not row]:
            read = snapshot.reader.heads(TRANSITIONS, [row_key(item.decode()) for item in missing])
            with self._lock:
                for item, row in zip(missing, read, strict=True):
                    found[item] = row or _NO_ROW
                    if _size(found[item]) <= self._rows.maxsize:
                        self._rows[generation, item] = found[item]
        return [found[item] for item in ids]

    def visitors_lately(self, snapshot: Snapshot, ids: Sequence[bytes]) -> Ints:
        lately = self._lately
        if not lately or lately.generation != snapshot.generation.id:
            lately = self._lately = _Lately.read(snapshot)
        places = np.fromiter(map(lately.places.get, ids, repeat(0)), np.int64, len(ids))
        return lately.visitors.take(places, axis=1)


class Numbered:
    """One batch's view of a generation, in which items are numbered as they turn up."""

    def __init__(self, snapshot: Snapshot, cache: RowCache) -> None:
        self._snapshot = snapshot
        self._cache = cache
        self._numbers: defaultdict[bytes, int] = defaultdict(count().__next__)

    def numbers(self, ids: Sequence[bytes]) -> Ints:
        return np.fromiter(map(self._numbers.__getitem__, ids), np.int64, len(ids))

    def ids(self) -> list[bytes]:
        """By number."""
        return list(self._numbers)

    def transitions(self, items: Ints, most: int) -> Transitions:
        names = self.ids()
        evidences, lengths, packed = [], [], []
        ids: list[bytes] = []
        for row in self._cache.rows(self._snapshot, [names[item] for item in items.tolist()]):
            evidence, stored = HEADER.unpack_from(row)
            length = min(stored, most)
            evidences.append(evidence)
            lengths.append(length)
            packed.append(row[HEADER.size : HEADER.size + SHARES_BYTES * length])
            ids += row[HEADER.size + SHARES_BYTES * stored :].split(END, length)
            ids.pop()
        shares = np.frombuffer(b"".join(packed), "<u2").reshape(-1, 3).T / WHOLE_SHARE
        return Transitions(np.array(evidences), np.array(lengths, int), self.numbers(ids), shares)


def _size(row: bytes) -> int:
    return len(row) + ENTRY_OVERHEAD
