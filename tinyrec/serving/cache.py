"""A cache of bytes for one event loop."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from cachetools import LRUCache
from prometheus_client import Counter, Gauge

_ENTRY_OVERHEAD = 512
"""Python's own cost for a key, a value and their bookkeeping, so that misses take room too."""

_LOOKUPS = Counter("tinyrec_cache_lookups", "Cache lookups", ["service", "result"])
_BYTES = Gauge("tinyrec_cache_bytes", "What the caches hold", ["service"], multiprocess_mode="sum")

_Key = tuple[str, bytes]
Loading = asyncio.Future[dict[bytes, bytes]]


class Cache:
    """Least recently used entries go first. All go when another generation is asked for."""

    def __init__(self, service: str, max_bytes: int) -> None:
        self._values = LRUCache[_Key, tuple[bytes, int]](max_bytes, lambda entry: entry[1])
        self._generation: str | None = None
        self._loading: dict[_Key, Loading] = {}
        self._hits = _LOOKUPS.labels(service, "hit")
        self._misses = _LOOKUPS.labels(service, "miss")
        self._bytes = _BYTES.labels(service)
        self._bytes.set(0)

    def held(self, generation: str, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        if generation != self._generation:
            self._move_to(generation)
        found, misses = {}, 0
        for key in keys:
            if (generation, key) in self._values:
                found[key] = self._values[generation, key][0]
            else:
                misses += 1
        if found:
            self._hits.inc(len(keys) - misses)
        if misses:
            self._misses.inc(misses)
        return found

    async def load(
        self, generation: str, keys: Sequence[bytes], start: Callable[[list[bytes]], Loading]
    ) -> dict[bytes, bytes]:
        """Call `start` once, for the keys that are not being loaded already."""
        if new := [key for key in dict.fromkeys(keys) if (generation, key) not in self._loading]:
            loading = start(new)
            self._loading |= {(generation, key): loading for key in new}
            loading.add_done_callback(partial(self._remember, generation, new))
        found: dict[bytes, bytes] = {}
        for loading in {self._loading[generation, key] for key in keys}:
            # Unlike a plain await, this leaves the load to the others when a caller gives up.
            await asyncio.wait([loading])
            found |= loading.result()
        return found

    def _move_to(self, generation: str) -> None:
        """Left to age out, each rebuild's lists would add to the memory until the cache is full."""
        if self._generation is not None:
            self._values.clear()
            self._bytes.set(0)
        self._generation = generation

    def _remember(self, generation: str, keys: list[bytes], loading: Loading) -> None:
        for key in keys:
            del self._loading[generation, key]
        if loading.cancelled() or loading.exception():
            return
        for key, value in loading.result().items():
            if (size := len(key) + len(value) + _ENTRY_OVERHEAD) <= self._values.maxsize:
                self._values[generation, key] = (value, size)
        self._bytes.set(self._values.currsize)
