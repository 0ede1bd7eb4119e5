"""What the sources that a ranker orders have in common: their query, and their reasons in words."""

from hbase_schema.histories import pack_history
from mixer.source import ListedItem, Lookup
from protos.recall_pb2 import Reason, StrategyQuery
from tinyrec.ranking.lists import CART_ITEMS

NO_OTHER_REASON = "Also in this range."

_REASONS: dict[int, str] = {
    Reason.OFTEN_BOUGHT_WITH: "Often bought with {}.",
    Reason.BOUGHT_WITH: "Also bought with {}.",
    Reason.CHOSEN_AFTER: "Chosen by others after {}.",
    Reason.SAME_PEOPLE: "Chosen by others who chose {}.",
    Reason.ALIKE: "Similar to {}.",
    Reason.RELATED: "Related to {}.",
    Reason.POPULAR: "Popular lately.",
    Reason.NEW: "New in the shop.",
    Reason.UNDISCOVERED: "Yet to be discovered.",
    Reason.BOUGHT: "You have bought it before.",
    Reason.PUT_IN_CART: "You put it in your cart.",
    Reason.VIEWED: "You looked at it.",
    Reason.CANDIDATE: NO_OTHER_REASON,
}


def reason(listed: ListedItem) -> str:
    return _REASONS[listed.link].format(listed.origin)


def query_of(strategy: str, lookup: Lookup, uses: tuple[str, ...] = ()) -> StrategyQuery:
    """It has the parameters in `uses`, or else those that the request's strategy uses."""
    request, uses = lookup.request, uses or lookup.request.strategy.parameters
    query = StrategyQuery(
        strategy=strategy,
        shopid=request.shopid,
        limit=lookup.length,
        explain=request.explain,
        request_id=request.id,
    )
    if "itemid" in uses:
        query.itemid, query.repeats = request.itemid, request.repeats
    for item in request.cart[-CART_ITEMS:] if "cart" in uses else ():
        query.cart.add(shopid=item.shopid, itemid=item.itemid)
    for item, event in request.recent if "recent" in uses else ():
        click = query.recent.add()
        (click.shopid, click.itemid), click.event = item, event
    if "userid" in uses:
        query.userid, query.history = request.userid, pack_history(request.history)
    return query
