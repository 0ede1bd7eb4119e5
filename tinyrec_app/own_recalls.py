"""The recall services inside this process, for commands that need a mixer and no server."""

import asyncio
from collections.abc import Sequence
from typing import Any

from mixer.gather import Outcome, Recall
from mixer.source import Query
from protos.columns_pb2 import ColumnBatch
from protos.constants import MAX_BATCH
from protos.recall_pb2 import ItemQuery, StrategyQuery, UserQuery
from recall_item.service import RECALL_ITEM
from recall_user.service import RECALL_USER
from recall_user.strategies import recall_strategy
from tinyrec.serving.batcher import Batcher
from tinyrec.serving.cache import Cache, Loading
from tinyrec.serving.errors import ServiceError
from tinyrec.serving.recall_service import RecallLists, RecallService
from tinyrec.serving.store_reads import Read
from tinyrec.storage.stores.live_generation import LiveGeneration

TIMEOUT_SECONDS = 3600
"""A slow machine must not cost anyone their list."""


def own_recalls(
    live: LiveGeneration, row_cache_bytes: int, list_cache_bytes: int
) -> dict[type[Query], Recall]:
    """Call it inside the running loop. A store that fails raises StoreError from any request."""
    services: dict[type[Query], tuple[str, RecallService[Any]]] = {
        ItemQuery: ("recall_item", RECALL_ITEM),
        UserQuery: ("recall_user", RECALL_USER),
        StrategyQuery: ("recall_strategy", recall_strategy(row_cache_bytes)),
    }
    return {
        kind: _OwnRecall(name, RecallLists(service, live, Cache(name, list_cache_bytes), _read_now))
        for kind, (name, service) in services.items()
    }


def _read_now(read: Read, _: float, keys: list[bytes]) -> Loading:
    """Nothing else could run meanwhile, so a thread would only slow it."""
    loading = asyncio.get_running_loop().create_future()
    loading.set_result(read(keys))
    return loading


class _OwnRecall:
    def __init__(self, name: str, lists: RecallLists[Any]) -> None:
        self.name = name
        self._lists = lists
        self._batcher = Batcher[Query, Outcome](self._call, MAX_BATCH, TIMEOUT_SECONDS)

    def ask(self, query: Query, deadline: float) -> asyncio.Future[Outcome]:
        return self._batcher.ask(query, deadline)

    async def _call(self, queries: list[Query], _: float) -> Sequence[Outcome]:
        try:
            batch, _failure = await self._lists.answer(queries, TIMEOUT_SECONDS)
        except ServiceError as not_built:
            return [not_built] * len(queries)
        return ColumnBatch.FromString(batch.SerializeToString()).results
