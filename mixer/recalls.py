"""What the mixer needs of a recall service, whether that is across a network or in its process."""

import asyncio
from typing import Protocol

from protos.columns_pb2 import ColumnResult
from protos.recall_pb2 import ItemQuery, StrategyQuery, UserQuery
from tinyrec.serving.errors import ServiceError

Query = ItemQuery | UserQuery | StrategyQuery
Outcome = ColumnResult | ServiceError


class Recall(Protocol):
    name: str

    def ask(self, query: Query, deadline: float) -> asyncio.Future[Outcome]:
        """The outcome comes by `deadline`, which is on `time.monotonic`."""

    async def is_ready(self) -> bool: ...
