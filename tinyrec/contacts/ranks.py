"""A user's contacts, read from the live generation and ranked by rounded score and then by id."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AsyncExitStack, aclosing
from functools import partial
from itertools import count
from operator import itemgetter
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

from hbase_schema.contacts import CONTACT, PAGE_BYTES, PAGES, page_key
from tinyrec.contacts.scores import Match, Query, match_contacts
from tinyrec.serving.batcher import Batcher
from tinyrec.serving.cache import Cache
from tinyrec.serving.store_reads import StoreReads, in_time, snapshot_of
from tinyrec.storage.stores.live_generation import LiveGeneration, Snapshot

_KEYS_AT_ONCE = 128
_CROWD = 64
_TIMEOUT_SECONDS = 0.05

_PAGES_AT_ONCE = 4
_PAGES_CACHED = 16
"""A longer list would push every other out of the cache."""
_LONGER_LISTS_AT_ONCE = 2

_score = itemgetter(0)


class Pages:
    def __init__(
        self, live: LiveGeneration, cache: Cache, reads: StoreReads, deadline_seconds: float
    ) -> None:
        self._live = live
        self._cache = cache
        self._reads = reads
        self._seconds = deadline_seconds
        self._batcher = Batcher(self._load_firsts, _KEYS_AT_ONCE, _TIMEOUT_SECONDS, _CROWD)

    def snapshot(self) -> Snapshot:
        return snapshot_of(self._live)

    async def first(self, snapshot: Snapshot, user: int) -> bytes:
        """Nothing, for a user with no contacts. Requests that miss the cache share one read."""
        key = page_key(user, 0)
        if held := self._cache.held(snapshot.generation.id, [key]):
            return held[key]
        return await self._batcher.ask((snapshot, key), time.monotonic() + self._seconds)

    async def later(
        self, snapshot: Snapshot, user: int, numbers: range, cached: bool
    ) -> list[bytes]:
        """Each call has a whole deadline, so a list of any length can be read."""
        keys, deadline = [page_key(user, n) for n in numbers], time.monotonic() + self._seconds
        if not cached:
            found = await in_time(self._start(snapshot, deadline, keys), self._seconds)
        elif len(found := self._cache.held(snapshot.generation.id, keys)) < len(keys):
            found = await self._load(snapshot, keys, deadline)
        return [found[key] for key in keys]

    async def _load_firsts(
        self, asked: list[tuple[Snapshot, bytes]], deadline: float
    ) -> Sequence[bytes]:
        found = {}
        for name, snapshot in {snapshot.generation.id: snapshot for snapshot, _ in asked}.items():
            keys = [key for own, key in asked if own.generation.id == name]
            found[name] = await self._load(snapshot, keys, deadline)
        return [found[snapshot.generation.id][key] for snapshot, key in asked]

    async def _load(
        self, snapshot: Snapshot, keys: list[bytes], deadline: float
    ) -> dict[bytes, bytes]:
        start = partial(self._start, snapshot, deadline)
        loading = self._cache.load(snapshot.generation.id, keys, start)
        return await in_time(loading, deadline - time.monotonic())

    def _start(
        self, snapshot: Snapshot, deadline: float, keys: list[bytes]
    ) -> asyncio.Future[dict[bytes, bytes]]:
        def read(some: list[bytes]) -> dict[bytes, bytes]:
            return dict(zip(some, snapshot.reader.heads(PAGES, some), strict=True))

        return self._reads.start(read, deadline, keys)


class Contact(Struct, frozen=True, gc=False):
    user_id: str
    screen_name: str
    description: str
    tweet: Annotated[str, Meta(description="The latest between the two, of the type asked for.")]
    score: Annotated[float, Meta(description="The product of the next three, to five places.")]
    interaction_score: Annotated[float, Meta(description="log(1 + 2 replies + retweets)")]
    hashtag_score: Annotated[float, Meta(description="1 + log(max(same_tag_count - 9, 1))")]
    keywords_score: Annotated[float, Meta(description="1 + log(1 + both kinds of matches)")]
    replies: int
    retweets: int
    same_tag_count: Annotated[int, Meta(description="Both users' uses of their shared hashtags.")]
    phrase_matches: int
    hashtag_matches: int


class Contacts(Struct, frozen=True):
    contacts: list[Contact]


class Form(NamedTuple):
    write: Callable[[Match], bytes]
    separator: bytes


def _line(match: Match) -> bytes:
    return b"\t".join(match[1])


def _object(match: Match) -> bytes:
    _, shown, score, phrases, hashtags = match
    user_id, screen_name, description, tweet = map(bytes.decode, shown)
    contact = Contact(user_id, screen_name, description, tweet, *score, phrases, hashtags)
    return msgspec.json.encode(contact)


LINES, OBJECTS = Form(_line, b"\n"), Form(_object, b",")


class ContactRanks:
    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self._turns = asyncio.Semaphore(_LONGER_LISTS_AT_ONCE)

    async def rank(self, query: Query, form: Form) -> bytes | None:
        """The contacts, written and joined. None if the user has no contact of either kind."""
        snapshot = self._pages.snapshot()
        page = await self._pages.first(snapshot, query.user)
        if len(page) == PAGE_BYTES:
            return await self._rank_many(snapshot, page, query, form)
        if not page:
            return None
        # Pages are in the order of ids already, and the sort is stable.
        ranked = sorted(match_contacts(page, query), key=_score, reverse=True)
        return form.separator.join(map(form.write, ranked))

    async def _rank_many(self, snapshot: Snapshot, first: bytes, query: Query, form: Form) -> bytes:
        """A page at a time, with other requests served in between. Only the scores are sorted."""
        by_score: defaultdict[float, list[bytes]] = defaultdict(list)
        begun = [first]

        def add(contacts: bytes) -> None:
            written = defaultdict(list)
            for match in match_contacts(contacts, query):
                written[_score(match)].append(form.write(match))
            for score, some in written.items():
                by_score[score].append(form.separator.join(some))

        async with aclosing(self._later_pages(snapshot, query.user)) as pages:
            async for page in pages:
                if (last := page.rfind(CONTACT)) < 0:
                    begun.append(page)
                    continue
                add(b"".join([*begun, page[:last]]))
                begun = [page[last:]]
                await asyncio.sleep(0)
        add(b"".join(begun))
        in_order = sorted(by_score, reverse=True)
        return form.separator.join([some for score in in_order for some in by_score[score]])

    async def _later_pages(self, snapshot: Snapshot, user: int) -> AsyncGenerator[bytes, None]:
        async with AsyncExitStack() as turn:
            for first in count(1, _PAGES_AT_ONCE):
                if first == _PAGES_CACHED + 1:  # each such reply takes much memory
                    await turn.enter_async_context(self._turns)
                numbers = range(first, first + _PAGES_AT_ONCE)
                for page in await self._pages.later(snapshot, user, numbers, first < _PAGES_CACHED):
                    yield page
                    if len(page) < PAGE_BYTES:
                        return
