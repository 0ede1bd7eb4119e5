"""The servers in one process, with no socket between them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from hbase_schema.rows import CLICKS, FORMAT
from mixer.gather import Outcome, Recall
from mixer.parameters import parse_request
from mixer.pipeline import Mixer
from mixer.source import Query
from protos.columns_pb2 import ColumnBatch
from protos.constants import MAX_BATCH
from protos.recall_pb2 import ItemQuery, StrategyQuery, UserQuery
from recall_item.service import RECALL_ITEM
from recall_user.service import RECALL_USER
from recall_user.strategies import recall_strategy
from tinyrec.catalog.catalog import Catalog
from tinyrec.ids import Item
from tinyrec.serving.batcher import Batcher
from tinyrec.serving.cache import Cache
from tinyrec.serving.recall_service import RecallLists, RecallService
from tinyrec.serving.store_reads import StoreReads
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.live_generation import LiveGeneration
from tinyrec.storage.stores.store import Store
from tinyrec_app.evaluation.rivals import Parameters

_CACHE_BYTES = 256 << 20
_TIMEOUT_SECONDS = 3600
"""A slow machine must not cost a strategy its list."""


class _OwnRecall:
    def __init__(
        self, name: str, service: RecallService[Any], live: LiveGeneration, reads: StoreReads
    ) -> None:
        self.name = name
        self._lists = RecallLists(service, live, Cache(name, _CACHE_BYTES // 8), reads)
        self._batcher = Batcher[Query, Outcome](self._call, MAX_BATCH, _TIMEOUT_SECONDS)

    def ask(self, query: Query, deadline: float) -> asyncio.Future[Outcome]:
        return self._batcher.ask(query, deadline)

    async def _call(self, queries: list[Query], _: float) -> Sequence[Outcome]:
        batch, failure = await self._lists.answer(queries, _TIMEOUT_SECONDS)
        if failure:
            raise StoreError(str(failure))
        return ColumnBatch.FromString(batch.SerializeToString()).results


async def _listed(mixer: Mixer, catalog: Catalog | None, parameters: Parameters) -> list[Item]:
    arguments: dict[str, list[bytes]] = {}
    for name, value in parameters:
        arguments.setdefault(name, []).append(value.encode())
    request = parse_request(arguments)
    # Today's stock must not filter the lists of the past.
    reply = await mixer.recommend(
        request, time.monotonic(), catalog if request.strategy.needs_catalog else None
    )
    return [Item(item.shopid, item.itemid) for item in reply.items]


@contextmanager
def replaying(
    store: Store, catalog: Catalog | None
) -> Iterator[Callable[[Parameters], Awaitable[list[Item]]]]:
    """Gives the list for a request. Enter it inside the running loop."""
    live = LiveGeneration(store, CLICKS, FORMAT).refresh()
    with closing(StoreReads("evaluation")) as reads:
        recalls: dict[type[Query], Recall] = {
            ItemQuery: _OwnRecall("recall_item", RECALL_ITEM, live, reads),
            UserQuery: _OwnRecall("recall_user", RECALL_USER, live, reads),
            StrategyQuery: _OwnRecall("strategy", recall_strategy(_CACHE_BYTES), live, reads),
        }
        yield partial(_listed, Mixer(recalls, _TIMEOUT_SECONDS), catalog)
