"""A recall service: what makes it differ from another, and its cached lists of one generation."""

import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

from hbase_schema.rows import NO_SHOP
from protos.constants import MAX_ID_BYTES
from protos.recall_pb2 import ItemQuery, Recalled, RecalledBatch, StrategyQuery, UserQuery
from tinyrec.serving.batcher import Batcher
from tinyrec.serving.cache import Cache, Loading
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.store_reads import StartRead, in_time, snapshot_of
from tinyrec.storage.stores.generations import Generation
from tinyrec.storage.stores.live_generation import LiveGeneration, Snapshot

Query = TypeVar("Query", ItemQuery, UserQuery, StrategyQuery)
Neighbours = Iterable[tuple[str, str, int]]
"""Shop, item and degree, in list order."""

_LONE_KEYS_AT_ONCE = 64
_PROMPT_SECONDS = 0.05


@dataclass(frozen=True)
class RecallService(Generic[Query]):
    register: Callable[[Any, Any], None]
    key_of: Callable[[Query, Snapshot], bytes]
    """Raises ServiceError for an invalid query, or one that the generation was not built for."""
    find: Callable[[Snapshot, Sequence[bytes]], Sequence[Recalled]]
    min_degree: Callable[[Query], int] = attrgetter("min_degree")
    prepare: Callable[[Snapshot], object] = lambda _: None
    """Reads what it needs of a generation, before that is served."""


def check_built(strategy: str, generation: Generation) -> None:
    if strategy not in generation.summary.get("strategies", ()):
        message = f"the live generation was built without {strategy}; run `tinyrec build` again"
        raise ServiceError(Code.NOT_BUILT, message)


def checked_id(name: str, value: str) -> str:
    if not 0 < len(value.encode()) <= MAX_ID_BYTES:
        raise ServiceError(Code.INVALID_ARGUMENT, f"{name} must be 1 to {MAX_ID_BYTES} bytes long")
    return value


def checked_item(shopid: str, itemid: str, generation: Generation) -> tuple[str, str]:
    if not shopid and generation.summary["has_shops"]:
        raise ServiceError(Code.INVALID_ARGUMENT, "this data has shops, so itemid needs a shopid")
    return checked_id("shopid", shopid or NO_SHOP), checked_id("itemid", itemid)


def fees_among_clicks(generation: Generation) -> set[tuple[str, str]]:
    """Where purchases stand in for clicks, postage would otherwise top every list of clicks."""
    summary = generation.summary
    lessons = summary.get("purchases_as_clicks") and summary.get("lessons")
    return set(map(tuple, lessons["fees"])) if lessons else set()


def without_fees(entries: Neighbours, generation: Generation) -> Neighbours:
    fees = fees_among_clicks(generation)
    return (entry for entry in entries if entry[:2] not in fees) if fees else entries


def by_degree(neighbours: Neighbours, generation: Generation) -> Recalled:
    recalled = Recalled()
    add = recalled.items.add
    for found in without_fees(neighbours, generation):
        entry = add()  # keyword arguments would take half as long again
        entry.shopid, entry.itemid, entry.degree = found
    return recalled


class _LoneKey(NamedTuple):
    snapshot: Snapshot
    key: bytes
    deadline: float


class RecallLists(Generic[Query]):
    def __init__(
        self,
        service: RecallService[Query],
        live: LiveGeneration,
        cache: Cache,
        start_read: StartRead,
    ) -> None:
        self._service: RecallService[Query] = service
        self._live = live
        self._cache = cache
        self._start_read = start_read
        self._lone_keys = Batcher(self._read_together, _LONE_KEYS_AT_ONCE, _PROMPT_SECONDS)

    async def answer(
        self, queries: Sequence[Query], seconds: float
    ) -> tuple[RecalledBatch, ServiceError | None]:
        """Also return why some results have a `failure`, if any has."""
        snapshot = snapshot_of(self._live)
        batch = RecalledBatch(generation=snapshot.generation.id)
        keys, pending = [], []
        for query in queries:
            result = batch.results.add()
            try:
                keys.append(self._service.key_of(query, snapshot))
            except ServiceError as error:
                setattr(
                    result, "not_built" if error.code is Code.NOT_BUILT else "refusal", str(error)
                )
            else:
                pending.append((result, self._service.min_degree(query)))

        # Lists are cached whole and cut afterwards, so one entry serves every `min_degree`.
        lists, failure = self._cache.held(snapshot.generation.id, keys), None
        if missing := [key for key in keys if key not in lists]:
            try:
                lists |= await self._load(snapshot, missing, seconds)
            except ServiceError as error:
                failure = error.with_traceback(None)
        for (result, min_degree), key in zip(pending, keys, strict=True):
            if key not in lists:
                result.failure = str(failure)
                continue
            result.MergeFromString(lists[key])
            if min_degree > 1:
                del result.items[bisect_right(result.items, -min_degree, key=lambda n: -n.degree) :]
        return batch, failure

    async def _load(
        self, snapshot: Snapshot, keys: list[bytes], seconds: float
    ) -> dict[bytes, bytes]:
        """A read costs far more than a key in it, so calls for one list each share their reads."""
        deadline = time.monotonic() + seconds

        def start(new: list[bytes]) -> Loading:
            if len(new) > 1:
                return self._read(snapshot, new, deadline)
            return self._lone_keys.ask(_LoneKey(snapshot, new[0], deadline), deadline)

        return await in_time(self._cache.load(snapshot.generation.id, keys, start), seconds)

    async def _read_together(self, asked: list[_LoneKey], _: float) -> list[dict[bytes, bytes]]:
        """Until the latest deadline, so that a caller in a hurry fails no other."""
        deadline, found = max(one.deadline for one in asked), {}
        for name, snapshot in {one.snapshot.generation.id: one.snapshot for one in asked}.items():
            keys = [one.key for one in asked if one.snapshot.generation.id == name]
            found[name] = await self._read(snapshot, keys, deadline)
        return [{one.key: found[one.snapshot.generation.id][one.key]} for one in asked]

    def _read(self, snapshot: Snapshot, keys: list[bytes], deadline: float) -> Loading:
        def read(some: list[bytes]) -> dict[bytes, bytes]:
            found = self._service.find(snapshot, some)
            return {key: one.SerializeToString() for key, one in zip(some, found, strict=True)}

        return self._start_read(read, deadline, keys)
