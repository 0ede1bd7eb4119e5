"""A mailing's lists, made by the serving pipeline a block of customers at a time, on every core."""

import asyncio
import gc
import time
from contextlib import closing
from functools import partial
from typing import IO, NamedTuple

from msgspec import Struct

from hbase_schema.rows import CLICKS, FORMAT
from mapreduce.budget import usable_cores
from mapreduce.workers import start_workers
from mixer.pipeline import Mixer
from mixer.sharing import ListsPerItem
from tinyrec.people.history import Person, Tracked
from tinyrec.people.stored_history import read_tracked
from tinyrec.readers.progress import Progress
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.storage.database.connections import Database
from tinyrec.storage.stores.errors import NotBuiltError
from tinyrec.storage.stores.live_generation import LiveGeneration
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.mailing.customers import Customers
from tinyrec_app.mailing.mailing import Mailing
from tinyrec_app.own_recalls import TIMEOUT_SECONDS, own_recalls

_CUSTOMERS_AT_ONCE = 128
_MOST_WORKERS = 8
_ROW_CACHE_BYTES, _LIST_CACHE_BYTES = 48 << 20, 1 << 20


class Summary(Struct):
    customers: int
    strangers: int
    """Those of them of whom nothing is known."""
    lists: int = 0
    short_lists: int = 0
    items: int = 0


class Block(NamedTuple):
    """The rows of some customers."""

    text: bytes
    lengths: list[int]
    """Of each one's list."""


class _ListMaker:
    """One for each process. Make it inside its loop."""

    def __init__(self, mailing: Mailing) -> None:
        self._mailing, self._writer = mailing, mailing.row_writer()
        self._database = Database(mailing.database_url, is_frugal=True)
        self._sharing = ListsPerItem(mailing.max_per_item)
        self._tracked: dict[Person, Tracked] = {}
        live = LiveGeneration(open_store(mailing.store_url), CLICKS, FORMAT)
        if mailing.snapshot:
            live.stay_at(mailing.snapshot)
        recalls = own_recalls(live, _ROW_CACHE_BYTES, _LIST_CACHE_BYTES)
        self._mixer = Mixer(recalls, TIMEOUT_SECONDS, mailing.sales, self)

    async def read(self, person: Person, deadline: float) -> Tracked:
        """For the mixer: what the database has said of a customer of the present block."""
        return self._tracked[person]

    async def block(self, userids: list[str]) -> Block:
        """A server would answer without a part that fails. A mailing cannot be taken back."""
        requests = list(map(self._mailing.request_for, userids))
        if people := [request.who for request in requests if request.needs_person]:
            with self._database.reading() as connection:
                self._tracked = dict(zip(people, read_tracked(connection, people), strict=True))
        replies = await self._mixer.recommend_all(
            requests, time.monotonic(), self._mailing.catalog, self._sharing
        )
        rows, lengths = [], []
        for userid, reply in zip(userids, replies, strict=True):
            if isinstance(reply, ServiceError):
                raise reply
            if reply.degraded:  # here, only for want of a build
                raise ServiceError(Code.NOT_BUILT, str(NotBuiltError(CLICKS)))
            rows.append(self._writer.rows(userid, reply))
            lengths.append(len(reply.items))
        return Block("".join(rows).encode(), lengths)

    def close(self) -> None:
        self._database.close()


class _Process:
    """A process's loop and maker, made at its first block. Workers inherit it at the fork."""

    def __init__(self, mailing: Mailing) -> None:
        self._mailing, self._loop = mailing, asyncio.new_event_loop()
        self._maker: _ListMaker | None = None

    def block(self, userids: list[str]) -> Block:
        async def make() -> Block:
            self._maker = self._maker or _ListMaker(self._mailing)
            return await self._maker.block(userids)

        return self._loop.run_until_complete(make())

    def close(self) -> None:
        self._loop.close()
        if self._maker:
            self._maker.close()


_process: _Process


def _block(userids: list[str]) -> Block:
    return _process.block(userids)


def write_lists(
    mailing: Mailing, customers: Customers, file: IO[bytes], progress: Progress
) -> Summary:
    """In order. With a cap on each item, every list depends on those before, so one core works."""
    global _process
    _process, summary = _Process(mailing), Summary(len(customers), customers.strangers)
    blocks = (partial(_block, userids) for userids in customers.in_blocks(_CUSTOMERS_AT_ONCE))
    workers = min(usable_cores(), _MOST_WORKERS, summary.customers // _CUSTOMERS_AT_ONCE + 1)
    header = mailing.row_writer().header()
    gc.freeze()
    gc.set_threshold(200_000)  # a block makes many objects, and few cycles
    with closing(_process), start_workers(1 if mailing.max_per_item else workers) as pool:
        progress.begin("Making the lists", summary.customers)
        for text, lengths in pool.stream(blocks):
            file.write(header + text)  # so that a slot that fails leaves no header either
            header = b""
            summary.lists += sum(map(bool, lengths))
            summary.short_lists += sum(0 < length < mailing.longest for length in lengths)
            summary.items += sum(lengths)
            progress.advance(len(lengths))
    file.flush()
    return summary
