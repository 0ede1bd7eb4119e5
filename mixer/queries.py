"""Which lists a request needs from the recall services."""

from collections.abc import Iterator

from mixer.offers import SHOP_POPULAR
from mixer.recalls import Query
from mixer.request import Request
from protos.recall_pb2 import ItemQuery, StrategyQuery, UserQuery
from tinyrec.ranking.lists import CLICKED, DEEPEST_LIST, DEGREE, POPULAR, SESSION


def own_sources(request: Request) -> tuple[str, ...]:
    """Those of the strategy itself. Any other is a fill."""
    strategy = request.options.strategy
    if strategy == POPULAR:
        return (SHOP_POPULAR if request.shopid else POPULAR,)
    if strategy == DEGREE:
        return ("item", "user")
    return (strategy,)


def queries(request: Request, request_id: str, length: int) -> Iterator[tuple[str, Query]]:
    """Each with the source of its list, in the order in which the lists are used.

    `length` is for the strategies' lists. Those by degree always come whole.
    """
    options, itemid, shopid = request.options, request.itemid, request.shopid
    # An explanation says how many `min_degree` left out, so it needs the whole lists.
    min_degree = 0 if options.explain else request.min_degree
    if options.strategy == DEGREE and itemid:
        yield (
            "item",
            ItemQuery(itemid=itemid, shopid=shopid, min_degree=min_degree, request_id=request_id),
        )
    if options.strategy == DEGREE and request.userid:
        by_user = UserQuery(userid=request.userid, min_degree=min_degree, request_id=request_id)
        by_user.explain = options.explain
        yield "user", by_user
    if options.strategy == SESSION:
        yield SESSION, _session_query(request, request_id, length)
    if options.strategy == POPULAR or options.fill:
        yield from _popular_queries(request, request_id, length)
    if request.rules.drops_clicked and request.userid:
        yield CLICKED, StrategyQuery(strategy=CLICKED, userid=request.userid, request_id=request_id)


def _session_query(request: Request, request_id: str, length: int) -> StrategyQuery:
    query = StrategyQuery(
        strategy=SESSION,
        userid=request.userid,
        itemid=request.itemid,
        shopid=request.shopid,
        limit=length,
        explain=request.options.explain,
        request_id=request_id,
    )
    for item, event in request.options.recent:
        click = query.recent.add()
        (click.shopid, click.itemid), click.event = item, event
    return query


def _popular_queries(request: Request, request_id: str, length: int) -> Iterator[tuple[str, Query]]:
    options, shopid = request.options, request.shopid
    if options.strategy != POPULAR:
        shopid = shopid or (options.recent[-1][0].shopid if options.recent else "")
        length = min(length + len(request.looked_at), DEEPEST_LIST)
    shops = {SHOP_POPULAR: shopid} if shopid else {}
    if not shopid or options.fill:
        shops[POPULAR] = ""
    for source, shop in shops.items():
        yield (
            source,
            StrategyQuery(strategy=POPULAR, shopid=shop, limit=length, request_id=request_id),
        )
