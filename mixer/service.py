"""Answer a request: ask both recall services at once, and mix what comes back in time."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct
from prometheus_client import Counter

from mixer.mixing import Recommendation, mix
from mixer.recall_client import RecallClient
from mixer.request import Request
from protos.recall_pb2 import ItemQuery, Neighbour, Recalled, UserQuery
from serving.errors import Code, ServiceError

_FAILURES = Counter("tinyrec_recall_failures", "Queries a recall service failed", ["service"])


class Reply(Struct, frozen=True):
    items: list[Recommendation]
    degraded: list[str]


@dataclass(frozen=True)
class Mixer:
    items: RecallClient
    users: RecallClient
    deadline_seconds: float

    async def recommend(self, request: Request) -> Reply:
        """A service that fails is left out and named. If all that were asked fail, so does this."""
        asked = self._ask(request)
        await asyncio.wait(asked.values(), timeout=self.deadline_seconds)
        outcomes = {name: _outcome(future) for name, future in asked.items()}

        lists: dict[str, Sequence[Neighbour]] = {}
        failures: dict[str, ServiceError] = {}
        for name, outcome in outcomes.items():
            if isinstance(outcome, ServiceError):
                failures[name] = outcome
                _FAILURES.labels(name).inc()
            elif outcome.refusal:
                raise ServiceError(Code.INVALID_ARGUMENT, outcome.refusal)
            else:
                lists[name] = outcome.items
        if not lists:
            unbuilt = [error for error in failures.values() if error.code is Code.NOT_BUILT]
            causes = "; ".join(f"{name} failed ({error})" for name, error in failures.items())
            raise unbuilt[0] if unbuilt else ServiceError(Code.UNAVAILABLE, causes)
        by_item, by_user = lists.get(self.items.name, ()), lists.get(self.users.name, ())
        return Reply(mix(by_item, by_user, request.limit), list(failures))

    async def unready(self) -> list[str]:
        clients = (self.items, self.users)
        healthy = await asyncio.gather(*(client.is_healthy() for client in clients))
        return [client.name for client, is_up in zip(clients, healthy, strict=True) if not is_up]

    def _ask(self, request: Request) -> dict[str, asyncio.Future[Recalled]]:
        deadline = asyncio.get_running_loop().time() + self.deadline_seconds
        min_degree = request.min_degree
        asked = {}
        if request.itemid:
            by_item = ItemQuery(itemid=request.itemid, shopid=request.shopid, min_degree=min_degree)
            asked[self.items.name] = self.items.ask(by_item, deadline)
        if request.userid:
            by_user = UserQuery(userid=request.userid, min_degree=min_degree)
            asked[self.users.name] = self.users.ask(by_user, deadline)
        return asked


def _outcome(future: asyncio.Future[Recalled]) -> Recalled | ServiceError:
    if future.cancel():
        return ServiceError(Code.UNAVAILABLE, "DEADLINE_EXCEEDED")
    error = future.exception()
    return error if isinstance(error, ServiceError) else future.result()
