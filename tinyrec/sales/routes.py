"""The HTTP routes of the sales ranks."""

from dataclasses import dataclass

from tinyrec.sales.replies import CategoryList, ItemSales, RankPage, SalesHistory, Top, TopOfAll
from tinyrec.sales.service import SalesRanks
from tinyrec.serving.access import SHOP_SERVER, Role
from tinyrec.serving.arguments import Choice, Number, Text
from tinyrec.serving.http_messages import HttpRequest
from tinyrec.serving.routes import route

MAX_LIMIT = 10_000
_MAX_CATEGORY_BYTES = 1024


def _limit(default: int) -> Number:
    """More is refused, since a list cut short in silence would pass for the whole."""
    return Number("limit", "The most to list.", default, 1, MAX_LIMIT, refuses_more=True)


_TOP_LIMIT, _RANK_LIMIT, _CATEGORIES_LIMIT = _limit(10), _limit(50), _limit(MAX_LIMIT)
_ALL_LIMIT = Number("limit", f"At most {MAX_LIMIT:,} are given.", 10, 1, MAX_LIMIT)
_PERIOD = Choice("period", "The last 24 hours, 7 days or 30 days.", ("day", "week", "month"))
_IN_SHOP = Text("shopid", "With none, every shop.")
_OFFSET = Number("offset", "How many to skip.", 0, 0, 1 << 32)
_SHOP = Text("shopid", "The shop, which is 0 in data without shops.")
_ITEM = Text("itemid", "The item.")
_ONLY_SHOP = Text("shopid", "Count this shop alone. Ranks are always over all shops.")
_CATEGORY = Text("category", "Its id, its path, or a label that no other has.", _MAX_CATEGORY_BYTES)
_PARENT = Text("parent", "With none, the categories at the top.", _MAX_CATEGORY_BYTES)


@dataclass(frozen=True)
class SalesRoutes:
    _ranks: SalesRanks

    @route("GET /api/v1/shops/{shopid}/top", SHOP_SERVER, _SHOP, _TOP_LIMIT)
    async def shop_top(self, http: HttpRequest) -> Top:
        """A shop's best sellers of the last 24 hours. An unknown shop has none."""
        return await self._ranks.top(_SHOP.of(http.arguments), _TOP_LIMIT.of(http.arguments))

    @route("GET /api/v1/categories/{category}/rank", SHOP_SERVER, _CATEGORY, _OFFSET, _RANK_LIMIT)
    async def category_rank(self, http: HttpRequest) -> RankPage:
        """A category's items by their sales of the last 7 days, descendants included."""
        given = http.arguments
        return await self._ranks.page(_CATEGORY.of(given), _OFFSET.of(given), _RANK_LIMIT.of(given))

    @route("GET /api/v1/categories", SHOP_SERVER, _PARENT, _OFFSET, _CATEGORIES_LIMIT)
    async def categories(self, http: HttpRequest) -> CategoryList:
        """The children of a category, in order of id."""
        given = http.arguments
        return self._ranks.children(
            _PARENT.of(given), _OFFSET.of(given), _CATEGORIES_LIMIT.of(given)
        )

    @route("GET /api/v1/items/{itemid}/sales", SHOP_SERVER, _ITEM, _ONLY_SHOP)
    async def item_sales(self, http: HttpRequest) -> ItemSales:
        """An item's units sold, less returns, and its rank in each category."""
        return await self._ranks.sales(_ITEM.of(http.arguments), _ONLY_SHOP.of(http.arguments))

    @route("GET /admin/v1/top", Role.ADMIN, _IN_SHOP, _CATEGORY, _PERIOD, _OFFSET, _ALL_LIMIT)
    def top_of_all(self, http: HttpRequest) -> TopOfAll:
        """All that sold in a period, on sale or not, most first. A product counts its SKUs."""
        given = http.arguments
        within = _IN_SHOP.of(given), _CATEGORY.of(given), _PERIOD.of(given)
        return self._ranks.top_of_all(*within, _OFFSET.of(given), _ALL_LIMIT.of(given))

    @route("GET /admin/v1/sales/{itemid}", Role.ADMIN, _ITEM, _ONLY_SHOP)
    async def daily_sales(self, http: HttpRequest) -> SalesHistory:
        """An item's units in each of the last 30 spans of 24 hours, oldest first."""
        given = http.arguments
        return SalesHistory(await self._ranks.history(_ITEM.of(given), _ONLY_SHOP.of(given)))
