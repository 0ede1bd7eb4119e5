"""A server's use of Redis. It gives an answer only if its own memory would give the same."""

import asyncio
from collections.abc import Callable
from itertools import chain, count
from typing import TYPE_CHECKING, Any

import redis

from tinyrec.background import Outage, Poller
from tinyrec.sales.redis_keys import RedisKeys
from tinyrec.sales.replies import Place, RankedItem
from tinyrec.serving.batcher import Batcher
from tinyrec.storage.redis_clients import connect, connect_async

if TYPE_CHECKING:
    from tinyrec.sales.redis_writer import SortedSetWriter
    from tinyrec.sales.standings import Standings

_READ_SECONDS = 0.25
_MOST_READS = 64
_Read = tuple[str, str | int, int]
"""A set's key, then the first and last rank wanted, or else an item and 0."""

_READ = """
local found = {redis.call('GET', KEYS[1])}
for i = 2, #KEYS do
  local key, first, last = KEYS[i], ARGV[2 * i - 3], ARGV[2 * i - 2]
  if not redis.call('ZSCORE', key, '') then
    found[i] = false
  elseif last == '0' then
    found[i] = redis.call('ZRANK', key, first)
  else
    found[i] = {redis.call('ZCARD', key), redis.call('ZRANGE', key, first, last, 'WITHSCORES')}
  end
end
return found
"""


class _RedisAwayError(Exception):
    pass


class Mirror:
    """Its publisher runs in one background thread, and the rest on the event loop."""

    def __init__(self, url: str, pinned: float | None) -> None:
        self._pinned = pinned
        self._client = connect(url)
        self._reader = connect_async(url, _READ_SECONDS)
        self._script = self._reader.register_script(_READ)
        self._batcher = Batcher(self._read_all, _MOST_READS, _READ_SECONDS)
        self._writer: SortedSetWriter | None = None
        self._outage = Outage("answering without Redis: {}", "answering from Redis again")
        """Requests leave Redis alone until the background thread has reached it again."""

    def publisher_of(self, newest: Callable[[], "Standings | None"]) -> Poller:
        """Keeps the sorted sets equal to the newest standings."""
        return Poller(lambda: self._publish(newest()), (_RedisAwayError,), self._outage, 1)

    def _publish(self, standings: "Standings | None") -> None:
        if not standings:
            return
        from tinyrec.sales.redis_writer import SortedSetWriter

        layout = self._layout(standings)
        if self._writer is None or self._writer.layout.prefix != layout.prefix:
            self._writer = SortedSetWriter(self._client, layout)
        try:
            self._writer.publish(standings)
        except redis.RedisError as error:
            raise _RedisAwayError(_cause_of(error)) from None

    async def close(self) -> None:
        if self._writer and not self._outage.cause:
            self._writer.resign()
        self._client.close()
        await self._reader.aclose()

    async def top(self, standings: "Standings", shopid: str, limit: int) -> list[RankedItem] | None:
        found = await self._read(standings, [(self._layout(standings).shop(shopid), 1, limit)])
        return _entries(found[0][1], 0) if found else None

    async def page(
        self, standings: "Standings", category: str, offset: int, limit: int
    ) -> tuple[list[RankedItem], int] | None:
        key = self._layout(standings).category(category)
        found = await self._read(standings, [(key, offset + 1, offset + limit)])
        return (_entries(found[0][1], offset), found[0][0] - 1) if found else None

    async def places(self, standings: "Standings", itemid: str) -> list[Place] | None:
        categories, layout = standings.ranks.categories_of(itemid), self._layout(standings)
        found = await self._read(standings, [(layout.category(c), itemid, 0) for c in categories])
        labels = map(standings.ranks.members.categories.labels.__getitem__, categories)
        return list(map(Place, categories, found, labels)) if found else None

    def _layout(self, standings: "Standings") -> RedisKeys:
        return RedisKeys(standings.state.ledger, self._pinned)

    async def _read(self, standings: "Standings", reads: list[_Read]) -> list[Any] | None:
        if self._outage.cause or not reads:
            return None
        stamp, found = await self._batcher.ask((self._layout(standings).stamp, reads), 0)
        return found if stamp == standings.stamp and all(found) else None

    async def _read_all(
        self, requests: list[tuple[str, list[_Read]]], _: float
    ) -> list[tuple[str, list[Any]]]:
        stamp_key = requests[0][0]
        reads = list(chain.from_iterable(reads for _, reads in requests))
        keys, rest = [read[0] for read in reads], [part for read in reads for part in read[1:]]
        try:
            async with asyncio.timeout(_READ_SECONDS):
                found = iter(await self._script([stamp_key, *keys], rest))
        except (redis.RedisError, TimeoutError) as error:
            self._outage.failed(_cause_of(error))
            return [("", [])] * len(requests)
        stamp = next(found)
        return [
            (stamp if key == stamp_key else "", [next(found) for _ in reads])
            for key, reads in requests
        ]


def _cause_of(error: Exception) -> str:
    """A failed transaction's message quotes its command, which is left out."""
    return str(error).rpartition("caused error: ")[2] or "it is too slow"


def _entries(members_and_scores: list[str], offset: int) -> list[RankedItem]:
    sold = [-int(float(score)) for score in members_and_scores[1::2]]
    return list(map(RankedItem, count(offset + 1), members_and_scores[::2], sold))
