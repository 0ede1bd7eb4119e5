"""Rank a user's contacts: by rounded score and then by id, both highest first."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing
from itertools import count
from operator import itemgetter

from contact_rank.matching import match_contacts
from contact_rank.pages import Pages
from contact_rank.query import Query
from contact_rank.replies import Form
from hbase_schema.contacts import CONTACT, PAGE_BYTES
from stores.live import Snapshot

_PAGES_AT_ONCE = 4
_PAGES_CACHED = 16
"""A longer list would push every other out of the cache."""
_LONGER_LISTS_AT_ONCE = 2

_score = itemgetter(0)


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
