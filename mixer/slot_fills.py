"""How full each slot's lists were, and which items they had, over the last 30 days.

Each mixer process counts in memory, and adds its counts to one stored document every few seconds.
Days are numbered from 1970, in UTC.
"""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from mixer.reply import PINNED, Recommendation, Reply
from mixer.request import Request
from tinyrec.background import Outage, Poller, stopped_on_leaving
from tinyrec.ids import Item
from tinyrec.storage.database import marks
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.records import Document
from tinyrec.storage.database.urls import Url

if TYPE_CHECKING:
    from tinyrec.storage.database.connections import Database

Outcome = Literal["full", "filled", "short", "empty", "failed", "off"]
"""A `filled` list is full only thanks to the fill. `off` is also a variant that shows nothing."""
Name = str
"""`shop NUL item`. A set of these is quicker to search than one of pairs."""

DAYS_KEPT = 30
MOST_SHOWN = 10_000
"""Beyond so many items, only a sample is remembered."""
EVERY_HASH = 1 << 64

_FORMAT = 1
_PAUSE_SECONDS = 5
_LAST_SAVE_SECONDS = 2
_TIMEOUT_SECONDS = 30


class _Record(Struct, frozen=True, gc=False, array_like=True):
    pass


class _Format(_Record, frozen=True, tag="format"):
    version: int


class _Shown(_Record, frozen=True, tag="shown"):
    last_day: int
    name: Name


class _Sampled(_Record, frozen=True, tag="sampled"):
    day: int
    hashes_below: int


class _Requests(_Record, frozen=True, tag="requests"):
    day: int
    slot: str
    outcome: Outcome
    count: int


Record = _Format | _Shown | _Sampled | _Requests
SLOT_FILLS = Document[Record]("slot_fills", Record)


class FillHistory:
    """The counts of some days. Those of several processes add up, in any order.

    The sample of the shown items is those whose id has a hash below a bound. So every process
    picks the same ones, and the catalog can be sampled in the same way.
    """

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.requests = Counter[tuple[int, str, Outcome]]()
        """By day, slot and outcome."""
        self.last_shown: dict[Name, int] = {}
        self._bounds: dict[int, int] = {}
        """For each day of which some items are not remembered."""
        self.add(records)

    @property
    def records(self) -> list[Record]:
        """What changes most often is last, so that most parts of the document stay as they are."""
        return [
            _Format(_FORMAT),
            *(_Shown(day, name) for name, day in self.last_shown.items()),
            *(_Sampled(*one) for one in self._bounds.items()),
            *(_Requests(*key, count) for key, count in self.requests.items()),
        ]

    def add(self, records: Iterable[Record]) -> None:
        last_shown = self.last_shown
        for one in records:
            if isinstance(one, _Shown):
                if one.last_day > last_shown.get(one.name, 0):
                    last_shown[one.name] = one.last_day
            elif isinstance(one, _Requests):
                self.requests[one.day, one.slot, one.outcome] += one.count
            elif isinstance(one, _Sampled):
                self._lower_bound(one.day, one.hashes_below)
            elif one.version > _FORMAT:
                raise DatabaseError("the slots' counts are from a later tinyrec. Upgrade tinyrec")

    def shown_since(self, first_day: int) -> list[Item]:
        names = (name for name, day in self.last_shown.items() if day >= first_day)
        return [Item(*name.split("\0", 1)) for name in names]

    def bound_since(self, first_day: int) -> int:
        """Of the items shown since then, all with a hash below this are remembered."""
        return min((b for day, b in self._bounds.items() if day >= first_day), default=EVERY_HASH)

    def trim(self, today: int) -> None:
        """Drop old days, and those of a clock that was far ahead. Then thin the items to fit."""
        kept = range(today - DAYS_KEPT + 1, today + 2)
        self.requests = Counter({key: n for key, n in self.requests.items() if key[0] in kept})
        self._bounds = {day: bound for day, bound in self._bounds.items() if day in kept}
        shown = {name: day for name, day in self.last_shown.items() if day in kept}
        if len(shown) > MOST_SHOWN:
            bound, dropped = _thinned(shown)
            for day in {shown.pop(name) for name in dropped}:
                self._lower_bound(day, bound)
        self.last_shown = shown

    def _lower_bound(self, day: int, bound: int) -> None:
        if bound < self._bounds.get(day, EVERY_HASH):
            self._bounds[day] = bound


class _Interval:
    """What a process has counted since its last save began."""

    def __init__(self, day: int, bound: int) -> None:
        self.day, self.bound = day, bound
        self.requests = defaultdict[tuple[str, Outcome], int](int)
        self.shown = set[Name]()

    @property
    def records(self) -> Iterator[Record]:
        yield from (_Requests(self.day, *key, count) for key, count in self.requests.items())
        yield from (_Shown(self.day, name) for name in self.shown)
        if self.bound < EVERY_HASH:
            yield _Sampled(self.day, self.bound)

    def add_shown(self, items: list[Recommendation]) -> None:
        shown, bound = self.shown, self.bound
        if bound == EVERY_HASH:
            for item in items:
                shown.add(f"{item.shopid}\0{item.itemid}")
        else:
            for item in items:
                if xxh3_64_intdigest(item.itemid.encode()) < bound:
                    shown.add(f"{item.shopid}\0{item.itemid}")
        if len(shown) > MOST_SHOWN:
            self.bound, dropped = _thinned(shown)
            shown.difference_update(dropped)


