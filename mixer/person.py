"""The step before the sources: the history of whoever asks, if a source or a filter needs it."""

import asyncio
import time
from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from hbase_schema.histories import Action, unpack_history
from mixer.gather import DEGRADED, Recall
from mixer.request import STRANGER, Request
from protos.recall_pb2 import StrategyQuery
from tinyrec.people.history import Person, Tracked, untracked
from tinyrec.ranking.lists import HISTORY
from tinyrec.serving.errors import Code, ServiceError

_SHARE_OF_TIME = 0.4
"""Of what a request has left, for each of the two reads. The lists must still be fetched."""
_NONE_SECONDS = 0.25
"""How long a generation that has no histories is not asked for any."""


class TrackedHistories(Protocol):
    async def read(self, person: Person, deadline: float) -> Tracked | None:
        """Nothing, if the database does not answer by then."""


class PersonReader:
    def __init__(self, tracked: TrackedHistories | None, recall: Recall) -> None:
        """`recall` has what the build's files said."""
        self._tracked = tracked
        self._recall = recall
        self._has_none_until = 0.0
        DEGRADED.labels(HISTORY)

    async def with_history(self, request: Request, deadline: float) -> tuple[Request, list[str]]:
        """Also return what failed. With no way to tell whose a browser is, it is a stranger's."""
        who, failed = request.who, []
        tracked = (
            await self._tracked.read(who, _part_of(deadline)) if self._tracked else untracked(who)
        )
        if tracked is None:
            DEGRADED.labels(HISTORY).inc()
            tracked, failed = untracked(Person(who.userid)), [HISTORY]
        if not who.userid and (failed or tracked.has_seen_sign_in):
            request = replace(request, userid=STRANGER)  # the build's row may be of that user
        if request.needs_history:
            if (built := await self._built(request, tracked, deadline)) is None:
                failed.append(self._recall.name)
            request = replace(request, history=tracked.history(built or {}))
        return request, failed

    async def with_histories(
        self, requests: Sequence[Request], deadline: float
    ) -> list[tuple[Request, list[str]]]:
        """As `with_history`, all at once, with one read for each person."""
        readers: dict[Person, Request] = {}
        for request in requests:
            if request.needs_person and (request.needs_history or request.who not in readers):
                readers[request.who] = request
        reads = [self.with_history(request, deadline) for request in readers.values()]
        done = await asyncio.gather(*reads) if len(reads) > 1 else [await one for one in reads]
        by_person, found = dict(zip(readers, done, strict=True)), []
        for request in requests:
            read, failed = by_person[request.who] if request.needs_person else (request, [])
            history = read.history if request.needs_history else ()
            found.append((replace(request, userid=read.userid, history=history), failed))
        return found

    async def _built(
        self, request: Request, tracked: Tracked, deadline: float
    ) -> dict[str, list[Action]] | None:
        if not tracked.records or time.monotonic() < self._has_none_until:
            return {}
        query = StrategyQuery(strategy=HISTORY, people=tracked.records, request_id=request.id)
        found = await self._recall.ask(query, _part_of(deadline))
        if isinstance(found, ServiceError):
            if found.code is Code.NOT_BUILT:
                return {}
            DEGRADED.labels(self._recall.name).inc()
            return None
        if not found.histories:
            self._has_none_until = time.monotonic() + _NONE_SECONDS
        return dict(zip(tracked.records, map(unpack_history, found.histories), strict=False))


def _part_of(deadline: float) -> float:
    return (now := time.monotonic()) + _SHARE_OF_TIME * (deadline - now)
