"""Turn many small calls into few, without ever waiting on a timer."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Query = TypeVar("Query")
Result = TypeVar("Result")

_CALLS_IN_FLIGHT = 2
"""More than one, so that a slow call does not hold up every query behind it."""


class Batcher(Generic[Query, Result]):
    """Sends at once when idle, and gathers what arrives while calls are in flight."""

    def __init__(
        self, call: Callable[[list[Query], float], Awaitable[Sequence[Result]]], max_batch: int
    ) -> None:
        """`call` takes queries and the seconds allowed, and gives a result for each."""
        self._call = call
        self._max_batch = max_batch
        self._waiting: deque[tuple[Query, float, asyncio.Future[Result]]] = deque()
        self._senders: set[asyncio.Task[None]] = set()
        self._sender_starting = False

    def ask(self, query: Query, deadline: float) -> asyncio.Future[Result]:
        """`deadline` is on the loop's clock. Cancel the future to withdraw the query."""
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((query, deadline, future))
        if not self._sender_starting and len(self._senders) < _CALLS_IN_FLIGHT:
            self._sender_starting = True
            self._senders.add(asyncio.create_task(self._send_until_idle()))
        return future

    async def _send_until_idle(self) -> None:
        self._sender_starting = False
        try:
            while self._waiting:
                taken = min(len(self._waiting), self._max_batch)
                batch = [self._waiting.popleft() for _ in range(taken)]
                if wanted := [entry for entry in batch if not entry[2].done()]:
                    await self._send(wanted)
        finally:
            self._senders.discard(asyncio.current_task())

    async def _send(self, batch: list[tuple[Query, float, asyncio.Future[Result]]]) -> None:
        seconds = batch[-1][1] - asyncio.get_running_loop().time()
        try:
            results = await self._call([query for query, _, _ in batch], seconds)
            for (_, _, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)
        except Exception as error:  # noqa: BLE001 - each caller gets it
            for _, _, future in batch:
                if not future.done():
                    future.set_exception(error)
