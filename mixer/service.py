"""Answer a request: ask for all of its lists at once, and use those that come back in time."""

import asyncio

from msgspec import Struct
from msgspec.structs import replace
from prometheus_client import Counter

from mixer.choosing import Chosen, choose
from mixer.explaining import explained
from mixer.mixing import Recommendation, mix
from mixer.offers import Offer
from mixer.options import NO_OPTIONS
from mixer.queries import own_sources, queries
from mixer.recalls import Recall
from mixer.request import Request
from mixer.sales import Sales
from protos.columns_pb2 import ColumnResult, Columns
from tinyrec.ranking.lists import BESTSELLERS, CLICKED, DEEPEST_LIST, DEGREE
from tinyrec.rules.variants import receipt
from tinyrec.serving.errors import Code, ServiceError

_NO_LIST = ColumnResult()

_FAILURES = Counter("tinyrec_recall_failures", "Queries a recall service failed", ["service"])
_DEGRADED = Counter("tinyrec_degraded_replies", "Replies sent without its list", ["service"])


class Tracking(Struct, frozen=True, gc=False):
    request_id: str
    slot: str
    strategy: str
    experiment: str | None = None
    variant: str | None = None


class Reply(Struct, frozen=True, gc=False, omit_defaults=True):
    items: list[Recommendation] | list[Offer]
    degraded: list[str]
    notes: list[str] | None = None
    tracking: Tracking | None = None


class Gathered(Struct, frozen=True, gc=False):
    lists: dict[str, ColumnResult]
    degraded: list[str]
    clicked: Columns | None


class Mixer:
    def __init__(
        self,
        items: Recall,
        users: Recall,
        strategies: Recall,
        deadline_seconds: float,
        sales: Sales | None = None,
    ) -> None:
        self._by_degree = {"item": items, "user": users}
        self._strategies = strategies
        self._deadline_seconds = deadline_seconds
        self._given_sales = sales
        for counter in (_FAILURES, _DEGRADED):  # so that the first failure shows as a rise
            counter.labels(items.name)
            counter.labels(users.name)

    async def recommend(self, request: Request, request_id: str, arrived: float) -> Reply:
        """A service that fails is left out and named. If all that were asked fail, so does this."""
        if request.options is NO_OPTIONS and request.rules.only_hides:
            gathered = await self._gather(request, request_id, arrived, request.limit)
            lists, hidden = gathered.lists, request.rules.hidden
            by_item, by_user = lists.get("item", _NO_LIST), lists.get("user", _NO_LIST)
            items = mix(by_item.items, by_user.items, request.limit, hidden)
            return Reply(items, gathered.degraded)
        return reply_of(request, request_id, *await self.choose(request, request_id, arrived))

    async def choose(
        self, request: Request, request_id: str, arrived: float, in_full: bool = False
    ) -> tuple[Gathered, Chosen]:
        """`in_full` asks for more of each list than the choice needs."""
        if request.assignment.shows_nothing:
            return Gathered({}, [], None), Chosen()
        rules, in_category = request.rules, None
        if rules.categories:
            in_category = self._sales.within(rules.categories, request.itemid)
        wanted = request.limit + len(request.options.exclude) + bool(request.slot)
        spare = 0 if rules.is_empty else rules.spare.items(request.limit)
        length = DEEPEST_LIST if in_full else min(wanted + spare, DEEPEST_LIST)
        gathered = await self._gather(request, request_id, arrived, length)
        chosen = choose(request, gathered.lists, gathered.clicked, in_category)
        if rules.is_empty or (request.options.strategy == DEGREE and not request.options.fill):
            return gathered, chosen
        cut = [name for name in chosen.used_up if len(gathered.lists[name].items.scores) >= length]
        if not cut or length == DEEPEST_LIST:
            rules.spare.was_enough()
            return gathered, chosen
        rules.spare.ran_out(request.limit, spare)
        gathered = await self._gather(request, request_id, arrived, DEEPEST_LIST)
        return gathered, choose(request, gathered.lists, gathered.clicked, in_category)

    async def unready(self) -> list[str]:
        recalls = self._by_degree.values()
        ready = await asyncio.gather(*(recall.is_ready() for recall in recalls))
        return [recall.name for recall, is_up in zip(recalls, ready, strict=True) if not is_up]

    @property
    def _sales(self) -> Sales:
        if self._given_sales is None:
            raise ServiceError(Code.NOT_BUILT, "this mixer has no sales")
        return self._given_sales

    async def _gather(
        self, request: Request, request_id: str, arrived: float, length: int
    ) -> Gathered:
        lists: dict[str, ColumnResult] = {}
        if request.options.strategy == BESTSELLERS:
            lists[BESTSELLERS] = self._best_sellers(request, length)
        deadline, asked = arrived + self._deadline_seconds, []
        for source, query in queries(request, request_id, length):
            recall = self._by_degree.get(source, self._strategies)
            asked.append((source, recall.name, recall.ask(query, deadline)))
        failures: dict[str, ServiceError] = {}
        for source, name, future in asked:
            outcome = _as_it_counts(request, source, await future)
            if isinstance(outcome, ServiceError):
                failures[name] = outcome
                _FAILURES.labels(name).inc()
            else:
                lists[source] = outcome
        clicked = lists.pop(CLICKED).items if CLICKED in lists else None
        if all(outcome.not_built for outcome in lists.values()):
            raise _total_failure(failures, lists)
        for name in failures:
            _DEGRADED.labels(name).inc()
        return Gathered(lists, list(failures), clicked)

    def _best_sellers(self, request: Request, length: int) -> ColumnResult:
        best = self._sales.best_sellers(
            request.shopid, request.options.period, request.rules.categories, request.itemid
        )
        shopids, itemids, units = zip(*best[:length], strict=True) if best else ((), (), ())
        return ColumnResult(items=Columns(itemids=itemids, shopids=shopids, scores=units))


