"""The one way from a request to its reply. Pages, mailings, the trace and `evaluate` all take it.

A list is made in five steps: read the person, gather the sources, filter, select and present.
`arrived` is always on `time.monotonic`.
"""

import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from mixer.draft import Chosen, Draft, by_products, filters_for, selection_for
from mixer.filters import Taken
from mixer.gather import Gatherer, Recall
from mixer.given_items import as_given, in_order, within_items
from mixer.groups import with_variants_to_rank
from mixer.person import PersonReader, TrackedHistories
from mixer.present import present
from mixer.reply import Reply
from mixer.request import Request
from mixer.source import Query, Strategy
from protos.recall_pb2 import StrategyQuery
from tinyrec.ranking.lists import DEEPEST_LIST
from tinyrec.sales.service import SalesRanks
from tinyrec.serving.errors import Code, ServiceError

if TYPE_CHECKING:
    from tinyrec.catalog.catalog import Catalog

_PROBE_SECONDS = 10


class Sharing(Protocol):
    """How several lists share the items. A list is known by its place among them."""

    def most_taken(self, place: int) -> int:
        """A bound on the items that this list will find taken."""

    def taken(self, place: int) -> Taken: ...

    def add(self, chosen: Chosen) -> None: ...


class Mixer:
    def __init__(
        self,
        recalls: Mapping[type[Query], Recall],
        deadline_seconds: float,
        sales: SalesRanks | None = None,
        histories: TrackedHistories | None = None,
    ) -> None:
        self._gatherer = Gatherer(recalls, sales)
        self._people = PersonReader(histories, recalls[StrategyQuery])
        self._deadline_seconds = deadline_seconds

    async def recommend(
        self, request: Request, arrived: float, catalog: "Catalog | None" = None
    ) -> Reply:
        """One list."""
        deadline, unread = arrived + self._deadline_seconds, list[str]()
        if request.needs_person:
            request, unread = await self._people.with_history(request, deadline)
        if request.offset:
            chosen = await self._from_offset(request, catalog, deadline)
        else:
            chosen = await Draft(self._gatherer, request, catalog, deadline).choose()
        return _reply(chosen, unread, catalog)

    async def recommend_all(
        self,
        requests: Sequence[Request],
        arrived: float,
        catalog: "Catalog | None",
        sharing: Sharing,
    ) -> list[Reply | ServiceError]:
        """Several lists, which are asked for at once and choose in turn. Each may fail alone."""
        deadline, drafts = arrived + self._deadline_seconds, list[Draft | ServiceError]()
        read = await self._people.with_histories(requests, deadline)
        for place, (request, _) in enumerate(read):
            try:
                most_taken = sharing.most_taken(place)
                drafts.append(Draft(self._gatherer, request, catalog, deadline, most_taken))
            except ServiceError as error:
                drafts.append(error)
        replies: list[Reply | ServiceError] = []
        for place, draft in enumerate(drafts):
            if isinstance(draft, ServiceError):
                replies.append(draft)
                continue
            try:
                sharing.add(chosen := await draft.choose(sharing.taken(place)))
                replies.append(_reply(chosen, read[place][1], catalog))
            except ServiceError as error:
                replies.append(error)
        return replies

    async def rank(self, request: Request, arrived: float, catalog: "Catalog | None") -> Reply:
        """The request's own items, best first."""
        deadline, unread = arrived + self._deadline_seconds, list[str]()
        if request.needs_person:
            request, unread = await self._people.with_history(request, deadline)
        as_asked = request
        request, groups = with_variants_to_rank(by_products(request, catalog), catalog)
        selection = selection_for(request, catalog, is_needed=True)
        for named in request, as_asked:  # a build from before the catalog knows only the SKUs
            within = within_items(named, selection)
            asked = self._gatherer.ask(as_given(named), DEEPEST_LIST, deadline, within)
            gathered = await self._gatherer.gather(named, asked)
            if named is as_asked or any(one.result.items.itemids for one in gathered.lists):
                break
        filters = filters_for(request, gathered, selection)
        places, items = in_order(request, groups, gathered.lists, filters)
        reply = _reply(Chosen(request, gathered, filters, items), unread, catalog)
        for place, item in zip(places, items, strict=True):
            item.itemid = as_asked.items[place].itemid  # which may be a SKU
        return reply

    async def why_not_built(self, strategy: Strategy) -> str:
        """It is empty for one that is built. The sources are asked, as a mixer has no store."""
        request = Request(strategy, itemid="nothing", shopid="none", userid="nobody", limit=1)
        try:
            asked = self._gatherer.ask(request, 1, time.monotonic() + _PROBE_SECONDS)
            await self._gatherer.gather(request, asked)
        except ServiceError as error:
            if error.code is Code.NOT_BUILT:
                return str(error)
            message = f"cannot tell whether {strategy.name} is built ({error}); try again"
            raise ServiceError(Code.UNAVAILABLE, message) from None
        return ""

    async def _from_offset(
        self, request: Request, catalog: "Catalog | None", deadline: float
    ) -> Chosen:
        """The longer list less the shorter. A slice could repeat an item that a later pin moves."""
        drafts = [
            Draft(self._gatherer, replace(request, limit=limit), catalog, deadline, DEEPEST_LIST)
            for end in (request.offset, request.offset + request.limit)
            for limit in [min(end, DEEPEST_LIST)]
        ]
        shorter, longer = [await draft.choose() for draft in drafts]
        shown = {(item.shopid, item.itemid) for item in shorter.items}
        rest = [item for item in longer.items if (item.shopid, item.itemid) not in shown]
        return longer._replace(items=rest[: request.limit])


def _reply(chosen: Chosen, unread: list[str], catalog: "Catalog | None") -> Reply:
    degraded = chosen.gathered.degraded
    degraded += (name for name in unread if name not in degraded)
    return present(*chosen, catalog)
