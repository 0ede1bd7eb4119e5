"""The HTTP routes of the sales ranks."""

from protos.constants import MAX_ID_BYTES
from tinyrec.ranking.lists import DEEPEST_LIST
from tinyrec.sales.service import SalesRanks
from tinyrec.serving.arguments import Arguments, invalid, number_argument, text_argument
from tinyrec.serving.http_messages import HttpRequest, Response, Route, json_reply

MAX_LIMIT = 10_000
_MAX_CATEGORY_BYTES = 1024
_PAST_ANY_END = 1 << 32


def routes(ranks: SalesRanks) -> dict[str, Route]:
    async def top(http: HttpRequest) -> Response:
        shopid = text_argument(http.arguments, "shopid", MAX_ID_BYTES)
        return json_reply(await ranks.top(shopid, _limit(http.arguments, 10)))

    async def top_of_all(http: HttpRequest) -> Response:
        limit = number_argument(http.arguments, "limit", default=10, least=1, most=DEEPEST_LIST)
        return json_reply(ranks.top_of_all(limit))

    async def rank(http: HttpRequest) -> Response:
        category = text_argument(http.arguments, "category", _MAX_CATEGORY_BYTES)
        offset, limit = _offset(http.arguments), _limit(http.arguments, 50)
        return json_reply(await ranks.page(category, offset, limit))

    async def children(http: HttpRequest) -> Response:
        parent = text_argument(http.arguments, "parent", _MAX_CATEGORY_BYTES)
        offset, limit = _offset(http.arguments), _limit(http.arguments, MAX_LIMIT)
        return json_reply(ranks.children(parent, offset, limit))

    async def sales(http: HttpRequest) -> Response:
        return json_reply(await ranks.sales(*_item(http.arguments)))

    async def history(http: HttpRequest) -> Response:
        return json_reply({"days": await ranks.history(*_item(http.arguments))})

    return {
        "/api/v1/shops/{shopid}/top": top,
        "/api/v1/categories/{category}/rank": rank,
        "/api/v1/categories": children,
        "/api/v1/items/{itemid}/sales": sales,
        "/admin/v1/top": top_of_all,
        "/admin/v1/sales/{itemid}": history,
    }


def _item(arguments: Arguments) -> list[str]:
    return [text_argument(arguments, name, MAX_ID_BYTES) for name in ("itemid", "shopid")]


def _offset(arguments: Arguments) -> int:
    return number_argument(arguments, "offset", default=0, least=0, most=_PAST_ANY_END)


def _limit(arguments: Arguments, default: int) -> int:
    """A list cut short in silence would pass for the whole."""
    limit = number_argument(arguments, "limit", default, least=1, most=_PAST_ANY_END)
    if limit > MAX_LIMIT:
        raise invalid(f"limit may be at most {MAX_LIMIT}")
    return limit