def reply_of(request: Request, request_id: str, gathered: Gathered, chosen: Chosen) -> Reply:
    offers, notes, tracking = chosen.offers, None, None
    experiment, variant, shows_nothing, salt = request.assignment
    if request.options.explain and shows_nothing:
        notes = [f"The variant {variant} is off." if variant else "The slot is off."]
    elif request.options.explain:
        offers, notes = explained(request, gathered.lists, chosen, gathered.degraded)
    if request.is_from_page and request.options.strategy == BESTSELLERS:
        # Units sold are for the shop alone.
        offers = [replace(one, score=None) if one.source == BESTSELLERS else one for one in offers]
    if experiment and request.person:
        request_id = receipt(salt, request.person, request_id)
    if request.slot:
        tracking = Tracking(request_id, request.slot, request.options.strategy, experiment, variant)
    return Reply(offers, gathered.degraded, notes, tracking)


def _as_it_counts(
    request: Request, source: str, outcome: ColumnResult | ServiceError
) -> ColumnResult | ServiceError:
    """Raise for what fails the whole request. What is not built is done without, if it can be."""
    if isinstance(outcome, ServiceError):
        is_spared = outcome.code is Code.NOT_BUILT and source not in own_sources(request)
        return ColumnResult(not_built=str(outcome)) if is_spared else outcome
    if outcome.refusal and source == CLICKED:  # an earlier release of recall_user
        return ServiceError(Code.UNAVAILABLE, outcome.refusal)
    if outcome.refusal:
        raise ServiceError(Code.INVALID_ARGUMENT, outcome.refusal)
    if outcome.not_built and source in own_sources(request):
        raise ServiceError(Code.NOT_BUILT, outcome.not_built)
    return outcome


def _total_failure(
    failures: dict[str, ServiceError], lists: dict[str, ColumnResult]
) -> ServiceError:
    if not failures:
        return ServiceError(Code.NOT_BUILT, next(iter(lists.values())).not_built)
    for error in failures.values():
        if error.code is Code.NOT_BUILT:
            return ServiceError(error.code, str(error))  # the original is a whole batch's
    causes = "; ".join(f"{name} failed ({error})" for name, error in failures.items())
    return ServiceError(Code.UNAVAILABLE, causes)
