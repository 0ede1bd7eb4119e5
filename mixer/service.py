"""Answer a request: ask both recall services at once, and mix what comes back in time."""

import asyncio

from msgspec import Struct
from prometheus_client import Counter

from mixer.mixing import Recommendation, mix
from mixer.recall_client import Outcome, RecallClient
from mixer.request import Request
from protos.columns_pb2 import Columns
from protos.recall_pb2 import ItemQuery, UserQuery
from serving.errors import Code, ServiceError

_NO_LIST = Columns()

_FAILURES = Counter("tinyrec_recall_failures", "Queries a recall service failed", ["service"])
_DEGRADED = Counter("tinyrec_degraded_replies", "Replies sent without its list", ["service"])


class Reply(Struct, frozen=True, gc=False):
    items: list[Recommendation]
    degraded: list[str]


class Mixer:
    def __init__(self, items: RecallClient, users: RecallClient, deadline_seconds: float) -> None:
        self._items = items
        self._users = users
        self._deadline_seconds = deadline_seconds
        for counter in (_FAILURES, _DEGRADED):  # so that the first failure shows as a rise
            counter.labels(items.name)
            counter.labels(users.name)

    async def recommend(self, request: Request, request_id: str, arrived: float) -> Reply:
        """A service that fails is left out and named. If all that were asked fail, so does this."""
        lists: dict[str, Columns] = {}
        failures: dict[str, ServiceError] = {}
        for name, asked in self._ask(request, request_id, arrived + self._deadline_seconds):
            if isinstance(outcome := await asked, ServiceError):
                failures[name] = outcome
                _FAILURES.labels(name).inc()
            elif outcome.refusal:
                raise ServiceError(Code.INVALID_ARGUMENT, outcome.refusal)
            else:
                lists[name] = outcome.items
        if not lists:
            raise _total_failure(failures)
        for name in failures:
            _DEGRADED.labels(name).inc()
        by_item = lists.get(self._items.name, _NO_LIST)
        by_user = lists.get(self._users.name, _NO_LIST)
        return Reply(mix(by_item, by_user, request.limit), list(failures))

    async def unready(self) -> list[str]:
        clients = (self._items, self._users)
        ready = await asyncio.gather(*(client.replicas.is_ready() for client in clients))
        return [client.name for client, is_up in zip(clients, ready, strict=True) if not is_up]

    def _ask(
        self, request: Request, request_id: str, deadline: float
    ) -> list[tuple[str, asyncio.Future[Outcome]]]:
        min_degree, asked = request.min_degree, []
        if request.itemid:
            by_item = ItemQuery(
                itemid=request.itemid,
                shopid=request.shopid,
                min_degree=min_degree,
                request_id=request_id,
            )
            asked.append((self._items.name, self._items.ask(by_item, deadline)))
        if request.userid:
            by_user = UserQuery(userid=request.userid, min_degree=min_degree, request_id=request_id)
            asked.append((self._users.name, self._users.ask(by_user, deadline)))
        return asked


def _total_failure(failures: dict[str, ServiceError]) -> ServiceError:
    for error in failures.values():
        if error.code is Code.NOT_BUILT:
            return ServiceError(error.code, str(error))  # the original is a whole batch's
    causes = "; ".join(f"{name} failed ({error})" for name, error in failures.items())
    return ServiceError(Code.UNAVAILABLE, causes)
