"""`session`: rank what may be clicked next, for a batch of visits at once."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count, islice, repeat

import msgspec
import numpy as np

from hbase_schema.histories import unpack_history
from hbase_schema.rows import SEPARATOR, entries, row_key
from hbase_schema.strategies import (
    END,
    HEADER,
    LATELY,
    PLAIN_WEIGHT,
    POPULAR_ITEMS,
    SHARES_BYTES,
    TRANSITIONS,
)
from protos.recall_pb2 import Reason, Recalled
from tinyrec.people.built_history import read_histories
from tinyrec.ranking.candidates import Candidates, Transitions, Visits, find_candidates
from tinyrec.ranking.lists import VISIT_CLICKS
from tinyrec.ranking.session import STARTING_WEIGHTS, rank, signals_of
from tinyrec.ranking.sorting import Ints
from tinyrec.ranking.transition_cache import TransitionCache, TransitionRows, grown
from tinyrec.serving.recall_service import fees_among_clicks
from tinyrec.storage.stores.live_generation import Snapshot

_NO_ROW = HEADER.pack(0, 0)
_BYTES_FOR_AN_ID = 140
"""Python's own cost for it, its number and their bookkeeping."""

Lately = list[dict[bytes, int]]
"""Each of the rows `LATELY`, as visitors by id."""

_Click = tuple[bytes, float]
"""An item's id, and the event's weight."""

_FAR_BELOW = 50
"""Taken from a fee's score, so that it takes no place and no share of the chances."""

_LARGEST_BATCH = 32
"""Arrays for this many visits stay in the processor's cache."""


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
        fees = fees_among_clicks(snapshot.generation)
        self.fees = self.numbers([SEPARATOR.join(fee).encode() for fee in fees])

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


class Visit(msgspec.Struct, frozen=True, array_like=True, tag=0):
    recent: list[_Click]
    """Oldest first."""
    userid: str
    item: bytes
    limit: int
    explain: bool


class Session:
    """Safe to share among threads."""

    def __init__(self, row_cache_bytes: int) -> None:
        self._max_bytes = row_cache_bytes
        self._known: KnownItems | None = None

    def find(self, snapshot: Snapshot, asked: Sequence[Visit]) -> list[Recalled]:
        found = [Recalled() for _ in asked]
        every = zip(asked, _clicks_of(snapshot, asked), found, strict=True)
        filled = [one for one in every if one[1]]
        for first in range(0, len(filled), _LARGEST_BATCH):
            self._rank(snapshot, *zip(*filled[first : first + _LARGEST_BATCH], strict=True))
        return found

    def _known_of(self, snapshot: Snapshot) -> KnownItems:
        """All is forgotten at once: to keep the items last used would cost more than it saves."""
        known = self._known
        if not known or known.snapshot is not snapshot:
            known = self._known = KnownItems(snapshot)
        elif known.nbytes > self._max_bytes:
            known = self._known = known.emptied()
        return known

    def _rank(
        self,
        snapshot: Snapshot,
        asked: Sequence[Visit],
        clicks: Sequence[list[_Click]],
        found: Sequence[Recalled],
    ) -> None:
        known = self._known_of(snapshot)
        ids, weights = zip(*chain.from_iterable(clicks), strict=True)
        visit = np.arange(len(asked)).repeat(list(map(len, clicks)))
        visits = Visits(visit, known.numbers(ids), np.array(weights))
        candidates = find_candidates(visits, known.transitions)

        names, lately = known.ids, known.visitors_lately(candidates.item)
        learned = snapshot.generation.summary["session"]
        scores = signals_of(candidates, lately).scores(
            learned["weights"] if learned else STARTING_WEIGHTS
        )
        is_fee = (candidates.item[:, None] == known.fees).any(1)
        scores[is_fee] -= _FAR_BELOW
        best, chances = rank(candidates, scores, np.array([one.limit for one in asked]))
        best, chances = best[~is_fee[best]], chances[~is_fee[best]]

        adds = [recalled.items.add for recalled in found]
        columns = candidates.visit.take(best), candidates.item.take(best), chances.round(6)
        for number, item, chance in zip(*(column.tolist() for column in columns), strict=True):
            entry = adds[number]()
            entry.shopid, entry.itemid = names[item].decode().split(SEPARATOR)
            entry.score = chance
        for number, recalled in enumerate(found):
            if asked[number].explain:
                recalled.made_from = len(clicks[number])
                own = best[candidates.visit[best] == number].tolist()
                for entry, candidate in zip(recalled.items, own, strict=True):
                    entry.reason.CopyFrom(_reason(candidates, candidate, names))


def _clicks_of(snapshot: Snapshot, asked: Sequence[Visit]) -> list[list[_Click]]:
    """Newest first."""
    users = [one.userid for one in asked if one.userid]
    rows = (
        dict(zip(users, read_histories(snapshot.generation, snapshot.reader, users), strict=True))
        if users
        else {}
    )
    visits = []
    for one in asked:
        clicks = one.recent[::-1] or [
            (f"{action.shopid}{SEPARATOR}{action.itemid}".encode(), action.weight / PLAIN_WEIGHT)
            for action in unpack_history(rows.get(one.userid, b""))[:VISIT_CLICKS]
            if action.weight
        ]
        if one.item and not (clicks and clicks[0][0] == one.item):
            clicks.insert(0, (one.item, 1.0))
        visits.append(clicks[:VISIT_CLICKS])
    return visits


def _reason(candidates: Candidates, candidate: int, names: list[bytes]) -> Reason:
    """The candidate's strongest link, and a direct one if it has any."""
    if candidate < len(candidates.seen.item):
        return Reason(kind=Reason.IN_VISIT)
    links = candidates.near if candidate in candidates.near.target else candidates.far
    link = np.argmax(links.strength * (links.target == candidate))
    kind = Reason.ONE_STEP_ON
    if links is candidates.near:
        coming_next, later, earlier = candidates.shares[:, link]
        kind = Reason.CLICKED_AFTER if coming_next + later >= earlier else Reason.CLICKED_BEFORE
        kind = Reason.TOGETHER if not coming_next and later == earlier else kind
    shopid, itemid = names[candidates.item[links.source[link]]].decode().split(SEPARATOR)
    return Reason(kind=kind, shopid=shopid, itemid=itemid)
