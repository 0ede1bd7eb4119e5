"""`popular`: the most visited items of a shop, or of all. They also fill the other strategies."""

from dataclasses import replace
from functools import lru_cache

from mixer.request import Request
from mixer.source import Lookup, Source, Strategy, counted
from mixer.sources.new import NEWEST
from protos.columns_pb2 import ColumnResult
from protos.recall_pb2 import StrategyQuery
from tinyrec.ranking.lists import DEEPEST_LIST, POPULAR


def _query(lookup: Lookup, shopid: str = "") -> StrategyQuery:
    request_id = lookup.request.id
    return StrategyQuery(
        strategy=POPULAR, shopid=shopid, limit=lookup.length, request_id=request_id
    )


def _fill_query(lookup: Lookup, shopid: str = "") -> StrategyQuery:
    """It asks for one more item for each that the fill may skip."""
    return _shared_query(shopid, min(lookup.length + 1 + len(lookup.request.recent), DEEPEST_LIST))


@lru_cache(maxsize=1024)
def _shared_query(shopid: str, limit: int) -> StrategyQuery:
    """It has no request id, so requests share one object, which a batch sends only once."""
    return StrategyQuery(strategy=POPULAR, shopid=shopid, limit=limit)


def _shop_in_view(request: Request) -> str:
    return request.shopid or (request.recent[-1][0].shopid if request.recent else "")


def _why_short(owner: str, result: ColumnResult) -> str:
    return f"{owner} had {counted(len(result.items.itemids), 'clicked item')} in the last build."


_OF_SHOP = Source(
    name="shop_popular",
    title="Popular in the shop",
    measure="visitors",
    needs=lambda request: request.shopid,
    fetch=lambda lookup: _query(lookup, lookup.request.shopid),
    reason=lambda _: "Popular in this shop.",
    why_short=lambda request, result: _why_short(f"Shop {request.shopid}", result),
    is_shared=True,
)
_OF_ALL = Source(
    name=POPULAR,
    title="Popular",
    measure="visitors",
    fetch=_query,
    reason=lambda _: "Popular with other shoppers.",
    why_short=lambda _, result: _why_short("The log", result),
    is_shared=True,
)

FILL = (
    replace(
        _OF_SHOP,
        needs=_shop_in_view,
        fetch=lambda lookup: _fill_query(lookup, _shop_in_view(lookup.request)),
        skips_looked_at=True,
    ),
    replace(_OF_ALL, fetch=_fill_query, skips_looked_at=True),
    NEWEST,
)
"""The usual fill: the shop's most visited items, then everyone's, and then the newest."""

STRATEGY = Strategy(
    name=POPULAR,
    title="Most visited",
    description="The most visited items of the shop, or of all shops.",
    sources=(_OF_SHOP, replace(_OF_ALL, needs=lambda request: not request.shopid)),
    fill=(replace(_OF_ALL, needs=_OF_SHOP.needs), NEWEST),
    built_with=(POPULAR,),
)