class SlotFills:
    """Counts the lists that slots give to shoppers. Without any, it never opens the database."""

    def __init__(self, database: Url, clock: Callable[[], float] = time.time) -> None:
        self._url, self._clock = database, clock
        self._database: Database | None = None
        self._turn = threading.Lock()
        self._interval = _Interval(self.today, EVERY_HASH)
        self._unsaved = FillHistory()
        self._saved_today = set[Name]()
        outage = Outage(
            "cannot save the slots' counts, which wait in memory: {}",
            "saving the slots' counts again",
        )
        self.poller = Poller(self._save, (DatabaseError, OSError), outage, _PAUSE_SECONDS)

    @property
    def today(self) -> int:
        return int(self._clock() // 86_400)

    def count(self, request: Request, reply: Reply | None) -> None:
        """`reply` is None for a request that failed."""
        if not (slot := request.slot):
            return
        if reply is None:
            self.count_failure(slot)
            return
        with self._turn:
            self._interval.add_shown(reply.items)
            if not request.offset:  # "show more" must end some time, and that is no fault
                self._interval.requests[slot, _outcome(request, reply.items)] += 1

    def count_ranking(self, request: Request) -> None:
        """The page gave the items, so the slot cannot be short, and has shown none of its own."""
        if request.slot:
            outcome: Outcome = "off" if request.assignment.shows_nothing else "full"
            with self._turn:
                self._interval.requests[request.slot, outcome] += 1

    def count_failure(self, slot: str) -> None:
        """The slot must exist, or callers could fill the memory with names."""
        with self._turn:
            self._interval.requests[slot, "failed"] += 1

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Save every few seconds, and at the end."""
        try:
            with self.poller.running():
                yield
        finally:
            # In a thread, so that a silent database cannot hold up the end of the process.
            with stopped_on_leaving(lambda _: self.poller.poll(), stop_seconds=_LAST_SAVE_SECONDS):
                pass

    def _save(self) -> None:
        today, ended = self.today, self._interval
        with self._turn:
            # A new day samples afresh, so a catalog that has shrunk is counted exactly again.
            self._interval = _Interval(today, ended.bound if ended.day == today else EVERY_HASH)
        ended.shown -= self._saved_today  # which is nearly all, after a day's first minutes
        if ended.day != today:
            self._saved_today = set()
        if ended.requests or ended.shown:
            self._unsaved.add(ended.records)
        self._unsaved.trim(today)
        if self._unsaved.requests or self._unsaved.last_shown:
            stored = self._add_to_stored(self._unsaved, today)
            self._unsaved = FillHistory()
            self._saved_today = {name for name, day in stored.last_shown.items() if day >= today}
            with self._turn:
                self._interval.bound = min(self._interval.bound, stored.bound_since(today))

    def _add_to_stored(self, unsaved: FillHistory, today: int) -> FillHistory:
        from tinyrec.storage.database import documents, versions  # slow to import, and large
        from tinyrec.storage.database.connections import Database

        self._database = database = self._database or Database(
            self._url, _TIMEOUT_SECONDS, is_frugal=True
        )
        with database.visited():
            if not versions.stored_version(database):  # a slot is kept there, so there was one
                raise marks.lost_error(self._url)
            with (
                database.writing() as connection,
                documents.changing(connection, SLOT_FILLS) as records,
            ):
                stored = FillHistory(records)
                stored.add(unsaved.records)
                stored.trim(today)
                records[:] = stored.records
        return stored


def _outcome(request: Request, items: list[Recommendation]) -> Outcome:
    if len(items) < request.limit:
        return "short" if items else "off" if request.assignment.shows_nothing else "empty"
    if request.fill:
        # The fill comes after the strategy's own items, so the last item that is no pin tells.
        last = items[-1].source
        if last == PINNED:
            last = next((one.source for one in reversed(items) if one.source != PINNED), PINNED)
        for source in request.strategy.fill:
            if source.name == last and source.needs(request):
                return "filled"
    return "full"


def _thinned(names: Iterable[Name]) -> tuple[int, list[Name]]:
    """A bound that leaves at most three quarters of `MOST_SHOWN`, and the items that it drops.

    The hash is that of the catalog's column `item`.
    """
    hashes = {name: xxh3_64_intdigest(name.partition("\0")[2].encode()) for name in names}
    bound = sorted(hashes.values())[3 * MOST_SHOWN // 4]
    return bound, [name for name, own in hashes.items() if own >= bound]
