"""What `session` remembers of a generation. Visits differ, but their items come again and again."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from itertools import count, islice, repeat

import numpy as np

from hbase_schema.rows import SEPARATOR, entries, row_key
from hbase_schema.strategies import END, HEADER, LATELY, POPULAR_ITEMS, SHARES_BYTES, TRANSITIONS
from tinyrec.ranking.candidates import Transitions
from tinyrec.ranking.sorting import Ints
from tinyrec.ranking.transition_cache import TransitionCache, TransitionRows, grown
from tinyrec.storage.stores.live_generation import Snapshot

_NO_ROW = HEADER.pack(0, 0)
_BYTES_FOR_AN_ID = 140
"""Python's own cost for it, its number and their bookkeeping."""

Lately = list[dict[bytes, int]]
"""Each of the rows `LATELY`, as visitors by id."""


class KnownItems:
    """Items are numbered as they turn up, and rows kept once read. Safe to share among threads."""

    def __init__(self, snapshot: Snapshot, lately: Lately | None = None) -> None:
        self.snapshot = snapshot
        self.ids: list[bytes] = []
        """By number."""
        self._lately = _read_lately(snapshot) if lately is None else lately
        self._numbers: defaultdict[bytes, int] = defaultdict(count().__next__)
        self._visitors: Ints = np.zeros((0, len(LATELY)), np.int32)
        self._shelf = TransitionCache()
        self._id_bytes = 0
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return self._shelf.nbytes + self._id_bytes

    def emptied(self) -> "KnownItems":
        return KnownItems(self.snapshot, self._lately)

    def numbers(self, ids: Sequence[bytes]) -> Ints:
        with self._lock:
            numbers = np.fromiter(map(self._numbers.__getitem__, ids), np.int32, len(ids))
            if more := len(self._numbers) - len(self.ids):
                self._take_in(list(islice(reversed(self._numbers), more))[::-1])
        return numbers

    def visitors_lately(self, items: Ints) -> Ints:
        return self._visitors.take(items, 0).T

    def transitions(self, items: Ints, most: int) -> Transitions:
        if len(lacking := self._shelf.lacking(items)):
            rows = self._read(lacking)
            with self._lock:
                self._shelf.add(rows)
        with self._lock:
            return self._shelf.fetch(items, most)

    def _take_in(self, new: list[bytes]) -> None:
        first, stop = len(self.ids), len(self.ids) + len(new)
        self.ids += new
        self._id_bytes += sum(map(len, new)) + _BYTES_FOR_AN_ID * len(new)
        self._shelf.make_room(stop)
        self._visitors = grown(self._visitors, stop)
        for column, visitors in enumerate(self._lately):
            self._visitors[first:stop, column] = list(map(visitors.get, new, repeat(0)))

    def _read(self, items: Ints) -> TransitionRows:
        keys = [row_key(self.ids[item].decode()) for item in items.tolist()]
        rows = [row or _NO_ROW for row in self.snapshot.reader.heads(TRANSITIONS, keys)]
        evidence, length = zip(*map(HEADER.unpack_from, rows), strict=True)
        cuts = [(row, HEADER.size + SHARES_BYTES * n) for row, n in zip(rows, length, strict=True)]
        shares = np.frombuffer(b"".join([row[HEADER.size : cut] for row, cut in cuts]), "<u2")
        others = self.numbers(b"".join([row[cut:] for row, cut in cuts]).split(END)[:-1])
        return TransitionRows(
            items, np.array(evidence), np.array(length), others, shares.reshape(-1, 3)
        )


def _read_lately(snapshot: Snapshot) -> Lately:
    return [
        {f"{shop}{SEPARATOR}{item}".encode(): visitors for shop, item, visitors in entries(row)}
        for row in snapshot.reader.heads(POPULAR_ITEMS, LATELY)
    ]
