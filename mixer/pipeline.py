"""The one way from a request to its reply. Pages, the trace and `evaluate` all take it."""

import time
from collections.abc import Callable, Mapping

from mixer.filters import Filters
from mixer.gather import Gathered, Gatherer, Recall
from mixer.present import present
from mixer.reply import Reply
from mixer.request import Request
from mixer.select import select
from mixer.source import Query, Strategy
from tinyrec.catalog.details import NO_DETAILS, DetailsIndex
from tinyrec.ranking.lists import DEEPEST_LIST
from tinyrec.sales.service import SalesRanks
from tinyrec.serving.errors import Code, ServiceError

_PROBE_SECONDS = 10


class Mixer:
    def __init__(
        self,
        recalls: Mapping[type[Query], Recall],
        deadline_seconds: float,
        sales: SalesRanks | None = None,
    ) -> None:
        self._gatherer = Gatherer(recalls, sales)
        self._deadline_seconds = deadline_seconds
        self._sales = sales

    async def recommend(
        self, request: Request, arrived: float, details: DetailsIndex = NO_DETAILS
    ) -> Reply:
        """Gather, filter, select and present. `arrived` is on `time.monotonic`.

        The sources are first asked for little more than the page holds. If the filters use up a
        list that was cut short, they are asked again for all that they have.
        """
        if request.assignment.shows_nothing:
            return present(request, Gathered([], []), {}, [], details)
        deadline, rules = arrived + self._deadline_seconds, request.rules
        in_category = self._category_test(request) if rules.categories else None
        spare = 0 if rules.is_empty else rules.spare.items(request.limit)
        length = request.limit + len(request.exclude) + bool(request.slot) + spare
        length = DEEPEST_LIST if request.trace else min(length, DEEPEST_LIST)
        while True:
            gathered = await self._gatherer.gather(request, length, deadline)
            filters = Filters(request, gathered, in_category)
            page = select(request, gathered.lists, filters)
            if not spare or length == DEEPEST_LIST or not page.used_up_one_cut_at(length):
                break
            rules.spare.ran_out(request.limit, spare)
            length = DEEPEST_LIST
        if spare and length < DEEPEST_LIST:
            rules.spare.was_enough()
        return present(request, gathered, filters.left_out, page.items, details)

    async def why_not_built(self, strategy: Strategy) -> str:
        """It is empty for one that is built. The sources are asked, as a mixer has no store."""
        request = Request(strategy, userid="nobody", limit=1)
        try:
            await self._gatherer.gather(request, 1, time.monotonic() + _PROBE_SECONDS)
        except ServiceError as error:
            if error.code is Code.NOT_BUILT:
                return str(error)
            message = f"cannot tell whether {strategy.name} is built ({error}); try again"
            raise ServiceError(Code.UNAVAILABLE, message) from None
        return ""

    def _category_test(self, request: Request) -> Callable[[str], bool]:
        if self._sales is None:
            raise ServiceError(Code.NOT_BUILT, "this mixer has no sales")
        return self._sales.within(request.rules.categories, request.itemid)
