"""The HTTP routes of the sales ranks."""

import msgspec

from protos.limits import MAX_ID_BYTES
from sales_rank.service import SalesRanks
from serving.arguments import Arguments, invalid, number_argument, text_argument
from serving.http_messages import HttpRequest, Response, Route

MAX_LIMIT = 10_000
_MAX_CATEGORY_BYTES = 1024
_PAST_ANY_END = 1 << 32


def routes(ranks: SalesRanks) -> dict[str, Route]:
    async def top(http: HttpRequest) -> Response:
        shopid = text_argument(http.arguments, "shopid", MAX_ID_BYTES)
        return _reply(await ranks.top(shopid, _limit(http.arguments, 10)))

    async def rank(http: HttpRequest) -> Response:
        category = text_argument(http.arguments, "category", _MAX_CATEGORY_BYTES)
        offset, limit = _offset(http.arguments), _limit(http.arguments, 50)
        return _reply(await ranks.page(category, offset, limit))

    async def children(http: HttpRequest) -> Response:
        parent = text_argument(http.arguments, "parent", _MAX_CATEGORY_BYTES)
        offset, limit = _offset(http.arguments), _limit(http.arguments, MAX_LIMIT)
        return _reply(ranks.children(parent, offset, limit))

    async def sales(http: HttpRequest) -> Response:
        itemid = text_argument(http.arguments, "itemid", MAX_ID_BYTES)
        shopid = text_argument(http.arguments, "shopid", MAX_ID_BYTES)
        return _reply(await ranks.sales(itemid, shopid))

    return {
        "/api/v1/shops/{shopid}/top": top,
        "/api/v1/categories/{category}/rank": rank,
        "/api/v1/categories": children,
        "/api/v1/items/{itemid}/sales": sales,
    }


def _offset(arguments: Arguments) -> int:
    return number_argument(arguments, "offset", default=0, least=0, most=_PAST_ANY_END)


def _limit(arguments: Arguments, default: int) -> int:
    """A list cut short in silence would pass for the whole."""
    limit = number_argument(arguments, "limit", default, least=1, most=_PAST_ANY_END)
    if limit > MAX_LIMIT:
        raise invalid(f"limit may be at most {MAX_LIMIT}")
    return limit


def _reply(answer: object) -> Response:
    return Response(msgspec.json.encode(answer))
