"""A cache of bytes for one event loop."""

import asyncio
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial

from cachetools import LRUCache
from prometheus_client import Counter

_ENTRY_OVERHEAD = 512
"""Python's own cost for a key, a value and their bookkeeping, so that misses take room too."""

_LOOKUPS = Counter("tinyrec_cache_lookups", "Cache lookups", ["service", "result"])

_Key = tuple[str, bytes]
Load = Callable[[list[bytes]], list[bytes]]


class Cache:
    """Least recently used entries go first. Those of a past generation simply age out."""

    def __init__(self, service: str, max_bytes: int) -> None:
        self._values = LRUCache[_Key, tuple[bytes, int]](max_bytes, lambda entry: entry[1])
        self._loading: dict[_Key, asyncio.Future[dict[bytes, bytes]]] = {}
        self._hits = _LOOKUPS.labels(service, "hit")
        self._misses = _LOOKUPS.labels(service, "miss")

    async def get(self, generation: str, keys: Sequence[bytes], load: Load) -> list[bytes]:
        """Call `load` in a thread, once, for the keys neither held nor already being loaded."""
        found: dict[bytes, bytes] = {}
        awaited: dict[bytes, asyncio.Future[dict[bytes, bytes]]] = {}
        missing = []
        for key in dict.fromkeys(keys):
            if entry := self._values.get((generation, key)):
                found[key] = entry[0]
            elif loading := self._loading.get((generation, key)):
                awaited[key] = loading
            else:
                missing.append(key)
        self._hits.inc(len(keys) - len(missing))
        if missing:
            self._misses.inc(len(missing))
            awaited |= dict.fromkeys(missing, self._start_load(generation, missing, load))
        for key, loading in awaited.items():
            # Shielded, because a caller that gives up must not cancel the load for the others.
            found[key] = (await asyncio.shield(loading))[key]
        return [found[key] for key in keys]

    def _start_load(
        self, generation: str, keys: list[bytes], load: Load
    ) -> asyncio.Future[dict[bytes, bytes]]:
        # With the caller's context, which holds its deadline.
        loading = asyncio.get_running_loop().run_in_executor(
            None, copy_context().run, lambda: dict(zip(keys, load(keys), strict=True))
        )
        self._loading |= {(generation, key): loading for key in keys}
        loading.add_done_callback(partial(self._remember, generation, keys))
        return loading

    def _remember(
        self, generation: str, keys: list[bytes], loading: asyncio.Future[dict[bytes, bytes]]
    ) -> None:
        for key in keys:
            del self._loading[generation, key]
        if loading.cancelled() or loading.exception():
            return
        for key, value in loading.result().items():
            if (size := len(key) + len(value) + _ENTRY_OVERHEAD) <= self._values.maxsize:
                self._values[generation, key] = (value, size)
