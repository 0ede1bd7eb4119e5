"""Parts of a server that are slow to import and large, and that many shops never use."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

Part = TypeVar("Part")


class Deferred(Generic[Part]):
    """It is made at its first use, off the event loop."""

    def __init__(self, make: Callable[[], Part]) -> None:
        self._make = make
        self._turn = asyncio.Lock()
        self._part: Part | None = None

    async def get(self) -> Part:
        async with self._turn:
            if self._part is None:
                self._part = await asyncio.to_thread(self._make)
            return self._part
