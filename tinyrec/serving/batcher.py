"""Turn many small calls into few. While calls are answered promptly, no query waits on a timer."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from itertools import islice
from typing import Generic, TypeVar

Query = TypeVar("Query")
Result = TypeVar("Result")

_MOST_CALLS = 3


class Batcher(Generic[Query, Result]):
    """Sends at once when idle, and gathers what arrives while calls are in flight.

    A call that takes over `prompt_seconds` stops holding up the queries behind it. So the
    deadlines in a batch lie close together, and the call can have the earliest.
    """

    def __init__(
        self,
        call: Callable[[list[Query], float], Awaitable[Sequence[Result]]],
        max_batch: int,
        prompt_seconds: float,
        crowd: int = 16,
    ) -> None:
        """`call` takes queries and their deadline, and gives a result for each by then.

        A call costs about as much as a `crowd` of queries, so that many are worth a call beside
        one in flight.
        """
        self._crowd = crowd
        self._call = call
        self._max_batch = max_batch
        self._prompt_seconds = prompt_seconds
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[int, tuple[Query, float, asyncio.Future[Result]]] = {}
        self._calls: set[asyncio.Task[None]] = set()
        self._prompt_calls: set[asyncio.Task[None]] = set()
        self._call_starting = False

    def ask(self, query: Query, deadline: float) -> asyncio.Future[Result]:
        """Those who ask with the very same object, before it is sent, share one future."""
        if alike := self._waiting.get(id(query)):
            return alike[2]
        future = self._loop.create_future()
        self._waiting[id(query)] = query, deadline, future
        self._start_call()
        return future

    def _start_call(self) -> None:
        room = _MOST_CALLS if len(self._waiting) >= self._crowd else 1
        if self._waiting and not self._call_starting and len(self._prompt_calls) < room:
            self._call_starting = True
            self._calls.add(call := self._loop.create_task(self._send()))
            self._prompt_calls.add(call)

    def _make_way(self, call: asyncio.Task[None]) -> None:
        self._prompt_calls.discard(call)
        self._start_call()

    async def _send(self) -> None:
        this_call = asyncio.current_task()
        assert this_call
        # Half of a large crowd goes ahead, to be answered while the service works on the rest.
        waiting = len(self._waiting)
        taken = min(waiting // 2 if waiting >= 2 * self._crowd else waiting, self._max_batch)
        oldest = list(islice(self._waiting, taken))
        queries, deadlines, futures = zip(*map(self._waiting.pop, oldest), strict=True)
        self._call_starting = False
        self._start_call()
        overdue = self._loop.call_later(self._prompt_seconds, self._make_way, this_call)
        try:
            results = await self._call(list(queries), deadlines[0])
            for future, result in zip(futures, results, strict=True):
                if not future.done():
                    future.set_result(result)
        except Exception as error:  # noqa: BLE001 - each caller gets it
            for future in futures:
                if not future.done():
                    future.set_exception(error)
        overdue.cancel()
        self._calls.discard(this_call)
        self._make_way(this_call)
