"""Answer for the ranks: from Redis if it holds this very moment, and else from memory."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

from prometheus_client import Counter

from tinyrec.catalog.schema import NO_CATEGORIES
from tinyrec.sales import replies
from tinyrec.sales.live_standings import LiveStandings
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.routes import off_loop

if TYPE_CHECKING:
    from tinyrec.catalog.selection import Selection
    from tinyrec.sales.best_sellers import Seller
    from tinyrec.sales.redis_mirror import Mirror
    from tinyrec.sales.standings import Standings

_READS = Counter("tinyrec_sales_rank_reads", "Ranks read, by where from", ["source"])


class SalesRanks:
    def __init__(
        self, live: LiveStandings, mirror: "Mirror | None", is_pinned: bool = False
    ) -> None:
        """With a clock that `is_pinned`, it stores no snapshot."""
        self._live = live
        self._is_pinned = is_pinned
        self._mirror = mirror
        self._from_memory, self._from_redis = _READS.labels("database"), _READS.labels("redis")

    @asynccontextmanager
    async def followed(self) -> AsyncIterator[None]:
        """It is entered once the database has been read, or has failed to be."""
        async with AsyncExitStack() as stack:
            stack.callback(self._live.close)
            if self._mirror:
                stack.push_async_callback(self._mirror.close)
                publisher = self._mirror.publisher_of(lambda: self._live.standings)
                self._live.on_refresh = publisher.wake
                stack.enter_context(publisher.running())
            await stack.enter_async_context(self._live.poller.followed())
            if not self._is_pinned:
                stack.enter_context(self._live.snapshot_poller.running())
            yield

    @property
    def standings(self) -> "Standings | None":
        """The last that were read, if any were."""
        return self._live.standings

    def unready(self) -> list[str]:
        return [] if self._live.was_read else ["database"]

    async def top(self, shopid: str, limit: int) -> replies.Top:
        standings = self._standings()
        found = await self._mirror.top(standings, shopid, limit) if self._mirror else None
        self._count(found)
        return replies.Top(found or standings.ranks.top(shopid, limit), standings.as_of)

    def top_of_all(
        self, shopid: str, name: str, period: str, offset: int, limit: int
    ) -> replies.TopOfAll:
        """`name` is a category's, or empty. It may take a while, so it is for a thread."""
        standings = self._standings()
        members, category = standings.ranks.members, ""
        if name and not members.placed_at:
            raise ServiceError(Code.NOT_BUILT, NO_CATEGORIES)
        if name and not (category := members.categories.find(name) or ""):
            raise ServiceError(Code.NOT_FOUND, f"there is no category {name!r}")
        best, total = standings.best_sellers.page(shopid, category, period, offset, limit)
        entries = [
            replies.RankedShopItem(rank, item, sold, shop)
            for rank, (shop, item, sold) in enumerate(best, offset + 1)
        ]
        steps = members.categories.way_to(category) if category else []
        way = [replies.CategoryStep(step, members.categories.labels[step]) for step in steps]
        return replies.TopOfAll(entries, standings.as_of, total, way)

    async def page(self, name: str, offset: int, limit: int) -> replies.RankPage:
        standings = self._standings(needs_catalog=True)
        if (category := standings.ranks.members.categories.find(name)) is None:
            return replies.RankPage([], standings.as_of, 0)
        mirror = self._mirror
        found = await mirror.page(standings, category, offset, limit) if mirror else None
        self._count(found)
        entries, total = found or standings.ranks.page(category, offset, limit)
        return replies.RankPage(entries, standings.as_of, total)

    async def sales(self, itemid: str, shopid: str) -> replies.ItemSales:
        standings = self._standings()
        found = await self._mirror.places(standings, itemid) if self._mirror else None
        self._count(found)
        day, week, month, lifetime = standings.ranks.sales(itemid, shopid)
        return replies.ItemSales(
            day, week, month, lifetime, found or standings.ranks.places(itemid)
        )

    def children(self, name: str, offset: int, limit: int) -> replies.CategoryList:
        ranks = self._standings(needs_sales=False, needs_catalog=True).ranks
        parent = ranks.members.categories.find(name) if name else ""
        return (
            replies.CategoryList([], 0) if parent is None else ranks.children(parent, offset, limit)
        )

    async def history(self, itemid: str, shopid: str) -> list[replies.DaySales]:
        moment = self._standings().moment
        from tinyrec.sales.ledger import daily_sales

        read = partial(daily_sales, self._live.url, moment, itemid, shopid)
        return await off_loop(read)

    def best_sellers(
        self, shopid: str, period: str, length: int, selection: "Selection | None"
    ) -> list["Seller"]:
        return self._standings().best_sellers.listed(shopid, period, length, selection)

    def wake(self) -> None:
        """For a change of the catalog."""
        self._live.poller.wake()

    def _standings(self, needs_sales: bool = True, needs_catalog: bool = False) -> "Standings":
        if not self._live.was_read:
            raise ServiceError(
                Code.UNAVAILABLE, "no sales from the database", cause=self._live.trouble
            )
        standings = self._live.standings
        if needs_sales and not (standings and standings.state.batch):
            raise ServiceError(Code.NOT_BUILT, "no sales are loaded. Run `tinyrec sales load`")
        if not standings or (needs_catalog and not standings.ranks.members.placed_at):
            raise ServiceError(Code.NOT_BUILT, "there is no catalog. Run `tinyrec sales catalog`")
        return standings

    def _count(self, found_in_redis: object) -> None:
        (self._from_redis if found_in_redis else self._from_memory).inc()
