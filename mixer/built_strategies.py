"""Ask those who serve a strategy whether it is built. A mixer may have no way to the store."""

import asyncio
import time

from mixer.recalls import Outcome, Recall
from mixer.sales import Sales
from protos.recall_pb2 import StrategyQuery
from tinyrec.ranking.lists import BESTSELLERS, CLICKED, DEGREE
from tinyrec.serving.errors import Code, ServiceError

_TIMEOUT_SECONDS = 10


class BuiltStrategies:
    """Make it inside the running loop."""

    def __init__(self, strategies: Recall, sales: Sales) -> None:
        self._strategies = strategies
        self._sales = sales
        self._loop = asyncio.get_running_loop()

    def why_not_built(self, strategy: str) -> str:
        """Empty if it is built. It blocks, so call it off the loop."""
        try:
            return asyncio.run_coroutine_threadsafe(self._try(strategy), self._loop).result()
        except ServiceError as error:
            if error.code is Code.NOT_BUILT:
                return str(error)
            message = f"cannot tell whether {strategy} is built ({error}); try again"
            raise ServiceError(Code.UNAVAILABLE, message) from None

    async def _try(self, strategy: str) -> str:
        if strategy == BESTSELLERS:
            self._sales.best_sellers("", "day", (), "")
            return ""
        # Every generation has both the degrees and what each user clicked.
        asked = CLICKED if strategy == DEGREE else strategy
        query = StrategyQuery(strategy=asked, userid="nobody", limit=1)
        outcome: Outcome = await self._strategies.ask(query, time.monotonic() + _TIMEOUT_SECONDS)
        if isinstance(outcome, ServiceError):
            raise outcome
        return outcome.not_built
