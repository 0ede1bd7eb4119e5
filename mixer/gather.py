"""The first step: ask for all of a request's lists at once, and keep those that come in time."""

import asyncio
from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct
from prometheus_client import Counter

from mixer.reply import Recommendation
from mixer.request import Request
from mixer.source import Lookup, Query, Source
from protos.columns_pb2 import ColumnResult
from tinyrec.sales.service import SalesRanks
from tinyrec.serving.errors import Code, ServiceError

if TYPE_CHECKING:
    from tinyrec.catalog.selection import Selection

Outcome = ColumnResult | ServiceError
_Pending = ColumnResult | asyncio.Future[Outcome]
Asked = tuple[Source, bool, str, _Pending]
"""A source, whether it can be done without, the service that was asked, and the list."""

_FAILURES = Counter("tinyrec_recall_failures", "Queries a recall service failed", ["service"])
DEGRADED = Counter("tinyrec_degraded_replies", "Replies sent without its list", ["service"])


class Recall(Protocol):
    """A recall service, across a network or in the mixer's own process."""

    name: str

    def ask(self, query: Query, deadline: float) -> asyncio.Future[Outcome]:
        """The outcome comes by `deadline`, which is on `time.monotonic`."""


class SourceList(Struct, gc=False):
    """What one source gave, in columns."""

    source: Source
    result: ColumnResult
    is_fill: bool

    def items(self, stop: int | None = None) -> Iterator[Recommendation]:
        columns, source = self.result.items, repeat(self.source.name)
        itemids, shopids = columns.itemids[:stop], columns.shopids[:stop]
        if degrees := columns.degrees[:stop]:
            return map(Recommendation, itemids, shopids, degrees, source)
        scores = columns.scores[:stop] or repeat(None)
        return map(Recommendation, itemids, shopids, repeat(None), source, scores)


class Gathered(Struct, gc=False):
    lists: list[SourceList]
    degraded: list[str]
    """The services that failed."""

    @property
    def is_empty(self) -> bool:
        """Whether the build knew nothing of the request's items. A visit's own do not count."""
        return all(len(one.result.items.itemids) <= one.result.made_from for one in self.lists[:1])


class Gatherer:
    def __init__(self, recalls: Mapping[type[Query], Recall], sales: SalesRanks | None) -> None:
        """`recalls` has the service for each kind of query."""
        self._recalls = recalls
        self._sales = sales
        for recall in recalls.values():  # so that the first failure shows as a rise
            _FAILURES.labels(recall.name)
            DEGRADED.labels(recall.name)

    def ask(
        self, request: Request, length: int, deadline: float, selection: "Selection | None" = None
    ) -> list[Asked]:
        """Set every source going. One that draws needs a `selection`."""
        lookup, asked = Lookup(request, length, self._sales, selection), list[Asked]()
        for source in request.strategy.sources:
            if source.needs(request):
                asked.append((source, False, *self._start(source.fetch(lookup), deadline)))
        for source in request.strategy.fill if request.fill else ():
            if source.needs(request) and (selection or not source.draw):
                asked.append((source, True, *self._start(source.fetch(lookup), deadline)))
        return asked

    async def gather(self, request: Request, asked: list[Asked]) -> Gathered:
        """A service that fails is left out and named. If all that were asked fail, so does this.

        A source that draws can do without what it fetches.
        """
        gathered, has_list = Gathered([], []), False
        failures: dict[str, ServiceError] = {}
        for source, is_optional, service, pending in asked:
            outcome = pending if isinstance(pending, ColumnResult) else await pending
            if source.draw:
                if isinstance(outcome, ServiceError):
                    if outcome.code is not Code.NOT_BUILT:
                        failures[service] = outcome
                        _FAILURES.labels(service).inc()
                    outcome = ColumnResult()
            elif isinstance(outcome, ServiceError):
                if not (is_optional and outcome.code is Code.NOT_BUILT):
                    failures[service] = outcome
                    _FAILURES.labels(service).inc()
                    continue
                outcome = ColumnResult(not_built=str(outcome))
            if outcome.refusal:
                raise ServiceError(Code.INVALID_ARGUMENT, outcome.refusal)
            if (not_built := outcome.not_built) and not is_optional:
                raise ServiceError(Code.NOT_BUILT, not_built)
            gathered.lists.append(SourceList(source, outcome, is_optional))
            # A fill from the catalog must not hide that nothing is built, or that all is down.
            has_list = has_list or not (not_built or (is_optional and source.draw))
        is_drawn = request.strategy.needs_catalog and not failures
        if not (has_list or is_drawn) and (failures or gathered.lists):
            raise _total_failure(failures, gathered.lists)
        for service in failures:
            DEGRADED.labels(service).inc()
            gathered.degraded.append(service)
        return gathered

    def _start(self, fetched: Query | ColumnResult, deadline: float) -> tuple[str, _Pending]:
        if isinstance(fetched, ColumnResult):
            return "", fetched
        recall = self._recalls[type(fetched)]
        return recall.name, recall.ask(fetched, deadline)


def _total_failure(failures: dict[str, ServiceError], unbuilt: list[SourceList]) -> ServiceError:
    if not failures:
        return ServiceError(Code.NOT_BUILT, unbuilt[0].result.not_built)
    for error in failures.values():
        if error.code is Code.NOT_BUILT:
            return ServiceError(error.code, str(error))  # the original is a whole batch's
    causes = "; ".join(f"{name} failed ({error})" for name, error in failures.items())
    return ServiceError(Code.UNAVAILABLE, causes)
