"""Answer a request: ask for all of its lists at once, and use those that come back in time."""

import asyncio
from collections.abc import Iterator

from msgspec import Struct
from prometheus_client import Counter

from mixer.choosing import Offer, choose, own_sources, popular_lists
from mixer.explaining import explained
from mixer.mixing import Recommendation, mix
from mixer.options import NO_OPTIONS
from mixer.recalls import Query, Recall
from mixer.request import Request
from protos.columns_pb2 import ColumnResult
from protos.recall_pb2 import ItemQuery, StrategyQuery, UserQuery
from ranking.lists import DEGREE, POPULAR, SESSION
from serving.errors import Code, ServiceError

_NO_LIST = ColumnResult()

_FAILURES = Counter("tinyrec_recall_failures", "Queries a recall service failed", ["service"])
_DEGRADED = Counter("tinyrec_degraded_replies", "Replies sent without its list", ["service"])


class Reply(Struct, frozen=True, gc=False, omit_defaults=True):
    items: list[Recommendation] | list[Offer]
    degraded: list[str]
    notes: list[str] | None = None


class Mixer:
    def __init__(
        self, items: Recall, users: Recall, strategies: Recall, deadline_seconds: float
    ) -> None:
        self._items = items
        self._users = users
        self._strategies = strategies
        self._deadline_seconds = deadline_seconds
        for counter in (_FAILURES, _DEGRADED):  # so that the first failure shows as a rise
            counter.labels(items.name)
            counter.labels(users.name)

    async def recommend(self, request: Request, request_id: str, arrived: float) -> Reply:
        """A service that fails is left out and named. If all that were asked fail, so does this."""
        deadline = arrived + self._deadline_seconds
        asked = [
            (source, recall.name, recall.ask(query, deadline))
            for source, recall, query in self._queries(request, request_id)
        ]
        lists: dict[str, ColumnResult] = {}
        failures: dict[str, ServiceError] = {}
        for source, name, future in asked:
            if isinstance(outcome := await future, ServiceError):
                failures[name] = outcome
                _FAILURES.labels(name).inc()
            elif outcome.refusal:
                raise ServiceError(Code.INVALID_ARGUMENT, outcome.refusal)
            elif outcome.not_built and source in own_sources(request):
                raise ServiceError(Code.NOT_BUILT, outcome.not_built)  # a fill is done without
            else:
                lists[source] = outcome
        if all(outcome.not_built for outcome in lists.values()):
            raise _total_failure(failures)
        for name in failures:
            _DEGRADED.labels(name).inc()
        return _reply(request, lists, list(failures))

    async def unready(self) -> list[str]:
        recalls = (self._items, self._users)
        ready = await asyncio.gather(*(recall.is_ready() for recall in recalls))
        return [recall.name for recall, is_up in zip(recalls, ready, strict=True) if not is_up]

    def _queries(self, request: Request, request_id: str) -> Iterator[tuple[str, Recall, Query]]:
        """Each with the source of its list, in the order in which the lists are used."""
        options, itemid, shopid = request.options, request.itemid, request.shopid
        # An explanation says how many `min_degree` left out, so it needs the whole lists.
        min_degree = 0 if options.explain else request.min_degree
        if options.strategy == DEGREE and itemid:
            by_item = ItemQuery(
                itemid=itemid, shopid=shopid, min_degree=min_degree, request_id=request_id
            )
            yield "item", self._items, by_item
        if options.strategy == DEGREE and request.userid:
            by_user = UserQuery(userid=request.userid, min_degree=min_degree, request_id=request_id)
            by_user.explain = options.explain
            yield "user", self._users, by_user
        if options.strategy == SESSION:
            yield SESSION, self._strategies, _session_query(request, request_id)
        if options.strategy == POPULAR or options.fill:
            for source, of_shop, limit in popular_lists(request):
                popular = StrategyQuery(
                    strategy=POPULAR, shopid=of_shop, limit=limit, request_id=request_id
                )
                yield source, self._strategies, popular


def _session_query(request: Request, request_id: str) -> StrategyQuery:
    query = StrategyQuery(
        strategy=SESSION,
        userid=request.userid,
        itemid=request.itemid,
        shopid=request.shopid,
        limit=request.limit + len(request.options.exclude),
        explain=request.options.explain,
        request_id=request_id,
    )
    for item, event in request.options.recent:
        click = query.recent.add()
        (click.shopid, click.itemid), click.event = item, event
    return query


def _reply(request: Request, lists: dict[str, ColumnResult], degraded: list[str]) -> Reply:
    if request.options is NO_OPTIONS:
        by_item, by_user = lists.get("item", _NO_LIST), lists.get("user", _NO_LIST)
        return Reply(mix(by_item.items, by_user.items, request.limit), degraded)
    chosen = choose(request, lists)
    if not request.options.explain:
        return Reply(chosen.offers, degraded)
    offers, notes = explained(request, lists, chosen, degraded)
    return Reply(offers, degraded, notes)


def _total_failure(failures: dict[str, ServiceError]) -> ServiceError:
    for error in failures.values():
        if error.code is Code.NOT_BUILT:
            return ServiceError(error.code, str(error))  # the original is a whole batch's
    causes = "; ".join(f"{name} failed ({error})" for name, error in failures.items())
    return ServiceError(Code.UNAVAILABLE, causes)
